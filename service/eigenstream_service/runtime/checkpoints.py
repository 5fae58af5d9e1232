"""Writes checkpoints, in the one order that keeps every record counted exactly once."""

import time
from collections.abc import Callable, Mapping
from math import inf

from eigenstream_service.observe.metrics import Metrics
from eigenstream_service.runtime.owned import OwnedPartition
from eigenstream_service.runtime.pacing import CONFIRM_SECONDS, Cadence
from eigenstream_service.runtime.workers import WorkerPool
from eigenstream_service.settings.service import RunSettings
from eigenstream_service.state import StateStore

# The most that one round encodes and queues before it waits for the broker.
_ROUND_BYTES = 8 * 2**20


class Checkpointer:
    """Saves partitions in rounds. A round that an outage interrupts is finished by the next call, not written again.

    Args:
        check_input: Raises if the input topic is no longer the one that the state was built from.
        commit: Tells the group the offsets that have been saved.
        now: When the first interval starts.
    """

    def __init__(
        self,
        settings: RunSettings,
        store: StateStore,
        workers: WorkerPool,
        metrics: Metrics,
        check_input: Callable[[], object],
        commit: Callable[[dict[int, int]], None],
        now: float,
    ) -> None:
        self._store, self._workers, self._metrics = store, workers, metrics
        self._check_input, self._commit = check_input, commit
        self._bandwidth = settings.checkpoint_bandwidth
        self.cadence = Cadence(settings.checkpoint_interval, due=now + settings.checkpoint_interval)
        self._sent: dict[int, tuple[OwnedPartition, int]] = {}  # with the offset that each covers
        self._sent_bytes = 0

    def save_some(self, owned: Mapping[int, OwnedPartition], now: float) -> None:
        """Save what has waited longest, as far as one interval's bandwidth goes."""
        written = self._save(owned, self._bandwidth * self.cadence.interval)
        self.cadence.done(now, written / self._bandwidth)

    def save_all(self, owned: Mapping[int, OwnedPartition]) -> None:
        self._save(owned, inf)
        self._store.confirm(CONFIRM_SECONDS)

    def _save(self, owned: Mapping[int, OwnedPartition], budget: float) -> int:
        self._workers.drain()
        with self._metrics.timing("checkpoint"):
            written = self._finish_round(owned) if self._sent else 0
            for each in owned.values():
                if not each.unsaved:
                    each.saved_at = time.time()
            while written < budget and any(each.unsaved for each in owned.values()):
                self._start_round(owned, min(budget - written, _ROUND_BYTES))
                written += self._finish_round(owned)
        return written

    def _start_round(self, owned: Mapping[int, OwnedPartition], budget: float) -> None:
        """Send at least one entry. A failure at any step, here or later, leaves the earlier checkpoints whole."""
        # 1. No replica with other settings may have come first.
        self._store.fix_settings(CONFIRM_SECONDS)

        # 2. What the offsets pass over must be safe first: dead letters, and results.
        for number, each in owned.items():
            self._workers.report_undecided(number, each)
        self._store.confirm(CONFIRM_SECONDS)

        # 3. The offsets must belong to the topic that the state was built from.
        self._check_input()

        # 4. Write state and offset as one entry.
        for number, each in sorted(owned.items(), key=lambda item: item[1].saved_at):
            if each.unsaved and self._sent_bytes < budget:
                self._sent_bytes += self._store.send(number, each.partition)
                self._sent[number] = each, each.partition.next_offset

    def _finish_round(self, owned: Mapping[int, OwnedPartition]) -> int:
        """Returns how many bytes the round wrote."""
        # 5. Once the entries are whole, delete those that they replace.
        self._store.confirm(CONFIRM_SECONDS)
        sent, size = self._sent, self._sent_bytes
        self._sent, self._sent_bytes = {}, 0
        self._metrics.checkpoint_bytes.inc(size)

        # 6. Group offsets come last. Only lag tools read them.
        offsets = {number: offset for number, (each, offset) in sent.items() if owned.get(number) is each}
        for number, offset in offsets.items():
            owned[number].saved_offset, owned[number].saved_at = offset, time.time()
        if offsets:
            self._commit(offsets)
        return size
