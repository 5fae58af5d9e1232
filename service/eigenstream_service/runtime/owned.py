"""The partitions that this replica owns."""

import time
from collections.abc import Mapping

from eigenstream_service.kafka import Fetched, OutOfRange
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.records import Oversized
from eigenstream_service.state import StateStore


class OwnedPartition:
    """A partition, with how much of it is saved. Reading stops at the offset `end`, if there is one.

    Attributes:
        saved_at: When it last had nothing unsaved, in seconds since 1970.
        reported: The offsets of undecided messages that already have their dead letter.
        out_of_range: Set while the topic does not hold its next offset.
    """

    def __init__(self, partition: Partition, end: int | None = None) -> None:
        self.partition, self.end = partition, end
        self.saved_offset, self.saved_at = partition.next_offset, time.time()
        self.reported: set[int] = set()
        self.out_of_range: OutOfRange | None = None
        partition.waiting.clear()

    @property
    def unsaved(self) -> bool:
        return self.partition.next_offset != self.saved_offset

    @property
    def finished(self) -> bool:
        return self.end is not None and self.partition.next_offset >= self.end

    def offer(self, event: Fetched | Oversized) -> None:
        if self.finished:
            return
        if self.end is None:
            self.partition.waiting.append(event.batch if isinstance(event, Fetched) else event)
        elif isinstance(event, Fetched):
            self.partition.waiting.append(event.batch.before(self.end))
        elif event.first_offset < self.end:
            self.partition.waiting.append(event)


class Assignment(dict[int, OwnedPartition]):
    """The owned partitions by number. It is empty from `release` until `restore`.

    Args:
        ends: Where reading stops in each partition, under --until-caught-up.

    Attributes:
        assigned: The numbers that `restore` will load.
        starts: Where this run first took up each partition.
    """

    def __init__(self, store: StateStore, ends: Mapping[int, int] | None) -> None:
        self._store, self._ends = store, ends
        self.assigned: set[int] = set()
        self.starts: dict[int, int] = {}
        self._released: dict[int, Partition] = {}

    @property
    def partitions(self) -> dict[int, Partition]:
        return {number: each.partition for number, each in self.items()}

    @property
    def caught_up(self) -> bool:
        return bool(self) and all(each.finished for each in self.values())

    def release(self) -> None:
        """Give up every partition. Most come straight back, so the saved ones are kept at hand."""
        self._released |= {number: each.partition for number, each in self.items() if not each.unsaved}
        self.clear()

    def restore(self) -> dict[int, int]:
        """Load the assigned partitions from a store that is up to date. Returns where each one resumes."""
        store = self._store
        held = {
            n: each for n, each in self._released.items() if n in self.assigned and each.next_offset == store.offset(n)
        }
        store.recall(still_held=held)
        self._released = {}
        for number in sorted(self.assigned):
            partition = held.get(number) or store.load(number, to_own=True)
            self[number] = OwnedPartition(partition, None if self._ends is None else self._ends.get(number, 0))
            self.starts.setdefault(number, partition.next_offset)
        return {number: each.saved_offset for number, each in self.items()}
