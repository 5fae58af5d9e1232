"""DriftMonitor: tell when a stream changes, in which features, and how."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data

from eigenstream.arrays import Floats, Matrix, dense_blocks
from eigenstream.drift import saved
from eigenstream.drift.detector import Detector, Options
from eigenstream.drift.episodes import Change, DriftReport, Episode, Outcome
from eigenstream.drift.layout import RANK
from eigenstream.drift.limits import STRICTNESS
from eigenstream.drift.records import Records, Texts
from eigenstream.drift.reference import Reference
from eigenstream.encoding import Fields, nested
from eigenstream.estimators.base import Estimator
from eigenstream.estimators.inputs import as_seconds, as_weights, check_values, split_frame
from eigenstream.summary.config import SummaryConfig

_BASELINE_ROWS = 512
"""`update` gives no report until more rows than this have come."""


@dataclass(frozen=True)
class DriftEpisode:
    """A stretch of rows that differs from the baseline. A feature is its name in a DataFrame, or else its column."""

    first_row: int
    """Where the change began. Rows count from 1, over all calls."""
    alarm_row: int
    """Where it was found."""
    last_row: int
    """The last row so far that was off."""
    started: float
    alarmed: float
    ended: float | None
    """The timestamps of those rows in seconds, or their numbers if there are none. None while it is open."""
    outcome: Outcome
    """`open`, `recovered`, or `accepted`: the change lasted, and has become the baseline."""
    score: float
    features: list[Any]
    """Those held responsible, worst first."""
    changes: list[Change]


class DriftMonitor(Estimator):
    """Watch a stream for changes of level, spread, distribution, categories, gaps, stuck values and relations.

    Limits come from what the stream does by itself, and the episodes do not depend on how the rows are cut into
    calls. Times, ids and counters are left out. A DataFrame's text and category columns are categories.

    Parameters
    ----------
    sketch_size : the most directions in the model of how features move together. None, or more than 32, is 32.
    reference : (n, m) normal rows to judge against, which never age. None: the stream's own past.
    sensitivity : "low", "normal" or "high".
    half_life : the age at which a row counts half in the baseline: in the unit of `timestamps`, or else in rows.
    spike_limit : as for `FeatureImportance`. 0 also turns off the search for values that mean "no reading".

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> monitor = DriftMonitor().fit(rng.normal(size=(1000, 4)))
    >>> report = monitor.update(rng.normal([0, 0, 8, 0], size=(64, 4)))
    >>> report.alarm, report.features
    (True, [2])
    >>> [(each.first_row, each.alarm_row, each.changes[0].kind) for each in monitor.episodes_]
    [(1001, 1004, 'level')]
    """

    _detector: Detector

    def __init__(
        self,
        sketch_size: int | None = None,
        *,
        reference: Any = None,
        sensitivity: str = "normal",
        half_life: float | None = None,
        spike_limit: float = 1000.0,
    ) -> None:
        self.sketch_size = sketch_size
        self.reference = reference
        self.sensitivity = sensitivity
        self.half_life = half_life
        self.spike_limit = spike_limit

    def fit(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None, timestamps: ArrayLike | None = None
    ) -> Self:
        """Start again, with X (n, m) as the stream's first rows. `y` is ignored."""
        self.__dict__.pop("_detector", None)
        self.update(X, sample_weight, timestamps)
        if sample_weight is not None and not np.asarray(sample_weight).any():
            del self._detector
            raise ValueError("Every sample weight is zero: there is nothing to fit.")
        return self

    def update(
        self, X: Any, sample_weight: ArrayLike | None = None, timestamps: ArrayLike | None = None
    ) -> DriftReport | None:
        """Judge the next rows X (n, m), and say how things stand. None while 512 rows make the first baseline.

        A row of weight 0 is passed over. Other weights make no difference: each row is one piece of evidence.
        """
        first = not self.__sklearn_is_fitted__()
        detector = self._start() if first else self._detector
        numbers, categories = self._read(X, reset=first and self.reference is None)
        count = numbers.shape[0]
        weights = None if sample_weight is None else as_weights(sample_weight, count)
        times = None if timestamps is None else as_seconds(timestamps, count)
        if first:
            self._seen = 0
        if not self._seen:
            self._timed = times is not None
        if self.half_life is not None and self._timed != (times is not None):
            raise ValueError("With a half-life, give timestamps in every call or in none.")

        self._detector, judged = detector, int(detector.stream["turn"])
        found = detector.history.opened
        for records in self._records(numbers, categories, self._seen, weights, times):
            detector.add(records)
        self._seen += count
        if not detector.has_reference and detector.stream["turn"] <= _BASELINE_ROWS:
            return None
        return self._report(detector.history.opened - found, int(detector.stream["turn"]) - judged)

    @property
    def n_samples_seen_(self) -> int:
        """How many rows have been given, whatever their weight."""
        check_is_fitted(self)
        return self._seen

    @property
    def episodes_(self) -> list[DriftEpisode]:
        """The episodes so far, oldest first; at most the last 10,000."""
        check_is_fitted(self)
        return [self._told(episode) for episode in self._detector.episodes()]

    def to_bytes(self) -> bytes:
        """The parameters and all that has been learnt. Of a reference, that is its baseline and not its rows."""
        if self.reference is not None and not self.__sklearn_is_fitted__():
            self._detector, self._seen, self._timed = self._start(), 0, False
        return super().to_bytes()

    def __sklearn_is_fitted__(self) -> bool:
        return "_detector" in self.__dict__

    def _options(self) -> Options:
        SummaryConfig(sketch_size=self.sketch_size, half_life=self.half_life, spike_limit=self.spike_limit)
        if self.sensitivity not in STRICTNESS:
            raise ValueError(f"sensitivity must be one of {', '.join(STRICTNESS)}, not {self.sensitivity!r}")
        return Options(self.sensitivity, self.half_life, self.sketch_size or RANK, self.spike_limit)

    def _start(self) -> Detector:
        if self.reference is None:
            return Detector(self._options())
        table = self._records(*self._read(self.reference, reset=True), 0, None, None)
        detector = Reference(self._options(), table).detector()
        detector.start({0: None})
        # Every table has every column, so one that is empty from the first row is missing.
        detector.columns.table["arrived"] = detector.stream["arrived"] = 1
        return detector

    def _read(self, X: Any, reset: bool) -> tuple[Matrix, dict[str, Texts]]:
        """X's numbers and categories. The first table settles which columns are which."""
        if reset:
            text = split_frame(X)[1]
            self._text = [position for position, label in enumerate(X.columns) if label in text] if text else []
        if not self._text:
            numbers = self._rows(X, reset)
            categories = {}
        elif not hasattr(X, "iloc"):
            raise ValueError("The first rows had categories, so X must be a DataFrame.")
        else:
            validate_data(self, X, reset=reset, skip_check_array=True)
            others = np.setdiff1d(np.arange(X.shape[1]), self._text)
            numbers = np.ascontiguousarray(X.iloc[:, others].to_numpy(np.float64, na_value=np.nan))
            categories = split_frame(X.iloc[:, self._text].astype("category"))[1]
        if reset:
            self._name_columns()
        check_values(numbers)
        return numbers, {
            self._names[column]: Texts(*each) for column, each in zip(self._text, categories.values(), strict=True)
        }

    def _name_columns(self) -> None:
        self._names = list(getattr(self, "feature_names_in_", map(str, range(self.n_features_in_))))
        self._columns = {name: column for column, name in enumerate(self._names)}
        self._number_names = tuple(np.delete(np.array(self._names, object), self._text))

    def _records(
        self, numbers: Matrix, categories: dict[str, Texts], before: int, weights: Floats | None, times: Floats | None
    ) -> Iterator[Records]:
        start = 0
        for values in dense_blocks(numbers):
            rows = np.arange(start, start := start + len(values))
            if weights is not None:
                values, rows = values[weights[rows] > 0], rows[weights[rows] > 0]
            texts = {name: Texts(codes[rows], vocabulary) for name, (codes, vocabulary) in categories.items()}
            moments = np.asarray(rows + before + 1, np.float64) if times is None else times[rows]
            yield Records(self._number_names, values, rows + before, moments, texts)

    def _report(self, found: int, records: int) -> DriftReport:
        """`found` episodes are new since the last report."""
        history = self._detector.history
        ongoing = list(history.changed.values())
        episodes = [*history.ended[max(len(history.ended) - max(found - len(ongoing), 0), 0) :], *ongoing]
        changes = sorted((change for each in episodes for change in each.changes), key=lambda change: -change.score)
        features = list(
            dict.fromkeys(self._columns[change.feature] for change in changes if change.feature is not None)
        )
        nearness = self._detector.baselines.series["nearness"].max(initial=0.0)
        return DriftReport(bool(changes), changes[0].score if changes else float(nearness), features, records)

    def _told(self, episode: Episode) -> DriftEpisode:
        changes = episode.changes
        if not hasattr(self, "feature_names_in_"):
            changes = [replace(change, feature=change.feature and int(change.feature)) for change in changes]
        return DriftEpisode(
            episode.first.offset + 1,
            episode.alarm.offset + 1,
            episode.last.offset + 1,
            started=episode.first.time,
            alarmed=episode.alarm.time,
            ended=None if episode.outcome == "open" else episode.last.time,
            outcome=episode.outcome,
            score=episode.score,
            features=[change.feature for change in changes if change.feature is not None],
            changes=changes,
        )

    def _parameters(self) -> dict[str, Any]:
        return super()._parameters() | {"reference": None}

    def _saved(self) -> dict[str, ArrayLike]:
        progress = json.dumps([self._seen, self._timed, self._text]).encode()
        return {"progress": nested(progress), "detector": nested(saved.to_bytes(self._detector))}

    def _restore(self, fields: Fields) -> None:
        self._seen, self._timed, self._text = json.loads(fields.nested("progress"))
        self._detector, _ = saved.from_bytes(fields.nested("detector"), self._options())
        self._name_columns()
