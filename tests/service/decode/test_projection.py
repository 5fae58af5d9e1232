"""A subscriber projects any record of the topic as the service read it."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from eigenstream import WeightedPCA
from tests.support.pipeline import analyse

COUNT = 600


def sensors(rng):
    return (rng.normal() * np.array([3, 1, 2]) + rng.normal(size=3) + [60, 20, 400]).round(3).tolist()


def named(rng):
    return dict(zip(("temp", "amps", "rpm"), sensors(rng), strict=True))


def words(rng):
    return {f"w{word}": int(rng.geometric(0.6)) for word in rng.choice(60, 6, replace=False)}


STREAMS = {
    "a position that starts as null": (lambda rng, n: [None, *sensors(rng)[1:]] if n < 50 else sensors(rng), {}),
    "a position that is no feature": (lambda rng, n: [1_798_000_000 + n, *sensors(rng)], {}),
    "named positions": (lambda rng, n: sensors(rng), {"features": ["a", "b", "c"], "exclude": ["a"]}),
    "--missing-value": (lambda rng, n: named(rng) | ({} if n % 7 else {"amps": 19.5}), {"missing_value": 19.5}),
    "a marker": (lambda rng, n: named(rng) | ({} if n % 7 else {"amps": -9999}), {}),
    "--missing zero": (lambda rng, n: named(rng) | ({} if n % 7 else {"amps": None}), {"missing": "zero"}),
    "bad fields": (lambda rng, n: named(rng) | {"rpm": [400, "n/a", 1e999, "401", 399][n % 5], "id": f"x{n}"}, {}),
    "a field beside an envelope": (lambda rng, n: {"features": named(rng), "score": rng.random()}, {"keep": ["score"]}),
    "a field named features": (lambda rng, n: named(rng) | {"features": {"doors": int(rng.integers(2, 6))}}, {}),
    "a document in a string": (lambda rng, n: {"qos": n % 3, "payload": json.dumps(named(rng))}, {}),
    "wrappers": (lambda rng, n: {key: {"double": x} for key, x in named(rng).items()} | {"at": {"$date": n}}, {}),
    "word counts": (lambda rng, n: {"bow": words(rng), "length": rng.normal()}, {}),
    "sparse vectors": (
        lambda rng, n: {"indices": rng.choice(30, 3, replace=False).tolist(), "values": sensors(rng)},
        {},
    ),
    "categories": (lambda rng, n: named(rng) | {"mode": int(rng.integers(3))}, {"categorical": ["mode"]}),
}


@pytest.mark.parametrize(("make", "flags"), STREAMS.values(), ids=STREAMS)
def test_the_topics_own_records_have_the_published_variances(make, flags):
    rng = np.random.default_rng(0)
    records = [make(rng, n) for n in range(COUNT)]
    _, message = analyse(records, **flags)
    pca = WeightedPCA.from_snapshot(message)
    scores = pca.transform(records)
    assert message["records"] == COUNT
    assert_allclose(scores.mean(axis=0), 0, atol=1e-9)
    assert_allclose(scores.var(axis=0, ddof=1), message["explained_variance"], atol=1e-9)
    assert_allclose(pca.transform(json.dumps(records[0]).encode()), scores[:1], atol=1e-12)
