"""Plain sentences about series and joining."""

from collections import Counter
from collections.abc import Iterator, Sequence

from eigenstream_service.pipeline.series.columns import MAX_METRICS
from eigenstream_service.pipeline.series.keys import ABSENT, POOLED
from eigenstream_service.pipeline.series.view import SeriesView

_NAMED = 5
_CONTRADICTED = 0.05  # More than corrections account for.
_WHOLE_ROWS = 0.75  # Rows with a smaller share of the metrics are parts of rows. Over two partitions it is a half.


def step_warnings(views: Sequence[SeriesView]) -> Iterator[str]:
    counts = sum((Counter(view.counts) for view in views), Counter[str]())
    tables = [view.table for view in views if view.table]
    if _spread_over_partitions(views):
        yield (
            "One series' metrics are spread over partitions, and cannot be joined: metrics that land in different "
            "partitions seem unrelated. Have the producer key its messages by sender, or use one partition."
        )
    if pooled := sum(table.pooled for table in tables):
        yield (
            f"{pooled:,} records had keys past the limit of {min(table.limit for table in tables):,} series in a "
            f"partition, and are pooled as {POOLED}. Raise --max-series, or add partitions."
        )
    if tables and all(table.slots.keys() == {ABSENT} for table in tables):
        yield "No record has the field that --by names, so all are one series."
    if counts["contradicted"] > _CONTRADICTED * counts["joined"]:
        yield (
            f"{counts['contradicted']:,} readings have the series, metric and time of another, but not its value. "
            "If they come from different senders, name the field that tells those apart with --by."
        )
    if counts["late"]:
        yield f"{counts['late']:,} readings came after their rows had closed, and were left out."
    if counts["past_limit"]:
        yield (
            f"{counts['past_limit']:,} readings were of metrics past the limit of {MAX_METRICS:,}, and were left "
            "out. Choose metrics with --include or --exclude."
        )
    for timed, unit in ((True, "second"), (False, "record")):
        if names := list(dict.fromkeys(name for view in views if view.timed == timed for name in view.rates)):
            more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
            yield f"Counters, read as their rise per {unit}: {', '.join(names[:_NAMED])}{more}."


def _spread_over_partitions(views: Sequence[SeriesView]) -> bool:
    """Whether partitions share series, and make rows of them that hold only some of their metrics."""
    joining = [view for view in views if view.counts.get("rows")]
    keys = Counter(key for view in joining for key in (view.table.slots if view.table else [""]) if key != POOLED)
    if max(keys.values(), default=0) < 2:
        return False
    metrics = len({name for view in joining for name in view.metrics})
    return any(view.counts["joined"] < _WHOLE_ROWS * view.counts["rows"] * metrics for view in joining)
