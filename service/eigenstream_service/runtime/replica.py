"""One replica's loop: fetch, decode and fold, publish, checkpoint."""

import logging
import threading
import time
from contextlib import closing, suppress
from enum import Enum, auto
from functools import partial

from eigenstream_service.analyses.drift import episodes
from eigenstream_service.errors import UnavailableError, UserError
from eigenstream_service.kafka import Assigned, Cluster, Event, Lost, MissingTopicError, OutOfRange, Writer
from eigenstream_service.observe.health import Health
from eigenstream_service.observe.metrics import Metrics
from eigenstream_service.pipeline.guard import WHEN_QUIET, FailureGuard
from eigenstream_service.runtime.checkpoints import Checkpointer
from eigenstream_service.runtime.dead_letters import DeadLetters
from eigenstream_service.runtime.outputs import GRACE_SECONDS, Outputs
from eigenstream_service.runtime.owned import Assignment
from eigenstream_service.runtime.pacing import CONFIRM_SECONDS, Clock
from eigenstream_service.runtime.publisher import Publisher
from eigenstream_service.runtime.sample import survey
from eigenstream_service.runtime.workers import WorkerPool
from eigenstream_service.settings.service import RunSettings
from eigenstream_service.state import RESET, StateStore

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
# Reading stops while more than this waits to be written.
_PENDING_BYTES = 32 * 2**20


class Phase(Enum):
    """Where a replica stands. An outage holds it in its phase, and a rebalance sends it back to the first."""

    JOINING = auto()
    """It waits to be given partitions."""
    RESTORING = auto()
    """It has been given some, and loads their checkpoints."""
    READING = auto()
    FINISHING = auto()
    """Under --until-caught-up: all is read, and the last results and checkpoints are being written."""
    FINISHED = auto()


