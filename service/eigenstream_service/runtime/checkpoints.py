"""Writes checkpoints, in the one order that keeps every record counted exactly once."""

import time
from collections.abc import Callable, Mapping

from eigenstream_service.runtime.claim import Claim
from eigenstream_service.runtime.intake import Intake
from eigenstream_service.runtime.links import CONFIRM_SECONDS, Links
from eigenstream_service.runtime.pacing import Cadence
from eigenstream_service.runtime.publisher import Publisher
from eigenstream_service.state import Entry

# The most that one round encodes and queues before it waits for the broker.
_ROUND_BYTES = 8 * 2**20


class Checkpointer:
    def __init__(self, links: Links, intake: Intake, commit: Callable[[dict[int, int]], None]) -> None:
        self._links, self._intake, self._commit = links, intake, commit
        interval = links.settings.checkpoint_interval
        self.cadence = Cadence(interval, due=time.monotonic() + interval)
        self._baseline_saved_at = time.time()

    def save_some(self, claims: Mapping[int, Claim], publisher: Publisher | None) -> None:
        """Save what has waited longest, as far as one interval's bandwidth goes."""
        settings, started = self._links.settings, time.monotonic()
        written = self._save(claims, publisher, settings.checkpoint_bandwidth * settings.checkpoint_interval)
        self.cadence.done(started, written / settings.checkpoint_bandwidth)

    def save_all(self, claims: Mapping[int, Claim], publisher: Publisher | None) -> None:
        self._save(claims, publisher, float("inf"))

    def _save(self, claims: Mapping[int, Claim], publisher: Publisher | None, budget: float) -> int:
        self._intake.settle()
        for claim in claims.values():
            if not claim.unsaved:
                claim.saved_at = time.time()
        written = 0
        with self._links.metrics.timing("checkpoint"):
            while written < budget and (size := self._round(claims, publisher, min(budget - written, _ROUND_BYTES))):
                written += size
        return written

    def _round(self, claims: Mapping[int, Claim], publisher: Publisher | None, budget: float) -> int:
        """One round, of at least one entry. A failure at any step leaves the earlier checkpoints whole."""
        links = self._links
        unsaved: dict[int | None, float] = {number: c.saved_at for number, c in claims.items() if c.unsaved}
        if publisher and publisher.baseline_unsaved:
            unsaved[None] = self._baseline_saved_at
        if not unsaved:
            return 0

        # 1. What the offsets pass over must be safe first: dead letters, and results.
        for number, claim in claims.items():
            self._intake.report_undecided(number, claim)
        links.writer.confirm(CONFIRM_SECONDS)

        # 2. The offsets must belong to the topic that the state was built from.
        links.check_input()

        # 3. Write state and offset as one entry; once it is whole, delete those that it replaces.
        entries: dict[int | None, Entry] = {}
        size = 0
        for key in sorted(unsaved, key=unsaved.__getitem__):
            if key is not None:
                entries[key] = links.store.partition_entry(key, claims[key].partition)
            elif publisher:
                entries[key] = publisher.baseline_entry()
            size += len(entries[key].payload)
            if size >= budget:
                break
        links.store.log.write(links.store.generation, entries.values(), CONFIRM_SECONDS)
        links.metrics.checkpoint_bytes.inc(size)
        if publisher and None in entries:
            publisher.baseline_saved()
            self._baseline_saved_at = time.time()

        # 4. Group offsets come last. Only lag tools read them.
        offsets = {key: entry.sequence for key, entry in entries.items() if key is not None}
        for number, offset in offsets.items():
            claims[number].saved_offset, claims[number].saved_at = offset, time.time()
        if offsets:
            self._commit(offsets)
        return size
