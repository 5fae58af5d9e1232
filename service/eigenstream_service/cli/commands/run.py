"""`eigenstream run`: the service."""

import logging
import os
import signal
import threading
import time

from eigenstream_service.cli.loading import load
from eigenstream_service.errors import DRIFT_STATUS, UserError
from eigenstream_service.observe import logs
from eigenstream_service.settings.service import RunSettings

log = logging.getLogger(__name__)

# Docker Compose kills a container 10 s after SIGTERM.
_GRACE_SECONDS = 9


def _enforce_grace(stopping: threading.Event) -> None:
    """Leaving at any moment is safe, as a crash is: it only costs reading some records again."""
    stopping.wait()
    time.sleep(_GRACE_SECONDS)
    log.warning("Stopped before all was saved; the next start reads some records again.")
    os._exit(0)


def execute(settings: RunSettings) -> int:
    if settings.fail_on_drift and not settings.until_caught_up:
        raise UserError("--fail-on-drift needs a run that ends: add --until-caught-up")
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    threading.Thread(target=_enforce_grace, args=(stopping,), daemon=True).start()
    logs.configure(settings.log_level)

    # Imported late, so that a signal during these seconds is already a clean stop.
    runtime = load("eigenstream_service.runtime")
    drifted = not stopping.is_set() and runtime.serve(settings, stopping)
    return DRIFT_STATUS if drifted else 0