class Replica:
    """A bad record is dead-lettered, a server that does not answer is waited for, and a bug is a crash.

    Args:
        alone: Take every partition, outside the consumer group.

    Attributes:
        outage: What the replica is waiting for, if anything.
        drifted: Under --fail-on-drift, whether an episode is open or reached the records that this run read.
    """

    def __init__(
        self,
        settings: RunSettings,
        cluster: Cluster,
        outputs: Outputs,
        store: StateStore,
        writer: Writer,
        metrics: Metrics,
        stopping: threading.Event,
        clock: Clock = time.monotonic,
        alone: bool = False,
    ) -> None:
        self._settings, self._cluster, self._outputs, self._store = settings, cluster, outputs, store
        self._writer, self._metrics, self._stopping, self._clock = writer, metrics, stopping, clock
        self.phase = Phase.JOINING
        self.outage: str | None = None
        self.drifted = False

        ends = cluster.offsets(settings.topic, "latest") if settings.until_caught_up else None
        self._owned = Assignment(store, ends)
        self._reader = cluster.reader(settings.topic, None if alone else settings.group_id, stopping, self._revoke)
        commit = partial(cluster.commit, settings.group_id, settings.topic) if alone else self._reader.commit
        self._guard = FailureGuard(settings, lambda: survey(settings, cluster, store, self._owned.partitions))
        dead_letters = DeadLetters(settings, writer, metrics, partial(outputs.room, settings.dead_letter_topic))
        self._workers = WorkerPool(settings, self._guard, dead_letters, metrics)
        self._checkpointer = Checkpointer(settings, store, self._workers, metrics, self._check_input, commit, clock())
        self._publisher = Publisher(settings, cluster, outputs, store, writer, metrics, clock)

    def run(self, health: Health) -> None:
        """Turn until told to stop, or until finished."""
        health.connected = lambda: self.phase not in (Phase.JOINING, Phase.RESTORING) and self._reader.healthy
        with closing(self):
            while not self._stopping.is_set() and self.phase is not Phase.FINISHED:
                self.turn()
                health.turn(self.outage or ("restoring the state" if self.phase is Phase.RESTORING else None))
            if self.phase is not Phase.FINISHED and self._owned and self._reader.healthy:
                self._save_before("stopping, so the next start reads some records again")
            log.info("Stopped.", extra={"offsets": {number: each.saved_offset for number, each in self._owned.items()}})

    def close(self) -> None:
        """Leave the group, and save nothing: state that met an error must not be kept."""
        self._workers.close()
        self._publisher.stop()
        self._reader.close()

    def turn(self) -> None:
        """Poll once, and do what the phase and the clock call for."""
        outage = None
        try:
            with self._metrics.timing("fetch"):
                events = self._reader.poll(self._patience())
            for event in events:
                self._take(event)
            if not self._stopping.is_set():
                self._work(quiet=not events)
        except UnavailableError as error:
            outage = str(error)
        except MissingTopicError as error:
            if error.topic == self._settings.topic:
                raise
            outage = f"topic {error.topic} has been deleted"
        if (outage is None) != (self.outage is None):
            log.warning(f"Waiting: {outage}" if outage else "Working again.")
            self._reader.pause(outage is not None)
        self.outage = outage
        self._report()

    def _work(self, quiet: bool) -> None:
        due = self._clock() >= self._checkpointer.cadence.due
        if due or self.outage or self.phase in (Phase.RESTORING, Phase.FINISHING):
            self._check_topics()
        if self.phase is Phase.RESTORING:
            with self._metrics.timing("restore"):
                self._restore()
        if self.phase is Phase.READING:
            self._read(quiet)
        if self.phase is Phase.FINISHING:
            self._finish()
        elif due:
            self._checkpointer.save_some(self._owned, self._clock())

    def _restore(self) -> None:
        # Our own last results must have landed before we look for where the results stand.
        self._store.confirm(CONFIRM_SECONDS)
        self._store.refresh()
        if 0 in self._owned.assigned:
            self._publisher.start()
        offsets = self._owned.restore()
        for number, offset in offsets.items():
            self._reader.start(number, offset)
        self.phase = Phase.READING
        extra = {"generation": self._store.generation, "offsets": offsets, "publisher": self._publisher.active}
        log.info("Reading.", extra=extra)

    def _read(self, quiet: bool) -> None:
        if self._writer.pending_bytes > _PENDING_BYTES:
            self._writer.confirm(CONFIRM_SECONDS)
        self._workers.work(self._owned, idle=quiet)
        for number, each in self._owned.items():
            if each.out_of_range:
                self._return_to_range(number, each.out_of_range)
        if self._owned.caught_up:
            self.phase = Phase.FINISHING
            return
        if quiet and not self._workers.busy and not any(self._reader.lag().values()):
            self._guard.settle(WHEN_QUIET)
        partitions = self._owned.partitions
        self._publisher.poll(partitions)
        if self._clock() >= self._publisher.next_due(partitions):
            self._workers.drain()
            with self._metrics.timing("publish"):
                self._publisher.publish(partitions)

    def _finish(self) -> None:
        self._workers.drain()
        self._guard.settle()
        self._publisher.publish_last(self._owned.partitions)
        self._checkpointer.save_all(self._owned)
        self._publisher.confirm()
        if self._settings.fail_on_drift:
            starts = self._owned.starts
            self.drifted = any(
                each.outcome == "open" or any(last >= starts[int(key)] for key, last in each.last_offsets.items())
                for each in episodes(self._publisher.merged(self._owned.partitions))
            )
        self.phase = Phase.FINISHED

    def _patience(self) -> float:
        """How long the next poll may wait without making a result late."""
        if self._workers.busy:
            return 0.0
        if self.outage:
            return _POLL_SECONDS
        return min(_POLL_SECONDS, max(0.0, self._publisher.next_due(self._owned.partitions) - self._clock()))

    def _take(self, event: Event) -> None:
        if isinstance(event, Assigned):
            self._release()
            self._owned.assigned, self.phase = event.partitions, Phase.RESTORING
        elif isinstance(event, Lost):
            log.warning("Lost the partitions; their unsaved records will be read again.")
            self._release()
        elif isinstance(event, OutOfRange):
            self._owned[event.partition].out_of_range = event
        else:
            self._workers.offer(self._owned[event.partition], event)

    def _revoke(self, _: set[int]) -> None:
        """Save before the next owner loads. An outage would only hold the group up, but a deleted topic is mended."""
        if not self.outage or self._outputs.missing:
            self._save_before("the rebalance, so the next owner reads some records again")
        self._release()

    def _save_before(self, event: str) -> None:
        try:
            self._workers.drain()
            self._check_topics(grace=0)
            if self._stopping.is_set():
                self._publisher.publish_last(self._owned.partitions)
            self._checkpointer.save_all(self._owned)
            self._publisher.confirm()
        except UnavailableError as error:
            log.warning(f"Could not checkpoint before {event}: {error}")

    def _release(self) -> None:
        """Stop working on every partition."""
        self.phase = Phase.JOINING
        with suppress(UnavailableError):
            self._workers.drain()
        self._owned.release()
        self._publisher.stop()

    def _check_topics(self, grace: float = GRACE_SECONDS) -> None:
        """Needed even with nothing to save: a topic that was made again looks just like a quiet one."""
        self._check_input()
        self._outputs.watch(self._clock(), self._refill, grace)
        if not self._store.settings_fixed:  # another replica may have fixed other settings since
            self._store.refresh()

    def _check_input(self) -> None:
        self._store.check_input(self._cluster.require(self._settings.topic))

    def _refill(self, topic: str) -> None:
        if topic == self._settings.state_topic:
            self._store.refill(self._outputs.state_piece_bytes, CONFIRM_SECONDS)
            for number, each in self._owned.items():
                each.saved_offset = min(each.saved_offset, self._store.offset(number))
            self._checkpointer.save_all(self._owned)
        else:
            self._publisher.repeat()

    def _return_to_range(self, number: int, event: OutOfRange) -> None:
        self._workers.drain()
        self._check_input()
        owned = self._owned[number]
        offset = owned.partition.next_offset
        if offset > event.latest:
            raise UserError(
                f"partition {number} now ends at offset {event.latest}, but {offset} were read, "
                f"so the cluster has lost records, as in an unclean election: start afresh with {RESET}"
            )
        if offset < event.earliest:
            self._workers.skip(number, owned, event.earliest)
        self._reader.start(number, owned.partition.next_offset)
        owned.out_of_range = None

    def _report(self) -> None:
        metrics = self._metrics
        metrics.partitions.set(len(self._owned))
        metrics.publisher.set(self._publisher.active)
        metrics.owned.lag = {number: lag for number, lag in self._reader.lag().items() if number in self._owned}
        metrics.owned.saved_at = {number: each.saved_at for number, each in self._owned.items()}
