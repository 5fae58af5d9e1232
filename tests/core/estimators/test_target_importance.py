import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import check_estimator

from eigenstream import TargetImportance
from tests.support.planted import grouped, in_wild_units, top


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_same(model, expected, rtol=1e-9):
    assert model.r2_ == pytest.approx(expected.r2_, rel=rtol)
    assert_allclose(model.feature_importances_, expected.feature_importances_, rtol=rtol, atol=1e-12)
    assert_array_equal(model.select(5), expected.select(5))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_own_checks_pass():
    assert sum(result["status"] == "passed" for result in check_estimator(TargetImportance())) > 35


@pytest.mark.parametrize("kind", ["number", "class"])
def test_pieces_with_weights_gaps_and_a_half_life_agree_with_a_batch_ridge(rng, kind):
    n = 3000
    X = grouped(rng, n, 40) + np.linspace(0, 1, n)[:, None] * rng.normal(size=40)
    score = X[:, 0] - X[:, 35] + rng.normal(size=n)
    y = score + 1e6 if kind == "number" else np.digitize(score, [-1, 0, 3]).astype(float)
    X = in_wild_units(rng, X)
    X[:, :5][rng.random((n, 5)) < 0.2] = X[:1000, 35] = np.nan
    y[rng.random(n) < 0.3] = np.nan
    weights, times = rng.uniform(0, 2, n), np.arange(n) / 10
    model = TargetImportance(half_life=100)
    for piece in np.split(np.arange(n), [700, 1000, 2222]):
        model.merge(TargetImportance(half_life=100).fit(X[piece], y[piece], weights[piece], times[piece]))

    known = ~np.isnan(y)
    X, y, weights = X[known], y[known], (weights * 2 ** (times / 100))[known]
    mean = np.ma.average(np.ma.masked_invalid(X), axis=0, weights=weights).data
    centred = np.nan_to_num(X - mean)
    scale = np.sqrt(np.average(centred**2, axis=0, weights=weights))
    columns = y if kind == "number" else y[:, None] == np.array(model.labels_, float)
    batch = Ridge(model.alpha_ * weights.sum()).fit(centred / scale, columns, sample_weight=weights)
    assert model.kind_ == kind
    assert_allclose(model.coef_ * scale, batch.coef_, atol=1e-9)


@pytest.mark.parametrize("m", [12, 300])
def test_blocks_single_rows_and_saved_bytes_change_nothing(rng, m):
    X = grouped(rng, 1200, m, groups=1)
    y = np.where(X[:, 0] + X[:, 11] > rng.normal(size=1200), "yes", "no")
    model = TargetImportance(sketch_size=8)
    for piece in np.split(np.arange(1200), [1, 2, 3, 500, 501]):
        model.partial_fit(X[piece], y[piece]).select(1)
        model = TargetImportance.from_bytes(pickle.loads(pickle.dumps(model)).to_bytes())
    assert model.n_samples_seen_ == 1200
    assert_same(model, TargetImportance(sketch_size=8).fit(X, y))


@pytest.mark.parametrize(("n", "m"), [(30, 5), (40, 300), (100, 100), (200, 1500), (1000, 20)])
@pytest.mark.parametrize("kind", ["number", "classes", "rare flags"])
def test_a_random_target_gets_no_r2_and_no_importance(rng, n, m, kind):
    X = 1.0 * (rng.random((n, m)) < 0.02) if kind == "rare flags" else grouped(rng, n, m, groups=1, size=4)
    y = {"number": rng.lognormal(size=n), "classes": rng.integers(5, size=n), "rare flags": np.arange(n) % 29 == 0}
    model = TargetImportance().fit(X, y[kind])
    assert (model.status_, model.r2_) == ("no_structure", 0)
    assert not model.feature_importances_.any()
    assert len(model.select(5)) == 5


