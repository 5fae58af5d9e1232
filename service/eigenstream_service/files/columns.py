"""A table's cells as numbers, under one decimal mark for the whole file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eigenstream_service.errors import UserError
from eigenstream_service.files.kinds import Column, Kinds, blanked
from eigenstream_service.files.numbers import Number, bare, read_number
from eigenstream_service.files.pieces import Reading, TablePiece, shown
from eigenstream_service.files.times import timestamps
from eigenstream_service.settings.fields import MAX_FEATURES


class Expectation(NamedTuple):
    """What a parser may assume of the next rows, from those before them.

    Attributes:
        types: Each column's Arrow type. Numbers are whole ones until the decimal mark is known.
        all_plain: Whether every column holds plain numbers, and no number stands for a missing value.
    """

    types: list[Any]
    decimal: str | None
    all_plain: bool


class Columns:
    """Reads consecutive Arrow batches of one file, whose columns are numbers already or still text."""

    def __init__(self, names: Sequence[str], reading: Reading, comma_is_likely: bool = False) -> None:
        if len(names) > MAX_FEATURES:
            raise UserError(f"it has {len(names):,} columns, and the limit is {MAX_FEATURES:,}")
        self._reading, self._comma_is_likely = reading, comma_is_likely
        self._kinds = Kinds(reading)
        self.missing, self.blanks = self._kinds.missing, self._kinds.blanks
        self._columns = [self._kinds.column(name) for name in names]
        self.decimal = reading.settings.decimal

    def expectation(self) -> Expectation:
        number = pa.float64() if self.decimal else pa.int64()
        types = [number if column.plain else pa.string() for column in self._columns]
        all_plain = pa.string() not in types and not any(map(read_number, self.missing))
        return Expectation(types, self.decimal, all_plain)

    def read(self, batch: Any, lines: NDArray[np.int64]) -> TablePiece:
        """`batch` is an Arrow batch, or the values themselves if all columns are plain."""
        if isinstance(batch, np.ndarray):
            return TablePiece([column.name for column in self._columns], batch, lines)
        arrays = {}
        for column, array in zip(self._columns, batch.columns, strict=True):
            self._kinds.classify(column, array, lines)
            arrays[column.name] = self._cleaned(column, array)
        numeric = [column for column in self._columns if column.numeric is not False]
        # A separator at the end of every line makes a last column with no name and no values.
        if (last := self._columns[-1]).numeric is None and last.name == f"f{len(self._columns) - 1}":
            numeric.pop()
        written = {c.name: self._written(arrays[c.name]) for c in numeric if arrays[c.name].type == pa.string()}
        if self.decimal is None:
            self._settle_decimal(written, lines)
        numbers = [
            self._values(column, written[column.name], lines) if column.name in written else arrays[column.name]
            for column in numeric
        ]
        others = {column.name: arrays[column.name] for column in self._columns if column.numeric is False}
        texts = [column.name for column in self._columns if column.is_text]
        field = self._reading.settings.time_field
        times = timestamps(others[field].to_pylist(), lines, self._reading) if field in others else None
        names = [column.name for column in numeric]
        return TablePiece(names, _matrix(numbers, len(lines)), lines, times, others, texts)

    def _cleaned(self, column: Column, array: Any) -> Any:
        """Text without spaces around it, and with null for each cell that is missing; or plain numbers."""
        if column.is_text:
            return self._kinds.text(column, array)
        if array.type != pa.string():
            return array
        array = blanked(array, self.blanks)
        return _cast_if_all_plain(array) if column.plain and self.decimal == "point" else array

    def _written(self, array: Any) -> "_Written":
        encoded = array.dictionary_encode(null_encoding="encode")
        cells = [bare(cell or "") for cell in encoded.dictionary.to_pylist()]
        numbers = [_ABSENT if cell in self.missing else read_number(cell) for cell in cells]
        return _Written(cells, numbers, np.from_dlpack(encoded.indices))

    def _settle_decimal(self, written: dict[str, "_Written"], lines: NDArray[np.int64]) -> None:
        """One decimal mark holds for the whole file: the one that its unmistakable numbers use."""
        numbers = [number for column in written.values() for number in column.numbers if number]
        points, commas = sum(n.comma is None for n in numbers), sum(n.point is None for n in numbers)
        if points or commas:
            self.decimal = "point" if points >= commas else "comma"
            return
        for name, column in written.items():
            for index, (cell, number) in enumerate(zip(column.cells, column.numbers, strict=True)):
                if number and number is not _ABSENT and number.point != number.comma:
                    if "," in cell or self._comma_is_likely:
                        raise UserError(
                            f"{self._where(name, column, index, lines)}, which is {number.point:g} with "
                            f"--decimal point and {number.comma:g} with --decimal comma: say which"
                        )
                    self.decimal = "point"

    def _values(self, column: Column, written: "_Written", lines: NDArray[np.int64]) -> Any:
        values = np.empty(len(written.cells))
        for index, number in enumerate(written.numbers):
            value = number and (number.comma if self.decimal == "comma" else number.point)
            if column.is_id and (not number or number.unit):
                number, value = _ABSENT, np.nan
            if not number or (number.unit != column.unit and number is not _ABSENT and value):
                fix = "correct it, give it to --na if it means missing, or --exclude the column"
                raise UserError(f"{self._where(column.name, written, index, lines)} among numbers: {fix}")
            if value is None:
                raise UserError(
                    f"{self._where(column.name, written, index, lines)}, but the file's decimal mark is a "
                    f"{self.decimal}: correct it, give the right --decimal, or --exclude the column"
                )
            values[index] = value
        grouping = "." if self.decimal == "comma" else ","
        column.plain = bool(column.numeric) and _are_plain(set(written.cells) - self.missing, grouping)
        return pa.Array.from_buffers(pa.float64(), len(lines), [None, pa.py_buffer(values[written.rows])])

    def _where(self, name: str, written: "_Written", index: int, lines: NDArray[np.int64]) -> str:
        line = lines[np.argmax(written.rows == index)]
        return f"{self._reading.place} {line}: column {shown(name)} holds {shown(written.cells[index])}"


@dataclass(frozen=True)
class _Written:
    """A column of text: its distinct cells, what each reads as, and per row which cell it has."""

    cells: list[str]
    numbers: list[Number | None]
    rows: NDArray[Any]


_ABSENT = Number(np.nan, np.nan)


def _are_plain(cells: Iterable[str], grouping: str) -> bool:
    allowed = set("0123456789+-eE.,") - {grouping}
    return all(allowed.issuperset(cell) and not cell.endswith("-") for cell in cells)


def _cast_if_all_plain(array: Any) -> Any:
    """So that one odd cell sends only its own column the slow way."""
    try:
        return array.cast(pa.float64(), safe=False) if array.type == pa.string() else array
    except pa.ArrowInvalid:
        return array


def _matrix(arrays: list[Any], rows: int) -> NDArray[np.float64]:
    if not arrays:
        return np.empty((rows, 0))
    double = pa.float64()
    doubles = [
        array
        if array.type == double
        else pa.nulls(rows, double)
        if array.null_count == rows
        else array.cast(double, safe=False)
        for array in arrays
    ]
    batch = pa.record_batch(doubles, names=[""] * len(doubles))
    # NumPy transposes several times as fast as Arrow.
    return np.ascontiguousarray(batch.to_tensor(null_to_nan=True, row_major=False).to_numpy())
