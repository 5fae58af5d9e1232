"""Stops a run in which nearly every record fails, since then the settings are wrong, not the records."""

from collections import deque

from eigenstream_service.decode import Decoded, Rejection, advice
from eigenstream_service.errors import UserError
from eigenstream_service.settings.pipeline import InputSettings

NEARLY_ALL = 0.95
# How many failures it takes: while more is waiting, on a quiet topic, and in a stream that used to work.
WHILE_READING, WHEN_QUIET, AFTER_SUCCESS = 1_000, 100, 100_000


class FailureGuard:
    """Is shown each outcome before its dead letters are written, so that a topic is never copied whole."""

    def __init__(self, settings: InputSettings) -> None:
        self._settings = settings
        self._samples: deque[Rejection] = deque(maxlen=20)
        self._accepted = self._failed = 0
        self._streak_accepted = self._streak_failed = 0

    def credit(self, records: int) -> None:
        """Count the records of a restored checkpoint: these settings have worked."""
        self._accepted += records

    def check(self, outcome: Decoded) -> None:
        self.count(outcome)
        self.settle(WHILE_READING)
        self._judge(self._streak_failed, self._streak_accepted, AFTER_SUCCESS)

    def count(self, outcome: Decoded) -> None:
        accepted, failed = outcome.accepted, len(outcome.rejections)
        self._samples.extend(outcome.rejections[-20:])
        self._accepted += accepted
        self._failed += failed
        self._streak_accepted += accepted
        self._streak_failed += failed
        if not _nearly_all(self._streak_failed, self._streak_accepted):
            self._streak_accepted = self._streak_failed = 0

    def settle(self, least: int = 1) -> None:
        """Judge all that was read, if at least `least` messages failed. Call it at the end of input."""
        self._judge(self._failed, self._accepted, least)

    def _judge(self, failed: int, accepted: int, least: int) -> None:
        if failed >= least and _nearly_all(failed, accepted) and not self._settings.keep_going:
            raise UserError(
                f"{failed:,} of {failed + accepted:,} records were refused. "
                f"{advice(list(self._samples), self._settings)} "
                "If the records really are bad, --keep-going reads on past them."
            )


def _nearly_all(failed: int, accepted: int) -> bool:
    return failed >= NEARLY_ALL * (failed + accepted)