@pytest.mark.parametrize(("n", "m", "useful"), [(5000, 10, 3), (300, 800, 3), (1000, 2000, 4), (3000, 200, 200)])
def test_r2_is_what_new_records_would_show(rng, n, m, useful):
    X = rng.normal(size=(n, m))
    model = TargetImportance().fit(X, X[:, :useful].sum(axis=1) / np.sqrt(useful) + 0.5 * rng.normal(size=n))
    assert model.r2_ == pytest.approx(0.8, abs=0.05)
    assert model.feature_importances_[:useful].sum() > 0.9
    assert set(model.select(min(useful, 20))) <= set(range(useful))
    assert np.all(np.diff(model.selected_r2(10)) >= 0)


@pytest.mark.parametrize("sketch_size", [None, 16])
def test_copies_share_their_importance_and_are_picked_once(rng, sketch_size):
    X = grouped(rng, 4000, 300)
    X[:, 101], X[:, 102] = X[:, 100], 32 - 1.8 * X[:, 100]
    model = TargetImportance(sketch_size=sketch_size).fit(X, X[:, 100] + X[:, 200] + rng.normal(size=4000))
    assert_allclose(model.feature_importances_[[100, 101, 102, 200]], [1 / 6, 1 / 6, 1 / 6, 1 / 2], atol=0.03)
    assert sorted(model.select(2)) == [100, 200]
    assert not {101, 102} & set(model.select(50))
    assert model.r2_ == pytest.approx(2 / 3, abs=0.03)


def test_a_feature_that_predicts_and_moves_with_nothing_ranks_first(rng):
    X = grouped(rng, 2000, 40)
    model = TargetImportance().fit(X, X[:, 35] + 0.8 * X[:, 0] + rng.normal(size=2000))
    assert model.feature_importances_.argmax() == model.select(1)[0] == 35


def test_the_difference_of_two_near_copies_is_found(rng):
    X = rng.normal(size=(5000, 10))
    X[:, 1] = X[:, 0] + 0.08 * rng.normal(size=5000)
    model = TargetImportance().fit(X, X[:, 1] - X[:, 0] + 0.01 * rng.normal(size=5000))
    assert model.r2_ > 0.95
    assert sorted(model.select(2)) == [0, 1]


def test_a_thousand_classes(rng):
    y = rng.integers(1000, size=20_000)
    X = rng.normal(size=(20_000, 30))
    X[:, 10:14] += 2 * rng.normal(size=(1000, 4))[y]
    model = TargetImportance().fit(X, y)
    assert (model.kind_, len(model.labels_)) == ("class", 1000)
    assert top(model.feature_importances_, 4) == set(model.select(4)) == {10, 11, 12, 13}


def test_a_category_is_one_feature_and_gains_nothing_by_having_many_values(rng):
    n = 3000
    colour, size = rng.choice(["red", "green", "blue", None], n), rng.normal(size=n)
    y = np.sort(size + 2 * (colour == "green") + rng.normal(size=n), kind="stable")
    order = np.argsort(size + 2 * (colour == "green") + rng.normal(size=n))
    frame = pd.DataFrame(
        {
            "postcode": pd.Categorical(rng.integers(60, size=n)),
            "colour": colour[order],
            "serial": [f"s{row}" for row in range(n)],
            "size": size[order],
            "user_id": np.arange(n),
            "ts": 1.8e9 + np.arange(n),
        }
    )
    model = TargetImportance(n_selected=2).fit(frame, y)
    assert model.feature_importances_[[1, 3]].sum() > 0.95
    assert not model.feature_importances_[[2, 4, 5]].any()
    assert model.get_feature_names_out().tolist() == ["colour", "size"]
    assert model.transform(frame).shape == (n, 2)
    halves = TargetImportance().fit(frame[1::2], y[1::2]).merge(TargetImportance().fit(frame[::2], y[::2]))
    assert_same(halves, model)


def test_a_categorys_gaps_count_about_as_a_value_of_their_own_would(rng):
    frame = pd.DataFrame({"job": rng.choice(["a", "b", "?"], 5000, p=[0.45, 0.45, 0.1]), "x": rng.normal(size=5000)})
    y = frame["x"] + 3 * (frame["job"] == "?") + rng.normal(size=5000)
    named, gaps = TargetImportance().fit(frame, y), TargetImportance().fit(frame.replace("?", None), y)
    assert_allclose(gaps.feature_importances_, named.feature_importances_, atol=0.05)


