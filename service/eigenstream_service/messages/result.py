"""What the importance and PCA messages share."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from eigenstream_service.messages.base import Message


class Result(Message):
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
    filtered: int = Field(default=0, ge=0)
    """How many records --where left out."""
    dead_letters: dict[str, int]
    """Per reason, how many messages were refused."""
    features: list[str]
    """Feature names. Every vector in the message is in this order."""
    ignored: dict[str, str]
    """Fields that were left out, each with its reason; at most 100."""
    ignored_count: int = Field(default=0, ge=0)
    """How many fields were left out in all."""
    warnings: list[str]
    """Plain sentences about what limits the result."""
    sketch_size: int = Field(ge=0)
    """How many directions the sketch keeps."""
    error_bound: float = Field(ge=0)
    """Proven bound on the spectral error of the scaled covariance behind the result; 0 if lossless."""
