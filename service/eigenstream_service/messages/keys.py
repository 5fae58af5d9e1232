"""What is published about one series."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from eigenstream_service.messages.base import Message
from eigenstream_service.messages.drift import Drift


class SeriesResult(Message):
    """One series, from its own records alone."""

    schema_version: Literal[1] = 1
    """The version of this format."""
    generation: int = Field(ge=0)
    """Rises with each reset."""
    key: str
    """The --by values as text, joined with `/`. It is the message's key too. `(none)` stands for a field that the
    records lack, and `(other)` pools the keys past --max-series."""
    status: Literal["ok", "warming_up", "no_structure"]
    """`warming_up`: too few records to say. `no_structure`: nothing stands above noise."""
    records: int = Field(ge=0)
    """How many records, or joined rows, the series has had."""
    last_seen: datetime | None
    """The latest time among them, or null if they have none."""
    features: list[str]
    """The features for which the series has had a value. Every vector in the message is in this order."""
    mean: list[float | None]
    """Each feature's mean. For a counter it is the mean rate, and for a category null."""
    importance: list[float]
    """Each feature's share of what moves together in this series. The shares add up to 1."""
    n_components: int = Field(default=0, ge=0)
    """How many directions stand above noise."""
    error_bound: float = Field(default=0.0, ge=0)
    """Proven bound on the spectral error of the series' scaled covariance; 0 if lossless."""
    drift: Drift | None = None
    """The series' latest records, compared with its baseline. Null until it has one, and under --drift off."""
