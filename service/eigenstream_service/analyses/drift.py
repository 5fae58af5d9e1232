"""Drift episodes, and how things stand now."""

from collections.abc import Iterable, Mapping

import numpy as np

from eigenstream.drift import episodes as core
from eigenstream.drift.columns import UNWATCHED_ROLES
from eigenstream.drift.detector import Detector
from eigenstream.drift.history import MAX_ENDED
from eigenstream.drift.layout import BLOCK
from eigenstream_service.analyses.base import Analysis
from eigenstream_service.analyses.episodes import Joined, News, histogram_message, join
from eigenstream_service.messages.base import MAX_LISTED
from eigenstream_service.messages.drift import Drift, Episode
from eigenstream_service.pipeline.drift import DriftPart
from eigenstream_service.pipeline.merged import MergedStream
from eigenstream_service.settings.pipeline import PipelineSettings

_ALL_MISSING_SCORE = 3.0
"""What the detector gives a share that goes from none to all."""
_EXAMINED = 8
"""Of many series, only this many of the worst supply the scores and histograms of the whole stream."""

Series = tuple[Detector, int]
"""A partition's detector, and a slot in it."""


class DriftAnalysis(Analysis[Episode]):
    """Publishes an episode when it opens, when its features change, when it reaches a partition, and when it ends."""

    NAME, MESSAGE, INTERVAL = "drift", Episode, "publish_interval"
    KEYED, REQUIRED = True, False

    def __init__(self, settings: PipelineSettings, generation: int = 0) -> None:
        super().__init__(settings, generation)
        self._published: dict[str, News] = {}
        # Episodes that were open at a reset. Nothing will end them, so they are withdrawn.
        self._abandoned: list[str] = []
        self._alarms: dict[tuple[str | None, str, int], str] = {}

    @classmethod
    def wanted(cls, settings: PipelineSettings) -> bool:
        return settings.drift != "off"

    def resume(self, published: Mapping[str, Episode]) -> None:
        for message in published.values():
            if message.generation == self.generation:
                self._note(message)
            elif message.generation < self.generation and message.outcome == "open":
                self._abandoned.append(message.id)

    def messages(self, stream: MergedStream) -> Mapping[str, Episode | None]:
        current = {each.id(self.generation): each for each in stream.once(_joined)}
        changed = [each for id_, each in current.items() if self._published.get(id_) != each.news]
        # A partition that was behind can show two episodes to be one, or one to have begun the day before.
        members = (member for each in changed for member in each.members)
        earlier = {self._alarms.get((part.key, str(number), part.alarm.offset)) for number, part in members}
        # Nothing would end an open one that has gone, as when its feature has turned out to be a counter.
        earlier |= {id_ for id_, news in self._published.items() if news.outcome == "open" and _passed(stream, news)}
        withdrawn = sorted(id_ for id_ in self._published.keys() & earlier if id_ not in current)
        for id_ in withdrawn:
            del self._published[id_]
        messages = [each.message(self.generation) for each in changed]
        for message in messages:
            self._note(message)
        if len(self._published) > 2 * max(len(current), MAX_ENDED):
            self._published = {id_: news for id_, news in self._published.items() if id_ in current}
            self._alarms = {alarm: id_ for alarm, id_ in self._alarms.items() if id_ in current}
        withdrawn, self._abandoned = withdrawn + self._abandoned, []
        return dict.fromkeys(withdrawn) | {message.id: message for message in messages}

    def _note(self, message: Episode) -> None:
        self._published[message.id] = News(message.outcome, frozenset(message.features), message.alarm_offsets)
        self._alarms |= {(message.key, *alarm): message.id for alarm in message.alarm_offsets.items()}


ANALYSES = (DriftAnalysis,)


def episodes(stream: MergedStream, generation: int = 0) -> list[Episode]:
    """Every episode that the partitions remember, oldest first."""
    return [each.message(generation) for each in stream.once(_joined)]


def current_drift(stream: MergedStream) -> Drift | None:
    """The `drift` field of a PCA snapshot. None until some series has a baseline."""
    ranked = []
    for detector in _detectors(stream).values():
        series = detector.baselines.series
        worst = np.where(detector.armed(), np.maximum(series["score"], series["nearness"]), -1.0)
        slots = np.argsort(-worst, kind="stable")[:_EXAMINED].tolist()
        ranked += [(worst[slot], (detector, slot)) for slot in slots if worst[slot] >= 0]
    ranked.sort(key=lambda each: -each[0])
    ongoing = [each for each in stream.once(_joined) if each.outcome == "open"]
    return _standing([series for _, series in ranked[:_EXAMINED]], ongoing, detailed=True)


