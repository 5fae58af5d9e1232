"""Synthetic rows whose structure is known."""

import numpy as np


def grouped(rng, n, m, groups=3, size=10, correlation=0.8):
    """(n, m) of unit variance. The first groups * size columns form correlated groups; the rest is noise."""
    rows = rng.normal(size=(n, m))
    shared = np.repeat(rng.normal(size=(n, groups)), size, axis=1)
    planted = slice(groups * size)
    rows[:, planted] = np.sqrt(1 - correlation) * rows[:, planted] + np.sqrt(correlation) * shared
    return rows


def in_wild_units(rng, rows):
    """The rows with each column in its own unit, from 1e-6 to 1e6, and with its own offset."""
    m = rows.shape[1]
    return (rows + rng.uniform(-100, 100, m)) * 10 ** rng.uniform(-6, 6, m)


def with_fault(rng, rows, fault, column):
    """Rows of unit variance with one column shifted by 3, stuck, or cut loose from the others."""
    rows = rows.copy()
    rows[:, column] = {"shift": rows[:, column] + 3, "stuck": 0.3, "loose": rng.normal(size=len(rows))}[fault]
    return rows


def top(scores, count):
    """The columns of the `count` highest scores, as a set."""
    return set(np.argsort(-scores)[:count].tolist())
