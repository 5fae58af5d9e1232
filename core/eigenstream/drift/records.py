"""What a drift detector is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eigenstream.arrays import Floats, Rows


class Texts(NamedTuple):
    """One category of some records: record i holds `vocabulary[codes[i]]`, or nothing where the code is -1."""

    codes: NDArray[np.int32]
    vocabulary: Sequence[str]


class Membership(NamedTuple):
    """Each record's series.

    Attributes:
        slots: (n,), a small number for each live series.
        first: (n,), true for the first record of a series, which takes the slot from any earlier one.
        keys: The key in each slot.
    """

    slots: NDArray[np.int32]
    first: NDArray[np.bool_]
    keys: Sequence[str | None]


@dataclass(frozen=True, slots=True)
class Records:
    """Consecutive records. Later ones have the same names first, and perhaps more.

    Attributes:
        values: (n, len(names)), with NaN for a missing value.
        offsets, times: (n,), what episodes are placed by. Times are in seconds.
        sparse: (len(names),), true for a column that is 0 wherever it is absent.
    """

    names: tuple[str, ...]
    values: Rows
    offsets: NDArray[np.int64]
    times: Floats
    categories: Mapping[str, Texts] = field(default_factory=dict)
    series: Membership | None = None
    sparse: NDArray[np.bool_] | None = None
