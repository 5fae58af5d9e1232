"""The Prometheus metrics of one replica."""

import heapq
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector
from prometheus_client.core import GaugeMetricFamily

from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.messages.pca import PcaResult
from eigenstream_service.pipeline.partition import REASONS

# Labels must stay bounded, so features and components are cut to the strongest.
TOP = 20
STAGES = ("fetch", "decode", "fold", "publish", "checkpoint", "restore")


def _help(doc: str, label: str) -> str:
    return f"{doc} Label: {label}." if label else doc


def _family(name: str, doc: str, label: str, samples: Iterable[tuple[str, float]]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"eigenstream_{name}", _help(doc, label), labels=[label] if label else [])
    for key, value in samples:
        family.add_metric([key] if label else [], value)
    return family


class Standing:
    """Gauges whose series come and go: the partitions owned, and the results last published."""

    def __init__(self) -> None:
        self.lag: Mapping[int, int] = {}
        self.saved_at: Mapping[int, float] = {}
        self.importance: ImportanceResult | None = None
        self.pca: PcaResult | None = None

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield _family(
            "lag_records",
            "Offsets not yet read, for each partition that this replica owns.",
            "partition",
            ((str(number), lag) for number, lag in self.lag.items()),
        )
        yield _family(
            "checkpoint_timestamp_seconds",
            "When each owned partition last had nothing unsaved.",
            "partition",
            ((str(number), when) for number, when in self.saved_at.items()),
        )
        results = {"importance": self.importance, "pca": self.pca}
        yield _family(
            "last_publish_timestamp_seconds",
            "When each result was last published.",
            "result",
            ((name, result.timestamp.timestamp()) for name, result in results.items() if result),
        )
        yield from self._of_importance([result] if (result := self.importance) else [])
        yield from self._of_pca([snapshot] if (snapshot := self.pca) else [])

    @staticmethod
    def _of_importance(latest: list[ImportanceResult]) -> Iterator[GaugeMetricFamily]:
        yield _family("result_records", "Records that the result covers.", "", (("", r.records) for r in latest))
        yield _family(
            "error_bound",
            "Proven bound on the error of the covariance behind the result.",
            "",
            (("", r.error_bound) for r in latest),
        )
        shares = (pair for r in latest for pair in zip(r.features, r.importance, strict=True))
        yield _family(
            "feature_importance",
            f"Importance of the top {TOP} features.",
            "feature",
            heapq.nlargest(TOP, shares, key=lambda pair: pair[1]),
        )

    @staticmethod
    def _of_pca(latest: list[PcaResult]) -> Iterator[GaugeMetricFamily]:
        yield _family(
            "explained_variance_ratio",
            f"Share of the variance along each of the first {TOP} axes, numbered from 1.",
            "component",
            ((str(i), ratio) for r in latest for i, ratio in enumerate(r.explained_variance_ratio[:TOP], 1)),
        )
        drifts = [r.drift for r in latest if r.drift]
        yield _family("drift_alarm", "1 while the drift alarm is on.", "", (("", d.alarm) for d in drifts))
        yield _family("drift_score", "Drift score; above 1 is over the limit.", "", (("", d.score) for d in drifts))
        yield _family(
            "drift_feature_rank",
            f"While the alarm is on, the first {TOP} features responsible; 1 is the worst.",
            "feature",
            ((name, i) for d in drifts if d.alarm for i, name in enumerate(d.features[:TOP], 1)),
        )


class Metrics:
    """Every series, on a registry of its own."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        build = self._gauge("build_info", "Always 1.", "version")
        build.labels(version("eigenstream")).set(1)
        self.records = self._counter("records", "Records that this replica has counted.")
        self.tombstones = self._counter("tombstones", "Tombstones and deletes that were skipped.")
        self.dead_letters = self._counter("dead_letters", "Messages that were refused.", "reason")
        self.skipped_offsets = self._counter("skipped_offsets", "Offsets deleted before they were read.")
        self.checkpoint_bytes = self._counter("checkpoint_bytes", "Bytes written to the state topic.")
        self.stage_seconds = self._counter(
            "stage_seconds", "Time in each stage, summed over threads; fetch includes waiting.", "stage"
        )
        self.ready = self._gauge("ready", "1 while /readyz answers 200.")
        self.partitions = self._gauge("partitions", "Partitions that this replica owns.")
        self.publisher = self._gauge("publisher", "1 on the replica that publishes the results.")
        self.standing = Standing()
        self.registry.register(self.standing)
        ProcessCollector(registry=self.registry)
        for reason in REASONS:
            self.dead_letters.labels(reason)
        self._stages = {stage: self.stage_seconds.labels(stage) for stage in STAGES}

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self._stages[stage].inc(time.perf_counter() - started)

    def _counter(self, name: str, doc: str, label: str = "") -> Counter:
        return Counter(f"eigenstream_{name}", _help(doc, label), label.split(), registry=self.registry)

    def _gauge(self, name: str, doc: str, label: str = "") -> Gauge:
        return Gauge(f"eigenstream_{name}", _help(doc, label), label.split(), registry=self.registry)
