"""What every reader yields, and what it reports beside the rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from eigenstream.fields import reasons
from eigenstream.fields.selection import FieldFlags, Selection
from eigenstream_service.records import PADDING, Batch
from eigenstream_service.settings.files import FileSettings

CODES = "named like an id, and holds codes"


@dataclass(frozen=True)
class TablePiece:
    """Consecutive rows of a table.

    `values` is (n, len(names)), with NaN for missing. `lines` (n,) says where each row stands in the file,
    and `times` (n,) is in milliseconds. `others` holds the columns not read as numbers, as Arrow arrays,
    and `texts` names those of them that hold text which may be a category.
    """

    names: Sequence[str]
    values: NDArray[np.float64]
    lines: NDArray[np.int64]
    times: NDArray[np.int64] | None = None
    others: Mapping[str, Any] = field(default_factory=dict)
    texts: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> Self:
        return replace(
            self,
            values=self.values[rows],
            lines=self.lines[rows],
            times=None if self.times is None else self.times[rows],
            others={name: cells[rows] for name, cells in self.others.items()},
        )


@dataclass(frozen=True)
class JsonPiece:
    """Consecutive JSON messages as the file has them. `lines` and `times` are as in a TablePiece."""

    values: Sequence[bytes]
    lines: NDArray[np.int64]
    times: NDArray[np.int64] | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> Self:
        times = None if self.times is None else self.times[rows]
        return replace(self, values=self.values[rows], lines=self.lines[rows], times=times)

    def batch(self, first_offset: int) -> Batch:
        lengths = np.fromiter(map(len, self.values), np.int64, len(self))
        ends = np.cumsum(lengths)
        return Batch(
            data=np.frombuffer(b"".join([*self.values, bytes(PADDING)]), np.uint8),
            starts=ends - lengths,
            ends=ends,
            offsets=np.arange(first_offset, first_offset + len(self)),
            timestamps=np.zeros(len(self), np.int64),
            next_offset=first_offset + len(self),
        )


Piece = TablePiece | JsonPiece


@dataclass
class Reading:
    """One pass over a file: what was asked for, and what has been found so far."""

    settings: FileSettings
    unwanted: Callable[[str], str | None]
    """Why a column of this name is no feature, whatever it holds."""
    selection: Selection = field(default_factory=lambda: Selection(FieldFlags()))
    target: str | None = None
    latest: int | None = None
    """The last time that a record may have, in milliseconds."""
    ignored: dict[str, str] = field(default_factory=dict)
    """The columns that are not read as numbers, each with the reason."""
    notes: list[str] = field(default_factory=list)
    place: str = "line"
    share_read: float | None = None

    def __post_init__(self) -> None:
        if self.settings.time_field:
            self.ignored[self.settings.time_field] = reasons.TIME_FIELD

    def names_by_position(self, width: int) -> list[str]:
        if len(names := self.selection.flags.features) == width:
            return list(names)
        return [f"f{index}" for index in range(width)]


def shown(cell: object) -> str:
    """A user's value, short and inert enough for a one-line message."""
    text = str(cell)
    return repr(text if len(text) <= 40 else f"{text[:40]}...")
