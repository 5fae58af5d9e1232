"""The sketch beside exact linear algebra, on seeded streams chosen to be hard for it."""

import doctest
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from eigenstream import FrequentDirections
from eigenstream.sketch import frequent_directions


def noise(rng, m, n):
    return rng.normal(size=(m, n))


def low_rank(rng, m, n):
    return rng.normal(size=(m, 5)) @ rng.normal(size=(5, n)) + 0.1 * noise(rng, m, n)


def drifting(rng, m, n):
    return np.hstack([low_rank(rng, m, n // 4) * scale for scale in (1, 0.3, 3, 1)])


def sorted_by_size(rng, m, n):
    columns = low_rank(rng, m, n) * rng.lognormal(sigma=2, size=n)
    return columns[:, np.argsort(-np.linalg.norm(columns, axis=0))]


def wild_units(rng, m, n):
    return low_rank(rng, m, n) * 10 ** rng.uniform(-8, 8, (m, 1))


def weak_but_lasting(rng, m, n):
    """Strong directions first, then one that is weaker than each step's loss and in the end the strongest."""
    columns = np.zeros((m, n))
    columns[:20, :20] = 10 * np.eye(20)
    columns[-1, 20:] = rng.choice([-0.7, 0.7], n - 20)
    return columns + 0.01 * noise(rng, m, n)


def repeated(rng, m, n):
    return np.eye(m)[:, rng.integers(12, size=n)]


STREAMS = [noise, low_rank, drifting, sorted_by_size, wild_units, weak_but_lasting, repeated]


def sketch_of(Y, size, cuts=(), **options):
    fd = FrequentDirections(len(Y), size, **options)
    for block in np.split(Y, cuts, axis=1):
        fd.update(block)
    return fd


def assert_bounds_hold(fd, Y, size):
    gram = Y @ Y.T
    lost, exact = np.linalg.eigvalsh(gram - fd.sketch @ fd.sketch.T), np.linalg.eigvalsh(gram)[::-1]
    rounding = 1e-11 * exact[0]
    assert lost[0] >= -rounding
    assert lost[-1] <= fd.error_bound + rounding
    assert fd.error_bound <= min(exact[k:].sum() / (size + 1 - k) for k in range(size + 1)) + rounding


@pytest.mark.parametrize("m", [40, 300])
@pytest.mark.parametrize("stream", STREAMS)
def test_the_bound_is_true_and_as_small_as_promised_before_and_after_merging(stream, m):
    rng = np.random.default_rng(m)
    Y = stream(rng, m, 2400)
    assert_bounds_hold(sketch_of(Y, 8), Y, 8)
    parts = np.split(Y, np.sort(rng.integers(2400, size=3)), axis=1)
    merged = sketch_of(parts[0], 8)
    for part, size in zip(parts[1:], (8, 12, 8), strict=True):
        merged.merge(sketch_of(part, size))
    assert merged.sketch.shape == (m, 12)
    assert merged.n_samples_seen == 2400
    assert_bounds_hold(merged, Y, 8)


@pytest.mark.parametrize("stream", STREAMS)
def test_the_classic_shrink_keeps_its_own_bound(stream):
    Y = stream(np.random.default_rng(1), 40, 600)
    assert_bounds_hold(sketch_of(Y, 8, range(3, 600, 50), classic=True), Y, 7)


@pytest.mark.parametrize("m", [1, 7, 8, 9, 129, 200, 211])
def test_a_sketch_as_large_as_the_features_loses_nothing_even_of_a_tiny_feature(m):
    Y = wild_units(np.random.default_rng(m), m, 500)
    fd, length = sketch_of(Y, None), np.linalg.norm(Y, axis=1, keepdims=True)
    assert fd.error_bound == 0
    np.testing.assert_allclose((fd.sketch / length) @ (fd.sketch / length).T, (Y / length) @ (Y / length).T, atol=1e-12)


@pytest.mark.parametrize("lossless_first", [True, False])
def test_a_lossless_and_a_shrinking_sketch_merge_either_way(lossless_first):
    Y = low_rank(np.random.default_rng(2), 300, 1200)
    ours, theirs = (sketch_of(Y[:, :600], None), sketch_of(Y[:, 600:], 8))[:: 1 if lossless_first else -1]
    ours.merge(theirs)
    assert ours.sketch_size == 300
    assert_bounds_hold(ours, Y, 8)


@pytest.mark.parametrize("m", [40, 300])
def test_neither_the_split_into_calls_nor_reading_in_between_changes_a_bit(m):
    rng = np.random.default_rng(3)
    Y = drifting(rng, m, 4000)
    fd = FrequentDirections(m, 8)
    for block in np.split(Y, np.sort(rng.integers(4000, size=30)), axis=1):
        fd.update(block)
        assert fd.error_bound >= 0
    np.testing.assert_array_equal(fd.sketch, sketch_of(Y, 8).sketch)


def test_a_weight_counts_as_that_many_copies():
    rng = np.random.default_rng(4)
    Y, weights = noise(rng, 6, 50), rng.integers(4, size=50)
    fd = FrequentDirections(6)
    fd.update(Y, weights)
    copies = np.repeat(Y, weights, axis=1)
    np.testing.assert_allclose(fd.sketch @ fd.sketch.T, copies @ copies.T, atol=1e-10)


@pytest.mark.parametrize("m", [5, 300])
def test_empty_zero_and_single_columns_give_finite_sketches(m):
    fd = FrequentDirections(m, 3)
    assert not fd.sketch.any()
    for columns in (np.empty((m, 0)), np.zeros((m, 999)), np.ones(m)):
        fd.update(columns)
    np.testing.assert_allclose(fd.sketch @ fd.sketch.T, np.ones((m, m)), atol=1e-12)


@pytest.mark.parametrize(
    ("Yt", "weights", "cause"),
    [
        (np.ones((4, 3)), None, r"shape \(3, n\)"),
        (np.full((3, 2), np.nan), None, "NaN or infinity"),
        (np.full((3, 2), 1e200), None, "overflow"),
        (np.ma.masked_equal(np.eye(3), 0), None, "masked"),
        (np.ones((3, 2)) * 1j, None, "real"),
        (np.ones((3, 2)), [1, -1], "not negative"),
        (np.ones((3, 2)), [1], r"shape \(2,\)"),
    ],
)
def test_a_refused_call_names_its_cause_and_changes_nothing(Yt, weights, cause):
    fd = sketch_of(np.eye(3), 2)
    before = fd.sketch
    with pytest.raises(ValueError, match=cause):
        fd.update(Yt, weights)
    np.testing.assert_array_equal(fd.sketch, before)
    assert fd.n_samples_seen == 3


@pytest.mark.parametrize("m", [40, 300])
def test_arguments_are_neither_changed_nor_kept(m):
    Y = noise(np.random.default_rng(5), m, 5000)
    given = Y.copy(order="F")
    ours, theirs = sketch_of(given, 8), sketch_of(given, 8)
    np.testing.assert_array_equal(given, Y)
    given[:] = 0
    ours.merge(theirs)
    ours.update(Y)
    np.testing.assert_array_equal(theirs.sketch, sketch_of(Y, 8).sketch)


@pytest.mark.parametrize("m", [40, 300])
def test_memory_does_not_grow_with_the_stream(m):
    fd, block = FrequentDirections(m, 8), noise(np.random.default_rng(6), m, 1000)

    def held_after(updates):
        for _ in range(updates):
            fd.update(block)
        return tracemalloc.get_traced_memory()[0]

    held_after(10)
    tracemalloc.start()
    try:
        early, late = held_after(5), held_after(50)
    finally:
        tracemalloc.stop()
    assert late < early + 50_000


@pytest.mark.parametrize(("m", "size", "classic"), [(9, None, False), (40, 8, False), (300, 8, False), (40, 8, True)])
def test_a_sketch_from_bytes_goes_on_as_the_original_would(m, size, classic):
    Y = low_rank(np.random.default_rng(7), m, 1000)
    fd = sketch_of(Y, size, classic=classic)
    restored = FrequentDirections.from_bytes(fd.to_bytes())
    for each in (fd, restored):
        each.update(Y[:, :700])
    assert restored.to_bytes() == fd.to_bytes()
    np.testing.assert_array_equal(restored.sketch, fd.sketch)
    with pytest.raises(ValueError, match="damaged"):
        FrequentDirections.from_bytes(fd.to_bytes()[:-1])


@pytest.mark.parametrize("m", [40, 1030])
def test_sparse_columns_give_the_sketch_of_the_dense_ones(m):
    rng = np.random.default_rng(8)
    Y, weights = rng.poisson(0.3 / np.arange(1, m + 1)[:, None] ** 0.7, (m, 2500)), rng.choice([1, 4], 2500)
    fd = FrequentDirections(m, 8)
    fd.update(sparse.csr_matrix(Y), weights)
    np.testing.assert_array_equal(fd.sketch, sketch_of(Y * np.sqrt(weights), 8).sketch)
    assert_bounds_hold(fd, Y * np.sqrt(weights), 8)


def test_the_docstring_example_holds():
    outcome = doctest.testmod(frequent_directions)
    assert (outcome.failed, outcome.attempted > 0) == (0, True)
