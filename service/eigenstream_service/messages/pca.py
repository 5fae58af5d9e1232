"""The message on `<prefix>.pca`."""

from pydantic import Field

from eigenstream_service.messages.drift import Drift
from eigenstream_service.messages.result import Result


class PcaResult(Result):
    """A weighted-PCA snapshot. A record x projects to `components @ ((x - mean) / scale)`."""

    mean: list[float]
    """What is subtracted from each feature."""
    scale: list[float]
    """What each feature is then divided by."""
    components: list[list[float]]
    """One unit-length axis per row, strongest first. An axis keeps its sign between snapshots."""
    explained_variance: list[float]
    """The variance along each axis."""
    explained_variance_ratio: list[float]
    """Each axis's share of the total variance."""
    n_significant: int | None = Field(default=None, ge=0)
    """How many of the leading axes stand above what noise could reach."""
    t2_limit: float | None = Field(default=None, ge=0)
    """The T2 that about 1 in 100 of the stream's records exceeds. Null while there are too few records."""
    q_limit: float | None = Field(default=None, ge=0)
    """The same for Q."""
    categories: dict[str, list[str]] = Field(default_factory=dict)
    """Under --categorical, each field's values that have a feature `field=value`: 1 for that value, else 0."""
    total_weight: float = Field(ge=0)
    """The sum of the records' weights, after ageing."""
    drift: Drift | None
    """Null until there is a baseline."""
