"""What every estimator takes, how it is saved, and that threads may read it."""

import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from eigenstream import FeatureImportance, WeightedPCA
from eigenstream.estimators.inputs import split_frame
from tests.support.planted import grouped

ESTIMATORS = [
    FeatureImportance(n_selected=4),
    FeatureImportance(classic=True),
    FeatureImportance(sketch_size=np.int64(4), half_life=200),
    WeightedPCA(3, whiten=True),
]


@pytest.fixture
def X():
    return grouped(np.random.default_rng(0), 600, 12, groups=2, size=4)


def answer(estimator):
    return estimator.get_covariance() if isinstance(estimator, WeightedPCA) else estimator.feature_importances_


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_a_masked_value_is_missing(estimator, X):
    masked, gaps = np.ma.masked_greater(X, 1), np.where(X > 1, np.nan, X)
    fitted, expected = clone(estimator).fit(masked).partial_fit(masked), clone(estimator).fit(gaps).partial_fit(gaps)
    assert_array_equal(answer(fitted), answer(expected))
    assert_array_equal(np.ma.filled(fitted.transform(masked), np.nan), expected.transform(gaps))
    with pytest.raises(ValueError, match="sample_weight"):
        fitted.partial_fit(X, sample_weight=np.ma.masked_equal(np.arange(600), 3))


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_sparse_rows_give_what_dense_ones_give(estimator, kind, X):
    X[X < 1] = 0
    fitted, expected = clone(estimator).fit(kind(X)).partial_fit(kind(X)), clone(estimator).fit(X).partial_fit(X)
    assert_allclose(answer(fitted), answer(expected), rtol=1e-12)
    out = fitted.transform(kind(X))
    assert_allclose(out.toarray() if sparse.issparse(out) else out, expected.transform(X), atol=1e-12)
    with pytest.raises(ValueError, match="infinity"):
        fitted.partial_fit(kind(np.full((1, 12), np.inf)))


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_an_estimator_from_bytes_goes_on_as_the_original_would(estimator, X):
    X[::7, 2], X[5, 3] = np.nan, -999
    frame = pd.DataFrame(X).add_prefix("é")
    fitted = clone(estimator).fit(frame, sample_weight=np.arange(600) % 3)
    restored = type(estimator).from_bytes(fitted.to_bytes())
    assert restored.get_params() == fitted.get_params()
    assert_array_equal(restored.transform(frame), fitted.transform(frame))
    for each in (fitted, restored):
        each.partial_fit(frame[:100])
    assert restored.to_bytes() == fitted.to_bytes()
    for twin in (restored, copy.deepcopy(fitted), pickle.loads(pickle.dumps(fitted))):
        assert_array_equal(answer(twin), answer(fitted))


def test_few_wide_rows_are_saved_as_they_are():
    X = np.random.default_rng(1).normal(size=(20, 1100))
    data = WeightedPCA(2).fit(X).to_bytes()
    assert len(data) < 2 * X.nbytes
    assert_allclose(WeightedPCA.from_bytes(data).components_, WeightedPCA(2).fit(X).components_)


def test_axes_keep_their_signs_through_bytes(X):
    fitted = WeightedPCA(12).fit(X[:30])
    fitted.transform(X)
    fitted.partial_fit(X[30:])
    assert_array_equal(WeightedPCA.from_bytes(fitted.to_bytes()).components_, fitted.components_)


def test_bytes_that_are_unfitted_damaged_or_of_another_kind(X):
    unfitted = FeatureImportance.from_bytes(FeatureImportance(3).to_bytes())
    assert unfitted.n_components == 3
    with pytest.raises(NotFittedError):
        unfitted.select(1)
    data = WeightedPCA().fit(X).to_bytes()
    with pytest.raises(ValueError, match="a saved WeightedPCA, not a saved FeatureImportance"):
        FeatureImportance.from_bytes(data)
    with pytest.raises(ValueError, match="damaged"):
        WeightedPCA.from_bytes(data[:-9])


@pytest.mark.parametrize(
    ("estimator", "read"),
    [
        (WeightedPCA(5), lambda fitted, X: fitted.t2(X)),
        (WeightedPCA(5, sketch_size=8), lambda fitted, X: fitted.q(X) + fitted.q_limit_),
        (FeatureImportance(), lambda fitted, X: np.append(fitted.feature_importances_, fitted.select(30))),
    ],
    ids=["t2", "q", "select"],
)
def test_threads_that_make_the_first_reading_at_once_all_get_the_right_one(estimator, read):
    X = grouped(np.random.default_rng(2), 500, 150)
    expected, together = read(clone(estimator).fit(X), X), threading.Barrier(4)

    def race(fitted):
        together.wait()
        return read(fitted, X)

    with ThreadPoolExecutor(4) as pool:
        for _ in range(10):
            for result in pool.map(race, [clone(estimator).fit(X)] * 4):
                assert_allclose(result, expected, rtol=1e-9)


def test_a_frame_is_split_into_numbers_and_categories():
    frame = pd.DataFrame({"a": [1.5, 2, 3], "b": ["x", None, "y"], "c": pd.Categorical([7, 7, 8]), "d": [True] * 3})
    numbers, categories = split_frame(frame)
    assert numbers.columns.tolist() == ["a", "d"]
    found = {name: (codes.tolist(), vocabulary) for name, (codes, vocabulary) in categories.items()}
    assert found == {"b": ([0, -1, 1], ["x", "y"]), "c": ([0, 0, 1], ["7", "8"])}
