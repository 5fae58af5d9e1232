"""Structure is claimed where it is plain, and not by chance."""

import numpy as np
import pytest
from scipy.signal import lfilter

from eigenstream import FeatureImportance
from tests.support.planted import grouped


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def claims(make, trials):
    return sum(FeatureImportance().fit(make()).status_ == "ok" for _ in range(trials))


def slow(rng, shape, autocorrelation):
    return lfilter([1], [1, -autocorrelation], rng.normal(size=shape), axis=0)


@pytest.mark.parametrize("shape", [(30, 2), (30, 8), (200, 30)])
def test_noise_claims_structure_in_at_most_one_stream_in_a_hundred(rng, shape):
    assert claims(lambda: rng.normal(size=shape), 200) <= 2


def test_plain_structure_in_thirty_rows_is_ok(rng):
    assert claims(lambda: grouped(rng, 30, 5, groups=1, size=4), 20) == 20


@pytest.mark.parametrize("shape", [(12, 2), (30, 2), (30, 20), (1000, 400)])
def test_one_pair_of_copies_is_structure_among_any_number_of_features(rng, shape):
    X = rng.normal(size=shape)
    X[:, 1] = 1.8 * X[:, 0] + 32
    fitted = FeatureImportance().fit(X)
    assert fitted.status_ == "ok"
    assert sorted(np.argsort(-fitted.feature_importances_)[:2]) == [0, 1]


def test_noise_that_is_missing_together_is_no_structure(rng):
    X = rng.normal(size=(3000, 40))
    X[150:, :20] = np.nan
    assert FeatureImportance().fit(X).status_ == "no_structure"


@pytest.mark.parametrize(("autocorrelation", "noise"), [(0.5, 0), (0.95, 0), (0.999, 0), (1, 0), (1, 3)])
def test_independent_slow_sensors_do_not_move_together(rng, autocorrelation, noise):
    shape = 2000, 8
    assert claims(lambda: slow(rng, shape, autocorrelation) + noise * rng.normal(size=shape), 20) <= 1


@pytest.mark.parametrize("autocorrelation", [0, 0.99])
def test_sensors_that_do_move_together_rank_above_random_walks(rng, autocorrelation):
    related = slow(rng, (5000, 1), autocorrelation) + 0.4 * slow(rng, (5000, 3), autocorrelation)
    fitted = FeatureImportance().fit(np.column_stack([related, slow(rng, (5000, 12), 1)]))
    assert fitted.feature_importances_[:3].sum() > 0.95


@pytest.mark.parametrize("n", [30, 180, 3000])
def test_sorting_a_file_by_class_changes_nothing(rng, n):
    X = rng.normal(size=(n, 6)) + 1.5 * rng.normal(size=(3, 6))[np.arange(n) * 3 // n]
    shuffled = FeatureImportance().fit(rng.permutation(X)).feature_importances_
    np.testing.assert_allclose(FeatureImportance().fit(X).feature_importances_, shuffled, rtol=1e-9)
