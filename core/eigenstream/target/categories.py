"""Categories as numbers: one indicator column for each value, which is 1 in the records that have that value."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eigenstream.answers.spectrum import Categories, Mask
from eigenstream.arrays import Floats, Matrix, dense

Codes = NDArray[np.int32]

MAX_VALUES = 64
"""How many values of a category get a column. Enough for states and provinces; each adds to every record's cost."""
OTHER = "(other)"
"""Stands for all the values that came after a vocabulary was full."""

_NOT_MET = -2


class Coded(NamedTuple):
    """Text of n records: record i holds `texts[codes[i]]`, or nothing where the code is -1."""

    codes: Codes
    texts: Sequence[str]


def indicator_name(field: str, value: str) -> str:
    return f"{field}={value}"


def categories_of(names: Sequence[str], means: Floats, fields: Mapping[str, str]) -> Categories:
    """Of columns with these names and means, given the field of each name that is an indicator."""
    numbers = {field: number for number, field in enumerate(dict.fromkeys(fields.values()))}
    return Categories(np.array([numbers[fields[name]] if name in fields else -1 for name in names], np.intp), means)


class Vocabulary:
    """Numbers the first `limit` distinct texts in the order in which they come. All later ones are `OTHER`."""

    def __init__(self, limit: int, values: Sequence[str] = ()) -> None:
        self._limit = limit
        self.values = list(values)
        self._numbers = {value: number for number, value in enumerate(values)}
        self._texts: Sequence[str] = ()
        self._table = np.full(1, -1, np.int32)

    def number(self, value: str) -> int:
        if value not in self._numbers and len(self.values) >= self._limit:
            value = OTHER
        if value not in self._numbers:
            self._numbers[value] = len(self.values)
            self.values.append(value)
        return self._numbers[value]

    def translate(self, coded: Coded) -> Codes:
        """(n,) each record's number, or -1. What is looked up is remembered while `texts` is the same, growing list."""
        codes, texts = coded
        known = self._table[:-1] if texts is self._texts else self._table[:0]
        if texts is not self._texts or len(texts) > len(known):
            self._texts = texts
            self._table = np.concatenate([known, np.full(len(texts) - len(known), _NOT_MET), [-1]], dtype=np.int32)
        numbers: Codes = self._table[codes]
        if numbers.min(initial=0) == _NOT_MET:
            new, first = np.unique(codes[numbers == _NOT_MET], return_index=True)
            for code in new[np.argsort(first)].tolist():
                self._table[code] = self.number(texts[code])
            numbers = self._table[codes]
        return numbers


class Indicators:
    """Joins a stream's numbers and categories into rows whose columns only ever grow at the end.

    A column is added at the very record that first needs it, so nothing depends on how records are cut into calls.

    Attributes:
        names: The columns so far.
        fields: For each indicator's name, its category's.
    """

    def __init__(self, names: Sequence[str] = (), values: Mapping[str, Sequence[str]] | None = None) -> None:
        """The arguments restore the attributes of the same names."""
        values = values or {}
        self.names = tuple(names)
        self._position = {name: column for column, name in enumerate(names)}
        self._vocabularies = {field: Vocabulary(MAX_VALUES, known) for field, known in values.items()}
        self.fields = {indicator_name(field, value): field for field, known in values.items() for value in known}
        self._columns = {
            field: [self._position[indicator_name(field, value)] for value in known] for field, known in values.items()
        }
        self._numbers: tuple[str, ...] = ()
        self._places = np.zeros(0, np.intp)

    @property
    def values(self) -> dict[str, list[str]]:
        """Each category's values that have a column."""
        return {field: list(each.values) for field, each in sorted(self._vocabularies.items()) if each.values}

    def expand(
        self, names: tuple[str, ...], numbers: Matrix, categories: Mapping[str, Coded]
    ) -> Iterator[tuple[slice, Matrix]]:
        """Yield successive stretches of the records, and their rows over what `self.names` then is.

        Args:
            names: Those of the last call first, and perhaps more.
            numbers: (n, len(names)).
            categories: A category that is left out, like a record without it, has 0 in all its columns.
        """
        if names is not self._numbers and names != self._numbers:
            self._places = np.array(self._add(names), dtype=np.intp)
        self._numbers = names
        coded, arrivals = {}, dict[int, list[str]]({0: []})
        for field in sorted(categories):
            vocabulary = self._vocabularies.setdefault(field, Vocabulary(MAX_VALUES))
            before = len(vocabulary.values)
            coded[field] = vocabulary.translate(categories[field])
            for number in range(before, len(vocabulary.values)):
                arrivals.setdefault(int(np.argmax(coded[field] == number)), []).append(field)
        for start, stop in pairwise([*sorted(arrivals), numbers.shape[0]]):
            for field in arrivals[start]:
                columns = self._columns.setdefault(field, [])
                name = indicator_name(field, self._vocabularies[field].values[len(columns)])
                self.fields[name] = field
                columns += self._add([name])
            cut = slice(start, stop)
            yield (
                cut,
                self._rows(
                    numbers[cut] if len(arrivals) > 1 else numbers,
                    {field: codes[cut] for field, codes in coded.items()},
                ),
            )

    def zeros(self, numbers: Mask | None) -> Mask:
        """(len(self.names),) the columns that are 0 when absent, given which of the last call's numbers are."""
        zeros = np.ones(len(self.names), dtype=bool)
        zeros[self._places] = False if numbers is None else numbers
        return zeros

    def _add(self, names: Sequence[str]) -> list[int]:
        columns = [self._position.setdefault(name, len(self._position)) for name in names]
        self.names = tuple(self._position)
        return columns

    def _rows(self, numbers: Matrix, coded: Mapping[str, Codes]) -> Matrix:
        if not self.fields:
            return numbers
        rows = np.zeros((numbers.shape[0], len(self.names)), numbers.dtype)
        # The numbers nearly always come first, and a slice is copied several times as fast.
        first = self._places.max(initial=-1) < len(self._places)
        rows[:, slice(len(self._places)) if first else self._places] = dense(numbers)
        for field, codes in coded.items():
            (present,) = np.nonzero(codes >= 0)
            rows[present, np.array(self._columns.get(field, ()), dtype=np.intp)[codes[present]]] = 1
        return rows
