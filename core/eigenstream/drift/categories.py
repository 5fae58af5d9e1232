"""Which lane counts each value of each category."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from eigenstream.drift.layout import ABSENT, CATEGORY_LANES, MAX_CATEGORIES, OTHER
from eigenstream.drift.records import Texts

POOLED = "(other)"
_UNSEEN = 255


class Categories:
    """The first values of a field to appear get a lane each, and later ones share a lane.

    Attributes:
        values: For each field, the text of each lane from `OTHER` on.
        given: The fields that the records have had, as opposed to those that only a reference has.
    """

    def __init__(self, values: Mapping[str, Sequence[str]] | None = None, given: Sequence[str] = ()) -> None:
        self.values = {name: list(texts) for name, texts in (values or {}).items()}
        self.given = list(given)
        self._lookups: dict[str, tuple[Sequence[str], NDArray[np.uint8]]] = {}

    def admit(self, fields: Mapping[str, Texts]) -> None:
        for name in sorted(fields.keys() - self.values.keys())[: MAX_CATEGORIES - len(self.values)]:
            self.values[name] = [POOLED]

    def withdrawn(self, fields: Mapping[str, Texts]) -> list[int]:
        """The fields that the last records had and these lack, because they have turned out to be free text."""
        gone = [index for index, name in enumerate(self.values) if name in self.given and name not in fields]
        self.given = [name for name in self.values if name in fields]
        return gone

    def lanes(self, fields: Mapping[str, Texts], rows: int) -> NDArray[np.uint8]:
        """(rows, fields), the lane of each value."""
        lanes = np.full((rows, len(self.values)), ABSENT, np.uint8)
        for index, name in enumerate(self.values):
            if name in fields:
                lanes[:, index] = self._translate(name, fields[name])
        return lanes

    def _translate(self, name: str, texts: Texts) -> NDArray[np.uint8]:
        codes, vocabulary = texts
        known, lookup = self._lookups.get(name, (None, np.zeros(0, np.uint8)))
        if known is not vocabulary or len(lookup) <= len(vocabulary):
            # The last entry serves the code -1.
            kept = lookup[:-1] if known is vocabulary else lookup[:0]
            lookup = np.concatenate([kept, np.full(len(vocabulary) + 1 - len(kept), _UNSEEN, np.uint8)])
            lookup[-1] = ABSENT
            self._lookups[name] = vocabulary, lookup
        lanes: NDArray[np.uint8] = lookup.take(codes)
        if lanes.max() < _UNSEEN:
            return lanes
        values = self.values[name]
        lane_of = {text: lane for lane, text in enumerate(values, OTHER)}
        for code in dict.fromkeys(codes[lanes == _UNSEEN].tolist()):
            text = vocabulary[code]
            if text not in lane_of and OTHER + len(values) < CATEGORY_LANES:
                lane_of[text] = OTHER + len(values)
                values.append(text)
            lookup[code] = lane_of.get(text, OTHER)
        return lookup.take(codes)
