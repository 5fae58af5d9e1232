"""Takes what the reader delivers into the partitions that this replica owns."""

import logging
import time
from collections import deque
from dataclasses import dataclass, field

from eigenstream_service.decode import Rejection
from eigenstream_service.engine import OVERSIZED, FailureGuard, Partition
from eigenstream_service.kafka import Fetched, Oversized
from eigenstream_service.observe.metrics import Metrics
from eigenstream_service.records import Batch, Record
from eigenstream_service.runtime.dead_letters import DeadLetters
from eigenstream_service.settings.service import RunSettings

log = logging.getLogger(__name__)

# With a half-life, one record from further ahead than this would age all others to nothing.
FUTURE_SECONDS = 3600


def latest_timestamp(settings: RunSettings) -> int | None:
    """The last timestamp that a record may have now, in milliseconds."""
    return int((time.time() + FUTURE_SECONDS) * 1000) if settings.half_life else None


@dataclass
class Claim:
    """An owned partition. `waiting` holds what was fetched but not yet taken in, as in a registry outage."""

    partition: Partition
    saved_offset: int
    end: int | None = None
    saved_at: float = field(default_factory=time.time)
    waiting: deque[Fetched | Oversized] = field(default_factory=deque)
    reported: set[int] = field(default_factory=set)

    @property
    def unsaved(self) -> bool:
        return self.partition.next_offset != self.saved_offset

    @property
    def finished(self) -> bool:
        return self.end is not None and self.partition.next_offset >= self.end


class Intake:
    def __init__(self, settings: RunSettings, dead_letters: DeadLetters, metrics: Metrics) -> None:
        self._settings, self._dead_letters, self._metrics = settings, dead_letters, metrics
        self.guard = FailureGuard(settings)

    def work(self, claims: dict[int, Claim]) -> None:
        """Take in all that is waiting. If that raises UnavailableError, the rest stays waiting."""
        for number, claim in claims.items():
            while claim.waiting:
                event, rest = claim.waiting[0], None
                if claim.finished:
                    pass
                elif isinstance(event, Fetched):
                    rest = self._take(number, claim, event.batch)
                else:
                    self._refuse_batch(number, claim, event)
                claim.waiting.popleft()
                if rest is not None:
                    claim.waiting.appendleft(Fetched(number, rest))

    def skip(self, number: int, claim: Claim, earliest: int) -> None:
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

    def report_undecided(self, number: int, claim: Claim) -> None:
        """Dead-letter the messages that the decoder holds back, since no more may come to settle them."""
        for rejection in claim.partition.decoder.undecided():
            self._report(number, claim, rejection)
            claim.reported.add(rejection.record.offset)

    def _take(self, number: int, claim: Claim, batch: Batch) -> Batch | None:
        """Returns what is left of the batch, if its rows were too many to hold at once."""
        partition, metrics = claim.partition, self._metrics
        batch = batch if claim.end is None else batch.before(claim.end)
        before = partition.accumulator.records
        with metrics.timing("decode"):
            decoded = partition.take(batch, latest_timestamp(self._settings))
        self.guard.check(decoded)
        with metrics.timing("fold"):
            partition.add(decoded, batch.next_offset)
        metrics.records.inc(max(0, partition.accumulator.records - before))
        metrics.tombstones.inc(decoded.tombstones)
        for rejection in decoded.rejections:
            self._report(number, claim, rejection)
        return decoded.rest

    def _report(self, number: int, claim: Claim, rejection: Rejection) -> None:
        if rejection.record.offset not in claim.reported:
            self._dead_letters.send(number, rejection.record, rejection.reason.value, rejection.detail)

    def _refuse_batch(self, number: int, claim: Claim, event: Oversized) -> None:
        self._dead_letters.send(number, Record(event.first_offset, -1, b""), OVERSIZED, event.detail)
        claim.partition.progress.dead_letters[OVERSIZED] += 1
        claim.partition.progress.next_offset = event.next_offset
