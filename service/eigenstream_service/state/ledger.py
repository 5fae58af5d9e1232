"""What the state topic holds, worked out from its records."""

from collections import defaultdict
from dataclasses import dataclass, field

from eigenstream_service.state.pieces import FORMAT, Key, Version, unwrap

_NONE = Version(-1, -1, "")
PROPOSAL = "proposal"
"""How the slot of a replica's settings begins. Each has a slot of its own, and the first in the topic counts."""


@dataclass
class Slot:
    """One partition, a proposal or the origin: its highest complete entry, and the keys still live.

    The `payload` of a partition that this replica holds in memory is None, since it may be as large again.
    """

    version: Version = _NONE
    payload: bytes | None = b""
    format: int = FORMAT
    keys: set[Key] = field(default_factory=set)
    _parts: dict[Version, dict[int, memoryview]] = field(default_factory=dict)
    _damage: tuple[Version, ValueError] | None = None
    _replaced: Version = _NONE

    def apply(self, key: Key, value: bytes | None) -> None:
        if value is None:
            self.keys.discard(key)
            self._replaced = max(self._replaced, key.version)
            return
        self.keys.add(key)
        if key.version < self.version:
            return
        try:
            format_, pieces, part = unwrap(key, value)
        except ValueError as damage:
            if self._damage is None or key.version >= self._damage[0]:
                self._damage = key.version, damage
            return
        if key.version > self.version:
            parts = self._parts.setdefault(key.version, {})
            parts[key.piece] = part
            if len(parts) == pieces:
                self.complete(key.version, b"".join(parts[piece] for piece in sorted(parts)), format_)

    def complete(self, version: Version, payload: bytes | None, format_: int = FORMAT) -> None:
        if version > self.version:
            self.version, self.payload, self.format = version, payload, format_
            self._parts = {later: parts for later, parts in self._parts.items() if later > version}

    def forget(self) -> None:
        """Know nothing of the entry, so that it is taken in when it is read again."""
        self.version, self.payload = _NONE, b""

    def fault(self, generation: int) -> ValueError | None:
        """Why this generation's latest entry cannot be had. Ask only after reading to the end."""
        if self._damage and self._damage[0] >= self.version and self._damage[0].generation >= generation:
            return self._damage[1]
        # An entry is deleted only after a higher one is whole.
        if self._replaced >= self.version and self._replaced.generation >= max(generation, 0):
            return ValueError("it was deleted")
        return None


class Ledger:
    """Every slot by name. Only `proposals`, each generation's first, depends on the order of the records."""

    def __init__(self) -> None:
        self.slots: defaultdict[str, Slot] = defaultdict(Slot)
        self.proposals: dict[int, bytes] = {}
        self.foreign_records = 0

    def apply(self, raw_key: bytes | None, value: bytes | None) -> None:
        if key := Key.parse(raw_key):
            slot = self.slots[key.slot]
            slot.apply(key, value)
            if key.slot.startswith(PROPOSAL) and slot.payload:
                self.proposals.setdefault(slot.version.generation, slot.payload)
        else:
            self.foreign_records += 1

    def live_keys(self) -> list[Key]:
        return [key for slot in self.slots.values() for key in slot.keys]
