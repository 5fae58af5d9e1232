"""`eigenstream run`: the service."""

import signal
import threading

from eigenstream_service.observe import logs
from eigenstream_service.settings.service import RunSettings


def execute(settings: RunSettings) -> int:
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    logs.configure(settings.log_level)

    # Imported late, so that a signal during these seconds is already a clean stop.
    from eigenstream_service.runtime import serve

    if not stopping.is_set():
        serve(settings, stopping)
    return 0
