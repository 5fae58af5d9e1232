"""The whole stream: partitions merged in partition order, and features by name in order of appearance."""

from collections import Counter
from collections.abc import Mapping
from itertools import chain, compress

import numpy as np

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
        self.summary = self._merge([view for view in ordered if view.summary.records] or ordered[:1])

        pinned = frozenset().union(*(view.pinned for view in ordered))
        self.keep = ~self.summary.counters
        for column in np.flatnonzero(self.summary.counters):
            self.keep[column] = self.columns[column] in pinned
        self.features = list(compress(self.columns, self.keep))
        self.spectrum = Spectrum(self.summary, self.keep)

        self.ignored = dict.fromkeys(compress(self.columns, ~self.keep), COUNTER)
        known = set(self.columns)
        for view in ordered:
            for name, reason in view.ignored.items():
                if name not in known:
                    self.ignored.setdefault(name, reason)

        self.offsets = {str(number): views[number].progress.next_offset for number in numbers}
        self.skipped_offsets = sum(view.progress.skipped_offsets for view in ordered)
        self.dead_letters = sum((view.progress.dead_letters for view in ordered), Counter[str]())

    def _merge(self, views: list[View]) -> Summary:
        position = {name: column for column, name in enumerate(self.columns)}

        def aligned(view: View) -> Summary:
            if view.features == self.columns:
                return view.summary
            return view.summary.reindexed(np.array([position[n] for n in view.features], np.intp), len(position))

        merged = aligned(views[0]).copy()
        for view in views[1:]:
            merged.merge(aligned(view))
        return merged
