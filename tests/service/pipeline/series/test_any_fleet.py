"""Random fleets under random settings: batches, views and checkpoints never change a result."""

import numpy as np
import pytest

from eigenstream_service.pipeline.series import join
from tests.support import collectors as shapes
from tests.support.series import run, run_interrupted

OPTIONS = [
    {"half_life": "300s"},
    {"missing": "zero"},
    {"scaling": "none"},
    {"sketch_size": 3},
    {"max_series": 3},
    {"series_expiry": "100s"},
    {"target": "T50"},
    {"exclude": ("Nf",)},
    {"step": "25s"},
    {"missing_value": 0},
    {"block_size": 64},
]
FLAT_OPTIONS = [{"categorical": ("mode",)}, {"weight_field": "w"}, {"where": ("mode=a",)}]


def unruly(rng):
    """Senders come and go, metrics start late and drop out, and some times are wild."""
    senders, rows = int(rng.integers(1, 9)), []
    for i, (sender, time, values) in enumerate(
        shapes.engines(int(rng.integers(3, 500)), senders, int(rng.integers(99)))
    ):
        values = {name: 0 if rng.random() < 0.01 else x for name, x in values.items() if rng.random() > 0.1}
        values |= {"sent_total": float(i * i % 50_000)} if i > 100 else {}
        wild = int(rng.choice([-(10**6), 10**6])) * (rng.random() < 0.005)
        rows.append((sender + "x" * (i // 150) * (sender == "e0"), time - 10**8 + wild, values or {"Nc": 1.0}))
    return rows


@pytest.mark.parametrize("seed", range(6))
def test_results_depend_on_the_records_alone(seed, monkeypatch):
    monkeypatch.setattr(join, "PASS_READINGS", 300)
    monkeypatch.setattr(join, "_PATIENCE", 50)
    rng = np.random.default_rng(seed)
    shape = [*shapes.SHAPES, shapes.long, shapes.flat, shapes.flat, shapes.flat][rng.integers(11)]
    messages, choices = shape(unruly(rng)), OPTIONS + FLAT_OPTIONS * (shape is shapes.flat)
    options = {name: value for each in choices if rng.random() < 0.25 for name, value in each.items()}
    if shape in (shapes.long, shapes.flat):
        options |= {"by": ("device",), "time_field": "ts", "metric_field": "sensor" if shape is shapes.long else None}
    if shape is shapes.flat:
        messages = [each | {"mode": "ab"[i % 3 % 2], "w": i % 3} for i, each in enumerate(messages)]
    whole = run(messages, **options)
    assert run_interrupted(messages, cuts=5, **options) == whole
    halves = run(messages[::2], messages[1::2], **options)
    assert sum(halves["importance"]) == pytest.approx(1) or not halves["features"]
