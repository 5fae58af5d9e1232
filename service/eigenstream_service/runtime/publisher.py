"""Publishes the whole topic's results. The replica that owns partition 0 does this."""

import time
from collections.abc import Mapping
from math import inf

from eigenstream_service.analyses import ANALYSES
from eigenstream_service.kafka import Cluster, Writer
from eigenstream_service.messages.result import Result
from eigenstream_service.observe.metrics import Metrics
from eigenstream_service.pipeline.merged import MergedStream
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.pipeline.view import PartitionView
from eigenstream_service.runtime.channels import Channel, OptionalChannel, RequiredChannel
from eigenstream_service.runtime.outputs import Outputs
from eigenstream_service.runtime.pacing import Clock, Rest
from eigenstream_service.settings.service import RunSettings
from eigenstream_service.state import StateStore


class Publisher:
    """Merges this replica's partitions with the others' checkpoints, and hands the stream to each analysis in turn.

    Its results never go backwards: after `start`, it is silent until it covers all that the last ones did.
    """

    def __init__(
        self,
        settings: RunSettings,
        cluster: Cluster,
        outputs: Outputs,
        store: StateStore,
        writer: Writer,
        metrics: Metrics,
        clock: Clock,
    ) -> None:
        self._settings, self._cluster, self._outputs, self._store = settings, cluster, outputs, store
        self._writer, self._metrics, self._clock = writer, metrics, clock
        self._required: list[RequiredChannel] = []
        self._optional: list[OptionalChannel] = []
        self._views: dict[int, PartitionView] = {}
        self._floor: dict[str, int] = {}
        self._rest = Rest()
        self._partitions = 0

    @property
    def active(self) -> bool:
        return bool(self._required)

    def start(self) -> None:
        """Take over from whoever published last."""
        self.stop()
        settings, generation = self._settings, self._store.generation
        self._count_partitions()
        shared = settings, self._cluster, self._metrics, generation
        required = [RequiredChannel(kind, *shared) for kind in ANALYSES if kind.REQUIRED]
        results = [each for channel in required for each in channel.start(self._writer).values()]
        for result in results:
            if isinstance(result, Result) and result.generation == generation:
                self._floor |= {key: max(at, self._floor.get(key, 0)) for key, at in result.offsets.items()}
        self._metrics.results.announced = dict(self._floor)
        self._optional = [OptionalChannel(kind, *shared) for kind in ANALYSES if not kind.REQUIRED]
        for channel in self._optional:
            channel.start(self._outputs, self._clock())
        self._required = required

        # A stream that has never had a record has nothing to say. After a reset, subscribers must hear.
        if not results and not settings.until_caught_up:
            starts = self._store.origin.starts
            for each in self._channels():
                each.offsets = {str(number): starts.get(number, 0) for number in range(self._partitions)}

    def stop(self) -> None:
        for channel in self._optional:
            channel.close()
        self._required, self._optional, self._views, self._floor = [], [], {}, {}
        self._metrics.results.clear()

    def repeat(self) -> None:
        """Publish the current results once more, when they are next due."""
        for channel in self._required:
            channel.offsets = None

    def next_due(self, owned: Mapping[int, Partition]) -> float:
        """When `publish` next has something to do, by the clock; infinity if nothing changed."""
        dues = (channel.cadence.due for channel in self._outdated(self._offsets(owned))) if self.active else ()
        return max(self._rest.until, min(dues, default=inf))

    def poll(self, owned: Mapping[int, Partition]) -> None:
        """Between publications: take in other replicas' latest checkpoints, and look after the optional topics."""
        if self.active and len(owned) < self._partitions:
            self._store.follow()
        for channel in self._optional:
            channel.poll(self._clock())

    def publish(self, owned: Mapping[int, Partition]) -> None:
        """Publish each result that is out of date and due."""
        now = self._clock()
        self._count_partitions()
        due = [channel for channel in self._outdated(self._offsets(owned)) if channel.cadence.due <= now]
        self._run(due, owned, last=False)

    def publish_last(self, owned: Mapping[int, Partition]) -> None:
        """Publish all that is out of date, due or not."""
        if self.active:
            self._count_partitions()
            self._run(self._outdated(self._offsets(owned)), owned, last=True)

    def confirm(self) -> None:
        """Wait for the optional topics, as no checkpoint does. What they miss, the next publisher sends again."""
        for channel in self._optional:
            channel.confirm(self._clock())

    def merged(self, owned: Mapping[int, Partition]) -> MergedStream:
        views = {int(key): self._view(int(key), offset, owned) for key, offset in self._offsets(owned).items()}
        return MergedStream(self._settings, views)

    def _run(self, channels: list[Channel], owned: Mapping[int, Partition], last: bool) -> None:
        if not channels:
            return
        started, cpu = self._clock(), time.thread_time()
        stream = self.merged(owned)
        self._floor = stream.offsets
        for channel in channels:
            channel.publish(stream, started, last)
            channel.offsets = stream.offsets
            channel.cadence.done(started)
        self._rest.after(" ".join(each.name for each in channels), self._clock(), time.thread_time() - cpu)

    def _channels(self) -> list[Channel]:
        return [*self._required, *self._optional]

    def _count_partitions(self) -> None:
        info = self._cluster.require(self._settings.topic)
        self._store.check_input(info)
        self._partitions = info.partitions

    def _offsets(self, owned: Mapping[int, Partition]) -> dict[str, int]:
        numbers = range(max(self._partitions, max(owned, default=0) + 1))
        return {str(n): owned[n].next_offset if n in owned else self._store.offset(n) for n in numbers}

    def _outdated(self, offsets: dict[str, int]) -> list[Channel]:
        if any(offsets.get(key, 0) < offset for key, offset in self._floor.items()):
            return []
        return [channel for channel in self._channels() if channel.outdated(offsets)]

    def _view(self, number: int, offset: int, owned: Mapping[int, Partition]) -> PartitionView:
        view = self._views.get(number)
        if view is None or view.progress.next_offset != offset:
            view = self._views[number] = (owned.get(number) or self._store.load(number)).view()
        return view
