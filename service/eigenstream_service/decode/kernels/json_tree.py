"""The tree of fields that the JSON kernel follows, grown from messages that the general decoder accepted."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from eigenstream_service.decode.formats.documents import PARSER
from eigenstream_service.decode.formats.framing import leading_frame
from eigenstream_service.decode.kernels.json_scan import ANYTHING, NODE, NOWHERE, ROOT, find_slot
from eigenstream_service.decode.kernels.targets import (
    ARRAY,
    DROPPED,
    MAX_NODES,
    NULL,
    NUMBER,
    OBJECT,
    SCALARS,
    UNREAD,
    Targets,
)
from eigenstream_service.decode.schema import envelopes
from eigenstream_service.decode.schema.flatten import field_name, members
from eigenstream_service.records import PADDING

_MAX_TEXT = 16 << 20
_MAX_SHAPES = 32
_BEFORE_SCHEMA = re.compile(r'\s*\{\s*"schema"\s*:\s*')
_AFTER_SCHEMA = re.compile(r'\s*,\s*"payload"\s*:')
_ALL_KINDS = SCALARS | OBJECT | ARRAY


class StartAfreshError(Exception):
    """The stream has shown more than the tree can hold."""


class JsonTree:
    """A shape is one way of wrapping rows, with its own root. Within it, a name has at most one node."""

    def __init__(self, targets: Targets) -> None:
        self._targets = targets
        self.shapes = np.empty((0, 5), np.int64)
        self.nodes = np.zeros(64, NODE)
        self.slots = np.zeros(4 * len(self.nodes), np.uint32)
        self.text = np.frombuffer(bytes(PADDING), np.uint8)
        self._text = bytearray()
        self._count = self._indexed = ANYTHING + 1
        self._roots: dict[tuple[Any, ...], int] = {}
        self._members: dict[tuple[int, str | int], int] = {}
        self._owners: dict[tuple[int, str], int] = {}
        self._allow(ANYTHING, UNREAD, _ALL_KINDS)
        self._raw = b""
        self._root = NOWHERE

    def learn(self, value: bytes, document: Any) -> None:
        """Add the fields of an accepted message. Whatever is left out is simply never recognised."""
        self._raw, prefix = value, b""
        if envelopes.is_connect(document):
            prefix = _connect_prefix(value[len(leading_frame(value)) :], document["schema"])
            if not prefix:
                return
            document = document["payload"]
        change = document if envelopes.is_debezium(document) else None
        several = envelopes.is_several(document)
        for record in document if several else [change["after"] if change else document]:
            self._record(record, prefix, several, change)
        self._raw = b""
        self._publish()

    def _record(self, record: Any, prefix: bytes, several: bool, change: dict[str, Any] | None) -> None:
        enveloped = envelopes.is_envelope(record)
        body = record["features"] if enveloped else record
        if envelopes.is_several(body):
            return
        positional = type(body) is list
        required = 3 * bool(change) + enveloped + positional
        node = self._root = self._shape(prefix, several, required, (bool(change), enveloped, positional))
        if change:
            node = self._wrapper(node, change, "after", envelopes.DEBEZIUM_KEYS)
        if enveloped and node:
            node = self._wrapper(node, record, "features", ("features",))
        if node:
            last = self._fields(node, body, "")
            if positional and last:
                self.nodes["required"][last] = 1
        if not change:
            # Either of these could complete a wrapper, which gives the other keys another meaning.
            for key in ("schema", "after"):
                if member := self._members.get((self._root, key)):
                    self.nodes["kinds"][member] &= _ALL_KINDS ^ (NULL | OBJECT)

    def _shape(self, prefix: bytes, several: bool, required: int, wrapping: tuple[bool, ...]) -> int:
        key = (prefix, several, *wrapping)
        if key not in self._roots:
            if len(self._roots) == _MAX_SHAPES:
                raise StartAfreshError
            shape = [self._add(NOWHERE), required, several, self._store(prefix), len(prefix)]
            self.shapes = np.vstack([self.shapes, shape])
            self._roots[key] = shape[ROOT]
        return self._roots[key]

    def _wrapper(self, node: int, wrapper: dict[str, Any], inner: str, required: tuple[str, ...]) -> int:
        """Pass over all of a wrapper but its weight, and return the node of the member that holds the row."""
        found = NOWHERE
        for member, key, _ in self._children(node, wrapper):
            self.nodes["required"][member] = key in required
            if key == inner:
                found = member
            elif inner == "after":
                self._allow(member, UNREAD, NULL | OBJECT if key == "before" else _ALL_KINDS)
            elif key != self._targets.flattener.envelope_weight:
                self._allow(member, UNREAD, _ALL_KINDS)
            elif not self._targets.flattener.weight_field or self._owns(member, key):
                self._allow(member, *self._targets.weight())
        return found

    def _fields(self, node: int, container: Any, prefix: str) -> int:
        """Returns the last member's node."""
        member = NOWHERE
        for member, key, value in self._children(node, container):
            name = field_name(prefix, key)
            if type(value) not in envelopes.CONTAINERS:
                if self._owns(member, name):
                    self._allow(member, *self._targets.field(name))
            elif self._targets.selection.prunes(name):
                self.nodes["kinds"][member] |= OBJECT if type(value) is dict else ARRAY
            else:
                self._fields(member, value, name + ".")
        return member

    def _children(self, node: int, container: Any) -> Iterator[tuple[int, str, Any]]:
        kind = OBJECT if type(container) is dict else ARRAY
        if not self.nodes["head"][node]:
            head = self._add(node)
            self.nodes["head"][node] = head
            self.nodes["kinds"][node] |= kind
        if not self.nodes["kinds"][node] & kind:
            return
        before, fields = int(self.nodes["head"][node]), members(container)
        if kind == ARRAY and self._is_body(node):
            fields = zip(self._targets.flattener.position_names(len(container)), container, strict=True)
        for position, (key, value) in enumerate(fields):
            label = key if kind == OBJECT else position
            if (node, label) not in self._members:
                spelling = self._spelling(key) if kind == OBJECT else b""
                self._members[node, label] = member = self._add(node, spelling)
                if not self.nodes["next"][before]:
                    self.nodes["next"][before] = member
            before = self._members[node, label]
            yield before, key, value

    def _is_body(self, node: int) -> bool:
        return node == self._root or bool(self.nodes["required"][node] and self.nodes["length"][node])

    def _spelling(self, key: str) -> bytes:
        """The key as this producer writes it: plainly if the message has it so, or else with escapes."""
        escaped = json.dumps(key).encode()
        if key.isascii():
            return escaped
        plain = json.dumps(key, ensure_ascii=False).encode(errors="backslashreplace")
        spelling = plain if plain in self._raw else escaped
        if json.loads(spelling) != key:  # two lone surrogates, which would be read back as a pair
            raise StartAfreshError
        return spelling

    def _owns(self, node: int, name: str) -> bool:
        return self._owners.setdefault((self._root, name), node) == node

    def _allow(self, node: int, column: int, kinds: int) -> None:
        self.nodes["column"][node] = column
        self.nodes["kinds"][node] |= kinds

    def _add(self, parent: int, key: bytes = b"") -> int:
        node = self._count
        if node == MAX_NODES:
            raise StartAfreshError
        if node == len(self.nodes):
            self.nodes = np.concatenate([self.nodes, np.zeros(node, NODE)])
        self.nodes[node] = (0, self._store(key), len(key), NOWHERE, NOWHERE, parent, NOWHERE, DROPPED, 0, 0, 0)
        self._count += 1
        return node

    def _store(self, text: bytes) -> int:
        if len(self._text) > _MAX_TEXT:
            raise StartAfreshError
        self._text += text
        return len(self._text) - len(text)

    def _publish(self) -> None:
        """Bring the arrays that the kernel reads up to date with the new nodes."""
        nodes = self.nodes
        nodes["plain"] = (nodes["column"] >= 0) & (nodes["kinds"] & NUMBER > 0) & (nodes["required"] == 0)
        if self._indexed == self._count:
            return
        text = self.text = np.frombuffer(bytes(self._text) + bytes(PADDING), np.uint8)
        if len(self.slots) < 4 * len(self.nodes):
            self.slots, self._indexed = np.zeros(4 * len(self.nodes), np.uint32), 0
        new = self.nodes[["key", "length", "parent"]][self._indexed : self._count].tolist()
        for node, (key, length, parent) in enumerate(new, self._indexed):
            if length:
                self.slots[find_slot(text, key, key + length, parent, self.nodes, self.slots, text)] = node
        self._indexed = self._count


def _connect_prefix(value: bytes, schema: Any) -> bytes:
    """The message up to its payload, if that comes last and can be read without the schema."""
    text = value.decode("latin-1")
    before = _BEFORE_SCHEMA.match(text)
    if not before:
        return b""
    first_schema, end = PARSER.raw_decode(text, before.end())
    after = _AFTER_SCHEMA.match(text, end)
    plain = isinstance(first_schema, dict | None) and not envelopes.has_decimals([schema, first_schema])
    return value[: after.end()] if after and plain else b""
