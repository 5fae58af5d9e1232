"""The two result messages. Each is one JSON object, with no NaN or Infinity in it."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class _Message(BaseModel):
    model_config = ConfigDict(
        allow_inf_nan=False,
        frozen=True,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
    )


class Result(_Message):
    """What both results carry."""

    schema_version: Literal[1] = 1
    """The version of this format."""
    generation: int = Field(ge=0)
    """Rises with each reset."""
    timestamp: datetime
    """When the result was computed: RFC 3339, UTC."""
    status: Literal["ok", "warming_up", "no_structure"]
    """`warming_up`: too few records to say. `no_structure`: nothing stands above noise."""
    records: int = Field(ge=0)
    """How many records the result covers."""
    effective_records: float = Field(ge=0)
    """What those records amount to after weights and ageing."""
    offsets: dict[str, int]
    """Per partition, the first offset that the result does not cover."""
    skipped_offsets: int = Field(ge=0)
    """How many offsets retention deleted before they were read."""
    dead_letters: dict[str, int]
    """Per reason, how many messages were refused."""
    features: list[str]
    """Feature names. Every vector in the message is in this order."""
    ignored: dict[str, str]
    """Fields that were left out, each with its reason; at most 100."""
    warnings: list[str]
    """Plain sentences about what limits the result."""
    sketch_size: int = Field(ge=0)
    """How many directions the sketch keeps."""
    error_bound: float = Field(ge=0)
    """Proven bound on the spectral error of the scaled covariance behind the result; 0 if lossless."""


class ImportanceResult(Result):
    """Which features carry the variation that the stream's features share."""

    importance: list[float]
    """One share per feature: non-negative, summing to 1."""
    n_components: int = Field(ge=0)
    """How many directions the scores use."""
    missing_ratio: list[float]
    """Per feature, the share of the records' weight in which it was missing."""
    spikes: dict[str, int]
    """Per feature that had any, how many values the spike screen set aside; at most 100 features."""
    selected_features: list[str]
    """Features that do not repeat each other, best first."""


class Drift(_Message):
    """The latest window of records, compared with an earlier baseline."""

    alarm: bool
    """Whether a feature was stuck or over its limit in two windows running."""
    score: float = Field(ge=0)
    """The worst feature's ratio to its limit; above 1 is over the limit."""
    features: list[str]
    """The features responsible, worst first."""
    records: int = Field(ge=0)
    """How many records the window holds."""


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
    total_weight: float = Field(ge=0)
    """The sum of the records' weights, after ageing."""
    drift: Drift | None
    """Null until there is a baseline."""
