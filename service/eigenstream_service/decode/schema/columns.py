"""A partition's features: which names have a column, and which messages fit them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from eigenstream_service.decode.limits import MAX_MESSAGE_CELLS
from eigenstream_service.decode.outcome import Reason, RefusalError, quoted
from eigenstream_service.decode.schema.flatten import (
    LATE,
    NULL,
    TEXT,
    Message,
    no_numeric_feature,
    too_many_features,
    wrong_width,
)
from eigenstream_service.decode.schema.maps import MapWatch, Scope
from eigenstream_service.decode.schema.selection import Selection
from eigenstream_service.settings.fields import MAX_FEATURES

_MAX_NOTES = 256
_MAP = "keys that do not repeat, as in a map by id; one that starts to recur becomes a feature"


@dataclass(slots=True)
class Columns:
    missing: str
    watch: MapWatch
    names: list[str] = field(default_factory=list)
    index: dict[str, int] = field(default_factory=dict)
    width: int | None = None  # of rows that come as arrays
    notes: dict[str, str] = field(default_factory=dict)
    weighted: bool = False

    @classmethod
    def starting_with(
        cls, missing: str, names: list[str], width: int | None = None, maps: Iterable[str] = ()
    ) -> "Columns":
        columns = cls(missing, MapWatch(sparse=missing == "zero"), width=width)
        columns._append(names)
        columns.watch.open_scopes(names)
        columns.watch.scopes.update({prefix: Scope(is_map=True) for prefix in maps})
        return columns

    def ignored(self) -> dict[str, str]:
        maps = {prefix + "*": _MAP for prefix in self.watch.maps()[:_MAX_NOTES]}
        return maps | {name: reason for name, reason in self.notes.items() if name not in self.index}

    def admit(self, message: Message, selection: Selection) -> bool:
        """Give the message's new names columns, or refuse it and add none. True if it reveals a map."""
        width = self._common_width(message)
        numeric = {name: None for row in message.rows for name, x in row.values.items() if x == x}
        new = unknown = [name for name in numeric if name not in self.index]
        watched: list[str] = []
        if self.missing == "reject":
            new = []
        elif unknown and any(row.width is None for row in message.rows):
            guessed = {name: None for name in unknown if not selection.pinned(name)}
            watched = self.watch.sift(list(guessed))
            trusted = set(watched)
            new = [name for name in unknown if name in trusted or name not in guessed]
        self._check(message, new)

        self.width = width
        self.weighted |= any(row.weight is not None for row in message.rows)
        self._append(new)
        self.note(message.notes)
        if self.missing == "reject":
            self.note(dict.fromkeys(unknown, LATE))
        return bool(self.watch.observe(numeric, watched))

    def note(self, notes: Mapping[str, str]) -> None:
        for name, reason in notes.items():
            if not self.has_noted(name, reason):
                self.notes[name] = reason

    def has_noted(self, name: str, reason: str) -> bool:
        """Whether this note would add nothing. Notes only grow more telling, so that stays true."""
        if name in self.index:
            return True
        known = self.notes.get(name)
        return len(self.notes) >= _MAX_NOTES if known is None else _rank(known) >= _rank(reason)

    def _append(self, names: list[str]) -> None:
        self.index.update({name: column for column, name in enumerate(names, len(self.names))})
        self.names.extend(names)

    def _common_width(self, message: Message) -> int | None:
        width = self.width
        for row in message.rows:
            if width is None:
                width = row.width
            elif row.width is not None and row.width != width:
                raise wrong_width(row.width, width)
        return width

    def _check(self, message: Message, new: list[str]) -> None:
        total = len(self.names) + len(new)
        if total > MAX_FEATURES:
            raise too_many_features()
        if total * len(message.rows) > MAX_MESSAGE_CELLS:
            detail = f"{len(message.rows):,} rows of {total:,} features are over {MAX_MESSAGE_CELLS:,} values."
            raise RefusalError(Reason.TOO_LARGE, detail)
        if not total:
            raise no_numeric_feature()
        added = set(new)
        for row in message.rows:
            values = row.values
            if self.missing == "reject":
                for name in self.names:
                    if math.isnan(values.get(name, math.nan)):
                        raise RefusalError(Reason.MISSING_VALUE, f"The record has no number for {quoted(name)}.")
            elif self.missing == "mean" and not any(
                x == x and (name in self.index or name in added) for name, x in values.items()
            ):
                raise no_numeric_feature()


def _rank(reason: str) -> int:
    return {NULL: 0, TEXT: 1}.get(reason, 2)
