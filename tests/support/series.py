"""Results for each series, and the check that nothing depends on batches, views or checkpoints."""

from itertools import pairwise

import numpy as np

from eigenstream_service.analyses.keys import KeysAnalysis
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.settings.pipeline import PipelineSettings
from tests.support.pipeline import feed, merged, messages, restored


def partition_of(values, timestamps=None, keys=None, **options):
    return feed(Partition(PipelineSettings(**options)), values, timestamps=timestamps, keys=keys)


def results(*partitions, **options):
    """The importance message, with each series' message under "keys"."""
    stream = merged(*partitions, **options)
    keys = KeysAnalysis(stream.settings).all_messages(stream)
    importance = messages(*partitions, **options)[0]
    del importance["timestamp"]
    return importance | {"keys": {key: message.model_dump(mode="json") for key, message in keys.items()}}


def run(*streams, **options):
    """`results` for one partition of each list of values."""
    return results(*(partition_of(values, **options) for values in streams), **options)


def by_name(result, vector="importance"):
    return dict(zip(result["features"], result[vector], strict=True))


def run_interrupted(values, cuts=7, **options):
    """`run` on one partition, which is viewed, saved and restored at random places."""
    settings = PipelineSettings(**options)
    partition = Partition(settings)
    edges = np.unique([0, 1, *np.random.default_rng(0).integers(len(values), size=cuts), len(values)])
    for number, (start, stop) in enumerate(pairwise(edges)):
        feed(partition, values[start:stop]).view()
        if number % 3 != 2:
            partition = restored(partition, settings)
    return results(partition, **options)
