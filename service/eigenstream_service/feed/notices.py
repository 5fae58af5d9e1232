"""What each state means and what to do about it, in the words that every view uses."""

from typing import NamedTuple

from eigenstream_service.feed.board import Board
from eigenstream_service.messages.importance import ImportanceResult


class Notice(NamedTuple):
    kind: str
    title: str
    meaning: str
    advice: str


def status_notice(result: ImportanceResult) -> Notice | None:
    """Why a result has no ranking."""
    if result.status == "warming_up":
        return Notice(
            result.status,
            "Warming up",
            "There are too few records to rank the features, so they share equally.",
            "The ranking appears at 10 effective records: send more, or lengthen --half-life if it is set.",
        )
    if result.status == "no_structure":
        return Notice(
            result.status,
            "No structure",
            "The features move together no more than noise would, so they share equally.",
            "More records may reveal a weak pattern. To rank by spread instead, use --scaling center.",
        )
    return None


def state_notice(board: Board, now: float) -> Notice | None:
    """Why the results are absent or may be out of date."""
    match state := board.state(now):
        case "disconnected":
            return Notice(
                state,
                "Disconnected from Kafka",
                f"The results cannot be read, so what is shown may be old: {board.outage}.",
                "Check the brokers and the client's ACLs. This view reconnects by itself.",
            )
        case "unreadable":
            return Notice(
                state,
                "Unreadable result",
                f"The last message on {min(board.unreadable)} is not a result that this release can read.",
                "Use the publisher's release here too, or stop whatever else writes to that topic.",
            )
        case "waiting" if board.lag == 0:
            return Notice(
                state,
                "No results yet",
                "The input topic is empty.",
                "Send it some records. The first result follows within a second or so.",
            )
        case "waiting":
            return Notice(
                state,
                "No results yet",
                "Nothing has been published for this topic.",
                "If that lasts, see that `eigenstream run` is up and uses the same --output-prefix.",
            )
        case "stale":
            waiting = "records may be" if board.lag is None else f"{board.lag:,} more messages are"
            return Notice(
                state,
                "Stale",
                f"The last result is {span(board.age(now))} old, and {waiting} waiting.",
                "Check /readyz and the log of each replica, first the one that owns partition 0.",
            )
    return None


def span(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{seconds:.0f} s"
