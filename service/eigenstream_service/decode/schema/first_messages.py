"""What a partition's first messages say its records look like.

No single message decides: an odd width, a stray wide record or a number in a field of text is outvoted, and a map
by id is told from word counts and from many kinds of record by how its keys recur.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from eigenstream.fields.flatten import Message, Row
from eigenstream.fields.limits import MAX_FEATURES
from eigenstream.fields.selection import Selection, Use
from eigenstream.fields.values import as_number, is_word
from eigenstream_service.decode.limits import MAX_DECODED_CELLS
from eigenstream_service.decode.schema.probation import prefixes, scope_of
from eigenstream_service.records import Record

# The vote ends after this many messages in which no name came for the first or second time, or at a limit.
_QUIET_MESSAGES = 8
MAX_MESSAGES, _MAX_BYTES = 1024, 1 << 20
_QUORUM = 3  # messages that it takes to outvote one

_HASH = re.compile("[0-9a-f]{7,}")  # Git's shortest. One in twenty of those has no letter but e

_HARMLESS_STRAYS = 8  # so few names that came only once cost too little to lose their values

# A scope is a map if this many of its names came once, and under this share of the latest keys had come before.
# Counts get more patience, since a vocabulary takes long to show itself.
_MAP_NAMES, _MAP_ROWS = 128, 32
_REPEATS, _REPEATS_OF_COUNTS = 0.5, 0.1

# A scope is sparse if it has this many names, and the usual record has under this share of them.
_SPARSE_NAMES, _SPARSE_FILL = 16, 0.35
_NEARLY_ALL = 0.98  # leaves room for an optional field of another kind among words
_ONES = 0.15  # the least share of counts that are 1: uniform counts up to 5 have 20%, and words far more
# Weights up to this size, as BM25 and learned sparse encoders give, are taken for such only in so large a vocabulary.
_LARGEST_WEIGHT, _VOCABULARY = 32, 256


@dataclass(frozen=True, slots=True)
class Layout:
    """The outcome of the vote.

    Attributes:
        columns: Each feature, with whether it is 0 when absent.
        texts: The fields that hold text.
        empty: Those that have only been null.
        width: That of records which are arrays.
        maps, bags: The prefixes of maps by id, and of maps of counts.
    """

    columns: tuple[tuple[str, bool], ...] = ()
    texts: tuple[str, ...] = ()
    width: int | None = None
    maps: tuple[str, ...] = ()
    bags: tuple[str, ...] = ()
    empty: tuple[str, ...] = ()


@dataclass(slots=True)
class _Tally:
    """Counts of one name's rows. Names that always come together have the same `pattern`."""

    first_row: int
    width: int  # of the arrays that it came in, or 0 if it came in any other way
    rows: int = 0
    pattern: int = 0
    numbers: int = 0
    words: int = 0
    texts: int = 0
    ones: int = 0
    counts: int = 0  # whole numbers above 0
    shares: int = 0  # above 0 and up to 1, as TF-IDF gives
    weights: int = 0  # above 0 and up to _LARGEST_WEIGHT
    hashes: int = 0
    first_hash: str | None = None  # while it is the only value
    is_sparse: bool = False


