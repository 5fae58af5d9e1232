"""`eigenstream demo`: the whole product on a made-up stream, with nothing else installed."""

import signal
import threading

from eigenstream_service.settings.connection import ConnectionSettings
from eigenstream_service.settings.viewing import DemoSettings


def execute(settings: DemoSettings) -> int:
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    if settings.duration:
        timer = threading.Timer(settings.duration, stopping.set)
        timer.daemon = True
        timer.start()
    if settings.send_to:
        _send(settings.send_to, stopping)
    else:
        from eigenstream_service.demo.show import run

        run(settings, stopping)
    return 0


def _send(bootstrap: str, stopping: threading.Event) -> None:
    from eigenstream_service.demo.producer import produce
    from eigenstream_service.demo.sample import RECORDS_PER_SECOND, TOPIC, Fleet
    from eigenstream_service.kafka import Cluster

    fleet = Fleet()
    with Cluster.connect(ConnectionSettings(bootstrap_server=bootstrap, topic=TOPIC)) as cluster:
        print(f"Sending {RECORDS_PER_SECOND} records a second to {TOPIC}.", flush=True)
        produce(cluster, fleet, stopping)
    print(f"Sent {fleet.sent:,} records.")
