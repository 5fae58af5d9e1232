"""The stored state, checked against this run before any of it is used or replaced."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import msgspec

from eigenstream.encoding import NewerFormatError
from eigenstream_service.decode import SchemaRegistry
from eigenstream_service.errors import UserError
from eigenstream_service.kafka import TopicInfo
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.pipeline.view import Progress
from eigenstream_service.settings.service import RunSettings
from eigenstream_service.state import format_1
from eigenstream_service.state.entries import Checkpoint, Choices, Origin
from eigenstream_service.state.log import Entry, StateLog

ORIGIN = "origin"
RESET = "`eigenstream reset --to earliest`"

T = TypeVar("T")


class StateStore:
    """Every refusal here is a UserError that names the cause and the way out."""

    def __init__(self, settings: RunSettings, log: StateLog, registry: SchemaRegistry | None = None) -> None:
        self._settings, self._registry, self.log = settings, registry, log
        self._slots = log.ledger.slots

    @property
    def generation(self) -> int:
        """-1 until an origin has been written."""
        return self._slots[ORIGIN].version.generation

    @property
    def origin(self) -> Origin:
        return self._decode(ORIGIN, Origin)

    def check_owner(self) -> None:
        """Refuse a state topic that somebody else wrote. Not even a reset may touch that."""
        topic, ledger = self._settings.state_topic, self.log.ledger
        if ledger.foreign_records and not ledger.live_keys():
            raise UserError(f"{topic} holds records that eigenstream did not write: give another --output-prefix")
        if self.generation >= 0 and (owner := self.origin.group) != self._settings.group_id:
            raise UserError(
                f"{topic} belongs to the group {owner}, not {self._settings.group_id}: "
                f"give --group {owner}, or another --output-prefix"
            )

    def verify(self) -> None:
        """Check all that the log has read. Call it after catching up."""
        self.check_owner()
        for name, slot in self._slots.items():
            with self._reading(name):
                if fault := slot.fault(self.generation):
                    raise fault
                if slot.version.generation > self.generation:
                    raise ValueError("the record that opens its generation is gone")
        for name in list(self._slots):
            if name.isdecimal():
                self._checkpoint(int(name))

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

    def load(self, number: int) -> Partition:
        if (checkpoint := self._checkpoint(number)) is None:
            return Partition(self._settings, self._registry, Progress(self.offset(number)))
        with self._reading(str(number)):
            return checkpoint.restore(self._settings, self._registry)

    def partition_entry(self, number: int, partition: Partition) -> Entry:
        # The offset is the sequence, so an evicted replica's late entry cannot replace a further one.
        checkpoint = Checkpoint.of(partition, self._settings, self.origin)
        return Entry(str(number), partition.next_offset, msgspec.msgpack.encode(checkpoint))

    def begin(self, generation: int, info: TopicInfo, starts: dict[int, int], timeout: float) -> None:
        """Open a generation, and delete the entries of those before it."""
        origin = Origin(generation, self._settings.group_id, self._settings.topic, info.id, starts)
        self.log.write(generation, [Entry(ORIGIN, 0, msgspec.msgpack.encode(origin))], timeout)
        self.log.delete([key for key in self.log.ledger.live_keys() if key.version.generation < generation])

    def _holds(self, name: str) -> bool:
        return self._slots[name].version.generation == self.generation >= 0

    def _checkpoint(self, number: int) -> Checkpoint | None:
        if not self._holds(str(number)):
            return None
        if (slot := self._slots[str(number)]).format == 1:
            baseline = self._slots[format_1.BASELINE_SLOT].payload if self._holds(format_1.BASELINE_SLOT) else None
            with self._reading(str(number)):
                checkpoint = format_1.migrate(slot.payload, baseline)
        else:
            checkpoint = self._decode(str(number), Checkpoint)
        if change := checkpoint.choices.change_to(Choices.of(self._settings)):
            raise UserError(
                f"{change}, and it shapes the state in {self._settings.state_topic}: "
                f"change it back, or start afresh with {RESET}"
            )
        return checkpoint

    def _decode(self, name: str, kind: type[T]) -> T:
        with self._reading(name):
            return msgspec.msgpack.decode(self._slots[name].payload, type=kind)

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
