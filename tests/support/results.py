"""Made-up result messages, for the views that only read them."""

from datetime import UTC, datetime, timedelta

import numpy as np

from eigenstream_service.messages.importance import ImportanceResult
from eigenstream_service.messages.pca import PcaResult

START = datetime(2026, 1, 1, tzinfo=UTC)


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


class Topics:
    """An input topic and its two result topics on a real broker, with no service to fill them."""

    def __init__(self, broker):
        self.broker, self.name = broker, broker.create_topic()
        for suffix in ("importance", "pca"):
            broker.create_topic(configs={"max.message.bytes": 2**25}, name=f"{self.name}.{suffix}")

    def publish(self, *results):
        for suffix, kind in (("importance", ImportanceResult), ("pca", PcaResult)):
            values = [result.model_dump_json() for result in results if isinstance(result, kind)]
            self.broker.send(f"{self.name}.{suffix}", values)
