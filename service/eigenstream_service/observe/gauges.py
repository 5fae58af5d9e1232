"""Gauges whose series come and go: those of the partitions owned, and those of the messages last published."""

import heapq
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping

from prometheus_client import Counter
from prometheus_client.core import GaugeMetricFamily

from eigenstream_service.analyses.base import WHOLE_STREAM
from eigenstream_service.messages.base import Message
from eigenstream_service.messages.drift import Episode
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.messages.pca import PcaResult
from eigenstream_service.messages.result import Result

log = logging.getLogger(__name__)

TOP = 20
"""Labels must stay bounded, so features, components and episodes are cut to this many."""
ENDED_SECONDS = 300
"""How long an episode that has ended is still shown, so that no scrape misses a short one."""
# An episode's label names this many features, and its log line ten.
_LABELLED_FEATURES, _LOGGED_FEATURES = 3, 10
_SERIES_ANALYSIS = "keys"

Samples = Iterable[tuple[*tuple[str, ...], float]]


def described(doc: str, labels: str) -> str:
    return f"{doc} Label{'s' * (' ' in labels)}: {', '.join(labels.split())}." if labels else doc


def _gauge(name: str, doc: str, labels: str, samples: Samples) -> GaugeMetricFamily:
    """`labels` are separated by spaces. A sample is their values, and then its own."""
    family = GaugeMetricFamily(f"eigenstream_{name}", described(doc, labels), labels=labels.split())
    # Prometheus refuses a whole scrape in which two samples have the same labels. The first one stays.
    for values, value in {sample[:-1]: sample[-1] for sample in reversed(list(samples))}.items():
        family.add_metric(values, value)
    return family


def _top(names: Iterable[str], values: Iterable[float]) -> Samples:
    return heapq.nlargest(TOP, zip(names, values, strict=True), key=lambda pair: pair[1])


class PartitionGauges:
    """The replica's loop replaces the two mappings, and the HTTP server's thread reads them."""

    def __init__(self) -> None:
        self.lag: Mapping[int, int] = {}
        self.saved_at: Mapping[int, float] = {}

    def collect(self) -> Iterator[GaugeMetricFamily]:
        doc = "Offsets not yet read, for each partition that this replica owns."
        yield _gauge("lag_records", doc, "partition", ((str(n), lag) for n, lag in self.lag.items()))
        doc = "When each owned partition last had nothing unsaved."
        saved = ((str(number), when) for number, when in self.saved_at.items())
        yield _gauge("checkpoint_timestamp_seconds", doc, "partition", saved)


