"""Send the sample stream at its own pace."""

import threading
import time
from contextlib import closing, suppress

from eigenstream_service.demo.sample import MACHINES, PAST_RECORDS, RECORDS_PER_SECOND, TOPIC, Fleet
from eigenstream_service.errors import UnavailableError
from eigenstream_service.kafka import Cluster

_TICK_SECONDS = 0.1
_CONFIRM_SECONDS = 2


def produce(cluster: Cluster, fleet: Fleet, stopping: threading.Event) -> None:
    """Send the fleet's past at once, and then its present until `stopping` is set."""
    partitions = cluster.require(TOPIC).partitions
    with closing(cluster.writer()) as writer:

        def send(count: int) -> None:
            now = time.time()
            for when in (now - earlier / RECORDS_PER_SECOND for earlier in reversed(range(count))):
                key, partition = MACHINES[fleet.turn].encode(), fleet.turn % partitions
                writer.send(TOPIC, fleet.message(when), key=key, partition=partition, timestamp=round(1000 * when))

        due = time.monotonic()
        send(PAST_RECORDS)
        while not stopping.wait(max(0, due - time.monotonic())):
            # After a pause, such as a laptop's sleep, carry on instead of sending all that was missed.
            due = max(due + _TICK_SECONDS, time.monotonic() - 1)
            # While the broker is away, this keeps anything more from being queued.
            with suppress(UnavailableError):
                writer.confirm(_CONFIRM_SECONDS)
                send(round(RECORDS_PER_SECOND * _TICK_SECONDS))
        writer.confirm(_CONFIRM_SECONDS)
