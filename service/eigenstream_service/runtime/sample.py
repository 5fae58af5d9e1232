"""Reads stretches of the input topic outside the group: for `check`, and before giving up on a topic."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing

import numpy as np

from eigenstream_service.decode.times import latest_timestamp
from eigenstream_service.errors import UnavailableError
from eigenstream_service.kafka import Assigned, Cluster, Fetched, MissingTopicError, OutOfRange, Oversized
from eigenstream_service.pipeline.guard import Survey, Tally
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.pipeline.view import Progress
from eigenstream_service.records import Batch
from eigenstream_service.settings.service import RunSettings
from eigenstream_service.state import PartitionMaker, StateStore

# Two of these fall in any run of records that makes up the 5% at which a topic counts as readable.
_STRETCHES = 40
_STRETCH_OFFSETS = 50
_SILENCE_SECONDS = 10
# About this many batches are on their way already, so that reading on is quicker than a seek.
_BATCHES_AHEAD = 4


def read_stretches(
    cluster: Cluster, topic: str, stretches: Mapping[int, Sequence[range]]
) -> Iterator[tuple[int, Batch]]:
    """The records in each partition's rising ranges of offsets, none of which may pass its end."""
    unread = {number: deque(left) for number, ranges in stretches.items() if (left := list(filter(None, ranges)))}
    with closing(cluster.reader(topic, None, threading.Event(), lambda _: None)) as reader:
        heard = time.monotonic()
        while any(unread.values()):
            if time.monotonic() - heard > _SILENCE_SECONDS:
                raise UnavailableError(f"Kafka sends nothing of topic {topic}")
            for event in reader.poll(1):
                heard = time.monotonic()
                if isinstance(event, Assigned):
                    for number, ranges in unread.items():
                        if ranges:
                            reader.start(number, ranges[0].start)
                elif isinstance(event, OutOfRange):
                    unread.pop(event.partition, None)
                elif isinstance(event, Fetched | Oversized) and (ranges := unread[event.partition]):
                    reached = event.next_offset if isinstance(event, Oversized) else event.batch.next_offset
                    if isinstance(event, Fetched):
                        yield from ((event.partition, part) for part in _parts(event.batch, ranges))
                    while ranges and ranges[0].stop <= reached:
                        ranges.popleft()
                    if not ranges:
                        reader.stop(event.partition)
                    elif isinstance(event, Fetched) and ranges[0].start > reached + _BATCHES_AHEAD * len(event.batch):
                        reader.start(event.partition, ranges[0].start)


def _parts(batch: Batch, ranges: Sequence[range]) -> Iterator[Batch]:
    for each in ranges:
        if each.start < batch.next_offset:
            yield batch.part(int(np.searchsorted(batch.offsets, each.start)), len(batch)).before(each.stop)


def estimate_unread(
    settings: RunSettings, cluster: Cluster, make_partition: PartitionMaker, positions: Mapping[int, int]
) -> Tally:
    """What would become of the messages from these offsets to the end, judged by evenly spaced stretches of them."""
    starts, ends = cluster.offsets(settings.topic, "earliest"), cluster.offsets(settings.topic, "latest")
    unread = {n: range(max(positions.get(n, 0), starts.get(n, 0)), end) for n, end in ends.items()}
    total = sum(map(len, unread.values()))
    step = max(_STRETCH_OFFSETS, total // _STRETCHES)
    stretches, passed = defaultdict[int, list[range]](list), 0
    for number, offsets in unread.items():
        for first in offsets[-passed % step :: step]:
            stretches[number].append(range(first, min(first + _STRETCH_OFFSETS, offsets.stop)))
        passed += len(offsets)

    partitions = {number: make_partition(Progress(), None) for number in stretches}
    for number, batch in read_stretches(cluster, settings.topic, stretches):
        partitions[number].read(batch, latest_timestamp(settings.half_life))
    scale = total / max(1, sum(len(each) for ranges in stretches.values() for each in ranges))
    seen = sum((Tally.of(each.progress) for each in partitions.values()), Tally())
    return Tally(round(scale * seen.accepted), round(scale * seen.refused))


def survey(settings: RunSettings, cluster: Cluster, store: StateStore, owned: Mapping[int, Partition]) -> Survey | None:
    """The topic, as far as this replica and the checkpoints have read it and beyond. None during an outage."""
    if not owned:  # in a rebalance
        return None
    try:
        store.refresh()
        numbers = range(cluster.require(settings.topic).partitions)
        progress = {n: owned[n].progress if n in owned else store.progress(n) for n in numbers}
        unread = estimate_unread(settings, cluster, store.make_partition, {n: progress[n].next_offset for n in numbers})
        # Counted last: the workers are ahead of the guard, and may still be at work.
        return Survey(sum(each.accepted + each.filtered for each in progress.values()), unread)
    except (UnavailableError, MissingTopicError):
        return None
