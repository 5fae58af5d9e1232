"""The lines around a table that are no part of it: comments above, and a legend below."""

import re
from collections import deque
from collections.abc import Iterable, Iterator

from eigenstream_service.files.dialect import Dialect
from eigenstream_service.files.numbers import bare, read_number
from eigenstream_service.files.pieces import Reading, shown

_MARK = re.compile(r"^\s*[#%]+ *+(?![,;|\t])")
_COMMENT = re.compile(r"\s*(?:#(?![A-Z/0]+[!?]?[,;|\t])|%)")
# A last stretch of the file shorter than this is joined to the one before, so that a legend lies within one.
_LEGEND_CHARACTERS = 2**16


def is_comment(line: str) -> bool:
    """Whether the line starts with a comment mark, and not with a spreadsheet's error such as #N/A."""
    return bool(_COMMENT.match(line))


def uncommented(line: str) -> str:
    """A comment as the header that it may be, as in "# a,b" or "#YY MM DD". In "#,a,b" the mark is a name."""
    return _MARK.sub("", line)


def without_legend(parts: Iterable[str], dialect: Dialect, width: int, reading: Reading) -> Iterator[str]:
    """Pass on stretches of whole lines, less the lines of prose that end the last one."""
    waiting: deque[str] = deque()
    for part in filter(None, parts):
        waiting.append(part)
        while len(waiting) > (1 if len(part) >= _LEGEND_CHARACTERS else 2):
            yield waiting.popleft()
    held = "".join(waiting)
    end, legend = len(held), []
    while end:
        start = held.rfind("\n", 0, end - 1) + 1
        if (line := held[start:end]).strip():
            if not _is_prose(line, dialect, width):
                break
            legend += [] if is_comment(line) else [line.strip()]
        end = start
    if not end:
        yield held
        return
    if legend := [line for line in legend if any(map(str.isalnum, line))]:
        count = f"{len(legend):,} line{'s' * (len(legend) > 1)}"
        reading.notes.append(f"Skipped {count} below the data, from {shown(legend[-1])}.")
    yield held[:end]


def _is_prose(line: str, dialect: Dialect, width: int) -> bool:
    if is_comment(line):
        return len(line.split(dialect.delimiter)) != width or line.lstrip()[1:2].isspace()
    # An odd quote belongs to a field that began on an earlier line.
    if line.count(dialect.quote) % 2:
        return False
    row = next(dialect.rows(line, 1, strict=False), None)
    if row is None:
        return True
    filled = [cell for cell in map(bare, row.cells) if cell]
    if len(row.cells) == width:
        # A spreadsheet pads a note, or a term and its meaning, with empty cells.
        return not row.numeric_share and (len(filled) < min(3, width) or dialect.delimiter == " ")
    # A row that was cut short has numbers in it, and must be reported.
    return row.numeric_share < 0.5 and not (filled and read_number(filled[0]))
