"""What an estimator has been given so far, kept so that adding a few rows costs next to nothing."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from eigenstream.arrays import Floats, Rows
from eigenstream.summary.accumulator import Accumulator
from eigenstream.summary.config import LOSSLESS_LIMIT, SummaryConfig
from eigenstream.summary.summary import Summary

T = TypeVar("T")


class Stream:
    """Rows of one width, as one summary on demand.

    With a half-life, age is measured by timestamps if the stream is `timed`, and in records if not.
    """

    def __init__(self, config: SummaryConfig, n_features: int, timed: bool) -> None:
        self.config = config
        self.n_features = n_features
        self.timed = timed
        self.records = 0
        # A classic sketch takes each call as one block; otherwise rows are cut into blocks by count.
        self._sink = Summary(config, n_features) if config.classic else Accumulator(config)
        self._answers: dict[Hashable, Any] = {}
        # Few rows of very wide data are smaller than their m x m scatter, so they are kept as they are.
        exact = config.lossless and config.sketch_size is None and config.half_life is None
        self._held: list[tuple[Rows, Floats]] | None = [] if exact and n_features > LOSSLESS_LIMIT else None
        self._clock = 0

    def add(self, rows: Rows, weights: Floats | None, times: Floats | None) -> None:
        """Take rows (n, m), with their weights (n,) and times (n,)."""
        if self.config.half_life is not None:
            if (times is not None) != self.timed:
                raise ValueError("With a half-life, give timestamps in every call or in none.")
            if times is None:
                times = np.arange(self._clock + 1, self._clock + len(rows) + 1, dtype=float)
        if self._held is not None and 2 * (self.records + len(rows)) <= self.n_features:
            self._held.append((rows.copy(), np.ones(len(rows)) if weights is None else weights.copy()))
        else:
            self._release()
            self._feed(rows, weights, times)
        self._clock += len(rows)
        self.records += len(rows)
        self._answers.clear()

    def merge(self, other: "Stream") -> None:
        """Take everything that `other` has been given."""
        if self.config.half_life is not None and self.timed != other.timed:
            raise ValueError("One estimator ages by timestamps and the other by records: they cannot merge.")
        if other._held is not None:
            for rows, weights in list(other._held):
                self.add(rows, weights, None)
            return
        theirs = other.summary().copy()
        if self.config.half_life is not None and not self.timed:
            # Counted in records, both streams' latest rows are of age zero.
            theirs.newest = float(self._clock)
        self._release()
        self._sink.merge(theirs)
        self.records += other.records
        self._answers.clear()

    def summary(self) -> Summary:
        """All the rows so far. The caller must not change it."""
        return self.answer("summary", self._summarise)

    def answer(self, key: Hashable, compute: Callable[[], T]) -> T:
        """What `compute` gives, remembered until more rows arrive."""
        if key not in self._answers:
            self._answers[key] = compute()
        answer: T = self._answers[key]
        return answer

    def _summarise(self) -> Summary:
        if self._held:
            # A sketch with more directions than there are rows loses nothing.
            size = max(self.records + 1, self.config.n_components or 0)
            summary = Summary(replace(self.config, sketch_size=size), self.n_features)
            summary.fold(*(np.concatenate(pieces) for pieces in zip(*self._held, strict=True)))
            return summary
        return self._sink.copy() if isinstance(self._sink, Summary) else self._sink.summary()

    def _feed(self, rows: Rows, weights: Floats | None, times: Floats | None) -> None:
        if isinstance(self._sink, Summary):
            self._sink.fold(rows, weights, times)
        else:
            self._sink.add(rows, weights, times)

    def _release(self) -> None:
        for rows, weights in self._held or ():
            self._feed(rows, weights, None)
        self._held = None
