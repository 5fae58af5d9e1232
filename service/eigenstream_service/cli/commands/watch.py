"""`eigenstream watch`: a topic's results, live in a terminal or as JSON lines in a pipe."""

import json
import sys
import threading
import time
from contextlib import closing, suppress

from rich.console import Console, Group

from eigenstream_service.feed.feed import Feed
from eigenstream_service.feed.follower import Follower
from eigenstream_service.feed.notices import state_notice
from eigenstream_service.kafka import Cluster
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.messages.pca import PcaResult
from eigenstream_service.messages.result import Result
from eigenstream_service.settings.viewing import WatchSettings
from eigenstream_service.terminal.layout import notice, stack
from eigenstream_service.terminal.live import headline, show_live, troubles
from eigenstream_service.terminal.report import report, summary


def execute(settings: WatchSettings) -> int:
    console = Console()
    as_json = settings.as_json or settings.pca or not console.is_terminal
    kind = PcaResult if settings.pca else ImportanceResult
    with (
        suppress(KeyboardInterrupt),
        Cluster.connect(settings) as cluster,
        closing(Follower(cluster, settings, only=(kind, ImportanceResult) if as_json else ())) as follower,
    ):
        # Results may be yet to come, but with no input either, the name is most likely mistyped.
        if cluster.describe(settings.importance_topic) is None:
            cluster.require(settings.topic)
        if as_json:
            _print_lines(follower, kind, settings.once)
        elif settings.once:
            _print_report(console, follower, settings)
        else:
            show_live(console, follower, settings.topic, threading.Event(), top=settings.top)
    return 0


def _print_lines(follower: Follower, kind: type[Result], once: bool) -> None:
    told = None
    while True:
        for result in follower.step():
            if isinstance(result, kind):
                # Escaped to ASCII, so that a name cannot drive a terminal at the end of the pipe.
                print(json.dumps(result.model_dump(mode="json"), separators=(",", ":")), flush=True)
                if once:
                    return
        told = _tell_trouble(follower.feed, told)


def _print_report(console: Console, follower: Follower, settings: WatchSettings) -> None:
    feed, told = follower.feed, None
    while not feed.loaded or feed.results.importance is None:
        told = _tell_trouble(feed, told)
        follower.step()
    heading = Group(headline(feed, settings.topic, time.time()), summary(feed.results.importance))
    console.print(stack(heading, *troubles(feed, time.time()), report(feed.results, settings.top or 20)))


def _tell_trouble(feed: Feed, told: str | None) -> str | None:
    """Say on standard error why nothing comes, once for each kind of trouble."""
    trouble = state_notice(feed, time.time())
    if trouble and trouble.kind != told:
        print(notice(trouble), file=sys.stderr)
    return trouble.kind if trouble else None
