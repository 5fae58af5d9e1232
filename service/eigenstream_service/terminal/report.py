"""A whole report: what was read, what matters, what changed and what did not count."""

from rich.console import Group, RenderableType
from rich.text import Text

from eigenstream_service.feed.notices import result_notices
from eigenstream_service.feed.rankings import rankings
from eigenstream_service.feed.results import Results
from eigenstream_service.feed.wording import counted
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.terminal import answers, drift, fields
from eigenstream_service.terminal.layout import notice, stack

# Beside a target's ranking, what moves together is the lesser answer.
_SECOND_RANKING_ROWS = 5


def report(results: Results, top: int = 20, about_drift: RenderableType | None = None) -> RenderableType:
    """All but the `summary`, with the `top` most important features. `about_drift` stands in for `recent_drift`."""
    if (result := results.importance) is None:
        return stack()
    alarm, ranked = results.alarm(), []
    for ranking, rows in zip(rankings(result), (top, min(top, _SECOND_RANKING_ROWS)), strict=False):
        ranked += [answers.ranking(result, ranking, rows, alarm.features if alarm else ())]
        ranked += [answers.selection(result, ranking)]
    return stack(
        *map(notice, result_notices(result)),
        *ranked,
        answers.explained_variance(results),
        about_drift or recent_drift(results, 5),
        drift.series(results),
        fields.fields(result),
        fields.dead_letters(result),
        fields.warnings(result),
    )


def summary(result: ImportanceResult) -> Text:
    facts = [counted(result.records, "record"), counted(len(result.features), "feature")]
    if result.status == "ok":
        facts.append(f"ranked on {counted(result.n_components, 'direction')}")
    if result.error_bound:
        facts.append(f"error bound {result.error_bound:.3g}")
    if result.filtered:
        facts.append(f"{result.filtered:,} filtered out")
    if refused := sum(result.dead_letters.values()):
        facts.append(f"{refused:,} refused")
    return Text(", ".join(facts))


def recent_drift(results: Results, most: int) -> RenderableType | None:
    """How a topic stands now, and its open or latest episodes."""
    listed = results.listed_episodes()
    parts = [part for part in (drift.standing(results), drift.episodes(listed[:most], len(listed))) if part]
    return Group(*parts) if parts else None
