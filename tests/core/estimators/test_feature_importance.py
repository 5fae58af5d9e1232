import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification

from eigenstream import FeatureImportance
from tests.support.planted import grouped, in_wild_units, top

CLASSIC = json.loads((Path(__file__).parent / "classic-vectors.json").read_text())["importance"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("m", [60, 768, 3000])
def test_planted_groups_in_wild_units_rank_first(rng, m):
    fitted = FeatureImportance().fit(in_wild_units(rng, grouped(rng, 6000, m)))
    assert top(fitted.feature_importances_, 30) == set(range(30))
    assert (fitted.status_, fitted.n_components_) == ("ok", 3)
    assert fitted.feature_importances_.sum() == pytest.approx(1)
    assert (fitted.error_bound_ > 0) == (m > 1024)


def test_relevant_columns_of_data_made_like_madelon_rank_first():
    X, _ = make_classification(
        2600, 500, n_informative=5, n_redundant=15, n_clusters_per_class=16, shuffle=False, random_state=0
    )
    assert top(FeatureImportance().fit(X).feature_importances_, 20) == set(range(20))


def test_units_and_offsets_change_neither_scores_nor_picks(rng):
    X = grouped(rng, 2000, 50)
    plain, wild = FeatureImportance().fit(X), FeatureImportance().fit(in_wild_units(rng, X))
    assert_allclose(wild.feature_importances_, plain.feature_importances_, rtol=1e-8)
    assert_array_equal(wild.select(20), plain.select(20))


@pytest.mark.parametrize("k", [3, 5, 20, 500])
def test_asking_for_too_many_components_changes_nothing(rng, k):
    X = grouped(rng, 2000, 100)
    assert_allclose(FeatureImportance(k).fit(X).feature_importances_, FeatureImportance().fit(X).feature_importances_)


def test_constants_counters_a_glitch_and_gaps_do_not_hide_the_groups(rng):
    X = grouped(rng, 6000, 60)
    X[:, :30][rng.random((6000, 30)) < 0.6] = np.nan
    X[:, 57], X[:, 58], X[:, 59] = 0.1, np.arange(6000), 1.7e9 + np.arange(6000) // 3
    X[3000, 30:57] = 1e9
    fitted = FeatureImportance().fit(X)
    assert top(fitted.feature_importances_, 30) == set(range(30))
    assert not fitted.feature_importances_[57:].any()
    assert fitted.counters_.tolist() == [58, 59]
    assert fitted.spikes_.tolist() == [0] * 30 + [1] * 27 + [0] * 3
    assert fitted.select(100)[-3:].tolist() == [57, 58, 59]


@pytest.mark.parametrize("kind", ["normal", "heavy", "flags"])
def test_noise_has_no_structure_and_equal_shares(rng, kind):
    shape = (3000, 80)
    X = {"normal": rng.normal(size=shape), "heavy": rng.standard_t(3, shape), "flags": rng.random(shape) < 0.01}
    fitted = FeatureImportance().fit(X[kind])
    assert fitted.status_ == "no_structure"
    assert_allclose(fitted.feature_importances_, 1 / 80)


def test_one_row_warms_up_and_ten_more_end_that(rng):
    fitted = FeatureImportance(2).partial_fit(rng.normal(size=(1, 4)))
    assert fitted.status_ == "warming_up"
    assert_allclose(fitted.feature_importances_, 0.25)
    fitted.partial_fit(rng.normal(size=(10, 4)))
    assert fitted.n_samples_seen_ == 11
    assert fitted.status_ != "warming_up"


@pytest.mark.parametrize("scaling", ["standard", "center", "none"])
@pytest.mark.parametrize("column", [0.1, np.nan])
def test_a_constant_or_empty_column_scores_zero(scaling, column):
    X = np.column_stack([np.full(10, column), np.arange(1, 11)])
    assert FeatureImportance(scaling=scaling).fit(X).feature_importances_.tolist() == [0, 1]


def test_a_single_one_after_999_zeros_gives_finite_scores():
    X = np.zeros((1000, 3))
    X[-1] = 1
    assert_allclose(FeatureImportance().fit(X).feature_importances_, 1 / 3)


def test_centring_alone_ranks_by_spread(rng):
    X = rng.normal(size=(2000, 10))
    X[:, 4] *= 10
    assert FeatureImportance(scaling="center").fit(X).feature_importances_.argmax() == 4


def test_weights_decide_which_structure_counts(rng):
    first = grouped(rng, 2000, 20, groups=1, size=5)
    X, weights = np.vstack([first, first[:, ::-1]]), np.repeat([1e-3, 1.0], 2000)
    assert top(FeatureImportance().fit(X, sample_weight=weights).feature_importances_, 5) == set(range(15, 20))


def test_the_ranking_follows_moved_structure_within_three_half_lives(rng):
    fitted = FeatureImportance(half_life=500).fit(grouped(rng, 20_000, 40, groups=1))
    fitted.partial_fit(grouped(rng, 1500, 40, groups=1)[:, ::-1])
    assert top(fitted.feature_importances_, 10) == set(range(30, 40))


def test_a_gap_of_thousands_of_half_lives_warms_up_again(rng):
    fitted = FeatureImportance(half_life=1).fit(grouped(rng, 500, 40), timestamps=0)
    fitted.partial_fit(grouped(rng, 3, 40), timestamps=5000)
    assert fitted.status_ == "warming_up"
    assert np.isfinite(fitted.feature_importances_).all()


@pytest.mark.parametrize("case", CLASSIC)
def test_classic_scores_match_the_reference_after_each_block(case):
    fitted = FeatureImportance(case["components"], case["sketch_size"], classic=True)
    blocks = np.split(np.array(case["rows"]), np.cumsum(case["block_sizes"])[:-1])
    for block, expected in zip(blocks, case["scores_after_each_block"], strict=True):
        assert_allclose(fitted.partial_fit(block).feature_importances_, expected, rtol=1e-8)


@pytest.mark.parametrize("k", [None, 4, 9])
def test_classic_survives_zero_blocks_short_blocks_and_k_at_or_past_the_sketch_size(rng, k):
    fitted = FeatureImportance(k, sketch_size=4, classic=True)
    assert not fitted.partial_fit(np.zeros((5, 16))).feature_importances_.any()
    for rows in [1, 2, 30, *[3] * 300]:
        scores = fitted.partial_fit(rng.normal(size=(rows, 16))).feature_importances_
        assert np.isfinite(scores).all()
        assert 0 < scores.max() < 100
    assert len(set(fitted.select(5))) == 5


def test_selection_takes_one_of_each_group_before_a_second(rng):
    X = grouped(rng, 3000, 80, groups=5, correlation=0.95)
    picks = FeatureImportance().fit(X).select(10)
    assert sorted(picks[:5] // 10) == sorted(picks[5:] // 10) == [0, 1, 2, 3, 4]


def test_of_exact_copies_the_first_is_picked_however_the_rows_are_split(rng):
    X = np.repeat(rng.normal(size=(999, 2)), [5, 3], axis=1) * rng.uniform(1, 9, 8)
    for pieces in (1, 2, 7):
        parts = [FeatureImportance().fit(piece) for piece in np.array_split(X, pieces)]
        merged = FeatureImportance()
        for part in parts:
            merged.merge(part)
        assert sorted(merged.select(2)) == [0, 5]


def test_a_shorter_selection_is_the_start_of_a_longer_one(rng):
    fitted = FeatureImportance().fit(grouped(rng, 1000, 40))
    assert sorted(fitted.select(1000)) == list(range(40))
    assert_array_equal(fitted.select(7), fitted.select(40)[:7])
    assert fitted.select(0).tolist() == []
