"""The one JSON document that the page draws.

A live page asks for it each second, and is sent only the parts that it lacks and the details that it has open. A
paused page and a saved one hold the whole document, and ask for nothing.
"""

import base64
import hashlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import msgspec

from eigenstream_service.feed.feed import Feed
from eigenstream_service.feed.history import ShareHistory, rates
from eigenstream_service.feed.notices import Notice, forbidden_notices, result_notices, state_notice
from eigenstream_service.feed.results import Results
from eigenstream_service.feed.wording import span
from eigenstream_service.messages.base import MAX_LISTED, Message
from eigenstream_service.messages.drift import Episode
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.messages.keys import SeriesResult
from eigenstream_service.messages.pca import PcaResult
from eigenstream_service.web import parts
from eigenstream_service.web.downloads import DOWNLOADS
from eigenstream_service.web.parts import Json

T = TypeVar("T")


@dataclass(frozen=True)
class Wanted:
    """What a page asks for.

    Attributes:
        have: The versions of the parts that it holds.
        charted, episodes, series: The features whose history it draws, and the details that it has open.
        whole: Every history, detail and download instead.
    """

    have: Collection[str] = ()
    charted: Sequence[str] = ()
    episodes: Sequence[str] = ()
    series: Sequence[str] = ()
    whole: bool = False

    def among(self, known: Mapping[str, T], keys: Iterable[str]) -> dict[str, T]:
        return dict(known) if self.whole else {key: known[key] for key in keys if key in known}


def _encoded(part: Callable[[Results], object], results: Results) -> tuple[str, msgspec.Raw]:
    """A part's version is a hash of its content, so it means the same to every replica."""
    content = msgspec.json.encode(part(results))
    return hashlib.sha256(part.__name__.encode() + content).hexdigest()[:16], msgspec.Raw(content)


_PARTS: dict[str, tuple[type[Message], Callable[[Results], tuple[str, msgspec.Raw]]]] = {
    part.__name__: (kind, partial(_encoded, part))
    for kind, part in (
        (ImportanceResult, parts.importance),
        (PcaResult, parts.pca),
        (Episode, parts.episodes),
        (SeriesResult, parts.series),
    )
}


def live_view(feed: Feed, wanted: Wanted, now: float) -> Json:
    """NaN stands for a gap in a chart, and is encoded as null."""
    notices = [*filter(None, [state_notice(feed, now)]), *forbidden_notices(feed)]
    status = {"state": feed.state(now), "age": span(round(feed.age(now)))}
    # While the topics' past is being read, the latest result so far is an old one.
    if not feed.loaded:
        return status | {"notices": [notice._asdict() for notice in notices]}
    results = feed.results
    flow = {
        "rate": feed.throughput(now),
        "rates": (list(results.records.times), parts.rounded(rates(results.records), 2)),
        "lag": feed.lag,
        "lags": (list(feed.lags.times), list(feed.lags.values)),
    }
    scores = list(results.drift_scores.times), list(results.drift_scores.values)
    return status | results_view(results, wanted, notices) | {"flow": flow, "scores": scores}


def results_view(results: Results, wanted: Wanted, notices: Sequence[Notice] = ()) -> Json:
    """What a topic's page and a file's have in common."""
    encoded = {name: results.cached(kind, encode) for name, (kind, encode) in _PARTS.items()}
    episodes, series = wanted.among(results.episodes, wanted.episodes), wanted.among(results.series, wanted.series)
    about_result = result_notices(results.importance) if results.importance else []
    alarm = results.alarm()
    return {
        "notices": [notice._asdict() for notice in (*notices, *about_result)],
        "versions": [version for version, _ in encoded.values()],
        **{name: content for name, (version, content) in encoded.items() if version not in wanted.have},
        "alarm": alarm and alarm._asdict() | {"keys": alarm.keys[:MAX_LISTED], "n_keys": len(alarm.keys)},
        "histories": [_history(history, wanted) for history in results.shares.values()],
        "episode_details": [(episode.id, parts.episode_detail(episode)) for episode in episodes.values()],
        "series_details": [(each.key, parts.series_detail(each)) for each in series.values()],
        "files": _files(results) if wanted.whole else None,
    }


def _history(history: ShareHistory, wanted: Wanted) -> Json:
    """Each line is little-endian float32 in Base64: as JSON numbers, a whole wide history would take seconds."""
    notable = history.notable()
    names = list(wanted.among(history.columns, [*notable, *wanted.charted]))
    lines = [base64.b64encode(line.astype("<f4").tobytes()).decode() for line in history.shares(names)]
    return {"times": list(history.points.times), "notable": notable, "lines": list(zip(names, lines, strict=True))}


def _files(results: Results) -> dict[str, str]:
    contents = {name: download.content(results) for name, download in DOWNLOADS.items()}
    return {name: content.decode() for name, content in contents.items() if content}
