"""The drift baseline of state format 1, as the start of today's.

Its means, spreads, autocorrelations and extremes carry over, so a step is found from the first record after an
upgrade. It had nothing that the other tests could use, and they learn their limits as in a new stream.
"""

import msgspec
import numpy as np

from eigenstream import encoding
from eigenstream.drift import layout, limits
from eigenstream.drift.baselines import Moments
from eigenstream.drift.detector import Detector
from eigenstream.drift.layout import BLOCK, LANES


class _Saved(msgspec.Struct):
    columns: tuple[str, ...]
    tracker: bytes


class OldBaseline:
    """The section's version 1. It covered the whole topic, and had its columns in an order of its own."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        saved = msgspec.msgpack.decode(data, type=_Saved)
        fields, width = encoding.decode(saved.tracker, "drift"), len(saved.columns)
        self._columns = {name: column for column, name in enumerate(saved.columns if fields else ())}
        if not fields:
            return
        mean, inverse, constant, slowness, samples, peak = (
            fields.shaped(f"baseline.{name}", width)
            for name in ("mean", "inverse_scale", "constant", "slowness", "samples", "peak")
        )
        # One partition may differ from the topic, so where there are several it soon outweighs what it inherits.
        self._whole = len(fields["baseline.partitions"]) <= 1
        records = float(fields["baseline.effective"].sum())
        run = np.maximum(records / np.maximum(samples, 1), 1)
        autocorrelation, weight = (run - 1) / (run + 1), limits.AVERAGE_WEIGHT
        # The variance of the jumps of a first-order autoregression.
        jitter = 2 * (1 - autocorrelation) / (2 - weight) / (1 - (1 - weight) * autocorrelation)
        rows = (inverse > 0) * max(records if self._whole else 0, limits.ARMED)
        sd = np.divide(1, inverse, out=np.zeros(width), where=(inverse > 0) & ~constant)
        self._table = np.array([rows, mean, sd, jitter, np.minimum(np.sqrt(peak), limits.TAIL), slowness])

    def give(self, detector: Detector, names: tuple[str, ...]) -> None:
        """Start a detector that has had no record, and is about to get these columns."""
        if not self._columns:
            return
        table = np.pad(self._table, ((0, 0), (0, 1)))[:, [self._columns.get(name, -1) for name in names]]
        detector.widen(names)
        detector.start({0: None})
        baselines = detector.baselines
        baselines.set_moments(0, Moments(*table[:-1]), float(detector.stream["strictness"]))
        baselines.series["inherited"][0] = max(table[0].max(initial=0), limits.LEAST_MEMORY)
        if self._whole:
            (known,) = np.nonzero(table[0])
            level = 0, known // LANES * layout.STATISTICS + layout.LEVEL, known % LANES
            baselines.cusums["count"][level] = limits.LEAST_MEMORY / BLOCK
            baselines.cusums["variance"][level] = np.maximum(table[-1, known], 1 / BLOCK)
            baselines.cusums["step"][level] = 1 / BLOCK
