"""What a `Reader` reports, in the order in which it happened."""

from dataclasses import dataclass

from eigenstream_service.records import Batch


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


@dataclass(frozen=True, slots=True)
class Oversized:
    """One Kafka batch was skipped, because it cannot be unpacked within the limits."""

    partition: int
    first_offset: int
    next_offset: int
    detail: str


Event = Assigned | Lost | Fetched | OutOfRange | Oversized
