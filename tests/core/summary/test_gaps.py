"""With gaps, a lossless summary equals NumPy with mean imputation, however the records were cut and merged."""

from itertools import permutations

import numpy as np
import pytest

from eigenstream.summary.config import SummaryConfig
from eigenstream.summary.summary import Summary
from tests.support.planted import grouped, in_wild_units
from tests.support.summaries import assert_same_scatter, imputed_scatter, merged, summary_of


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_partitions_that_each_lack_a_feature_merge_alike_in_any_order(order):
    rows = np.random.default_rng(0).normal(size=(900, 2))
    rows[300:] += 10
    rows[300:600, 1] = rows[600:, 0] = np.nan
    parts = [
        summary_of(rows[:300]),
        summary_of(rows[300:600, :1]).reindexed([0], 2),
        summary_of(rows[600:, 1:]).reindexed([1], 2),
    ]
    gram = merged([parts[each] for each in order]).gram
    assert_same_scatter(gram, imputed_scatter(rows))
    assert gram[0, 1] / np.sqrt(gram[0, 0] * gram[1, 1]) == pytest.approx(0.48, abs=0.02)


@pytest.mark.parametrize("seed", range(16))
def test_any_gaps_weights_ages_blocks_and_column_orders_agree_with_numpy(seed):
    rng = np.random.default_rng(seed)
    n, m, half_life = 700, int(rng.choice([2, 7, 19, 70])), rng.choice([None, 40, 300])
    home, times = rng.integers(4, size=n), np.arange(float(n))
    rows = rng.normal(size=(n, m)) @ rng.normal(size=(m, m)) + 5 * rng.normal(size=(4, m))[home]
    rows = in_wild_units(rng, rows + np.outer(times / 100, rng.normal(size=m)))
    rows[rng.random((n, m)) < rng.choice([0, 0.02, 0.5, 0.95], m)] = np.nan
    rows[(rng.random((4, m)) < 0.2)[home]] = np.nan
    rows[: rng.integers(n), 0] = np.nan
    weights = rng.lognormal(size=n) * (rng.random(n) < 0.9)
    config = {"half_life": half_life, "spike_limit": 0, "block_size": int(rng.integers(1, 150))}
    parts = []
    for each in rng.permutation(4):
        own = home == each
        columns = rng.permutation(np.flatnonzero(~np.isnan(rows[own]).all(axis=0)))
        part = summary_of(rows[own][:, columns], weights[own], times[own], **config)
        parts.append(Summary.from_bytes(part.to_bytes(), part.config).reindexed(columns, m))
    aged = weights * 2 ** ((times - n + 1) / (half_life or np.inf))
    assert_same_scatter(merged(parts).gram, imputed_scatter(rows, aged))


def test_a_feature_that_is_zero_when_absent_pairs_exactly_with_one_that_has_gaps():
    rng = np.random.default_rng(1)
    rows = rng.normal(5, size=(400, 3))
    rows[::3, 0], rows[:200, 2] = np.nan, 0
    early = summary_of(rows[:200, :2], block_size=64).reindexed([0, 1], 3, zeros=np.array([False, False, True]))
    assert_same_scatter(merged([early, summary_of(rows[200:])]).gram, imputed_scatter(rows))


def test_a_narrow_shrinking_sketch_keeps_its_bound_with_gaps():
    rng = np.random.default_rng(2)
    rows = rng.normal(size=(900, 30)) + np.repeat(4 * rng.normal(size=(3, 30)), 300, axis=0)
    rows[:300, :10] = rows[600:, 20:] = np.nan
    whole = merged([summary_of(part, sketch_size=4) for part in np.split(rows, 3)])
    lost = imputed_scatter(rows) - whole.factor.T @ whole.factor
    assert np.linalg.eigvalsh(lost)[0] > -1e-8
    assert np.linalg.eigvalsh(np.diag(whole.error) - lost)[0] > -1e-8


def test_only_features_with_gaps_cost_anything_to_save():
    rows = np.random.default_rng(3).normal(size=(300, 100))
    plain = len(summary_of(rows).to_bytes())
    rows[5, 7] = np.nan
    assert len(summary_of(rows).to_bytes()) - plain < 2000
    assert len(Summary(SummaryConfig(), 100).to_bytes()) == plain


@pytest.mark.parametrize("half_life", [None, 500])
@pytest.mark.parametrize("gaps", ["at random", "by partition", "where a value is high"])
def test_the_bound_of_a_sketch_of_a_few_rows_covers_what_gaps_cost_it(gaps, half_life):
    rng = np.random.default_rng(4)
    rows, times = grouped(rng, 900, 300), np.arange(900.0)
    if gaps == "by partition":
        rows[300:] += 10
        rows[300:600, 150:] = rows[600:, :150] = np.nan
    else:
        rows += times[:, None] / 300
        rows[rng.random(rows.shape) < 0.2 if gaps == "at random" else rows > 2] = np.nan
    config = {"sketch_size": 16, "half_life": half_life, "block_size": 100}
    parts = [summary_of(rows[own], times=times[own], **config) for own in np.split(np.arange(900), 3)]
    expected = imputed_scatter(rows, 2 ** ((times - 899) / (half_life or np.inf)))
    for order in ([0, 1, 2], [1, 2, 0]):
        whole = merged([Summary.from_bytes(parts[each].to_bytes(), parts[0].config) for each in order])
        unit = np.sqrt(whole.error)
        share_of_bound = np.linalg.norm((expected - whole.factor.T @ whole.factor) / unit / unit[:, None], 2)
        assert 0.005 < share_of_bound <= 1
