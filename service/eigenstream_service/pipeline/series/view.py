"""What analyses read of the series step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from eigenstream_service.pipeline.series.table import SeriesTable


@dataclass(frozen=True)
class SeriesView:
    """One partition, as if its stream ended here.

    Attributes:
        table: None if the rows are joined, but not told apart into series.
        rates: The counters, whose columns hold rates: per second if `timed`, and else per record.
        ignored: The fields and metrics that have no column, each with the reason.
        counts: As in `JoinState`.
        metrics: The joined columns.
    """

    table: SeriesTable | None
    rates: Sequence[str]
    timed: bool
    ignored: Mapping[str, str]
    counts: Mapping[str, int]
    metrics: Sequence[str]
