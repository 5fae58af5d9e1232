"""The vector test: the Mahalanobis distance of a record's levels and jumps, and the limit that a series sets it."""

from typing import Any

import numpy as np

from eigenstream._compiled.jit import ENTRY, INNER, kernel
from eigenstream.drift import layout as at
from eigenstream.drift import limits
from eigenstream.drift.layout import BINS, BLOCK, LANES, RANK
from eigenstream.drift.vectors import ceil, load, maximum, minimum, single, store, tile, total, where

_LOWEST_POWER = -8
_FIRST_BIN = (127 + _LOWEST_POWER) * 8
"""A score's bin is the exponent and first three fraction bits of its float32, less this."""


@kernel(**INNER)
def _compressed(value: Any) -> Any:
    return value / (1 + abs(value) * (1 / limits.COMPRESSION))


@kernel(**INNER)
def _projected(vector: Any, loadings: Any) -> tuple[Any, Any]:
    """vector @ loadings, whose `RANK` entries are two vectors. Four sums keep the multipliers busy."""
    a = b = c = d = single(0)
    for j in range(0, len(vector), 2):
        first, second = vector[np.uint64(j)], vector[np.uint64(j + 1)]
        a, b = a + first * load(loadings, j * RANK), b + first * load(loadings, j * RANK + LANES)
        c, d = c + second * load(loadings, (j + 1) * RANK), d + second * load(loadings, (j + 1) * RANK + LANES)
    return a + c, b + d


@kernel(**INNER)
def distance(features: Any, row: Any, vector: Any, precision: Any, loadings: Any) -> float:
    """Fill `vector` for the record in `row`, count that in the histograms, and give its squared distance."""
    diagonal = single(0)
    for index in range(len(row)):
        record, r, first = features[index], tile(row[index]), 2 * index * LANES
        f = tile(record)
        level, jump = _compressed(r.z * f.level_weight), _compressed(r.jump * f.jump_weight)
        store(vector, first, level)
        store(vector, first + LANES, jump)
        diagonal += load(precision, first) * level * level + load(precision, first + LANES) * jump * jump
        own_bin = minimum(maximum(ceil(2 * r.z) + (BINS // 2 - 1), 0), BINS - 1)
        own_bin = where((r.present > 0) & (f.level_weight > 0), own_bin, -1)
        for each in range(BINS):
            store(record.recent_bins, each * LANES, load(record.recent_bins, each * LANES) + (own_bin == each))
    low, high = _projected(vector, loadings)
    return float(total(diagonal - low * low - high * high))


@kernel(**INNER | {"forceinline": False})
def largest_part(vector: Any, precision: Any, loadings: Any) -> float:
    """The most that leaving out any one feature would take off the squared distance."""
    low, high = _projected(vector, loadings)
    most = 0.0
    for column in range(len(vector) // 2):
        drop, level = 0.0, column + column // LANES * LANES
        for j in (level, level + LANES):
            a, b = load(loadings, j * RANK), load(loadings, j * RANK + LANES)
            drop += (precision[j] * vector[j] - total(a * low + b * high)) ** 2 / (precision[j] - total(a * a + b * b))
        most = max(most, drop)
    return most


@kernel(**INNER)
def offer(stream: Any, features: Any, row: Any, vector: Any, sample: Any) -> None:
    """Keep a uniform sample of the latest vectors (Vitter's algorithm R, with a hash of the count for its dice)."""
    stream.offered += 1
    place = stream.sampled
    if place < len(sample):
        stream.sampled += 1
    else:
        dice = np.uint64(stream.offered) * np.uint64(0x9E3779B97F4A7C15)
        dice = (dice ^ (dice >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
        place = np.int64(dice >> np.uint64(40)) * min(stream.offered, limits.MEMORY) >> 24
    for index in range(2 * len(row) if place < len(sample) else 0):
        known = (tile(row[index // 2]).present > 0) & (tile(features[index // 2]).level_weight > 0)
        steps = load(vector, index * LANES) * at.SAMPLE_STEPS + (at.SAMPLE_ZERO + 0.5)
        store(sample, place * len(vector) + index * LANES, where(known, steps, at.NOT_SAMPLED))


@kernel(**INNER)
def count_score(s: Any, score: float) -> None:
    s.scores[min(max((np.float32(score).view(np.int32) >> 20) - _FIRST_BIN, 0), at.SCORE_BINS - 1)] += np.float32(1)
    s.scored += 1


@kernel(**ENTRY)
def score_limit(usual: float, scored: float, strictness: float) -> float:
    """The limit of the vector test. It is wider at first, since a high quantile of few scores is likely too low."""
    return strictness * limits.VECTOR_LIMIT * (1 + limits.ARMED / 2 / scored) * usual


@kernel(**INNER)
def set_score_limit(s: Any, fade: float, strictness: float) -> None:
    """Age the series' histogram of scores, and read the usual score off it."""
    # Early scores came from a poorer baseline, so a score's weight grows with the records before it.
    kept = max(fade, 1 - BLOCK / limits.LEAST_MEMORY) * (1 - BLOCK / min(s.scored + 2 * BLOCK, limits.MEMORY))
    counts, top = single(0), 0
    for first in range(0, at.SCORE_BINS, LANES):
        some = load(s.scores, first)
        some = where(some > 1e-6, some * kept, 0)
        store(s.scores, first, some)
        counts, top = counts + some, first + LANES - 1 if total(some) > 0 else top
    above = total(counts) * (1 - limits.USUAL_SHARE)
    while top > 0 and s.scores[top] <= above:
        above -= s.scores[top]
        top -= 1
    within = 1 - above / max(s.scores[top], 1e-9)
    s.usual_score = (1 << (top >> 3)) * 2.0**_LOWEST_POWER * (1 + ((top & 7) + within) / 8)
    s.score_limit = score_limit(s.usual_score, s.scored, strictness) if s.scored >= limits.ARMED else 0.0
