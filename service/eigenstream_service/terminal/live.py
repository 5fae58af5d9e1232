"""A report that redraws itself in place, cut to the terminal's height."""

import threading
import time
from collections.abc import Callable, Sequence

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text

from eigenstream_service.feed.feed import Feed
from eigenstream_service.feed.follower import Follower
from eigenstream_service.feed.notices import forbidden_notices, result_notices, state_notice
from eigenstream_service.feed.rankings import rankings
from eigenstream_service.feed.wording import span
from eigenstream_service.terminal import answers, drift, fields, report
from eigenstream_service.terminal.layout import notice, stack

_STYLES = {"live": "green", "stale": "yellow", "unreadable": "yellow", "empty": "yellow", "disconnected": "red"}
_FEWEST_ROWS = 6
# Redraws come at least each second, for the age and the lag, and at most a few times a second, whatever arrives.
_REDRAW_SECONDS = (0.25, 1)


def show_live(
    console: Console,
    follower: Follower,
    topic: str,
    stopping: threading.Event,
    preface: Callable[[], Sequence[Text]] = tuple,
    top: int | None = None,
) -> None:
    drawn_at, news = 0.0, True
    with Live(console=console, auto_refresh=False, vertical_overflow="crop") as live:
        while not stopping.is_set():
            if time.monotonic() - drawn_at >= _REDRAW_SECONDS[not news]:
                heading = Group(*preface(), headline(follower.feed, topic, time.time()))
                live.update(screen(console, follower.feed, time.time(), heading, top), refresh=True)
                drawn_at, news = time.monotonic(), False
            news |= bool(follower.step())


def headline(feed: Feed, topic: str, now: float) -> Text:
    state, rate = feed.state(now), feed.throughput(now)
    facts = []
    if feed.results.importance and state != "live":
        facts.append(f"last result {span(round(feed.age(now)))} ago")
    if rate is not None:
        facts.append(f"{rate:,.{0 if rate >= 10 or not rate else 1}f} records/s")
    if feed.lag is not None:
        facts.append(f"lag {feed.lag:,}")
    return Text.assemble((topic, "bold"), "  ", (state, _STYLES.get(state, "dim")), "  ", ", ".join(facts))


def troubles(feed: Feed, now: float) -> list[Text | None]:
    return [notice(each) for each in (state_notice(feed, now), *forbidden_notices(feed))]


def screen(console: Console, feed: Feed, now: float, heading: RenderableType, top: int | None = None) -> RenderableType:
    """The ranking takes the lines that the rest leaves. In a small terminal, the least urgent parts go."""
    results = feed.results
    if (result := results.importance) is None:
        return stack(heading, *troubles(feed, now))
    ranked, alarm = rankings(result)[0], results.alarm()
    above = stack(Group(heading, report.summary(result)), *troubles(feed, now), *map(notice, result_notices(result)))
    # Of each group, the first that fits is shown.
    below = [
        (report.recent_drift(results, 1), drift.standing(results)),
        (answers.selection(result, ranked),),
        (fields.warnings(result),),
        (drift.series(results, 3),),
        (answers.explained_variance(results, top=4),),
        (fields.dead_letters(result),),
        (fields.fields(result),),
    ]
    # The ranking's own heading, its last line, the blank line above it and the cursor's line.
    spare = console.height - 4 - _height(console, above)
    needed = (top or min(_FEWEST_ROWS, len(ranked.features))) if ranked.meaningful else 0
    kept = []
    for choices in below:
        for part in filter(None, choices):
            if spare - (lines := _height(console, part) + 1) >= needed:
                kept.append(part)
                spare -= lines
                break

    def table(rows: int) -> RenderableType | None:
        return answers.ranking(result, ranked, rows, alarm.features if alarm else ())

    rows = top or max(1, spare)
    # A long name takes more than one line.
    while not top and rows > 1 and (excess := _height(console, table(rows) or "") - 2 - spare) > 0:
        rows = max(rows // 2, rows - excess)
    return stack(above, table(rows), *kept)


def _height(console: Console, part: RenderableType) -> int:
    return len(console.render_lines(part, pad=False))
