"""The step that gives the fields named by --categorical their indicator columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import msgspec
import numpy as np

from eigenstream.target.categories import Coded, Indicators
from eigenstream_service.pipeline.stages import Step
from eigenstream_service.rows import Rows
from eigenstream_service.settings.pipeline import PipelineSettings

Values = dict[str, list[str]]


class SavedCategories(msgspec.Struct):
    """The section's bytes, as MessagePack."""

    names: tuple[str, ...]
    values: Values


def is_categorical(field: str, settings: PipelineSettings) -> bool:
    """Whether a text field takes part in importance and PCA."""
    return field != settings.target and any(field == glob or fnmatchcase(field, glob) for glob in settings.categorical)


class CategoryStep(Step[Values]):
    """Adds a column `field=value` when a value first comes. Its view is each field's values that have one."""

    SECTION, VERSION = "categories", 1

    def __init__(self, settings: PipelineSettings) -> None:
        super().__init__(settings)
        self._indicators = Indicators()

    def reshape(self, rows: Rows) -> Iterator[Rows]:
        return self._expand(rows, self._indicators)

    def held(self, upstream: Sequence[Rows]) -> Sequence[Rows]:
        return self._ended(upstream)[1]

    def view(self, held: Sequence[Rows]) -> Values:
        return self._ended(held)[0]

    def to_bytes(self) -> bytes | None:
        values = self._indicators.values
        return msgspec.msgpack.encode(SavedCategories(self._indicators.names, values)) if values else None

    def restore(self, data: bytes, version: int) -> None:
        saved = msgspec.msgpack.decode(data, type=SavedCategories)
        self._indicators = Indicators(saved.names, saved.values)

    def _ended(self, held: Sequence[Rows]) -> tuple[Values, list[Rows]]:
        twin = Indicators(self._indicators.names, self._indicators.values)
        expanded = [each for rows in held for each in self._expand(rows, twin)]
        return twin.values, expanded

    def _expand(self, rows: Rows, indicators: Indicators) -> Iterator[Rows]:
        if not self.settings.categorical:
            yield rows
            return
        coded = {
            field: Coded(tag.codes, tag.vocabulary)
            for field, tag in rows.tags.items()
            if is_categorical(field, self.settings)
        }
        for cut, values in indicators.expand(rows.names, rows.values, coded):
            zeros = indicators.zeros(rows.sparse)
            yield replace(rows[cut], names=indicators.names, values=values, sparse=zeros if np.any(zeros) else None)
