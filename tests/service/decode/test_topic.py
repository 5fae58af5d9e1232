"""The flags for fields on a real topic, across a restart."""

import json

import numpy as np
from numpy.testing import assert_allclose

from tests.support.streams import catch_up


def test_filter_time_and_categories_hold_across_a_restart(broker):
    rows = np.random.default_rng(0).normal(size=(600, 2)).round(3)
    readings = [
        {"qos": 1, "payload": json.dumps({"type": "reading", "at": 1e9 + n, "mode": "ab"[n % 2], "x": x, "y": y})}
        for n, (x, y) in enumerate(rows.tolist())
    ]
    values = [json.dumps(each) for reading in readings for each in (reading, {"type": "log", "level": 3})]
    topic = broker.create_topic()
    flags = {"where": ["type=reading"], "time_field": "at", "half_life": "100s"}
    for part in (values[:6], values[6:]):  # the first run stops while the first messages still vote
        broker.send(topic, part, key=b"pump-1")
        result, _ = catch_up(broker, topic, **flags)

    assert (result["records"], result["filtered"], result["features"]) == (600, 600, ["x", "y"])
    assert_allclose(result["mean"], np.average(rows, axis=0, weights=2 ** (np.arange(600) / 100)))
    assert {name: result["roles"][name]["role"] for name in ("at", "mode")} == {"at": "time", "mode": "category"}
