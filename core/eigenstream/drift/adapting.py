"""How a baseline changes at one stroke: when a change is accepted, was part of a cycle, or was only a marker."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenstream.arrays import Flags
from eigenstream.drift import layout as at
from eigenstream.drift import limits
from eigenstream.drift.baselines import Baselines
from eigenstream.drift.changes import Evidence
from eigenstream.drift.episodes import Episode
from eigenstream.drift.layout import LANES
from eigenstream.drift.learning import derive_limits
from eigenstream.drift.relations import Relations

_GRADUAL = 1.4
"""A change built up gradually if it grew by this factor after its alarm. A step can seem to grow by a third, since
the first of its three blocks held some normal records."""


def accept(baselines: Baselines, slot: int, evidence: Evidence, relations: Relations) -> None:
    """Let whatever has changed learn a new baseline. The other features keep theirs, and stay watched."""
    suspect = evidence.sizes >= limits.SUSPECT
    moved = np.delete(suspect, at.RELATION, axis=0).any(axis=0) | evidence.far
    columns = np.flatnonzero(moved)
    reach = (baselines.feature("reach", slot) / baselines.feature("inverse_unit", slot))[columns]
    baselines.restart_features(slot, columns)
    if baselines.series["temper"][slot] != at.INDEPENDENT:
        # Spikes come seldom, and would alarm all over again if they were forgotten.
        for name in ("reach", "peak"):
            baselines.features[name][slot, columns // LANES, columns % LANES] = np.minimum(reach, at.LARGEST_Z)
    related = (moved[relations.partners] & (relations.slopes != 0)).any(axis=0) | suspect[at.RELATION]
    baselines.restart_statistic(slot, np.flatnonzero(related), at.RELATION)
    _restart_rest(baselines, slot)


def is_cycle(baselines: Baselines, slot: int, episode: Episode, lasted: bool, ended: Sequence[Episode]) -> bool:
    """Whether an episode that is ending is better taken for a part of a cycle that the baseline had not yet seen.

    It must have lasted a third as long as the baseline, and have built up gradually or keep coming back. A mild one
    that outlasted the baseline and then went by itself counts too.
    """
    series, worst = baselines.series[slot], episode.changes[0]
    baseline = baselines.features["rows"][slot].max()
    long = series["age"] >= min(baseline / 3, limits.ACCEPT_AFTER)
    if not long or series["temper"] == at.RESTLESS or worst.kind in ("category", "missing", "stuck"):
        return False
    if not lasted and series["age"] >= baseline and episode.score - 1 < limits.ORDINARY:
        return True
    earlier = [
        each.outcome
        for each in ended
        if each.key == episode.key and any(change.feature == worst.feature for change in each.changes)
    ]
    return episode.score - 1 > _GRADUAL * (series["first_score"] - 1) or len(earlier) >= 2 or "accepted" in earlier


def absorb(baselines: Baselines, slot: int, strictness: float) -> None:
    """Learn the records of an episode after all, as a slow movement that the series makes."""
    features = baselines.features[slot]
    which = (features["rows"] > 0) & (features["recent_count"] > 0)

    def old(name: str) -> NDArray[np.float64]:
        return np.asarray(features[name][which], np.float64)

    # Both stretches weigh the same, since the episode may be a whole phase of a cycle.
    count = old("recent_count")
    shift = old("recent_sum") / count / 2
    variance = (old("varies") + old("recent_squares") / count) / 2 - shift**2
    ratio = 1 / np.sqrt(np.maximum(variance, 1.0))
    new: dict[str, Any] = {
        "centre": old("centre") + shift / old("inverse_unit"),
        "inverse_unit": old("inverse_unit") * ratio,
        "average": (old("average") - shift) * ratio,
        "jitter": old("jitter") * ratio**2,
        "swing": np.maximum(1 - ratio**2, old("swing")),
        "rows": np.minimum(old("rows") + count, limits.MEMORY),
        "mean": 0.0,
    }
    new["peak"] = new["reach"] = np.maximum(old("reach"), old("largest_jump")) * ratio
    new["varies"] = new["variance"] = np.maximum(old("varies"), variance > 1)
    for name, values in new.items():
        features[name][which] = values
    for statistic in range(at.MISSING):
        baselines.restart_statistic(slot, np.flatnonzero(which), statistic)
    for tile in features:
        derive_limits(tile, strictness, int(baselines.series["temper"][slot]))
    _restart_rest(baselines, slot)


def forget_spoilt(baselines: Baselines, columns: NDArray[np.intp], markers: NDArray[Any], watched: Flags) -> None:
    """Restart the baselines of `columns` that have learnt from what has now turned out to be no measurement.

    An older baseline is kept if the marker lies among its values: the feature has then changed, and is about to say so.
    """
    centre, inverse_unit, reach, rows = (
        baselines.features[name][:, columns // LANES, columns % LANES]
        for name in ("centre", "inverse_unit", "reach", "rows")
    )
    distance = np.abs(markers[columns] - centre) * inverse_unit
    learnt = (distance < 2 * reach + limits.CLIP) & ((distance > limits.CLIP) | (rows <= limits.LEAST_MEMORY))
    slots, places = np.nonzero(learnt | ~watched[columns])
    baselines.restart_features(slots, columns[places])
    baselines.restart_statistic(np.arange(len(centre))[:, None], columns, at.MISSING)


def _restart_rest(baselines: Baselines, slot: int) -> None:
    """Restart the tests on the whole vector, and on the categories that have changed."""
    for field in np.flatnonzero((np.abs(baselines.share("evidence", slot)) >= limits.SUSPECT).any(axis=1)):
        baselines.restart_category(slot, int(field))
    baselines.joints[slot] = 0
    for name in ("scores", "scored", "score_limit"):
        baselines.series[name][slot] = 0
