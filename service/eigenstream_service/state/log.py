"""The state topic as a map from slot to bytes, which survives crashes, evicted writers and compaction."""

import secrets
import time
from collections.abc import Iterable
from typing import NamedTuple

from eigenstream_service.kafka import Tail, Writer
from eigenstream_service.state.ledger import Ledger
from eigenstream_service.state.pieces import Key, Version, cut

PIECE_BYTES = 900_000
# A read this short cannot have been overtaken by a newer entry, a segment roll and a compaction.
_BRIEF_SECONDS = 0.5


class Entry(NamedTuple):
    slot: str
    sequence: int
    payload: bytes


class StateLog:
    def __init__(self, topic: str, tail: Tail, writer: Writer, piece_bytes: int = PIECE_BYTES) -> None:
        self._topic, self._tail, self._writer, self._piece_bytes = topic, tail, writer, piece_bytes
        self.ledger = Ledger()

    def catch_up(self) -> None:
        """Read all that is there.

        During a long read, compaction may remove an entry whose successor lies past the end that we
        were reading to. So read again, until a pass is brief.
        """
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

    def follow(self) -> None:
        """Take what has arrived, without waiting."""
        while records := self._tail.poll(0):
            for record in records:
                self.ledger.apply(record.key, record.value)

    def write(self, generation: int, entries: Iterable[Entry], timeout: float) -> None:
        """Make the entries durable, and only then delete what they replace."""
        written = []
        for name, sequence, payload in entries:
            version, slot = Version(generation, sequence, secrets.token_hex(8)), self.ledger.slots[name]
            for key, value in cut(name, version, payload, self._piece_bytes):
                slot.keys.add(key)
                self._writer.send(self._topic, value, key=bytes(key), partition=0)
            written.append((slot, version, payload))
        self._writer.confirm(timeout)
        for slot, version, payload in written:
            slot.complete(version, payload)
            self.delete([key for key in slot.keys if key.version < slot.version])

    def delete(self, keys: Iterable[Key]) -> None:
        for key in keys:
            self._writer.send(self._topic, None, key=bytes(key), partition=0)
            self.ledger.slots[key.slot].keys.discard(key)
