"""`eigenstream watch`: a topic's results, live in a terminal or as JSON lines in a pipe."""

import json
import sys
import threading
import time
from contextlib import closing, suppress

from rich.console import Console

from eigenstream_service.feed.board import Board
from eigenstream_service.feed.follower import Follower
from eigenstream_service.feed.notices import state_notice
from eigenstream_service.kafka import Cluster
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.messages.pca import PcaResult
from eigenstream_service.settings.viewing import WatchSettings
from eigenstream_service.terminal import report
from eigenstream_service.terminal.live import headline, show_live


def execute(settings: WatchSettings) -> int:
    console = Console()
    as_json = settings.as_json or settings.pca or not console.is_terminal
    with (
        suppress(KeyboardInterrupt),
        Cluster.connect(settings) as cluster,
        closing(Follower(cluster, settings)) as follower,
    ):
        # Results may be yet to come, but with no input either, the name is most likely mistyped.
        if cluster.describe(settings.importance_topic) is None:
            cluster.require(settings.topic)
        if as_json:
            _print_lines(follower, settings)
        elif settings.once:
            _print_report(console, follower, settings)
        else:
            show_live(console, follower, settings.topic, threading.Event(), top=settings.top)
    return 0


def _print_lines(follower: Follower, settings: WatchSettings) -> None:
    kind, told = PcaResult if settings.pca else ImportanceResult, None
    while True:
        for result in follower.step():
            if isinstance(result, kind):
                # Escaped to ASCII, so that a name cannot drive a terminal at the end of the pipe.
                print(json.dumps(result.model_dump(mode="json"), separators=(",", ":")), flush=True)
                if settings.once:
                    return
        told = _tell_trouble(follower.board, told)


def _print_report(console: Console, follower: Follower, settings: WatchSettings) -> None:
    board, told = follower.board, None
    while board.importance is None:
        told = _tell_trouble(board, told)
        follower.step()
    trouble = report.notice(state_notice(board, time.time()))
    body = report.report(board.importance, board.pca, settings.top or 20)
    console.print(report.stack(headline(board, settings.topic, time.time()), trouble, body))


def _tell_trouble(board: Board, told: str | None) -> str | None:
    """Say on standard error why nothing comes, once for each kind of trouble."""
    notice = state_notice(board, time.time())
    if notice and notice.kind != told:
        print(report.notice(notice), file=sys.stderr)
    return notice.kind if notice else None
