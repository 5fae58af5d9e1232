"""One timed run, measured in the same way for every contender."""

import time
from dataclasses import dataclass, field

from benchmarks.service.cells import Cell

WARM_UP = 0.3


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
    rate: float
    seconds: float
    setup: str


class Stopwatch:
    """Times the steady part: from a moment after the first records, and never up to the topic's end."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._marks: list[tuple[float, int]] = []

    def note(self, read: int) -> bool:
        """Take the count of messages read so far, and say whether the run is over."""
        if read >= self._job.records:
            return True
        if read:
            self._marks.append((time.perf_counter(), read))
        return bool(self._marks) and self._marks[-1][0] - self._start()[0] >= self._job.seconds

    def result(self, setup: str) -> Run:
        """A run that ended within its warm-up lasts 0 seconds: it needs a longer topic."""
        if not self._marks:
            return Run(self._job.records / WARM_UP, 0, setup)
        (started, before), (ended, after) = self._start(), self._marks[-1]
        if ended == started:
            return Run(self._job.records / WARM_UP, 0, setup)
        return Run((after - before) / (ended - started), ended - started, setup)

    def _start(self) -> tuple[float, int]:
        warm = self._marks[0][0] + WARM_UP
        return next((mark for mark in self._marks if mark[0] >= warm), self._marks[-1])
