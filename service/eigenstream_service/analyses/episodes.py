"""The partitions' episodes, joined into the stream's: a change that reaches several partitions is one episode."""

import hashlib
import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import asdict

from eigenstream.drift import episodes as core
from eigenstream.drift.history import DAY
from eigenstream_service.messages.drift import Change, Episode, Histogram

SLACK = 60.0
"""Producers fill partitions in turn, so one change may reach them this many seconds apart."""
_MOST_CANDIDATES = 32
"""An episode is matched with this many earlier ones at most, so that a storm of them is joined in linear time."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799
"""A message's times go from the year 1 to the year 9999."""


class News(NamedTuple):
    """What of an episode is worth a message when it changes."""

    outcome: core.Outcome
    features: frozenset[str]
    alarm_offsets: dict[str, int]


@dataclass
class Joined:
    """One episode of the stream.

    Attributes:
        members: Each partition's part in it, with the partition's number, earliest first.
        unwatched: The features whose changes are left out.
        ordinal: How many earlier episodes of the series began on the same day.
    """

    members: list[tuple[int, core.Episode]]
    unwatched: Container[str | None]
    ordinal: int = 0

    @property
    def key(self) -> str | None:
        return self.members[0][1].key

    @property
    def day(self) -> int:
        return int(self.members[0][1].first.time // DAY)

    @property
    def outcome(self) -> core.Outcome:
        outcomes = {episode.outcome for _, episode in self.members}
        return "open" if "open" in outcomes else "accepted" if "accepted" in outcomes else "recovered"

    @cached_property
    def changes(self) -> list[core.Change]:
        """Each feature as the partition in which it is worst describes it."""
        every = [change for _, each in self.members for change in each.changes if change.feature not in self.unwatched]
        return every if len(self.members) == 1 else core.combined([], sorted(every, key=lambda change: change.score))

    @property
    def score(self) -> float:
        return max(episode.score for _, episode in self.members)

    @property
    def news(self) -> News:
        features = frozenset(change.feature for change in self.changes if change.feature is not None)
        return News(self.outcome, features, {str(number): each.alarm.offset for number, each in reversed(self.members)})

    def id(self, generation: int) -> str:
        """It names no partition and no offset, so it does not depend on which partition was read first."""
        return hashlib.sha256(repr((generation, self.key, self.day, self.ordinal)).encode()).hexdigest()[:16]

    def message(self, generation: int) -> Episode:
        parts = [episode for _, episode in self.members]
        earliest = {str(number): each for number, each in sorted(dict(reversed(self.members)).items())}
        latest = {str(number): each for number, each in sorted(dict(self.members).items())}
        return Episode(
            id=self.id(generation),
            generation=generation,
            key=self.key,
            outcome=self.outcome,
            started=_moment(parts[0].first.time),
            alarmed=_moment(min(each.alarm.time for each in parts)),
            ended=None if self.outcome == "open" else _moment(max(each.last.time for each in parts)),
            offsets={number: each.first.offset for number, each in earliest.items()},
            alarm_offsets={number: each.alarm.offset for number, each in earliest.items()},
            last_offsets={number: each.last.offset for number, each in latest.items()},
            score=self.score,
            features=[change.feature for change in self.changes if change.feature is not None],
            changes=[_change_message(change) for change in self.changes],
        )


def join(partitions: Mapping[int, Sequence[core.Episode]], unwatched: Container[str | None] = ()) -> list[Joined]:
    """The stream's episodes, oldest first. Each partition's must be in the order in which they were found."""
    every = [(number, episode) for number, episodes in partitions.items() for episode in episodes]
    every.sort(key=lambda member: (member[1].first.time, member[0]))
    joined: list[Joined] = []
    recent: dict[str | None, list[Joined]] = {}
    for number, episode in every:
        candidates = recent.get(episode.key, []) if len(partitions) > 1 else []
        candidates = [each for each in candidates if episode.first.time <= _end(each) + SLACK][-_MOST_CANDIDATES:]
        if match := next((each for each in candidates if _belongs(number, episode, each)), None):
            match.members.append((number, episode))
        else:
            joined.append(Joined([(number, episode)], unwatched))
            candidates.append(joined[-1])
        recent[episode.key] = candidates

    # The partitions' own counts keep the ordinals in place when old episodes are forgotten.
    last: dict[tuple[str | None, int], int] = {}
    for each in joined:
        each.ordinal = max(last.get((each.key, each.day), -1) + 1, min(part.ordinal for _, part in each.members))
        last[each.key, each.day] = each.ordinal
    return joined


def histogram_message(histogram: core.Histogram) -> Histogram:
    return Histogram(**asdict(histogram))


def _end(joined: Joined, without: int | None = None) -> float:
    ends = (math.inf if each.outcome == "open" else each.last.time for n, each in joined.members if n != without)
    return max(ends, default=-math.inf)


def _belongs(number: int, episode: core.Episode, joined: Joined) -> bool:
    """Whether it shares a feature. A partition's second episode also needs another's to have lasted until then."""
    if any(n == number for n, _ in joined.members) and _end(joined, without=number) <= episode.first.time:
        return False
    subjects = {change.feature or (change.kind,) for change in episode.changes}
    return any((change.feature or (change.kind,)) in subjects for _, each in joined.members for change in each.changes)


def _change_message(change: core.Change) -> Change:
    return Change(**asdict(change) | {"histogram": change.histogram and histogram_message(change.histogram)})


def _moment(seconds: float) -> datetime:
    return _EPOCH + timedelta(seconds=min(max(seconds, _FIRST_SECOND), _LAST_SECOND))
