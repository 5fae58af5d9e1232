"""A row's series key, made from the fields that --by names."""

from collections.abc import Iterable, Sequence

import numpy as np

from eigenstream_service.decode.collectors.vocabulary import Vocabulary
from eigenstream_service.pipeline.series.codes import PairMemo, TagMemo
from eigenstream_service.rows import Rows, Tag

SERIES = "@series"
"""The tag that holds each row's key, between the steps that make and use it."""
ABSENT = "(none)"
"""Stands in a key for a field that the record lacks."""
POOLED = "(other)"
"""The key of the series that takes the rows of all keys past the limit."""

MAX_REMEMBERED = 200_000
"""Texts that a memo may hold before it starts afresh, so that keys which never recur do not fill the memory."""


def key_of(parts: Iterable[str | None]) -> str:
    return "/".join(ABSENT if part is None else part for part in parts)


class KeyReader:
    """Joins the tags of some fields into one."""

    def __init__(self, fields: Sequence[str]) -> None:
        self._fields = fields
        self._start()

    def _start(self) -> None:
        self._texts = Vocabulary()
        self._tags = [TagMemo() for _ in self._fields]
        self._pairs = [PairMemo() for _ in self._fields[1:]]

    def read(self, rows: Rows) -> Tag:
        nothing = Tag(np.full(len(rows), -1, np.int32), ())
        tags = [rows.tags.get(name, nothing) for name in self._fields]
        if len(tags) < 2:
            return tags[0] if tags else nothing
        if len(self._texts.texts) > MAX_REMEMBERED:
            self._start()
        texts = self._texts
        keys, *rest = (
            memo.lookup(tag, lambda text: texts.code(key_of([text])))
            for memo, tag in zip(self._tags, tags, strict=True)
        )
        for memo, part in zip(self._pairs, rest, strict=True):
            keys = memo.lookup(keys, part, lambda a, b: texts.code(key_of([texts.texts[a], texts.texts[b]])))
        return Tag(keys.astype(np.int32), texts.texts)
