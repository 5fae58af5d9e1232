"""Writes checkpoints, in the one order that keeps every record counted exactly once."""

import time
from collections.abc import Callable, Mapping

from eigenstream_service.runtime.links import CONFIRM_SECONDS, Links
from eigenstream_service.runtime.owned import OwnedPartition
from eigenstream_service.runtime.pacing import Cadence
from eigenstream_service.runtime.workers import WorkerPool
from eigenstream_service.state import Entry

# The most that one round encodes and queues before it waits for the broker.
_ROUND_BYTES = 8 * 2**20


class Checkpointer:
    def __init__(self, links: Links, intake: WorkerPool, commit: Callable[[dict[int, int]], None]) -> None:
        self._links, self._intake, self._commit = links, intake, commit
        interval = links.settings.checkpoint_interval
        self.cadence = Cadence(interval, due=time.monotonic() + interval)

    def save_some(self, claims: Mapping[int, OwnedPartition]) -> None:
        """Save what has waited longest, as far as one interval's bandwidth goes."""
        settings, started = self._links.settings, time.monotonic()
        written = self._save(claims, settings.checkpoint_bandwidth * settings.checkpoint_interval)
        self.cadence.done(started, written / settings.checkpoint_bandwidth)

    def save_all(self, claims: Mapping[int, OwnedPartition]) -> None:
        self._save(claims, float("inf"))

    def _save(self, claims: Mapping[int, OwnedPartition], budget: float) -> int:
        self._intake.settle()
        for claim in claims.values():
            if not claim.unsaved:
                claim.saved_at = time.time()
        written = 0
        with self._links.metrics.timing("checkpoint"):
            while written < budget and (size := self._round(claims, min(budget - written, _ROUND_BYTES))):
                written += size
        return written

    def _round(self, claims: Mapping[int, OwnedPartition], budget: float) -> int:
        """One round, of at least one entry. A failure at any step leaves the earlier checkpoints whole."""
        links = self._links
        unsaved = {number: claim.saved_at for number, claim in claims.items() if claim.unsaved}
        if not unsaved:
            return 0

        # 1. What the offsets pass over must be safe first: dead letters, and results.
        for number, claim in claims.items():
            self._intake.report_undecided(number, claim)
        links.writer.confirm(CONFIRM_SECONDS)

        # 2. The offsets must belong to the topic that the state was built from.
        links.check_input()

        # 3. Write state and offset as one entry; once it is whole, delete those that it replaces.
        entries: dict[int, Entry] = {}
        size = 0
        for key in sorted(unsaved, key=unsaved.__getitem__):
            entries[key] = links.store.partition_entry(key, claims[key].partition)
            size += len(entries[key].payload)
            if size >= budget:
                break
        links.store.log.write(links.store.generation, entries.values(), CONFIRM_SECONDS)
        links.metrics.checkpoint_bytes.inc(size)

        # 4. Group offsets come last. Only lag tools read them.
        offsets = {key: entry.sequence for key, entry in entries.items()}
        for number, offset in offsets.items():
            claims[number].saved_offset, claims[number].saved_at = offset, time.time()
        if offsets:
            self._commit(offsets)
        return size
