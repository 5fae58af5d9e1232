"""Feeding a decoder, and comparing what comes out."""

import json
from dataclasses import dataclass, field

import numpy as np

from eigenstream_service.decode import Decoder
from eigenstream_service.records import Batch, Record
from eigenstream_service.settings.pipeline import InputSettings


class CountingDecoder(Decoder):
    """Counts the messages that no kernel took."""

    general_reads = 0

    def _decode(self, *args, **more):
        decoded = super()._decode(*args, **more)
        self.general_reads += decoded.slow
        return decoded


class GeneralDecoder(Decoder):
    """Never uses a kernel."""

    def _read_many(self, batch, index, latest, sink):
        return index, True


@dataclass
class Stream:
    """All that a decoder has made of a partition so far."""

    decoder: Decoder
    parts: list = field(default_factory=list)
    rejections: list = field(default_factory=list)
    accepted: int = 0
    tombstones: int = 0
    filtered: int = 0
    restarts: int = 0
    offset: int = 0

    def feed(self, messages, latest_timestamp=None):
        """Messages are records, bytes, None, or values to write as JSON."""
        batch = Batch.of([as_record(message, self.offset + i) for i, message in enumerate(messages)])
        self.offset += len(batch)
        while batch is not None:
            batch = self.add(self.decoder.decode(batch, latest_timestamp))
        return self

    def add(self, decoded):
        if decoded.restart:
            self.parts, self.accepted, self.restarts = [], 0, self.restarts + 1
        self.parts += decoded.rows
        self.rejections += decoded.rejections
        self.accepted += decoded.accepted
        self.tombstones += decoded.tombstones
        self.filtered += decoded.filtered
        return decoded.rest

    @property
    def features(self):
        return list(self.decoder.features)

    @property
    def ignored(self):
        return dict(self.decoder.ignored)

    @property
    def values(self):
        width = len(self.features)
        padded = [
            np.pad(part.values, ((0, 0), (0, width - part.values.shape[1])), constant_values=np.nan)
            for part in self.parts
        ]
        return np.vstack([np.empty((0, width)), *padded])

    @property
    def rows(self):
        """Values as lists, with None for missing."""
        return [[None if x != x else x for x in row] for row in self.values.tolist()]

    @property
    def weights(self):
        return [w for p in self.parts for w in ([1.0] * len(p.times) if p.weights is None else p.weights)]

    @property
    def times(self):
        return [time for part in self.parts for time in part.times]

    @property
    def tags(self):
        """Each row's tags, with None where it has no value."""
        return [
            {name: tag.vocabulary[tag.codes[row]] if tag.codes[row] >= 0 else None for name, tag in part.tags.items()}
            for part in self.parts
            for row in range(len(part))
        ]

    @property
    def reasons(self):
        """Per offset, including the messages that are still in doubt."""
        return {r.record.offset: r.reason.value for r in self.rejections + self.decoder.undecided()}

    def outcome(self):
        """Everything that must not depend on the path taken, with the numbers as bits."""
        return {
            "features": self.features,
            "rejections": self.rejections + self.decoder.undecided(),
            "counts": (self.accepted, self.tombstones, self.filtered),
            "rows": [row.tobytes() for part in self.parts for row in part.values],
            "weights": np.array(self.weights).tobytes(),
            "times": self.times,
            "tags": self.tags,
            "ignored": self.ignored,
            "state": self.decoder.to_bytes(),
        }


def as_record(message, offset):
    if isinstance(message, Record):
        return Record(offset, message.timestamp, message.value, message.key, message.headers)
    value = message if message is None or isinstance(message, bytes) else json.dumps(message).encode()
    return Record(offset, 1000 + offset, value)


def read(messages, registry=None, kind=CountingDecoder, **flags):
    return Stream(kind(InputSettings(**flags), registry)).feed(messages)


def assert_paths_agree(messages, registry=None, **flags):
    fast, general = (read(messages, registry, kind, **flags) for kind in (CountingDecoder, GeneralDecoder))
    expected = general.outcome()
    for aspect, found in fast.outcome().items():
        assert found == expected[aspect], aspect
    return fast
