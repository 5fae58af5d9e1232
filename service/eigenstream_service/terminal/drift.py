"""Drift episodes, each with what changed, and the series that are worst off."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

from eigenstream_service.feed import wording
from eigenstream_service.feed.results import Results
from eigenstream_service.feed.series import worst_first
from eigenstream_service.feed.wording import counted, listed
from eigenstream_service.messages.drift import Episode
from eigenstream_service.terminal.layout import headed, indented, labelled, plain

_STYLES = {"open": "bold red", "recovered": "green", "accepted": "yellow"}
_STRIP_WIDTH = 72
# The scores at which the strip's next taller mark begins: two below the limit, then doubling.
_STRIP_STEPS = (0.5, 1, 2, 4, 8, 16, 32)


def standing(results: Results) -> Text | None:
    """One line on how a topic stands now."""
    if alarm := results.alarm():
        where = f" in {listed(alarm.keys, 3)}" if alarm.keys else ""
        since = _moment(datetime.fromtimestamp(alarm.since, UTC))
        what = f": {listed(alarm.features, 6)}" if alarm.features else ""
        return headed(f"Drift alarm{where}", f" since {since} UTC{what}", "bold red")
    if not (results.pca and (drift := results.pca.drift)):
        return None
    verdict = "over the limit, but no episode is open" if drift.score > 1 else "none now"
    return headed("Drift: ", f"{verdict} (score {drift.score:.2f}; the limit is 1)")


def by_time(episode: Episode) -> str:
    started = _moment(episode.started)
    if episode.ended is None:
        return f"since {started} UTC"
    ended = _moment(episode.ended).removeprefix(started.split()[0]).strip()
    return f"{started} to {ended} UTC"


def by_row(episode: Episode) -> str:
    return "rows {:,} to {:,}, found at {:,}".format(*wording.rows(episode))


def episodes(
    shown: Sequence[Episode], total: int, period: Callable[[Episode], str] = by_time, changes: int = 3
) -> RenderableType | None:
    """A line for each episode, and under it the worst of its changes."""
    parts: list[RenderableType] = []
    for episode in shown:
        where = "" if episode.key is None else f"{episode.key}, "
        title = f"{where}{period(episode)}, score {wording.number(episode.score, 2)}: "
        parts.append(Text.assemble(plain(title), (episode.outcome, _STYLES[episode.outcome])))
        rows = [(wording.change_subject(each), wording.change_in_words(each)) for each in episode.changes[:changes]]
        told = {change.feature for change in episode.changes[:changes]}
        if others := [name for name in episode.features if name not in told]:
            rows.append(("also", listed(others, 5)))
        parts.append(labelled(rows))
    if total > len(shown):
        parts.append(Text(f"and {counted(total - len(shown), 'more episode')}", "dim"))
    return indented(Group(*parts)) if parts else None


def series(results: Results, top: int = 5) -> RenderableType | None:
    if not results.series:
        return None
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column(f"{len(results.series):,} series, worst first")
    for heading in ("Records", "Drift"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("Led by")
    for each in worst_first(results.series.values())[:top]:
        score = Text("" if each.score is None else f"{each.score:,.2f}", "bold red" if each.alarm else "")
        leaders = plain(", ".join(each.features[:2])) if each.leader else Text(each.status.replace("_", " "), "dim")
        table.add_row(plain(each.key), f"{each.records:,}", score, leaders)
    if len(results.series) > top:
        table.add_row(f"and {len(results.series) - top:,} more", style="dim")
    return table


class Strip:
    """The drift score along a file, red where it is over the limit.

    Args:
        trace: The first offset, last offset and worst score of successive stretches.
    """

    def __init__(self, trace: Sequence[tuple[int, int, float]]) -> None:
        self._trace = trace

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width, marks = min(_STRIP_WIDTH, options.max_width), "_.-=+*#@" if options.ascii_only else "▁▂▃▄▅▆▇█"
        rows, scores = max(last for _, last, _ in self._trace) + 1, [0.0] * width
        for first, last, score in self._trace:
            for column in range(first * width // rows, last * width // rows + 1):
                scores[column] = max(scores[column], score)
        heights = (sum(score > step for step in _STRIP_STEPS) for score in scores)
        yield Text.assemble(*((marks[height], "red" if height > 1 else "green") for height in heights))


def _moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S}"
