"""A file through the service's own engine, as one partition."""

from collections.abc import Callable

from eigenstream_service import rows
from eigenstream_service.analyses import ANALYSES
from eigenstream_service.analyses.drift import score_trace
from eigenstream_service.analyses.importance import ImportanceAnalysis
from eigenstream_service.analyses.pca import PcaAnalysis
from eigenstream_service.decode import Decoded
from eigenstream_service.errors import UserError
from eigenstream_service.files.pieces import Piece, Reading, TablePiece, shown
from eigenstream_service.files.reader import read_file
from eigenstream_service.files.results import FileResults
from eigenstream_service.pipeline.guard import FailureGuard
from eigenstream_service.pipeline.merged import MergedStream
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.records import Batch
from eigenstream_service.settings.files import AnalyzeSettings

_MOST_NOTES = 20


def analyze(settings: AnalyzeSettings, on_progress: Callable[[int, float | None], None]) -> FileResults:
    """`on_progress` is told the rows read so far, and their share of the file where that is known."""
    if settings.time_field:
        settings = settings.model_copy(update={"exclude": (*settings.exclude, settings.time_field)})
    run = _Run(settings)
    for piece in read_file(run.reading):
        run.take(piece)
        on_progress(run.rows, run.reading.share_read)
    return run.finish()


def _input(piece: Piece, first: int) -> Batch | rows.Table:
    if isinstance(piece, TablePiece):
        return rows.Table(tuple(piece.names), piece.values, first, None if piece.times is None else piece.times / 1000)
    return piece.batch(first)


class _Run:
    def __init__(self, settings: AnalyzeSettings) -> None:
        self._settings = settings
        self._partition = Partition(settings)
        decoder = self._partition.decoder
        self.reading = Reading(settings, decoder.reason_to_ignore, settings.features, decoder.pinned)
        self._guard = FailureGuard(settings)
        self._refusals: dict[str, str] = {}

    @property
    def rows(self) -> int:
        return self._partition.next_offset

    def take(self, piece: Piece) -> None:
        if isinstance(piece, TablePiece):
            self._check_columns(piece)
        self._add(piece)

    def finish(self) -> FileResults:
        self._guard.settle()
        for name, reason in self.reading.ignored.items():
            self._partition.decoder.ignore(name, reason)
        settings = self._settings
        merged = MergedStream(settings, {0: self._partition.view()})
        importance, pca = ImportanceAnalysis(settings).result(merged), PcaAnalysis(settings).result(merged)
        keyed = {
            analysis.NAME: {key: each for key, each in analysis(settings).all_messages(merged).items() if each}
            for analysis in ANALYSES
            if analysis.KEYED
        }
        notes = self.reading.notes[:_MOST_NOTES] + [
            f"Refused {merged.dead_letters[reason]:,} as {reason}, first at {first}"
            for reason, first in self._refusals.items()
            if merged.dead_letters[reason]
        ]
        if self.rows == 1 and self.reading.place == "line":
            notes.append("The file was read as one record. If JSON wraps the records, pass their array alone.")
        return FileResults(
            importance.model_copy(update={"warnings": notes + importance.warnings}),
            pca.model_copy(update={"warnings": notes + pca.warnings}),
            keyed,
            score_trace(merged),
            timed=bool(settings.time_field),
        )

    def _add(self, piece: Piece) -> None:
        first = self.rows
        outcomes = self._partition.read(_input(piece, first))
        for decoded in (each.decoded for each in outcomes if isinstance(each.decoded, Decoded)):
            self._guard.check(decoded)
            for rejection in [*decoded.rejections, *self._partition.decoder.undecided()]:
                if (offset := rejection.record.offset) >= first:
                    where = f"{self.reading.place} {piece.lines[offset - first]}"
                    self._refusals.setdefault(rejection.reason.value, f"{where}: {rejection.detail}")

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
            raise UserError(
                f"no column holds numbers to analyse ({examples}). If the columns were not told apart, give --delimiter"
            )
