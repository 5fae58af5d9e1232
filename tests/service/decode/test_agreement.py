"""The kernels repeat the general decoder bit for bit, and neither depends on batches or restores."""

import json
import math
import random
import struct

import numpy as np
import pytest

from eigenstream_service.decode import Decoder
from eigenstream_service.rows import Table
from eigenstream_service.settings.pipeline import InputSettings
from tests.service.decode import generate, generate_avro
from tests.service.decode.harness import CountingDecoder, Stream, assert_paths_agree, read


def test_generated_and_damaged_json_gives_the_same_outcome_on_both_paths():
    total = general = 0
    for seed in range(100):
        messages, flags = generate.stream(random.Random(seed), 150)
        fast = assert_paths_agree(messages, **flags)
        total, general = total + len(messages), general + fast.decoder.general_reads
    assert general < 0.8 * total  # or the comparison would say little about the kernel


def test_generated_and_damaged_avro_gives_the_same_outcome_on_both_paths():
    total = general = 0
    for seed in range(100):
        messages, registry, flags = generate_avro.stream(random.Random(seed), 100)
        fast = assert_paths_agree(messages, registry, format="avro", **flags)
        total, general = total + len(messages), general + fast.decoder.general_reads
    assert general < 0.8 * total


@pytest.mark.parametrize("seed", range(25))
def test_batch_sizes_and_restores_change_nothing(seed):
    rng = random.Random(seed)
    messages, flags = generate.stream(rng, 120)
    settings = InputSettings(**flags)
    pieces = Stream(Decoder(settings))
    while pieces.offset < len(messages):
        pieces.feed(messages[pieces.offset : pieces.offset + rng.randint(1, 9)])
        if rng.random() < 0.3:
            saved, pieces.decoder = pieces.decoder.to_bytes(), Decoder(settings)
            pieces.decoder.restore(saved, Decoder.VERSION)
    assert pieces.outcome() == read(messages, **flags).outcome()


def float_cells(rng, count, width):
    cells = rng.normal(size=(count, width)) ** 2
    for odd in (np.nan, np.nan, np.nan, np.inf, -999, -1, 0, 1e30):
        cells[rng.random(cells.shape) < 0.01] = odd
    cells[: rng.integers(40), 1] = np.nan
    return cells


FLOAT_FLAGS = [
    {},
    {"missing": "zero"},
    {"missing": "reject"},
    {"missing_value": -999},
    {"weight_field": "f2", "exclude": ["f0"]},
    {"features": ["a", "id", "w"], "weight_field": "w"},
]


@pytest.mark.parametrize("flags", FLOAT_FLAGS)
@pytest.mark.parametrize(("name", "code"), [("f32", "f"), ("f64", "d")])
def test_float_messages_give_the_same_outcome_on_both_paths(name, code, flags):
    rng = np.random.default_rng(1)
    groups = np.split(float_cells(rng, 900, 3), np.sort(rng.integers(900, size=400)))
    messages = [struct.pack(f"<{group.size}{code}", *group.flat) for group in groups]
    messages[100:103] = [None, messages[100] + b"1", bytes(8)]
    fast = assert_paths_agree(messages, format=name, n_features=3, **flags)
    assert fast.decoder.general_reads < 0.7 * len(messages)


@pytest.mark.parametrize("flags", FLOAT_FLAGS)
def test_a_table_reads_as_json_objects_of_its_rows(flags):
    names = ["f0", "a", "f2", "id", "w"]
    cells = float_cells(np.random.default_rng(2), 600, len(names))
    table = Stream(CountingDecoder(InputSettings(**flags)))
    for start in range(0, 600, 250):
        chunk = cells[start : start + 250]
        table.add(
            table.decoder.decode_table(
                Table(tuple(names), chunk, start, 1 + np.arange(start, start + len(chunk)) / 1000)
            )
        )
    objects = read([json.dumps(dict(zip(names, row, strict=True))).encode() for row in cells.tolist()], **flags)
    for aspect in ("features", "counts", "rows", "weights", "times", "ignored"):
        assert table.outcome()[aspect] == objects.outcome()[aspect]
    assert table.reasons == objects.reasons
    assert table.decoder.general_reads < 300


def usual(rng):
    return {f"x{i}": round(rng.gauss(0, 50), 3) for i in range(8)}


REAL_STREAMS = {
    "ids and text": lambda rng: {"id": f"{rng.getrandbits(99):x}", "ts": rng.getrandbits(70), **usual(rng)},
    "awkward text": lambda rng: {
        "note": rng.choice(["10.0.0.1", "2024-01-01", "Évry", "India", "y", "", "+1 555 0100", 'a "b"']),
        **usual(rng),
    },
    "nested": lambda rng: {"user": usual(rng), "embedding": [rng.random() for _ in range(8)]},
    "nulls": lambda rng: {key: rng.choice([x, x, None, math.nan, "NA"]) for key, x in usual(rng).items()} | {"y": 1},
    "any subset in any order": lambda rng: dict(rng.sample(list(usual(rng).items()), 4)),
    "quoted": lambda rng: {key: str(x) for key, x in usual(rng).items()} | {"zip": "01234", "on": True},
    "envelope": lambda rng: {"features": usual(rng), "weight": rng.random(), "by": {str(rng.random()): [1]}},
    "several rows": lambda rng: [list(usual(rng).values()) for _ in range(rng.randint(1, 20))],
    "debezium in connect": lambda rng: {
        "schema": {"type": "struct", "version": 1},
        "payload": {"before": rng.choice([None, usual(rng)]), "after": usual(rng), "op": rng.choice("cu")},
    },
}


@pytest.mark.parametrize("name", REAL_STREAMS)
def test_records_as_they_really_come_stay_on_the_fast_path(name):
    rng = random.Random(3)
    stream = assert_paths_agree([REAL_STREAMS[name](rng) for _ in range(400)])
    assert stream.accepted == 400
    assert stream.decoder.general_reads < 40
