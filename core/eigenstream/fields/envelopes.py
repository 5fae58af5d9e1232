"""What records come in: lists, Debezium's change events, and envelopes that hold the features under one key."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from eigenstream.fields.limits import MAX_DEPTH
from eigenstream.fields.refusal import Reason, RefusalError
from eigenstream.fields.values import CONTAINERS, as_number, members, opened

FEATURES, WEIGHT = "features", "weight"
BEFORE, AFTER, OPERATION, SOURCE = "before", "after", "op", "source"
DELETED = "__deleted"
"""The field with which Debezium marks a delete, when it is set to send rows without the change event."""

# Where bridges and connectors put the producer's own document, as a string.
_CARRIERS = ("payload", "value", "data", "body", "message", "msg", "event", "json", "document", "fullDocument")
ENVELOPE_KEYS = (FEATURES, *_CARRIERS)

_ENOUGH_VALUES = 1024  # to tell an envelope by


class Body(NamedTuple):
    """One row's object or array, and the objects around it, innermost first, each with the key that leads in."""

    fields: Any
    around: tuple[tuple[dict[str, Any], str], ...] = ()


def is_several(document: Any) -> bool:
    return type(document) is list and bool(document) and type(opened(document[0])) in CONTAINERS


def is_change_event(document: Any) -> bool:
    """Debezium's. Its older MongoDB connector sends no `before`."""
    return (
        type(document) is dict
        and AFTER in document
        and OPERATION in document
        and (BEFORE in document or SOURCE in document)
        and all(isinstance(opened(document.get(side)), dict | None) for side in (BEFORE, AFTER))
    )


class Envelopes:
    """Finds each row of a document.

    A key such as `features` may hold the whole record, or be one field among others. The first record with an
    object or array under that key decides which, so that all the records of a stream get the same names.

    Attributes:
        decided: For each key that has been met, whether it holds the record.
    """

    def __init__(self, is_excluded: Callable[[str], bool]) -> None:
        self._keys = [key for key in ENVELOPE_KEYS if not is_excluded(key)]
        self.decided: dict[str, bool] = {}

    def bodies(self, document: Any) -> Iterator[Body]:
        """There are none in a delete."""
        around: tuple[tuple[dict[str, Any], str], ...] = ()
        if is_change_event(document):
            around, document = ((document, AFTER),), opened(document[AFTER])
            if document is None:
                return
        for record in _each(document):
            if key := self._inner_key(record):
                yield from (Body(fields, ((record, key), *around)) for fields in _each(opened(record[key])))
            else:
                yield Body(record, around)

    def _inner_key(self, record: Any) -> str | None:
        for key in self._keys if type(record) is dict else ():
            if key in record and self.decided.get(key, True) and type(opened(record[key])) in CONTAINERS:
                if key not in self.decided:
                    self.decided[key] = _holds_the_record(record, key)
                if self.decided[key]:
                    return key
        return None


def _each(document: Any) -> Iterator[Any]:
    for record in map(opened, document if is_several(document) else [document]):
        if type(record) not in CONTAINERS:
            raise RefusalError(Reason.NOT_A_RECORD, "A record must be an object or an array, not a single value.")
        yield record


def _holds_the_record(record: dict[str, Any], key: str) -> bool:
    """Numbers with a fraction are the surest sign of measurements: ids, times and flags seldom have one."""
    inside = list(islice(_numbers(opened(record[key])), _ENOUGH_VALUES))
    others = {name: value for name, value in record.items() if name not in (key, WEIGHT)}
    beside = [number for number in islice(_numbers(others), _ENOUGH_VALUES) if number == number]
    measured = sum(number % 1 > 0 for number in beside)
    if key != FEATURES:
        return type(record[key]) is str and len(inside) > measured
    if not inside:
        return not beside or record[key] == {}
    # An envelope may well have a score and a time beside it, so it takes three measurements to outweigh one.
    return any(number % 1 > 0 for number in inside) or measured < max(3, len(inside))


def _numbers(container: Any, depth: int = 0) -> Iterator[float]:
    """NaN stands for a null, which may be a number next time. Booleans are left out."""
    for _, value in members(container) if depth < MAX_DEPTH else ():
        if type(value) in CONTAINERS:
            yield from _numbers(value, depth + 1)
        elif type(value) is not bool and (number := as_number(value)) is not None:
            yield number
