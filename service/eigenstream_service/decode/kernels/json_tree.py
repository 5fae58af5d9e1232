"""The tree of fields that the JSON kernel follows, grown from messages that the general decoder has read.

It walks a document as `Flattener` does. Whatever it leaves out is simply never recognised.
"""

import json
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any

from eigenstream.fields import connect, envelopes, reasons
from eigenstream.fields.envelopes import AFTER, BEFORE, ENVELOPE_KEYS, OPERATION, SOURCE, Body
from eigenstream.fields.flatten import field_name
from eigenstream.fields.limits import MAX_NAME_LENGTH
from eigenstream.fields.values import (
    CONTAINERS,
    PARSER,
    SPARSE_EXTRAS,
    SPARSE_KEYS,
    TIME_KEYS,
    WRAPPER_KEYS,
    Moment,
    is_sparse_vector,
    members,
    opened,
    sparse_entries,
    wrapper_key,
    writable,
)
from eigenstream_service.decode.formats.framing import leading_frame
from eigenstream_service.decode.kernels import json_nodes, store
from eigenstream_service.decode.kernels.json_nodes import ALONE, DECIMAL, IN_COMPANY, NOWHERE, TIME_SCALES
from eigenstream_service.decode.kernels.json_scan import Tree
from eigenstream_service.decode.kernels.node_arrays import ALL_KINDS, NodeArrays
from eigenstream_service.decode.kernels.store import ARRAY, NULL, OBJECT, PASSED, SCALARS, TIME, UNREAD
from eigenstream_service.decode.kernels.targets import Target, Targets
from eigenstream_service.rows import KAFKA_KEY

_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"', re.DOTALL)
_CONNECT_KEY = re.compile(r'\s*[{,]\s*"(schema|payload)"\s*:\s*', re.ASCII)


