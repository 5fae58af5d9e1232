"""Publishes the whole topic's results. The replica that owns partition 0 does this."""

import logging
import time
from collections.abc import Mapping

from eigenstream_service.analyses.base import WHOLE_STREAM
from eigenstream_service.analyses.importance import ImportanceAnalysis
from eigenstream_service.analyses.pca import PcaAnalysis
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.messages.pca import PcaResult
from eigenstream_service.messages.result import Result
from eigenstream_service.pipeline.merged import MergedStream
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.pipeline.view import PartitionView
from eigenstream_service.runtime.history import last_result
from eigenstream_service.runtime.links import Links
from eigenstream_service.runtime.pacing import Cadence, Rest

log = logging.getLogger(__name__)


class _Outlet:
    """One result topic, and the offsets that we last published on it."""

    def __init__(self, topic: str, interval: float, offsets: dict[str, int] | None) -> None:
        self.topic, self.cadence, self.offsets = topic, Cadence(interval), offsets


class Publisher:
    """Merges this replica's partitions with the others' checkpoints. Its results never go backwards."""

    def __init__(self, links: Links) -> None:
        self._links = links
        settings, store = links.settings, links.store
        self._ranker, self._snapshots = (
            ImportanceAnalysis(settings, store.generation),
            PcaAnalysis(settings, store.generation),
        )
        self._views: dict[int, PartitionView] = {}
        self._rest = Rest()
        self._partitions = links.check_input().partitions

        importance = last_result(links.cluster, settings.importance_topic, ImportanceResult)
        snapshot = last_result(links.cluster, settings.pca_topic, PcaResult)
        self._floor: dict[str, int] = {}
        for result in (importance, snapshot):
            if result and result.generation == store.generation:
                self._floor |= {key: max(at, self._floor.get(key, 0)) for key, at in result.offsets.items()}
        self._snapshots.resume({WHOLE_STREAM: snapshot} if snapshot else {})

        # A stream that has never had a record has nothing to say. After a reset, subscribers must hear.
        starts = {str(number): store.origin.starts.get(number, 0) for number in range(self._partitions)}
        silent_at = None if importance or settings.until_caught_up else starts
        self._importance = _Outlet(settings.importance_topic, settings.publish_interval, silent_at)
        self._pca = _Outlet(settings.pca_topic, settings.snapshot_interval, silent_at)

    def next_due(self, owned: Mapping[int, Partition]) -> float:
        """When `publish` next has something to do, on the monotonic clock; infinity if nothing changed."""
        offsets = self._offsets(owned)
        dues = (outlet.cadence.due for outlet in self._outdated(offsets))
        return max(self._rest.until, min(dues, default=float("inf")))

    def publish(self, owned: Mapping[int, Partition], at_once: bool = False) -> None:
        """Publish each result that is out of date and due."""
        started, cpu = time.monotonic(), time.thread_time()
        self._partitions = self._links.check_input().partitions
        offsets = self._offsets(owned)
        outlets = [outlet for outlet in self._outdated(offsets) if at_once or outlet.cadence.due <= started]
        if not outlets:
            return
        merged = MergedStream(
            self._links.settings, {int(key): self._view(int(key), at, owned) for key, at in offsets.items()}
        )
        standing = self._links.metrics.standing
        if self._importance in outlets:
            standing.importance = self._ranker.result(merged)
            self._send(self._importance, standing.importance, started)
        if self._pca in outlets:
            before, standing.pca = standing.pca, self._snapshots.result(merged)
            self._send(self._pca, standing.pca, started)
            _log_drift(before, standing.pca)
        self._floor = offsets
        self._rest.after(outlets[-1].topic, time.monotonic(), time.thread_time() - cpu)

    def covers_all(self, owned: Mapping[int, Partition]) -> bool:
        return len(owned) >= self._partitions

    def _offsets(self, owned: Mapping[int, Partition]) -> dict[str, int]:
        store = self._links.store
        numbers = range(max(self._partitions, max(owned, default=0) + 1))
        return {str(n): owned[n].next_offset if n in owned else store.offset(n) for n in numbers}

    def _outdated(self, offsets: dict[str, int]) -> list[_Outlet]:
        if any(offsets.get(key, 0) < offset for key, offset in self._floor.items()):
            return []
        return [outlet for outlet in (self._importance, self._pca) if outlet.offsets != offsets]

    def _view(self, number: int, offset: int, owned: Mapping[int, Partition]) -> PartitionView:
        view = self._views.get(number)
        if view is None or view.progress.next_offset != offset:
            view = self._views[number] = (owned.get(number) or self._links.store.load(number)).view()
        return view

    def _send(self, outlet: _Outlet, result: Result, started: float) -> None:
        key = self._links.settings.topic.encode()
        self._links.writer.send(outlet.topic, result.model_dump_json().encode(), key=key, partition=0)
        outlet.offsets = result.offsets
        outlet.cadence.done(started)


def _log_drift(before: PcaResult | None, snapshot: PcaResult) -> None:
    was_on = bool(before and before.drift and before.drift.alarm)
    if snapshot.drift and snapshot.drift.alarm and not was_on:
        log.warning("Drift alarm.", extra={"score": snapshot.drift.score, "features": snapshot.drift.features[:10]})
