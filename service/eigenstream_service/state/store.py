"""The stored state, checked against this run before any of it is used or replaced."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager

import msgspec

from eigenstream.encoding import NewerFormatError
from eigenstream_service.errors import UserError
from eigenstream_service.kafka import TopicInfo
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.pipeline.sections import Section
from eigenstream_service.pipeline.view import Progress
from eigenstream_service.settings.service import RunSettings
from eigenstream_service.state import format_1
from eigenstream_service.state.entries import Checkpoint, Choices, Origin
from eigenstream_service.state.log import Entry, StateLog

ORIGIN = "origin"
RESET = "`eigenstream reset --to earliest`"

PartitionMaker = Callable[[Progress, Mapping[str, Section] | None], Partition]
"""Makes a partition at some offset, empty or from saved sections, with this run's settings."""


class StateStore:
    """The partitions' checkpoints, and the generation that they belong to.

    Every refusal here is a UserError that names the cause and the way out.

    Attributes:
        settings_fixed: Whether the generation's shaping settings are fixed, and known to be this run's.
    """

    def __init__(self, settings: RunSettings, log: StateLog, make_partition: PartitionMaker) -> None:
        self._settings, self._log, self.make_partition = settings, log, make_partition
        self._slots = log.ledger.slots
        self._choices = Choices.of(settings)
        self._first_generation = -1
        self.settings_fixed = False

    @property
    def generation(self) -> int:
        """-1 until an origin has been written."""
        return self._slots[ORIGIN].version.generation

    @property
    def origin(self) -> Origin:
        with self._reading(ORIGIN):
            return msgspec.msgpack.decode(self._slots[ORIGIN].payload or b"", type=Origin)

    def refresh(self) -> None:
        """Read the topic to its end, and check all of it."""
        self._log.catch_up()
        self.verify()

    def follow(self) -> None:
        """Take in the checkpoints that other replicas have written since, without waiting."""
        self._log.follow()
        self._check_generation()

    def verify(self) -> None:
        """Check all that has been read, which must be the whole topic."""
        self._check_owner()
        self._check_generation()
        for name, slot in self._slots.items():
            with self._reading(name):
                if fault := slot.fault(self.generation):
                    raise fault
                if slot.version.generation > self.generation:
                    raise ValueError("the record that opens its generation is gone")
        saved = [int(name) for name in list(self._slots) if name.isdecimal() and self._holds(name)]
        for number in saved:
            if self._slots[str(number)].payload is not None:
                self._checkpoint(number)
        if proposal := self._log.ledger.proposals.get(self.generation):
            with self._reading("proposal"):
                self._check_choices(msgspec.msgpack.decode(proposal, type=Choices))
        self.settings_fixed = bool(saved or proposal)

    def last_generation(self) -> int:
        """For a reset: the highest that the topic shows any trace of. Damage does not matter, but the owner does."""
        self._log.catch_up()
        self._check_owner()
        return max((key.version.generation for key in self._log.ledger.live_keys()), default=0)

    def check_input(self, info: TopicInfo) -> None:
        """Offsets mean nothing on any other topic, even one of the same name."""
        origin, topic = self.origin, self._settings.topic
        if origin.topic != topic:
            raise UserError(
                f"{self._settings.state_topic} holds the state of the topic {origin.topic}, not {topic}: "
                f"give another --output-prefix, or start afresh with {RESET}"
            )
        if origin.topic_id and info.id and origin.topic_id != info.id:
            raise UserError(f"{topic} was deleted and recreated since its state was saved: start afresh with {RESET}")

    def offset(self, number: int) -> int:
        """Where a partition resumes."""
        if self._holds(str(number)):
            return self._slots[str(number)].version.sequence
        return self.origin.starts.get(number, 0)

    def progress(self, number: int) -> Progress:
        """What a partition's checkpoint has counted."""
        checkpoint = self._checkpoint(number)
        return checkpoint.progress() if checkpoint else Progress(self.offset(number))

    def load(self, number: int, to_own: bool = False) -> Partition:
        """With `to_own`, or once a partition has been sent, the store keeps only its offset until `recall`."""
        if (checkpoint := self._checkpoint(number)) is None:
            return self.make_partition(Progress(self.offset(number)), None)
        if to_own:
            self._slots[str(number)].payload = None
        with self._reading(str(number)):
            return self.make_partition(checkpoint.progress(), checkpoint.sections)

    def recall(self, still_held: Collection[int]) -> None:
        """Read the checkpoints of partitions that this replica owned, and no longer holds, from the topic again."""
        if names := [name for name in self._only_offsets() if int(name) not in still_held]:
            self._log.read_again(names)
            self.verify()

    def fix_settings(self, timeout: float) -> None:
        """Fix the generation's settings, before its first checkpoint. Of replicas that differ, the first one wins."""
        if not self.settings_fixed:
            self._log.propose(self.generation, msgspec.msgpack.encode(self._choices))
            self._log.confirm(timeout)
            self.refresh()

    def send(self, number: int, partition: Partition) -> int:
        """Queue a checkpoint, and return its size. It counts once `confirm` has returned."""
        payload = msgspec.msgpack.encode(Checkpoint.of(partition, self._choices, self.origin))
        # The offset is the sequence, so an evicted replica's late entry cannot replace a further one.
        self._log.send(self.generation, Entry(str(number), partition.next_offset, payload), keep=False)
        return len(payload)

    def confirm(self, timeout: float) -> None:
        """Wait for all that the replica has written so far, on any topic. After an UnavailableError, call it again."""
        self._log.confirm(timeout)

    def begin(self, generation: int, info: TopicInfo, starts: dict[int, int], timeout: float) -> None:
        """Open a generation, and delete the entries of those before it."""
        origin = Origin(generation, self._settings.group_id, self._settings.topic, info.id, starts)
        self._log.send(generation, Entry(ORIGIN, 0, msgspec.msgpack.encode(origin)), keep=True)
        self._log.confirm(timeout)
        self._log.delete([key for key in self._log.ledger.live_keys() if key.version.generation < generation])

    def refill(self, piece_bytes: int, timeout: float) -> None:
        """Write all that the store holds to a topic that was made again. The owned partitions must be sent anew."""
        self._log.confirm(timeout)
        self._log.read_again(self._only_offsets())
        self._check_generation()
        self._log.send_again(self.generation, piece_bytes)
        self._log.confirm(timeout)

    def _only_offsets(self) -> list[str]:
        return [name for name, slot in self._slots.items() if slot.payload is None]

    def _holds(self, name: str) -> bool:
        return self._slots[name].version.generation == self.generation >= 0

    def _check_owner(self) -> None:
        """Refuse a state topic that somebody else wrote. Not even a reset may touch that."""
        topic, ledger = self._settings.state_topic, self._log.ledger
        if ledger.foreign_records and not ledger.live_keys():
            raise UserError(f"{topic} holds records that eigenstream did not write: give another --output-prefix")
        if self.generation >= 0 and (owner := self.origin.group) != self._settings.group_id:
            raise UserError(
                f"{topic} belongs to the group {owner}, not {self._settings.group_id}: "
                f"give --group {owner}, or another --output-prefix"
            )

    def _check_generation(self) -> None:
        if self._first_generation not in (-1, self.generation):
            raise UserError("the state was reset while this replica was out of the group: start it again")
        self._first_generation = self.generation

    def _check_choices(self, stored: Choices) -> None:
        if change := stored.change_to(self._choices):
            raise UserError(
                f"{change}, and it shapes the state in {self._settings.state_topic}: "
                f"change it back, or start afresh with {RESET}"
            )

    def _checkpoint(self, number: int) -> Checkpoint | None:
        name = str(number)
        if not self._holds(name):
            return None
        slot, baseline = self._slots[name], format_1.BASELINE_SLOT
        if slot.payload is None:
            raise RuntimeError(f"the checkpoint of partition {number} has not been recalled")
        with self._reading(name):
            if slot.format == 1:
                saved = format_1.migrate(slot.payload, self._slots[baseline].payload if self._holds(baseline) else None)
            else:
                saved = msgspec.msgpack.decode(slot.payload, type=Checkpoint)
        self._check_choices(saved.choices)
        return saved

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        what = f"the checkpoint of partition {name}" if name.isdecimal() else f"the {name} record"
        where = f"{what} in {self._settings.state_topic}"
        try:
            yield
        except NewerFormatError as error:
            raise UserError(
                f"{where} is from a newer release ({error}): upgrade, or start afresh with {RESET}"
            ) from error
        except (ValueError, msgspec.DecodeError) as error:
            raise UserError(f"{where} is corrupt ({error}): start afresh with {RESET}") from error
