"""What a collector's message holds, and how that is passed on as rows."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from eigenstream.fields.values import CONTAINERS, as_text
from eigenstream_service.decode.limits import MAX_VALUE

# Readings travel as rows with this one column and these two tags. The labels' text is a JSON object.
VALUE, METRIC, LABELS = "@value", "@metric", "@labels"

# Labels that say how to read a value, and not whose it is.
COUNTER = "@counter"  # The sender declares that it only adds up.
CHANGES_ONLY = "@changes"  # The sender reports a value only when it changes.
VOID = "@void"  # The sender says that the value is no good.
UNTIMED = "@untimed"  # The message has no time of its own.
SENDER = "@sender"  # The key of the series, where the shape defines one.

ALIAS = "\0"
"""In a metric's text, what follows this is the number by which the sender may call it from now on."""

IDENTITY = (
    *(SENDER, "service.instance.id", "k8s.pod.name", "instance", "host", "host.name", "hostname", "host.id"),
    *("service.name", "device", "device_id", "deviceId", "device.id", "machine", "machine_id", "asset", "asset_id"),
    *("station", "station_id", "node", "node_id", "gateway", "gateway_id", "client_id", "clientId", "site"),
)
"""Labels that name a sender, best first. Without --by, the first that a reading has is its series."""

_WITHIN = re.compile(r"\A(tags|labels|(resource\.)?attributes|resource)\.")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")


class Reading(NamedTuple):
    """`metric` is None for what is no measurement. `time` is in milliseconds; it and `value` may be NaN."""

    labels: Mapping[str, str]
    metric: str | None
    value: float
    time: float


def label_name(labels: Mapping[str, str], field: str) -> str:
    """The label that a flag names, with or without the object that holds it: `host` or `tags.host`."""
    return field if field in labels else _WITHIN.sub("", field)


def label(labels: Mapping[str, str], field: str) -> str | None:
    return labels.get(label_name(labels, field))


def label_text(value: Any) -> str:
    """A label's value as a tag would hold it."""
    return as_text(json.dumps(value) if type(value) in CONTAINERS else value) or ""


def number(value: Any) -> float:
    """A number, a boolean, or a number in quotes. Anything else is NaN."""
    if isinstance(value, float | int) or (isinstance(value, str) and _NUMBER.fullmatch(value)):
        found = float(value)
        return found if abs(found) <= MAX_VALUE else math.nan
    return math.nan
