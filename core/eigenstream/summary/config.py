"""The choices that shape a summary, and the sizes that follow from them."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Literal

Scaling = Literal["standard", "center", "none"]

LOSSLESS_LIMIT = 1024
"""By default a sketch of up to this many features loses nothing."""
CHUNK_ROWS = 64
"""Rows in the chunks over which `within` and trends are measured. Default blocks are whole chunks."""

_BLOCK_VALUES = 2**17  # 1 MiB of float64
_MOST_ROWS = 8192


@dataclass(frozen=True)
class SummaryConfig:
    """How records are folded into a summary.

    Attributes:
        scaling: "standard" weighs features equally when the sketch shrinks; the others weigh them by spread.
        sketch_size: Directions to keep. None keeps all, up to 1,024 features.
        n_components: Only raises the default size, at the moment when shrinking starts.
        block_size: Records per block. None chooses from the number of features.
        classic: Also keep the original algorithm's uncentred sketch, and neither scale nor screen.
        half_life: The age at which a record counts half, in the unit of the times given.
        spike_limit: How many ranges from its block's median a value may lie. 0 turns off every screen
            of values: spikes, markers and times far ahead.
        lossless: Keep all directions at any width, unless `sketch_size` is given.
        absent_is_zero: A feature was 0, not missing, before it appeared and in streams that lack it.
    """

    scaling: Scaling = "standard"
    sketch_size: int | None = None
    n_components: int | None = None
    block_size: int | None = None
    classic: bool = False
    half_life: float | None = None
    spike_limit: float = 1000.0
    lossless: bool = False
    absent_is_zero: bool = False

    def __post_init__(self) -> None:
        if self.scaling not in ("standard", "center", "none"):
            raise ValueError(f"scaling must be 'standard', 'center' or 'none', not {self.scaling!r}")
        for name in ("sketch_size", "n_components", "block_size"):
            if (value := getattr(self, name)) is not None:
                require_count(name, value)
        if self.half_life is not None and not 0 < self.half_life < math.inf:
            raise ValueError(f"half_life must be a positive number, not {self.half_life!r}")
        if not 0 <= self.spike_limit < math.inf:
            raise ValueError(f"spike_limit must be 0 or a positive number, not {self.spike_limit!r}")

    @property
    def standardises(self) -> bool:
        """Whether features are divided by their spread."""
        return self.scaling == "standard" and not self.classic

    @property
    def screens(self) -> bool:
        """Whether markers and spikes count as missing, and times far ahead are held back."""
        return self.spike_limit > 0 and not self.classic

    @property
    def absent(self) -> float:
        """The value of a feature in the records that came without it."""
        return 0.0 if self.absent_is_zero else math.nan

    def shrunk_size(self, n_features: int) -> int | None:
        """The size of a sketch that starts shrinking at this width, or None if it stays lossless."""
        if self.sketch_size is not None:
            return int(self.sketch_size) if self.sketch_size < n_features else None
        if self.lossless or n_features <= LOSSLESS_LIMIT:
            return None
        return max(64, 2 * int(self.n_components or 0), math.isqrt(n_features))

    def gathers_sparse(self, n_features: int) -> bool:
        """Whether sparse blocks of this width wait, to be folded several at a time."""
        shrinks = n_features > LOSSLESS_LIMIT and self.shrunk_size(n_features) is not None
        return shrinks and self.block_size is None and not self.classic

    def classic_size(self, n_features: int) -> int:
        """The size of the classic sketch."""
        return int(self.sketch_size or max(1, math.isqrt(n_features)))

    def block_rows(self, n_features: int) -> int:
        """Records per block: about 1 MiB of them, and more only where the sketch is larger still."""
        if self.block_size is not None:
            return int(self.block_size)
        size = self.shrunk_size(n_features)
        least = min(n_features // 2, 512) if size is None else size + CHUNK_ROWS - 1
        rows = max(least, 2 * CHUNK_ROWS, min(_BLOCK_VALUES // max(n_features, 1), _MOST_ROWS))
        return rows - rows % CHUNK_ROWS


def require_count(name: str, value: object) -> None:
    """Raise ValueError unless `value` is a whole number of at least 1."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}")
