"""Lists of named values: Kepware's IoT Gateway, Sparkplug B as JSON, and messages made like them."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

from eigenstream_service.decode.collectors import readings as r
from eigenstream_service.decode.collectors.readings import Reading, label_text, number
from eigenstream_service.decode.collectors.rules import IGNORE, LABEL, NAME, OTHERS, READING, SCOPE, TIME, Rule, members
from eigenstream_service.decode.collectors.shape import Flags, Shape
from eigenstream_service.rows import KAFKA_KEY

_LISTS = ("values", "metrics", "readings", "measurements", "sensors", "signals", "tags", "points", "data", "telemetry")
_NAMES = ("name", "metric", "sensor", "signal", "tag", "tagname", "tagName", "n", "id", "key", "type")
_VALUES = ("v", "value", "val", "intValue", "longValue", "floatValue", "doubleValue", "booleanValue")
_TIMES = ("t", "timestamp", "ts", "time")
_QUALITIES = ("q", "quality")
_BOOKKEEPING = ("alias", "datatype", "dataType", "seq", "bdSeq", "version")
_SPARKPLUG = {"alias", "datatype", "dataType", "seq"}
_SPARKPLUG_TOPIC = re.compile(r"spBv1\.0/([^/]+)/[A-Z]+/(.+)")
_SPARKPLUG_CONTROL = re.compile(r"bdSeq\Z|(Node|Device) Control/")
_KEPWARE_ID = re.compile(r"([^.]+\.[^.]+)\.(.+)")
_BAD = re.compile(r"false\Z|bad", re.IGNORECASE)


@dataclass(frozen=True)
class NamedValues(Shape):
    """The list is a member of the message, of its `payload`, or the message itself.

    Attributes:
        path: The keys that lead to the list.
        name: The key of an entry that names its metric.
        beside: The numbers beside the list, which are readings too.
    """

    path: tuple[str, ...]
    name: str
    beside: tuple[str, ...]

    @classmethod
    def of(cls, document: Any, flags: Flags) -> Self | None:
        path = _path(document)
        if path is None:
            return None
        *outer, entries = _along(document, path)
        if not all(type(entry) is dict for entry in entries):
            return None
        if not entries:
            empty = outer and outer[-1].keys() <= {path[-1], "timestamp", "seq", "uuid"}
            return cls(flags, path, _NAMES[0], ()) if empty else None
        names = {_name_key(entry, path, flags) for entry in entries if not entry.keys().isdisjoint(_VALUES)}
        if len(names) != 1 or (name := names.pop()) is None:
            return None
        return cls(flags, path, name, tuple(_numbers(outer[-1], flags)) if outer else ())

    @property
    def reads_key(self) -> bool:
        return True

    def readings(self, document: Any, key: str | None) -> Iterator[Reading]:
        labels, time = ({} if key is None else {KAFKA_KEY: key}) | _sparkplug_sender(key), math.nan
        *outer, entries = _along(document, self.path)
        for each in outer:
            labels, time = self._within(each, labels, time)
        for field, member in outer[-1].items() if outer else [(None, entries)]:
            if member is entries:
                for entry in entries:
                    yield from self._entry(entry, *self._within(entry, labels, time))
            elif field in self.beside:
                yield Reading(_marked(labels, time), field, number(member), time)

    def rules(self) -> Rule:
        named = {field.partition(".")[0] for field in self.flags.fields} | self.flags.fields
        common = members(IGNORE, OTHERS) | members(LABEL, *r.IDENTITY, *named, "topic") | members(TIME, *self._times)
        entry = members(READING, *_VALUES) | members(LABEL, *_QUALITIES) | members(NAME, "alias")
        name = Rule(NAME | LABEL) if self._splits_ids else self._name_rule(self.name)
        rule = Rule(SCOPE, common | entry | {self.name: name})
        beside = members(READING, *self.beside)
        for key in reversed(self.path):
            rule, beside = Rule(SCOPE, common | beside | {key: rule}), {}
        return rule

    @property
    def _times(self) -> tuple[str, ...]:
        return (self.flags.time_field,) if self.flags.time_field else _TIMES

    @property
    def _splits_ids(self) -> bool:
        """Kepware's ids are Channel.Device.Tag. The device is the series, unless --by names another."""
        return self.name == "id" and not self.flags.has_by

    def _within(self, owner: dict[str, Any], outer: dict[str, str], time: float) -> tuple[dict[str, str], float]:
        """The labels and the time that hold inside an object."""
        labels = outer | _sparkplug_sender(owner.get("topic"))
        for field in (*r.IDENTITY, *self.flags.fields):
            if (value := _field(owner, field)) is not None:
                labels[field] = label_text(value)
        if not _SPARKPLUG.isdisjoint(owner) or ("id" in owner and "v" in owner):
            labels[r.CHANGES_ONLY] = ""
        for field, value in owner.items():
            if field in self._times and not math.isnan(stated := self._time(value)):
                time = stated
        return labels, time

    def _entry(self, entry: dict[str, Any], labels: dict[str, str], time: float) -> Iterator[Reading]:
        if any(_BAD.match(label_text(entry.get(key))) for key in _QUALITIES):
            labels[r.VOID] = ""
        name = label_text(entry.get(self.name) or "")
        if self._splits_ids and "v" in entry and (parts := _KEPWARE_ID.fullmatch(name)):
            gateway = [labels[field] for field in r.IDENTITY if field in labels][:1]
            labels[r.SENDER], name = "/".join([*gateway, parts[1]]), parts[2]
        metric = name + (r.ALIAS + label_text(entry["alias"]) if entry.get("alias") is not None else "")
        wanted = metric and not _SPARKPLUG_CONTROL.match(name)
        for field, value in entry.items():
            if field in _VALUES:
                yield Reading(_marked(labels, time), metric if wanted else None, number(value), time)


