"""Takes what the reader delivers into the partitions that this replica owns, on a few threads."""

import logging
import os
import time
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor

from eigenstream_service.decode import Rejection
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

# With a half-life, one record from further ahead than this would age all others to nothing.
FUTURE_SECONDS = 3600
# The kernels release the GIL, but the Python between them leaves little for further threads to gain.
THREADS = min(4, os.cpu_count() or 1)
# Enough steps under way to keep every thread busy while the loop polls.
_AHEAD = 2 * THREADS


def latest_timestamp(settings: RunSettings) -> int | None:
    """The last timestamp that a record may have now, in milliseconds."""
    return int((time.time() + FUTURE_SECONDS) * 1000) if settings.half_life else None


class WorkerPool:
    """For the replica's own thread. Call `settle` before a partition is viewed, saved or given up."""

    def __init__(self, settings: RunSettings, dead_letters: DeadLetters, metrics: Metrics) -> None:
        self._settings, self._dead_letters, self._metrics = settings, dead_letters, metrics
        self.guard = FailureGuard(settings)
        self._pool = ThreadPoolExecutor(THREADS, "intake")
        self._steps: deque[tuple[int, OwnedPartition, Future[Outcome | None]]] = deque()

    @property
    def busy(self) -> bool:
        return bool(self._steps)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def offer(self, claim: OwnedPartition, event: Fetched | Oversized) -> None:
        claim.offer(event)
        self._start(event.partition, claim)

    def work(self, claims: Mapping[int, OwnedPartition], idle: bool) -> None:
        """Report the steps that are done. Wait for one if too many are under way, or if the caller is `idle`."""
        if not self._steps:  # whatever still waits was held up by an outage
            for number, claim in claims.items():
                for _ in range(len(claim.partition.waiting)):
                    self._start(number, claim)
        while self._steps and (idle or len(self._steps) > _AHEAD or self._steps[0][2].done()):
            self._finish_oldest()
            idle = False

    def settle(self) -> None:
        """Wait for every step under way. After an UnavailableError too, none is left running."""
        while self._steps:
            self._finish_oldest()

    def skip(self, number: int, claim: OwnedPartition, earliest: int) -> None:
        """Carry on from the earliest offset that retention has left."""
        progress = claim.partition.progress
        skipped = earliest - progress.next_offset
        log.warning(
            "Retention deleted records before they were read.",
            extra={"partition": number, "offset": progress.next_offset, "skipped_offsets": skipped},
        )
        self._metrics.skipped_offsets.inc(skipped)
        progress.skipped_offsets += skipped
        progress.next_offset = earliest

    def report_undecided(self, number: int, claim: OwnedPartition) -> None:
        """Dead-letter the messages that the decoder holds back, since no more may come to settle them."""
        for rejection in claim.partition.decoder.undecided():
            self._report(number, claim, rejection)
            claim.reported.add(rejection.record.offset)

    def _start(self, number: int, claim: OwnedPartition) -> None:
        step = self._pool.submit(claim.partition.advance, latest_timestamp(self._settings), self._metrics.timing)
        self._steps.append((number, claim, step))

    def _finish_oldest(self) -> None:
        number, claim, future = self._steps.popleft()
        try:
            step = future.result()
        except UnavailableError:
            # Those that have not begun would only wait for the same server. Their batches stay waiting.
            self._steps = deque(each for each in self._steps if not each[2].cancel())
            self.settle()
            raise
        if step is None:
            return
        outcome = step.decoded
        if isinstance(outcome, Oversized):
            self._dead_letters.send(number, Record(outcome.first_offset, -1, b""), OVERSIZED, outcome.detail)
            return
        self.guard.check(outcome)
        self._metrics.records.inc(step.rows)
        self._metrics.tombstones.inc(outcome.tombstones)
        for rejection in outcome.rejections:
            self._report(number, claim, rejection)
        if outcome.rest is not None:
            self._start(number, claim)

    def _report(self, number: int, claim: OwnedPartition, rejection: Rejection) -> None:
        if rejection.record.offset not in claim.reported:
            self._dead_letters.send(number, rejection.record, rejection.reason.value, rejection.detail)
