"""What `analyze` prints."""

from heapq import nlargest

from rich.console import Group, RenderableType
from rich.text import Text

from eigenstream_service.feed.results import Results
from eigenstream_service.feed.wording import counted, rows
from eigenstream_service.files.results import FileResults
from eigenstream_service.messages.drift import Episode
from eigenstream_service.terminal import drift
from eigenstream_service.terminal import report as parts
from eigenstream_service.terminal.layout import headed, indented, stack
from eigenstream_service.terminal.text import printable

_EPISODES = 5


def report(name: str, found: FileResults, top: int) -> RenderableType:
    results = Results.of(found.importance, found.pca, found.keyed)
    title = Text.assemble((printable(name), "bold"), ": ", parts.summary(found.importance))
    return stack(title, parts.report(results, top, _drift(found)))


def _drift(found: FileResults) -> RenderableType:
    """The worst episodes, in the order of the file."""
    episodes = found.episodes
    if not episodes:
        return headed("Drift: ", "none" if found.pca.drift else "not judged (too few rows, or --drift off)")

    def period(episode: Episode) -> str:
        return f"{drift.by_row(episode)} ({drift.by_time(episode)})" if found.timed else drift.by_row(episode)

    worst = sorted(nlargest(_EPISODES, episodes, key=lambda episode: episode.score), key=rows)
    which = f"; the worst {len(worst)} follow, and --json has all" if len(episodes) > len(worst) else ""
    strip = indented(drift.Strip(found.drift_trace)) if found.drift_trace else None
    title = headed("Drift: ", counted(len(episodes), "episode") + which, "bold red")
    return Group(*filter(None, [title, strip, drift.episodes(worst, len(worst), period)]))
