"""Running a kernel that rewrites binary records as JSON text, a piece of a batch at a time."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from eigenstream_service.decode.kernels.json_writer import SLACK, Bytes, Integers
from eigenstream_service.decode.limits import MAX_MESSAGE_BYTES
from eigenstream_service.records import Batch


class JsonText(NamedTuple):
    """Stands in for a batch's `data`, `starts` and `ends`, for the records before `stop`.

    A record that could not be rewritten is empty. If `raw_floats`, floats are as kernels/json_writer.py says.
    """

    data: Bytes
    starts: Integers
    ends: Integers
    stop: int
    raw_floats: bool


@dataclass(frozen=True, slots=True)
class Plan:
    """How to rewrite one batch.

    Attributes:
        starts: (n,), where each record's payload starts.
        entries: (n,), where the kernel starts in `tables` for each record, or -1 to leave it out.
    """

    kernel: Callable[..., int]
    starts: Integers
    entries: Integers
    tables: tuple[Any, ...]


def readable(batch: Batch) -> Integers:
    """Entries of 0, but -1 for tombstones and for records that are too large."""
    return -((batch.starts < 0) | (batch.ends - batch.starts > MAX_MESSAGE_BYTES)).astype(np.int64)


class _Workspace(threading.local):
    """One buffer for each thread, however many partitions it serves. Pages that are never written take no memory."""

    planner: Callable[[Batch], Plan] | None = None
    batch: Batch | None = None

    def __init__(self) -> None:
        self._out = np.empty(MAX_MESSAGE_BYTES + SLACK, np.uint8)
        self._data = self._out.view()
        self._data.flags.writeable = False

    def text(self, batch: Batch, index: int, planner: Callable[[Batch], Plan]) -> JsonText:
        if batch is not self.batch or planner != self.planner:
            self._plan = planner(batch)
            self.batch, self.planner, self._done = batch, planner, range(0)
            self._starts = np.minimum(batch.starts, 0)
            self._ends = self._starts.copy()
        if index not in self._done:
            plan = self._plan
            stop = plan.kernel(
                *(batch.data, plan.starts, batch.ends, plan.entries, index),
                *(self._out, self._starts, self._ends, *plan.tables),
            )
            self._done = range(index, stop)
        return JsonText(self._data, self._starts, self._ends, self._done.stop, True)


_workspace = _Workspace()


def rewritten(batch: Batch, index: int, planner: Callable[[Batch], Plan]) -> JsonText:
    """The text of record `index` and some that follow. It holds until this thread asks for that of other records."""
    return _workspace.text(batch, index, planner)
