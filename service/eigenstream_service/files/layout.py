"""Where a delimited file's table starts and what its columns are called. DuckDB finds the dialect."""

import csv
import io
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import duckdb

from eigenstream_service.errors import UserError
from eigenstream_service.files.numbers import bare, missing_cells, read_number
from eigenstream_service.files.pieces import Reading, shown
from eigenstream_service.files.source import MAX_LINE

_SNIFF = """
    SELECT Delimiter, Quote, Escape
    FROM sniff_csv(?, null_padding = true, parallel = false, all_varchar = true, max_line_size = ?)
"""
_NO_EXTENSIONS = {"autoinstall_known_extensions": "false", "autoload_known_extensions": "false"}


@dataclass(frozen=True)
class Row:
    line: int
    last_line: int
    cells: list[str]


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str
    escape: str | None

    def rows(self, text: str, first_line: int, strict: bool) -> Iterator[Row]:
        """The rows that hold anything. Slow, so it serves only the top of a file and odd stretches."""
        csv.field_size_limit(MAX_LINE)
        reader = csv.reader(
            io.StringIO(text),
            delimiter=self.delimiter,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
        )
        line = first_line
        try:
            for cells in reader:
                if "".join(cells).strip():
                    yield Row(line, first_line + reader.line_num - 1, cells)
                line = first_line + reader.line_num
        except csv.Error as error:
            raise UserError(f"line {line}: a quote is not closed where its field ends ({error})") from None


@dataclass(frozen=True)
class Layout:
    names: list[str]
    first_line: int


def sniff(sample: str, delimiter: str | None) -> Dialect:
    # DuckDB sees only a copy of the sample, so the user's path is never taken for a URL or a glob.
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={**_NO_EXTENSIONS}) as database:
        copy = Path(folder, "sample.csv")
        copy.write_bytes(sample.encode())
        try:
            ((found, quote, escape),) = database.execute(_SNIFF, [str(copy), MAX_LINE]).fetchall()
        except duckdb.Error:
            if not delimiter:
                raise UserError("its first lines form no table: look for a stray quote, or give --delimiter") from None
            found = quote = escape = delimiter
    return Dialect(delimiter or found, "'" if quote == "'" else '"', "\\" if escape == "\\" else None)


def find_layout(rows: list[Row], reading: Reading) -> Layout:
    """The table starts at the first row with numbers, and the fullest row above that is its header."""
    settings = reading.settings
    missing = missing_cells(settings.na)
    width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    full = [row for row in rows if len(row.cells) == width]
    if settings.header:
        header = rows[0] if settings.header == "yes" else None
        start = header.last_line + 1 if header else rows[0].line
    else:
        first = next((row for row in full if any(_value(cell) is not None for cell in row.cells)), None)
        above = [row for row in rows if not first or row.line < first.line]
        # R leaves the column of row names out of its header.
        fitting = [row for row in above if len(row.cells) == width or len(row.cells) == width - 1 > 1]
        header = max(fitting, key=lambda row: len(set(row.cells) - missing), default=None)
        start = first.line if first else rows[0].last_line + 1
        if first and not _names_most(header) and _is_header(first, full, missing):
            header, start = first, first.last_line + 1
        if not first:
            header = rows[0]
        if passed := [row for row in rows if row.line < start and row is not header]:
            reading.notes.append(
                f"Skipped {len(passed)} {'line' if len(passed) == 1 else 'lines'} above the data, "
                f"from line {passed[0].line}: {shown(' '.join(filter(None, passed[0].cells)))}."
            )
    if header is None:
        if not settings.header:
            reading.notes.append(f"Line {start} was read as data. If it names the columns, give --header yes.")
        return Layout(reading.names_by_position(width), start)
    cells = list(header.cells)
    if len(cells) == width - 1:
        ends_empty = not any(row.cells[-1].strip() for row in full)
        cells.insert(width if ends_empty else 0, "")
    return Layout(_names(cells, reading), start)


def _value(cell: str) -> float | None:
    number = read_number(bare(cell))
    return number and (number.comma if number.point is None else number.point)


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
    for index, cell in enumerate([cells[0].removeprefix("# "), *cells[1:]]):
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
