"""What the kernel knows of one shape: its rules, and the codes of the hashes that it has been shown."""

import json
import secrets
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eigenstream_service.decode.collectors.rules import OTHERS, UNREAD, Rule
from eigenstream_service.decode.collectors.scan import ENTRY_OF_MEMO, RULE, find, hash_text
from eigenstream_service.records import PADDING

_SPARSENESS = 4  # Entries for each hash held, so that a search seldom takes a second step.


class HashTable:
    def __init__(self) -> None:
        self.entries: NDArray[Any] = np.zeros(1024, ENTRY_OF_MEMO)
        self._codes: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self._codes)

    def add(self, hashes: NDArray[np.uint64], codes: NDArray[np.uint64]) -> None:
        pairs = zip((hashes | np.uint64(1)).tolist(), codes.tolist(), strict=True)
        new = {key: code for key, code in pairs if key not in self._codes}
        self._codes |= new
        if _SPARSENESS * len(self._codes) > len(self.entries):
            self.entries, new = np.zeros(2 << (_SPARSENESS * len(self._codes)).bit_length(), ENTRY_OF_MEMO), self._codes
        for key, code in new.items():
            self.entries[find(self.entries, np.uint64(key))] = key, code


class Memo:
    """The seed differs in each process, so that no sender's texts can be bound to collide."""

    def __init__(self, root: Rule) -> None:
        self.seed = secrets.randbits(62)
        self.labels, self.metrics = HashTable(), HashTable()
        rules, table = [(OTHERS, root)], []
        for place, (key, rule) in enumerate(rules):  # The list grows as it is read.
            first = len(rules)
            if rule.members:
                rules += [(name, each) for name, each in rule.members.items() if name != OTHERS]
                rules.append((OTHERS, rule.members.get(OTHERS, Rule(UNREAD))))
            others = len(rules) - 1 if rule.members else place
            table.append((self._hash(key), rule.action, first, max(first, others), others))
        self.rules: NDArray[Any] = np.array(table, RULE)

    def _hash(self, key: str) -> int:
        text = json.dumps(key, ensure_ascii=False).encode(errors="backslashreplace")
        return int(hash_text(np.frombuffer(text + bytes(PADDING), np.uint8), 0, len(text), self.seed))
