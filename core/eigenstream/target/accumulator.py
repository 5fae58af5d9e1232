"""One stream of records with a target, cut into blocks and folded into a target summary.

Its bytes are named arrays in the envelope that `eigenstream.encoding` draws, of kind "target accumulator":

    field      type     shape    holds
    labels     uint8    (size,)  JSON: the kind of target, the columns, the categories' values and the classes
    folded     uint8    (size,)  the bytes of the finished blocks' summary
    merged     uint8    (size,)  the bytes of the summary of other streams
    screen     uint8    (size,)  the bytes of the screen for a quantity's markers
    targets    float64  (n,)     the quantity or class number of each record that waits

and the fields that `eigenstream.summary.blocks` lists.
"""

import copy
import json
from collections.abc import Mapping
from typing import Literal, Self

import numpy as np

from eigenstream.arrays import Flags, Floats, Matrix, Rows, dense
from eigenstream.encoding import decode, encode, nested
from eigenstream.summary.blocks import Blocks
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.screen import Screen
from eigenstream.target.categories import Coded, Indicators, Vocabulary
from eigenstream.target.summary import TargetSummary

Kind = Literal["number", "class"]

MAX_CLASSES = 1000
"""Later classes count as one. Each takes a number for every feature."""

# A quantity is screened beside this many features, since a marker that one of them shows plainly is one for it too.
_WITNESSES = 15


class TargetAccumulator:
    """Takes records, and passes over those without the target. No number depends on how they are split into calls.

    Attributes:
        kind: That of the first target, or None before it. Targets of the other kind are passed over.
    """

    def __init__(self, config: SummaryConfig) -> None:
        self._folded, self._merged = TargetSummary(config), TargetSummary(config)
        self.config = self._folded.features.config
        self.kind: Kind | None = None
        self._indicators, self._classes = Indicators(), Vocabulary(MAX_CLASSES)
        self._blocks = Blocks(self.config)
        self._targets: list[Floats] = [np.zeros(0)]
        self._screen = Screen(SummaryConfig(spike_limit=self.config.spike_limit), 1 + _WITNESSES)

    @property
    def numbers(self) -> tuple[str, ...]:
        """The names of the numeric columns so far."""
        names, indicators = self._indicators.names, self._indicators.fields
        return tuple(name for name in names if name not in indicators) if indicators else names

    @property
    def categories(self) -> set[str]:
        """The categories that have had a value."""
        return set(self._indicators.fields.values())

    def add(
        self,
        names: tuple[str, ...],
        rows: Matrix,
        target: Rows | Coded,
        weights: Floats | None,
        times: Floats,
        categories: Mapping[str, Coded],
        zeros: Flags | None = None,
    ) -> None:
        """Take in n records. The arrays are neither changed nor kept.

        Args:
            names: Those of the last call first, and perhaps more.
            rows: (n, len(names)), with NaN for a missing value.
            target: (n,) quantities, with NaN for none; or classes.
            zeros: (len(names),), the numbers that are 0 where they are absent.
        """
        kind: Kind = "class" if isinstance(target, Coded) else "number"
        known = target.codes >= 0 if isinstance(target, Coded) else target == target
        if weights is not None:
            known = known & (weights > 0)
        if kind != (self.kind or kind) or not known.any():
            return
        self.kind = kind
        if not known.all():
            rows, weights, times = rows[known], None if weights is None else weights[known], times[known]
            categories = {field: Coded(codes[known], texts) for field, (codes, texts) in categories.items()}
        if isinstance(target, Coded):
            self._targets.append(self._classes.translate(Coded(target.codes[known], target.texts)).astype(float))
        else:
            self._targets.append(target[known].astype(float))
        for cut, piece in self._indicators.expand(names, rows, categories):
            absent = self._indicators.zeros(zeros)
            self._blocks.add(piece, None if weights is None else weights[cut], times[cut], absent, self._fold)

    def merge(self, other: TargetSummary) -> None:
        """Take in the summary of another stream. The unfinished block stays open."""
        if other.records:
            kind: Kind = "number" if other.classes is None else "class"
            if kind != (self.kind or kind):
                raise ValueError("cannot merge a target of classes with one of quantities")
            self._merged.merge(other)
            self.kind = kind

    def summary(self) -> TargetSummary:
        """Of every record so far. Later calls do not change it."""
        twin = copy.copy(self)
        twin._folded, twin._screen = self._folded.copy(), self._screen.copy()
        self._blocks.unfinished(twin._fold)
        twin._folded.merge(self._merged)
        return twin._folded

    def to_bytes(self) -> bytes:
        """Everything but the config, exactly: a restored accumulator goes on as this one would have."""
        labels = [self.kind, self._indicators.names, self._indicators.values, self._classes.values]
        own = {
            "labels": nested(json.dumps(labels).encode()),
            "folded": nested(self._folded.to_bytes()),
            "merged": nested(self._merged.to_bytes()),
            "screen": nested(self._screen.to_bytes()),
        }
        return encode("target accumulator", {**own, "targets": np.concatenate(self._targets), **self._blocks.fields()})

    @classmethod
    def from_bytes(cls, data: bytes | memoryview, config: SummaryConfig) -> Self:
        """Raises ValueError if the bytes are damaged, NewerFormatError if too new."""
        fields, restored = decode(data, "target accumulator"), cls(config)
        restored.kind, names, values, classes = json.loads(fields.nested("labels"))
        restored._indicators, restored._classes = Indicators(names, values), Vocabulary(MAX_CLASSES, classes)
        restored._folded = TargetSummary.from_bytes(fields.nested("folded"), config)
        restored._merged = TargetSummary.from_bytes(fields.nested("merged"), config)
        restored._screen = Screen.from_bytes(fields.nested("screen"), restored._screen.config)
        restored._blocks = Blocks.from_fields(fields, restored.config)
        restored._targets = [fields.shaped("targets", restored._blocks.count)]
        return restored

    def _fold(self, rows: Matrix, weights: Floats | None, times: Floats | None) -> None:
        n, width = rows.shape
        waiting = np.concatenate(self._targets) if len(self._targets) > 1 else self._targets[0]
        target, self._targets = waiting[:n], [waiting[n:]]
        classes = None
        if self.kind == "class":
            classes = tuple(self._classes.values[: max(len(self._folded.classes or ()), int(target.max()) + 1)])
        elif not (known := self._readings(target, rows)).all():
            rows, target = rows[known], target[known]
            weights, times = (None if each is None else each[known] for each in (weights, times))
        zeros = np.zeros(width, dtype=bool) if self._blocks.zeros is None else self._blocks.zeros[:width]
        self._folded.arrange(self._indicators.names[:width], self._indicators.fields, zeros, classes)
        if len(target):
            self._folded.fold(rows, target, weights, times)

    def _readings(self, target: Floats, rows: Matrix) -> Flags:
        """(n,) which quantities are neither markers nor spikes."""
        both = np.full((len(target), 1 + _WITNESSES), np.nan)
        both[:, 0], both[:, 1 : 1 + rows.shape[1]] = target, dense(rows[:, :_WITNESSES])
        screened = dense(self._screen.fold(both))[:, 0]
        own, marker = self._folded.target, self._screen.markers.get(0)
        if marker and own.records and own.minimum[0] == own.maximum[0] == marker.value:
            # All the earlier targets have turned out to be that marker.
            self._folded = TargetSummary(self.config)
        return np.equal(screened, screened)
