"""What all the estimators promise alike."""

import doctest
import subprocess
import sys
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from eigenstream import DriftMonitor, FeatureImportance, WeightedPCA
from tests.support.planted import grouped

MERGEABLE = [FeatureImportance, WeightedPCA]
# A weight says how much a row matters, not how often it occurred, so repeating rows changes their count.
WEIGHTS_ARE_NOT_COUNTS = {
    f"check_sample_weight_equivalence_on_{kind}_data": "weights are not counts" for kind in ("dense", "sparse")
}


@pytest.fixture
def X():
    return grouped(np.random.default_rng(0), 600, 12, groups=2, size=4)


def answer(estimator):
    return estimator.get_covariance() if isinstance(estimator, WeightedPCA) else estimator.feature_importances_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    ("estimator", "exceptions"),
    [
        (FeatureImportance(), None),
        (FeatureImportance(classic=True), None),
        (WeightedPCA(2), None),
        (WeightedPCA(), WEIGHTS_ARE_NOT_COUNTS),
        (DriftMonitor(), None),
    ],
    ids=str,
)
def test_scikit_learns_own_checks_pass(estimator, exceptions):
    results = check_estimator(estimator, expected_failed_checks=exceptions)
    assert sum(result["status"] == "passed" for result in results) > 35


@pytest.mark.parametrize("module", ["importance", "pca", "drift"])
def test_docstring_examples_hold(module):
    failed, attempted = doctest.testmod(import_module(f"eigenstream.estimators.{module}"))
    assert attempted
    assert not failed


def test_the_numerics_do_not_import_scikit_learn():
    modules = "eigenstream, eigenstream.answers.importance, eigenstream.answers.pca, eigenstream.drift"
    assert (
        subprocess.run([sys.executable, "-c", f"import sys, {modules}; exit('sklearn' in sys.modules)"]).returncode == 0
    )


def test_a_pipeline_carries_feature_names_through(X):
    frame = pd.DataFrame(X, columns=[f"c{j}" for j in range(12)])
    pipeline = clone(make_pipeline(FeatureImportance(n_selected=4), WeightedPCA(2)))
    out = pipeline.set_output(transform="pandas").fit_transform(frame)
    assert out.columns.tolist() == ["weightedpca0", "weightedpca1"]
    assert pipeline[1].feature_names_in_.tolist() == frame.columns[np.sort(pipeline[0].select(4))].tolist()
    with pytest.raises(ValueError, match="feature names"):
        pipeline[0].partial_fit(frame[frame.columns[::-1]])


@pytest.mark.parametrize("kind", MERGEABLE)
def test_single_rows_blocks_and_merges_agree_with_one_fit(kind, X):
    weights = np.random.default_rng(1).uniform(size=len(X))
    pieces = kind()
    for row in range(100):
        pieces.partial_fit(X[row : row + 1], sample_weight=weights[row])
    answer(pieces)
    pieces.merge(kind().fit(X[100:400], sample_weight=weights[100:400])).merge(kind())
    pieces.partial_fit(X[400:], sample_weight=weights[400:])
    assert pieces.n_samples_seen_ == len(X)
    assert_allclose(answer(pieces), answer(kind().fit(X, sample_weight=weights)), rtol=1e-9)


@pytest.mark.parametrize("estimator", [FeatureImportance(), FeatureImportance(classic=True), WeightedPCA()], ids=str)
def test_arguments_are_neither_changed_nor_kept(estimator, X):
    X[3, 3] = np.nan
    weights, original = np.ones(len(X)), X.copy()
    expected = answer(clone(estimator).fit(X))
    other = clone(estimator).fit(X, sample_weight=weights)
    merged = clone(estimator).merge(other)
    merged.partial_fit(X).merge(merged).transform(X)
    assert_array_equal(X, original)
    assert_array_equal(weights, 1)
    X[:], weights[:] = 0, 0
    assert merged.n_samples_seen_ == 4 * other.n_samples_seen_
    assert_allclose(answer(other), expected, rtol=1e-9)


@pytest.mark.parametrize("kind", MERGEABLE)
def test_adding_rows_decomposes_nothing(kind, X, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(np.linalg, "eigh")
        fitted = kind().fit(X).partial_fit(X).merge(kind().fit(X))
    assert fitted.n_components_ > 0


@pytest.mark.parametrize("kind", MERGEABLE)
@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (np.full((1, 12), np.inf), {}, "infinity"),
        (np.full((1, 12), -np.inf, np.float32), {}, "infinity"),
        (np.array([[np.nan] * 11 + [1e200]]), {}, "infinity"),
        (np.ones((1, 11)), {}, "11 features"),
        (np.ones(12), {}, "2D"),
        (np.ones((2, 12)), {"sample_weight": [1, -1]}, "negative"),
        (np.ones((2, 12)), {"sample_weight": [1, np.nan]}, "NaN"),
        (np.ones((2, 12)), {"sample_weight": [1]}, "shape"),
    ],
)
def test_bad_rows_are_refused_and_change_nothing(kind, X, rows, options, cause):
    fitted = kind().fit(X)
    with pytest.raises(ValueError, match=cause):
        fitted.partial_fit(rows, **options)
    assert_array_equal(answer(fitted), answer(kind().fit(X)))


@pytest.mark.parametrize(
    "estimator",
    [
        FeatureImportance(scaling="robust"),
        FeatureImportance(n_components=0),
        FeatureImportance(n_selected=0),
        WeightedPCA(n_components=13),
        WeightedPCA(n_components=1.5),
        WeightedPCA(n_components=5, sketch_size=4),
        DriftMonitor(half_life=-1),
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(estimator, X):
    with pytest.raises(ValueError, match=r"scaling|n_components|n_selected|half_life"):
        estimator.fit(X)
    with pytest.raises(NotFittedError):
        _ = estimator.n_samples_seen_


def test_estimators_that_disagree_do_not_merge(X):
    frame = pd.DataFrame(X).add_prefix("c")
    for other, cause in [
        (WeightedPCA().fit(X[:, 1:]), "11 features"),
        (WeightedPCA(scaling="standard").fit(X), "scaling"),
        (WeightedPCA(half_life=5).fit(X), "half_life"),
        (WeightedPCA().fit(frame[frame.columns[::-1]]), "names"),
    ]:
        with pytest.raises(ValueError, match=cause):
            WeightedPCA().fit(frame).merge(other)
    with pytest.raises(TypeError):
        WeightedPCA().fit(X).merge(FeatureImportance().fit(X))


def test_timestamps_come_with_every_call_or_with_none(X):
    timed = WeightedPCA(half_life=5).fit(X, timestamps=0)
    with pytest.raises(ValueError, match="timestamps"):
        timed.partial_fit(X)
    with pytest.raises(ValueError, match="timestamps"):
        timed.merge(WeightedPCA(half_life=5).fit(X))
