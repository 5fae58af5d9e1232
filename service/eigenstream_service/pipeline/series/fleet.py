"""All the series of a stream, whichever partitions hold them."""

from itertools import chain, count

import numpy as np

from eigenstream.series.summaries import Columns, Holder, holders, own_summary, within_summary
from eigenstream.summary.summary import Summary
from eigenstream_service.pipeline.merged import MergedStream
from eigenstream_service.pipeline.series.part import MomentsPart
from eigenstream_service.pipeline.series.step import SeriesStep


class Fleet:
    """Get it with `stream.once(Fleet)`. Its columns are the stream's features.

    Attributes:
        keys: The live series, each with its number.
        records, last_seen: (keys,).
    """

    def __init__(self, stream: MergedStream) -> None:
        self._stream = stream
        views = zip(stream.views(SeriesStep).values(), stream.views(MomentsPart).values(), strict=True)
        keyed = [(step.table, part) for step, part in views if step and step.table and part]
        self.keys = dict(zip(dict.fromkeys(chain.from_iterable(table.slots for table, _ in keyed)), count()))
        self.records, self.last_seen = np.zeros(len(self.keys), np.int64), np.full(len(self.keys), -np.inf)
        self._partitions: list[tuple[Holder, Holder]] = []
        position = {name: column for column, name in enumerate(stream.features)} if keyed else {}
        for table, part in keyed:
            numbers = np.fromiter(map(self.keys.__getitem__, table.slots), np.int64)
            slots = np.full(len(self.keys), -1)
            slots[numbers] = live = np.fromiter(table.slots.values(), np.int64)
            self.records[numbers] += table.records[live]
            self.last_seen[numbers] = np.maximum(self.last_seen[numbers], table.last_seen[live])
            positions = np.array([position.get(name, -1) for name in part.names])
            self._partitions.append(holders(part.finished, positions, slots))

    def own(self, key: str) -> tuple[Columns, Summary]:
        """Which of the stream's features a series has had, and its summary of them."""
        return own_summary(self._partitions, self.keys[key], len(self._stream.features))

    def within(self) -> Summary:
        """The summary of the variation within series."""
        return within_summary(self._stream.summary, self._stream.keep, self._partitions)
