"""What each of a table's columns holds: numbers, text, or something to ignore. None changes kind without a word."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from eigenstream.fields import reasons
from eigenstream.fields.selection import Use
from eigenstream.summary.names import hints_of
from eigenstream_service.files.numbers import are_spreadsheet_dates, bare, missing_cells, read_number
from eigenstream_service.files.pieces import CODES, Reading, shown

_FIRST_LOOK = 1000
_SPOT_CHECK = 16
# Ratings and capped counts have no more distinct values than this.
_SCALE_STEPS = 10
# Digits that a float would not give back: with a leading zero, or more than 15.
_CODE = re.compile(r"0[0-9]+|[0-9]{16,}")


@dataclass
class Column:
    """What is known of one column so far."""

    name: str
    numeric: bool | None = None  # Undecided while every cell so far is missing.
    unit: str = ""
    plain: bool = False  # Its latest cells needed none of our help, so Arrow may parse the next ones.
    is_text: bool = False  # It goes to the decoder as text.
    watched: bool = False  # Text, so far.
    is_id: bool = False  # Whole numbers under the name of an id, so that a stray word among them harms nothing.


class Kinds:
    """Judges each column by its first cells, and notes in the `Reading` those that it leaves out.

    Attributes:
        missing: The cells that stand for no value.
    """

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self.missing = missing_cells(reading.settings.na)
        self.blanks = pa.array([gap + cell for cell in self.missing for gap in ("", " ")], pa.string())
        """The cells that are missing, as a file may hold them."""
        self._no_key = pa.array(["", *reading.settings.na], pa.string())
        words = {cell for cell in self.missing if cell.lower() in ("none", "nil")} - set(reading.settings.na)
        self._no_text = pa.array(list(self.missing - words), pa.string())

    def column(self, name: str) -> Column:
        """A column as far as its name and the flags decide."""
        reading, column = self._reading, Column(name)
        use, why = reading.selection.use(name)
        if use is Use.TAG:
            self._leave_out(column, why or reasons.TEXT, is_text=True)
        elif reason := reading.ignored.get(name) or reading.unwanted(name):
            self._leave_out(column, reason)
        return column

    def text(self, column: Column, array: Any) -> Any:
        """A text column's cells without spaces around them, and with null for those that are missing."""
        # Among words, "none" is a word. In a key, even "NA" is one.
        is_key = column.name in self._reading.selection.tags
        return blanked(pc.utf8_trim_whitespace(array.cast(pa.string())), self._no_key if is_key else self._no_text)

    def classify(self, column: Column, array: Any, lines: NDArray[np.int64]) -> None:
        """Decide an undecided column if these cells allow it."""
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

    def _classify_cells(self, column: Column, cells: list[str], is_target: bool) -> None:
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

    def _leave_out(self, column: Column, reason: str, is_text: bool = False) -> None:
        column.numeric, column.is_text = False, is_text
        self._reading.ignored[column.name] = reason

    def _present(self, array: Any) -> list[str]:
        return [text for cell in array.to_pylist() if (text := bare(cell or "")) not in self.missing]


def blanked(array: Any, blanks: Any) -> Any:
    """Arrow's text, with null for each cell that is among `blanks`."""
    is_blank = pc.is_in(array, blanks)
    return pc.if_else(is_blank, None, array) if is_blank.true_count else array


def _is_number(kind: Any) -> bool:
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal)
    return any(test(kind) for test in tests)
