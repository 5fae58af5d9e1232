"""What `analyze` prints."""

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

from eigenstream_service.feed.notices import status_notice
from eigenstream_service.files.analysis import Analysis
from eigenstream_service.files.drift import DriftLog, Window
from eigenstream_service.terminal import report as parts
from eigenstream_service.terminal.text import printable

_EPISODES, _NAMES, _STRIP_WIDTH = 10, 4, 72
# The scores at which the strip rises a step. The limit, 1, is half way up.
_STEPS = (0.25, 0.5, 0.75, 1, 2, 4, 16)


def report(name: str, analysis: Analysis, top: int) -> RenderableType:
    importance, pca = analysis.importance, analysis.pca
    return parts.stack(
        Text.assemble((printable(name), "bold"), ": ", parts.summary(importance)),
        parts.notice(status_notice(importance)),
        parts.ranking(importance, top),
        parts.selection(importance),
        parts.explained_variance(pca),
        _drift(analysis.drift),
        parts.ignored(importance.ignored),
        parts.warnings(importance.warnings),
    )


def _drift(log: DriftLog) -> RenderableType:
    if not log.windows:
        return Text.assemble(("Drift: ", "bold"), ("too few rows to set a baseline and test against it", "dim"))
    span = f"rows {log.windows[0].first_row:,} to {log.windows[-1].last_row:,}"
    if not log.episodes:
        return Text.assemble(("Drift: ", "bold"), f"none in {span}")
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in ("From row", "To row", "Alarm at", "Peak"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("Features, worst first")
    for episode in log.episodes[:_EPISODES]:
        names = Text(printable(", ".join(episode.features[:_NAMES])))
        if len(episode.features) > _NAMES:
            names.append(f" +{len(episode.features) - _NAMES:,}", "dim")
        rows = (f"{episode.first_row:,}", f"{episode.last_row:,}", f"{episode.alarm_row:,}")
        table.add_row(*rows, f"{episode.score:,.1f}x", names)
    if len(log.episodes) > _EPISODES:
        table.add_row("", "", "", "", f"and {len(log.episodes) - _EPISODES:,} later; see --json", style="dim")
    title = Text.assemble(("Drift: ", "bold red"), f"{parts.counted(len(log.episodes), 'episode')} in {span}")
    return Group(title, _Strip(log.windows), table)


class _Strip:
    """The drift score along the file, red where it is over the limit."""

    def __init__(self, windows: list[Window]) -> None:
        self._windows = windows

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width, marks = min(_STRIP_WIDTH, options.max_width), "_.-=+*#@" if options.ascii_only else "▁▂▃▄▅▆▇█"
        first, last = self._windows[0].first_row, self._windows[-1].last_row
        scores = [0.0] * width
        for window in self._windows:
            left, right = ((row - first) * width // (last - first + 1) for row in (window.first_row, window.last_row))
            for column in range(left, right + 1):
                scores[column] = max(scores[column], window.score)
        yield Text.assemble(
            *((marks[sum(score > step for step in _STEPS)], "red" if score > 1 else "green") for score in scores)
        )
