"""Telling sparse features from the keys of a map, which never repeat and would each become a column.

A new name is trusted at once and watched until its third message. Names are grouped by scope: the deepest
enclosing object that already holds a feature. With f1 names in a scope seen once and f2 seen twice, about
f1^2 / (2 (f2 + 1)) more are still to come (Chao, 1984). If that is too many, the scope is a map, and from
then on a new name in it must first prove that it recurs.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

_MIN_MESSAGES = 32  # fewer could be one each from several kinds of record
_FLOOD = 2048  # this many names seen once need no more than three messages
_WINDOW = 64
_SIGHTINGS = 8
_MAX_CANDIDATES = 16_384


@dataclass(slots=True)
class Scope:
    once: int = 0
    twice: int = 0
    messages: int = 0  # that brought a new name
    is_map: bool = False


@dataclass(slots=True)
class MapWatch:
    sparse: bool
    scopes: dict[str, Scope] = field(default_factory=lambda: {"": Scope()})
    young: dict[str, tuple[str, int]] = field(default_factory=dict)  # name: its scope and its messages
    candidates: dict[str, int] = field(default_factory=dict)
    window: int = 0

    def maps(self) -> list[str]:
        """The prefixes, with their final dot, under which keys do not repeat."""
        return [prefix for prefix, scope in self.scopes.items() if scope.is_map]

    def sift(self, names: list[str]) -> list[str]:
        """Those of one message's unknown names that may become features now."""
        doubtful = {name: None for name in names if self.scopes[self._scope_of(name)].is_map}
        if not doubtful:
            return names
        if self.window == _WINDOW:
            self.window, self.candidates = 0, {}
        self.window += 1
        for name in doubtful:
            if name in self.candidates or len(self.candidates) < _MAX_CANDIDATES:
                self.candidates[name] = self.candidates.get(name, 0) + 1
        return [name for name in names if name not in doubtful or self.candidates.get(name, 0) >= _SIGHTINGS]

    def observe(self, names: Iterable[str], new: list[str]) -> list[str]:
        """Count one message's names, of which `new` just became features. Returns the maps this reveals."""
        for name in self.young.keys() & names if self.young else ():
            prefix, messages = self.young.pop(name)
            scope = self.scopes[prefix]
            if messages == 1:
                self.young[name] = (prefix, 2)
                scope.once -= 1
            scope.twice += 1 if messages == 1 else -1
        homes = {name: self._scope_of(name) for name in new}
        for name, prefix in homes.items():
            self.young[name] = (prefix, 1)
            self.scopes[prefix].once += 1
        self.open_scopes(new)
        return [prefix for prefix in dict.fromkeys(homes.values()) if self._turns_out_a_map(self.scopes[prefix])]

    def open_scopes(self, features: Iterable[str]) -> None:
        for name in features:
            for prefix in _prefixes(name):
                if prefix not in self.scopes:
                    self.scopes[prefix] = Scope()

    def _turns_out_a_map(self, scope: Scope) -> bool:
        scope.messages += 1
        if scope.is_map or scope.messages < (3 if scope.once >= _FLOOD else _MIN_MESSAGES):
            return False
        # Whoever says that absent means zero expects a large vocabulary.
        least, vocabulary = (512, 8192) if self.sparse else (128, 1024)
        scope.is_map = scope.once >= least and scope.once**2 > 2 * (scope.twice + 1) * vocabulary
        return scope.is_map

    def _scope_of(self, name: str) -> str:
        return next((prefix for prefix in _prefixes(name) if prefix in self.scopes), "")


def _prefixes(name: str) -> Iterator[str]:
    """For "a.b.c": "a.b." and "a."."""
    end = len(name)
    while (end := name.rfind(".", 0, end)) >= 0:
        yield name[: end + 1]
