"""Spectrum, ranking and axes as the service uses them: on a summary, with some columns left out."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

from eigenstream.answers.importance import rank
from eigenstream.answers.noise import noise_edge
from eigenstream.answers.pca import principal_axes
from eigenstream.answers.spectrum import Spectrum
from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.summary import Summary
from tests.support.planted import grouped

RECIPES = [SummaryConfig(), SummaryConfig(scaling="none"), SummaryConfig(sketch_size=4), SummaryConfig(classic=True)]


def spectrum_of(X, config, keep=None):
    summary = Summary(config, X.shape[1])
    summary.fold(X)
    return Spectrum(summary, np.ones(X.shape[1], bool) if keep is None else keep)


@pytest.mark.parametrize("config", RECIPES)
@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (1, 3), (600, 0), (600, 3)])
def test_empty_and_constant_summaries_give_finite_answers(config, shape):
    spectrum = spectrum_of(np.zeros(shape), config)
    ranking, axes = rank(spectrum), principal_axes(spectrum, 10)
    assert ranking.status == ("no_structure" if shape[0] > 9 else "warming_up")
    assert ranking.importance.tolist() == [1 / 3] * shape[1]
    assert ranking.select(2).tolist() == []
    assert_allclose(axes.components, np.eye(shape[1]))
    assert axes.explained_variance_ratio.tolist() == [0] * shape[1]


@pytest.mark.parametrize("scaling", ["standard", "center", "none"])
def test_a_column_left_out_is_as_if_it_had_never_been_there(scaling):
    X, config, keep = grouped(np.random.default_rng(0), 500, 40) + 1, SummaryConfig(scaling), np.arange(40) % 7 > 0
    masked, narrow = spectrum_of(X, config, keep), spectrum_of(X[:, keep], config)
    assert_allclose(rank(masked).importance, rank(narrow).importance, rtol=1e-9)
    assert_allclose(principal_axes(masked, 3).components, principal_axes(narrow, 3).components, atol=1e-9)


def test_the_default_score_is_the_ridge_solution_on_what_clears_the_floor():
    n, m = 2000, 40
    X = grouped(np.random.default_rng(0), n, m)
    z = (X - X.mean(axis=0)) / X.std(axis=0)
    values, vectors = np.linalg.eigh(z.T @ z / n)
    floor = noise_edge(spectrum_of(X, SummaryConfig())) + ((z**2).max(axis=0) - np.log(n)) / n @ vectors**2
    squares = np.maximum(values - floor, 0)
    scores = np.linalg.norm(vectors * np.sqrt(squares) / (squares + 8 * squares.max()), axis=1)
    assert_allclose(rank(spectrum_of(X, SummaryConfig())).importance, scores / scores.sum(), rtol=1e-9)


def test_classic_importance_is_the_raw_scores_scaled_to_one():
    ranking = rank(spectrum_of(grouped(np.random.default_rng(0), 500, 40), SummaryConfig(classic=True)))
    assert_allclose(ranking.importance, ranking.scores / ranking.scores.sum())
    assert (ranking.sketch_size, ranking.n_components) == (6, 5)


@pytest.mark.parametrize("sketch_size", [None, 4])
def test_finding_nothing_blames_the_sketch_only_if_it_lost_enough(sketch_size):
    summary = Summary(SummaryConfig(sketch_size=sketch_size), 300)
    for block in np.random.default_rng(0).normal(size=(30, 64, 300)):
        summary.fold(block)
    ranking = rank(Spectrum(summary, np.ones(300, bool)))
    assert (ranking.status, ranking.sketch_too_small) == ("no_structure", sketch_size is not None)


def test_axes_take_their_signs_from_earlier_ones_where_there_are_any():
    spectrum = spectrum_of(grouped(np.random.default_rng(0), 500, 40), SummaryConfig())
    axes = principal_axes(spectrum, 3).components
    assert_allclose(principal_axes(spectrum, 3, previous=-axes[:2]).components, axes * [[-1], [-1], [1]])


def test_a_spectrum_that_is_being_decomposed_gives_another_thread_the_same_answer():
    spectra = [spectrum_of(grouped(np.random.default_rng(0), 500, 200), SummaryConfig()) for _ in range(5)]
    with ThreadPoolExecutor(4) as pool:
        assert {len(values) for each in spectra for values, _ in pool.map(each.leading, [3] * 4)} == {3}
