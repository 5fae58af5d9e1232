"""Rows that a step holds back, and their saved form."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

import msgspec
import numpy as np

from eigenstream.encoding import decode, encode
from eigenstream_service.pipeline.series.codes import compacted
from eigenstream_service.rows import Rows, Tag


class SavedRows(msgspec.Struct):
    """Each tag's codes are the array named by its place among `tags`."""

    names: tuple[str, ...]
    tags: dict[str, list[str]]
    arrays: bytes


def save_rows(rows: Rows) -> SavedRows:
    tags = {name: compacted(tag.codes, tag.vocabulary) for name, tag in rows.tags.items()}
    arrays = {name: getattr(rows, name) for name in ("values", "weights", "times", "offsets", "sparse")}
    arrays |= {str(place): codes for place, (codes, _) in enumerate(tags.values())}
    return SavedRows(rows.names, {name: texts for name, (_, texts) in tags.items()}, encode("rows", arrays))


def load_rows(saved: SavedRows) -> Rows:
    arrays = decode(saved.arrays, "rows")
    values = arrays.shaped("values", None, len(saved.names))
    times, offsets = (arrays.shaped(name, len(values)) for name in ("times", "offsets"))
    tags = {
        name: Tag(arrays.shaped(str(place), len(values)).astype(np.int32), texts)
        for place, (name, texts) in enumerate(saved.tags.items())
    }
    return Rows(saved.names, values, arrays.get("weights"), times, offsets, tags, arrays.get("sparse"))


def coalesced(pieces: Iterable[Rows]) -> Iterator[Rows]:
    """The same rows, with neighbours joined where nothing but their number differs."""
    for _, alike in groupby(pieces, _layout):
        first, *rest = run = list(alike)
        if not rest:
            yield first
            continue
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(rows, name) for rows in run])
            for name in ("values", "weights", "times", "offsets")
            if getattr(first, name) is not None
        }
        tags = {
            name: Tag(np.concatenate([rows.tags[name].codes for rows in run]), tag.vocabulary)
            for name, tag in first.tags.items()
        }
        yield replace(run[-1], tags=tags, **arrays)


def _layout(rows: Rows) -> tuple[object, ...]:
    vocabularies = [(name, id(tag.vocabulary)) for name, tag in rows.tags.items()]
    return len(rows.names), rows.values.dtype, rows.weights is None, vocabularies
