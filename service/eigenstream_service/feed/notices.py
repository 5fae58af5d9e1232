"""What each state means and what to do about it, in the words that every view uses."""

from typing import NamedTuple

from eigenstream_service.feed.feed import Feed
from eigenstream_service.feed.fields import nothing_usable
from eigenstream_service.feed.wording import counted, span
from eigenstream_service.messages.base import Message
from eigenstream_service.messages.drift import Episode
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.messages.keys import SeriesResult


class Notice(NamedTuple):
    """Something that the reader should know before looking at any number."""

    kind: str
    title: str
    meaning: str
    advice: str


def result_notices(result: ImportanceResult) -> list[Notice]:
    return [notice for notice in (_target_notice(result), _status_notice(result)) if notice]


def _empty_notice(result: ImportanceResult) -> Notice:
    if refused := sum(result.dead_letters.values()):
        commonest = max(result.dead_letters, key=result.dead_letters.__getitem__).replace("_", " ")
        meaning = f"Nothing can be ranked: {counted(refused, 'message')} refused, mostly as {commonest}."
    elif result.filtered and not result.records:
        meaning = f"Nothing can be ranked: --where left out {counted(result.filtered, 'record')}."
    else:
        meaning = "Nothing can be ranked: no field is a measurement."
    advice = "`eigenstream check` shows how each field is read, and --include brings back one that was left out."
    return Notice("empty", "No usable records", meaning, advice)


def _target_notice(result: ImportanceResult) -> Notice | None:
    target = result.target
    if target is None or target.status == "ok" or nothing_usable(result):
        return None
    if target.status == "warming_up":
        meaning = f"Only {counted(target.records, 'record')} had it, which is too few to rank the features by."
        return Notice(target.status, f"Too little of {target.name}", meaning, "Send more records that hold it.")
    return Notice(
        target.status,
        f"Nothing predicts {target.name}",
        "No feature does better than chance.",
        "The model is linear. More records may reveal a weak effect.",
    )


def _status_notice(result: ImportanceResult) -> Notice | None:
    """Why a result has no ranking."""
    if nothing_usable(result):
        return _empty_notice(result)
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


def forbidden_notices(feed: Feed) -> list[Notice]:
    """A topic that this stream has no use for is not missed."""
    result, pca = feed.results.importance, feed.results.pca
    used: dict[type[Message], bool] = {
        Episode: bool(pca and pca.drift),
        SeriesResult: bool(result and any(each.role == "series" for each in result.roles.values())),
    }
    return [
        Notice("forbidden", f"Cannot read {topic}", "Its results are missing here:", f"{why}.")
        for topic, (kind, why) in feed.forbidden.items()
        if used.get(kind, True)
    ]


def state_notice(feed: Feed, now: float) -> Notice | None:
    """Why the results are absent or may be out of date."""
    match state := feed.state(now):
        case "disconnected":
            return Notice(
                state,
                "Disconnected from Kafka",
                f"The results cannot be read, so what is shown may be old: {feed.outage}.",
                "Check the brokers and the client's ACLs. This view reconnects by itself.",
            )
        case "unreadable":
            return Notice(
                state,
                "Unreadable result",
                f"The last message on {min(feed.unreadable)} is not a result that this release can read.",
                "Use the publisher's release here too, or stop whatever else writes to that topic.",
            )
        case "waiting" if feed.lag == 0:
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
            waiting = "records may be" if feed.lag is None else f"{feed.lag:,} more messages are"
            return Notice(
                state,
                "Stale",
                f"The last result is {span(feed.age(now))} old, and {waiting} waiting.",
                "Check /readyz and the log of each replica, first the one that owns partition 0.",
            )
    return None
