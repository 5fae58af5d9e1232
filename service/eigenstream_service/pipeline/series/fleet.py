"""All the series of a stream, whichever partitions hold them."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from eigenstream.series.summaries import Columns, Holder, own_summary, within_summary
from eigenstream.summary.summary import Summary
from eigenstream_service.pipeline.merged import MergedStream
from eigenstream_service.pipeline.series.part import MomentsPart
from eigenstream_service.pipeline.series.step import SeriesStep
from eigenstream_service.pipeline.series.table import SeriesTable


class _Partition(NamedTuple):
    table: SeriesTable
    holder: Holder


class Fleet:
    """Get it with `stream.once(Fleet)`. Its columns are the stream's features.

    Attributes:
        keys: The live series, each with its number.
        records, last_seen: (keys,).
    """

    def __init__(self, stream: MergedStream) -> None:
        self._stream = stream
        position = {name: column for column, name in enumerate(stream.features)}
        self._partitions = [
            _Partition(step.table, Holder(part.moments, np.array([position.get(name, -1) for name in part.names])))
            for step, part in zip(stream.views(SeriesStep).values(), stream.views(MomentsPart).values(), strict=True)
            if step and step.table and part
        ]
        numbers: defaultdict[str, int] = defaultdict()
        numbers.default_factory = numbers.__len__
        self._live = [
            (
                holder,
                np.fromiter(table.slots.values(), np.int64),
                np.fromiter(map(numbers.__getitem__, table.slots), np.int64),
            )
            for table, holder in self._partitions
        ]
        self.keys = dict(numbers)
        self.records, self.last_seen = np.zeros(len(numbers), np.int64), np.full(len(numbers), -np.inf)
        for (table, _), (_, slots, own) in zip(self._partitions, self._live, strict=True):
            self.records[own] += table.records[slots]
            self.last_seen[own] = np.maximum(self.last_seen[own], table.last_seen[slots])

    def own(self, key: str) -> tuple[Columns, Summary]:
        """Which of the stream's features a series has had, and its summary of them."""
        held = [(holder, table.slots[key]) for table, holder in self._partitions if key in table.slots]
        return own_summary(held, len(self._stream.features))

    def within(self) -> Summary:
        """The summary of the variation within series."""
        return within_summary(self._stream.summary, self._stream.keep, self._live)
