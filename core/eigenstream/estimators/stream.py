"""What an estimator has been given so far, kept so that adding a few rows costs next to nothing."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from eigenstream.arrays import Floats, Matrix, Rows, dense
from eigenstream.encoding import Fields, nested
from eigenstream.summary.accumulator import Accumulator
from eigenstream.summary.config import LOSSLESS_LIMIT, SummaryConfig
from eigenstream.summary.summary import Summary

T = TypeVar("T")


class Stream:
    """Rows of one width, as one summary on demand.

    With a half-life, age is measured by timestamps if the stream is `timed`, and in records if not.
    Any number of threads may read it at once, while none adds to it.
    """

    def __init__(self, config: SummaryConfig, n_features: int, timed: bool) -> None:
        self.config = config
        self.n_features = n_features
        self.timed = timed
        self.records = 0
        self._accumulator = Accumulator(config)
        self._answers: dict[Hashable, Any] = {}
        self._answering = threading.RLock()
        # Few rows of very wide data are smaller than their m x m scatter, so they are kept as they are.
        exact = config.lossless and config.sketch_size is None and config.half_life is None
        self._held: list[tuple[Rows, Floats]] | None = [] if exact and n_features > LOSSLESS_LIMIT else None
        self._clock = 0

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_answering", "_answers")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _answering=threading.RLock(), _answers={})

    def add(self, rows: Matrix, weights: Floats | None, times: Floats | None) -> None:
        """Take rows (n, m), with their weights (n,) and times (n,)."""
        n = rows.shape[0]
        if self.config.half_life is not None:
            if (times is not None) != self.timed:
                raise ValueError("With a half-life, give timestamps in every call or in none.")
            if times is None:
                times = np.arange(self._clock + 1, self._clock + n + 1, dtype=float)
        if self._held is not None and 2 * (self.records + n) <= self.n_features:
            self._held.append((dense(rows).copy(), np.ones(n) if weights is None else weights.copy()))
        else:
            self._release()
            self._feed(rows, weights, times)
        self._clock += n
        self.records += n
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
        self._accumulator.merge(theirs)
        self.records += other.records
        self._answers.clear()

    def summary(self) -> Summary:
        """All the rows so far. The caller must not change it."""
        return self.answer("summary", self._summarise)

    def answer(self, key: Hashable, compute: Callable[[], T]) -> T:
        """What `compute` gives, remembered until more rows arrive."""
        with self._answering:
            if key not in self._answers:
                self._answers[key] = compute()
            answer: T = self._answers[key]
        return answer

    def fields(self) -> dict[str, ArrayLike]:
        """What `from_fields` needs, but for the config."""
        counts = [self.n_features, self.records, self._clock, int(self.timed)]
        fields: dict[str, ArrayLike] = {"stream": counts, "accumulator": nested(self._accumulator.to_bytes())}
        if self._held:
            fields["held.rows"], fields["held.weights"] = self._all_held()
        return fields

    @classmethod
    def from_fields(cls, fields: Fields, config: SummaryConfig) -> Self:
        """The stream that gave these fields."""
        n_features, records, clock, timed = fields.shaped("stream", 4).tolist()
        stream = cls(config, n_features, bool(timed))
        stream.records, stream._clock = records, clock
        stream._accumulator = Accumulator.from_bytes(fields.nested("accumulator"), config)
        held = "held.rows" in fields
        stream._held = [(fields.shaped("held.rows", records, n_features), fields["held.weights"])] if held else None
        return stream

    def _all_held(self) -> tuple[Rows, Floats]:
        rows, weights = zip(*self._held or (), strict=True)
        return np.concatenate(rows), np.concatenate(weights)

    def _summarise(self) -> Summary:
        if self._held:
            # A sketch with more directions than there are rows loses nothing.
            size = max(self.records + 1, self.config.n_components or 0)
            summary = Summary(replace(self.config, sketch_size=size), self.n_features)
            summary.fold(*self._all_held())
            return summary
        return self._accumulator.summary()

    def _feed(self, rows: Matrix, weights: Floats | None, times: Floats | None) -> None:
        # The classic scores are defined with each call as one block.
        (self._accumulator.add_block if self.config.classic else self._accumulator.add)(rows, weights, times)

    def _release(self) -> None:
        for rows, weights in self._held or ():
            self._feed(rows, weights, None)
        self._held = None
