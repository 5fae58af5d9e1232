"""Texts as small numbers, with Python called once for each distinct text and not for each row."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from eigenstream.series.slots import Integers, grown
from eigenstream_service.rows import Tag

_UNKNOWN = np.iinfo(np.int64).min


class TagMemo:
    """Remembers a number for each code of a tag, for as long as the tag keeps its vocabulary."""

    def __init__(self) -> None:
        self._vocabulary: Sequence[str] | None = None
        self._numbers = np.empty(0, np.int64)

    def lookup(self, tag: Tag, resolve: Callable[[str | None], int]) -> Integers:
        """(n,). `resolve` is given the texts that are new, in order of appearance; None stands for no text."""
        if tag.vocabulary is not self._vocabulary:
            self._vocabulary, self._numbers = tag.vocabulary, np.empty(0, np.int64)
        self._numbers = grown(self._numbers, len(tag.vocabulary) + 1, _UNKNOWN)
        places = tag.codes + 1
        numbers: Integers = self._numbers.take(places)
        if numbers.min(initial=0) == _UNKNOWN:
            for place in in_order(places[numbers == _UNKNOWN]).tolist():
                self._numbers[place] = resolve(tag.vocabulary[place - 1] if place else None)
            numbers = self._numbers.take(places)
        return numbers


class PairMemo:
    """Remembers a number for each pair of numbers below 2^31."""

    def __init__(self) -> None:
        # Sorted, and ending in a pair above any other, so that every search lands on an entry.
        self._pairs, self._numbers = np.array([np.iinfo(np.int64).max]), np.zeros(1, np.int64)

    def __len__(self) -> int:
        return len(self._pairs) - 1

    def lookup(self, left: Integers, right: Integers, resolve: Callable[[int, int], int]) -> Integers:
        """(n,). `resolve` is given the pairs that are new, in order of appearance."""
        pairs = left << 32 | right
        places = np.searchsorted(self._pairs, pairs)
        if len(new := pairs[self._pairs[places] != pairs]):
            new = in_order(new)
            numbers = [resolve(*divmod(pair, 1 << 32)) for pair in new.tolist()]
            merged = np.concatenate([self._pairs, new])
            order = np.argsort(merged, kind="stable")
            self._pairs, self._numbers = merged[order], np.concatenate([self._numbers, numbers])[order]
            places = np.searchsorted(self._pairs, pairs)
        return self._numbers[places]


def in_order(codes: NDArray[np.integer]) -> Integers:
    """The distinct codes, in order of first appearance."""
    distinct, first = np.unique(codes, return_index=True)
    return distinct[np.argsort(first)].astype(np.int64)


def compacted(codes: NDArray[np.integer], texts: Sequence[str]) -> tuple[Integers, list[str]]:
    """The same texts, as codes into a list of only those that occur. -1 stays -1."""
    used = np.flatnonzero(np.bincount(codes + 1)[1:])
    renumbered = np.full(len(texts) + 1, -1)
    renumbered[used] = np.arange(len(used))
    return renumbered[codes], [texts[code] for code in used.tolist()]
