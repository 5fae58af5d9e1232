"""OpenTelemetry metrics, in the JSON form of OTLP."""

from collections.abc import Iterator
from typing import Any, Self

from eigenstream_service.decode.collectors.readings import COUNTER, VOID, Reading, label_text, number
from eigenstream_service.decode.collectors.rules import IGNORE, LABEL, OTHERS, READING, SCOPE, TIME, Rule, members
from eigenstream_service.decode.collectors.shape import Flags, Shape, objects
from eigenstream_service.rows import KAFKA_KEY

_KINDS = ("gauge", "sum", "histogram", "exponentialHistogram", "summary")
_SUFFIXES = {"asDouble": "", "asInt": "", "count": ".count", "sum": ".sum"}
_CUMULATIVE = (2, "AGGREGATION_TEMPORALITY_CUMULATIVE")
_NO_RECORDED_VALUE = 1  # a bit of a point's flags


class OpenTelemetry(Shape):
    """The attributes of the resource and of the point are the labels. A distribution gives its count and sum."""

    @classmethod
    def of(cls, document: Any, flags: Flags) -> Self | None:
        return cls(flags) if type(document) is dict and type(document.get("resourceMetrics")) is list else None

    @property
    def time_unit(self) -> str:
        return "ns"

    def readings(self, document: Any, key: str | None) -> Iterator[Reading]:
        for resource in objects(document["resourceMetrics"]):
            labels = _attributes(resource.get("resource")) | self._named({KAFKA_KEY: key})
            for scope in objects(resource.get("scopeMetrics")):
                for metric in objects(scope.get("metrics")):
                    yield from self._points(metric, labels)

    def _points(self, metric: dict[str, Any], resource: dict[str, str]) -> Iterator[Reading]:
        name = label_text(metric.get("name", ""))
        for kind, data in metric.items():
            if kind not in _KINDS or type(data) is not dict:
                continue
            cumulative = kind == "summary" or data.get("aggregationTemporality") in _CUMULATIVE
            common = resource | self._named({"name": name})
            if cumulative and (kind != "sum" or data.get("isMonotonic")):
                common[COUNTER] = ""
            for point in objects(data.get("dataPoints")):
                labels, time = common | _attributes(point), self._time(point.get("timeUnixNano"))
                if number(point.get("flags")) % 2 == _NO_RECORDED_VALUE:
                    labels[VOID] = ""
                for field, value in point.items():
                    if field in _SUFFIXES:
                        yield Reading(labels, name + _SUFFIXES[field], number(value), time)

    def rules(self) -> Rule:
        rest = members(IGNORE, OTHERS)
        point = members(READING, *_SUFFIXES) | members(LABEL, "attributes", "flags") | members(TIME, "timeUnixNano")
        data = members(LABEL, "aggregationTemporality", "isMonotonic") | {"dataPoints": Rule(SCOPE, point | rest)}
        metric = dict.fromkeys(_KINDS, Rule(0, data | rest)) | {"name": self._name_rule("name")}
        scope = {"metrics": Rule(SCOPE, metric | rest)}
        resource = {"resource": Rule(LABEL), "scopeMetrics": Rule(SCOPE, scope | rest)}
        return Rule(0, {"resourceMetrics": Rule(SCOPE, resource | rest)} | rest)


def _attributes(owner: Any) -> dict[str, str]:
    """Each attribute's value is an object whose one member says what type it is."""
    return {
        label_text(attribute.get("key")): label_text(value)
        for each in objects(owner)
        for attribute in objects(each.get("attributes"))
        for typed in objects(attribute.get("value"))
        for value in typed.values()
    }
