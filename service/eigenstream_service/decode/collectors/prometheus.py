"""prometheus-kafka-adapter: one sample a message, with its value in quotes and its time in RFC 3339."""

from collections.abc import Iterator
from typing import Any, Self

from eigenstream_service.decode.collectors.readings import Reading, label_text, number
from eigenstream_service.decode.collectors.rules import IGNORE, LABEL, OTHERS, READING, TIME, Rule
from eigenstream_service.decode.collectors.shape import Flags, Shape
from eigenstream_service.rows import KAFKA_KEY

_KEYS = {"name", "labels", "value", "timestamp"}  # A message that has all of them may have others too.
_NAME_LABEL = "__name__"  # It repeats `name`.


class Prometheus(Shape):
    @classmethod
    def of(cls, document: Any, flags: Flags) -> Self | None:
        fits = (
            type(document) is dict
            and type(document.get("labels")) is dict
            and type(document.get("name")) is str
            and "value" in document
            and (document.keys() <= _KEYS or document.keys() >= _KEYS)
        )
        return cls(flags) if fits else None

    def readings(self, document: Any, key: str | None) -> Iterator[Reading]:
        name = document["name"]
        labels = {tag: label_text(value) for tag, value in document["labels"].items() if tag != _NAME_LABEL}
        labels |= self._named({"name": name, KAFKA_KEY: key})
        yield Reading(labels, name, number(document["value"]), self._time(document.get("timestamp")))

    def rules(self) -> Rule:
        return Rule(
            0,
            {
                "name": self._name_rule("name"),
                "labels": Rule(0, {_NAME_LABEL: Rule(0), OTHERS: Rule(LABEL)}),
                "value": Rule(READING),
                "timestamp": Rule(TIME),
                OTHERS: Rule(IGNORE),
            },
        )
