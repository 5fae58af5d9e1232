"""The mergeable summary of the records that have a target.

Its bytes are named arrays in the envelope that `eigenstream.encoding` draws, of kind "target summary":

    field        type     shape    holds
    labels       uint8    (size,)  JSON: the columns' names, each indicator's field, and the classes or null
    zeros        bool     (m,)     the columns that are 0 when absent
    features     uint8    (size,)  the bytes of the features' summary
    target       uint8    (size,)  the bytes of a quantity's own statistics

and those of `CrossProducts`.
"""

import copy
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from eigenstream.answers.covariance import Covariance
from eigenstream.answers.spectrum import Indices, Mask, Spectrum
from eigenstream.arrays import Floats, Matrix
from eigenstream.encoding import decode, encode, nested
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.screen import Screen
from eigenstream.summary.statistics import Statistics
from eigenstream.summary.summary import Summary
from eigenstream.target.categories import OTHER, categories_of, indicator_name
from eigenstream.target.cross import CrossProducts
from eigenstream.target.problem import Problem
from eigenstream.target.random_sketch import RandomSketch


class TargetSummary:
    """A summary of the features, and their exact cross-products with the target. Columns and classes go by name.

    Attributes:
        names: The m columns.
        fields: For each of them that is an indicator, its category.
        classes: None if the target is a quantity.
        features: The summary of the m columns.
        target: A quantity's own statistics.
    """

    def __init__(self, config: SummaryConfig) -> None:
        self.names: tuple[str, ...] = ()
        self.fields: Mapping[str, str] = {}
        self.classes: tuple[str, ...] | None = None
        self.features = Summary(replace(config, scaling="standard", classic=False))
        self.target = Screen(self.features.config, 1)
        self._zeros: Mask = np.zeros(0, dtype=bool)
        self._cross = CrossProducts.empty()

    @property
    def records(self) -> int:
        return self.features.records

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.features, twin.target = self.features.copy(), self.target.copy()
        return twin

    def delayed(self, delay: float) -> Self:
        """A copy whose records all came this much later."""
        twin = self.copy()
        for each in (twin.features, twin.target):
            each.newest = None if each.newest is None else each.newest + delay
        return twin

    def arrange(
        self, names: tuple[str, ...], fields: Mapping[str, str], zeros: Mask, classes: tuple[str, ...] | None
    ) -> None:
        """Lay it out over these columns and classes, which include its own. `zeros` (m,) are 0 when absent."""
        if (names, classes) != (self.names, self.classes) or not self.records:
            columns = _places(self.names, names)
            targets = _places(self.classes or (), classes) if classes else np.arange(len(self._cross.target_mean))
            absent = zeros | self.features.config.absent_is_zero
            self.features = self.features.reindexed(columns, len(names), zeros=zeros)
            self._cross = self._cross.reindexed(targets, len(classes) if classes else 1, columns, absent)
        self.names, self.fields, self._zeros, self.classes = names, dict(fields), zeros, classes

    def fold(self, rows: Matrix, target: Floats, weights: Floats | None, times: Floats | None) -> None:
        """Take in one block: rows (n, m), their quantities or class numbers (n,), and positive weights (n,)."""
        before = copy.copy(self.features)
        block = self.features.fold_block(rows, weights, times)
        if self.classes is None:
            self.target.fold(target[:, None], weights, times)
        if total := block.weights.sum():
            self._blend(before, CrossProducts.of(block.rows, target, block.weights / total, len(self.classes or ())))

    def merge(self, other: "TargetSummary") -> None:
        """Take in another summary, whose target must be of the same kind."""
        if not other.records:
            return
        names = tuple(dict.fromkeys(self.names + other.names))
        classes = other.classes and tuple(dict.fromkeys((self.classes or ()) + other.classes))
        fields, zeros, other = {**self.fields, **other.fields}, np.zeros(len(names), dtype=bool), other.copy()
        for side in (self, other):
            zeros[_places(side.names, names)] |= side._zeros
        for side in (self, other):
            side.arrange(names, fields, zeros, classes)
        before = copy.copy(self.features)
        self.features.merge(other.features)
        self.target.merge(other.target)
        self._blend(before, other._cross)

    def problem(self, keep: Mask) -> tuple[Problem, list[str]]:
        """The regression on the columns `keep` (m,), and the names of its features.

        A category's rare values, late values and gaps have no column in it, so they are fitted as one value.
        """
        pooled = {indicator_name(field, OTHER) for field in self.fields.values()}
        keep = keep & np.array([name not in pooled for name in self.names], dtype=bool)
        names = [name for name, kept in zip(self.names, keep, strict=True) if kept]
        categories = categories_of(names, self.features.mean[keep], self.fields)
        spectrum = Spectrum(self.features, keep, categories=categories)
        spectrum = spectrum.only(~spectrum.rare)
        features = list(dict.fromkeys(self.fields.get(self.names[j], self.names[j]) for j in spectrum.columns))

        spread, dimensions, reach = self._target_shape()
        inverse, sketch = spectrum.varying / spectrum.scale, self._cross.sketch
        cross = (self._cross.cross[:, spectrum.columns] * inverse / spread).T
        check = None
        if not self.features.lossless:
            check = RandomSketch(sketch.features[:, spectrum.columns] * inverse, sketch.target / spread)
        return Problem(Covariance.of(spectrum), cross, dimensions, reach / spread, check), features

    @property
    def spread(self) -> float:
        """What a `Problem` divides the target by; infinite if it never varies."""
        return self._target_shape()[0]

    def to_bytes(self) -> bytes:
        labels = json.dumps([self.names, self.fields, self.classes]).encode()
        parts = {"labels": labels, "features": self.features.to_bytes(), "target": self.target.to_bytes()}
        arrays = {name: nested(data) for name, data in parts.items()}
        return encode("target summary", {**arrays, "zeros": self._zeros, **self._cross.saved()})

    @classmethod
    def from_bytes(cls, data: bytes | memoryview, config: SummaryConfig) -> Self:
        """Raises ValueError if the bytes are damaged, NewerFormatError if too new."""
        saved, restored = decode(data, "target summary"), cls(config)
        names, restored.fields, classes = json.loads(saved.nested("labels"))
        restored.names, restored.classes = tuple(names), classes and tuple(classes)
        restored.features = Summary.from_bytes(saved.nested("features"), restored.features.config)
        restored.target = Screen.from_bytes(saved.nested("target"), restored.target.config)
        restored._zeros = saved.shaped("zeros", len(names))
        restored._cross = CrossProducts.restored(saved, len(saved["target_mean"]), len(names))
        return restored

    def _blend(self, before: Statistics, cross: CrossProducts) -> None:
        """Add the cross-products of the records that `features` has taken since `before`, weighed as it did."""
        kept = self.features.discount(before) * before.total_weight / (self.features.total_weight or 1.0)
        markers = {column: marker.value for column, marker in self.features.markers.items()}
        self._cross = self._cross.without(markers).blended(cross.without(markers), max(1 - kept, 0.0), before.records)

    def _target_shape(self) -> tuple[float, float, float]:
        """The root of the target's total variance, its effective number of columns, and its reach."""
        if self.classes is None:
            varies = not self.target.constant[0]
            spread = np.sqrt(self.target.m2[0] / self.target.observed[0]) if varies else np.inf
            return float(spread), 1.0, float(self.target.reach[0])
        shares = self._cross.target_mean
        same = float(shares @ shares)
        if not 0 < same < 1 - 1e-12:
            return np.inf, 1.0, 0.0
        # The indicators' covariance is diag(shares) - outer(shares, shares).
        squares = max(same - 2 * float(shares**2 @ shares) + same**2, (1 - same) ** 2 / len(shares))
        return float(np.sqrt(1 - same)), (1 - same) ** 2 / squares, float(np.sqrt(1 + same - 2 * shares.min()))


def _places(some: Sequence[str], names: Sequence[str]) -> Indices:
    position = {name: place for place, name in enumerate(names)}
    return np.array([position[name] for name in some], dtype=np.intp)
