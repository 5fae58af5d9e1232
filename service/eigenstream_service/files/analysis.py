"""A file through the service's own pipeline, as one partition."""

from collections.abc import Callable

from eigenstream_service.analyses import ANALYSES
from eigenstream_service.analyses.drift import score_trace
from eigenstream_service.analyses.importance import ImportanceAnalysis
from eigenstream_service.analyses.pca import PcaAnalysis
from eigenstream_service.files.feeder import Feeder
from eigenstream_service.files.reference import read_reference
from eigenstream_service.files.results import FileResults
from eigenstream_service.pipeline.merged import MergedStream
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.settings.files import AnalyzeSettings

_MOST_NOTES = 20


def analyze(settings: AnalyzeSettings, on_progress: Callable[[int, float | None], None]) -> FileResults:
    """`on_progress` is told the rows read so far, and their share of the file where that is known."""
    if settings.time_field:
        settings = settings.model_copy(update={"exclude": (*settings.exclude, settings.time_field)})
    partition = Partition(settings, reference=read_reference(settings))
    feeder = Feeder(settings, partition)
    for records in feeder.feed():
        on_progress(records, feeder.reading.share_read)

    stream = MergedStream(settings, {0: partition.view()})
    importance, pca = ImportanceAnalysis(settings).result(stream), PcaAnalysis(settings).result(stream)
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
        timed=bool(settings.time_field),
    )
