"""The Prometheus metrics of one replica."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector

from eigenstream_service.observe.gauges import PartitionGauges, ResultGauges, described
from eigenstream_service.pipeline.partition import REASONS

STAGES = ("fetch", "decode", "fold", "publish", "checkpoint", "restore")


class Metrics:
    """Every series, on a registry of its own."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        build = self._gauge("build_info", "Always 1.", "version")
        build.labels(version("eigenstream")).set(1)
        self.messages = self._counter("messages", "Messages that this replica has read, whatever became of them.")
        self.slow_path_messages = self._counter(
            "slow_path_messages", "Messages that no compiled reader took. Divide by messages for their share."
        )
        self.filtered = self._counter("filtered", "Records that --where left out.")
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
        self.owned = PartitionGauges()
        self.results = ResultGauges(self._counter("drift_episodes", "Drift episodes that this replica has announced."))
        self.registry.register(self.owned)
        self.registry.register(self.results)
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
        return Counter(f"eigenstream_{name}", described(doc, label), label.split(), registry=self.registry)

    def _gauge(self, name: str, doc: str, label: str = "") -> Gauge:
        return Gauge(f"eigenstream_{name}", described(doc, label), label.split(), registry=self.registry)
