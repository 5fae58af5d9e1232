"""Rows: what the decoder makes of records, and what every later stage takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

KAFKA_KEY = "@key"
"""The name of the tag that holds a record's Kafka key."""


@dataclass(frozen=True, slots=True)
class Tag:
    """One text field of some rows: row i holds `vocabulary[codes[i]]`, or nothing where the code is -1.

    A vocabulary only grows, and later rows that come with the same list object use the same codes. Codes are
    not saved and may differ from run to run, so a result may depend only on the text.
    """

    codes: NDArray[np.int32]
    vocabulary: Sequence[str]


@dataclass(frozen=True, slots=True)
class Series:
    """Which series each of some rows belongs to.

    Attributes:
        slots: (n,), a small number for each live series. That of an expired series is used again.
        first: (n,), true where a row is the first of its series, so that what was kept for the slot is void.
        keys: Each slot's key, or None for a slot that is free. Within one `Rows`, a slot has one key.
    """

    slots: NDArray[np.int32]
    first: NDArray[np.bool_]
    keys: Sequence[str | None]


@dataclass(frozen=True, slots=True)
class Rows:
    """Consecutive accepted rows of one partition. No stage changes the arrays.

    Attributes:
        names: The m columns. Later rows of the partition have the same names first, and perhaps more.
        values: (n, m), with NaN for a missing value.
        weights: (n,), or None if all are 1.
        times: (n,), each record's time in seconds since 1970.
        offsets: (n,), the offset of the record that each row came from. In a file, records count from 0.
        tags: Text fields by name: those that a flag names, and those with few distinct values.
        sparse: (m,), true for a column that is 0 wherever it is absent, also before it first appeared.
            None if there is no such column.
        series: None unless the rows are split into series.
    """

    names: tuple[str, ...]
    values: NDArray[np.floating]
    weights: NDArray[np.float64] | None
    times: NDArray[np.float64]
    offsets: NDArray[np.int64]
    tags: Mapping[str, Tag] = field(default_factory=dict)
    sparse: NDArray[np.bool_] | None = None
    series: Series | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, which: slice | NDArray[np.bool_] | NDArray[np.intp]) -> "Rows":
        """Some of the rows, with all that belongs to them."""
        series = self.series
        return Rows(
            self.names,
            self.values[which],
            None if self.weights is None else self.weights[which],
            self.times[which],
            self.offsets[which],
            {name: Tag(tag.codes[which], tag.vocabulary) for name, tag in self.tags.items()},
            self.sparse,
            series and Series(series.slots[which], series.first[which], series.keys),
        )


@dataclass(frozen=True, slots=True)
class Table:
    """Consecutive records of a file with columns. Each means what a JSON object of its cells would.

    Attributes:
        names, values: The columns that hold numbers, (n, len(names)), with NaN for an empty cell.
        texts: The columns that hold text.
        first_offset: How many records of the file come before these.
        times: (n,), in seconds, if the reader has parsed --time-field.
    """

    names: tuple[str, ...]
    values: NDArray[np.float64]
    first_offset: int
    times: NDArray[np.float64] | None = None
    texts: Mapping[str, Tag] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def next_offset(self) -> int:
        return self.first_offset + len(self.values)
