"""One partition: its decoder, steps and parts, and the one function that passes a batch through them."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

from eigenstream.encoding import NewerFormatError
from eigenstream_service.decode import Decoded, Decoder, Reason, SchemaRegistry
from eigenstream_service.pipeline import drift, series, target
from eigenstream_service.pipeline.sections import Section
from eigenstream_service.pipeline.stages import Part, Stage, Step
from eigenstream_service.pipeline.summary import SummaryPart
from eigenstream_service.pipeline.view import PartitionView, Progress
from eigenstream_service.records import Batch, Oversized
from eigenstream_service.rows import Rows, Table
from eigenstream_service.settings.pipeline import PipelineSettings

STEPS: tuple[type[Step[Any]], ...] = (*series.STEPS, *target.STEPS)
"""Rows pass through these in order."""
PARTS: tuple[type[Part[Any]], ...] = (SummaryPart, *series.PARTS, *target.PARTS, *drift.PARTS)
"""Each of these takes every row that leaves the last step."""

OVERSIZED = "batch_too_large"
REASONS = (*map(str, Reason), OVERSIZED)
"""Every reason for which a message is dead-lettered."""

Input = Batch | Table | Oversized
Timer = Callable[[str], AbstractContextManager[object]]


class Outcome(NamedTuple):
    """What came of one input, without its rows, and how many rows the parts gained by it."""

    decoded: Decoded | Oversized
    rows: int = 0


class Partition:
    """Everything that a checkpoint holds. The same records always leave it in the same state.

    Put inputs in `waiting` and call `advance`, or call `read`. View and save it only while no call is under way.
    """

    def __init__(
        self,
        settings: PipelineSettings,
        registry: SchemaRegistry | None = None,
        progress: Progress | None = None,
        sections: Mapping[str, Section] | None = None,
        *,
        reference: drift.Reference | None = None,
        parts: Sequence[Callable[[PipelineSettings], Part[Any]]] = PARTS,
    ) -> None:
        """`sections` restores what the method of that name gave. Damage is a ValueError."""
        self._settings, self._reference, self._part_makers = settings, reference, parts
        self.progress = progress or Progress()
        self.waiting: deque[Input] = deque()
        self._decoding, self._folding = threading.Lock(), threading.Lock()
        sections = sections or {}
        _refuse_newer(sections)
        self.decoder = Decoder(settings, registry)
        if saved := sections.get(Decoder.SECTION):
            self.decoder.restore(saved.data, saved.version)
        self._start_stages(sections)

    @property
    def next_offset(self) -> int:
        return self.progress.next_offset

    def advance(self, latest_timestamp: int | None = None, timing: Timer = nullcontext) -> Outcome | None:
        """Decode, reshape and fold the first waiting input, or as much of it as fits in memory.

        Threads may call this at once: one decodes while another folds. The second lock is taken before the first
        is let go, so inputs pass through both in order, and no number depends on the threads.

        Args:
            latest_timestamp: Records stamped later than this, in milliseconds, are refused.
            timing: Is entered with "decode" and with "fold".

        Raises:
            UnavailableError: The Schema Registry did not answer. The input stays waiting.
        """
        with self._decoding:
            if not self.waiting:
                return None
            with timing("decode"):
                decoded, next_offset = self._decode_first(latest_timestamp)
            self._folding.acquire()
        try:
            with timing("fold"):
                rows = 0 if isinstance(decoded, Oversized) else self._fold(decoded)
            self._count(decoded, next_offset)
        finally:
            self._folding.release()
        return Outcome(decoded, rows)

    def read(self, source: Input, latest_timestamp: int | None = None) -> list[Outcome]:
        """Take in the whole of an input on this thread."""
        self.waiting.append(source)
        return list(iter(lambda: self.advance(latest_timestamp), None))

    def view(self, last: bool = False) -> PartitionView:
        """The partition as if its stream ended here: rows that are held back and unfinished blocks count too.

        With `last` the stream does end here, as a file's does, and the partition is of no further use.
        """
        held: Sequence[Rows] = ()
        views: dict[type[Stage[Any]], Any] = {}
        ignored, roles = dict(self.decoder.ignored), dict(self.decoder.roles)
        for step in self._steps:
            views[type(step)] = step.view(held)
            for name, (role, reason) in step.ignored(views[type(step)]).items():
                roles[name], ignored[name] = role, reason
            held = [rows for rows in step.held(held) if len(rows)]
        if last:
            self._fold_parts(held)
        views |= {type(part): part.view(() if last else held) for part in self._parts}
        undecided = Counter(rejection.reason.value for rejection in self.decoder.undecided())
        progress = replace(self.progress, dead_letters=self.progress.dead_letters + undecided)
        return PartitionView(progress, ignored, views, roles)

    def sections(self) -> dict[str, Section]:
        """The saved state of the decoder and of each stage that has any."""
        owners: list[Decoder | Stage[Any]] = [self.decoder, *self._stages]
        return {each.SECTION: Section(each.VERSION, data) for each in owners if (data := each.to_bytes()) is not None}

    def _start_stages(self, sections: Mapping[str, Section]) -> None:
        self._steps = [step(self._settings) for step in STEPS]
        self._parts = [part(self._settings) for part in self._part_makers]
        self._stages: list[Stage[Any]] = [*self._steps, *self._parts]
        decoder = self.decoder  # A stage that held the partition would keep it from being freed at once.
        for stage in self._stages:
            stage.unread = lambda: decoder.roles
            if saved := sections.get(stage.SECTION):
                stage.restore(saved.data, saved.version)
            if self._reference and isinstance(stage, drift.DriftPart):
                stage.use_reference(self._reference)

    def _decode_first(self, latest_timestamp: int | None) -> tuple[Decoded | Oversized, int]:
        """The outcome of the first waiting input, and the first offset that it does not cover."""
        source = self.waiting[0]
        if isinstance(source, Oversized):
            return source, self.waiting.popleft().next_offset
        if isinstance(source, Table):
            return self.decoder.decode_table(source), self.waiting.popleft().next_offset
        decoded = self.decoder.decode(source, latest_timestamp)
        if decoded.rest is None:
            return decoded, self.waiting.popleft().next_offset
        self.waiting[0] = decoded.rest
        return decoded, int(decoded.rest.offsets[0])

    def _fold(self, decoded: Decoded) -> int:
        if decoded.restart:
            self._start_stages({})
        flow: Iterable[Rows] = decoded.rows
        for step in self._steps:
            flow = _through(step.reshape, flow)
        count = self._fold_parts(flow)
        # The rows are dropped here, so that outcomes which wait to be reported hold no memory.
        decoded.rows.clear()
        return count

    def _fold_parts(self, flow: Iterable[Rows]) -> int:
        count = 0
        for rows in flow:
            count += len(rows)
            for part in self._parts:
                part.fold(rows)
        return count

    def _count(self, decoded: Decoded | Oversized, next_offset: int) -> None:
        progress = self.progress
        progress.next_offset = next_offset
        if isinstance(decoded, Oversized):
            progress.dead_letters[OVERSIZED] += 1
            return
        progress.accepted = decoded.accepted + (0 if decoded.restart else progress.accepted)
        progress.filtered += decoded.filtered
        progress.dead_letters.update(rejection.reason.value for rejection in decoded.rejections)


def _through(reshape: Callable[[Rows], Iterable[Rows]], flow: Iterable[Rows]) -> Iterator[Rows]:
    for rows in flow:
        yield from filter(len, reshape(rows))


def _refuse_newer(sections: Mapping[str, Section]) -> None:
    known = {stage.SECTION: stage.VERSION for stage in (*STEPS, *PARTS)} | {Decoder.SECTION: Decoder.VERSION}
    for name, section in sections.items():
        if section.version > known.get(name, 0):
            raise NewerFormatError(f"this release cannot read version {section.version} of its section {name!r}")
