"""The message on `<prefix>.importance`."""

from pydantic import Field

from eigenstream_service.messages.result import Result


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
