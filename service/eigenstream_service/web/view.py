"""What the page draws. Searching and paging happen here, so an answer is small at any number of features."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenstream_service.feed.board import Board
from eigenstream_service.feed.history import History
from eigenstream_service.feed.notices import span, state_notice, status_notice
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.messages.pca import PcaResult

Json = dict[str, Any]

PAGE_ROWS = 15
MAX_LINES = 8
MAX_AXES = 10
HEAT_MAP_ROWS = 24
MAX_NAMES = 100


@dataclass(frozen=True)
class Query:
    search: str = ""
    page: int = 0
    charted: Sequence[str] = ()

    def matches(self, features: Sequence[str]) -> NDArray[np.bool_]:
        """(features,) whether each name holds every word of the search."""
        found = np.ones(len(features), np.bool_)
        for word in set(self.search.casefold().split()):
            found[found] = [word in features[index].casefold() for index in np.flatnonzero(found).tolist()]
        return found


def view(board: Board, query: Query, now: float) -> Json:
    """NaN stands for a gap in a chart, and is to be encoded as null."""
    importance, pca = board.importance, board.pca
    notices = (state_notice(board, now), status_notice(importance) if importance else None)
    return {
        "state": board.state(now),
        "notices": [notice._asdict() for notice in notices if notice],
        "flow": _flow(board, now),
        "result": importance and _result(importance) | {"age": span(board.age(now))},
        "ranking": importance and _ranking(importance, board.history, query),
        "pca": pca and _pca(pca, query),
        "drift": _drift(board),
    }


def _flow(board: Board, now: float) -> Json:
    return {
        "rate": board.throughput(now),
        "rates": [board.history.times().tolist(), _rounded(board.history.rates(), 2)],
        "lag": board.lag,
        "lags": _columns(board.lags),
    }


def _result(result: ImportanceResult) -> Json:
    as_they_are = {"status", "records", "effective_records", "n_components", "error_bound", "warnings"}
    return result.model_dump(include=as_they_are) | {
        "n_features": len(result.features),
        "dead_letters": sorted(result.dead_letters.items(), key=lambda item: -item[1]),
        "ignored": list(result.ignored.items()),
        "selected": result.selected_features[:MAX_NAMES],
        "n_selected": len(result.selected_features),
    }


def _ranking(result: ImportanceResult, history: History, query: Query) -> Json:
    order = np.argsort(-np.array(result.importance), kind="stable")
    places = np.flatnonzero(query.matches(result.features)[order])
    page = max(0, min(query.page, (len(places) - 1) // PAGE_ROWS))
    shown = places[page * PAGE_ROWS :][:PAGE_ROWS]
    charted = [history.columns[name] for name in query.charted if name in history.columns][:MAX_LINES]
    if not charted and result.status == "ok":
        leaders = order[shown[:5]].tolist()
        charted = leaders if query.search or page else list(dict.fromkeys(leaders + history.fallen(3)))
    rows = [
        {
            "rank": place + 1,
            "name": result.features[index],
            "share": result.importance[index],
            "missing": result.missing_ratio[index],
            "spikes": result.spikes.get(result.features[index], 0),
        }
        for place, index in zip(shown.tolist(), order[shown].tolist(), strict=True)
    ]
    return {
        "rows": rows,
        "page": page,
        "first": page * PAGE_ROWS,
        "matches": len(places),
        "largest": max(result.importance, default=0),
        "charted": [result.features[index] for index in charted],
        "history": [history.times().tolist(), *_rounded(history.shares(charted), 7)],
    }


def _pca(result: PcaResult, query: Query) -> Json:
    variance = np.maximum(0, result.explained_variance[:MAX_AXES])
    axes = np.reshape(result.components[:MAX_AXES], (len(variance), len(result.features)))
    loadings = axes.T * np.sqrt(variance)
    rows = _telling_rows(loadings, variance, np.flatnonzero(query.matches(result.features)))
    return {
        "ratios": result.explained_variance_ratio[:MAX_AXES],
        "n_axes": len(result.components),
        "names": [result.features[index] for index in rows],
        "loadings": loadings[rows].tolist(),
        "largest": float(np.abs(loadings).max(initial=0)),
    }


def _telling_rows(
    loadings: NDArray[np.float64], variance: NDArray[np.float64], candidates: NDArray[np.intp]
) -> list[int]:
    """The features that best explain the axes, grouped by the axis on which each loads most.

    Axes get rows much as parties get seats, by their variance: else the first would take them all.
    loadings is (features, axes).
    """
    if not (len(candidates) and len(variance)):
        return []
    sizes = np.abs(loadings[candidates])
    home, strength = sizes.argmax(axis=1), sizes.max(axis=1)
    grouped = np.lexsort((-strength, home))
    home, strength = home[grouped], strength[grouped]
    seat = np.arange(1, len(home) + 1) - np.searchsorted(home, home)
    chosen = np.argsort(-strength * np.sqrt(variance[home]) / np.sqrt(seat), kind="stable")[:HEAT_MAP_ROWS]
    rows: list[int] = candidates[grouped[np.sort(chosen)]].tolist()
    return rows


def _drift(board: Board) -> Json | None:
    if not (board.pca and (window := board.pca.drift)):
        return None
    alarm = board.last_alarm
    return window.model_dump(exclude={"features"}) | {
        "features": window.features[:MAX_NAMES],
        "scores": _columns(board.drift_scores),
        "last_alarm": alarm
        and alarm.drift
        and {"time": alarm.timestamp.timestamp(), "features": alarm.drift.features[:MAX_NAMES]},
    }


def _columns(points: Iterable[tuple[float, float]]) -> list[tuple[float, ...]]:
    return list(zip(*points, strict=True)) or [(), ()]


def _rounded(values: NDArray[Any], digits: int) -> list[Any]:
    rounded: list[Any] = values.astype(np.float64).round(digits).tolist()
    return rounded
