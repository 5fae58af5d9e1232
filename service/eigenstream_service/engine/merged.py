"""The whole stream: partitions merged in partition order, and features by name in order of appearance."""

from collections import Counter
from collections.abc import Mapping
from itertools import chain, compress

import numpy as np

from eigenstream.drift import Part
from eigenstream.spectrum import Spectrum
from eigenstream.summary import Summary
from eigenstream_service.engine.partition import View

COUNTER = "a counter: it nearly always rises"


class Merged:
    """The merge of one or more views.

    `columns` names the summary's columns. `keep` marks those that take part, and `features` names them.
    """

    def __init__(self, views: Mapping[int, View]) -> None:
        numbers = sorted(views)
        ordered = [views[number] for number in numbers]
        self.columns = tuple(dict.fromkeys(chain.from_iterable(view.features for view in ordered)))
        position = {name: column for column, name in enumerate(self.columns)}
        self.parts = {
            number: Part(view.summary, np.array([position[name] for name in view.features], np.intp))
            for number, view in zip(numbers, ordered, strict=True)
        }
        self.summary = self._merge(views)

        pinned = frozenset().union(*(view.pinned for view in ordered))
        self.keep = ~self.summary.counters
        for column in np.flatnonzero(self.summary.counters):
            self.keep[column] = self.columns[column] in pinned
        self.features = list(compress(self.columns, self.keep))
        self.spectrum = Spectrum(self.summary, self.keep)

        self.ignored = dict.fromkeys(compress(self.columns, ~self.keep), COUNTER)
        for view in ordered:
            for name, reason in view.ignored.items():
                if name not in position:
                    self.ignored.setdefault(name, reason)

        self.offsets = {str(number): views[number].progress.next_offset for number in numbers}
        self.skipped_offsets = sum(view.progress.skipped_offsets for view in ordered)
        self.dead_letters = sum((view.progress.dead_letters for view in ordered), Counter[str]())

    def _merge(self, views: Mapping[int, View]) -> Summary:
        def aligned(number: int) -> Summary:
            part = self.parts[number]
            if views[number].features == self.columns:
                return part.summary
            return part.summary.reindexed(part.positions, len(self.columns))

        first, *rest = [number for number, part in self.parts.items() if part.summary.records] or [min(views)]
        merged = aligned(first).copy()
        for number in rest:
            merged.merge(aligned(number))
        return merged
