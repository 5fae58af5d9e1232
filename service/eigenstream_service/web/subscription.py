"""Follow the results only while somebody looks, on a thread that no browser can hold up."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from eigenstream_service.feed.feed import Feed
from eigenstream_service.feed.follower import Follower

logger = logging.getLogger(__name__)

LINGER_SECONDS = 60


class Subscription:
    """Runs a follower from the first look until `linger` seconds after the last."""

    def __init__(self, follow: Callable[[], Follower], linger: float = LINGER_SECONDS) -> None:
        self._follow, self._linger = follow, linger
        self._lock = threading.Lock()
        self._follower: Follower | None = None
        self._thread: threading.Thread | None = None
        self._ready = threading.Event()
        self._wanted_until = 0.0

    @contextmanager
    def feed(self, wait: float) -> Iterator[Feed]:
        """The feed, held still. The first look starts to follow the topics, and waits up to `wait` seconds for it."""
        with self._lock:
            self._wanted_until = time.monotonic() + self._linger
            if self._follower is None:
                self._follower, self._ready = self._follow(), threading.Event()
                arguments = (self._follower, self._ready)
                self._thread = threading.Thread(target=self._run, args=arguments, name="feed", daemon=True)
                self._thread.start()
            follower, ready = self._follower, self._ready
        ready.wait(wait)
        with follower.lock:
            yield follower.feed

    def close(self) -> None:
        with self._lock:
            self._wanted_until, thread = 0, self._thread
        if thread:
            thread.join(1)

    def _run(self, follower: Follower, ready: threading.Event) -> None:
        with closing(follower):
            try:
                while time.monotonic() < self._wanted_until:
                    follower.step()
                    ready.set()
            except Exception:
                logger.exception("The dashboard's feed failed. The next request starts it again.")
            finally:
                with self._lock:
                    self._follower = None
