"""A stream wide enough for a real Frequent Directions sketch, and NumPy's verdict on what was published of it."""

import json

import numpy as np

from eigenstream.sketch.sketch import NARROW

WIDTH = NARROW + 4
SKETCH = {"sketch_size": 8, "block_size": 16}


def wide_rows(n, seed=0):
    """(n, WIDTH): three groups of columns that move together. Few decimals keep the messages small."""
    rng = np.random.default_rng(seed)
    group = np.searchsorted([120, 200], np.arange(WIDTH), side="right")
    return (3 * rng.standard_normal((n, 3))[:, group] + rng.standard_normal((n, WIDTH)) + group).round(2)


def reordered(rows, partition):
    """The rows as JSON objects, with their keys in an order of the partition's own."""
    order = np.random.default_rng(partition).permutation(rows.shape[1])
    names = [f"x{j}" for j in order]
    return [json.dumps(dict(zip(names, row, strict=True))) for row in rows[:, order].tolist()]


def assert_within_bound(snapshot, rows):
    """The sketch has shrunk, and each leading axis is one of the true correlation matrix, to within `error_bound`."""
    correlation = np.corrcoef(rows[:, [int(name[1:]) for name in snapshot["features"]]], rowvar=False)
    axes, variances = np.array(snapshot["components"][:3]), np.array(snapshot["explained_variance"][:3])
    errors = np.linalg.norm(axes @ correlation - variances[:, None] * axes, axis=1)
    assert snapshot["records"] == len(rows)
    assert 0 < errors.max() <= snapshot["error_bound"] < variances[0] / 4
