"""How a text table separates and quotes its fields. Each way is tried on the first lines, and the readings compared."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from eigenstream_service.errors import UserError
from eigenstream_service.files.numbers import bare, read_number
from eigenstream_service.files.source import MAX_LINE

# Where two read a file equally well the earlier wins, since commas and spaces also occur inside fields.
_DELIMITERS = "\t;|, "
SPACES = " "
"""As a delimiter, this stands for any run of spaces and tabs."""
# This many cells from each end of a row show whether it holds numbers, however wide it is.
_CELLS_TRIED = 12


@dataclass(frozen=True)
class Row:
    """The cells of one row, and the first and last line of the file that it takes up."""

    line: int
    last_line: int
    cells: list[str]

    @cached_property
    def numeric_share(self) -> float:
        """About what share of the cells that are not empty are numbers."""
        cells = [cell for cell in map(bare, self.cells) if cell]
        if len(cells) > 2 * _CELLS_TRIED:
            cells = cells[:_CELLS_TRIED] + cells[-_CELLS_TRIED:]
        return sum(read_number(cell) is not None for cell in cells) / max(1, len(cells))


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str = '"'
    escape: str | None = None

    def rows(self, text: str, first_line: int, strict: bool) -> Iterator[Row]:
        """The rows that hold anything. Slow, so it serves only the ends of a file and odd stretches."""
        csv.field_size_limit(MAX_LINE)
        lines = io.StringIO(text)
        reader = csv.reader(
            (line.replace("\t", " ").strip() + "\n" for line in lines) if self.delimiter == SPACES else lines,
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


def usual_width(rows: Sequence[Row]) -> int:
    """How many cells most rows with numbers have. Titles and legends, which have none, do not vote."""
    voters = [row for row in rows if row.numeric_share] or rows
    return Counter(len(row.cells) for row in reversed(voters)).most_common(1)[0][0]


def choose_dialect(sample: str, delimiter: str | None) -> Dialect:
    """The dialect under which the sample looks most like a table of numbers."""
    delimiters = delimiter or [each for each in _DELIMITERS if each in sample or each == ";"]
    quotes = '"' + "'" * ("'" in sample)
    escapes = [None, "\\"] if any(f"\\{quote}" in sample for quote in quotes) else [None]
    dialects = [Dialect(*choice) for choice in product(delimiters, quotes, escapes)]
    return max(dialects, key=lambda dialect: _merit(list(dialect.rows(sample, 1, strict=False))))


def _merit(rows: list[Row]) -> tuple[float, ...]:
    """What speaks for a reading, weightiest first."""
    if not rows:
        return ()
    width = usual_width(rows)
    data = [row for row in rows if row.numeric_share and len(row.cells) == width]
    table = [row for row in rows if data[0].line <= row.line <= data[-1].line] if data else rows
    fitting = sum(len(row.cells) == width for row in table)
    above = [row for row in rows if row.line < table[0].line]
    return (
        # A few bad lines are the reader's to report. They must not make it settle for another delimiter.
        fitting >= 0.8 * len(table) and (bool(data) or width > 1),
        bool(data),
        not above or fits_as_header(above[-1], width),
        width > 1,
        sum(row.numeric_share for row in data) / len(table),
        fitting,
        # The right quote is taken off the cells.
        -sum(len(cell) for row in rows for cell in row.cells),
    )


def fits_as_header(row: Row, width: int) -> bool:
    """Whether the row has a cell for each column. R leaves the column of row names out of its header."""
    return len(row.cells) == width - 1 > 1 or (len(row.cells) >= width and not "".join(row.cells[width:]).strip())
