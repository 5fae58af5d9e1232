"""Where a text table starts, and what its columns are called."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from eigenstream_service.errors import UserError
from eigenstream_service.files.dialect import Row, fits_as_header, usual_width
from eigenstream_service.files.numbers import bare, missing_cells, read_number
from eigenstream_service.files.pieces import Reading, shown

# A header may have rows of units, types and codes between it and the data, but no more than these in all.
_HEADER_ROWS = 5


@dataclass(frozen=True)
class Layout:
    """A table's column names, and the line at which its data starts."""

    names: list[str]
    first_line: int


def find_layout(rows: list[Row], comments: Sequence[Row], reading: Reading) -> Layout:
    """The table starts at the first row with numbers, and the fullest row above that is its header.

    `comments` are the last comments above `rows`, without their marks. One may be the header, if no row is.
    """
    settings = reading.settings
    missing = missing_cells(settings.na)
    width = usual_width(rows)
    full = [row for row in rows if len(row.cells) == width]
    named_in_comment = [row for row in comments if len(row.cells) == width > 1 and row.numeric_share < 0.5]
    header: Row | None = None
    if settings.header == "no":
        start = rows[0].line
    elif settings.header == "yes":
        header = named_in_comment[0] if named_in_comment and rows[0].numeric_share == 1 else rows[0]
        start = max(header.last_line + 1, rows[0].line)
    else:
        first = next((row for row in full if _holds_data(row, full[-1], missing)), None)
        above = [row for row in rows if not first or row.line < first.line]
        fitting = [row for row in above[-_HEADER_ROWS:] if fits_as_header(row, width)] or named_in_comment
        header = max(fitting, key=lambda row: len(set(row.cells) - missing), default=None)
        start = first.line if first else rows[0].last_line + 1
        if first and (not _names_most(header) or header in comments) and _is_header(first, full, missing):
            header, start = first, first.last_line + 1
        if not first:
            header = rows[0]
        if header is None and above:
            _refuse_misfit_header(above[-1], width)
        if passed := [row for row in rows if row.line < start and row is not header]:
            reading.notes.append(
                f"Skipped {len(passed)} {'line' if len(passed) == 1 else 'lines'} above the data, "
                f"from line {passed[0].line}: {shown(' '.join(filter(None, passed[0].cells)))}."
            )
    if header is None:
        if not settings.header:
            reading.notes.append(f"Line {start} was read as data. If it names the columns, give --header yes.")
        return Layout(reading.names_by_position(width), start)
    cells = header.cells[:width]
    if len(cells) == width - 1:
        ends_empty = not any(row.cells[-1].strip() for row in full)
        cells.insert(width if ends_empty else 0, "")
    return Layout(_names(cells, reading), start)


def _refuse_misfit_header(row: Row, width: int) -> None:
    """A line of about as many words as the table has columns is likelier a header that does not fit than a title."""
    if max(3, width / 2) <= len(row.cells) <= 2 * width:
        raise UserError(
            f"line {row.line} ({shown(' '.join(row.cells))}) has {len(row.cells)} names, but the rows below it have "
            f"{width} fields: correct it, give the right --delimiter, or pass over it with --skip {row.last_line}"
        )


def _value(cell: str) -> float | None:
    number = read_number(bare(cell))
    return number and (number.comma if number.point is None else number.point)


def _holds_data(row: Row, later: Row, missing: frozenset[str]) -> bool:
    """Whether the row has a number, and has no words in most of the places where a later row has numbers."""
    if all(_value(cell) is None for cell in row.cells):
        return False
    cells = [cell for cell, below in zip(row.cells, later.cells, strict=True) if _value(below) is not None]
    return sum(_value(cell) is None and bare(cell) not in missing for cell in cells) <= max(1, len(cells) / 2)


def _names_most(row: Row | None) -> bool:
    return row is not None and sum(bool(cell.strip()) for cell in row.cells) > len(row.cells) / 2


def _is_header(row: Row, full: list[Row], missing: frozenset[str]) -> bool:
    """Whether a row that has numbers in it names the columns all the same."""
    below = [other for other in full if other.line > row.line][:20]
    for index, cell in enumerate(row.cells):
        if _value(cell) is None and bare(cell) not in missing:
            numbers_below = sum(_value(other.cells[index]) is not None for other in below)
            if numbers_below > len(below) / 2:
                return True
    if not _rises(row) or not below or any(map(_rises, below)):
        return False
    # pandas writes 0, 1, 2 and so on for columns that have no names.
    labels = [bare(cell) for cell in row.cells if cell]
    if labels == [str(index) for index in range(len(labels))]:
        return True
    raise UserError(f"line {row.line} ({shown(' '.join(row.cells))}) could be names or data: give --header yes or no")


def _rises(row: Row) -> bool:
    """As years and wavelengths do in a header."""
    values = [value for value in map(_value, row.cells) if value is not None]
    return len(values) >= 3 and all(left < right for left, right in pairwise(values))


def _names(cells: list[str], reading: Reading) -> list[str]:
    names: dict[str, None] = {}
    for index, cell in enumerate(cells):
        name = given = cell.strip() or f"f{index}"
        if name in names:
            name = f"{name}_{index}"
            while name in names:
                name += "_"
            reading.notes.append(f"Column {index + 1} repeats the name {shown(given)}: it is {shown(name)}.")
        if (index == 0 and not cell.strip()) or name.startswith("Unnamed: 0"):
            reading.ignored[name] = "an unnamed index column"
        names[name] = None
    return list(names)
