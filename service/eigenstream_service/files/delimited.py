"""CSV and its relatives, parsed by Arrow a chunk at a time on two threads."""

import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from eigenstream_service.errors import UserError
from eigenstream_service.files.arff import is_arff, read_arff_header
from eigenstream_service.files.columns import Columns, Expectation
from eigenstream_service.files.dialect import SPACES, Dialect, choose_dialect
from eigenstream_service.files.kinds import blanked
from eigenstream_service.files.layout import Layout, find_layout
from eigenstream_service.files.margins import is_comment, uncommented, without_legend
from eigenstream_service.files.pieces import Reading, TablePiece, shown
from eigenstream_service.files.plain_rows import plain_rows
from eigenstream_service.files.source import MAX_LINE, finish_line

# The lines that decide the dialect and the header: enough to outvote a title block, and few if they are long.
_SAMPLE_LINES, _LEAST_SAMPLE_LINES, _SAMPLE_CHARACTERS = 300, 8, 2**18
# Each column of each chunk costs some Python, so a wide table gets longer chunks.
_CHUNK_CHARACTERS, _CHUNK_CHARACTERS_PER_COLUMN, _MOST_CHUNK_CHARACTERS = 2**22, 2**10, 2**24
_FIRST_LINES = re.compile(rf"(?:.*\n){{0,{_SAMPLE_LINES}}}")
_THREADS = 2
# Less than this does not repay compiling the kernel for plain rows.
_KERNEL_BYTES = 2**21
# Arrow builds a search tree of the missing cells for each column. Past this width, it gets only those that occur.
_WIDE_COLUMNS = 1024


def read_delimited(head: str, text: TextIO, reading: Reading) -> Iterator[TablePiece]:
    """`head` is the whole lines that were already taken from `text`."""
    top = reading.settings.skip + 1
    if is_arff(head):
        dialect, layout = read_arff_header(head, top)
    else:
        while head.count("\n") < _LEAST_SAMPLE_LINES and (line_text := finish_line(text)):
            head += line_text
        dialect, layout = _find_table(head, top, reading)
    columns = Columns(layout.names, reading, comma_is_likely=dialect.delimiter == ";")
    parser = _Parser(dialect, layout, columns.blanks)
    size = max(_CHUNK_CHARACTERS, min(_CHUNK_CHARACTERS_PER_COLUMN * len(layout.names), _MOST_CHUNK_CHARACTERS))
    below_header = "".join(head.split("\n", layout.first_line - top)[layout.first_line - top :])
    stretches = chain([below_header], iter(lambda: text.read(size) + finish_line(text), ""))
    parts = _short_first(without_legend(stretches, dialect, len(layout.names), reading))

    with ThreadPoolExecutor(_THREADS) as pool:
        parsing: deque[Future[tuple[Any, NDArray[np.int64]]]] = deque()
        for index, (data, line, count) in enumerate(_chunks(parts, dialect, layout.first_line)):
            parsing.append(pool.submit(parser.parse, data, line, count, columns.expectation()))
            # The first chunk shows which columns are plain numbers, so the second waits for it.
            if index == 0 or len(parsing) > _THREADS:
                yield columns.read(*parsing.popleft().result())
        for parsed in parsing:
            yield columns.read(*parsed.result())


def _find_table(head: str, top: int, reading: Reading) -> tuple[Dialect, Layout]:
    """Judge the first lines of `head` that are not comments. `head` starts at the file's line `top`."""
    lines = head.split("\n")
    start = next((index for index, line in enumerate(lines) if line.strip() and not is_comment(line)), len(lines))
    stop, characters = start, 0
    while stop < min(len(lines), start + _SAMPLE_LINES) and (
        characters < _SAMPLE_CHARACTERS or stop < start + _LEAST_SAMPLE_LINES
    ):
        stop, characters = stop + 1, characters + len(lines[stop])
    sample = "\n".join(lines[start:stop])
    dialect = choose_dialect(sample, reading.settings.delimiter)
    if not (rows := list(dialect.rows(sample, top + start, strict=False))):
        raise UserError("its first lines hold nothing but comments and separators: pass over them with --skip")
    # The names may be in the last comment, or in the one before a comment with their units.
    last_comments = "\n".join(map(uncommented, lines[max(0, start - 2) : start]))
    comments = list(dialect.rows(last_comments, top + max(0, start - 2), strict=False))
    return dialect, find_layout(rows, comments, reading)


def _short_first(parts: Iterator[str]) -> Iterator[str]:
    """The first chunk is read cell by cell, to see what each column holds, so it is cut to the sample's length."""
    first = next(filter(None, parts), "")
    lines = _FIRST_LINES.match(first)
    cut = min(lines.end() if lines else 0, first.find("\n", _SAMPLE_CHARACTERS) + 1 or len(first))
    return chain([first[:cut], first[cut:]], parts)


