"""The parts of a report, as rich renderables."""

from collections.abc import Iterable, Mapping
from heapq import nlargest

from rich.bar import Bar
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from eigenstream_service.feed.notices import Notice, status_notice
from eigenstream_service.messages.drift import Drift
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.messages.pca import PcaResult
from eigenstream_service.terminal.text import printable

_BAR_WIDTH = 28
_NAME_WIDTH = 40


def report(importance: ImportanceResult, pca: PcaResult | None = None, top: int = 20) -> RenderableType:
    """Everything that both results have to say, with the `top` most important features."""
    return stack(
        summary(importance),
        notice(status_notice(importance)),
        ranking(importance, top),
        selection(importance),
        explained_variance(pca) if pca else None,
        drift(pca.drift) if pca and pca.drift else None,
        dead_letters(importance),
        ignored(importance.ignored),
        warnings(importance.warnings),
    )


def stack(*parts: RenderableType | None) -> RenderableType:
    """The parts that have something to show, with a blank line between them."""
    return Group(*[line for part in parts if part for line in (Text(), part)][1:])


def summary(result: ImportanceResult) -> Text:
    facts = [counted(result.records, "record"), counted(len(result.features), "feature")]
    if result.status == "ok":
        facts.append(f"ranked on {counted(result.n_components, 'direction')}")
    if result.error_bound:
        facts.append(f"error bound {result.error_bound:.3g}")
    if refused := sum(result.dead_letters.values()):
        facts.append(f"{refused:,} refused")
    return Text(", ".join(facts))


def notice(message: Notice | None) -> Text | None:
    if message is None:
        return None
    return Text.assemble((f"{message.title}. ", "bold yellow"), printable(f"{message.meaning} {message.advice}"))


def ranking(result: ImportanceResult, top: int = 20, drifting: Iterable[str] = ()) -> RenderableType | None:
    """The most important features. Equal shares say nothing, so only status `ok` has a ranking."""
    if result.status != "ok" or not result.features:
        return None
    shares, drifted = result.importance, set(drifting)
    best = nlargest(top, range(len(shares)), key=shares.__getitem__)
    # Among thousands of features even the largest share is small, and needs more digits.
    digits = 3 if shares[best[0]] < 0.02 else 1
    table = _table("#", "Feature", "Importance", "", "")
    for place, index in enumerate(best, 1):
        name, missing = result.features[index], result.missing_ratio[index]
        notes = Text(", ").join(
            Text(note, style)
            for applies, note, style in (
                (name in drifted, "drifting", "bold red"),
                (missing >= 0.005, f"{missing:.0%} missing", "yellow"),
                (name in result.spikes, counted(result.spikes.get(name, 0), "spike"), "yellow"),
            )
            if applies
        )
        bar = _ShareBar(shares[index] / shares[best[0]], "cyan")
        table.add_row(str(place), _name(name), f"{shares[index]:.{digits}%}", bar, notes)
    if rest := len(shares) - len(best):
        left = max(0.0, 1 - sum(shares[index] for index in best))
        table.add_row("", _name(f"and {rest:,} more"), f"{left:.{digits}%}", style="dim")
    return table


def selection(result: ImportanceResult) -> Text | None:
    if result.status != "ok":
        return None
    return Text.assemble(("Selected, without repeats: ", "bold"), _listed(result.selected_features))


def explained_variance(result: PcaResult, top: int = 5) -> RenderableType | None:
    """The strongest axes, each with the features that load most on it."""
    ratios = result.explained_variance_ratio[:top]
    if not any(ratios):
        return None
    table = _table("Axis", "Led by", "Variance", "", "In all")
    for place, (ratio, axis) in enumerate(zip(ratios, result.components, strict=False), 1):
        leaders = nlargest(2, zip(map(abs, axis), result.features, strict=True))
        names = _name(", ".join(name for _, name in leaders))
        bar = _ShareBar(ratio / max(ratios), "magenta")
        table.add_row(str(place), names, f"{ratio:.1%}", bar, f"{sum(ratios[:place]):6.1%}")
    return table


def drift(window: Drift) -> Text:
    detail = f"score {window.score:.2f} over the last {counted(window.records, 'record')}"
    if window.alarm:
        return Text.assemble(("Drift alarm: ", "bold red"), f"{_listed(window.features[:10])} ({detail})")
    if window.score > 1:
        return Text.assemble(("Drift: ", "bold"), f"over the limit once; an alarm takes two windows ({detail})")
    return Text.assemble(("Drift: ", "bold"), f"none ({detail}; the limit is 1)")


def dead_letters(result: ImportanceResult) -> Text | None:
    counts = [f"{count:,} {reason}" for reason, count in result.dead_letters.items() if count]
    return Text.assemble(("Refused: ", "bold"), _listed(counts)) if counts else None


def ignored(fields: Mapping[str, str]) -> RenderableType | None:
    by_reason: dict[str, list[str]] = {}
    for name, reason in fields.items():
        by_reason.setdefault(reason, []).append(name)
    return section("Ignored", [f"{', '.join(names)}: {why}" for why, names in by_reason.items()])


def warnings(sentences: Iterable[str]) -> RenderableType | None:
    return section("Warnings", list(sentences), "bold yellow")


def section(title: str, lines: list[str], style: str = "bold") -> RenderableType | None:
    if not lines:
        return None
    return Group(Text(title, style), *(Padding(Text(printable(line)), (0, 0, 0, 2), expand=False) for line in lines))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class _ShareBar:
    """A bar of block characters, or of # where the output's encoding has none."""

    def __init__(self, share: float, color: str) -> None:
        self._share, self._color = share, color

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if options.ascii_only:
            yield Text("#" * round(self._share * options.max_width), self._color)
        else:
            yield Bar(1, 0, self._share, color=self._color)


def _table(place: str, name: str, share: str, bar: str, notes: str) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column(place, justify="right", style="dim", min_width=4, no_wrap=True)
    # Names and bars are the columns that may wrap, so they give way in a narrow terminal, not the numbers.
    table.add_column(name, max_width=_NAME_WIDTH)
    table.add_column(share, justify="right", min_width=10, no_wrap=True)
    table.add_column(bar, max_width=_BAR_WIDTH)
    table.add_column(notes, no_wrap=True)
    return table


def _name(name: str) -> Text:
    return Text(printable(name), no_wrap=True, overflow="ellipsis")


def _listed(names: Iterable[str]) -> str:
    return printable(", ".join(names))
