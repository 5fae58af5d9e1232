"""The pipeline with no broker: values in, messages out."""

import json

from eigenstream_service.analyses.importance import ImportanceAnalysis
from eigenstream_service.analyses.pca import PcaAnalysis
from eigenstream_service.pipeline.merged import MergedStream
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.records import Batch, Record
from eigenstream_service.settings.pipeline import PipelineSettings


def batch_of(values, first=0, timestamps=None, keys=None):
    """Each value is bytes, text, or something to write as JSON. Timestamps are in milliseconds."""
    texts = (value if isinstance(value, str | bytes) else json.dumps(value) for value in values)
    return Batch.of(
        [
            Record(first + n, 0 if timestamps is None else int(timestamps[n]), _bytes(text), keys and _bytes(keys[n]))
            for n, text in enumerate(texts)
        ]
    )


def _bytes(text):
    return text.encode() if isinstance(text, str) else text


def feed(partition, values, **more):
    partition.read(batch_of(values, partition.next_offset, **more))
    return partition


def restored(partition, settings, registry=None):
    """The partition as a replica would load it from a checkpoint."""
    return Partition(settings, registry, partition.progress, partition.sections())


def merged(*partitions, **options):
    return MergedStream(PipelineSettings(**options), {number: each.view() for number, each in enumerate(partitions)})


def messages(*partitions, **options):
    """The importance and PCA messages, as a subscriber would parse them."""
    stream = merged(*partitions, **options)
    analyses = ImportanceAnalysis(stream.settings), PcaAnalysis(stream.settings)
    return tuple(analysis.result(stream).model_dump(mode="json") for analysis in analyses)


def analyse(*streams, **options):
    """`messages` for one partition of each list of values."""
    return messages(*(feed(Partition(PipelineSettings(**options)), values) for values in streams), **options)
