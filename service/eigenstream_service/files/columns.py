"""Which of a table's columns hold numbers, and their values. No column changes kind without a word."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from eigenstream.fields import reasons
from eigenstream.fields.selection import Use
from eigenstream.summary.names import hints_of
from eigenstream_service.errors import UserError
from eigenstream_service.files.numbers import Number, are_spreadsheet_dates, bare, missing_cells, read_number
from eigenstream_service.files.pieces import CODES, Reading, TablePiece, shown
from eigenstream_service.files.times import timestamps
from eigenstream_service.settings.fields import MAX_FEATURES

_FIRST_LOOK = 1000
_SPOT_CHECK = 16
# Ratings and capped counts have no more distinct values than this.
_SCALE_STEPS = 10
# Digits that a float would not give back: with a leading zero, or more than 15.
_CODE = re.compile(r"0[0-9]+|[0-9]{16,}")


@dataclass
class _Column:
    name: str
    numeric: bool | None = None  # Undecided while every cell so far is missing.
    unit: str = ""
    plain: bool = False  # Its latest cells needed none of our help, so Arrow may parse the next ones.
    is_text: bool = False  # It goes to the decoder as text.
    watched: bool = False  # Text, so far.
    is_id: bool = False  # Whole numbers under the name of an id, so that a stray word among them harms nothing.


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
        self._columns = [_Column(name) for name in names]
        self.missing = missing_cells(reading.settings.na)
        self.blanks = pa.array([gap + cell for cell in self.missing for gap in ("", " ")], pa.string())
        """The cells that are missing, as a file may hold them."""
        self._no_key = pa.array(["", *reading.settings.na], pa.string())
        words = {cell for cell in self.missing if cell.lower() in ("none", "nil")} - set(reading.settings.na)
        self._no_text = pa.array(list(self.missing - words), pa.string())
        self.decimal = reading.settings.decimal
        for column in self._columns:
            use, why = reading.selection.use(column.name)
            if use is Use.TAG:
                self._leave_out(column, why or reasons.TEXT, is_text=True)
            elif reason := reading.ignored.get(column.name) or reading.unwanted(column.name):
                self._leave_out(column, reason)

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
            self._classify(column, array, lines)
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

    def _leave_out(self, column: _Column, reason: str, is_text: bool = False) -> None:
        column.numeric, column.is_text = False, is_text
        self._reading.ignored[column.name] = reason

    def _cleaned(self, column: _Column, array: Any) -> Any:
        """Text without spaces around it, and with null for each cell that is missing; or plain numbers."""
        if column.is_text:
            # Among words, "none" is a word. In a key, even "NA" is one.
            is_key = column.name in self._reading.selection.tags
            return blanked(pc.utf8_trim_whitespace(array.cast(pa.string())), self._no_key if is_key else self._no_text)
        if array.type != pa.string():
            return array
        array = blanked(array, self.blanks)
        return _cast_if_all_plain(array) if column.plain and self.decimal == "point" else array

    def _present(self, array: Any) -> list[str]:
        return [text for cell in array.to_pylist() if (text := bare(cell or "")) not in self.missing]

    def _classify(self, column: _Column, array: Any, lines: NDArray[np.int64]) -> None:
        is_target = column.name == self._reading.target
        if column.watched:
            cells = self._present(array[-_SPOT_CHECK:])
            numbers = [cell for cell in cells if (number := read_number(cell)) and not number.unit]
            if len(numbers) > max(2, len(cells) / 2):
                column.watched = False
                self._reading.notes.append(
                    f"Column {shown(column.name)} starts with text, but holds numbers by {self._reading.place} "
                    f"{lines[-1]}. If that text means missing, give it to --na."
                )
        elif column.numeric is not None or array.null_count == len(array):
            return
        elif array.type == pa.string():
            cells = self._present(blanked(array, self.blanks).drop_null()[:_FIRST_LOOK])
            words = blanked(array, self._no_text).null_count < len(array) if is_target else False
            if words and all(cell.lower() in ("true", "false") for cell in cells):
                self._leave_out(column, reasons.TEXT, is_text=True)
            elif cells:
                self._classify_cells(column, cells, is_target)
        elif is_target and pa.types.is_boolean(array.type):
            self._leave_out(column, reasons.TEXT, is_text=True)
        elif _is_number(array.type):
            column.numeric = True
        else:
            self._leave_out(
                column, reasons.DECLARED_TIME if pa.types.is_temporal(array.type) else f"{array.type} values"
            )

    def _classify_cells(self, column: _Column, cells: list[str], is_target: bool) -> None:
        numbers, pinned = [read_number(cell) for cell in cells], self._reading.selection.pinned(column.name)
        if are_spreadsheet_dates(column.name, numbers) and not pinned:
            self._leave_out(column, "dates, as a spreadsheet's day numbers")
            return
        units = Counter(number.unit for number in numbers if number)
        unit = units.most_common(1)[0][0] if units else ""
        texts = [cell for cell, number in zip(cells, numbers, strict=True) if not number or number.unit != unit]
        hints = hints_of(column.name)
        if (hints.id or hints.bare_id) and not pinned:
            if texts or unit or any(map(_CODE.fullmatch, cells)):
                self._leave_out(column, CODES)
                return
            column.is_id = all(cell.isdecimal() for cell in cells)
        # A few stray words are faults in a numeric column. Many different ones make it a column of codes, and so
        # does one that recurs among a handful of values, such as "3+".
        kinds, word_kinds = len(set(cells)), len(set(texts))
        is_scale = kinds <= _SCALE_STEPS and len(texts) >= _SCALE_STEPS * word_kinds > 0 and not pinned
        if not is_scale and (len(texts) <= len(cells) / 10 or (word_kinds <= 2 and kinds > 2 * word_kinds)):
            column.numeric, column.unit = True, unit
            if unit:
                self._reading.notes.append(f"Column {shown(column.name)} was read without its {shown(unit)}.")
        elif is_target or units[""] < len(cells) / 10:
            # Stray separators, as in a last column named ",,,", are no category.
            self._leave_out(column, reasons.TEXT, is_text=any(map(str.isalnum, column.name)))
            column.watched = not is_target
        else:
            self._leave_out(column, reasons.TEXT)
            self._reading.notes.append(
                f"Column {shown(column.name)} was ignored: it mixes numbers with the likes of {shown(texts[0])}. "
                "--categorical reads it as text, and --na makes a cell missing."
            )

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

    def _values(self, column: _Column, written: "_Written", lines: NDArray[np.int64]) -> Any:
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


def blanked(array: Any, blanks: Any) -> Any:
    """Arrow's text, with null for each cell that is among `blanks`."""
    is_blank = pc.is_in(array, blanks)
    return pc.if_else(is_blank, None, array) if is_blank.true_count else array


def _are_plain(cells: Iterable[str], grouping: str) -> bool:
    allowed = set("0123456789+-eE.,") - {grouping}
    return all(allowed.issuperset(cell) and not cell.endswith("-") for cell in cells)


def _cast_if_all_plain(array: Any) -> Any:
    """So that one odd cell sends only its own column the slow way."""
    try:
        return array.cast(pa.float64(), safe=False) if array.type == pa.string() else array
    except pa.ArrowInvalid:
        return array


def _is_number(kind: Any) -> bool:
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal)
    return any(test(kind) for test in tests)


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
