"""Copies each refused record to the dead-letter topic, with the headers that Kafka Connect uses."""

import logging
import time
from collections.abc import Callable

from eigenstream_service.kafka import Writer
from eigenstream_service.observe.metrics import Metrics
from eigenstream_service.records import Record
from eigenstream_service.settings.service import RunSettings

log = logging.getLogger(__name__)

HEADER_PREFIX = "__connect.errors."
HEADERS = {
    "topic": "The record's topic.",
    "partition": "Its partition.",
    "offset": "Its offset. With the partition, it tells a repeated dead letter from a new one.",
    "timestamp": "Its timestamp in milliseconds. If the topic refuses that one, the copy has the time of writing.",
    "stage": "Always VALUE_CONVERTER.",
    "exception.class.name": "The reason, as in the `dead_letters` field and metric.",
    "exception.message": "What was wrong, in a sentence.",
    "omitted": "Present only if the record was too large to copy. Read it at its origin.",
}

_LOG_EVERY_SECONDS = 60
_BYTES_PER_HEADER = 10


def _size(record: Record) -> int:
    headers = sum(len(name.encode()) + len(value or b"") + _BYTES_PER_HEADER for name, value in record.headers)
    return len(record.key or b"") + len(record.value or b"") + headers


class DeadLetters:
    """Counts, logs and copies refused records. `room` gives how many bytes of one the topic can hold."""

    def __init__(self, settings: RunSettings, writer: Writer, metrics: Metrics, room: Callable[[], int]) -> None:
        self._settings, self._writer, self._metrics, self._room = settings, writer, metrics, room
        self._logged_at: dict[str, float] = {}

    def send(self, partition: int, record: Record, reason: str, detail: str) -> None:
        """Queue a dead letter. The next checkpoint waits for it."""
        self._metrics.dead_letters.labels(reason).inc()
        now = time.time()
        if now - self._logged_at.get(reason, 0) > _LOG_EVERY_SECONDS:
            self._logged_at[reason] = now
            # The detail may quote the record, so it goes only where the record's readers can see it.
            log.warning("Refused a record.", extra={"reason": reason, "partition": partition, "offset": record.offset})
        if self._settings.dead_letter == "off":
            return
        context = {
            "topic": self._settings.topic,
            "partition": partition,
            "offset": record.offset,
            "timestamp": record.timestamp,
            "stage": "VALUE_CONVERTER",
            "exception.class.name": reason,
        }
        copy = Record(record.offset, record.timestamp, b"")
        if self._settings.dead_letter == "full":
            context["exception.message"] = detail
            if _size(record) <= self._room():
                copy = record
            else:
                context["omitted"] = "the record is too large for this topic"
        else:
            context["exception.message"] = reason.replace("_", " ")
        headers = ((HEADER_PREFIX + name, str(value).encode(errors="replace")) for name, value in context.items())
        self._writer.send(
            self._settings.dead_letter_topic,
            copy.value,
            key=copy.key,
            headers=(*copy.headers, *headers),
            # Brokers refuse a timestamp from the future, and some topics an old one too.
            timestamp=record.timestamp if 0 <= record.timestamp <= now * 1000 else None,
            restamp=True,
        )
