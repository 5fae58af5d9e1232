"""A board that redraws itself in place, cut to the terminal's height."""

import threading
import time
from collections.abc import Callable, Sequence

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from eigenstream_service.feed.board import Board
from eigenstream_service.feed.follower import Follower
from eigenstream_service.feed.notices import span, state_notice, status_notice
from eigenstream_service.terminal import report

_STYLES = {"live": "green", "stale": "yellow", "unreadable": "yellow", "disconnected": "red"}
_FEWEST_ROWS = 8
_REDRAW_SECONDS = 1


def show_live(
    console: Console,
    follower: Follower,
    topic: str,
    stopping: threading.Event,
    preface: Callable[[], Sequence[Text]] = tuple,
    top: int | None = None,
) -> None:
    drawn_at = 0.0
    with Live(console=console, auto_refresh=False, vertical_overflow="crop") as live:
        news = True
        while not stopping.is_set():
            if news or time.monotonic() - drawn_at >= _REDRAW_SECONDS:
                heading = Group(*preface(), headline(follower.board, topic, time.time()))
                live.update(screen(console, follower.board, time.time(), heading, top), refresh=True)
                drawn_at = time.monotonic()
            news = bool(follower.step())


def headline(board: Board, topic: str, now: float) -> Text:
    state, rate = board.state(now), board.throughput(now)
    facts = []
    if board.importance and state != "live":
        facts.append(f"last result {span(board.age(now))} ago")
    if rate is not None:
        facts.append(f"{rate:,.{0 if rate >= 10 or not rate else 1}f} records/s")
    if board.lag is not None:
        facts.append(f"lag {board.lag:,}")
    return Text.assemble((topic, "bold"), "  ", (state, _STYLES.get(state, "dim")), "  ", ", ".join(facts))


def screen(
    console: Console, board: Board, now: float, heading: RenderableType, top: int | None = None
) -> RenderableType:
    """The ranking takes the lines that the rest leaves. In a small terminal, the least urgent parts go."""
    result, pca, trouble = board.importance, board.pca, report.notice(state_notice(board, now))
    if result is None:
        return report.stack(heading, trouble)
    window = pca.drift if pca else None
    above = report.stack(Group(heading, report.summary(result)), trouble, report.notice(status_notice(result)))
    below = [
        report.drift(window) if window else None,
        report.warnings(result.warnings),
        report.explained_variance(pca, top=4) if pca else None,
        report.selection(result),
        report.dead_letters(result),
        report.ignored(result.ignored),
    ]
    # The ranking's own heading, its last line, the blank lines round it and the cursor's line.
    spare = console.height - 4 - _height(console, above)
    needed = (top or min(_FEWEST_ROWS, len(result.features))) if result.status == "ok" else 0
    kept = []
    for part in filter(None, below):
        if spare - (lines := _height(console, part) + 1) >= needed:
            kept.append(part)
            spare -= lines
    drifting = window.features if window and window.alarm else ()
    return report.stack(above, report.ranking(result, top or max(1, spare), drifting), *kept)


def _height(console: Console, part: RenderableType) -> int:
    return len(console.render_lines(part, pad=False))
