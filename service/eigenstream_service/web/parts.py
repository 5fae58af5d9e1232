"""What the page draws of each kind of message. The browser searches and pages through it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenstream_service.feed import axes, fields, wording
from eigenstream_service.feed.rankings import rankings
from eigenstream_service.feed.results import Results
from eigenstream_service.feed.series import SeriesSummary, worst_first
from eigenstream_service.messages.drift import Episode

# Maps by a user's names are sent as lists of pairs, since in JavaScript every object has a "constructor".
Json = dict[str, Any]

MAX_AXES = 10
HEAT_MAP_ROWS = 24


def importance(results: Results) -> Json | None:
    if (result := results.importance) is None:
        return None
    as_they_are = {"status", "records", "effective_records", "filtered", "n_components", "error_bound", "warnings"}
    return result.model_dump(include=as_they_are | {"features", "mean", "std"}) | {
        "missing": rounded(result.missing_ratio, 5),
        "spikes": list(result.spikes.items()),
        "markers": [(name, marker.model_dump()) for name, marker in result.markers.items()],
        "copies": [(name, (wording.copy_in_words(copy), copy.r2)) for name, copy in result.redundant.items()],
        "roles": [(name, role.model_dump()) for name, role in fields.roles(result).items()],
        "unlisted": fields.unlisted(result),
        "dead_letters": sorted((item for item in result.dead_letters.items() if item[1]), key=lambda item: -item[1]),
        "target": result.target and result.target.model_dump(include={"name", "kind", "records", "classes", "r2"}),
        "rankings": [
            ranking._asdict()
            | {
                # Null stands for the result's own features, which are most of a wide message.
                "features": ranking.features if ranking.target else None,
                "shares": rounded(ranking.shares, 9),
                "enough": ranking.enough(),
                "verdict": ranking.verdict(),
            }
            for ranking in rankings(result)
        ],
    }


def pca(results: Results) -> Json | None:
    if (result := results.pca) is None:
        return None
    drift = result.drift and {
        "score": result.drift.score,
        "records": result.drift.records,
        "features": result.drift.features,
        "scores": list(result.drift.scores.items()),
        "histograms": [(name, each.model_dump()) for name, each in result.drift.histograms.items()],
    }
    if not axes.has_axes(result):
        return {"drift": drift, "axes": None}
    loadings = axes.loadings(result)[:, :MAX_AXES]
    real = loadings[:, : axes.above_noise(result) or MAX_AXES]
    rows = _telling_rows(real)
    shown = {
        "records": result.records,
        "count": len(result.components),
        "above_noise": axes.above_noise(result),
        "ratios": result.explained_variance_ratio[:MAX_AXES],
        "names": [result.features[row] for row in rows],
        "loadings": loadings[rows].tolist(),
        "largest": float(np.abs(loadings).max()),
    }
    return {"drift": drift, "axes": shown}


def episodes(results: Results) -> list[Json]:
    return [
        episode.model_dump(include={"id", "key", "outcome", "score", "features"})
        | {
            "started": episode.started.timestamp(),
            "alarmed": episode.alarmed.timestamp(),
            "ended": episode.ended and episode.ended.timestamp(),
            "offsets": list(episode.offsets.items()),
            "rows": wording.rows(episode),
            "kinds": list(dict.fromkeys(change.kind for change in episode.changes)),
        }
        for episode in results.listed_episodes()
    ]


def episode_detail(episode: Episode) -> Json:
    changes = [
        change.model_dump() | {"subject": wording.change_subject(change), "words": wording.change_in_words(change)}
        for change in episode.changes
    ]
    return {"meaning": wording.OUTCOMES[episode.outcome], "changes": changes}


def series(results: Results) -> list[tuple[object, ...]]:
    """Rows and not objects, since there may be tens of thousands."""
    return [
        (each.key, each.records, each.last_seen, each.alarm, each.score, each.drifting, each.leader)
        for each in worst_first(results.series.values())
    ]


def series_detail(each: SeriesSummary) -> Json:
    return {
        "status": each.status,
        "n_features": each.n_features,
        "features": each.features,
        "shares": rounded(each.shares, 6),
        "means": each.means.tolist(),
    }


def rounded(values: Sequence[float] | NDArray[np.float64], decimals: int) -> list[float]:
    found: list[float] = np.round(values, decimals).tolist()
    return found


def _telling_rows(loadings: NDArray[np.float64]) -> list[int]:
    """The features that best explain the axes, grouped by the axis on which each loads most.

    Each further row of an axis counts for less, or the first axis would take them all. loadings is (features, axes).
    """
    sizes, deviations = np.abs(loadings), np.linalg.norm(loadings, axis=0)
    axis, strength = sizes.argmax(axis=1), sizes.max(axis=1)
    grouped = np.lexsort((-strength, axis))
    axis, strength = axis[grouped], strength[grouped]
    place = np.arange(1, len(axis) + 1) - np.searchsorted(axis, axis)
    chosen = np.argsort(-strength * deviations[axis] / np.sqrt(place), kind="stable")[:HEAT_MAP_ROWS]
    rows: list[int] = grouped[np.sort(chosen)].tolist()
    return rows
