"""One replica's loop: fetch, take in, publish, checkpoint."""

import logging
import threading
import time
from contextlib import closing, suppress
from functools import partial

from eigenstream_service.errors import UnavailableError, UserError
from eigenstream_service.kafka import Assigned, Event, Lost, OutOfRange
from eigenstream_service.observe.health import Health
from eigenstream_service.pipeline.guard import WHEN_QUIET
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.runtime.checkpoints import Checkpointer
from eigenstream_service.runtime.dead_letters import DeadLetters
from eigenstream_service.runtime.links import CONFIRM_SECONDS, Links
from eigenstream_service.runtime.owned import OwnedPartition
from eigenstream_service.runtime.publisher import Publisher
from eigenstream_service.runtime.workers import WorkerPool
from eigenstream_service.state import RESET

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
# Reading stops while more than this waits to be written.
_PENDING_BYTES = 32 * 2**20


class Replica:
    """A bad record is dead-lettered, a server that does not answer is waited for, and a bug is a crash."""

    def __init__(self, links: Links, health: Health, stopping: threading.Event) -> None:
        self._links, self._health, self._stopping = links, health, stopping
        settings, cluster = links.settings, links.cluster
        self._generation = links.store.generation
        self._claims: dict[int, OwnedPartition] = {}
        self._released: dict[int, Partition] = {}
        self._assigned: set[int] | None = None
        self._restored = False
        self._strayed: dict[int, OutOfRange] = {}
        self._publisher: Publisher | None = None
        self._obstacle: str | None = None

        alone = settings.until_caught_up
        self._ends = cluster.offsets(settings.topic, "latest") if alone else None
        self._reader = cluster.reader(settings.topic, None if alone else settings.group_id, stopping, self._revoke)
        commit = partial(cluster.commit, settings.group_id, settings.topic) if alone else self._reader.commit
        dead_letters = DeadLetters(settings, links.writer, links.metrics, links.limits.dead_letter)
        self._intake = WorkerPool(settings, dead_letters, links.metrics)
        self._checkpointer = Checkpointer(links, self._intake, commit)
        health.connected = lambda: self._restored and self._reader.healthy

    def run(self) -> None:
        with closing(self._reader), closing(self._intake):
            try:
                while not self._stopping.is_set() and not self._caught_up():
                    self._turn()
                self._finish()
            finally:
                # Leaving the group revokes the partitions, and state that met an error must not be saved.
                self._claims.clear()
                self._publisher = None

    def _turn(self) -> None:
        obstacle = None
        try:
            with self._links.metrics.timing("fetch"):
                events = self._reader.poll(self._patience())
            for event in events:
                self._note(event)
            if not self._stopping.is_set():
                self._work(quiet=not events)
        except UnavailableError as error:
            obstacle = str(error)
        if (obstacle is None) != (self._obstacle is None):
            log.warning(f"Waiting: {obstacle}" if obstacle else "Working again.")
            self._reader.pause(obstacle is not None)
        self._obstacle = obstacle
        self._report()

    def _work(self, quiet: bool) -> None:
        links = self._links
        if links.writer.pending_bytes > _PENDING_BYTES:
            links.writer.confirm(CONFIRM_SECONDS)
        if self._assigned is not None:
            with links.metrics.timing("restore"):
                self._restore(self._assigned)
        self._intake.work(self._claims, idle=quiet)
        for number, event in list(self._strayed.items()):
            self._intake.settle()
            self._return_to_range(self._claims[number], event)
            del self._strayed[number]
        if quiet and not self._intake.busy and not any(self._reader.lag().values()):
            self._intake.guard.settle(WHEN_QUIET)
        if publisher := self._publisher:
            owned = self._owned()
            if not publisher.covers_all(owned):
                links.store.log.follow()
                self._check_generation()
            if time.monotonic() >= publisher.next_due(owned):
                self._intake.settle()
                with links.metrics.timing("publish"):
                    publisher.publish(owned)
        if time.monotonic() >= self._checkpointer.cadence.due:
            # Even with nothing to save: a topic that was recreated looks just like a quiet one.
            links.check_input()
            self._checkpointer.save_some(self._claims)

    def _patience(self) -> float:
        """How long the next poll may wait without making a result late."""
        if self._intake.busy:
            return 0.0
        if self._publisher is None or self._obstacle:
            return _POLL_SECONDS
        return min(_POLL_SECONDS, max(0.0, self._publisher.next_due(self._owned()) - time.monotonic()))

    def _note(self, event: Event) -> None:
        if isinstance(event, Assigned):
            self._release()
            self._assigned = set(event.partitions)
        elif isinstance(event, Lost):
            log.warning("Lost the partitions; their unsaved records will be read again.")
            self._release()
            self._released.clear()
        elif isinstance(event, OutOfRange):
            self._strayed[event.partition] = event
        else:
            self._intake.offer(self._claims[event.partition], event)

    def _revoke(self, _: set[int]) -> None:
        """Save before the next owner loads. Should that fail, the next owner reads some records again."""
        try:
            if not self._obstacle:
                if self._stopping.is_set():
                    self._publish_now()
                self._save_all()
        except UnavailableError as error:
            log.warning(f"Could not checkpoint before the rebalance: {error}")
        self._release()

    def _release(self) -> None:
        """Stop working on every partition. Most come straight back, so the saved ones are kept at hand."""
        self._restored = False
        with suppress(UnavailableError):
            self._intake.settle()
        self._released |= {number: claim.partition for number, claim in self._claims.items() if not claim.unsaved}
        self._claims, self._strayed, self._assigned, self._publisher = {}, {}, None, None
        standing = self._links.metrics.standing
        standing.importance = standing.pca = None

    def _restore(self, numbers: set[int]) -> None:
        store = self._links.store
        # Our own last results must have landed before we look for where the results stand.
        self._links.writer.confirm(CONFIRM_SECONDS)
        store.log.catch_up()
        store.verify()
        self._check_generation()
        self._links.check_input()
        claims = {}
        for number in sorted(numbers):
            partition = self._released.get(number)
            if partition is None or partition.next_offset != store.offset(number):
                partition = store.load(number)
                self._intake.guard.credit(partition.progress.accepted)
            end = None if self._ends is None else self._ends.get(number, 0)
            claims[number] = OwnedPartition(partition, end)
        self._publisher = Publisher(self._links) if 0 in numbers else None
        self._claims, self._released, self._assigned = claims, {}, None
        offsets = {number: claim.saved_offset for number, claim in claims.items()}
        for number, offset in offsets.items():
            self._reader.start(number, offset)
        self._restored = True
        log.info("Reading.", extra={"generation": self._generation, "offsets": offsets, "publisher": 0 in numbers})

    def _check_generation(self) -> None:
        if self._links.store.generation != self._generation:
            raise UserError("the state was reset while this replica was out of the group: start it again")

    def _return_to_range(self, claim: OwnedPartition, event: OutOfRange) -> None:
        self._links.check_input()
        offset = claim.partition.next_offset
        if offset > event.latest:
            raise UserError(
                f"partition {event.partition} now ends at offset {event.latest}, but {offset} were read, "
                f"so the cluster has lost records, as in an unclean election: start afresh with {RESET}"
            )
        if offset < event.earliest:
            self._intake.skip(event.partition, claim, event.earliest)
        self._reader.start(event.partition, claim.partition.next_offset)

    def _caught_up(self) -> bool:
        return self._ends is not None and bool(self._claims) and all(c.finished for c in self._claims.values())

    def _finish(self) -> None:
        caught_up = self._caught_up()
        try:
            self._intake.settle()
            if caught_up:
                self._intake.guard.settle()
            if caught_up or (self._claims and self._reader.healthy):
                self._publish_now()
                self._save_all()
        except UnavailableError as error:
            if caught_up:
                raise
            log.warning(f"Could not checkpoint, so the next start reads some records again: {error}")
        log.info("Stopped.", extra={"offsets": {n: claim.saved_offset for n, claim in self._claims.items()}})

    def _save_all(self) -> None:
        self._checkpointer.save_all(self._claims)
        self._links.writer.confirm(CONFIRM_SECONDS)

    def _publish_now(self) -> None:
        self._intake.settle()
        if self._publisher:
            self._publisher.publish(self._owned(), at_once=True)

    def _owned(self) -> dict[int, Partition]:
        return {number: claim.partition for number, claim in self._claims.items()}

    def _report(self) -> None:
        metrics = self._links.metrics
        self._health.turn(self._obstacle or ("restoring the state" if self._assigned is not None else None))
        metrics.partitions.set(len(self._claims))
        metrics.publisher.set(self._publisher is not None)
        metrics.standing.lag = {number: lag for number, lag in self._reader.lag().items() if number in self._claims}
        metrics.standing.saved_at = {number: claim.saved_at for number, claim in self._claims.items()}