def series_drift(stream: MergedStream, keys: Iterable[str] | None = None) -> dict[str, Drift]:
    """How some series stand, or all, by key. One that has no baseline yet is left out."""
    detectors = [(detector, detector.armed()) for detector in _detectors(stream).values()]
    if keys is None:
        keys = {key: None for detector, _ in detectors for key in detector.keys.values() if key is not None}
    ongoing: dict[str | None, list[Joined]] = {}
    for each in stream.once(_joined):
        if each.outcome == "open":
            ongoing.setdefault(each.key, []).append(each)
    found = {}
    for key in keys:
        slots = ((detector, armed, detector.slot_of(key)) for detector, armed in detectors)
        series = [(detector, slot) for detector, armed, slot in slots if slot is not None and armed[slot]]
        if drift := _standing(series, ongoing.get(key, []), detailed=key in ongoing):
            found[key] = drift
    return found


def alarmed_series(stream: MergedStream) -> set[str]:
    """The keys of the series that have an open episode."""
    return {each.key for each in stream.once(_joined) if each.outcome == "open" and each.key is not None}


def score_trace(stream: MergedStream) -> list[tuple[int, int, float]]:
    """The first offset, last offset and worst score of successive stretches of the first partition."""
    first = next(iter(_detectors(stream).values()), None)
    return first.trace() if first and first.armed().any() else []


def _passed(stream: MergedStream, news: News) -> bool:
    """Whether every partition that an episode had reached has been read past its alarm."""
    return all(stream.offsets.get(number, 0) > offset for number, offset in news.alarm_offsets.items())


def _detectors(stream: MergedStream) -> dict[int, Detector]:
    return {number: detector for number, detector in stream.views(DriftPart).items() if detector}


def _joined(stream: MergedStream) -> list[Joined]:
    """The stream's episodes, less what they blame on fields that have since turned out to be no measurements."""
    partitions = {
        number: [*_null_from_start(stream, number, detector), *detector.episodes()]
        for number, detector in _detectors(stream).items()
    }
    unwatched = {name for name, role in stream.roles.items() if role.role in UNWATCHED_ROLES}
    return [each for each in join(partitions, unwatched) if each.changes]


def _null_from_start(stream: MergedStream, number: int, detector: Detector) -> list[core.Episode]:
    """A field of the reference that the records have, but only as null, has no column for the detector to judge."""
    roles = stream.partitions[number].roles
    names = [name for name in detector.never_seen() if roles.get(name) == "empty" and name != stream.settings.target]
    if not names:
        return []
    trace = detector.trace()
    first = core.Place(trace[0][0], float(detector.stream["first_time"]))
    changes = [core.Change(name, "missing", None, 1.0, _ALL_MISSING_SCORE) for name in names[:MAX_LISTED]]
    return [
        core.Episode(None, 0, "open", first, first, core.Place(trace[-1][1], first.time), _ALL_MISSING_SCORE, changes)
    ]


def _standing(series: list[Series], ongoing: list[Joined], detailed: bool) -> Drift | None:
    """`series` are worst first. Only a `detailed` answer has each feature's score and histogram."""
    if not series and not ongoing:
        return None
    blamed: dict[str, core.Change] = {}
    for change in sorted((change for each in ongoing for change in each.changes), key=lambda change: -change.score):
        if change.feature is not None and len(blamed) < MAX_LISTED:
            blamed.setdefault(change.feature, change)

    scores = {name: change.score for name, change in blamed.items()}
    evidence = [detector.evidence(slot) for detector, slot in series if detailed]
    near = [(size, name, each) for each in evidence for name, size in each.nearness().items()]
    histograms = {name: change.histogram for name, change in blamed.items() if change.histogram}
    for size, name, each in sorted(near, key=lambda entry: -entry[0]):
        if name in scores or len(scores) < MAX_LISTED:
            scores.setdefault(name, size)
            histograms[name] = histograms.get(name) or each.histogram(name)

    states = [detector.baselines.series[slot] for detector, slot in series]
    return Drift(
        alarm=bool(ongoing),
        score=max([*(each.score for each in ongoing), *(float(state["nearness"]) for state in states)]),
        features=list(blamed),
        records=max([BLOCK, *(int(state["age"]) for state in states)]),
        open_episodes=len(ongoing),
        scores=scores,
        histograms={name: histogram_message(each) for name, each in histograms.items()},
    )
