"""DriftMonitor: tell when a stream changes, and in which features."""

from typing import Any, Self

from numpy.typing import ArrayLike

from eigenstream.drift import DriftReport, DriftTracker
from eigenstream.estimators.base import StreamEstimator
from eigenstream.summary.config import SummaryConfig


class DriftMonitor(StreamEstimator):
    """Compare each window of a stream with the stream's own past. It needs no reference data.

    It notices a feature whose level or spread grows, one that sticks, and one that stops following
    its relatives. Counters are left out, and spikes count as missing.

    Parameters
    ----------
    sketch_size : the directions to keep. None: lossless up to 1,024 features.
    half_life : the age at which a row counts half: in the unit of `timestamps`, or else in rows.
    spike_limit : a value this many ranges from its neighbours counts as missing; 0 is off.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> monitor = DriftMonitor().fit(rng.normal(size=(1000, 4)))
    >>> reports = [monitor.update(rng.normal([0, 0, 3, 0], size=(64, 4))) for _ in range(2)]
    >>> [(report.alarm, report.features) for report in reports]
    [(False, [2]), (True, [2])]
    """

    def __init__(
        self, sketch_size: int | None = None, *, half_life: float | None = None, spike_limit: float = 1000.0
    ) -> None:
        self.sketch_size = sketch_size
        self.half_life = half_life
        self.spike_limit = spike_limit

    def fit(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None, timestamps: ArrayLike | None = None
    ) -> Self:
        """Start again, with X (n, m) as the stream's past. `y` is ignored."""
        super().fit(X, y, sample_weight, timestamps)
        self._close_window()
        return self

    def update(
        self, X: Any, sample_weight: ArrayLike | None = None, timestamps: ArrayLike | None = None
    ) -> DriftReport | None:
        """Judge the window X (n, m), and add it to the past. None until 512 earlier rows make a baseline.

        A window of under 64 rows is joined to the next one, and meanwhile the last report stands.
        """
        self._take(X, sample_weight, timestamps)
        return self._close_window()

    def _config(self, n_features: int) -> SummaryConfig:
        return SummaryConfig(sketch_size=self.sketch_size, half_life=self.half_life, spike_limit=self.spike_limit)

    def _forget(self) -> None:
        super()._forget()
        self.__dict__.pop("_tracker", None)

    def _close_window(self) -> DriftReport | None:
        if "_tracker" not in self.__dict__:
            self._tracker = DriftTracker()
        if self._stream.records < self._tracker.due:
            return self._tracker.report
        summary = self._stream.summary()
        return self._tracker.update(summary, ~summary.counters)
