"""Everything that talks to Kafka. No other package imports kafka-python.

Failures that pass by themselves raise `UnavailableError`; those that the user must mend raise `UserError`.
"""

from eigenstream_service.kafka.cluster import Cluster
from eigenstream_service.kafka.events import Assigned, Event, Fetched, Lost, OutOfRange
from eigenstream_service.kafka.failures import MissingTopicError
from eigenstream_service.kafka.internals.packed import Packed, pack
from eigenstream_service.kafka.reader import Reader
from eigenstream_service.kafka.tail import Tail
from eigenstream_service.kafka.topics import TopicInfo
from eigenstream_service.kafka.writer import Writer
from eigenstream_service.records import Oversized

__all__ = [
    "Assigned",
    "Cluster",
    "Event",
    "Fetched",
    "Lost",
    "MissingTopicError",
    "OutOfRange",
    "Oversized",
    "Packed",
    "Reader",
    "Tail",
    "TopicInfo",
    "Writer",
    "pack",
]
