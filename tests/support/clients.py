"""The service's own Kafka clients, as its tests drive them."""

import threading
from collections import defaultdict

from eigenstream_service.kafka import Assigned, Cluster, Fetched
from eigenstream_service.settings.connection import ConnectionSettings
from tests.support.waiting import wait_for


def settings_for(bootstrap, *options, file=None):
    return ConnectionSettings(bootstrap_server=bootstrap, topic="unused", client_option=options, client_config=file)


def connect(bootstrap, *options, file=None):
    return Cluster.connect(settings_for(bootstrap, *options, file=file))


class Follower:
    """A `Reader` that starts each partition at `offset`, and keeps all that it is told."""

    def __init__(self, cluster, topic, group=None, offset=0, on_revoke=None):
        self.stopping = threading.Event()
        self.revoked, self.events = [], []
        self.records, self.positions = defaultdict(list), {}
        self.owned = None
        self._offset = offset
        self.reader = cluster.reader(topic, group, self.stopping, on_revoke or self.revoked.append)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.reader.close()

    def step(self, timeout=0.05):
        for event in self.reader.poll(timeout):
            self.events.append(event)
            if isinstance(event, Assigned):
                self.owned = event.partitions
                for partition in event.partitions:
                    self.reader.start(partition, self.positions.setdefault(partition, self._offset))
            elif isinstance(event, Fetched):
                self.records[event.partition] += map(event.batch.record, range(len(event.batch)))
                self.positions[event.partition] = event.batch.next_offset

    def until(self, condition, *others):
        """Poll this reader and the others until the condition holds."""

        def turn():
            for each in (self, *others):
                each.step()
            return condition()

        return wait_for(turn, "the reader", interval=0)

    def read_to(self, ends):
        self.until(lambda: all(self.positions.get(partition, -1) >= end for partition, end in ends.items()))
        return [record for partition in sorted(self.records) for record in self.records[partition]]

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]
