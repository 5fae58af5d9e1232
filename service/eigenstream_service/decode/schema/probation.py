"""A new name that the schema does not take on trust must recur before it gets a column.

Columns are never given back, so this is what keeps out a stray record, the keys of a map by id, and names that
come and go, such as those of pods. Names are judged by scope: the deepest enclosing object that already holds a
field that is read. Distances are in offsets, and only messages with unknown names come here.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from eigenstream.fields import reasons

_SIGHTINGS = 3  # twice could be one record that was sent again

# In a map, or in a message with more new names than _SAMPLE, a name must come this often within _WINDOW offsets.
_STRICT_SIGHTINGS, _WINDOW = 8, 512
_SAMPLE = 256

# With this many names waiting, only the commonest are kept. If few ever passed, the scope is a map, whose candidates
# are all dropped after each _MAP_MESSAGES.
_MAX_CANDIDATES, _MAP_MESSAGES = 8192, 64

# Once a scope has gained _CROWDED columns, a name must also last half as long as it has been gaining them.
# Names that come and go never do, while those of a new kind of record soon do.
_CROWDED, _LONGEST_WAIT = 128, 100_000

# A map with no feature in it is looked into only in the first WATCHED of every WATCH_PERIOD offsets, so that a
# kernel can pass over it in all the others.
WATCHED, WATCH_PERIOD = 32, 8192

_MAX_SCOPES_WAITING = 64
_MAX_LISTED = 16


@dataclass(slots=True)
class Candidate:
    first_offset: int
    sightings: int = 0
    is_text: bool = False


@dataclass(slots=True)
class Scope:
    """The unknown names inside one object. `gained` counts those that passed, the first of them at offset `since`."""

    is_map: bool = False
    candidates: dict[str, Candidate] = field(default_factory=dict)
    messages: int = 0
    gained: int = 0
    since: int = 0

    def observe(self, names: list[str], words: Container[str], offset: int) -> list[str]:
        """Count one message's names, and give those that have now recurred enough."""
        self.messages += 1
        if len(self.candidates) > _MAX_CANDIDATES:
            self.is_map |= self.gained < _CROWDED
            ranked = sorted(self.candidates.items(), key=lambda item: -item[1].sightings)
            self.candidates = dict(ranked[: _MAX_CANDIDATES // 4])
        if self.is_map and self.messages % _MAP_MESSAGES == 0:
            self.candidates = {}
        is_flood = len(names) > _SAMPLE
        is_strict = self.is_map or is_flood
        age = min((offset - self.since) // 2, _LONGEST_WAIT) if self.gained >= _CROWDED and not is_flood else 0
        proven = []
        for name in names[:_SAMPLE]:
            candidate = self.candidates.get(name)
            if candidate is None or (is_strict and offset - candidate.first_offset > _WINDOW):
                candidate = self.candidates[name] = Candidate(offset)
            candidate.sightings += 1
            candidate.is_text |= name in words
            is_frequent = candidate.sightings >= (_STRICT_SIGHTINGS if is_strict else _SIGHTINGS)
            if is_frequent and offset - candidate.first_offset >= age:
                proven.append(name)
        return names if is_flood and 2 * len(proven) > _SAMPLE else proven


class Probation:
    """The unknown names of one partition, by the prefix of their scope, with its final dot."""

    def __init__(self, maps: Iterable[str] = ()) -> None:
        self.scopes = {prefix: Scope(is_map=True) for prefix in maps}
        self.prefixes = set(self.scopes)

    def know(self, names: Iterable[str]) -> None:
        """These fields are read, so each object around them is a scope."""
        self.prefixes.update(prefix for name in names for prefix in prefixes(name))

    def maps(self) -> list[str]:
        return [prefix for prefix, scope in self.scopes.items() if scope.is_map]

    def is_in_map(self, name: str) -> bool:
        scope = self.scopes.get(scope_of(name, self.prefixes))
        return scope is not None and scope.is_map

    def observe(self, names: Iterable[str], words: Container[str], offset: int) -> dict[str, bool]:
        """Count a message's unknown names. Gives those that pass, each with whether it has ever held a word."""
        by_scope = defaultdict(list)
        for name in names:
            by_scope[scope_of(name, self.prefixes)].append(name)
        passed = {}
        for prefix, members in by_scope.items():
            scope = self.scopes.setdefault(prefix, Scope())
            for name in scope.observe(members, words, offset):
                passed[name] = name in words or (name in scope.candidates and scope.candidates[name].is_text)
        waiting = [scope for scope in self.scopes.values() if scope.candidates]
        if len(waiting) > _MAX_SCOPES_WAITING:
            max(waiting, key=lambda scope: len(scope.candidates)).candidates = {}
        return passed

    def release(self, names: Iterable[str], offset: int) -> None:
        """These names have been admitted."""
        for name in names:
            scope = self.scopes.get(scope_of(name, self.prefixes))
            if scope and scope.candidates.pop(name, None):
                scope.since = scope.since if scope.gained else offset
                scope.gained += 1

    def ignored(self) -> dict[str, str]:
        listed = {}
        for prefix, scope in self.scopes.items():
            if scope.is_map:
                listed[prefix + "*"] = reasons.MAP
                continue
            parts = (name.removeprefix(prefix).partition(".") for name in scope.candidates)
            outer = dict.fromkeys(prefix + first + (dot and ".*") for first, dot, _ in parts)
            listed |= dict.fromkeys(islice(outer, _MAX_LISTED), reasons.NEW)
        return listed


def prefixes(name: str) -> Iterator[str]:
    """For "a.b.c": "a.b." and "a."."""
    end = len(name)
    while (end := name.rfind(".", 0, end)) >= 0:
        yield name[: end + 1]


def scope_of(name: str, known: Container[str]) -> str:
    return next((prefix for prefix in prefixes(name) if prefix in known), "")
