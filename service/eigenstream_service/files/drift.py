"""Where in a file the data drifted. A topic's windows close by the clock; a file's close by count."""

from dataclasses import dataclass, field

from eigenstream.recipe import LOSSLESS_LIMIT
from eigenstream_service.messages import Drift

SMALLEST_WINDOW = 64
# Closing a window costs a fold and often an eigendecomposition, so windows grow with the rows read.
_WINDOWS_PER_FILE_SO_FAR = 32


@dataclass
class Episode:
    """Rows, counted from 1, over which the alarm's condition held. It went off at `alarm_row`."""

    first_row: int
    alarm_row: int
    last_row: int
    score: float
    features: list[str]


@dataclass(frozen=True)
class Window:
    first_row: int
    last_row: int
    score: float


@dataclass
class DriftLog:
    fixed_size: int | None
    windows: list[Window] = field(default_factory=list)
    episodes: list[Episode] = field(default_factory=list)
    closed_at: int = 0

    def next_close(self, features: int) -> int:
        """How many rows will have been read when the open window closes."""
        # Reading this many rows takes about as long as decomposing their features' covariance.
        worthwhile = min(features, LOSSLESS_LIMIT) ** 2 // 256
        wanted = max(self.closed_at // _WINDOWS_PER_FILE_SO_FAR, min(worthwhile, self.closed_at // 4))
        return self.closed_at + (self.fixed_size or SMALLEST_WINDOW * max(1, wanted // SMALLEST_WINDOW))

    def close(self, rows: int, drift: Drift | None) -> None:
        first_row, self.closed_at = self.closed_at + 1, rows
        if drift is None or rows - first_row + 1 < SMALLEST_WINDOW:
            return
        # An alarm takes two windows, so the change was already there in the one before.
        onset = self.windows[-1].first_row if self.windows else first_row
        self.windows.append(Window(first_row, rows, drift.score))
        if not drift.alarm:
            return
        if not self.episodes or self.episodes[-1].last_row + 1 < onset:
            self.episodes.append(Episode(onset, rows, rows, drift.score, []))
        episode = self.episodes[-1]
        episode.last_row, episode.score = rows, max(episode.score, drift.score)
        episode.features = list(dict.fromkeys([*episode.features, *drift.features]))