class FirstMessages:
    """Tallies messages. `layout` depends only on those that were added, in their order."""

    def __init__(self, selection: Selection, missing: str, target: str | None) -> None:
        self._selection, self._missing, self._target = selection, missing, target
        self.tallies: dict[str, _Tally] = {}
        self._votes: Counter[int] = Counter()
        self._messages = self._bytes = self._rows = self._quiet = 0
        self._is_unanimous = False

    def add(self, record: Record, message: Message) -> None:
        self._messages += 1
        self._bytes += len(record.value or b"") + len(record.key or b"")
        self._bytes += sum(len(name) + len(value or b"") for name, value in record.headers)
        self._quiet += 1
        widths = {row.width for row in message.rows if row.width is not None}
        if len(widths) == 1:
            self._votes.update(widths)
        known = len(self.tallies)
        for row in message.rows:
            self._tally(row)
        self._is_unanimous = self._messages > 1 and len(self.tallies) == known and len(self._votes) <= 1

    def is_over(self) -> bool:
        is_large = self._bytes >= _MAX_BYTES or self._rows * len(self.tallies) >= MAX_DECODED_CELLS
        has_quorum = self._messages >= _QUORUM or self._is_unanimous or self._selection.flags.n_features is not None
        return self._quiet >= _QUIET_MESSAGES or self._messages >= MAX_MESSAGES or (is_large and has_quorum)

    def layout(self) -> Layout:
        width = max(self._votes, key=self._votes.__getitem__, default=None)
        tallies = {name: tally for name, tally in self.tallies.items() if tally.width in (0, width)}
        scopes = self._scopes(tallies)
        maps = tuple(prefix for prefix, scope in scopes.items() if self._is_map(list(scope.values())))
        bags = tuple(
            prefix for prefix, scope in scopes.items() if prefix not in maps and self._is_bag(list(scope.values()))
        )
        sparse = {name for prefix in bags for name in scopes[prefix]}
        sparse |= {
            name for name, tally in tallies.items() if tally.is_sparse or self._is_common_word(name, tally, bags)
        }
        unproven = {name for prefix in maps for name, tally in scopes[prefix].items() if 8 * tally.rows < self._rows}
        strays = {name for name, tally in tallies.items() if tally.rows == 1} - sparse
        is_settled = self._quiet >= _QUORUM or (self.is_over() and self._messages >= _QUORUM)
        if is_settled and _HARMLESS_STRAYS < len(strays) < len(tallies):
            unproven |= strays

        read = {name: each for name, each in tallies.items() if name not in unproven or self._selection.pinned(name)}
        texts = {name: None for name, tally in read.items() if _is_text(tally)}
        if self._target in texts and not read[self._target].words:
            del texts[self._target]  # it has held only blanks, and a class is for good
        listed = [name for name in self._selection.flags.features if self._selection.use(name)[0] is Use.FEATURE]
        found = [name for name, tally in read.items() if self._deserves_column(name, tally)]
        names = [name for name in dict.fromkeys(listed + found) if name not in texts][:MAX_FEATURES]
        empty = tuple(name for name, tally in read.items() if not (tally.numbers or tally.texts))[:MAX_FEATURES]
        return Layout(tuple((name, name in sparse) for name in names), tuple(texts), width, maps, bags, empty)

    def _tally(self, row: Row) -> None:
        sparse, width = set(row.sparse), row.width or 0
        for name, value in row.values.items():
            tally = self.tallies.get(name) or self.tallies.setdefault(name, _Tally(self._rows, width))
            tally.rows += 1
            if tally.rows <= 2:
                self._quiet = 0
            if tally.width != width:
                tally.width = 0
            text = row.texts.get(name)
            if text is not None and _HASH.fullmatch(text):
                tally.hashes += 1
                tally.first_hash = text if tally.rows == 1 or text == tally.first_hash else None
                if tally.first_hash and value == value:
                    self._quiet = min(self._quiet, _QUORUM)  # only another value can tell a hash from a number
            if text is not None and (value != value or (name == self._target and is_word(text))):
                tally.texts += as_number(text) is None  # else it is the marker
                tally.words += is_word(text)
            elif value == value:
                tally.numbers += 1
            if not width:  # an array has all its positions, so it is never sparse
                tally.pattern = hash((tally.pattern, self._rows))
                tally.is_sparse |= name in sparse
                if value > 0:
                    tally.ones += value == 1
                    tally.counts += value % 1 == 0
                    tally.shares += value <= 1
                    tally.weights += value <= _LARGEST_WEIGHT
        self._rows += 1

    def _deserves_column(self, name: str, tally: _Tally) -> bool:
        if self._missing == "reject":  # every record would need a stray name
            return tally.numbers > 0 and (4 * tally.numbers >= self._rows or name == self._target)
        # A position that starts as null keeps its place, so that the features are in the order of the array.
        return tally.numbers > 0 or (tally.width > 0 and not tally.texts)

    def _is_common_word(self, name: str, tally: _Tally, bags: tuple[str, ...]) -> bool:
        """Among words at the top of a record, a field that is always there, and seldom 1, is an id or a length."""
        is_positive = tally.rows in (tally.counts, tally.weights) and name != self._target
        is_nested = name.startswith(tuple(filter(None, bags)))
        return (
            is_positive
            and name.startswith(bags)
            and (is_nested or tally.rows < self._rows or tally.ones > 1 or tally.shares == tally.rows)
        )

    def _scopes(self, tallies: dict[str, _Tally]) -> dict[str, dict[str, _Tally]]:
        """The names that most records lack, by the deepest object around them that several records have."""
        rare = {
            name: tally
            for name, tally in tallies.items()
            if 2 * tally.rows <= self._rows and not (tally.is_sparse or tally.width or name == self._target)
        }
        first_rows = defaultdict(set)
        for name, tally in rare.items():
            for prefix in prefixes(name):
                first_rows[prefix].add(tally.first_row)
        shared = {prefix for prefix, rows in first_rows.items() if len(rows) >= _QUORUM}
        scopes: dict[str, dict[str, _Tally]] = defaultdict(dict)
        for name, tally in rare.items():
            scopes[scope_of(name, shared)][name] = tally
        return scopes

    def _is_map(self, scope: list[_Tally]) -> bool:
        once = sum(tally.rows == 1 for tally in scope)
        # The keys in the last quarter of the rows, and those of them that were new.
        keys, new = sum(tally.rows for tally in scope) / 4, sum(4 * each.first_row >= 3 * self._rows for each in scope)
        least = _REPEATS_OF_COUNTS if self._missing == "zero" or _are_counts(scope) else _REPEATS
        is_spread = len({tally.first_row for tally in scope}) >= min(_MAP_ROWS, max(_QUORUM, self._rows // 2))
        return once >= _MAP_NAMES and is_spread and new > (1 - least) * keys

    def _is_bag(self, scope: list[_Tally]) -> bool:
        """Counts that are left out when they are 0. Kinds of record differ in that their names come in fixed sets."""
        scope = [tally for tally in scope if tally.numbers]
        keys = sum(tally.rows for tally in scope)
        if self._missing == "reject" or len(scope) < _SPARSE_NAMES or keys > _SPARSE_FILL * len(scope) * self._rows:
            return False
        recurring = [tally.pattern for tally in scope if tally.rows > 1]
        is_mixed = 2 * len(set(recurring)) > max(len(recurring), _SPARSE_NAMES // 2) and keys > 1.5 * self._rows
        weights = sum(tally.weights if len(scope) >= _VOCABULARY else tally.shares for tally in scope)
        return is_mixed and (_are_counts(scope) or weights >= _NEARLY_ALL * keys)


def _is_text(tally: _Tally) -> bool:
    is_hash = tally.words > 0 and tally.hashes == tally.words + tally.numbers
    return is_hash or (tally.texts > 0 and tally.words >= tally.numbers)


def _are_counts(scope: list[_Tally]) -> bool:
    keys = sum(tally.numbers for tally in scope)
    counts, ones = sum(tally.counts for tally in scope), sum(tally.ones for tally in scope)
    return counts >= _NEARLY_ALL * keys and ones >= _ONES * keys > 0
