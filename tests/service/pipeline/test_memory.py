"""Large arrays go when their last use does. The cycle collector runs too seldom to be relied on for them."""

import gc

import numpy as np
import pytest

from eigenstream.drift.detector import Detector
from eigenstream.series.moments import Moments
from eigenstream.summary.summary import Summary
from eigenstream_service.analyses import ANALYSES
from eigenstream_service.pipeline.merged import MergedStream
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.settings.pipeline import PipelineSettings
from tests.support.pipeline import feed, restored


@pytest.mark.parametrize("options", [{}, {"by": "device", "target": "x0", "categorical": "mode"}], ids=str)
def test_publishing_and_loading_leave_no_state_in_a_cycle(options):
    settings, rows = PipelineSettings(**options), np.random.default_rng(0).normal(size=(1500, 4)).tolist()
    records = [
        {"device": f"d{n % 2}", "mode": "abc"[n % 3], **{f"x{i}": x for i, x in enumerate(row)}}
        for n, row in enumerate(rows)
    ]
    partition = feed(Partition(settings), records)

    def publish():
        stream = MergedStream(settings, {0: partition.view(), 1: restored(partition, settings).view()})
        for analysis in ANALYSES:
            analysis(settings).all_messages(stream)

    def held():
        return sum(type(each) in (Summary, Detector, Moments) for each in gc.get_objects())

    publish()
    gc.collect()
    gc.disable()
    try:
        before = held()
        publish()
        assert held() == before
    finally:
        gc.enable()
