"""What the labels of a reading mean: which series it belongs to, and what they add to its metric's name."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec

from eigenstream_service.decode.collectors import readings as r
from eigenstream_service.pipeline.series.keys import key_of
from eigenstream_service.rows import KAFKA_KEY

NO_SERIES = ""
_RECURRING = 4  # Kafka keys name senders if each has this many readings of a metric on average, and not one each.


class Meaning(NamedTuple):
    """A series' key, the text that follows the metric's name, and what the sender said of the value."""

    key: str
    qualifier: str
    counter: bool
    void: bool


class LabelRule(msgspec.Struct, frozen=True):
    """Settled by a partition's first readings.

    Attributes:
        fallback: The labels that make the key of a reading that has none of IDENTITY.
        descriptive: The labels that only describe a series, such as its region, and so are no part of any name.
    """

    by: tuple[str, ...]
    fallback: tuple[str, ...] = ()
    descriptive: frozenset[str] = frozenset()

    def meaning(self, text: str) -> Meaning:
        labels = json.loads(text)
        key, rest = self.split(labels)
        qualifier = ",".join(f"{name}={value}" for name, value in sorted(rest.items()) if name not in self.descriptive)
        return Meaning(key, qualifier and f"{{{qualifier}}}", r.COUNTER in labels, r.VOID in labels)

    def split(self, labels: Mapping[str, str]) -> tuple[str, dict[str, str]]:
        """The series' key, and the labels that are not part of it."""
        fields = self.by or next(((name,) for name in r.IDENTITY if name in labels), self.fallback)
        used = {r.label_name(labels, field) for field in fields}
        key = key_of(r.label(labels, field) for field in fields) if fields else NO_SERIES
        return key, {name: value for name, value in labels.items() if name not in used and not name.startswith("@")}


def settle(by: tuple[str, ...], texts: Sequence[str], pairs: Iterable[tuple[int, int]], readings: int) -> LabelRule:
    """The rule for some first readings. `pairs` are their distinct (index into `texts`, metric)."""
    metrics: dict[int, set[int]] = defaultdict(set)
    for text, metric in pairs:
        metrics[text].add(metric)
    sets = [(json.loads(texts[text]), own) for text, own in metrics.items()]
    rule = LabelRule(by, _fallback([each for each in sets if each[0].keys().isdisjoint(r.IDENTITY)], readings))

    first: dict[str, dict[str, str]] = {}
    names: set[str] = set()
    varying: set[str] = set()
    for labels, _ in sets:
        key, rest = rule.split(labels)
        names |= rest.keys()
        varying |= {name for name, _ in first.setdefault(key, rest).items() ^ rest.items()}
    return LabelRule(by, rule.fallback, frozenset(names - varying))


def _fallback(sets: list[tuple[dict[str, str], set[int]]], readings: int) -> tuple[str, ...]:
    """The labels that all readings have, if under them the same several metrics come from different senders."""
    everywhere = set.intersection(*(set(labels) for labels, _ in sets)) if sets else set()
    for fields in (sorted(name for name in everywhere if not name.startswith("@")), {KAFKA_KEY} & everywhere):
        senders: dict[tuple[str, ...], set[int]] = defaultdict(set)
        for labels, metrics in sets:
            senders[tuple(labels[field] for field in fields)] |= metrics
        streams, distinct = sum(map(len, senders.values())), len(set().union(*senders.values()))
        recur = KAFKA_KEY not in fields or readings >= _RECURRING * streams
        if recur and streams > max(distinct, len(senders)):
            return tuple(fields)
    return ()
