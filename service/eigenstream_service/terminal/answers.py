"""The rankings, the selection and the axes."""

from collections.abc import Collection
from heapq import nlargest

from rich.console import Group, RenderableType
from rich.text import Text

from eigenstream_service.feed.axes import above_noise, has_axes
from eigenstream_service.feed.rankings import Ranking
from eigenstream_service.feed.results import Results
from eigenstream_service.feed.wording import copy_in_words, counted, listed
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.terminal.layout import ShareBar, headed, indented, plain, share_table

_PICKS, _COPIES = 40, 5


def ranking(
    result: ImportanceResult, ranked: Ranking, top: int, drifting: Collection[str] = ()
) -> RenderableType | None:
    """The `top` features of one of the result's rankings. Equal shares say nothing, so they get no table."""
    if not (ranked.meaningful and ranked.features):
        return None
    shares, best = ranked.shares, ranked.order()[:top]
    missing = dict(zip(result.features, result.missing_ratio, strict=True))
    # Among thousands of features even the largest share is small, and needs more digits.
    digits = 3 if shares[best[0]] < 0.02 else 1
    beside_target = "Moves together" if result.target else "Feature"
    table = share_table("#", f"Predicts {ranked.target}" if ranked.target else beside_target, "Importance")
    for place, index in enumerate(best, 1):
        name = ranked.features[index]
        notes = Text(", ").join(
            Text(note, style)
            for applies, note, style in (
                (name in drifting, "drifting", "bold red"),
                (missing.get(name, 0) >= 0.005, f"{missing.get(name, 0):.0%} missing", "yellow"),
                (name in result.spikes, counted(result.spikes.get(name, 0), "spike"), "yellow"),
            )
            if applies
        )
        bar = ShareBar(shares[index] / shares[best[0]], "cyan")
        table.add_row(str(place), plain(name), f"{shares[index]:.{digits}%}", bar, notes)
    if rest := len(shares) - len(best):
        left = max(0.0, 1 - sum(shares[index] for index in best))
        table.add_row("", plain(f"and {rest:,} more"), f"{left:.{digits}%}", style="dim")
    return table


def selection(result: ImportanceResult, ranked: Ranking) -> RenderableType | None:
    """Which features to keep and, beside what moves together, which are copies."""
    verdict = ranked.verdict()
    lines = [headed(f"{verdict}: ", listed(ranked.selected[: ranked.enough()], _PICKS))] if verdict else []
    copies = [] if ranked.target else [f"{name} {copy_in_words(copy)}" for name, copy in result.redundant.items()]
    if len(copies) > _COPIES:
        copies[_COPIES:] = [f"and {len(copies) - _COPIES:,} more that others reconstruct"]
    return Group(*lines, *(indented(plain(copy)) for copy in copies)) if lines or copies else None


def explained_variance(results: Results, top: int = 5) -> RenderableType | None:
    """The strongest axes that stand above noise, each with the features that load most on it."""
    result = results.pca
    if not (result and has_axes(result) and above_noise(result)):
        return None
    ratios = result.explained_variance_ratio[: min(top, above_noise(result))]
    table = share_table("Axis", "Led by, in all series together" if results.series else "Led by", "Variance", "In all")
    for place, (ratio, axis) in enumerate(zip(ratios, result.components, strict=False), 1):
        leaders = nlargest(2, zip(map(abs, axis), result.features, strict=True))
        names = plain(", ".join(name for _, name in leaders))
        bar = ShareBar(ratio / max(ratios), "magenta")
        table.add_row(str(place), names, f"{ratio:.1%}", bar, f"{sum(ratios[:place]):6.1%}")
    return table
