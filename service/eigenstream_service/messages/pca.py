"""The message on `<prefix>.pca`."""

from typing import Literal

from pydantic import Field

from eigenstream_service.messages.base import Message
from eigenstream_service.messages.drift import Drift
from eigenstream_service.messages.result import Result


class Reading(Message):
    """How the service read a record's values, so that a subscriber can read one alike."""

    positions: list[str] = Field(default_factory=list)
    """What --features gave: the names of an array's positions."""
    missing: Literal["mean", "zero", "reject"] = "mean"
    """What --missing gave."""
    missing_value: float | None = None
    """What --missing-value gave."""
    markers: dict[str, list[float]] = Field(default_factory=dict)
    """Per feature that had any, every value that was taken to mean "no reading"."""
    sparse: list[int] = Field(default_factory=list)
    """The places in `features` of those that are 0 where a record lacks them."""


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
    q_components: int | None = Field(default=None, ge=0)
    """Off how many leading axes Q is measured: all, unless they leave nothing; then the significant ones."""
    t2_limit: float | None = Field(default=None, ge=0)
    """The T2 that 1 record in 100 exceeds, if records are about normal. Null while there are too few records."""
    q_limit: float | None = Field(default=None, ge=0)
    """The same for Q."""
    categories: dict[str, list[str]] = Field(default_factory=dict)
    """Under --categorical, each field's values that have a feature `field=value`: 1 for that value, else 0."""
    reading: Reading = Reading()
    """How values were read."""
    total_weight: float = Field(ge=0)
    """The sum of the records' weights, after ageing."""
    drift: Drift | None
    """Null until there is a baseline."""
