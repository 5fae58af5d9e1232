"""The state topic as a map from slot to bytes, which survives crashes, evicted writers and compaction."""

import secrets
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from eigenstream_service.kafka import Tail, Writer
from eigenstream_service.state.ledger import PROPOSAL, Ledger
from eigenstream_service.state.pieces import FORMAT, Key, Version, cut

PIECE_BYTES = 900_000
"""The most payload in one record: it fits Kafka's default limit of 1 MB."""
# A read this short cannot have been overtaken by a newer entry, a segment roll and a compaction.
_BRIEF_SECONDS = 0.5


class Entry(NamedTuple):
    slot: str
    sequence: int
    payload: bytes


class StateLog:
    """Reads the topic into `ledger`, and writes entries to it.

    Args:
        open_tail: Gives a new reader of the topic, from its start.
        piece_bytes: How much payload one record of the topic may hold.
    """

    def __init__(
        self, topic: str, open_tail: Callable[[], Tail], writer: Writer, piece_bytes: int = PIECE_BYTES
    ) -> None:
        self._topic, self._open_tail, self._writer, self._piece_bytes = topic, open_tail, writer, piece_bytes
        self._tail: Tail | None = None
        self._unconfirmed: list[tuple[str, Version, bytes | None, int]] = []
        self.ledger = Ledger()

    def close(self) -> None:
        """Let go of the reader. Another read would start from the beginning."""
        if self._tail:
            self._tail.close()
            self._tail = None

    def catch_up(self) -> None:
        """Read all that is there.

        During a long read, compaction may remove an entry whose successor lies past the end that we
        were reading to. So read again, until a pass is brief.
        """
        self._tail = self._tail or self._open_tail()
        passes, brief = 0, False
        while passes < 2 or not brief:
            started = time.monotonic()
            records = 0
            for record in self._tail.catch_up():
                self.ledger.apply(record.key, record.value)
                records += 1
            if not records:
                return
            passes, brief = passes + 1, time.monotonic() - started < _BRIEF_SECONDS

    def read_again(self, slots: Iterable[str]) -> None:
        """Catch up from the start of the topic, for these slots' entries."""
        for name in slots:
            self.ledger.slots[name].forget()
        self.close()
        self.catch_up()

    def follow(self) -> None:
        """Take what has arrived since `catch_up`, without waiting."""
        while self._tail and (records := self._tail.poll(0)):
            for record in records:
                self.ledger.apply(record.key, record.value)

    def send(self, generation: int, entry: Entry, keep: bool) -> None:
        """Queue the entry. It counts once `confirm` has returned, and with `keep` the ledger then has its payload."""
        version = Version(generation, entry.sequence, secrets.token_hex(8))
        self._send(entry.slot, version, entry.payload, FORMAT)
        self._unconfirmed.append((entry.slot, version, entry.payload if keep else None, FORMAT))

    def propose(self, generation: int, payload: bytes) -> None:
        """Queue a proposal. Only reading the topic tells whether it came first."""
        self._send(PROPOSAL + secrets.token_hex(8), Version(generation, 0, "0"), payload, FORMAT)

    def send_again(self, generation: int, piece_bytes: int) -> None:
        """Queue the entries that the ledger holds once more, for a topic that has been deleted and made again."""
        self._piece_bytes = piece_bytes
        # The origin, whose name sorts last, goes first: no checkpoint can be read without it.
        for name, slot in sorted(self.ledger.slots.items(), reverse=True):
            if slot.payload and slot.version.generation == generation and not name.startswith(PROPOSAL):
                # A longer name for the writer makes a higher version, under keys that were never used.
                version = slot.version._replace(writer=slot.version.writer + secrets.token_hex(4))
                self._send(name, version, slot.payload, slot.format)
                self._unconfirmed.append((name, version, slot.payload, slot.format))

    def confirm(self, timeout: float) -> None:
        """Wait until all that was sent is durable, and only then delete what it replaces.

        After an `UnavailableError`, call it again: nothing needs sending twice.
        """
        self._writer.confirm(timeout)
        written, self._unconfirmed = self._unconfirmed, []
        for name, version, payload, format_ in written:
            slot = self.ledger.slots[name]
            slot.complete(version, payload, format_)
            self.delete([key for key in slot.keys if key.version < slot.version])

    def delete(self, keys: Iterable[Key]) -> None:
        for key in keys:
            self._writer.send(self._topic, None, key=bytes(key), partition=0)
            self.ledger.slots[key.slot].keys.discard(key)

    def _send(self, name: str, version: Version, payload: bytes, format_: int) -> None:
        for key, value in cut(name, version, payload, self._piece_bytes, format_):
            self.ledger.slots[name].keys.add(key)
            self._writer.send(self._topic, value, key=bytes(key), partition=0)
