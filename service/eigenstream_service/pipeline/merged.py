"""The whole stream: partitions merged in partition order, and features by name in order of appearance."""

import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import chain, compress, islice
from typing import Any, TypeVar

import numpy as np

from eigenstream.answers.spectrum import Spectrum
from eigenstream.summary.roles import Role
from eigenstream.summary.summary import Summary
from eigenstream_service.decode.schema.selection import Selection
from eigenstream_service.pipeline.stages import Stage
from eigenstream_service.pipeline.summary import NamedSummary, SummaryPart
from eigenstream_service.pipeline.view import PartitionView
from eigenstream_service.settings.fields import MAX_FEATURES
from eigenstream_service.settings.pipeline import PipelineSettings

NO_VALUE = "never had a value"
PAST_LIMIT = f"past the limit of {MAX_FEATURES:,} features, over all partitions together"

T = TypeVar("T")


class MergedStream:
    """The merge of one or more partitions' views, which is all that an analysis is given.

    Attributes:
        columns: The names of the summary's columns.
        keep: (columns,), true for those that are features. `features` names them.
        sparse: (columns,), true for those that are 0 where they are absent.
        roles: The columns that are times, ids, counters or labels, each with the reason.
        markers: For each feature that had any, its commonest marker for "no reading".
        ignored: Every field that is not a feature, with the reason.
    """

    def __init__(self, settings: PipelineSettings, partitions: Mapping[int, PartitionView]) -> None:
        self.settings = settings
        self.partitions = dict(sorted(partitions.items()))
        self._answers: dict[Callable[[MergedStream], Any], Any] = {}

        summaries = list(self.views(SummaryPart).values())
        names = dict.fromkeys(chain.from_iterable(each.names for each in summaries))
        self.columns = tuple(islice(names, MAX_FEATURES))
        self.position = {name: column for column, name in enumerate(self.columns)}
        self.sparse = np.zeros(len(self.columns), np.bool_)
        for each in summaries:
            if each.sparse is not None:
                self.sparse[
                    [self.position[name] for name in compress(each.names, each.sparse) if name in self.position]
                ] = True
        self.summary = self._merge(summaries)

        pinned = Selection(settings).pinned
        self.roles: dict[str, Role] = {
            self.columns[column]: role
            for column, role in self.summary.roles(self.columns).items()
            if not (self.sparse[column] or pinned(self.columns[column]))
        }
        self.ignored = {name: role.reason for name, role in self.roles.items()}
        self.ignored |= {
            name: NO_VALUE for name in compress(self.columns, self.summary.values == 0) if not pinned(name)
        }
        self.keep = np.ones(len(self.columns), np.bool_)
        self.keep[[self.position[name] for name in self.ignored]] = False
        self.features = list(compress(self.columns, self.keep))
        self.markers = {
            self.columns[j]: marker for j, marker in self.summary.markers.items() if self.columns[j] not in self.roles
        }
        self.spectrum = Spectrum(self.summary, self.keep)

        self.ignored |= dict.fromkeys(islice(names, MAX_FEATURES, None), PAST_LIMIT)
        for view in self.partitions.values():
            for name, reason in view.ignored.items():
                if name not in self.position:
                    self.ignored.setdefault(name, reason)

        progress = {number: view.progress for number, view in self.partitions.items()}
        self.offsets = {str(number): each.next_offset for number, each in progress.items()}
        self.skipped_offsets = sum(each.skipped_offsets for each in progress.values())
        self.filtered = sum(each.filtered for each in progress.values())
        self.dead_letters = sum((each.dead_letters for each in progress.values()), Counter[str]())

    def views(self, stage: type[Stage[T]]) -> dict[int, T]:
        """Each partition's view of one stage, in partition order."""
        return {number: view.stages[stage] for number, view in self.partitions.items()}

    def once(self, compute: Callable[["MergedStream"], T]) -> T:
        """`compute(self)`, worked out once however many analyses ask for it."""
        if compute not in self._answers:
            # An answer may keep the stream. Weakly, or both would hold every partition's view until Python next
            # looked for cycles, which it seldom does where few objects are made.
            self._answers[compute] = compute(weakref.proxy(self))
        answer: T = self._answers[compute]
        return answer

    def stage_warnings(self) -> Iterator[str]:
        """What each stage has to say about the stream."""
        for stage in next(iter(self.partitions.values())).stages:
            yield from stage.warnings(self)

    def _merge(self, summaries: list[NamedSummary]) -> Summary:
        def aligned(part: NamedSummary) -> Summary:
            if part.names == self.columns:
                return part.summary
            places = np.array([self.position.get(name, -1) for name in part.names], np.intp)
            summary = part.summary if (places >= 0).all() else part.summary.restricted(np.flatnonzero(places >= 0))
            return summary.reindexed(places[places >= 0], len(self.columns), self.sparse)

        first, *rest = [each for each in summaries if each.summary.records] or summaries[:1]
        merged = aligned(first).copy()
        for each in rest:
            merged.merge(aligned(each))
        return merged
