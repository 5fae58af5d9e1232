"""A partition that this replica owns."""

import time

from eigenstream_service.kafka import Fetched
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.records import Oversized


class OwnedPartition:
    """A partition, with how much of it is saved. Reading stops at the offset `end`, if there is one."""

    def __init__(self, partition: Partition, end: int | None = None) -> None:
        self.partition, self.end = partition, end
        self.saved_offset, self.saved_at = partition.next_offset, time.time()
        self.reported: set[int] = set()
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
