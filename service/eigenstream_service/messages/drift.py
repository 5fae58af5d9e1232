"""What is published about drift."""

from pydantic import Field

from eigenstream_service.messages.base import Message


class Drift(Message):
    """The latest window of records, compared with an earlier baseline."""

    alarm: bool
    """Whether a feature was stuck or over its limit in two windows running."""
    score: float = Field(ge=0)
    """The worst feature's ratio to its limit; above 1 is over the limit."""
    features: list[str]
    """The features responsible, worst first."""
    records: int = Field(ge=0)
    """How many records the window holds."""