class JsonTree:
    """A shape is one way of wrapping rows, with its own root. Within it, a name has at most one node.

    Attributes:
        has_documents: Whether it has met a document inside a string.
    """

    def __init__(self, targets: Targets) -> None:
        self._targets, self._selection = targets, targets.selection
        self._nodes = NodeArrays()
        self._owners: dict[int, dict[str, int]] = defaultdict(dict)  # for each root, the node of each name
        self._spellings: dict[str, bytes] = {}
        self._root = NOWHERE
        self.has_documents = False

    def learn(self, value: bytes, document: Any) -> Tree:
        """Add the fields of a message that was not refused. Raises StartAfreshError."""
        text = value[len(leading_frame(value)) :].decode("utf-8-sig", "surrogateescape")
        self._spellings = _spellings(text)
        affixes, document = (b"", b""), self._opened(document)
        if connect.is_connect(document):
            affixes, document = _connect_affixes(text), self._opened(connect.payload(document))
            if not affixes[0] or document is None:
                return self._nodes.tree()
        bodies = list(self._targets.flattener.envelopes.bodies(document))
        several = envelopes.is_several(document)
        for record in document if several else ():
            self._opened(record)
        for body in {_likeness(body): body for body in bodies}.values():
            # Several rows inside an envelope would each need what is beside them.
            if not any(envelopes.is_several(opened(envelope[key])) for envelope, key in body.around):
                self._body(body, affixes, several)
        return self._nodes.tree()

    def _opened(self, value: Any) -> Any:
        inner = opened(value)
        self.has_documents |= inner is not value
        return inner

    def _body(self, body: Body, affixes: tuple[bytes, bytes], several: bool) -> None:
        nodes, around = self._nodes, body.around[::-1]
        outermost = around[0][0] if around else body.fields
        required = [_required_keys(envelope, key) for envelope, key in around] or [()]
        if type(outermost) is dict and all(key in outermost for key in connect.CONNECT_KEYS):
            # One more key is what tells such a record from Connect's envelope.
            witness = [key for key in outermost if key not in (*connect.CONNECT_KEYS, *required[0])][:1]
            required[0] = (*required[0], *witness)
        is_array = type(body.fields) is list
        count = sum(map(len, required)) + is_array
        node = self._root = nodes.root((tuple(required), len(around), is_array), count, several, *affixes)
        for (envelope, key), keys in zip(around, required, strict=False):
            node = self._envelope(node, envelope, key, keys)
        last = self._container(node, body.fields, "", is_beside=False)
        if is_array and last:
            nodes["required"][last] = 1
        for key in () if around else required[0]:
            nodes["required"][nodes.find(node, key)] = 1
        self._keep_apart_from_wrappers(bool(around) and around[0][1] == AFTER, required[0])

    def _keep_apart_from_wrappers(self, is_change_event: bool, required: tuple[str, ...]) -> None:
        """Keys that came in different messages could come in one, and so make Connect's or Debezium's envelope."""
        member = {key: self._nodes.find(self._root, key) for key in (*connect.CONNECT_KEYS, AFTER, OPERATION)}
        has_side = any(self._nodes.find(self._root, key) for key in (BEFORE, SOURCE))
        if member["schema"] and member["payload"] and set(required) <= set(connect.CONNECT_KEYS):
            self._nodes["known"][member["schema"]] &= ALL_KINDS ^ (NULL | OBJECT)
        if member[AFTER] and member[OPERATION] and has_side and not is_change_event:
            self._nodes["known"][member[AFTER]] &= ALL_KINDS ^ (NULL | OBJECT)

    def _envelope(self, node: int, envelope: dict[str, Any], inner: str, required: tuple[str, ...]) -> int:
        """Returns the node of the member that holds the row."""
        nodes, targets, found = self._nodes, self._targets, NOWHERE
        # Debezium's note is made for the event as a whole.
        is_noted = inner != AFTER or targets.schema.has_noted(BEFORE, reasons.DEBEZIUM)
        for member, key, value in self._children(node, envelope, is_noted):
            name = field_name("", key)
            nodes["required"][member] = key in required
            if key == inner:
                found = member
                self._opened(value)
                if inner == AFTER:
                    nodes.allow(member, store.AFTER, NULL, NULL)
            elif (inner, key) == (AFTER, BEFORE):
                self._opened(value)
                nodes.allow(member, PASSED, NULL | OBJECT, NULL | OBJECT)
            elif targets.flattener.is_weight(inner, key):
                nodes.allow(member, store.WEIGHT, SCALARS, targets.weight().kinds)
            elif inner == AFTER or self._selection.named(name) or targets.schema.has_noted(name, reasons.OUTSIDE):
                self._beside(member, name, value, inner)
            else:
                self._pass(member, name, inner, kinds=0)
        return found

    def _beside(self, member: int, name: str, value: Any, inner: str) -> None:
        if self._selection.named(name) or self._selection.may_name_within(name):
            self._member(member, name, value, is_beside=True)
        else:
            self._pass(member, name, inner, ALL_KINDS)

    def _pass(self, member: int, name: str, inner: str, kinds: int) -> None:
        """Pass over a member of an envelope, unless an object in it could be taken for the record instead."""
        if self._selection.named(name) or self._selection.may_name_within(name):
            return
        rivals = ENVELOPE_KEYS[: ENVELOPE_KEYS.index(inner)] if inner != AFTER else ()
        if name in rivals and self._targets.flattener.envelopes.decided.get(name, True):
            self._nodes.allow(member, UNREAD, SCALARS, kinds & SCALARS)
        else:
            self._nodes.allow(member, PASSED, ALL_KINDS, kinds)

    def _container(self, node: int, container: Any, prefix: str, is_beside: bool) -> int:
        """Returns the last member's node."""
        member, is_vector = NOWHERE, is_sparse_vector(container)
        for member, key, value in self._children(node, container, is_positional=not prefix):
            if is_vector and key in (*SPARSE_KEYS, *SPARSE_EXTRAS):
                continue
            if self._nodes["rule"][member] in (ALONE, *range(json_nodes.INDICES, json_nodes.SPARSE_EXTRA + 1)):
                continue
            if type(value) is list and key in SPARSE_KEYS and self._has_other_array(node, key):
                continue
            if prefix and type(container) is dict and key in WRAPPER_KEYS:
                if type(value) is connect.Decimal or (key == "$date" and type(opened(value)) is dict):
                    continue
                self._nodes["rule"][member] = IN_COMPANY
            self._member(member, field_name(prefix, key), value, is_beside)
        if is_vector and not is_beside and self._nodes["known"][node] & OBJECT:
            self._vector(node, container, prefix)
        return member

    def _has_other_array(self, node: int, key: str) -> bool:
        """An object that may have both arrays could be a sparse vector."""
        other = self._nodes.find(node, SPARSE_KEYS[1 - SPARSE_KEYS.index(key)])
        return bool(self._nodes["known"][other] & ARRAY)

    def _vector(self, node: int, vector: dict[str, Any], prefix: str) -> None:
        """Each index becomes a member of the vector's node, under a key without quotes."""
        nodes = self._nodes
        rules = dict(zip(SPARSE_KEYS, (json_nodes.INDICES, json_nodes.VALUES), strict=True))
        rules |= dict.fromkeys(SPARSE_EXTRAS, json_nodes.SPARSE_EXTRA)
        parts = {part: rule for key, rule in rules.items() if (part := nodes.find(node, key))}
        if any(nodes["known"][part] and nodes["rule"][part] != rule for part, rule in parts.items()):
            return
        for part, rule in parts.items():
            kinds = ALL_KINDS if rule == json_nodes.SPARSE_EXTRA else ARRAY
            nodes.allow(part, PASSED, kinds, kinds)
            nodes["rule"][part] = rule
        for index, _ in sparse_entries(vector) or ():
            name = field_name(prefix, str(index) if prefix else self._targets.flattener.position_name(index))
            member = nodes.member(node, (index,), str(index).encode())
            if name in self._targets.schema.index:
                self._scalar(member, name, 0.0)

    def _member(self, node: int, name: str, given: Any, is_beside: bool) -> None:
        value = self._opened(given)
        if len(name) > MAX_NAME_LENGTH or name == KAFKA_KEY:
            return
        if type(value) not in CONTAINERS:
            self._scalar(node, name, value, is_beside)
        elif (is_excluded := self._selection.prunes(name)) or name in self._targets.unread_maps:
            kind = OBJECT if type(value) is dict else ARRAY
            is_noted = not is_excluded or self._targets.schema.has_noted(name, reasons.EXCLUDED)
            self._nodes["known"][node] |= kind
            self._nodes["kinds"][node] |= kind * is_noted
        elif wrapper_key(value):
            self._scalar(node, name, value, is_beside)
        else:
            self._container(node, value, name + ".", is_beside)

    def _scalar(self, node: int, name: str, value: Any, is_beside: bool = False) -> None:
        nodes, is_read = self._nodes, not is_beside or self._selection.named(name)
        if is_read and self._owners[self._root].setdefault(name, node) != node:
            return
        scale = value.scale if type(value) is Moment else None
        while key := wrapper_key(value):
            member = next((member for member, _, _ in self._children(node, value)), NOWHERE)
            if not member or (nodes["rule"][member] != ALONE and (nodes["rule"][member] or nodes["known"][member])):
                return
            nodes["rule"][member] = ALONE
            node, value, scale = member, value[key], TIME_KEYS.get(key, scale)
        target = self._targets.field(name, is_time=scale is not None) if is_read else Target(UNREAD, SCALARS)
        if type(value) is connect.Decimal:
            if value.scale is None or nodes["rule"][node] == ALONE or target.column < UNREAD:
                return
            nodes["rule"][node], nodes["scale"][node] = DECIMAL, value.scale
        elif target.column == TIME:
            nodes["scale"][node] = TIME_SCALES.tolist().index(scale or self._targets.time_scale)
        nodes.allow(node, target.column, SCALARS, target.kinds)

    def _children(
        self, node: int, container: Any, is_noted: bool = True, is_positional: bool = False
    ) -> Iterator[tuple[int, str, Any]]:
        nodes, kind = self._nodes, OBJECT if type(container) is dict else ARRAY
        if not node or not nodes.open(node, kind, is_noted):
            return
        before = int(nodes["head"][node])
        for position, (key, value) in enumerate(members(container)):
            if kind == OBJECT:
                before = nodes.member(node, key, self._spellings.get(key) or _spelling(key), before)
            else:
                before = nodes.member(node, position, b"", before)
            is_position = is_positional and kind == ARRAY
            yield before, self._targets.flattener.position_name(position) if is_position else key, value


