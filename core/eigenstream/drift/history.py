"""The episodes that a detector remembers."""

import msgspec
from msgspec.structs import replace

from eigenstream.drift.episodes import Change, Episode, Outcome, Place, combined, without_histograms

MAX_ENDED = 10_000
PICTURED = 100
"""How many ended episodes are kept, and how many of the latest keep their histograms."""
DAY = 86_400


class History(msgspec.Struct):
    """Open episodes by slot, and ended ones in the order in which they ended.

    Attributes:
        changed, silent: A series has at most one open episode of each sort.
        opened: How many episodes there have ever been.
        ordinals: For each slot that has had one, the day on which its last episode began, and that one's ordinal.
    """

    changed: dict[int, Episode] = {}
    silent: dict[int, Episode] = {}
    ended: list[Episode] = []
    opened: int = 0
    ordinals: dict[int, tuple[int, int]] = {}

    def copy(self) -> "History":
        return History(dict(self.changed), dict(self.silent), list(self.ended), self.opened, dict(self.ordinals))

    def begin(self, slot: int, key: str | None, first: Place, alarm: Place, changes: list[Change]) -> Episode:
        day = int(first.time // DAY)
        last_day, last = self.ordinals.get(slot, (day, -1))
        ordinal = last + 1 if day == last_day else 0
        self.ordinals[slot] = day, ordinal
        self.opened += 1
        changes = combined([], changes)
        return Episode(key, ordinal, "open", first, alarm, alarm, changes[0].score, changes)

    def end(self, episode: Episode, outcome: Outcome, last: Place) -> None:
        self.ended.append(replace(episode, outcome=outcome, last=last))
        if len(self.ended) > PICTURED:
            old = self.ended[-PICTURED - 1]
            self.ended[-PICTURED - 1] = replace(old, changes=without_histograms(old.changes))
        del self.ended[:-MAX_ENDED]
