"""Each series' own result."""

import time
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import NamedTuple

import numpy as np

from eigenstream.answers.importance import rank
from eigenstream.answers.spectrum import Spectrum
from eigenstream.target.categories import categories_of, indicator_name
from eigenstream_service.analyses.base import Analysis
from eigenstream_service.analyses.drift import alarmed_series, series_drift
from eigenstream_service.analyses.features import Features
from eigenstream_service.messages.drift import Drift
from eigenstream_service.messages.keys import SeriesResult
from eigenstream_service.pipeline.merged import MergedStream
from eigenstream_service.pipeline.series.fleet import Fleet
from eigenstream_service.settings.pipeline import PipelineSettings

# Reading waits for results, so they get a twentieth of the default interval while records come, and half of it after.
_BUSY_SECONDS, _IDLE_SECONDS = 0.05, 0.5
_AT_ONCE = 16  # Series between looks at the clock.
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_DATE = 253_402_300_799  # the end of the year 9999


class _Published(NamedTuple):
    """What the topic says of a series, and at which turn it was written."""

    records: int
    alarm: bool
    turn: int


_NEVER = _Published(-1, False, -1)


class KeysAnalysis(Analysis[SeriesResult]):
    """Publishes the series that have changed: first those whose alarm has, then those that have waited longest."""

    NAME, MESSAGE, INTERVAL = "keys", SeriesResult, "publish_interval"
    KEYED, REQUIRED = True, False

    def __init__(self, settings: PipelineSettings, generation: int = 0) -> None:
        super().__init__(settings, generation)
        self._published: dict[str, _Published] = {}
        self._offsets: Mapping[str, int] = {}
        self._turns = count(1)

    @classmethod
    def wanted(cls, settings: PipelineSettings) -> bool:
        return bool(settings.by)

    def resume(self, published: Mapping[str, SeriesResult]) -> None:
        self._published = {
            key: _note(message, 0) if message.generation == self.generation else _NEVER
            for key, message in published.items()
        }

    def messages(self, stream: MergedStream) -> dict[str, SeriesResult | None]:
        return self._changes(stream, _IDLE_SECONDS if stream.offsets == self._offsets else _BUSY_SECONDS)

    def all_messages(self, stream: MergedStream) -> dict[str, SeriesResult | None]:
        return self._changes(stream, np.inf)

    def _changes(self, stream: MergedStream, seconds: float) -> dict[str, SeriesResult | None]:
        fleet, published, alarmed = stream.once(Fleet), self._published, alarmed_series(stream)
        changes: dict[str, SeriesResult | None] = dict.fromkeys(key for key in published if key not in fleet.keys)
        for key in changes:
            del published[key]
        stale = sorted(
            (known.alarm == (key in alarmed), known.turn, key)
            for key, records in zip(fleet.keys, fleet.records.tolist(), strict=True)
            if (known := published.get(key, _NEVER))[:2] != (records, key in alarmed)
        )
        deadline, done, turn = time.monotonic() + seconds, 0, next(self._turns)
        while done < len(stale) and (not done or time.monotonic() < deadline):
            for result in self._results(stream, [key for *_, key in stale[done : done + _AT_ONCE]]):
                changes[result.key] = result
                published[result.key] = _Published(result.records, result.key in alarmed, turn)
            done += _AT_ONCE
        self._offsets, self.behind = stream.offsets, done < len(stale)
        return changes

    def _results(self, stream: MergedStream, keys: list[str]) -> Iterable[SeriesResult]:
        drift = series_drift(stream, keys)
        return [self._result(stream, key, drift.get(key)) for key in keys]

    def _result(self, stream: MergedStream, key: str, drift: Drift | None) -> SeriesResult:
        fleet, fields = stream.once(Fleet), stream.once(_fields_of_indicators)
        columns, summary = fleet.own(key)
        names = [stream.features[column] for column in columns.tolist()]
        categories = categories_of(names, summary.mean, fields) if fields else None
        spectrum = Spectrum(summary, np.ones(len(names), np.bool_), categories=categories)
        ranking = rank(spectrum, self.settings.n_components)
        first = np.unique(spectrum.feature, return_index=True)[1].tolist()
        mean, last_seen = summary.mean.tolist(), float(fleet.last_seen[fleet.keys[key]])
        return SeriesResult(
            generation=self.generation,
            key=key,
            status=ranking.status,
            records=int(fleet.records[fleet.keys[key]]),
            last_seen=_EPOCH + timedelta(seconds=min(last_seen, _LAST_DATE)) if last_seen > 0 else None,
            features=[fields.get(names[column], names[column]) for column in first],
            mean=[None if names[column] in fields else mean[column] for column in first],
            importance=ranking.importance.tolist(),
            n_components=ranking.n_components,
            error_bound=ranking.error_bound,
            drift=drift,
        )


def _note(message: SeriesResult, turn: int) -> _Published:
    return _Published(message.records, bool(message.drift and message.drift.alarm), turn)


def _fields_of_indicators(stream: MergedStream) -> dict[str, str]:
    known = stream.once(Features).values
    return {indicator_name(field, value): field for field, values in known.items() for value in values}


ANALYSES = (KeysAnalysis,)
