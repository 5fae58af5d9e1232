"""The flags that a sample of rows calls for."""

import re
import shlex
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from eigenstream.arrays import Floats
from eigenstream.series.slots import Integers
from eigenstream.summary.names import hints_of
from eigenstream_service.decode.collectors.readings import IDENTITY
from eigenstream_service.decode.schema.selection import Selection
from eigenstream_service.rows import KAFKA_KEY
from eigenstream_service.settings.pipeline import PipelineSettings

LONG_WIDTH = 8
"""A record with more columns than this does not hold just one metric."""

_MOST = 0.5  # of the variance
_NEARLY_ALL = 0.9
_LEAST_ROWS = 30
_MOST_NUMBERS = 3  # In a record of one metric: its value, and two that say whose it is.
_VALUE = re.compile(r"v|(metric|sensor|measured?|num(eric)?|double|float)?_?(val|value|reading|measurement|result)")
_METRIC = re.compile(r"(metric|measure|measurement|param|parameter|variable|signal|quantity)_?(name|id|key|type)?")
_PERHAPS_METRIC = re.compile(r"n|name|key|type|kind|code|(sensor|tag|channel|field|point|item)_?(name|id|key|type)?")
_ABOUT_A_VALUE = re.compile(r"q|quality|status|valid|flags?|version|units?")


class SampledRow(msgspec.Struct, array_like=True):
    hash: int
    values: bytes
    texts: dict[str, str]


class Sample(msgspec.Struct):
    """Some of `count` rows, in order of their hashes. `names` and `tags` are those of the latest."""

    count: int = 0
    names: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    rows: list[SampledRow] = []

    def columns(self, names: Sequence[str]) -> Floats:
        """(rows, names), with NaN where a row had no such column."""
        values = np.full((len(self.rows), len(self.names) + 1), np.nan)
        for place, row in enumerate(self.rows):
            values[place, : len(row.values) // 8] = np.frombuffer(row.values, "<f8")
        return values[:, [self.names.index(name) if name in self.names else -1 for name in names]]

    def texts(self, field: str) -> list[str]:
        """Each row's value of a tag or a column, as text."""
        if field in self.names:
            return list(map(str, self.columns([field])[:, 0].tolist()))
        return [row.texts.get(field, "") for row in self.rows]


def advise_by(samples: Sequence[Sample], features: Sequence[str], settings: PipelineSettings) -> str | None:
    """A sentence about the field that explains most of the variance, if one does."""
    samples = [sample for sample in samples if sample.rows]
    if settings.by or settings.metric_field or sum(len(sample.rows) for sample in samples) < _LEAST_ROWS:
        return None
    known = set(features)
    names = list(dict.fromkeys(name for sample in samples for name in sample.names if name in known))
    ids = [name for name in samples[0].names if hints_of(name).id]
    tags = [tag for tag in samples[0].tags if all(tag in sample.tags for sample in samples)]
    values = np.vstack([sample.columns(names) for sample in samples])
    shares = {
        field: explained(values, _codes([text for sample in samples for text in sample.texts(field)]))
        for field in (*tags, *ids)
        if field != settings.target
    }
    # The Kafka key often repeats a field, which is then the better thing to name.
    best = max(shares, key=lambda field: round(shares[field], 6) - 1e-7 * (field == KAFKA_KEY), default=None)
    if best is None or shares[best] <= _MOST:
        return None
    subject = "The Kafka key" if best == KAFKA_KEY else f"The field {best}"
    return (
        f"{subject} explains {shares[best]:.0%} of the variance, so features may move together only because its "
        f"values differ. To see what moves together within each, give --by {shlex.quote(best)}."
    )


def explained(values: Floats, groups: Integers) -> float:
    """The mean share of the columns' variance, (n, m), that lies between groups, less what chance would put there."""
    shares = []
    for column in values.T:
        present = np.isfinite(column)
        seen, own = column[present], groups[present]
        counts = np.bincount(own)
        spare = len(seen) - np.count_nonzero(counts)
        # With few values to a group, or with one group, there is nothing to compare.
        if 2 * spare >= len(seen) > spare + 1 and seen.min() < seen.max():
            within = seen - (np.bincount(own, seen) / np.maximum(counts, 1))[own]
            shares.append(1 - float(within @ within) / spare / float(seen.var(ddof=1)))
    return float(np.mean(shares)) if shares else 0.0


def long_shape(sample: Sample, settings: PipelineSettings, unread: Mapping[str, str]) -> str | None:
    """The flags to give, if each record holds one number, and a field that says what it is a number of.

    Args:
        unread: The role of each field that is no column.
    """
    if settings.metric_field or settings.target or not 0 < len(sample.names) <= LONG_WIDTH or not sample.rows:
        return None
    hints = {name: hints_of(name) for name in sample.names}
    ids = [name for name, hint in hints.items() if hint.id or hint.bare_id or _leaf(name) in IDENTITY]
    times = [name for name, hint in hints.items() if hint.event or hint.position]
    numbers = [name for name in hints if name not in (*ids, *times) and not _ABOUT_A_VALUE.fullmatch(_leaf(name))]
    if len(numbers) > _MOST_NUMBERS or any(map(Selection(settings).pinned, numbers)):
        return None
    # Beside a number that is called a value, whole numbers may be those of senders.
    values = [name for name in numbers if _VALUE.fullmatch(_leaf(name))] or numbers
    numbered = [name for name in numbers if name not in values]
    if len(values) != 1 or np.nansum(sample.columns(numbered) % 1):
        return None
    value, fields = values[0], [field for field in (*sample.tags, *ids) if field not in settings.by]
    codes = {field: _codes(sample.texts(field)) for field in fields}
    senders = [field for field in fields if _leaf(field) in IDENTITY]
    varied = [field for field in fields if codes[field].any() and field not in (*senders, KAFKA_KEY)]
    metrics = [field for field in varied if _METRIC.fullmatch(_leaf(field))]
    if _VALUE.fullmatch(_leaf(value)):
        metrics += [field for field in varied if _leaf(field) == "sensor"]
    if _VALUE.fullmatch(_leaf(value)) and not numbered:
        metrics += [field for field in varied if _PERHAPS_METRIC.fullmatch(_leaf(field))]
        metrics += [field for field in varied if explained(sample.columns([value]), codes[field]) > _NEARLY_ALL]
    if not metrics:
        return None

    metric = metrics[0]
    senders += [field for field in varied if field not in metrics and hints_of(field).id] + numbered
    times = [name for name, role in unread.items() if role == "time"] + [name for name in times if hints[name].event]
    flags = ["--metric-field", metric, "--value-field", value]
    flags += ["--by", senders[0]] if senders and not settings.by else []
    flags += ["--time-field", times[0]] if times and not settings.time_field else []
    return (
        f"Each record holds one number, {value!r}, and {metric!r} says what it measures. If they all measure the "
        f"same thing, add --keep {shlex.quote(value)}. To join them into rows, add: {shlex.join(flags)}"
    )


def _leaf(name: str) -> str:
    return name.rpartition(".")[2].lower()


def _codes(texts: Sequence[str]) -> Integers:
    return np.unique(np.array(texts, object), return_inverse=True)[1]