def test_chunks_of_a_table_may_have_empty_columns_of_any_type_and_dates(rng):
    frame = pd.DataFrame({"kind": rng.choice(["a", "b"], 300), "x": rng.normal(size=300), "z": rng.normal(size=300)})
    y = frame["x"] + 2 * (frame["kind"] == "a") + rng.normal(size=300)
    frame.loc[:99, "kind"], frame.loc[100:199, "x"], frame["day"] = None, np.nan, pd.date_range("2020", periods=300)
    model = TargetImportance()
    for chunk in (frame[:100].assign(kind=np.nan), frame[100:200].assign(x=None), frame[200:]):
        model.partial_fit(chunk, y[chunk.index])
    assert_same(model, TargetImportance().fit(frame, y))
    assert sorted(model.select(2)) == [0, 1]
    with pytest.raises(ValueError, match="'x' holds text"):
        model.partial_fit(frame.assign(x="high"), y)


def test_markers_count_as_missing_in_the_features_and_in_the_target(rng):
    X = 20 + rng.normal(size=(3000, 4))
    y = X[:, 0] + X[:, 1] + rng.normal(size=3000)
    gaps = rng.random((2, 3000)) < 0.2

    def fitted(marker):
        rows = X.copy()
        rows[gaps[0], 0] = marker
        return TargetImportance().fit(rows, np.where(gaps[1], marker, y))

    assert_same(fitted(-999.0), fitted(np.nan))


def test_sparse_rows_give_what_dense_ones_do(rng):
    X = rng.poisson(0.05, size=(2000, 200)).astype(float)
    y = X[:, :3].sum(axis=1) + rng.normal(size=2000) / 4 > 0.5
    model = TargetImportance().fit(scipy.sparse.csr_matrix(X), y)
    assert set(model.select(3)) == {0, 1, 2}
    assert_same(model, TargetImportance().fit(X, y))


def test_the_ranking_follows_a_change_under_a_half_life(rng):
    X = rng.normal(size=(12_000, 6))
    y = np.where(np.arange(12_000) < 10_000, 100 + X[:, 0], X[:, 4]) + rng.normal(size=12_000)
    model = TargetImportance(half_life=80).fit(X, y)
    assert model.feature_importances_[4] > 0.9


@pytest.mark.parametrize(
    ("y", "kind"),
    [
        ([0, 1, 2.0], "class"),
        ([True, False, True], "class"),
        (["a", None, np.nan], "class"),
        ([0.5, 1, None], "number"),
    ],
)
def test_the_kind_of_target_is_read_as_scikit_learn_reads_it(y, kind):
    model = TargetImportance().fit(np.eye(3), y)
    assert (model.kind_, model.status_, model.r2_) == (kind, "warming_up", 0)


@pytest.mark.parametrize(
    ("first", "then", "cause"),
    [
        ([0.5, 1], ["a", "b"], "text"),
        ([0, 1], [0.5, 1], "kind="),
        ([0, 1], [1, np.inf], "infinity"),
        ([0, 1], [1], "1 values"),
    ],
)
def test_a_target_that_does_not_fit_is_refused(first, then, cause):
    model = TargetImportance().fit(np.eye(2), first)
    with pytest.raises(ValueError, match=cause):
        model.partial_fit(np.eye(2), then)
    assert model.n_samples_seen_ == 2


def test_whole_numbers_with_too_few_rows_each_to_be_classes_are_quantities(rng):
    X, y = load_diabetes(return_X_y=True)
    model = TargetImportance().fit(X, y)
    assert (model.kind_, model.r2_) == ("number", pytest.approx(0.49, abs=0.02))
    assert TargetImportance().fit(X, np.arange(442) // 2).kind_ == "class"
    assert TargetImportance().partial_fit(X, rng.integers(1000, size=442)).kind_ == "class"


def test_many_threads_may_read_one_model(rng):
    X = grouped(rng, 500, 60)
    y = X[:, 0] + X[:, 40] + rng.normal(size=500)
    model, expected = TargetImportance().fit(X, y), TargetImportance().fit(X, y).select(30)
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(model.select, [30] * 8)), [expected] * 8)
