"""Steps on several threads leave a partition exactly as one thread would."""

import threading
from concurrent.futures import ThreadPoolExecutor

from eigenstream_service.kafka import Fetched, Oversized
from eigenstream_service.pipeline.partition import OVERSIZED, Partition
from eigenstream_service.records import Batch, Record
from eigenstream_service.runtime.owned import OwnedPartition
from eigenstream_service.settings.pipeline import PipelineSettings
from tests.support.streams import objects, planted

SETTINGS = PipelineSettings(sketch_size=4, block_size=50)
BATCH = Batch.of([Record(n, 0, text.encode()) for n, text in enumerate(objects(planted(1200, 300)[0]))])


def test_steps_that_race_keep_the_order_of_the_batches():
    calm, claim = Partition(SETTINGS), OwnedPartition(Partition(SETTINGS))
    calm.read(BATCH)
    for start in range(0, 1200, 30):
        claim.offer(Fetched(0, BATCH.part(start, start + 30)))
    claim.offer(Oversized(0, 1200, 1210, "too large"))
    together = threading.Barrier(4)

    def race(_):
        together.wait()
        return sum(outcome.rows for outcome in iter(claim.partition.advance, None))

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(race, range(4))) == 1200
    assert claim.partition.sections() == calm.sections()
    assert (claim.partition.next_offset, claim.partition.progress.dead_letters) == (1210, {OVERSIZED: 1})


def test_nothing_past_the_end_is_taken_in():
    claim = OwnedPartition(Partition(SETTINGS), end=45)
    for event in (Fetched(0, BATCH.part(0, 60)), Oversized(0, 60, 70, "too large"), Fetched(0, BATCH.part(70, 90))):
        claim.offer(event)
    while claim.partition.advance():
        pass
    assert (claim.finished, claim.partition.next_offset, claim.partition.progress.accepted) == (True, 45, 45)
    assert not claim.partition.progress.dead_letters
