"""Seeded random topics: partitions that are empty, refused or of different shapes never stop a result."""

import json
import random

import numpy as np
import pytest

from eigenstream_service.analyses import ANALYSES
from eigenstream_service.pipeline.merged import MergedStream
from eigenstream_service.pipeline.partition import Partition
from eigenstream_service.settings.pipeline import PipelineSettings
from tests.support.pipeline import feed, restored
from tests.support.streams import assert_same_numbers, catch_up, objects, planted

NAMES = [f"x{j}" for j in range(6)]
OPTIONS = [
    {},
    {"features": NAMES[:3]},
    {"features": NAMES[:3], "missing": "reject"},
    {"missing": "reject"},
    {"missing": "zero"},
    {"n_features": 3},
    {"include": ["x1", "x2"], "half_life": "1h"},
    {"classic": True},
    {"sketch_size": 2, "block_size": 8},
    {"weight_field": "x5"},
    {"by": ["unit"]},
    {"target": "x0"},
    {"target": "unit", "categorical": ["unit"]},
    {"where": ["unit=b"]},
]
REFUSED = ["{oops", "7", "{}", '{"note": "text"}', '{"x0": null}', '{"features": {"x0": 1}, "weight": -1}', "[]"]


def random_partition(rng):
    names, width = rng.sample(NAMES, rng.randint(1, len(NAMES))), rng.randint(1, 4)
    share_refused, share_missing, positional = rng.choice([0, 0, 0.2, 1]), rng.choice([0, 0.3]), rng.random() < 0.2

    def message():
        if rng.random() < share_refused:
            return rng.choice(REFUSED)
        if positional:
            return json.dumps([rng.gauss(5, 1) for _ in range(width)])
        record = {name: rng.gauss(5, 1) for name in names if rng.random() >= share_missing}
        return json.dumps(record | {"unit": rng.choice("abc")})

    return [message() for _ in range(rng.choice([0, 0, 1, 2, 9, 60]))]


def publish(settings, partitions):
    stream = MergedStream(settings, {number: each.view() for number, each in enumerate(partitions)})
    found = {kind.NAME: kind(settings).all_messages(stream) for kind in ANALYSES}
    return [json.loads(found[name][""].model_dump_json()) for name in ("importance", "pca")]


@pytest.mark.parametrize("options", OPTIONS, ids=lambda options: ",".join(options) or "defaults")
def test_every_message_is_accounted_for_and_a_checkpoint_anywhere_changes_nothing(options):
    settings = PipelineSettings(**options)
    for seed in range(12):
        rng = random.Random(f"{seed} {options}")
        topic = [random_partition(rng) for _ in range(rng.randint(1, 4))]
        whole, resumed = [], []
        for values in topic:
            cut = rng.randint(0, len(values))
            whole.append(feed(Partition(settings), values) if values else Partition(settings))
            partition = restored(feed(Partition(settings), values[:cut]) if cut else Partition(settings), settings)
            resumed.append(feed(partition, values[cut:]) if values[cut:] else partition)

        importance, snapshot = publish(settings, whole)

        refused = sum(importance["dead_letters"].values())
        assert importance["records"] + importance["filtered"] + refused == sum(map(len, topic)), seed
        assert len(importance["features"]) == len(importance["importance"]) == len(snapshot["mean"]), seed
        for ours, expected in zip(publish(settings, resumed), (importance, snapshot), strict=True):
            assert_same_numbers(ours, expected)


@pytest.mark.parametrize("other", [[], ["{oops"]], ids=["empty", "refused"])
def test_named_features_and_a_partition_without_rows(broker, other):
    rows, topic = planted(1000, 3, groups=1, size=2)[0], broker.create_topic(2)
    broker.send(topic, objects(rows), 0)
    broker.send(topic, other, 1)
    for _ in range(2):
        np.testing.assert_allclose(catch_up(broker, topic, features=NAMES[:3])[1]["mean"], rows.mean(axis=0))
