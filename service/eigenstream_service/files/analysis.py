"""A file through the service's own pipeline, as one partition."""

from collections.abc import Callable, Mapping
from itertools import islice

from eigenstream_service.analyses import ANALYSES
from eigenstream_service.analyses.drift import score_trace
from eigenstream_service.analyses.importance import ImportanceAnalysis
from eigenstream_service.analyses.pca import PcaAnalysis
from eigenstream_service.errors import UserError
from eigenstream_service.files.feeder import Feeder
from eigenstream_service.files.pieces import shown
from eigenstream_service.files.reference import read_reference
from eigenstream_service.files.results import FileResults
from eigenstream_service.messages.base import Message
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.messages.keys import SeriesResult
from eigenstream_service.pipeline.merged import MergedStream
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.settings.files import AnalyzeSettings

_MOST_NOTES = 20


def analyze(settings: AnalyzeSettings, on_progress: Callable[[int, float | None], None]) -> FileResults:
    """`on_progress` is told the rows read so far, and their share of the file where that is known."""
    partition = Partition(settings, reference=read_reference(settings))
    feeder = Feeder(settings, partition)
    for records in feeder.feed():
        on_progress(records, feeder.reading.share_read)

    stream = MergedStream(settings, {0: partition.view(last=True)})
    importance, pca = ImportanceAnalysis(settings).result(stream), PcaAnalysis(settings).result(stream)
    if not importance.features and not importance.target:
        raise UserError(f"{settings.file_name}: {_why_empty(importance)}")
    keyed = {
        analysis.NAME: {key: each for key, each in analysis(settings).all_messages(stream).items() if each}
        for analysis in ANALYSES
        if analysis.KEYED
    }
    notes = feeder.reading.notes[:_MOST_NOTES] + [
        f"Refused {stream.dead_letters[reason]:,} as {reason}, first at {first}"
        for reason, first in feeder.first_refusals.items()
        if stream.dead_letters[reason]
    ]
    if partition.next_offset == 1 and feeder.reading.place == "line":
        notes.append("The file was read as one record. If JSON wraps the records, pass their array alone.")
    return FileResults(
        importance.model_copy(update={"warnings": notes + importance.warnings}),
        pca.model_copy(update={"warnings": notes + pca.warnings}),
        keyed,
        score_trace(stream),
        timed=settings.time_field is not None or _has_times(keyed),
    )


def _has_times(keyed: Mapping[str, Mapping[str, Message]]) -> bool:
    """Collectors' messages have times with no --time-field."""
    return any(isinstance(each, SeriesResult) and each.last_seen for each in keyed["keys"].values())


def _why_empty(result: ImportanceResult) -> str:
    if result.filtered and not result.records:
        return f"--where left out all {result.filtered:,} records"
    examples = "; ".join(f"{shown(name)}: {reason}" for name, reason in islice(result.ignored.items(), 3))
    return f"no field is a feature ({examples}). --keep makes one of a number, and --categorical of text"
