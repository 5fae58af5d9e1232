"""All that a start would test, and a trial reading of the first records. Nothing is created or written."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

from eigenstream_service.analyses.importance import ImportanceAnalysis
from eigenstream_service.decode import Decoded, Rejection, SchemaRegistry, open_registry
from eigenstream_service.errors import UnavailableError
from eigenstream_service.kafka import Assigned, Cluster, Fetched, OutOfRange
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.pipeline.guard import FailureGuard
from eigenstream_service.pipeline.merged import MergedStream
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.pipeline.view import Progress
from eigenstream_service.records import Batch
from eigenstream_service.runtime import generations
from eigenstream_service.runtime.topics import check_outputs, operations_on, output_topics
from eigenstream_service.runtime.workers import latest_timestamp
from eigenstream_service.settings.service import RunSettings
from eigenstream_service.state import StateLog, StateStore

# Offsets read from each partition.
SAMPLE = 1000
_SILENCE_SECONDS = 10


@dataclass(frozen=True)
class Trial:
    """What the first records gave. `refusals` holds each reason's first message, with its partition."""

    result: ImportanceResult
    refusals: dict[str, tuple[int, Rejection]]
    guard: FailureGuard


class Checkup:
    def __init__(self, settings: RunSettings, cluster: Cluster) -> None:
        self._settings, self._cluster = settings, cluster
        self._registry: SchemaRegistry | None = None
        self._starts: dict[int, int] = {}
        self._ends: dict[int, int] = {}

    def steps(self) -> Iterator[tuple[str, str]]:
        """Each thing that is in order, with what was found. The first that is not raises a UserError."""
        settings, cluster = self._settings, self._cluster
        options = cluster.config.options
        login = f" with {options['sasl_mechanism']}" if "sasl_mechanism" in options else ""
        yield "Kafka", f"{options['bootstrap_servers']}, {options['security_protocol']}{login}"

        partitions = cluster.require(settings.topic).partitions
        cluster.require_topic_access(settings.topic, "Read")
        self._starts, self._ends = (
            cluster.offsets(settings.topic, "earliest"),
            cluster.offsets(settings.topic, "latest"),
        )
        held = sum(self._ends.values()) - sum(self._starts.values())
        yield "Input", f"{settings.topic}: {held:,} offsets in {partitions} partition{'s' * (partitions != 1)}"

        cluster.require_group_access(settings.group_id)
        yield "Group", f"{settings.group_id}: {'running' if cluster.group_is_active(settings.group_id) else 'idle'}"

        for topic, config in output_topics(settings).items():
            exists = cluster.describe(topic) is not None
            if exists:
                cluster.require_topic_access(topic, *operations_on(topic, settings))
            else:
                cluster.create_topic(topic, 1, config, dry_run=True)
            yield "Output", f"{topic}: {'exists' if exists else 'will be created'}"
        check_outputs(cluster, settings)

        self._registry = open_registry(settings, cluster.config.registry, cluster.config.registry_tls)
        yield "State", self._state()

    def trial(self) -> Trial:
        """Call it after `steps`."""
        settings = self._settings
        partitions = {number: Partition(settings, self._registry, Progress(at)) for number, at in self._starts.items()}
        guard, refusals = FailureGuard(settings), dict[str, tuple[int, Rejection]]()
        for number, batch in self._first_batches():
            partition = partitions[number]
            outcomes = partition.read(batch, latest_timestamp(settings))
            for decoded in (each.decoded for each in outcomes if isinstance(each.decoded, Decoded)):
                for rejection in [*decoded.rejections, *partition.decoder.undecided()]:
                    refusals.setdefault(rejection.reason.value, (number, rejection))
                guard.count(decoded)
        stream = MergedStream(settings, {number: each.view() for number, each in partitions.items()})
        result = ImportanceAnalysis(settings).result(stream)
        return Trial(result, {key: first for key, first in refusals.items() if key in result.dead_letters}, guard)

    def _state(self) -> str:
        settings, cluster = self._settings, self._cluster
        store = self._read_store() if cluster.describe(settings.state_topic) else None
        if store is None or store.generation < 0:
            generations.refuse_lost_state(cluster, settings)
            return "none yet"
        store.check_input(cluster.require(settings.topic))
        self._starts = {number: max(at, store.origin.starts.get(number, 0)) for number, at in self._starts.items()}
        behind = sum(max(0, end - store.load(number).next_offset) for number, end in self._ends.items())
        return f"generation {store.generation}, which fits these settings; {behind:,} offsets are still to be read"

    def _read_store(self) -> StateStore:
        settings, cluster = self._settings, self._cluster
        with closing(cluster.writer()) as writer, closing(cluster.tail(settings.state_topic)) as tail:
            store = StateStore(settings, StateLog(settings.state_topic, tail, writer), self._registry)
            store.log.catch_up()
        store.verify()
        return store

    def _first_batches(self) -> Iterator[tuple[int, Batch]]:
        stops = {number: min(self._ends.get(number, 0), start + SAMPLE) for number, start in self._starts.items()}
        unread = {number for number, stop in stops.items() if stop > self._starts[number]}
        with closing(self._cluster.reader(self._settings.topic, None, threading.Event(), lambda _: None)) as reader:
            heard = time.monotonic()
            while unread:
                if time.monotonic() - heard > _SILENCE_SECONDS:
                    raise UnavailableError(f"Kafka sends nothing of topic {self._settings.topic}")
                for event in reader.poll(1):
                    heard = time.monotonic()
                    if isinstance(event, Assigned):
                        for number in unread:
                            reader.start(number, self._starts[number])
                    elif isinstance(event, OutOfRange):
                        unread.discard(event.partition)
                    elif isinstance(event, Fetched) and event.partition in unread:
                        yield event.partition, event.batch.before(stops[event.partition])
                        if event.batch.next_offset >= stops[event.partition]:
                            unread.discard(event.partition)
