"""State that release 0.1.0 wrote opens whole. The stored files must never be written again.

Each holds a real run's settings, the live records of its state topic, and its last two results.
"""

from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import pytest

from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.records import Batch, Record
from eigenstream_service.settings.pipeline import PipelineSettings
from eigenstream_service.settings.service import RunSettings
from eigenstream_service.state import StateLog, StateStore
from tests.support.pipeline import messages
from tests.support.streams import assert_same_numbers


def opened(path):
    stored = msgspec.msgpack.decode(path.read_bytes())
    settings = RunSettings.model_validate(stored["settings"])
    log = StateLog(settings.state_topic, open_tail=None, writer=None)
    store = StateStore(settings, log, partial(Partition, settings, None))
    for key, value in stored["state"]:
        log.ledger.apply(key, value)
    store.verify()
    return stored, settings, {int(number): store.load(int(number)) for number in stored["importance"]["offsets"]}


def answers(settings, partitions):
    return messages(
        *partitions.values(), **settings.model_dump(include=set(PipelineSettings.model_fields), exclude_unset=True)
    )


@pytest.mark.parametrize("name", ["json", "f32-shrinking", "classic"])
def test_stored_state_gives_the_results_that_it_gave_then_and_takes_more_records(name):
    stored, settings, partitions = opened(Path(__file__).with_name("format-1") / f"{name}.msgpack")

    importance, snapshot = answers(settings, partitions)

    assert_same_numbers(importance, stored["importance"])
    assert_same_numbers(snapshot, stored["pca"])

    for partition in partitions.values():
        batch = Batch.of([Record(partition.next_offset + n, *each) for n, each in enumerate(stored["more"])])
        partition.read(batch)
    later = answers(settings, partitions)[1]
    for field in ("records", "features", "dead_letters"):
        assert later[field] == stored["later"][field]
    np.testing.assert_allclose(later["mean"], stored["later"]["mean"], rtol=1e-9)
    np.testing.assert_allclose(later["scale"], stored["later"]["scale"], rtol=1e-9)
