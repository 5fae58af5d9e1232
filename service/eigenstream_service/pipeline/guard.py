"""Stops a run in which nearly every record fails, since then the settings are wrong, not the records."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

from eigenstream_service.decode import Decoded, Rejection, advice
from eigenstream_service.errors import UserError
from eigenstream_service.pipeline.view import Progress
from eigenstream_service.settings.pipeline import InputSettings

NEARLY_ALL = 0.95
# How many refusals it takes: while more is waiting, on a quiet topic, and in a stream that used to work.
WHILE_READING, WHEN_QUIET, AFTER_SUCCESS = 1_000, 100, 100_000
# How many of the latest refusals the advice is drawn from.
_SAMPLES = 20


@dataclass(frozen=True)
class Tally:
    """How many messages were read without fault, and how many were refused."""

    accepted: int = 0
    refused: int = 0

    @classmethod
    def of(cls, progress: Progress) -> Self:
        return cls(progress.accepted + progress.filtered, progress.dead_letters.total())

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.accepted + other.accepted, self.refused + other.refused)

    @property
    def nearly_all_refused(self) -> bool:
        return self.refused >= NEARLY_ALL * (self.refused + self.accepted)


class Survey(NamedTuple):
    """A whole topic: how many of its messages any replica has accepted, and what the unread ones seem to be."""

    accepted: int
    unread: Tally


class FailureGuard:
    """Is shown each outcome before its dead letters are written, so that a topic is never copied whole.

    Args:
        survey: Looks at what the guard has not been shown. It is called before any verdict, which therefore does not
            depend on which partition is read first or by whom. It gives None if it cannot tell just now.
    """

    def __init__(
        self, settings: InputSettings, survey: Callable[[], Survey | None] = lambda: Survey(0, Tally())
    ) -> None:
        self._settings, self._survey = settings, survey
        self._samples: deque[Rejection] = deque(maxlen=_SAMPLES)
        self._all = self._streak = Tally()

    def check(self, outcome: Decoded) -> None:
        """Count the outcome, and judge all that was read and the latest run of refusals."""
        self.count(outcome)
        self.settle(WHILE_READING)
        if self._suspect(self._streak, AFTER_SUCCESS) and (survey := self._survey()):
            if (self._streak + survey.unread).nearly_all_refused:
                raise self._verdict(self._streak)
            self._streak = Tally()

    def count(self, outcome: Decoded) -> None:
        tally = Tally(outcome.accepted + outcome.filtered, len(outcome.rejections))
        self._samples.extend(outcome.rejections[-_SAMPLES:])
        self._all += tally
        self._streak += tally
        if not self._streak.nearly_all_refused:
            self._streak = Tally()

    def settle(self, least: int = 1) -> None:
        """Judge all that was read, if at least `least` messages were refused. Call it at the end of input."""
        if self._suspect(self._all, least) and (survey := self._survey()):
            read = Tally(max(self._all.accepted, survey.accepted), self._all.refused)
            if (read + survey.unread).nearly_all_refused:
                raise self._verdict(self._all)
            # Counted in advance, so that the next survey is far off.
            self._all = read + Tally(survey.unread.accepted)

    def _suspect(self, tally: Tally, least: int) -> bool:
        return tally.refused >= least and tally.nearly_all_refused and not self._settings.keep_going

    def _verdict(self, tally: Tally) -> UserError:
        return UserError(
            f"{tally.refused:,} of {tally.refused + tally.accepted:,} records were refused. "
            f"{advice(list(self._samples), self._settings)} "
            "If the records really are bad, --keep-going reads on past them."
        )
