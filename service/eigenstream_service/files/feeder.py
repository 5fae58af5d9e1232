"""A file's records into a partition, as a topic's would go."""

from collections.abc import Iterator

from eigenstream_service import rows
from eigenstream_service.decode import Decoded
from eigenstream_service.errors import UserError
from eigenstream_service.files.pieces import Piece, Reading, TablePiece, shown
from eigenstream_service.files.reader import read_file
from eigenstream_service.pipeline.guard import AFTER_SUCCESS, FailureGuard
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.records import Batch
from eigenstream_service.settings.files import AnalyzeSettings


class Feeder:
    """One pass over a file.

    Attributes:
        first_refusals: For each reason, where the first record that was refused for it stands, and why.
    """

    def __init__(self, settings: AnalyzeSettings, partition: Partition) -> None:
        self._settings, self._partition = settings, partition
        decoder = partition.decoder
        self.reading = Reading(settings, decoder.reason_to_ignore, settings.features, decoder.pinned)
        self.first_refusals: dict[str, str] = {}
        self._guard = FailureGuard(settings)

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
            self._partition.decoder.ignore(name, reason)

    def _add(self, piece: Piece) -> None:
        first = self._partition.next_offset
        outcomes = self._partition.read(_input(piece, first))
        for decoded in (each.decoded for each in outcomes if isinstance(each.decoded, Decoded)):
            self._guard.count(decoded)
            for rejection in [*decoded.rejections, *self._partition.decoder.undecided()]:
                if (offset := rejection.record.offset) >= first:
                    where = f"{self.reading.place} {piece.lines[offset - first]}"
                    self.first_refusals.setdefault(rejection.reason.value, f"{where}: {rejection.detail}")

    def _check_columns(self, table: TablePiece) -> None:
        """A table shows all its columns at once, so a name that it lacks is a slip and not a late feature."""
        wanted = {"--features": self._settings.features, "--weight-field": [self._settings.weight_field]}
        present = set(table.names)
        for flag, names in wanted.items():
            for name in filter(None, names):
                if name not in present:
                    why = self.reading.ignored.get(name, "the file has no such column")
                    raise UserError(f"{flag} names {shown(name)}, which cannot be read as numbers: {why}")
        if not table.names:
            ignored = self.reading.ignored
            examples = "; ".join(f"{shown(name)}: {ignored[name]}" for name in list(ignored)[:3])
            advice = ". If the columns were not told apart, give --delimiter" if self.reading.place == "line" else ""
            raise UserError(f"no column holds numbers to analyse ({examples}){advice if len(ignored) == 1 else ''}")


def _input(piece: Piece, first: int) -> Batch | rows.Table:
    if isinstance(piece, TablePiece):
        return rows.Table(tuple(piece.names), piece.values, first, None if piece.times is None else piece.times / 1000)
    return piece.batch(first)
