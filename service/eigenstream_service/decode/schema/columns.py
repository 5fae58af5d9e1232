"""What a partition's records look like: which names have a column, and which hold text."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import filterfalse, islice

import numpy as np
from numpy.typing import NDArray

from eigenstream.fields import reasons
from eigenstream.fields.flatten import Row
from eigenstream.fields.limits import MAX_FEATURES
from eigenstream.fields.selection import Selection, Use
from eigenstream.fields.values import as_text
from eigenstream_service.decode.schema.first_messages import Layout
from eigenstream_service.decode.schema.probation import Probation
from eigenstream_service.decode.schema.texts import Texts
from eigenstream_service.rows import KAFKA_KEY

_MAX_NOTES = 256


@dataclass(frozen=True, slots=True)
class Header:
    """What rows consist of at one moment.

    Attributes:
        sparse: (m,), as in Rows.
        absent: (m,), what each column holds where a record lacks it.
        tags: Each tag's vocabulary, in the order of the columns of codes.
    """

    names: tuple[str, ...]
    sparse: NDArray[np.bool_] | None
    absent: NDArray[np.float64]
    tags: Mapping[str, Sequence[str]]


class Schema:
    """The columns and text fields of one partition. Columns are only ever added.

    Attributes:
        target: The one column that a record may lack under any --missing, and that is then NaN.
        tags_count: Whether categories are ranked, so that a record needs no number if it has one.
        width: That of records which are arrays.
        bags: The prefixes under which a new name is a count, and so 0 when absent.
        empty: The fields that the first messages had, but only as null.
        on_trust: How many later names were read from their first record on.
        notes: Why each of a bounded number of other fields is not read.
        revision: Rises when a field is no longer read as it was, which voids what kernels have learned.
    """

    def __init__(self, selection: Selection, missing: str, target: str | None, layout: Layout) -> None:
        self.missing = missing
        self.selection, self.target = selection, target
        self.tags_count = bool(target or selection.flags.categorical)
        self.names: list[str] = []
        self.index: dict[str, int] = {}
        self.sparse: list[bool] = []
        self.width, self.bags = layout.width, layout.bags
        self.texts = Texts(selection)
        self.probation = Probation(layout.maps)
        self.notes: dict[str, str] = {}
        self.weighted = False
        self.revision = 0
        self.on_trust = 0
        self.empty = frozenset(layout.empty)
        self._header: Header | None = None
        self._unread_maps: tuple[tuple[int, ...], frozenset[str]] = (), frozenset()
        self.grow(dict(layout.columns), layout.texts)

    @property
    def header(self) -> Header:
        """The same object for as long as nothing in it changes."""
        if self._header is None:
            sparse = np.array(self.sparse, bool)
            absent = np.where(sparse | (self.missing == "zero"), 0.0, math.nan)
            if self.target in self.index:
                absent[self.index[self.target]] = math.nan
            tags = {name: tag.vocabulary for name, tag in self.texts.tags.items()}
            self._header = Header(tuple(self.names), sparse if sparse.any() else None, absent, tags)
        return self._header

    @property
    def unread_maps(self) -> frozenset[str]:
        """The names of the maps by id in which no field is read, and no flag names any."""
        maps = self.probation.maps()
        sizes = len(maps), len(self.names), len(self.texts.tags), len(self.texts.free)
        if sizes != self._unread_maps[0]:
            read = [*self.names, *self.texts.tags, *self.texts.free] if maps else []
            names = [prefix[:-1] for prefix in maps if prefix and not any(name.startswith(prefix) for name in read)]
            self._unread_maps = sizes, frozenset(filterfalse(self.selection.may_name_within, names))
        return self._unread_maps[1]

    @property
    def why_closed(self) -> str | None:
        """Why no new name can get a column, if none can."""
        if self.missing == "reject":
            return reasons.LATE
        return reasons.PAST_LIMIT if len(self.names) >= MAX_FEATURES else None

    def ignored(self) -> dict[str, str]:
        texts = dict(islice(self.texts.ignored().items(), _MAX_NOTES))
        if self.target and self.target in self.texts.tags:
            texts[self.target] = reasons.TARGET
        listed = self.notes | dict(islice(self.probation.ignored().items(), _MAX_NOTES)) | texts
        return {name: reason for name, reason in listed.items() if name not in self.index}

    def has_noted(self, name: str, reason: str) -> bool:
        """Whether this note would add nothing. Only that of a null is ever replaced, so this stays true."""
        known = self.notes.get(name)
        if known is None:
            return name in self.index or len(self.notes) >= _MAX_NOTES
        return name in self.index or known != reasons.NULL or reason == reasons.NULL

    def shrink_vocabularies(self) -> None:
        if self.texts.shrink():
            self._revise()

    def codes(self, row: Row) -> list[int]:
        """The code of each tag in a row of the message that was last admitted."""
        return [tag.code(text) if (text := text_of(row, name)) else -1 for name, tag in self.texts.tags.items()]

    def quiet_code(self, name: str, text: str | None) -> int | None:
        """The code of a tag's value, or None if the value would change what the field is."""
        tag = self.texts.tags[name]
        if not text:
            return -1
        return None if tag.objection(text) or self._turns_numeric(name, text) else tag.code(text)

    def _turns_numeric(self, name: str, text: str) -> bool:
        return name != KAFKA_KEY and self.texts.tags[name].turns_numeric(text)

    def read_texts(self, row: Row, may_grow: bool) -> None:
        """Give a row's texts their codes. A field ceases to be a tag if its value shows it to be no category."""
        for name in row.texts:
            if name not in self.texts and (name == KAFKA_KEY or self.selection.use(name)[0] is Use.TAG):
                self.texts.add(name, is_named=name != KAFKA_KEY)
                self._header = None
        for name, tag in list(self.texts.tags.items()):
            if not (text := text_of(row, name)):
                continue
            # The first messages have voted on what is text, so none of them changes that.
            is_numeric = may_grow and self._turns_numeric(name, text)
            if not is_numeric and not tag.objection(text):
                tag.code(text)
            else:
                del self.texts.tags[name]
                self._revise()
                if is_numeric and not self.why_closed:
                    self.grow({name: False}, ())
                else:
                    self.texts.free[name] = tag.objection(text) or reasons.TEXT

    def grow(self, columns: Mapping[str, bool], texts: Sequence[str]) -> None:
        """Add columns, each with whether it is sparse, and fields of text."""
        for name in columns:
            if self.texts.free.pop(name, None):
                self._revise()
        self.index.update({name: column for column, name in enumerate(columns, len(self.names))})
        self.names.extend(columns)
        self.sparse.extend(columns.values())
        for name in texts:
            if name not in self.texts:
                self.texts.add(name, is_named=name == self.target)
        self.probation.know([*columns, *texts])
        self._header = None

    def _revise(self) -> None:
        self.revision += 1
        self._header = None

    def note(self, notes: Mapping[str, str]) -> None:
        for name, reason in notes.items():
            if not self.has_noted(name, reason):
                self.notes[name] = reason


def text_of(row: Row, name: str) -> str | None:
    """In a field of text a number is text too."""
    return row.texts[name] if name in row.texts else as_text(row.values.get(name))
