"""Passes what the reader delivers through the partitions that this replica owns, on a few threads."""

import logging
import os
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor

from eigenstream_service.decode import Rejection
from eigenstream_service.decode.times import latest_timestamp
from eigenstream_service.errors import UnavailableError
from eigenstream_service.kafka import Fetched, Oversized
from eigenstream_service.observe.metrics import Metrics
from eigenstream_service.pipeline.guard import FailureGuard
from eigenstream_service.pipeline.partition import OVERSIZED, Outcome
from eigenstream_service.records import Record
from eigenstream_service.runtime.dead_letters import DeadLetters
from eigenstream_service.runtime.owned import OwnedPartition
from eigenstream_service.settings.service import RunSettings

log = logging.getLogger(__name__)

# The kernels release the GIL, but the Python between them leaves little for further threads to gain.
THREADS = min(4, os.cpu_count() or 1)
# Enough tasks under way to keep every thread busy while the loop polls.
_AHEAD = 2 * THREADS


class WorkerPool:
    """Runs one task for each batch, and reports its outcome to the guard, the metrics and the dead-letter topic.

    For the replica's own thread. Call `drain` before a partition is viewed, saved or given up.
    """

    def __init__(self, settings: RunSettings, guard: FailureGuard, dead_letters: DeadLetters, metrics: Metrics) -> None:
        self._settings, self._guard, self._dead_letters, self._metrics = settings, guard, dead_letters, metrics
        self._pool = ThreadPoolExecutor(THREADS, "worker")
        self._tasks: deque[tuple[int, OwnedPartition, Future[Outcome | None]]] = deque()

    @property
    def busy(self) -> bool:
        return bool(self._tasks)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def offer(self, owned: OwnedPartition, event: Fetched | Oversized) -> None:
        owned.offer(event)
        self._start(event.partition, owned)

    def work(self, partitions: Mapping[int, OwnedPartition], idle: bool) -> None:
        """Report the tasks that are done. Wait for one if too many are under way, or if the caller is `idle`."""
        if not self._tasks:  # whatever still waits was held up by an outage
            for number, owned in partitions.items():
                for _ in range(len(owned.partition.waiting)):
                    self._start(number, owned)
        while self._tasks and (idle or len(self._tasks) > _AHEAD or self._tasks[0][2].done()):
            self._finish_oldest()
            idle = False

    def drain(self) -> None:
        """Wait for every task under way. After an UnavailableError too, none is left running."""
        while self._tasks:
            self._finish_oldest()

    def skip(self, number: int, owned: OwnedPartition, earliest: int) -> None:
        """Carry on from the earliest offset that retention has left."""
        progress = owned.partition.progress
        skipped = earliest - progress.next_offset
        log.warning(
            "Retention deleted records before they were read.",
            extra={"partition": number, "offset": progress.next_offset, "skipped_offsets": skipped},
        )
        self._metrics.skipped_offsets.inc(skipped)
        progress.skipped_offsets += skipped
        progress.next_offset = earliest

    def report_undecided(self, number: int, owned: OwnedPartition) -> None:
        """Dead-letter the messages that the decoder holds back, since no more may come to decide them."""
        for rejection in owned.partition.decoder.undecided():
            self._report(number, owned, rejection)
            owned.reported.add(rejection.record.offset)

    def _start(self, number: int, owned: OwnedPartition) -> None:
        task = self._pool.submit(
            owned.partition.advance, latest_timestamp(self._settings.half_life), self._metrics.timing
        )
        self._tasks.append((number, owned, task))

    def _finish_oldest(self) -> None:
        number, owned, task = self._tasks.popleft()
        try:
            outcome = task.result()
        except UnavailableError:
            # Those that have not begun would only wait for the same server. Their batches stay waiting.
            self._tasks = deque(each for each in self._tasks if not each[2].cancel())
            self.drain()
            raise
        if outcome is None:
            return
        decoded, metrics = outcome.decoded, self._metrics
        if isinstance(decoded, Oversized):
            self._dead_letters.send(number, Record(decoded.first_offset, -1, b""), OVERSIZED, decoded.detail)
            return
        self._guard.check(decoded)
        metrics.messages.inc(decoded.accepted + decoded.filtered + decoded.tombstones + len(decoded.rejections))
        metrics.records.inc(outcome.rows)
        metrics.filtered.inc(decoded.filtered)
        metrics.tombstones.inc(decoded.tombstones)
        metrics.slow_path_messages.inc(decoded.slow)
        for rejection in decoded.rejections:
            self._report(number, owned, rejection)
        if decoded.rest is not None:
            self._start(number, owned)

    def _report(self, number: int, owned: OwnedPartition, rejection: Rejection) -> None:
        if rejection.record.offset not in owned.reported:
            self._dead_letters.send(number, rejection.record, rejection.reason.value, rejection.detail)
