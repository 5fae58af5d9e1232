"""One partition's share of a fetch response, still as the broker sent it."""

from collections import deque
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from eigenstream_service.errors import UserError
from eigenstream_service.kafka.batches.checksum import checksums
from eigenstream_service.kafka.batches.layout import CONTROL, TRANSACTIONAL, Bytes, find_batches
from eigenstream_service.records import PADDING


class Fetch:
    """`data` is read-only and ends in PADDING spare bytes. Its first batch may begin before `offset`.

    `aborted` lists the aborted transactions that overlap it, as (first offset, producer id).
    """

    def __init__(
        self, topic: str, partition: int, offset: int, data: Bytes, aborted: Iterable[tuple[int, int]] = ()
    ) -> None:
        self.topic, self.partition, self.offset, self.data = topic, partition, offset, data
        self._aborted = sorted(aborted)
        self.bounds, self.headers = find_batches(data, len(data) - PADDING)
        if not len(self.headers):
            raise self.unreadable(offset, "is damaged, or in a format from before Kafka 0.11")
        self.next_offset = self.offset_after(-1)
        self.leader_epoch = int(self.headers["leader_epoch"][-1])

    def offset_of(self, batch: int) -> int:
        return max(self.offset, int(self.headers["base_offset"][batch]))

    def offset_after(self, batch: int) -> int:
        """This comes from the header, since compaction may have removed the batch's last records."""
        return int(self.headers["base_offset"][batch]) + int(self.headers["last_offset_delta"][batch]) + 1

    def verify(self) -> None:
        damaged = checksums(self.data, self.bounds) != self.headers["crc"]
        if damaged.any():
            raise self.unreadable(self.offset_of(int(damaged.argmax())), "fails its checksum")

    def committed(self) -> NDArray[np.intp]:
        """The batches that hold records to deliver: no markers, nothing aborted, none left empty."""
        attributes = self.headers["attributes"]
        wanted = (attributes & CONTROL == 0) & (self.headers["count"] > 0)
        if self._aborted:
            wanted[self._aborted_batches()] = False
        return np.flatnonzero(wanted)

    def _aborted_batches(self) -> list[int]:
        """An aborted transaction runs to its producer's next marker, so no marker needs to be opened."""
        indices = np.flatnonzero(self.headers["attributes"] & (TRANSACTIONAL | CONTROL))
        fields = self.headers[indices][["base_offset", "last_offset_delta", "producer_id", "attributes"]]
        waiting, aborting, found = deque(self._aborted), set(), []
        for index, (base, delta, producer, attributes) in zip(indices.tolist(), fields.tolist(), strict=True):
            while waiting and waiting[0][0] <= base + delta:
                aborting.add(waiting.popleft()[1])
            if attributes & CONTROL:
                aborting.discard(producer)
            elif producer in aborting:
                found.append(index)
        return found

    def unreadable(self, offset: int, fault: str) -> UserError:
        return UserError(
            f"the batch at offset {offset} of {self.topic} partition {self.partition} {fault}: "
            "check the broker's log, or move past it with `eigenstream reset`"
        )
