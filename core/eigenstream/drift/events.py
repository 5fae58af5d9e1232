"""What a detector does when its scan stops: open an episode, describe it anew, or end it."""

from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from eigenstream.drift import adapting, limits
from eigenstream.drift import layout as at
from eigenstream.drift.changes import Evidence
from eigenstream.drift.episodes import MAX_HISTOGRAMS, Change, Episode, Place, combined
from eigenstream.drift.layout import BINS, BLOCK
from eigenstream.drift.scan import next_overdue

if TYPE_CHECKING:
    from eigenstream.drift.detector import Detector


def act(detector: "Detector", events: int, slot: int) -> None:
    """Deal with the events of the last record, which belongs to the series in `slot`."""
    history, series = detector.history, detector.baselines.series[slot]
    now = Place(int(series["last_offset"]), float(series["last_time"]))
    if events & at.RESUMED:
        series["silent"] = series["patience"] = 0
        if episode := history.silent.pop(slot, None):
            history.end(episode, "recovered", now)
    if events & (at.SUDDEN | at.GRADUAL):
        _open(detector, slot, now, sudden=bool(events & at.SUDDEN))
    elif events & (at.REVIEW | at.LASTED):
        episode = history.changed[slot]
        evidence = detector.evidence(slot)
        changes = combined(evidence.rescored(episode.changes), _changes(detector, slot, evidence))
        _keep(detector, slot, replace(episode, score=max(episode.score, changes[0].score), changes=changes))
    if events & (at.RECOVERED | at.LASTED):
        _end(detector, slot, lasted=bool(events & at.LASTED))
    if events & at.OVERDUE:
        _find_silent(detector, now)
    if events & at.FIT:
        _screen(detector)
        detector.refit()


def _open(detector: "Detector", slot: int, now: Place, sudden: bool) -> None:
    first = detector.evidence(slot).onset()
    if sudden:
        _recall_only_last_record(detector, slot)
    if _is_explained(detector, sudden) or not (changes := _changes(detector, slot, detector.evidence(slot))):
        # The alarm may have been for a marker or a counter. If it was not, it comes again.
        detector.baselines.drop_evidence(slot)
    else:
        _keep(detector, slot, detector.history.begin(slot, detector.keys[slot], first, now, changes))


def _recall_only_last_record(detector: "Detector", slot: int) -> None:
    """What is told of a sudden change must not be watered down by the records just before it."""
    features, z, present = detector.baselines.features[slot], detector.row["z"], detector.row["present"]
    features["recent_sum"], features["recent_squares"], features["recent_count"] = z, z * z, present - features["seen"]
    bins = np.clip(np.ceil(2 * z) + BINS // 2 - 1, 0, BINS - 1)
    features["recent_bins"] = (bins[:, None] == np.arange(BINS)[:, None]) * present[:, None]


def _changes(detector: "Detector", slot: int, evidence: Evidence) -> list[Change]:
    series, culprits = detector.baselines.series[slot], []
    if detector.stream["odd"]:
        allowed = np.sqrt(series["usual_score"] * series["score_limit"]) * series["width"]
        culprits = detector.relations.culprits(detector.vector, allowed, MAX_HISTOGRAMS)
    return evidence.changes(detector.relations, culprits)


def _keep(detector: "Detector", slot: int, episode: Episode) -> None:
    """Store an open episode, and ask to see it again when it is twice as long."""
    detector.history.changed[slot] = episode
    series, stream = detector.baselines.series[slot], detector.stream
    series["score"], series["next_review"] = episode.score, max(2 * series["age"], limits.FAR_RECORDS)
    if series["age"] <= BLOCK:
        series["first_score"] = episode.score
    stretch = (stream["turn"] - 1) >> stream["trace_shift"]
    stream["trace_score"][stretch] = max(stream["trace_score"][stretch], episode.score)


def _end(detector: "Detector", slot: int, lasted: bool) -> None:
    baselines, history = detector.baselines, detector.history
    episode = history.changed.pop(slot)
    if not detector.has_reference and adapting.is_cycle(baselines, slot, episode, lasted, history.ended):
        adapting.absorb(baselines, slot, float(detector.stream["strictness"]))
    elif lasted:
        adapting.accept(baselines, slot, detector.evidence(slot), detector.relations)
    history.end(episode, "accepted" if lasted else "recovered", baselines.last_off(slot))
    baselines.drop_evidence(slot)


def _find_silent(detector: "Detector", now: Place) -> None:
    """Open an episode for each series that is newly overdue, and accept the silence of one that is overdue again."""
    history, turn, slot = detector.history, int(detector.stream["turn"]), -1
    while (slot := next_overdue(detector.baselines.series, slot + 1, turn, now.time)) >= 0:
        series = detector.baselines.series[slot]
        last = Place(int(series["last_offset"]), float(series["last_time"]))
        change = Change(None, "silent", float(series["gap_seconds"]), now.time - last.time, limits.SILENT_SCORE)
        if series["silent"]:
            history.end(replace(history.silent.pop(slot), changes=[change]), "accepted", now)
            series["patience"] = 0
        else:
            history.silent[slot] = history.begin(slot, detector.keys[slot], last, now, [change])
            series["silent"], series["patience"] = 1, series["patience"] + limits.ACCEPT_AFTER * series["gap"]


def _is_explained(detector: "Detector", sudden: bool) -> bool:
    """Whether the latest records show a new counter, or a new marker that could account for a sudden alarm."""
    columns = detector.columns
    far_out = np.abs(detector.row["z"]).ravel()[: len(columns.names)] > limits.JUMP_LIMIT
    repeated = np.count_nonzero(columns.latest == columns.latest[-1], axis=0) > 1
    changed = columns.screen(columns.latest, far_out & repeated & sudden)
    unwatched = changed[columns.field("watched")[changed] == 0]
    detector.baselines.restart_features(np.arange(len(detector.baselines.series))[:, None], unwatched)
    return bool(len(changed))


def _screen(detector: "Detector") -> None:
    columns = detector.columns
    changed = columns.screen(columns.latest)
    if len(changed) and not detector.has_reference:
        adapting.forget_spoilt(detector.baselines, changed, columns.field("marker"), columns.field("watched") > 0)
