"""What is published about drift: episodes, and how things stand now."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from eigenstream_service.messages.base import Message

Kind = Literal["level", "spread", "distribution", "category", "stuck", "missing", "relation", "silent", "joint"]


class Histogram(Message):
    """One feature's values in at most 16 bins: in the baseline, and lately or during an episode."""

    edges: list[float] = Field(default_factory=list)
    """For a number, the rising boundaries between bins. Bin i holds edges[i-1] < value <= edges[i]; the first and
    last bins are open."""
    labels: list[str] = Field(default_factory=list)
    """For a category, the value that each bin holds."""
    before: list[float]
    """Each bin's share of the baseline's records. What they lack of 1 is the share with no value."""
    after: list[float]
    """The same for the records that were compared with the baseline."""


class Change(Message):
    """How one feature differs from the baseline."""

    feature: str | None
    """The feature. Null for `silent` and `joint`, which are about a whole series or record."""
    kind: Kind
    """What changed, which also says what `before` and `after` hold. `level`, `distribution`: the mean. `spread`: the
    standard deviation. `category`: the share of records that hold `value`. `stuck`: the mean, then the value that
    repeats. `missing`: the share of records with no value. `relation`: the mean distance from what related features
    predict. `silent`: the usual seconds between records, then the seconds without one. `joint`: the root mean
    square, over all features, of how many standard deviations a block's mean lies from the baseline's."""
    before: float | None
    """The measure in the baseline."""
    after: float | None
    """The measure during the episode."""
    score: float = Field(ge=0)
    """1, plus the size of the change in standard deviations."""
    value: str | None = None
    """For `category`, the value whose share changed most."""
    histogram: Histogram | None = None
    """The feature's values before and during the episode. Only the first ten changes have one."""


class Episode(Message):
    """A stretch of one series that differs from its baseline."""

    schema_version: Literal[1] = 1
    """The version of this format."""
    id: str
    """Names the episode, and is the message's key. A replay of the same records gives the same one."""
    generation: int = Field(ge=0)
    """Rises with each reset."""
    key: str | None
    """The series under --by, or null."""
    outcome: Literal["open", "recovered", "accepted"]
    """`recovered`: the records are like the baseline again. `accepted`: the change lasted, and is the new baseline."""
    started: datetime
    """The time of the record at which the change began."""
    alarmed: datetime
    """The time of the record at which it was found."""
    ended: datetime | None
    """The time of its last record, or null while it is open."""
    offsets: dict[str, int]
    """Per partition that it reached, the offset of the record at which it began."""
    alarm_offsets: dict[str, int]
    """Per partition, the offset of the record at which it was found."""
    last_offsets: dict[str, int]
    """Per partition, the offset of its last record so far."""
    score: float = Field(ge=0)
    """The worst score that any of its changes has had so far."""
    features: list[str]
    """Every feature held responsible, worst first; at most 100."""
    changes: list[Change]
    """How each of them changed, worst first."""


class Drift(Message):
    """The latest records, compared with the baseline."""

    alarm: bool
    """Whether an episode is open."""
    score: float = Field(ge=0)
    """Below 1, how near the nearest test is to its limit. In an alarm, the worst open episode's score."""
    features: list[str]
    """The features responsible, worst first."""
    records: int = Field(ge=0)
    """How many of the latest records were compared: a block of 32, or all since the alarm."""
    open_episodes: int = Field(default=0, ge=0)
    """How many episodes are open."""
    scores: dict[str, float] = Field(default_factory=dict)
    """Each feature's score, worst first; at most 100."""
    histograms: dict[str, Histogram] = Field(default_factory=dict)
    """The values of the features in `scores`. Under --by, those of the series in which the feature scores worst."""