def _path(document: Any) -> tuple[str, ...] | None:
    if type(document) is not dict:
        return () if type(document) is list else None
    wrapped = "topic" in document and type(document.get("payload")) is dict
    body = document["payload"] if wrapped else document
    key = next((key for key in _LISTS if type(body.get(key)) is list), None)
    # Sparkplug announces a device's death with a time and a sequence number alone.
    if key is None and body.keys() != {"timestamp", "seq"}:
        return None
    return ("payload",) * wrapped + (key or "metrics",)


def _name_key(entry: dict[str, Any], path: tuple[str, ...], flags: Flags) -> str | None:
    """The key that names an entry's value, or None if the entry is no named value."""
    name = next((key for key in _NAMES if type(entry.get(key)) is str), "name" if "alias" in entry else None)
    # A bare list whose entries have ids or further numbers is more likely one of records, and tags describe a record.
    doubtful = "v" not in entry and (path == ("tags",) or (not path and name in ("id", "key", "type")))
    doubtful |= not path and any(key not in _VALUES for key in _numbers(entry, flags))
    return None if doubtful else name


def _along(document: Any, path: Iterable[str]) -> list[Any]:
    """The document, and each value on the way to the list."""
    found = [document]
    for key in path:
        found.append(found[-1].get(key, []))
    return found


def _numbers(owner: dict[str, Any], flags: Flags) -> list[str]:
    """The keys of the numbers that are neither times, labels nor bookkeeping."""
    known = (*_TIMES, *_QUALITIES, *_BOOKKEEPING, *r.IDENTITY, *flags.fields, flags.time_field, "id")
    return [key for key, value in owner.items() if type(value) in (float, int) and key not in known]


def _field(owner: Any, name: str) -> Any:
    """The scalar that a dotted name leads to, or None."""
    if type(owner) is not dict:
        return None
    if name in owner:
        return None if type(owner[name]) in (dict, list) else owner[name]
    head, dot, rest = name.partition(".")
    return _field(owner.get(head), rest) if dot and name not in r.IDENTITY else None


def _sparkplug_sender(topic: Any) -> dict[str, str]:
    """The group, node and device of an MQTT topic, given as text or in parts. The kind of message is left out."""
    if type(topic) is dict and "edgeNodeId" in topic:
        parts = [topic.get(key) for key in ("groupId", "edgeNodeId", "deviceId")]
        return {r.SENDER: "/".join(label_text(part) for part in parts if part)}
    found = _SPARKPLUG_TOPIC.fullmatch(topic) if type(topic) is str else None
    return {r.SENDER: "/".join(found.groups())} if found else {}


def _marked(labels: dict[str, str], time: float) -> dict[str, str]:
    return labels | {r.UNTIMED: ""} if math.isnan(time) else labels
