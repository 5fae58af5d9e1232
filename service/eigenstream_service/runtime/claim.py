"""A partition that this replica owns, and the step that takes its next batch in."""

import threading
import time
from collections import deque
from typing import NamedTuple

from eigenstream_service.decode import Decoded
from eigenstream_service.engine import OVERSIZED, Partition
from eigenstream_service.kafka import Fetched, Oversized
from eigenstream_service.observe.metrics import Metrics


class Step(NamedTuple):
    """What came of a batch, and how many records the partition gained by it."""

    outcome: Decoded | Oversized
    records: int = 0


class Claim:
    """`waiting` holds what was fetched but not yet taken in. Reading stops at the offset `end`, if there is one."""

    def __init__(self, partition: Partition, end: int | None = None) -> None:
        self.partition, self.end = partition, end
        self.saved_offset, self.saved_at = partition.next_offset, time.time()
        self.waiting: deque[Fetched | Oversized] = deque()
        self.reported: set[int] = set()
        self._decoding, self._folding = threading.Lock(), threading.Lock()

    @property
    def unsaved(self) -> bool:
        return self.partition.next_offset != self.saved_offset

    @property
    def finished(self) -> bool:
        return self.end is not None and self.partition.next_offset >= self.end

    def offer(self, event: Fetched | Oversized) -> None:
        if self.finished:
            return
        if self.end is None:
            self.waiting.append(event)
        elif isinstance(event, Fetched):
            self.waiting.append(Fetched(event.partition, event.batch.before(self.end)))
        elif event.first_offset < self.end:
            self.waiting.append(event)

    def step(self, latest_timestamp: int | None, metrics: Metrics) -> Step | None:
        """Take in the first waiting batch. If that raises UnavailableError, the batch stays waiting.

        Threads may call this at once: one decodes while another folds. The second lock is taken before the first
        is let go, so batches pass through both stages in order, and no number depends on the threads.
        """
        partition = self.partition
        with self._decoding:
            if not self.waiting:
                return None
            event = self.waiting[0]
            if isinstance(event, Oversized):
                with self._folding:
                    partition.progress.dead_letters[OVERSIZED] += 1
                    partition.progress.next_offset = event.next_offset
                self.waiting.popleft()
                return Step(event)
            with metrics.timing("decode"):
                decoded = partition.take(event.batch, latest_timestamp)
            if decoded.rest is None:
                self.waiting.popleft()
            else:
                self.waiting[0] = Fetched(event.partition, decoded.rest)
            self._folding.acquire()
        try:
            before = partition.accumulator.records
            with metrics.timing("fold"):
                partition.add(decoded, event.batch.next_offset)
            # The rows are dropped here, so that steps which wait to be reported hold no memory.
            decoded.rows.clear()
            return Step(decoded, max(0, partition.accumulator.records - before))
        finally:
            self._folding.release()
