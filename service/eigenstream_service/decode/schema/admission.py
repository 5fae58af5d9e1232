"""Whether a message fits a partition's schema, and which of its new names the schema takes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice

from eigenstream.fields import reasons
from eigenstream.fields.flatten import Message, Row
from eigenstream.fields.limits import MAX_FEATURES
from eigenstream.fields.refusal import Reason, RefusalError, no_numeric_feature, quoted, wrong_width
from eigenstream.fields.values import as_number, is_word
from eigenstream_service.decode.limits import MAX_MESSAGE_CELLS
from eigenstream_service.decode.schema.columns import Schema, text_of
from eigenstream_service.rows import KAFKA_KEY

# So many later names need no probation, if a message brings only a few. A field that a producer adds then loses no
# value, and the columns that stray names may take cost next to nothing.
_NAMES_ON_TRUST, _FEW_NAMES = 32, 8

# Up to this many features a new word gets a column at once, so that no count is lost. The rest are kept for
# words that recur, since about half of any vocabulary comes only once.
_WORDS_ON_TRUST = 3 * MAX_FEATURES // 4


@dataclass(slots=True)
class _NewNames:
    """The names in one message that are not yet read: all that had a value, and which of them had what.

    A number is doubtful if it came in quotes, or in a field of free text.
    """

    names: dict[str, None] = field(default_factory=dict)
    numeric: set[str] = field(default_factory=set)
    doubtful: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)
    nulls: dict[str, None] = field(default_factory=dict)


def admit(schema: Schema, message: Message, offset: int, may_grow: bool) -> None:
    """Learn from a message. Unless `may_grow`, its unknown names are only counted.

    Raises:
        RefusalError: It does not fit.
    """
    width = _common_width(schema, message)
    new = _new_names(schema, message, may_grow)
    columns, texts = _newcomers(schema, message, new, offset, may_grow) if new.names else ({}, [])
    _check(schema, message, columns, new.numeric)

    schema.width = width
    schema.weighted |= any(row.weight is not None for row in message.rows)
    if columns or texts:
        schema.probation.release([*columns, *texts], offset)
        schema.grow(columns, texts)
        for row in message.rows:
            schema.read_texts(row, may_grow)
    schema.note({name: reasons.NULL for name in new.nulls if name not in schema.texts})
    schema.note(message.notes)
    if reason := schema.why_closed:
        schema.note({name: reason for name in new.names if name not in schema.texts})


def _new_names(schema: Schema, message: Message, may_grow: bool) -> _NewNames:
    new = _NewNames()
    for row in message.rows:
        schema.read_texts(row, may_grow)
        for name, value in row.values.items():
            if name in schema.index or name in schema.texts.tags:
                continue
            text = row.texts.get(name)
            if value != value and (text is None or as_number(text) is not None):  # null, or the marker
                new.nulls[name] = None
            elif text is None or name not in schema.texts.free:
                new.names[name] = None
                if text is not None and (value != value or name == schema.target) and is_word(text):
                    new.words.add(name)
                elif value == value:
                    new.numeric.add(name)
                    if (text is not None and not is_word(text)) or name in schema.texts.free:
                        new.doubtful.add(name)
    return new


def _newcomers(
    schema: Schema, message: Message, new: _NewNames, offset: int, may_grow: bool
) -> tuple[dict[str, bool], list[str]]:
    """The new names that now get a column, each with whether it is sparse, and those that are text."""
    if schema.why_closed:
        target = {schema.target} if may_grow else set()
        return dict.fromkeys(new.numeric & target, False), list(new.words & target)
    declared = {name for row in message.rows for name in row.sparse}
    sparse = {name for name in new.numeric if name in declared or name.startswith(schema.bags)} - {schema.target}
    is_first = not schema.names and not schema.probation.scopes
    if is_first or all(row.width is not None for row in message.rows):
        trusted = set(new.names)
    else:
        trusted = {name for name in new.names if name in declared or schema.selection.pinned(name)}
        trusted |= sparse if len(schema.names) < _WORDS_ON_TRUST else set()
        # A doubtful number could be just one value of a field of text, so it waits for more.
        trusted |= (new.names.keys() & schema.empty) - new.doubtful
        few = [name for name in new.names if name not in trusted and not schema.probation.is_in_map(name)]
        if may_grow and len(few) <= min(_FEW_NAMES, _NAMES_ON_TRUST - schema.on_trust):
            schema.on_trust += len(set(few) - new.doubtful)
            trusted |= set(few) - new.doubtful
    is_text = schema.probation.observe([name for name in new.names if name not in trusted], new.words, offset)
    if not may_grow:
        return {}, []
    is_text |= {name: name in new.words for name in trusted}
    passed = [name for name in new.names if name in is_text]
    columns = {name: name in sparse for name in passed if name in new.numeric and not is_text[name]}
    # A class is for good, so a blank does not make the target one.
    texts = [name for name in passed if name not in columns and (name != schema.target or is_text[name])]
    room = MAX_FEATURES - len(schema.names)
    return dict(islice(columns.items(), room)), texts[: MAX_FEATURES - len(schema.texts.free)]


def _common_width(schema: Schema, message: Message) -> int | None:
    width = schema.width
    for row in message.rows:
        if width is None:
            width = row.width
        elif row.width is not None and row.width != width:
            raise wrong_width(row.width, width)
    return width


def _check(schema: Schema, message: Message, new: Mapping[str, bool], unknown: set[str]) -> None:
    """A row counts if it has a number, even under a name that has no column yet."""
    total = len(schema.names) + len(new)
    if total * len(message.rows) > MAX_MESSAGE_CELLS:
        detail = f"{len(message.rows):,} rows of {total:,} features are over {MAX_MESSAGE_CELLS:,} values."
        raise RefusalError(Reason.TOO_LARGE, detail)
    for row in message.rows:
        if total and schema.missing == "reject":
            for name in schema.names:
                if name != schema.target and _lacks(row, name):
                    raise RefusalError(Reason.MISSING_VALUE, f"The record has no number for {quoted(name)}.")
        elif not (total and _has_numbers(schema, row, unknown)) and not _has_category(schema, row):
            raise row.fault or no_numeric_feature()


def _has_numbers(schema: Schema, row: Row, unknown: set[str]) -> bool:
    """Zeros that are left out count too, as does a map that was passed over."""
    if any(x == x and (name in schema.index or name in unknown) for name, x in row.values.items()):
        return True
    return schema.missing == "zero" or row.has_unread or (not row.fault and any(schema.sparse))


def _has_category(schema: Schema, row: Row) -> bool:
    return schema.tags_count and any(text_of(row, name) for name in schema.texts.tags if name != KAFKA_KEY)


def _lacks(row: Row, name: str) -> bool:
    return math.isnan(row.values.get(name, math.nan))
