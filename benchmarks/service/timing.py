"""One timed run, measured in the same way for every contender."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple

from benchmarks.service.cells import Cell

# Seconds that are not timed. The service's first records cost more, while it learns their layout and their baseline.
WARM_UP, PEERS_WARM_UP = 0.8, 0.3


@dataclass(frozen=True)
class Job:
    cell: Cell
    bootstrap: str
    topic: str
    records: int
    seconds: float
    security: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Run:
    """Records a second, and for each second of CPU that the contender's own process used."""

    rate: float
    cpu_rate: float
    seconds: float
    setup: str


class _Mark(NamedTuple):
    time: float
    cpu: float
    read: int


class Stopwatch:
    """Times the steady part: from a moment after the first records, and never up to the topic's end."""

    def __init__(self, job: Job, warm_up: float = WARM_UP) -> None:
        self._job, self._warm_up = job, warm_up
        self._first: _Mark | None = None
        self._start: _Mark | None = None
        self._last: _Mark | None = None

    def note(self, read: int, cpu: float) -> bool:
        """Take the messages read and the CPU seconds used so far, and say whether the run is over."""
        if read >= self._job.records:
            return True
        if read == (self._last.read if self._last else 0):  # The count moves a fetch at a time.
            return False
        mark = self._last = _Mark(time.perf_counter(), cpu, read)
        self._first = self._first or mark
        if mark.time >= self._first.time + self._warm_up:
            self._start = self._start or mark
        return self._start is not None and mark.time - self._start.time >= self._job.seconds

    def result(self, setup: str) -> Run:
        """A run that ended within its warm-up lasts 0 seconds: it needs a longer topic."""
        if not self._start or not self._last or self._last.cpu == self._start.cpu:
            return Run(0, 0, 0, setup)
        seconds, cpu, read = (after - before for before, after in zip(self._start, self._last, strict=True))
        return Run(read / seconds, read / cpu, seconds, setup)
