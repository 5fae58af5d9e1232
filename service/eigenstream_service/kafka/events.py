"""What a `Reader` reports, in the order in which it happened."""

from dataclasses import dataclass

from eigenstream_service.records import Batch, Oversized


@dataclass(frozen=True, slots=True)
class Assigned:
    """The whole new set of partitions. None of them is read until `Reader.start` says from where."""

    partitions: set[int]


@dataclass(frozen=True, slots=True)
class Lost:
    """The group gave these partitions away without waiting, so it is too late to save them."""

    partitions: set[int]


@dataclass(frozen=True, slots=True)
class Fetched:
    partition: int
    batch: Batch


@dataclass(frozen=True, slots=True)
class OutOfRange:
    """The log does not hold `offset`, and the partition waits for `Reader.start`.

    Below `earliest`, retention has passed it. Above `latest`, the log was cut back to there or recreated.
    """

    partition: int
    offset: int
    earliest: int
    latest: int


Event = Assigned | Lost | Fetched | OutOfRange | Oversized
