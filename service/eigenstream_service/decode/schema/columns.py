"""What a partition's records look like: which names have a column or hold text, and which messages fit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse, islice

import numpy as np
from numpy.typing import NDArray

from eigenstream.fields import reasons
from eigenstream.fields.flatten import Message, Row
from eigenstream.fields.limits import MAX_FEATURES
from eigenstream.fields.refusal import Reason, RefusalError, no_numeric_feature, quoted, wrong_width
from eigenstream.fields.selection import Selection, Use
from eigenstream.fields.values import as_text, is_word
from eigenstream_service.decode.limits import MAX_MESSAGE_CELLS
from eigenstream_service.decode.schema.first_messages import Layout
from eigenstream_service.decode.schema.probation import Probation
from eigenstream_service.decode.schema.texts import Texts
from eigenstream_service.rows import KAFKA_KEY

_MAX_NOTES = 256

# So many later names need no probation, if a message brings only a few. A field that a producer adds then loses no
# value, and the columns that stray names may take cost next to nothing.
_NAMES_ON_TRUST, _FEW_NAMES = 32, 8

# Up to this many features a new word gets a column at once, so that no count is lost. The rest are kept for
# words that recur, since about half of any vocabulary comes only once.
_WORDS_ON_TRUST = MAX_FEATURES // 2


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


@dataclass(slots=True)
class _NewNames:
    """The names in one message that are not yet read: all that had a value, and which of them had what."""

    names: dict[str, None] = field(default_factory=dict)
    numeric: set[str] = field(default_factory=set)
    quoted: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)
    nulls: dict[str, None] = field(default_factory=dict)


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
        self._selection, self.target = selection, target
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
        self.empty = layout.empty
        self.on_trust = 0
        self._empty = frozenset(layout.empty)
        self._header: Header | None = None
        self._unread_maps: tuple[tuple[int, ...], frozenset[str]] = (), frozenset()
        self._grow(dict(layout.columns), layout.texts)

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
            self._unread_maps = sizes, frozenset(filterfalse(self._selection.may_name_within, names))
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

    def admit(self, message: Message, offset: int, may_grow: bool) -> None:
        """Learn from a message. Unless `may_grow`, its unknown names are only counted.

        Raises:
            RefusalError: It does not fit.
        """
        width = self._common_width(message)
        new = self._new_names(message, may_grow)
        columns, texts = self._newcomers(message, new, offset, may_grow) if new.names else ({}, [])
        self._check(message, columns, new.numeric)

        self.width = width
        self.weighted |= any(row.weight is not None for row in message.rows)
        if columns or texts:
            self.probation.release([*columns, *texts], offset)
            self._grow(columns, texts)
            for row in message.rows:
                self._read_texts(row, may_grow)
        self._note({name: reasons.NULL for name in new.nulls if name not in self.texts})
        self._note(message.notes)
        if reason := self.why_closed:
            self._note({name: reason for name in new.names if name not in self.texts})

    def codes(self, row: Row) -> list[int]:
        """The code of each tag in a row of the message that was last admitted."""
        return [tag.code(text) if (text := _text(row, name)) else -1 for name, tag in self.texts.tags.items()]

    def quiet_code(self, name: str, text: str | None) -> int | None:
        """The code of a tag's value, or None if the value would change what the field is."""
        tag = self.texts.tags[name]
        if not text:
            return -1
        return None if tag.objection(text) or self._turns_numeric(name, text) else tag.code(text)

    def _turns_numeric(self, name: str, text: str) -> bool:
        return name != KAFKA_KEY and self.texts.tags[name].turns_numeric(text)

    def _read_texts(self, row: Row, may_grow: bool) -> None:
        for name in row.texts:
            if name not in self.texts and (name == KAFKA_KEY or self._selection.use(name)[0] is Use.TAG):
                self.texts.add(name, is_named=name != KAFKA_KEY)
                self._header = None
        for name, tag in list(self.texts.tags.items()):
            if not (text := _text(row, name)):
                continue
            # The first messages have voted on what is text, so none of them changes that.
            is_numeric = may_grow and self._turns_numeric(name, text)
            if not is_numeric and not tag.objection(text):
                tag.code(text)
            else:
                del self.texts.tags[name]
                self._revise()
                if is_numeric and not self.why_closed:
                    self._grow({name: False}, ())
                else:
                    self.texts.free[name] = tag.objection(text) or reasons.TEXT

    def _new_names(self, message: Message, may_grow: bool) -> _NewNames:
        new = _NewNames()
        for row in message.rows:
            self._read_texts(row, may_grow)
            for name, value in row.values.items():
                if name in self.index or name in self.texts.tags:
                    continue
                text = row.texts.get(name)
                if text is None and value != value:
                    new.nulls[name] = None
                elif text is None or name not in self.texts.free:
                    new.names[name] = None
                    if text is not None and (value != value or name == self.target) and is_word(text):
                        new.words.add(name)
                    elif value == value:
                        new.numeric.add(name)
                        if text is not None and not is_word(text):
                            new.quoted.add(name)
        return new

    def _newcomers(
        self, message: Message, new: _NewNames, offset: int, may_grow: bool
    ) -> tuple[dict[str, bool], list[str]]:
        """The new names that now get a column, each with whether it is sparse, and those that are text."""
        if self.why_closed:
            wanted = [name for name in new.names if name == self.target and may_grow]
            return {name: False for name in wanted if name in new.numeric}, [
                name for name in wanted if name in new.words
            ]
        declared = {name for row in message.rows for name in row.sparse}
        sparse = {name for name in new.numeric if name in declared or name.startswith(self.bags)} - {self.target}
        is_first = not self.names and not self.probation.scopes
        if is_first or all(row.width is not None for row in message.rows):
            trusted = set(new.names)
        else:
            trusted = {name for name in new.names if name in declared or self._selection.pinned(name)}
            trusted |= sparse if len(self.names) < _WORDS_ON_TRUST else set()
            # A number in quotes could be the first value of a field of text, so it waits for more.
            trusted |= (new.names.keys() & self._empty) - new.quoted
            few = [name for name in new.names if name not in trusted and not self.probation.is_in_map(name)]
            if may_grow and len(few) <= min(_FEW_NAMES, _NAMES_ON_TRUST - self.on_trust):
                self.on_trust += len(set(few) - new.quoted)
                trusted |= set(few) - new.quoted
        is_text = self.probation.observe([name for name in new.names if name not in trusted], new.words, offset)
        if not may_grow:
            return {}, []
        is_text |= {name: name in new.words for name in trusted}
        passed = [name for name in new.names if name in is_text]
        columns = {name: name in sparse for name in passed if name in new.numeric and not is_text[name]}
        # A class is for good, so a blank does not make the target one.
        texts = [name for name in passed if name not in columns and (name != self.target or is_text[name])]
        room = MAX_FEATURES - len(self.names)
        return dict(islice(columns.items(), room)), texts[: MAX_FEATURES - len(self.texts.free)]

    def _grow(self, columns: Mapping[str, bool], texts: Sequence[str]) -> None:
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

    def _note(self, notes: Mapping[str, str]) -> None:
        for name, reason in notes.items():
            if not self.has_noted(name, reason):
                self.notes[name] = reason

    def _common_width(self, message: Message) -> int | None:
        width = self.width
        for row in message.rows:
            if width is None:
                width = row.width
            elif row.width is not None and row.width != width:
                raise wrong_width(row.width, width)
        return width

    def _check(self, message: Message, new: Mapping[str, bool], unknown: set[str]) -> None:
        """A row counts if it has a number, even under a name that has no column yet."""
        total = len(self.names) + len(new)
        if total * len(message.rows) > MAX_MESSAGE_CELLS:
            detail = f"{len(message.rows):,} rows of {total:,} features are over {MAX_MESSAGE_CELLS:,} values."
            raise RefusalError(Reason.TOO_LARGE, detail)
        for row in message.rows:
            if total and self.missing == "reject":
                for name in self.names:
                    if name != self.target and _lacks(row, name):
                        raise RefusalError(Reason.MISSING_VALUE, f"The record has no number for {quoted(name)}.")
            elif not (total and self._has_numbers(row, unknown)) and not self._has_category(row):
                raise row.fault or no_numeric_feature()

    def _has_numbers(self, row: Row, unknown: set[str]) -> bool:
        """Zeros that are left out count too, as does a map that was passed over."""
        if any(x == x and (name in self.index or name in unknown) for name, x in row.values.items()):
            return True
        return self.missing == "zero" or row.has_unread or (not row.fault and any(self.sparse))

    def _has_category(self, row: Row) -> bool:
        return self.tags_count and any(_text(row, name) for name in self.texts.tags if name != KAFKA_KEY)


def _lacks(row: Row, name: str) -> bool:
    return math.isnan(row.values.get(name, math.nan))


def _text(row: Row, name: str) -> str | None:
    """In a field of text a number is text too."""
    return row.texts[name] if name in row.texts else as_text(row.values.get(name))
