"""The state of every series, in arrays whose first axis is the slot."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from eigenstream.arrays import Floats
from eigenstream.drift import layout as at
from eigenstream.drift.episodes import Place
from eigenstream.drift.layout import BLOCK, CATEGORY_LANES, CATEGORY_TILES, LANES, STATISTICS, State
from eigenstream.drift.learning import ARMED, CONSTANT_UNIT, derive_limits
from eigenstream.drift.limits import MEMORY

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
        features = at.zeros((slots, tiles), at.FEATURE)
        features["centre"] = features["previous"] = np.nan
        features["inverse_unit"] = 1.0
        features["jump_limit"] = features["average_limit"] = features["clip"] = np.inf
        counts = at.zeros((slots, fields, CATEGORY_LANES), np.uint8)
        counts[..., at.ABSENT] = BLOCK
        return cls(
            at.zeros(slots, at.SERIES),
            features,
            at.zeros((slots, tiles * STATISTICS), at.CUSUM),
            at.zeros(slots, at.CUSUM),
            counts,
            at.zeros((slots, fields * CATEGORY_TILES), at.CUSUM),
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
        field = self.features[name][slot].swapaxes(0, -2)
        return np.array(field.reshape(*field.shape[:-2], -1), np.float64)

    def statistic(self, name: str, slot: int) -> NDArray[np.float64]:
        """(STATISTICS, m), a copy of one field of the CUSUMs of a series' features."""
        field = self.cusums[name][slot].reshape(-1, STATISTICS, LANES)
        return np.array(field.transpose(1, 0, 2).reshape(STATISTICS, -1), np.float64)

    def share(self, name: str, slot: int) -> NDArray[np.float64]:
        """(fields, CATEGORY_LANES), a copy of one field of the CUSUMs of a series' categories."""
        return np.array(self.shares[name][slot].reshape(-1, CATEGORY_LANES), np.float64)

    def set_moments(self, slot: int, moments: Moments, strictness: float) -> None:
        """Give a series' features a baseline that was worked out elsewhere."""
        features, known, varies = self.features[slot], moments.rows > 0, moments.sd > 0
        size = np.where(known & (moments.mean != 0), np.abs(moments.mean), 1.0)
        fields = {
            "centre": np.where(known, moments.mean, np.nan),
            "inverse_unit": 1 / np.where(varies, moments.sd, CONSTANT_UNIT * size),
            "rows": np.minimum(moments.rows, MEMORY),
            "stage": known * ARMED,
            "varies": varies,
            "variance": varies,
            "jitter": varies * moments.jitter,
            "peak": varies * moments.reach,
            "reach": varies * moments.reach,
        }
        for name, values in fields.items():
            features[name][np.divmod(np.arange(len(known)), LANES)] = values
        for tile in features:
            derive_limits(tile, strictness, int(self.series["temper"][slot]))

    def last_off(self, slot: int) -> Place:
        """The last record of a series that was not like its baseline."""
        series = self.series[slot]
        return Place(int(series["hot_offset"]), float(series["hot_time"]))

    def restart_features(self, slots: NDArray[np.intp] | int, columns: NDArray[np.intp]) -> None:
        """Forget all about some features of some series. The two are broadcast against each other."""
        if not len(columns):
            return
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
