"""The file that --reference names, read as the stream that it will be compared with is read."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from eigenstream_service.decode.schema.first_messages import MAX_MESSAGES
from eigenstream_service.decode.schema.selection import Selection
from eigenstream_service.errors import UserError
from eigenstream_service.files.documents import field_of
from eigenstream_service.files.feeder import Feeder
from eigenstream_service.files.pieces import Reading, TablePiece
from eigenstream_service.files.reader import read_file
from eigenstream_service.pipeline.drift import Reference
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.pipeline.stages import Part
from eigenstream_service.rows import Rows
from eigenstream_service.settings.files import AnalyzeSettings
from eigenstream_service.settings.formats import FormatSettings
from eigenstream_service.settings.pipeline import PipelineSettings


def read_reference(settings: PipelineSettings) -> Reference | None:
    """None without --reference. A file that cannot serve is a UserError."""
    if settings.reference is None:
        return None
    if settings.drift == "off":
        raise UserError("--reference has no use with --drift off")
    try:
        own = _settings_for_file(settings)
        return Reference(own, _rows(own))
    except UserError as error:
        raise UserError(f"--reference: {error}") from None
    except ValueError as error:
        raise UserError(f"--reference {settings.reference}: {error}") from None


def _settings_for_file(settings: PipelineSettings) -> AnalyzeSettings:
    """The stream's settings, less those about Kafka's messages, record times, or a field that the file lacks."""
    shared = set(AnalyzeSettings.model_fields) - set(FormatSettings.model_fields)
    given: dict[str, Any] = {name: value for name, value in settings if name in shared}
    given |= {"file": str(settings.reference), "series_expiry": math.inf, "half_life": None, "time_field": None}
    has = _field_finder(AnalyzeSettings.model_construct(**given))
    given["where"] = tuple(each for each in settings.where if has(each.partition("=")[0]))
    given["by"] = settings.by if all(map(has, settings.by)) else ()
    for name in ("weight_field", "target", "metric_field"):
        given[name] = given[name] if given[name] and has(given[name]) else None
    # Only joining needs times, and a training file's are often in some other form.
    if given["metric_field"]:
        given["time_field"] = settings.time_field
    else:
        given["value_field"] = None
        given["exclude"] = (*settings.exclude, *filter(None, [settings.time_field]))
    return AnalyzeSettings.model_construct(**given)


def _field_finder(settings: AnalyzeSettings) -> Callable[[str], bool]:
    """Whether the file's first records have a field."""
    with closing(read_file(Reading(settings, lambda _: None, Selection(settings)))) as pieces:
        piece = next(pieces)
    if isinstance(piece, TablePiece):
        return {*piece.names, *piece.others}.__contains__
    return lambda name: any(field_of(value, name) is not None for value in piece.values[:MAX_MESSAGES])


def _rows(settings: AnalyzeSettings) -> Iterator[Rows]:
    queue: deque[Rows] = deque()
    partition = Partition(settings, parts=[partial(_Queueing, queue)])
    for _ in Feeder(settings, partition).feed():
        # Until its first messages have voted, a decoder may void the rows that it gave, and read them again.
        while queue and partition.progress.accepted > MAX_MESSAGES:
            yield queue.popleft()
    partition.view(last=True)
    yield from queue


class _Queueing(Part[None]):
    """Puts the rows in a queue, which it empties when the partition starts again. It is never saved."""

    SECTION, VERSION = "queue", 1

    def __init__(self, queue: deque[Rows], settings: PipelineSettings) -> None:
        super().__init__(settings)
        self._queue = queue
        queue.clear()

    def fold(self, rows: Rows) -> None:
        self._queue.append(rows)

    def view(self, held: Sequence[Rows]) -> None:
        return None

    def to_bytes(self) -> None:
        return None

    def restore(self, data: bytes, version: int) -> None:
        raise ValueError("a queue of rows has no saved state")
