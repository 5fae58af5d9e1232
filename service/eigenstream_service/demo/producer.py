"""Send the sample stream at its own pace."""

import threading
import time
from contextlib import closing, suppress

from eigenstream_service.demo.sample import RECORDS_PER_SECOND, TOPIC, Machine
from eigenstream_service.errors import UnavailableError
from eigenstream_service.kafka import Cluster

_TICK_SECONDS = 0.1
_CONFIRM_SECONDS = 2


def produce(cluster: Cluster, machine: Machine, stopping: threading.Event) -> None:
    partitions = cluster.require(TOPIC).partitions
    due = time.monotonic()
    with closing(cluster.writer()) as writer:
        while not stopping.wait(max(0, due - time.monotonic())):
            # After a pause, such as a laptop's sleep, carry on instead of sending all that was missed.
            due = max(due + _TICK_SECONDS, time.monotonic() - 1)
            # While the broker is away, this keeps anything more from being queued.
            with suppress(UnavailableError):
                writer.confirm(_CONFIRM_SECONDS)
                for _ in range(round(RECORDS_PER_SECOND * _TICK_SECONDS)):
                    writer.send(TOPIC, machine.message(time.time()), partition=machine.sent % partitions)
        writer.confirm(_CONFIRM_SECONDS)