def _likeness(body: Body) -> Hashable:
    """The same for rows of plain numbers under the same keys, of which one teaches all that the others would."""
    is_plain = not body.around and all(type(value) is float for _, value in members(body.fields))
    return (tuple(body.fields) if type(body.fields) is dict else len(body.fields),) if is_plain else id(body)


def _required_keys(envelope: dict[str, Any], inner: str) -> tuple[str, ...]:
    return (AFTER, OPERATION, BEFORE if BEFORE in envelope else SOURCE) if inner == AFTER else (inner,)


def _spelling(key: str) -> bytes:
    """Plainly, unless it has a lone surrogate."""
    return json.dumps(key, ensure_ascii=writable(key) != key).encode()


def _spellings(text: str) -> dict[str, bytes]:
    """How a message writes each of its strings that has an escape or a byte that is not UTF-8."""
    if "\\" not in text and text.isascii():
        return {}
    spellings = {}
    for literal in _STRING.findall(text):
        if len(literal) < 8 * MAX_NAME_LENGTH:
            try:
                spellings[PARSER.decode(literal)] = literal.encode(errors="surrogateescape")
            except ValueError:  # the message was not JSON before it was rewritten
                continue
    return spellings


def _connect_affixes(text: str) -> tuple[bytes, bytes]:
    """The message before and after its payload, or nothing if it is not simply the two members."""
    spans, at = {}, 0
    for _ in connect.CONNECT_KEYS:
        if not (key := _CONNECT_KEY.match(text, at)):
            return b"", b""
        try:
            at = PARSER.raw_decode(text, key.end())[1]
        except ValueError:  # a string in it only looked like a document
            return b"", b""
        spans[key[1]] = key.end(), at
    if len(spans) < len(connect.CONNECT_KEYS) or text[at:].strip() != "}":
        return b"", b""
    start, stop = spans["payload"]
    return text[:start].encode(errors="surrogateescape"), text[stop:].encode(errors="surrogateescape")
