"""SenML (RFC 8428): a list of records, in which a base name, time and value hold until the next."""

import math
from collections.abc import Iterator
from typing import Any, Self

from eigenstream_service.decode.collectors.readings import SENDER, UNTIMED, Reading, label_text, number
from eigenstream_service.decode.collectors.rules import (
    BASE,
    IGNORE,
    LABEL,
    OTHERS,
    READING,
    SCOPE,
    TIME,
    UNREAD,
    Rule,
    members,
)
from eigenstream_service.decode.collectors.shape import Flags, Shape
from eigenstream_service.rows import KAFKA_KEY

_VALUES = ("v", "vb", "s")
_KEYS = {"bn", "bt", "bv", "bs", "n", "t", *_VALUES, "bu", "bver", "u", "vs", "vd", "ut"}


class SenML(Shape):
    """The base name is the series, and the name is the metric. A sum is the metric `name.sum`."""

    RELATIVE_TIMES = True

    @classmethod
    def of(cls, document: Any, flags: Flags) -> Self | None:
        fits = (
            type(document) is list
            and all(type(record) is dict for record in document)
            and (any("bn" in record for record in document) or all(record.keys() <= _KEYS for record in document))
            and any(type(record.get("n", record.get("bn"))) is str for record in document)
        )
        return cls(flags) if fits else None

    @property
    def reads_key(self) -> bool:
        return True

    def readings(self, document: Any, key: str | None) -> Iterator[Reading]:
        base: dict[str, Any] = {}
        for record in document:
            base |= {field: value for field, value in record.items() if field in ("bn", "bt", "bv", "bs")}
            sender, name = label_text(base.get("bn", "")), label_text(record.get("n", ""))
            labels = {} if key is None else {KAFKA_KEY: key}
            if sender and name:
                labels |= {SENDER: sender.rstrip(":/.-_") or sender} | self._named({"bn": sender})
            times = [self._time(each[field]) for each, field in ((base, "bt"), (record, "t")) if field in each]
            if not times:
                labels[UNTIMED] = ""
            for field, value in record.items():
                if field in _VALUES:
                    metric = (name or sender) + ".sum" * (field == "s")
                    offset = number(base.get("b" + field, 0.0))
                    yield Reading(labels, metric or None, offset + number(value), sum(times) if times else math.nan)

    def rules(self) -> Rule:
        record = {"bn": Rule(LABEL | BASE), "bt": Rule(TIME | BASE), "t": Rule(TIME), "n": self._name_rule("n")}
        return Rule(SCOPE, record | members(READING, *_VALUES) | members(UNREAD, "bv", "bs") | members(IGNORE, OTHERS))
