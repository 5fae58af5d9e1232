"""Liveness and readiness. Each answers None when all is well, and otherwise says why not."""

import time
from collections.abc import Callable

STUCK_SECONDS = 120


class Health:
    """Written by the replica's loop and read by the HTTP server's thread."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._turned = clock()
        self._waiting_for: str | None = "starting"
        self.connected: Callable[[], bool] = lambda: False

    def turn(self, waiting_for: str | None) -> None:
        """Note that the loop came round, and what keeps it from working, if anything."""
        self._turned, self._waiting_for = self._clock(), waiting_for

    def alive(self) -> str | None:
        # Until there is a connection, the time goes on reading the state. A restart would not help.
        idle = self._clock() - self._turned
        return f"the loop has not turned for {idle:.0f} s" if idle > STUCK_SECONDS and self.connected() else None

    def ready(self) -> str | None:
        if self._waiting_for is None and not self.connected():
            return "waiting for the brokers, the consumer group or the stored state"
        return self._waiting_for or self.alive()
