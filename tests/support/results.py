"""Made-up result messages, for the views that only read them."""

from datetime import UTC, datetime, timedelta

import numpy as np

from eigenstream_service.feed.feed import Feed
from eigenstream_service.messages.drift import Episode
from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.messages.keys import SeriesResult
from eigenstream_service.messages.pca import PcaResult

START = datetime(2026, 1, 1, tzinfo=UTC)
HISTOGRAM = {"edges": [1, 2], "before": [0.5, 0.25, 0.25], "after": [0, 0.1, 0.7]}


def _shared(features, records, second):
    return {
        "generation": 0,
        "timestamp": START + timedelta(seconds=second),
        "status": "ok",
        "records": records,
        "effective_records": records,
        "offsets": {"0": records},
        "skipped_offsets": 0,
        "dead_letters": {},
        "features": list(features),
        "ignored": {},
        "warnings": [],
        "sketch_size": len(features),
        "error_bound": 0,
    }


def importance(features=("a", "b", "c"), records=1000, second=0, **fields):
    """The last feature is the most important, so that a view has to sort."""
    shares = np.arange(1, len(features) + 1) ** 2.0
    own = {
        "importance": (shares / shares.sum()).tolist(),
        "n_components": 2,
        "missing_ratio": [0.0] * len(features),
        "spikes": {},
        "selected_features": list(features[::-1][:20]),
    }
    return ImportanceResult(**_shared(features, records, second) | own | fields)


def pca(features=("a", "b", "c"), records=1000, second=0, **fields):
    count = min(10, len(features))
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(len(features), count)))[0].T
    ratios = 0.5 ** np.arange(1, count + 1)
    own = {
        "mean": [0.0] * len(features),
        "scale": [1.0] * len(features),
        "components": axes.tolist(),
        "explained_variance": (ratios * len(features)).tolist(),
        "explained_variance_ratio": ratios.tolist(),
        "total_weight": records,
        "drift": None,
    }
    return PcaResult(**_shared(features, records, second) | own | fields)


def target(features=("a", "b", "c"), **fields):
    """The first feature predicts it best, so that this ranking is the reverse of the other."""
    shares = np.arange(len(features), 0, -1) ** 2.0
    own = {"name": "price", "kind": "number", "records": 900, "r2": 0.8, "features": list(features)}
    picks = {"selected_features": list(features[:3]), "selected_r2": [0.6, 0.799, 0.8][: len(features)]}
    return own | picks | {"importance": (shares / shares.sum()).tolist()} | fields


def episode(name="first", started=0, ended=None, features=("b",), **fields):
    """Times are seconds after `START`, at one record a second."""
    change = {"kind": "level", "before": 1.25, "after": 4.5, "score": 6, "histogram": HISTOGRAM}
    own = {
        "id": name,
        "generation": 0,
        "key": None,
        "outcome": "open" if ended is None else "recovered",
        "started": START + timedelta(seconds=started),
        "alarmed": START + timedelta(seconds=started + 1),
        "ended": ended and START + timedelta(seconds=ended),
        "offsets": {"0": started},
        "alarm_offsets": {"0": started + 1},
        "last_offsets": {"0": ended or started + 1},
        "score": 6,
        "features": list(features),
        "changes": [change | {"feature": feature} for feature in features],
    }
    return Episode(**own | fields)


def drift(score=0.5, features=(), **fields):
    return {"alarm": bool(features), "score": score, "features": list(features), "records": 64} | fields


def series(key, features=("a", "b", "c"), score=0.5, **fields):
    own = {"generation": 0, "key": key, "status": "ok", "records": 50, "last_seen": START, "drift": drift(score)}
    shares = np.arange(1, len(features) + 1) ** 2.0
    vectors = {
        "features": list(features),
        "mean": [7.0] * len(features),
        "importance": (shares / shares.sum()).tolist(),
    }
    return SeriesResult(**own | vectors | fields)


def key_of(message):
    return getattr(message, "id", None) or getattr(message, "key", "")


def feed_of(*messages):
    """A feed that has just read these from its topics."""
    feed = Feed()
    feed.loaded = True
    for message in messages:
        feed.take(message, START.timestamp(), key_of(message))
    return feed


class Topics:
    """An input topic on a real broker, with no service: the test publishes the results."""

    NAMES = ((ImportanceResult, "importance"), (PcaResult, "pca"), (Episode, "drift"), (SeriesResult, "keys"))

    def __init__(self, broker):
        self.broker, self.name, self._made = broker, broker.create_topic(), set()
        self._producer = broker.producer()

    def publish(self, *messages):
        for kind, suffix in self.NAMES:
            if own := [message for message in messages if isinstance(message, kind)]:
                topic = f"{self.name}.{suffix}"
                if topic not in self._made:
                    self._made.add(self.broker.create_topic(configs={"max.message.bytes": 2**25}, name=topic))
                for message in own:
                    self._producer.produce(topic, message.model_dump_json(), key_of(message) or self.name)
                assert self._producer.flush(60) == 0
