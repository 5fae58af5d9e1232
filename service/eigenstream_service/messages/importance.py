"""The message on `<prefix>.importance`."""

from typing import Literal

from pydantic import Field

from eigenstream_service.messages.base import Message
from eigenstream_service.messages.result import Result


class Redundant(Message):
    """How other features reconstruct one that can be dropped."""

    of: list[str]
    """The features that reconstruct it, the most telling first. None of them is redundant itself."""
    r2: float = Field(ge=0, le=1)
    """The share of its variance that they reconstruct."""


class Marker(Message):
    """A value that was taken to mean "no reading"."""

    value: float
    """The value."""
    count: int = Field(ge=0)
    """How often it was counted as missing."""


class Role(Message):
    """What a field is used for, if it is not a plain measurement."""

    role: str
    """Such as `category`, `target`, `series`, `filter`, `time`, `id`, `counter`, `label` or `ignored`."""
    reason: str
    """Why, in a few words."""


class Target(Message):
    """How well the features predict the field that --target names, by a linear model."""

    name: str
    """The field."""
    kind: Literal["number", "class"]
    """Whether its values are quantities or classes."""
    status: Literal["ok", "warming_up", "no_structure"] = "ok"
    """`warming_up`: too few records have it. `no_structure`: nothing predicts it better than chance."""
    records: int = Field(ge=0)
    """How many records had it."""
    classes: int = Field(default=0, ge=0)
    """How many classes were seen; 0 for a number."""
    r2: float = Field(ge=0, le=1)
    """The share of its variance that the features can be expected to predict in new records."""
    features: list[str]
    """The candidates. A category is one feature, under its field's name."""
    importance: list[float]
    """One share per candidate, summing to 1; or all 0 unless `status` is `ok`."""
    selected_features: list[str]
    """Features that each add to the prediction of those before them, best first."""
    selected_r2: list[float]
    """Beside `selected_features`: the `r2` of the picks so far."""


class ImportanceResult(Result):
    """Which features move together, which to keep, and which predict the target."""

    importance: list[float]
    """One share per feature: non-negative, summing to 1."""
    n_components: int = Field(ge=0)
    """How many directions the scores use."""
    mean: list[float | None] = Field(default_factory=list)
    """Per feature, the mean in its own unit; null for a category, or if it never had a value."""
    std: list[float | None] = Field(default_factory=list)
    """Per feature, the standard deviation of its values; null where `mean` is."""
    missing_ratio: list[float]
    """Per feature, the share of the records' weight in which it was missing."""
    spikes: dict[str, int]
    """Per feature that had any, how many values the spike screen set aside; at most 100 features."""
    markers: dict[str, Marker] = Field(default_factory=dict)
    """Per feature that had one, the value that was taken to mean "no reading"; at most 100 features."""
    roles: dict[str, Role] = Field(default_factory=dict)
    """Fields that are not plain measurements, each with its role; at most 100."""
    selected_features: list[str]
    """Features that do not repeat each other, best first."""
    selected_explained: list[float] = Field(default_factory=list)
    """Beside `selected_features`: the share of all scaled variance that the picks so far reconstruct."""
    redundant: dict[str, Redundant] = Field(default_factory=dict)
    """Features of which others reconstruct at least 99% of the variance; at most 100."""
    target: Target | None = None
    """Null without --target, and until a record has that field."""
