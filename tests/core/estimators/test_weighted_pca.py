import json
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from eigenstream import WeightedPCA
from tests.support.planted import grouped

REFERENCE = json.loads((Path(__file__).parent / "classic-vectors.json").read_text())["weighted_pca"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def X(rng):
    return rng.normal(size=(300, 6)) @ rng.normal(size=(6, 6)) + 5


def covariance(X, weights):
    return np.cov(X.T, aweights=weights, ddof=0) * len(X) / (len(X) - 1)


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("n_components", [None, 2, 0.9])
def test_equal_weights_match_scikit_learn(X, n_components, whiten):
    ours = WeightedPCA(n_components, whiten=whiten).fit(X, sample_weight=np.full(len(X), 0.37))
    theirs = PCA(n_components, whiten=whiten, svd_solver="full").fit(X)
    for name in ("n_components_", "mean_", "components_", "explained_variance_", "explained_variance_ratio_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-10)
    scores = ours.transform(X)
    assert_allclose(scores, theirs.transform(X), atol=1e-9)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-9)


def test_standard_scaling_matches_a_scaler_before_pca(X):
    ours = WeightedPCA(scaling="standard").fit(X)
    assert_allclose(ours.transform(X), PCA().fit_transform(StandardScaler().fit_transform(X)), atol=1e-9)
    assert_allclose(ours.inverse_transform(ours.transform(X)), X, atol=1e-9)


@pytest.mark.parametrize("sketch_size", [None, 5])
def test_no_scaling_decomposes_the_second_moment(X, sketch_size):
    pca = WeightedPCA(1, scaling="none", ddof=0, sketch_size=sketch_size).fit(X)
    assert not pca.mean_.any()
    exact = np.linalg.eigvalsh(X.T @ X / len(X))[-1]
    assert pca.explained_variance_[0] == pytest.approx(exact, abs=pca.error_bound_ + 1e-9)


@pytest.mark.parametrize("case", REFERENCE)
def test_weighted_results_match_the_reference(case):
    pca = WeightedPCA(case["components"]).fit(case["rows"], sample_weight=case["weights"])
    assert_allclose(pca.mean_, case["mean"], rtol=1e-10)
    assert_allclose(pca.get_covariance(), case["covariance"], rtol=1e-10)
    assert_allclose(pca.explained_variance_, case["explained_variance"], rtol=1e-10)
    assert_allclose(pca.explained_variance_ratio_, case["explained_variance_ratio"], rtol=1e-10)
    assert_allclose(np.abs(np.sum(pca.components_ * case["axes_as_rows_any_sign"], axis=1)), 1)


def test_two_points_far_from_the_origin_give_the_exact_axis():
    points = [[1e8 + 1, 1e8], [1e8, 1e8 + 1]]
    pca = WeightedPCA().fit(points)
    assert_allclose(pca.components_[0], np.array([1, -1]) / np.sqrt(2))
    assert_allclose(pca.explained_variance_, [1, 0], atol=1e-12)
    assert_allclose(pca.transform(points)[:, 0], np.array([1, -1]) / np.sqrt(2), rtol=1e-12)


def test_an_axis_keeps_its_sign_when_its_largest_loading_changes(rng):
    pca = WeightedPCA(1)
    before = pca.partial_fit(np.outer(rng.normal(size=50), [1, -1.01])).components_[0]
    after = pca.partial_fit(np.outer(rng.normal(size=500), [1.01, -1])).components_[0]
    assert np.abs(before).argmax() != np.abs(after).argmax()
    assert before @ after > 0.99


def test_a_tiny_column_loads_like_any_other_when_standardised():
    axis = WeightedPCA(1, scaling="standard").fit(np.outer([1, 2, 3], [1, 1e-12])).components_[0]
    assert_allclose(axis, np.sqrt(0.5))


def test_a_row_of_weight_zero_counts_for_nothing():
    pca = WeightedPCA().fit([[0, 0], [2, 2], [np.nan, 5]], sample_weight=[1, 1, 0])
    assert_allclose(pca.mean_, [1, 1])
    assert_allclose(pca.get_covariance(), 2)


@pytest.mark.parametrize("factor", [1, 0.25, 1e-200, 1e140])
def test_scaling_every_weight_changes_nothing(factor):
    pca = WeightedPCA().fit([[0], [4]], sample_weight=[3 * factor, factor])
    assert_allclose([pca.mean_[0], pca.explained_variance_[0]], [1, 6])


@pytest.mark.parametrize("unit", [1e-120, 1e140])
@pytest.mark.parametrize("sketch_size", [None, 4])
def test_extreme_units_give_the_same_axes(X, unit, sketch_size):
    plain, extreme = (WeightedPCA(2, sketch_size=sketch_size).fit(X * factor) for factor in (1, unit))
    assert_allclose(extreme.components_, plain.components_, atol=1e-9)
    assert_allclose(extreme.t2(X * unit), plain.t2(X), rtol=1e-8)


@pytest.mark.parametrize("sketch_size", [None, 3])
def test_axes_stay_orthonormal_where_the_data_spans_fewer(sketch_size):
    pca = WeightedPCA(3, sketch_size=sketch_size).fit([[0.1, 1, 2, 7, 7]])
    for rows in ([[0.1, 1, 2, 7, 7]], [[0.1, 2, 4, 7, 7]]):
        axes = pca.partial_fit(rows).components_
        assert_allclose(axes @ axes.T, np.eye(3), atol=1e-12)
    assert_allclose(pca.explained_variance_ratio_, [1, 0, 0], atol=1e-12)


def test_a_shrinking_sketch_is_within_its_bound(rng):
    X, weights = grouped(rng, 3000, 100), rng.exponential(size=3000)
    pca = WeightedPCA(3, sketch_size=10).fit(X, sample_weight=weights)
    lost = np.linalg.eigvalsh(covariance(X, weights) - pca.get_covariance())
    assert -1e-9 < lost[0] < lost[-1] <= pca.error_bound_ * (1 + 1e-9)


def test_a_half_life_equals_the_weights_written_out(rng, X):
    times, weights = rng.uniform(0, 100, len(X)), rng.uniform(1, 2, len(X))
    pca = WeightedPCA(half_life=30)
    for part in np.array_split(np.argsort(times + rng.normal(size=len(X)) * 20), 4):
        pca.merge(WeightedPCA(half_life=30).fit(X[part], sample_weight=weights[part], timestamps=times[part]))
    assert_allclose(pca.get_covariance(), covariance(X, weights * 2 ** (times / 30)), rtol=1e-10)


def test_datetimes_age_in_seconds(X):
    stamps = np.datetime64("2024-01-01T00:00:00.000") + np.arange(len(X)) * np.timedelta64(500, "ms")
    pca = WeightedPCA(half_life=30).fit(X, timestamps=stamps)
    assert_allclose(pca.get_covariance(), covariance(X, 2 ** (np.arange(len(X)) / 60)), rtol=1e-6)


def test_without_timestamps_age_is_counted_back_from_each_streams_last_row(X):
    pca = WeightedPCA(half_life=40).fit(X[:50]).merge(WeightedPCA(half_life=40).fit(X[50:290]))
    pca.partial_fit(X[290:])
    ages = np.concatenate([np.arange(50)[::-1] + 10, np.arange(240)[::-1] + 10, np.arange(10)[::-1]])
    assert_allclose(pca.get_covariance(), covariance(X, 2 ** (-ages / 40)), rtol=1e-10)


def test_few_very_wide_rows_are_exact_without_a_square_matrix(rng):
    X = rng.normal(size=(40, 20_000))
    WeightedPCA().fit(X[:3]).transform(X[:1])  # Compiles what is needed.
    tracemalloc.start()
    pca = WeightedPCA().fit(X[:25]).merge(WeightedPCA().fit(X[25:]))
    axes, peak = pca.components_, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    exact = PCA(svd_solver="full").fit(X)
    assert peak < 15 * X.nbytes
    assert (axes.shape, pca.error_bound_) == (X.shape, 0)
    assert_allclose(axes[:39], exact.components_[:39], atol=1e-9)
    assert_allclose(pca.explained_variance_, exact.explained_variance_, atol=1e-9)


def test_wide_rows_stay_exact_once_they_are_many(rng):
    X, weights = rng.normal(size=(700, 1030)), rng.uniform(size=700)
    pca = WeightedPCA()
    for part in np.array_split(np.arange(700), 3):
        pca.partial_fit(X[part], sample_weight=weights[part])
    assert_allclose(pca.get_covariance(), covariance(X, weights), atol=1e-12)


def test_t2_is_the_mahalanobis_distance_and_q_the_reconstruction_error(X):
    centred = X - X.mean(axis=0)
    distances = np.sum(centred @ np.linalg.inv(np.cov(X.T)) * centred, axis=1)
    assert_allclose(WeightedPCA().fit(X).t2(X), distances)
    pca = WeightedPCA(2).fit(X)
    errors = (X - pca.inverse_transform(pca.transform(X))) ** 2
    assert_allclose(pca.q_contributions(X), errors, atol=1e-9)
    assert_allclose(pca.q(X), errors.sum(axis=1))


def test_a_null_direction_is_skipped_by_t2_and_whitening_and_shows_in_q(rng):
    free = rng.normal(size=(200, 2))
    pca = WeightedPCA(whiten=True).fit(np.column_stack([free, free.sum(axis=1)]))
    off_the_plane = [pca.mean_ + np.array([1, 1, -1])]
    assert_allclose(pca.transform(off_the_plane), 0, atol=1e-9)
    assert_allclose([pca.t2(off_the_plane), pca.q(off_the_plane)], [[0], [3]], atol=1e-9)


def test_a_missing_value_projects_as_the_mean(X):
    pca = WeightedPCA(3).fit(X)
    gapped, filled = X.copy(), X.copy()
    gapped[::2, 1], filled[::2, 1] = np.nan, pca.mean_[1]
    assert_allclose(pca.transform(gapped), pca.transform(filled), atol=1e-12)


def test_lapack_failing_once_gives_the_same_answer(X, monkeypatch):
    expected, failures, eigh = WeightedPCA().fit(X).components_, [], np.linalg.eigh

    def fail_once(matrix):
        if not failures:
            failures.append(matrix)
            raise np.linalg.LinAlgError("did not converge")
        return eigh(matrix)

    monkeypatch.setattr(np.linalg, "eigh", fail_once)
    assert_allclose(WeightedPCA().fit(X).components_, expected, atol=1e-10)
    assert failures


def test_threads_that_make_the_first_call_at_once_all_get_the_right_answer(rng):
    X = grouped(rng, 600, 200)
    expected = WeightedPCA(5).fit(X).t2(X)
    with ThreadPoolExecutor(4) as pool:
        for _ in range(10):
            assert_allclose(list(pool.map(WeightedPCA(5).fit(X).t2, [X] * 4)), [expected] * 4)
