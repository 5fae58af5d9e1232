"""The Python side of `interning`: it gives the values that a kernel found their codes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenstream.fields.flatten import Flattener
from eigenstream.fields.selection import Use
from eigenstream.fields.values import PARSER, as_text
from eigenstream_service.decode.kernels.interning import AS_FLOAT, AS_KEY, ENTRY_TYPE, FORMS
from eigenstream_service.decode.schema.columns import Schema
from eigenstream_service.decode.schema.texts import key_text

# The table starts small, since every partition has one. When it is full it starts again, larger if it may.
_FEWEST_ENTRIES, _MOST_ENTRIES = 1 << 10, 1 << 18
_BYTES_PER_ENTRY = 64


class TextTable:
    """The table for one revision of a schema, in which tags keep their numbers."""

    def __init__(self, flattener: Flattener, schema: Schema) -> None:
        self._flattener, self._schema = flattener, schema
        self._checked = 0  # the entries that `resolve` has looked at
        self._start(_FEWEST_ENTRIES)

    def arrays(self) -> tuple[NDArray[np.int32], Any, NDArray[np.uint8]]:
        """The slots, entries and pool for the next call of a kernel."""
        totals = self._entries[0]
        if totals["code"] + 1 == len(self._entries) or totals["start"] > 0.9 * len(self._pool):
            self._start(min(4 * len(self._entries), _MOST_ENTRIES))
        return self._slots, self._entries, self._pool

    def resolve(self, codes: NDArray[np.int32]) -> int | None:
        """Replace the pending codes of new rows, (n, tags), as the general decoder would have met them.

        Returns None, or the first row with a value that changes what its field is. Such a row is for the
        general decoder, and the rows before it must be read again.
        """
        names, tags, found = list(self._schema.texts.tags), self._schema.texts.tags, self._entries["code"]
        # A named field takes any value, so those of rows that were given up are coded too. --where needs that.
        for entry in range(self._checked + 1, found[0] + 1):
            if tags[name := names[self._entries["kind"][entry] // FORMS]].is_named:
                found[entry] = self._code(entry, name)
        self._checked = int(found[0])

        flat = codes.reshape(-1)
        places = np.flatnonzero(flat < -1)
        pending = -1 - flat[places]
        waiting = np.flatnonzero(found[pending] < -1)
        for first in np.sort(waiting[np.unique(pending[waiting], return_index=True)[1]]).tolist():
            row, tag = divmod(int(places[first]), len(names))
            code = self._code(pending[first], names[tag])
            if code is None:
                return row
            found[pending[first]] = code
        flat[places] = found[pending]
        return None

    def _start(self, size: int) -> None:
        self._slots = np.zeros(2 * size, np.int32)
        self._entries = np.zeros(size, ENTRY_TYPE)
        self._pool = np.empty(size * _BYTES_PER_ENTRY, np.uint8)
        self._checked = 0

    def _code(self, entry: int, name: str) -> int | None:
        kind, start, length, _ = self._entries[entry].item()
        data = self._pool[start : start + length].tobytes()
        if kind % FORMS == AS_KEY:
            return self._schema.quiet_code(name, as_text(key_text(data)))
        if kind % FORMS == AS_FLOAT:
            value = float(np.frombuffer(data, f"<f{length}")[0])
        else:
            value = PARSER.decode(data.decode(errors="surrogateescape"))
        if not isinstance(value, str | bool) and self._flattener.selection.use(name)[0] is Use.FEATURE:
            value = self._flattener.number(value)
        return self._schema.quiet_code(name, as_text(value))
