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
from eigenstream_service.files.columns import Columns
from eigenstream_service.files.layout import Dialect, Layout, find_layout, sniff
from eigenstream_service.files.pieces import Reading, Table, shown
from eigenstream_service.files.source import MAX_LINE, finish_line

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 300, 2**18
_CHUNK_CHARACTERS, _CHUNK_CHARACTERS_PER_COLUMN = 2**22, 2**10
_THREADS = 2


def read_delimited(head: str, text: TextIO, reading: Reading) -> Iterator[Table]:
    """`head` is the whole lines that were already taken from `text`."""
    sample, rest = _sample(head, text)
    dialect = sniff(sample, reading.settings.delimiter)
    top = reading.settings.skip + 1
    rows = list(dialect.rows(sample, top, strict=False))
    if not rows:
        raise UserError("its first lines hold nothing but separators: pass over them with --skip")
    layout = find_layout(rows, reading)
    columns = Columns(layout.names, reading, comma_is_likely=dialect.delimiter == ";")
    parser = _Parser(dialect, layout, [gap + cell for cell in columns.missing for gap in ("", " ")])
    size = max(_CHUNK_CHARACTERS, _CHUNK_CHARACTERS_PER_COLUMN * len(layout.names))
    below_header = "".join(sample.split("\n", layout.first_line - top)[layout.first_line - top :])
    parts = chain([below_header, rest], iter(lambda: text.read(size) + finish_line(text), ""))

    with ThreadPoolExecutor(_THREADS) as pool:
        parsing: deque[Future[tuple[Any, NDArray[np.int64]]]] = deque()
        for index, (data, line, count) in enumerate(_chunks(parts, dialect, layout.first_line)):
            parsing.append(pool.submit(parser.parse, data, line, count, columns.arrow_types(), columns.decimal))
            # The first chunk shows which columns are plain numbers, so the second waits for it.
            if index == 0 or len(parsing) > _THREADS:
                yield columns.read(*parsing.popleft().result())
        for parsed in parsing:
            yield columns.read(*parsed.result())


def _sample(head: str, text: TextIO) -> tuple[str, str]:
    """The first lines, and what is left of `head` after them."""
    while head.count("\n") < 8 and (line := finish_line(text)):
        head += line
    end = lines = 0
    while end < len(head) and (lines < 8 or (lines < _SAMPLE_LINES and end < _SAMPLE_CHARACTERS)):
        end = head.find("\n", end) + 1 or len(head)
        lines += 1
    return head[:end], head[end:]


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
    missing: list[str]

    def parse(
        self, data: bytes, line: int, count: int, types: list[Any], decimal: str | None
    ) -> tuple[Any, NDArray[np.int64]]:
        """A chunk's rows that hold anything, and their lines, by the quickest way that can read them."""
        for attempt in (types, [pa.string()] * len(types)):
            try:
                batch = self._by_arrow(data, attempt, decimal)
            except pa.ArrowInvalid:
                continue
            if len(batch) == count:
                return _without_empty_rows(batch, np.arange(line, line + count))
        return _without_empty_rows(*self._row_by_row(data.decode(), line))

    def _by_arrow(self, data: bytes, types: list[Any], decimal: str | None) -> Any:
        names = self.layout.names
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
                null_values=self.missing,
                strings_can_be_null=True,
                decimal_point="," if decimal == "comma" else ".",
            ),
        )
        return table.combine_chunks().to_batches()[0]

    def _row_by_row(self, text: str, line: int) -> tuple[Any, NDArray[np.int64]]:
        """For line breaks inside quotes, and for lines of another width, which only a comment may have."""
        width, missing, rows = len(self.layout.names), set(self.missing), []
        for row in self.dialect.rows(text, line, strict=True):
            if len(row.cells) >= width and not "".join(row.cells[width:]).strip():
                rows.append(row)
            elif not row.cells[0].startswith("#"):
                raise UserError(
                    f"line {row.line} ({shown(self.dialect.delimiter.join(row.cells))}) has {len(row.cells)} "
                    f"of the table's {width} fields: correct or remove it, or give the right --delimiter"
                )
        columns = ([None if row.cells[i] in missing else row.cells[i] for row in rows] for i in range(width))
        batch = pa.record_batch([pa.array(cells, pa.string()) for cells in columns], names=self.layout.names)
        return batch, np.array([row.line for row in rows], np.int64)


def _without_empty_rows(batch: Any, lines: NDArray[np.int64]) -> tuple[Any, NDArray[np.int64]]:
    if not all(column.null_count for column in batch.columns):
        return batch, lines
    filled = np.any([column.is_valid().to_numpy(zero_copy_only=False) for column in batch.columns], axis=0)
    return batch.filter(filled), lines[filled]
