"""A file through the service's own engine, as one partition."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from eigenstream_service.decode import Decoded
from eigenstream_service.engine import FailureGuard, Merged, Partition, Results
from eigenstream_service.errors import UserError
from eigenstream_service.files.drift import DriftLog
from eigenstream_service.files.pieces import Piece, Reading, Table, shown
from eigenstream_service.files.reader import read_file
from eigenstream_service.messages import ImportanceResult, PcaResult
from eigenstream_service.settings.files import AnalyzeSettings

_MOST_NOTES = 20


@dataclass(frozen=True)
class Analysis:
    importance: ImportanceResult
    pca: PcaResult
    drift: DriftLog


def analyze(settings: AnalyzeSettings, on_progress: Callable[[int, float | None], None]) -> Analysis:
    """`on_progress` is told the rows read so far, and their share of the file where that is known."""
    if settings.time_field:
        settings = settings.model_copy(update={"exclude": (*settings.exclude, settings.time_field)})
    run = _Run(settings)
    for piece in read_file(run.reading):
        run.take(piece)
        on_progress(run.rows, run.reading.share_read)
    return run.finish()


class _Run:
    def __init__(self, settings: AnalyzeSettings) -> None:
        self._settings = settings
        self._partition, self._results = Partition(settings), Results(settings)
        decoder = self._partition.decoder
        self.reading = Reading(settings, decoder.reason_to_ignore, settings.features, decoder.pinned)
        self._guard, self._drift = FailureGuard(settings), DriftLog(settings.drift_window)
        self._refusals: dict[str, str] = {}

    @property
    def rows(self) -> int:
        return self._partition.next_offset

    def take(self, piece: Piece) -> None:
        if isinstance(piece, Table):
            self._check_columns(piece)
        while len(piece):
            room = self._room()
            self._add(piece[:room])
            piece = piece[room:]
            if not self._room():
                self._drift.close(self.rows, self._results.drift(self._merged()))

    def finish(self) -> Analysis:
        self._guard.settle()
        for name, reason in self.reading.ignored.items():
            self._partition.decoder.ignore(name, reason)
        merged = self._merged()
        importance, pca = self._results.importance(merged), self._results.pca(merged)
        self._drift.close(self.rows, pca.drift)
        notes = self.reading.notes[:_MOST_NOTES] + [
            f"Refused {merged.dead_letters[reason]:,} as {reason}, first at {first}"
            for reason, first in self._refusals.items()
            if merged.dead_letters[reason]
        ]
        if self.rows == 1 and self.reading.place == "line":
            notes.append("The file was read as one record. If JSON wraps the records, pass their array alone.")
        return Analysis(
            importance.model_copy(update={"warnings": notes + importance.warnings}),
            pca.model_copy(update={"warnings": notes + pca.warnings}),
            self._drift,
        )

    def _room(self) -> int:
        """How many more rows the open drift window takes."""
        return max(0, self._drift.next_close(len(self._partition.decoder.features)) - self.rows)

    def _add(self, piece: Piece) -> None:
        first = self.rows
        for decoded in self._decode(piece, first):
            self._guard.check(decoded)
            self._partition.add(decoded, first + len(piece))
            for rejection in [*decoded.rejections, *self._partition.decoder.undecided()]:
                if (offset := rejection.record.offset) >= first:
                    where = f"{self.reading.place} {piece.lines[offset - first]}"
                    self._refusals.setdefault(rejection.reason.value, f"{where}: {rejection.detail}")

    def _decode(self, piece: Piece, first: int) -> Iterator[Decoded]:
        if isinstance(piece, Table):
            seconds = None if piece.times is None else piece.times / 1000
            yield self._partition.decoder.decode_table(piece.names, piece.values, first, seconds)
        else:
            yield from self._partition.pieces(piece.batch(first))

    def _merged(self) -> Merged:
        return self._results.merge({0: self._partition.view()})

    def _check_columns(self, table: Table) -> None:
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
            raise UserError(
                f"no column holds numbers to analyse ({examples}). If the columns were not told apart, give --delimiter"
            )
