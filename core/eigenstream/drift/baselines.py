"""The state of every series, in arrays whose first axis is the slot."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from eigenstream.arrays import Floats
from eigenstream.drift import layout as at
from eigenstream.drift.blocks import CONSTANT_UNIT, SETTLED, derive_limits
from eigenstream.drift.layout import BLOCK, CATEGORY_LANES, CATEGORY_TILES, LANES, STATISTICS, State
from eigenstream.drift.limits import MEMORY

_ABSORBED = ["centre", "inverse_unit", "average", "varies", "jitter", "peak", "reach", "swing", "rows", "seen", "largest_jump"]
_ABSORBED += ["recent_count", "recent_sum", "recent_squares"]

Slots = int | slice | NDArray[np.intp]


class Moments(NamedTuple):
    """A baseline of m features in brief. Each is (m,).

    Attributes:
        rows: How many values it rests on; 0 for a feature that has none.
        jitter, reach: The variance of the jumps, and the largest ordinary one, in units of `sd`.
    """

    rows: Floats
    mean: Floats
    sd: Floats
    jitter: Floats
    reach: Floats


class Baselines(NamedTuple):
    """Each series' baseline, and the evidence that it has left it.

    Attributes:
        series: (slots,) of SERIES.
        features: (slots, tiles) of FEATURE.
        cusums: (slots, tiles * STATISTICS) of CUSUM.
        joints: (slots,) of CUSUM, whose first lane watches all numbers together.
        counts: (slots, fields, CATEGORY_LANES), the values of each category in the block so far.
        shares: (slots, fields * CATEGORY_TILES) of CUSUM.
    """

    series: State
    features: State
    cusums: State
    joints: State
    counts: NDArray[np.uint8]
    shares: State

    @classmethod
    def blank(cls, slots: int, tiles: int, fields: int) -> Self:
        """Series that have had no record."""
        features = np.zeros((slots, tiles), at.FEATURE)
        features["centre"] = features["previous"] = np.nan
        features["inverse_unit"] = 1.0
        features["jump_limit"] = features["average_limit"] = features["clip"] = np.inf
        counts = np.zeros((slots, fields, CATEGORY_LANES), np.uint8)
        counts[..., at.ABSENT] = BLOCK
        return cls(
            np.zeros(slots, at.SERIES),
            features,
            np.zeros((slots, tiles * STATISTICS), at.CUSUM),
            np.zeros(slots, at.CUSUM),
            counts,
            np.zeros((slots, fields * CATEGORY_TILES), at.CUSUM),
        )

    @property
    def size(self) -> tuple[int, int, int]:
        """Slots, tiles and fields."""
        return len(self.series), self.features.shape[1], self.counts.shape[1]

    def grown(self, slots: int, tiles: int, fields: int) -> Self:
        """These baselines, with blank ones added to reach at least the given size."""
        size = tuple(map(max, self.size, (slots, tiles, fields)))
        if size == self.size:
            return self
        larger = self.blank(*size)
        for new, old in zip(larger, self, strict=True):
            _raw(new)[tuple(map(slice, old.shape))] = _raw(old)
        return larger

    def assign(self, slots: Slots, source: "Baselines", source_slots: Slots) -> None:
        for ours, theirs in zip(self, source, strict=True):
            _raw(ours)[slots] = _raw(theirs)[source_slots]

    def feature(self, name: str, slot: int) -> NDArray[np.float64]:
        """(..., m), a copy of one field of a series' features."""
        field = np.moveaxis(self.features[name][slot], 0, -2)
        return field.reshape(*field.shape[:-2], -1).astype(np.float64)

    def statistic(self, name: str, slot: int) -> NDArray[np.float64]:
        """(STATISTICS, m), a copy of one field of the CUSUMs of a series' features."""
        field = self.cusums[name][slot].reshape(-1, STATISTICS, LANES)
        return field.transpose(1, 0, 2).reshape(STATISTICS, -1).astype(np.float64)

    def share(self, name: str, slot: int) -> NDArray[np.float64]:
        """(fields, CATEGORY_LANES), a copy of one field of the CUSUMs of a series' categories."""
        return self.shares[name][slot].reshape(-1, CATEGORY_LANES).astype(np.float64)

    def set_moments(self, slot: int, moments: Moments, strictness: float) -> None:
        """Give a series' features a baseline that was worked out elsewhere."""
        features, known, varies = self.features[slot], moments.rows > 0, moments.sd > 0
        size = np.where(known & (moments.mean != 0), np.abs(moments.mean), 1.0)
        fields = {
            "centre": np.where(known, moments.mean, np.nan),
            "inverse_unit": 1 / np.where(varies, moments.sd, CONSTANT_UNIT * size),
            "rows": np.minimum(moments.rows, MEMORY),
            "stage": known * (SETTLED + 1),
            "varies": varies,
            "variance": varies,
            "jitter": varies * moments.jitter,
            "peak": varies * moments.reach,
            "reach": varies * moments.reach,
        }
        for name, values in fields.items():
            features[name][np.divmod(np.arange(len(known)), LANES)] = values
        for tile in features:
            derive_limits(tile, strictness, at.INDEPENDENT)

    def absorb(self, slot: int, columns: NDArray[np.intp]) -> None:
        """Learn the records of the open episode after all, as a slow movement that these features make."""
        place = slot, columns // LANES, columns % LANES
        old = {name: self.features[name][place].astype(np.float64) for name in _ABSORBED}
        count = np.maximum(old["recent_count"] + old["seen"], 1)
        # Both stretches weigh the same, since the episode may be a whole phase of a cycle.
        shift = old["recent_sum"] / count / 2
        variance = (old["varies"] + old["recent_squares"] / count) / 2 - shift**2
        ratio = 1 / np.sqrt(np.maximum(variance, 1.0))
        new = {name: old[name] * ratio for name in ("inverse_unit", "peak", "reach")}
        new["centre"], new["average"] = old["centre"] + shift / old["inverse_unit"], (old["average"] - shift) * ratio
        new["jitter"], new["swing"] = old["jitter"] * ratio**2, np.maximum(1 - ratio**2, old["swing"])
        new["peak"] = new["reach"] = np.maximum(new["reach"], old["largest_jump"] * ratio)
        new["rows"] = np.minimum(old["rows"] + count, MEMORY)
        new["varies"] = new["variance"] = np.maximum(old["varies"], variance > 1)
        new["mean"] = np.zeros(len(columns))
        for name, values in new.items():
            self.features[name][place] = values
        for statistic in range(at.MISSING):
            self.restart_statistic(slot, columns, statistic)

    def restart_features(self, slots: NDArray[np.intp] | int, columns: NDArray[np.intp]) -> None:
        """Forget all about some features of some series. The two are broadcast against each other."""
        blank = self.blank(1, 1, 0).features[0, 0]
        for name in at.FEATURE.names or ():
            self.features[name][slots, columns // LANES, ..., columns % LANES] = blank[name][..., 0]
        for statistic in range(STATISTICS):
            self.restart_statistic(slots, columns, statistic)

    def restart_statistic(self, slots: NDArray[np.intp] | int, columns: NDArray[np.intp], statistic: int) -> None:
        for name in at.CUSUM.names or ():
            self.cusums[name][slots, columns // LANES * STATISTICS + statistic, columns % LANES] = 0

    def restart_category(self, slots: Slots, field: int) -> None:
        self.shares[slots, field * CATEGORY_TILES : (field + 1) * CATEGORY_TILES] = 0
        self.counts[slots, field] = 0
        self.counts[slots, field, at.ABSENT] = BLOCK

    def drop_evidence(self, slot: int) -> None:
        """End a series' episode: the blocks that no baseline has learnt are thrown away."""
        for cusums in (self.cusums, self.joints, self.shares):
            for name in ("evidence", "alarmed", "run", "run_sum", "run_squares"):
                cusums[name][slot] = 0
        for name in ("far", "far_age", "recent_sum", "recent_squares", "recent_bins"):
            self.features[name][slot] = 0
        if self.series["temper"][slot] != at.RESTLESS:
            self.features["largest_jump"][slot] = 0
        self.features["recent_count"][slot] = -self.features["seen"][slot]
        for name in ("age", "next_review", "flagged", "streak", "score", "nearness"):
            self.series[name][slot] = 0


def _raw(array: NDArray[Any]) -> NDArray[Any]:
    """Records as plain bytes, which NumPy copies whole and not field by field."""
    return array.view(f"V{array.itemsize}")
