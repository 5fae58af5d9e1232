"""`eigenstream demo`: the whole product on a made-up stream, with nothing else installed."""

import signal
import threading

from eigenstream_service.settings.connection import ConnectionSettings
from eigenstream_service.settings.viewing import DemoSettings


def execute(settings: DemoSettings) -> int:
    if settings.send_to:
        _send(settings.send_to, _until_stopped(settings))
    else:
        from eigenstream_service.demo.show import run

        run(settings, lambda: _until_stopped(settings))
    return 0


def _until_stopped(settings: DemoSettings) -> threading.Event:
    """An event that a signal sets, or --duration from now."""
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    if settings.duration:
        timer = threading.Timer(settings.duration, stopping.set)
        timer.daemon = True
        timer.start()
    return stopping


def _send(bootstrap: str, stopping: threading.Event) -> None:
    from eigenstream_service.demo.producer import produce
    from eigenstream_service.demo.sample import RECORDS_PER_SECOND, TOPIC, Fleet
    from eigenstream_service.kafka import Cluster

    fleet = Fleet()
    with Cluster.connect(ConnectionSettings(bootstrap_server=bootstrap, topic=TOPIC)) as cluster:
        print(f"Sending {RECORDS_PER_SECOND} records a second to {TOPIC}.", flush=True)
        produce(cluster, fleet, stopping)
    print(f"Sent {fleet.sent:,} records.")
