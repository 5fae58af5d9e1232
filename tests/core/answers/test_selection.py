"""What to keep and what can be dropped."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from eigenstream import FeatureImportance
from eigenstream.answers.covariance import Covariance
from eigenstream.answers.spectrum import Spectrum
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.summary import Summary
from eigenstream.target.categories import categories_of
from tests.support.planted import grouped


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("sketch_size", [None, 12])
def test_a_copy_is_never_picked_while_other_features_are_left(rng, sketch_size):
    X = grouped(rng, 2000, 300)
    X[:, 298], X[:, 299] = 32 + 1.8 * X[:, 0], -X[:, 100]
    fitted = FeatureImportance(sketch_size=sketch_size).fit(X)
    assert sorted(fitted.select(300)[-2:]) == [298, 299]
    assert {column: each.of for column, each in fitted.redundant_.items()} == {298: [0], 299: [100]}


def test_among_many_copies_the_picks_keep_what_a_greedy_search_keeps(rng):
    X = grouped(rng, 2000, 19, groups=1, size=10, correlation=0.999)
    X[:, 16:] += 5 * X[:, 13:16]
    fitted, correlation = FeatureImportance().fit(X), np.corrcoef(X.T)

    def kept(picks):
        return (
            np.trace(correlation[:, picks] @ np.linalg.pinv(correlation[np.ix_(picks, picks)]) @ correlation[picks])
            / 19
        )

    greedy = []
    for _ in range(8):
        greedy.append(max(range(19), key=lambda column: kept([*greedy, column])))
    assert_allclose(fitted.selected_explained(8), [kept(greedy[:count]) for count in range(1, 9)], atol=1e-4)


@pytest.mark.parametrize("shape", [(12, 200), (40, 300), (200, 400)])
def test_with_more_features_than_records_only_a_true_copy_is_redundant(rng, shape):
    X = rng.normal(size=shape)
    X[:, -1] = X[:, -2]
    assert list(FeatureImportance().fit(X).redundant_) == [shape[1] - 1]


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_on_word_counts_the_topics_words_come_before_the_rarest(rng, form):
    rates = np.tile(0.5 / np.arange(1, 401), (1000, 1))
    rates[:500, 20:25] += 0.6
    rates[500:, 25:30] += 0.6
    X = np.column_stack([rng.poisson(rates), np.kron(np.eye(1000, 5), np.ones(20))])
    fitted = FeatureImportance().fit(form(X))
    assert set(fitted.select(13)) >= set(range(20, 30))
    assert fitted.feature_importances_[400:].max() < fitted.feature_importances_[20:30].min()


def test_a_sketched_covariance_is_one_matrix_and_exact_within_a_category(rng):
    X = np.column_stack([grouped(rng, 500, 20, groups=1), np.eye(4)[rng.integers(4, size=500)]])
    X[:, 19] = -X[:, 18]
    summary, names = Summary(SummaryConfig(sketch_size=6), 24), [str(column) for column in range(24)]
    summary.fold(X)
    categories = categories_of(names, summary.mean, dict.fromkeys(names[20:], "kind"))
    spectrum = Spectrum(summary, np.ones(24, bool), categories=categories)
    covariance, weights = Covariance.of(spectrum), rng.random(24)
    matrix = covariance.rows(np.arange(24))
    assert_allclose(covariance.times(weights), matrix @ weights)
    assert_allclose(covariance.squares(weights), matrix**2 @ weights)
    assert_allclose(matrix[18:20, 18:20], [[1, -1], [-1, 1]])
    assert_allclose(matrix[20:, 20:], np.cov((X / spectrum.scale)[:, 20:].T, ddof=0), atol=1e-9)