def _chunks(parts: Iterator[str], dialect: Dialect, line: int) -> Iterator[tuple[bytes, int, int]]:
    """Whole rows, with their first line and their count of lines. A cut never falls inside quotes."""
    quote, delimiter = dialect.quote, re.escape(dialect.delimiter)
    inside = rf"(?:[^{quote}\\]|\\.)*+" if dialect.escape else f"(?:[^{quote}]++|{quote}{quote})*+"
    # A quote opens a field only at its start: 5" is five inches.
    field = rf" *+(?:{quote}{inside}{quote}|(?!{quote}))[^{delimiter}\n]*+"
    whole_rows = re.compile(rf"(?:{field}(?:{delimiter}{field})*+\n)*+", re.DOTALL)
    held = ""
    for part in filter(None, parts):
        text, held = held + (part if part.endswith("\n") else f"{part}\n"), ""
        if quote in text and (dialect.escape or text.count(quote) % 2) and (rows := whole_rows.match(text)):
            text, held = text[: rows.end()], text[rows.end() :]
        if data := text.encode():
            count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
            yield data, line, count
            line += count
        if len(held) > MAX_LINE:
            break
    if held:
        raise UserError(f"line {line}: a quote opens and is never closed")


@dataclass(frozen=True)
class _Parser:
    dialect: Dialect
    layout: Layout
    blanks: Any

    def parse(self, data: bytes, line: int, count: int, expected: Expectation) -> tuple[Any, NDArray[np.int64]]:
        """A chunk's rows that hold anything, and their lines, by the quickest way that can read them."""
        if self.dialect.delimiter == SPACES:
            data = _single_spaced(data)
        types, decimal, all_plain = expected
        if all_plain and len(data) >= _KERNEL_BYTES and (decimal == "point" or b"." not in data):
            values = plain_rows(data, count, len(types), self.dialect.delimiter)
            if values is not None:
                return values, np.arange(line, line + count)
        for attempt in (types, [pa.string()] * len(types)):
            try:
                batch = self._by_arrow(data, attempt, decimal)
            except pa.ArrowInvalid:
                continue
            if len(batch) == count:
                return _without_empty_rows(batch, np.arange(line, line + count), self.blanks)
        return _without_empty_rows(*self._row_by_row(data.decode(), line), self.blanks)

    def _by_arrow(self, data: bytes, types: list[Any], decimal: str | None) -> Any:
        names, missing = self.layout.names, self.blanks.to_pylist()
        if len(names) > _WIDE_COLUMNS:
            missing = [cell for cell in missing if cell.encode() in data]
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, column_names=names, block_size=len(data) + 1),
            csv.ParseOptions(
                delimiter=self.dialect.delimiter,
                quote_char=self.dialect.quote,
                escape_char=self.dialect.escape or False,
                ignore_empty_lines=False,
            ),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=dict(zip(names, types, strict=True)),
                null_values=missing,
                decimal_point="," if decimal == "comma" else ".",
            ),
        )
        return table.combine_chunks().to_batches()[0]

    def _row_by_row(self, text: str, line: int) -> tuple[Any, NDArray[np.int64]]:
        """For line breaks inside quotes, and for lines of another width, which only a comment may have."""
        width, rows = len(self.layout.names), []
        for row in self.dialect.rows(text, line, strict=True):
            if len(row.cells) >= width and not "".join(row.cells[width:]).strip():
                rows.append(row)
            elif not is_comment(row.cells[0]):
                raise UserError(
                    f"line {row.line} ({shown(self.dialect.delimiter.join(row.cells))}) has {len(row.cells)} "
                    f"of the table's {width} fields: correct or remove it"
                )
        columns = ([row.cells[i] for row in rows] for i in range(width))
        batch = pa.record_batch([pa.array(cells, pa.string()) for cells in columns], names=self.layout.names)
        return batch, np.array([row.line for row in rows], np.int64)


def _single_spaced(data: bytes) -> bytes:
    """Lines with one space for each run of spaces and tabs, and none at either end. Arrow reads no runs."""
    text = np.frombuffer(data.replace(b"\t", b" "), np.uint8)
    for shift, ends in ((1, b" \n"), (-1, b"\n")):
        neighbour = np.roll(text, shift)
        text = text[(text != ord(" ")) | ((neighbour != ends[0]) & (neighbour != ends[-1]))]
    return text.tobytes()


def _without_empty_rows(batch: Any, lines: NDArray[np.int64], blanks: Any) -> tuple[Any, NDArray[np.int64]]:
    filled = np.zeros(len(batch), np.bool_)
    # Numbers go first, since one such column without a gap settles it at no cost.
    for column in sorted(batch.columns, key=lambda column: column.type == pa.string()):
        cells = blanked(column, blanks) if column.type == pa.string() else column
        if not cells.null_count:
            return batch, lines
        filled |= cells.is_valid().to_numpy(zero_copy_only=False)
    return batch.filter(filled), lines[filled]
