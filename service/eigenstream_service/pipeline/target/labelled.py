"""The step that summarises the records that have the --target field, and hides that field from the rest."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from eigenstream.target.accumulator import TargetAccumulator
from eigenstream.target.categories import Coded
from eigenstream.target.summary import TargetSummary
from eigenstream_service.pipeline.stages import Step
from eigenstream_service.pipeline.summary import config_of
from eigenstream_service.rows import KAFKA_KEY, Rows
from eigenstream_service.settings.pipeline import PipelineSettings


class SavedTarget(msgspec.Struct):
    """The section's bytes, as MessagePack. The accumulator's own bytes carry their version."""

    accumulator: bytes
    categories: list[str]
    free_text: list[str]


class Labelled(NamedTuple):
    """The summary of the records with a target, and the fields in it that turned out not to be categories."""

    summary: TargetSummary
    free_text: frozenset[str]


class TargetStep(Step[Labelled | None]):
    """Every record goes on, with or without the target. The view is None until one has it."""

    SECTION, VERSION = "target", 1

    def __init__(self, settings: PipelineSettings) -> None:
        super().__init__(settings)
        self._accumulator = TargetAccumulator(config_of(settings))
        self._categories, self._free_text = set[str](), set[str]()
        filters = (each.partition("=")[0] for each in settings.where)
        self._not_features = {settings.target, settings.metric_field, KAFKA_KEY, *settings.by, *filters}

    def reshape(self, rows: Rows) -> Iterable[Rows]:
        name = self.settings.target
        if name is None:
            return (rows,)
        features = self._without_target(rows)
        categories = {field: Coded(tag.codes, tag.vocabulary) for field, tag in rows.tags.items()}
        target = rows.values[:, rows.names.index(name)] if name in rows.names else categories.get(name)
        categories = {field: coded for field, coded in categories.items() if field not in self._not_features}
        # The decoder stops giving a field's text once it has too many values to be a category.
        self._free_text |= self._categories - categories.keys()
        self._categories = set(categories)
        if target is not None:
            self._accumulator.add(
                features.names, features.values, target, rows.weights, rows.times, categories, features.sparse
            )
        return (features,)

    def held(self, upstream: Sequence[Rows]) -> Sequence[Rows]:
        return [self._without_target(rows) for rows in upstream]

    def view(self, held: Sequence[Rows]) -> Labelled | None:
        if held and (saved := self.to_bytes()):
            twin = TargetStep(self.settings)
            twin.restore(saved, self.VERSION)
            for rows in held:
                twin.reshape(rows)
            return twin.view(())
        summary = self._accumulator.summary()
        return Labelled(summary, frozenset(self._free_text)) if summary.records else None

    def to_bytes(self) -> bytes | None:
        if self.settings.target is None:
            return None
        saved = SavedTarget(self._accumulator.to_bytes(), sorted(self._categories), sorted(self._free_text))
        return msgspec.msgpack.encode(saved)

    def restore(self, data: bytes, version: int) -> None:
        saved = msgspec.msgpack.decode(data, type=SavedTarget)
        self._accumulator = TargetAccumulator.from_bytes(saved.accumulator, self._accumulator.config)
        self._categories, self._free_text = set(saved.categories), set(saved.free_text)

    def _without_target(self, rows: Rows) -> Rows:
        if self.settings.target is None or self.settings.target not in rows.names:
            return rows
        column = rows.names.index(self.settings.target)
        return replace(
            rows,
            names=rows.names[:column] + rows.names[column + 1 :],
            values=np.delete(rows.values, column, axis=1),
            sparse=None if rows.sparse is None else np.delete(rows.sparse, column),
        )
