"""A file's records into a partition, as a topic's would go."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import Any

from eigenstream.fields.selection import Use
from eigenstream_service.decode import Decoded
from eigenstream_service.decode.schema.selection import Selection
from eigenstream_service.decode.times import latest_timestamp
from eigenstream_service.errors import UserError
from eigenstream_service.files.pieces import JsonPiece, Piece, Reading, TablePiece, shown
from eigenstream_service.files.reader import read_file
from eigenstream_service.pipeline.guard import AFTER_SUCCESS, FailureGuard
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.records import Batch
from eigenstream_service.rows import Table, Tag
from eigenstream_service.settings.files import AnalyzeSettings

# pandas writes whole numbers as 3.0 once their column has a gap.
_WHOLE = re.compile(r"\A(-?[0-9]+)\.0+\Z")
_BOOLEANS = {"True", "TRUE", "False", "FALSE"}


class Feeder:
    """One pass over a file.

    Attributes:
        first_refusals: For each reason, where the first record that was refused for it stands, and why.
    """

    def __init__(self, settings: AnalyzeSettings, partition: Partition) -> None:
        self._settings, self._partition = settings, partition
        decoder = partition.decoder
        latest = latest_timestamp(settings.half_life)
        self.reading = Reading(settings, decoder.reason_to_ignore, Selection(settings), settings.target, latest)
        self.first_refusals: dict[str, str] = {}
        self._guard = FailureGuard(settings)
        self._given: set[str] = set()

    def feed(self) -> Iterator[int]:
        """Read the whole file. After each piece, yield how many records have been read."""
        for piece in read_file(self.reading):
            if isinstance(piece, TablePiece):
                self._check_columns(piece)
            self._add(piece)
            # A file may open with a long run of bad lines, so only a very long one stops it before its end.
            self._guard.settle(AFTER_SUCCESS)
            yield self._partition.next_offset
        self._guard.settle()
        for name, reason in self.reading.ignored.items():
            if name not in self._given:
                self._partition.decoder.ignore(name, reason)

    def _add(self, piece: Piece) -> None:
        first = self._partition.next_offset
        outcomes = self._partition.read(self._input(piece, first), self.reading.latest)
        for decoded in (each.decoded for each in outcomes if isinstance(each.decoded, Decoded)):
            self._guard.count(decoded)
            for rejection in [*decoded.rejections, *self._partition.decoder.undecided()]:
                if (offset := rejection.record.offset) >= first:
                    where = f"{self.reading.place} {piece.lines[offset - first]}"
                    self.first_refusals.setdefault(rejection.reason.value, f"{where}: {rejection.detail}")

    def _input(self, piece: Piece, first: int) -> Batch | Table:
        if isinstance(piece, JsonPiece):
            return piece.batch(first)
        wanted = [name for name in piece.texts if self._partition.decoder.wants_text(name)]
        self._given.update(wanted)
        texts = {name: _tag(piece.others[name], self.reading.selection.use(name)[0] is Use.TAG) for name in wanted}
        return Table(
            tuple(piece.names), piece.values, first, None if piece.times is None else piece.times / 1000, texts
        )

    def _check_columns(self, table: TablePiece) -> None:
        """A table shows all its columns at once, so a name that it lacks is a slip and not a late feature."""
        settings, ignored = self._settings, self.reading.ignored
        numbers = {*table.names, *(name.removeprefix("features.") for name in table.names)}
        anything = {*numbers, *table.texts, *(name.removeprefix("features.") for name in table.texts)}
        is_long = settings.metric_field is not None
        wanted: dict[str, tuple[Sequence[str | None], set[str]]] = {
            "--features": (() if is_long else settings.features, anything if settings.categorical else numbers),
            "--weight-field": ([settings.weight_field], numbers),
            "--value-field": ([settings.value_field or "value"] if is_long else (), numbers),
            "--metric-field": ([settings.metric_field], anything),
            "--target": (() if is_long else [settings.target], anything),
            "--by": (settings.by, anything),
            "--where": (list(self.reading.selection.conditions), anything),
        }
        for flag, (names, present) in wanted.items():
            if name := next((name for name in names if name and name not in present), None):
                why = f"cannot be read: {ignored[name]}" if name in ignored else f"is no column{_hint(name, anything)}"
                raise UserError(f"{flag} names {shown(name)}, which {why}")
        if not table.names and not (table.texts and (settings.categorical or settings.target)):
            examples = "; ".join(f"{shown(name)}: {ignored[name]}" for name in list(ignored)[:3])
            if len(ignored) == 1 and self.reading.place == "line":
                advice = "If the columns were not told apart, give --delimiter"
            else:
                advice = "To rank text, give --target or --categorical"
            raise UserError(f"no column holds numbers to analyse ({examples}). {advice}")


def _hint(name: str, columns: set[str]) -> str:
    folded = {column.casefold(): column for column in columns}
    close = get_close_matches(name.casefold(), folded, 1)
    return f" of the file; did you mean {shown(folded[close[0]])}?" if close else " of the file"


def _tag(cells: Any, is_named: bool) -> Tag:
    """An Arrow array of text, coded. Where a flag names it, a cell is spelt as the same value in JSON would be."""
    encoded = cells.dictionary_encode()
    vocabulary = encoded.dictionary.to_pylist()
    if is_named:
        vocabulary = [_WHOLE.sub(r"\1", text) for text in vocabulary]
    vocabulary = [text.lower() if text in _BOOLEANS else text for text in vocabulary]
    return Tag(encoded.indices.fill_null(-1).to_numpy(), vocabulary)
