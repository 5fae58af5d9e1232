"""One replica, turned by hand on a clock that moves only when the test says so."""

import threading
from contextlib import closing, contextmanager

from eigenstream_service.kafka import Cluster
from eigenstream_service.observe.metrics import Metrics
from eigenstream_service.runtime import generations
from eigenstream_service.runtime.partitions import partition_maker
from eigenstream_service.runtime.replica import Replica
from tests.support.streams import settings_for
from tests.support.waiting import wait_for


class Handle:
    def __init__(self, metrics):
        self.now, self.metrics, self.replica = 0.0, metrics, None

    def until(self, condition, seconds_a_turn=0):
        def turn():
            self.now += seconds_a_turn
            self.replica.turn()
            return condition()

        return wait_for(turn, "the replica", timeout=40, interval=0)

    def read(self, records):
        self.until(lambda: self.samples("records_total") == {(): records})

    def samples(self, metric):
        """The values of one metric, by the values of their labels."""
        every = (sample for family in self.metrics.registry.collect() for sample in family.samples)
        return {tuple(each.labels.values()): each.value for each in every if each.name == f"eigenstream_{metric}"}


@contextmanager
def by_hand(broker, topic, **options):
    settings, handle = settings_for(broker, topic, **options), Handle(Metrics())
    with Cluster.connect(settings) as cluster:
        outputs = generations.prepare(settings, cluster)
        with generations.open_store(settings, cluster, outputs, partition_maker(settings, cluster)) as (store, writer):
            generations.resume(settings, cluster, store)
            handle.replica = Replica(
                settings, cluster, outputs, store, writer, handle.metrics, threading.Event(), lambda: handle.now
            )
            with closing(handle.replica):
                yield handle
