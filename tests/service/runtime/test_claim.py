"""Steps on several threads leave a partition exactly as one thread would."""

import threading
from concurrent.futures import ThreadPoolExecutor

from eigenstream_service.engine import OVERSIZED, Partition
from eigenstream_service.kafka import Fetched, Oversized
from eigenstream_service.observe.metrics import Metrics
from eigenstream_service.records import Batch, Record
from eigenstream_service.runtime.claim import Claim
from eigenstream_service.settings.analysis import EngineSettings
from tests.support.streams import objects, planted

SETTINGS = EngineSettings(sketch_size=4, block_size=50)
BATCH = Batch.of([Record(n, 0, text.encode()) for n, text in enumerate(objects(planted(1200, 300)[0]))])


def test_steps_that_race_keep_the_order_of_the_batches():
    calm, claim, metrics = Partition(SETTINGS), Claim(Partition(SETTINGS)), Metrics()
    calm.add(calm.take(BATCH), BATCH.next_offset)
    for start in range(0, 1200, 30):
        claim.offer(Fetched(0, BATCH.part(start, start + 30)))
    claim.offer(Oversized(0, 1200, 1210, "too large"))
    together = threading.Barrier(4)

    def race(_):
        together.wait()
        return sum(step.records for step in iter(lambda: claim.step(None, metrics), None))

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(race, range(4))) == 1200
    assert claim.partition.accumulator.to_bytes() == calm.accumulator.to_bytes()
    assert (claim.partition.next_offset, claim.partition.progress.dead_letters) == (1210, {OVERSIZED: 1})


def test_nothing_past_the_end_is_taken_in():
    claim = Claim(Partition(SETTINGS), end=45)
    for event in (Fetched(0, BATCH.part(0, 60)), Oversized(0, 60, 70, "too large"), Fetched(0, BATCH.part(70, 90))):
        claim.offer(event)
    while claim.step(None, Metrics()):
        pass
    assert (claim.finished, claim.partition.next_offset, claim.partition.accumulator.records) == (True, 45, 45)
    assert not claim.partition.progress.dead_letters
