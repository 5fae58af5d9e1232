"""Times, ids, counters and labels are told by their values, and by a name only where the values agree."""

import numpy as np
import pytest

from tests.support.summaries import merged, summary_of

N = 2000
ROW = np.arange(N)


def role_of(values, name=None, partitions=1, **config):
    parts = [summary_of(np.asarray(values, float)[p::partitions, None], **config) for p in range(partitions)]
    role = merged(parts).roles(name and [name]).get(0)
    return role and role.role


def interleaved(rng, devices, apart, in_turn):
    device = ROW % devices if in_turn else rng.integers(devices, size=N)
    gains = rng.poisson(40, (N, 1)) * (device[:, None] == np.arange(devices))
    return (rng.integers(apart, size=devices) + gains.cumsum(axis=0))[ROW, device]


@pytest.mark.parametrize("in_turn", [True, False])
@pytest.mark.parametrize("apart", [1, 3000, 10**7])
@pytest.mark.parametrize("devices", [1, 3, 10])
def test_counters_are_found_without_a_name_when_devices_interleave(devices, apart, in_turn):
    values = interleaved(np.random.default_rng(devices), devices, apart, in_turn)
    assert role_of(values) == role_of(values, partitions=2, block_size=256) == "counter"
    assert role_of(values / 7, "cpu_seconds_total") == "counter"


CASES = [
    ("ts_ms", lambda rng: 1.8e12 + 1000 * ROW + rng.integers(0, 600_000, N), "time"),
    ("TimeStamp", lambda rng: rng.uniform(1.5e9, 1.8e9, N), "time"),
    ("deleted_at", lambda rng: rng.integers(1.7e9, 1.8e9, N) * (rng.random(N) < 0.3), "time"),
    ("date", lambda rng: 20240100 + rng.integers(1, 29, N), "time"),
    ("Time", lambda rng: ROW / 100, "time"),
    ("epoch", lambda rng: ROW // 100, "time"),
    ("anything", lambda rng: 1_798_000_000 + rng.permutation(N), "time"),
    ("userid", lambda rng: rng.integers(10**6, size=N), "id"),
    ("device.id", lambda rng: rng.integers(5, size=N), "id"),
    ("ID", lambda rng: rng.permutation(N), "id"),
    ("id", lambda rng: rng.integers(20, size=N), "id"),
    ("offset", lambda rng: rng.integers(10**6, size=500)[ROW % 500] + ROW // 500, "counter"),
    ("errors_total", lambda rng: (rng.random(N) < 0.05).cumsum(), "counter"),
    ("x", lambda rng: ROW % 300, "counter"),
    ("x", lambda rng: rng.random(N).cumsum(), "counter"),
    ("y_true", lambda rng: rng.normal(size=N), "label"),
    ("class", lambda rng: rng.integers(3, size=N), "label"),
    ("pid", lambda rng: rng.integers(300, 30_000, N), "id"),
    ("Obs", lambda rng: ROW[:16], "counter"),
    ("PID", lambda rng: rng.integers(7, size=N), None),
    ("cases", lambda rng: rng.poisson(1 + ROW[:300] / 3), None),
    ("disk_bytes_read", lambda rng: rng.poisson(9, N).cumsum(), "counter"),
    ("requests_in_queue", lambda rng: ROW + rng.poisson(9, N), None),
    ("AT", lambda rng: rng.uniform(2, 37, N), None),
    ("TS", lambda rng: rng.integers(300, 600, N), None),
    ("ID", lambda rng: rng.normal(4, 0.2, N), None),
    ("ID", lambda rng: rng.normal(50, 3, N).round(), None),
    ("humid", lambda rng: rng.integers(100, size=N), None),
    ("response_time_ns", lambda rng: rng.lognormal(20, 1, N).round(), None),
    ("heap_bytes", lambda rng: rng.normal(1.8e9, 1e5, N).round(), None),
    ("offset", lambda rng: rng.integers(-3, 4, N), None),
    ("class", lambda rng: rng.random(N), None),
    ("count", lambda rng: rng.poisson(30, N), None),
    ("hour", lambda rng: ROW % 24, None),
    ("x", lambda rng: rng.normal(size=N).cumsum().round(), None),
    ("x", lambda rng: 315 + ROW / 40 + 3 * np.sin(ROW / 8.3), None),
    ("x", lambda rng: ROW / 10 + rng.normal(size=N), None),
    ("x", lambda rng: 0.2 + np.maximum(ROW - 200, 0) * 0.005, None),
    ("x", lambda rng: np.maximum(ROW - 200, 0), None),
    ("x", lambda rng: 5 * np.maximum(ROW - 400, 0) + rng.poisson(9, N), None),
    ("tank_level", lambda rng: ROW, None),
]


@pytest.mark.parametrize(("name", "make", "role"), CASES)
def test_a_name_counts_only_where_the_values_agree(name, make, role):
    assert role_of(make(np.random.default_rng(0)), name) == role


def test_y_is_a_coordinate_beside_x_unless_it_is_a_flag():
    rng = np.random.default_rng(1)
    rows = rng.integers([500, 500, 2], size=(N, 3))
    assert summary_of(rows[:, :2]).roles(["x", "y"]) == {}
    assert list(summary_of(rows[:, ::2]).roles(["x", "y"])) == [1]


def test_a_classic_summary_leaves_out_only_what_is_named():
    assert role_of(ROW, classic=True) is None
    assert role_of(ROW + 1.8e9, "ts", classic=True) == "time"