class ResultGauges:
    """Is shown every message by the publisher. It also counts drift episodes, and logs each as it opens and ends.

    Attributes:
        announced: Per partition, the offset up to which an earlier publisher has told of episodes.
        blocked: For each optional topic that is needed, whether the service is going without it.
    """

    def __init__(self, episodes: Counter, clock: Callable[[], float] = time.monotonic) -> None:
        self._counter, self._clock = episodes, clock
        self.clear()

    def clear(self) -> None:
        self.announced: Mapping[str, int] = {}
        self.blocked: dict[str, bool] = {}
        self._results: dict[str, Result] = {}
        self._series: set[str] = set()
        self._open: dict[str, Episode] = {}
        self._ended: dict[str, tuple[float, Episode]] = {}

    def resume(self, analysis: str, published: Mapping[str, Message], generation: int) -> None:
        """Take in what a keyed topic already holds, none of which is news."""
        for key, message in published.items():
            if analysis == _SERIES_ANALYSIS:
                self._series.add(key)
            elif isinstance(message, Episode) and (message.outcome, message.generation) == ("open", generation):
                self._open[key] = message

    def note(self, analysis: str, messages: Mapping[str, Message | None]) -> None:
        if isinstance(result := messages.get(WHOLE_STREAM), Result):
            self._results[analysis] = result
        elif analysis == _SERIES_ANALYSIS:
            deleted = {key for key, message in messages.items() if message is None}
            self._series = (self._series | messages.keys()) - deleted
        else:
            self._note_episodes(messages)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        results = dict(self._results)
        stamps = ((name, result.timestamp.timestamp()) for name, result in results.items())
        yield _gauge("last_publish_timestamp_seconds", "When each result was last published.", "result", stamps)
        doc = "1 while the service goes without an optional topic; its log says what to grant."
        yield _gauge("output_blocked", doc, "topic", dict(self.blocked).items())
        yield from _of_importance([each for each in results.values() if isinstance(each, ImportanceResult)])
        yield from _of_pca([each for each in results.values() if isinstance(each, PcaResult)])
        yield from self._of_keys(publishing=bool(results))

    def _note_episodes(self, messages: Mapping[str, Message | None]) -> None:
        now = self._clock()
        ended = {key: each for key, each in self._ended.items() if now - each[0] < ENDED_SECONDS}
        for key, episode in messages.items():
            was_open = self._open.pop(key, None) is not None
            if not isinstance(episode, Episode):
                continue
            facts = {"id": key, "series": episode.key, "features": episode.features[:_LOGGED_FEATURES]}
            recent = all(at >= self.announced.get(number, 0) for number, at in episode.alarm_offsets.items())
            if recent and not was_open and key not in ended:
                self._counter.inc()
                log.warning("Drift alarm.", extra=facts | {"score": episode.score})
            if episode.outcome == "open":
                self._open[key] = episode
            elif was_open or (recent and key not in ended):
                log.info("A drift episode ended.", extra=facts | {"outcome": episode.outcome})
                ended[key] = now, episode
        self._ended = ended

    def _of_keys(self, publishing: bool) -> Iterator[GaugeMetricFamily]:
        def count(name: str, doc: str, number: int) -> GaugeMetricFamily:
            return _gauge(name, doc, "", [(number,)] if publishing else [])

        opened, now = list(self._open.values()), self._clock()
        yield count("series", "Series that have a result of their own.", len(self._series))
        yield count("series_drifting", "Series with an open episode.", len({e.key for e in opened} - {None}))
        yield count("drift_open_episodes", "Drift episodes that are open.", len(opened))
        recent = [episode for when, episode in self._ended.values() if now - when < ENDED_SECONDS]
        worst = heapq.nlargest(TOP, opened + recent, key=lambda episode: (episode.outcome == "open", episode.score))
        yield _gauge(
            "drift_episode_score",
            f"Score of the worst {TOP} episodes that are open, or ended in the last {ENDED_SECONDS // 60} minutes, "
            f"with their first {_LABELLED_FEATURES} features and the kind of their first change.",
            "series features kind outcome",
            (
                (
                    each.key or "",
                    ",".join(each.features[:_LABELLED_FEATURES]),
                    each.changes[0].kind if each.changes else "",
                    each.outcome,
                    each.score,
                )
                for each in worst
            ),
        )


def _of_importance(latest: list[ImportanceResult]) -> Iterator[GaugeMetricFamily]:
    """`latest` holds the result, or nothing."""
    yield _gauge("result_records", "Records that the result covers.", "", ((r.records,) for r in latest))
    doc = "Proven bound on the error of the covariance behind the result."
    yield _gauge("error_bound", doc, "", ((r.error_bound,) for r in latest))
    shares = (pair for r in latest for pair in _top(r.features, r.importance))
    yield _gauge("feature_importance", f"Importance of the top {TOP} features.", "feature", shares)
    doc = f"For the first {TOP} selected features, the share of the variance that the picks so far reconstruct."
    picks = (pair for r in latest for pair in zip(r.selected_features[:TOP], r.selected_explained, strict=False))
    yield _gauge("selected_explained", doc, "feature", picks)
    targets = [r.target for r in latest if r.target]
    doc = "Share of the target's variance that the features can be expected to predict."
    yield _gauge("target_r2", doc, "", ((t.r2,) for t in targets))
    shares = (pair for t in targets for pair in _top(t.features, t.importance))
    yield _gauge("target_importance", f"Importance for the target of the top {TOP} features.", "feature", shares)


def _of_pca(latest: list[PcaResult]) -> Iterator[GaugeMetricFamily]:
    """`latest` holds the snapshot, or nothing."""
    doc = f"Share of the variance along each of the first {TOP} axes, numbered from 1."
    ratios = ((str(i), ratio) for r in latest for i, ratio in enumerate(r.explained_variance_ratio[:TOP], 1))
    yield _gauge("explained_variance_ratio", doc, "component", ratios)
    drifts = [r.drift for r in latest if r.drift]
    yield _gauge("drift_alarm", "1 while the drift alarm is on.", "", ((d.alarm,) for d in drifts))
    yield _gauge("drift_score", "Drift score; above 1 is over the limit.", "", ((d.score,) for d in drifts))
    doc = f"While the alarm is on, the first {TOP} features responsible; 1 is the worst."
    ranks = ((name, i) for d in drifts if d.alarm for i, name in enumerate(d.features[:TOP], 1))
    yield _gauge("drift_feature_rank", doc, "feature", ranks)
    scores = (pair for d in drifts for pair in _top(d.scores, d.scores.values()))
    yield _gauge("drift_feature_score", f"Drift score of the worst {TOP} features.", "feature", scores)
