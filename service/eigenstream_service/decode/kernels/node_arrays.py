"""The growing arrays behind a JSON tree."""

import sys
from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np

from eigenstream.fields.limits import MAX_FIELDS
from eigenstream_service.decode.kernels.json_nodes import ALONE, ANYTHING, NODE, NOWHERE, ROOT, SUFFIX_LENGTH, find_slot
from eigenstream_service.decode.kernels.json_scan import Tree
from eigenstream_service.decode.kernels.store import ARRAY, NUMBER, OBJECT, PASSED, SCALARS, UNREAD
from eigenstream_service.records import PADDING

ALL_KINDS = SCALARS | OBJECT | ARRAY

_MAX_NODES = MAX_FIELDS // 2 - 8  # so that a record of known fields is under the limit that the general decoder checks
_MAX_TEXT = 16 << 20
_MAX_SHAPES = 32


class StartAfreshError(Exception):
    """The stream has shown more than the tree can hold."""


class NodeArrays:
    """`self[field]` is that field of every node. It must be asked for again after a node is added."""

    def __init__(self) -> None:
        self._members: dict[int, dict[Hashable, int]] = defaultdict(dict)
        self._roots: dict[Hashable, int] = {}
        self._shapes = np.empty((0, SUFFIX_LENGTH + 1), np.int64)
        self._slots = np.zeros(0, np.uint32)
        self._text = bytearray()
        self._padded = np.frombuffer(bytes(PADDING), np.uint8)
        self._count = self._indexed = ANYTHING + 1
        self._resize(np.zeros(64, NODE))
        self.allow(ANYTHING, PASSED, ALL_KINDS, ALL_KINDS)

    def __getitem__(self, field: str) -> Any:
        return self._fields[field]

    def root(self, wrapping: Hashable, required: int, several: bool, prefix: bytes, suffix: bytes) -> int:
        key = (wrapping, several, prefix, suffix)
        if key not in self._roots:
            if len(self._roots) == _MAX_SHAPES:
                raise StartAfreshError
            affixes = self._store(prefix), len(prefix), self._store(suffix), len(suffix)
            shape = [self._add(NOWHERE, b""), required, several, *affixes]
            self._shapes = np.vstack([self._shapes, shape])
            self._roots[key] = shape[ROOT]
        return self._roots[key]

    def open(self, node: int, kind: int, teaches_nothing: bool) -> bool:
        """Let a node hold members. False if it already holds those of the other kind of container."""
        if not self["head"][node]:
            head = self._add(node, b"")
            self["head"][node] = head
            self["known"][node] |= kind
        self["kinds"][node] |= self["known"][node] & kind * teaches_nothing
        return bool(self["known"][node] & kind)

    def find(self, parent: int, label: Hashable) -> int:
        """The node of a member, by its key or position, or NOWHERE."""
        return self._members[parent].get(label, NOWHERE)

    def member(self, parent: int, label: Hashable, spelling: bytes, before: int = NOWHERE) -> int:
        """The node of a member. If it is new, it becomes the one to expect after `before`."""
        node = self.find(parent, label)
        if not node:
            node = self._members[parent][sys.intern(label) if isinstance(label, str) else label] = self._add(
                parent, spelling
            )
            if before and not self["next"][before]:
                self["next"][before] = node
        return node

    def allow(self, node: int, column: int, known: int, kinds: int) -> None:
        self["column"][node] = column
        self["known"][node] |= known
        self["kinds"][node] |= kinds

    def tree(self) -> Tree:
        """The arrays as the kernel reads them, brought up to date with the new nodes."""
        nodes = self._nodes
        is_feature = (nodes["column"] >= 0) & (nodes["known"] & nodes["kinds"] & NUMBER > 0)
        nodes["plain"] = is_feature & (nodes["required"] == 0) & (nodes["rule"] != ALONE)
        if self._indexed < self._count or len(self._slots) < 4 * len(nodes):
            text = self._padded = np.frombuffer(bytes(self._text) + bytes(PADDING), np.uint8)
            if len(self._slots) < 4 * len(nodes):
                self._slots, self._indexed = np.zeros(4 * len(nodes), np.uint32), 0
            new = nodes[["key", "length", "parent"]][self._indexed : self._count].tolist()
            for node, (key, length, parent) in enumerate(new, self._indexed):
                if length:
                    self._slots[find_slot(text, key, key + length, parent, nodes, self._slots, text)] = node
            self._indexed = self._count
        return Tree(self._shapes, nodes, self._slots, self._padded)

    def _resize(self, nodes: Any) -> None:
        self._nodes = nodes
        self._fields = {field: nodes[field] for field in NODE.names or ()}

    def _add(self, parent: int, key: bytes) -> int:
        node = self._count
        if node == _MAX_NODES:
            raise StartAfreshError
        if node == len(self._nodes):
            self._resize(np.concatenate([self._nodes, np.zeros(node, NODE)]))
        self["key"][node], self["length"][node] = self._store(key), len(key)
        self["parent"][node], self["column"][node] = parent, UNREAD
        self._count += 1
        return node

    def _store(self, text: bytes) -> int:
        if len(self._text) > _MAX_TEXT:
            raise StartAfreshError
        self._text += text
        return len(self._text) - len(text)
