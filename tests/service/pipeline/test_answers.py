"""What can be dropped, and snapshots that score."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from eigenstream import WeightedPCA
from tests.support.pipeline import analyse
from tests.support.planted import grouped


def records(rows, names=None):
    return [dict(zip(names or [f"x{j}" for j in range(len(row))], row, strict=True)) for row in rows.tolist()]


def test_copies_and_sums_are_named_with_their_sources_and_picked_last():
    X = 50 + grouped(np.random.default_rng(0), 1000, 5, groups=1, size=3)
    X = np.column_stack([X, X[:, 0], (1.8 * X[:, 0] + 32).round(4), X[:, 3] + X[:, 4]])
    names = ["temp", "amps", "bar", "sent", "lost", "temp_copy", "temp_f", "total"]

    importance, _ = analyse(records(X, names))

    redundant = importance["redundant"]
    assert redundant.pop("temp_copy") == redundant.pop("temp_f") | {"r2": 1} == {"of": ["temp"], "r2": 1}
    assert [{name, *each["of"]} for name, each in redundant.items()] == [{"sent", "lost", "total"}]
    assert set(importance["selected_features"][5:]) == {"temp_copy", "temp_f", *redundant}
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    picks = [names.index(name) for name in importance["selected_features"]]
    kept = [(Z[:, picks[:k]] @ np.linalg.lstsq(Z[:, picks[:k]], Z)[0]).var(axis=0).mean() for k in range(1, 6)]
    assert_allclose(importance["selected_explained"][:5], kept, atol=1e-9)
    assert_allclose([importance["mean"], importance["std"]], [X.mean(axis=0), X.std(axis=0, ddof=1)])


@pytest.mark.parametrize(("width", "size"), [(2, 2), (5, 1), (5, 3), (10, 4), (30, 10)])
def test_a_snapshot_flags_a_wild_record_and_about_one_ordinary_one_in_a_hundred(width, size):
    X = 40 + 10 * grouped(np.random.default_rng(0), 21_500, width, groups=1, size=size)
    _, pca = analyse(records(X[:1500]))
    model = WeightedPCA.from_snapshot(pca)

    assert len(pca["components"]) == min(width, 10)
    assert (model.t2_limit_, model.q_limit_) == (pca["t2_limit"], pca["q_limit"])
    assert 0.003 < np.mean(model.t2(X[1500:]) > pca["t2_limit"]) < 0.02
    assert 0.003 < np.mean(model.q(X[1500:]) > pca["q_limit"]) < 0.03
    assert model.q(records(X[:1])[0] | {"x0": 900}) > 100 * pca["q_limit"]


def test_a_few_records_give_no_limits():
    _, pca = analyse(records(np.eye(3)))
    assert (pca["t2_limit"], pca["q_limit"], pca["n_significant"]) == (None, None, 0)
