"""Telegraf's JSON serializer: one measurement, or a batch of them under `metrics`."""

from collections.abc import Iterator
from typing import Any, Self

from eigenstream_service.decode.collectors.readings import Reading, label_text, number
from eigenstream_service.decode.collectors.rules import IGNORE, LABEL, OTHERS, READING, SCOPE, TIME, Rule
from eigenstream_service.decode.collectors.shape import Flags, Shape
from eigenstream_service.rows import KAFKA_KEY

_KEYS = {"name", "tags", "fields", "timestamp"}  # A message that has all of them may have others too.


class Telegraf(Shape):
    """The field `used` of the measurement `mem` is the metric `mem.used`. A field called `value` adds nothing."""

    @classmethod
    def of(cls, document: Any, flags: Flags) -> Self | None:
        return cls(flags) if any(map(_is_measurement, _entries(document))) else None

    def readings(self, document: Any, key: str | None) -> Iterator[Reading]:
        for measurement in filter(_is_measurement, _entries(document)):
            name, time = measurement["name"], self._time(measurement.get("timestamp"))
            labels = {tag: label_text(value) for tag, value in measurement.get("tags", {}).items()}
            labels |= self._named({"name": name, KAFKA_KEY: key})
            for field, value in measurement["fields"].items():
                yield Reading(labels, name if field == "value" else f"{name}.{field}", number(value), time)

    def rules(self) -> Rule:
        measurement = {
            "name": self._name_rule("name"),
            "tags": Rule(LABEL),
            "fields": Rule(0, {OTHERS: Rule(READING)}),
            "timestamp": Rule(TIME),
            OTHERS: Rule(IGNORE),
        }
        return Rule(SCOPE, {**measurement, "metrics": Rule(SCOPE, measurement)})


def _entries(document: Any) -> list[Any]:
    if type(document) is dict and "fields" not in document:
        document = document.get("metrics")
    return document if type(document) is list else [document]


def _is_measurement(each: Any) -> bool:
    return (
        type(each) is dict
        and type(each.get("fields")) is dict
        and type(each.get("name")) is str
        and type(each.get("tags", {})) is dict
        and (each.keys() <= _KEYS or each.keys() >= _KEYS)
    )
