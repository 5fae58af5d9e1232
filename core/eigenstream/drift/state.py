"""All that a drift tracker remembers, and its bytes.

Format 1 is the fields of `State`, `Baseline` and `Totals` as named arrays, in the envelope that
`eigenstream.encoding` draws, of kind "drift". A tracker without a baseline has no fields. The size is at
most about (230 + 12 x partitions) bytes a feature: no sketch is kept.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, Self, TypeVar

from numpy.typing import NDArray

from eigenstream import encoding
from eigenstream.answers.spectrum import Indices
from eigenstream.arrays import spread_columns
from eigenstream.drift.baseline import Baseline
from eigenstream.drift.totals import Totals

_Group = TypeVar("_Group", Baseline, Totals)
_BY_PARTITION = {"partitions", "shares", "effective", "records", "weights"}


@dataclass(frozen=True)
class State:
    """The baseline, and the stream as it stood when the last window closed."""

    baseline: Baseline
    mark: Totals
    baseline_weight: float
    unit: float
    """The unit of the weights in `mark` and `baseline_weight`."""
    time: float
    """The time to which they are aged."""
    records: int
    scores: NDArray[Any]
    """(m,) the last window's ratios to the limits."""
    alarm: bool
    window_records: int
    """0 until a window has closed."""

    def reindexed(self, positions: Indices, n_features: int) -> Self:
        """The state whose column `positions[j]` is this one's column j. It does not judge other columns."""

        def moved(array: NDArray[Any]) -> NDArray[Any]:
            return spread_columns(array, positions, n_features, 0.0).astype(array.dtype)

        def widened(group: _Group) -> _Group:
            arrays = {name: moved(array) for name, array in vars(group).items() if name not in _BY_PARTITION}
            return replace(group, **arrays)

        return replace(self, baseline=widened(self.baseline), mark=widened(self.mark), scores=moved(self.scores))


def write(state: State | None) -> bytes:
    """The bytes of a state, or of a tracker that has none yet."""
    named = dict(vars(state)) if state else {}
    for group in ("baseline", "mark") if state else ():
        named |= {f"{group}.{name}": array for name, array in vars(named.pop(group)).items()}
    return encoding.encode("drift", named)


def read(data: bytes | memoryview) -> State | None:
    """The inverse of `write`. Raises ValueError if the bytes are damaged, NewerFormatError if too new."""
    named = encoding.decode(data, "drift")
    if not named:
        return None
    return State(
        baseline=Baseline(**{field.name: named[f"baseline.{field.name}"] for field in fields(Baseline)}),
        mark=Totals(**{field.name: named[f"mark.{field.name}"] for field in fields(Totals)}),
        baseline_weight=float(named["baseline_weight"]),
        unit=float(named["unit"]),
        time=float(named["time"]),
        records=int(named["records"]),
        scores=named["scores"],
        alarm=bool(named["alarm"]),
        window_records=int(named["window_records"]),
    )
