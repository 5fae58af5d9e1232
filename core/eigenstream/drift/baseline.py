"""What a stream looked like while it was quiet."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eigenstream.answers.spectrum import Mask, Spectrum
from eigenstream.arrays import Floats
from eigenstream.drift.totals import Frame, Part, Totals, measure
from eigenstream.summary.config import CHUNK_ROWS
from eigenstream.summary.summary import Summary

BASELINE_RECORDS = 512
_FEATURE_RECORDS = 200
_PARTITION_RECORDS = 16
_DIRECTIONS = 32


def length(summary: Summary) -> float:
    """A summary's records, but no more than 16 for each effective one."""
    return min(summary.weighted_records, 16 * summary.effective_records)


def established(parts: Mapping[int, Part]) -> list[int]:
    """The partitions that have shown enough records to be compared with themselves."""
    return sorted(key for key, part in parts.items() if part.summary.weighted_records >= _PARTITION_RECORDS)


@dataclass(frozen=True)
class Baseline(Frame):
    """Vectors are (m,). Everything is in terms of z, the features standardised by the baseline."""

    partitions: NDArray[np.int64]
    """(partitions,) those that are compared. Others join with the next baseline."""
    shares: Floats
    """(partitions,) of the weight."""
    effective: Floats
    """(partitions,) records."""
    levels: Floats
    """(3, partitions, m): each partition's observed share, mean z squared and mean squared residual."""
    constant: Mask
    slowness: Floats
    """The share of the variance inside partitions that shows only between chunks of successive records."""
    samples: Floats
    """How many independent values the baseline amounts to, given how alike successive ones are."""
    peak: Floats
    """The largest z squared."""
    move_rate: Floats
    """Changes of value per observed record; zero for a feature that is known to stand still at times."""


def take_baseline(merged: Summary, keep: Mask, parts: Mapping[int, Part]) -> tuple[Baseline, Totals]:
    """The stream so far as a baseline, with its totals as seen from itself."""
    presence = merged.observed / merged.total_weight
    known = keep & (presence * length(merged) >= _FEATURE_RECORDS)
    varying = known & ~merged.constant & (merged.m2 > 0)
    m2 = np.where(varying, merged.m2, merged.total_weight)
    inverse_scale = known / np.sqrt(m2 / merged.total_weight)

    spectrum = Spectrum(merged, varying & (presence >= 0.5), standardise=True)
    vectors = _directions(spectrum)
    directions = np.zeros((len(vectors), merged.n_features), dtype=np.float32)
    directions[:, spectrum.columns] = vectors

    partitions = established(parts)
    frame = Frame(np.where(known, merged.mean, 0.0), inverse_scale, directions)
    totals, levels = measure(frame, [parts[key] for key in partitions], merged)

    slowness, samples = _sluggishness(merged, parts.values())
    baseline = Baseline(
        **vars(frame),
        partitions=np.array(partitions, dtype=np.int64),
        shares=totals.weights / (totals.weights.sum() or 1.0),
        effective=totals.effective,
        levels=levels.astype(np.float32),
        constant=known & ~varying,
        slowness=slowness,
        samples=samples,
        peak=frame.peak_of(merged),
        move_rate=_move_rate(merged) * varying,
    )
    return baseline, totals


def _directions(spectrum: Spectrum) -> Floats:
    values, vectors, _ = spectrum.above_noise(_DIRECTIONS)
    if spectrum.summary.lossless or not len(values):
        return vectors
    # A sketch may drop a direction that is barely stronger than its weak ones, which would look like drift.
    weak = spectrum.leading(spectrum.sketch_size - spectrum.sketch_size // 4)[0][-1]
    return vectors[values > min(1.5 * max(weak, 1.0), 2 * spectrum.error_bound)]


def _sluggishness(merged: Summary, parts: Iterable[Part]) -> tuple[Floats, Floats]:
    """`slowness` and `samples`. Differences between partitions are in `levels`, and are not slow movement."""
    pooled = np.zeros(merged.n_features)
    for summary, positions in parts:
        pooled[positions] += summary.m2 * merged.discount(summary)

    def share(part: Floats, whole: Floats) -> Floats:
        ratio: Floats = np.divide(part, whole, out=np.ones_like(whole), where=whole > 0)
        return ratio

    autocorrelation = np.clip(1 - share(merged.steps, 2 * pooled), 0.0, 1 - 1e-9)
    run = (1 + autocorrelation) / (1 - autocorrelation)  # Records for each independent value.
    # A few chunks can understate the first; the second is what an autoregressive series would give.
    slowness = np.maximum(1 - share(merged.within, pooled), np.minimum(run / CHUNK_ROWS, 1.0))
    samples = merged.effective_records * merged.observed / merged.total_weight / run
    return slowness, np.maximum(samples, 1.0)


def _move_rate(summary: Summary) -> Floats:
    records = summary.weighted_records
    rate: Floats = summary.moves / np.maximum(records * summary.observed / summary.total_weight, 1.0)
    restless = summary.flat <= records / CHUNK_ROWS / 1000
    if summary.config.block_rows(summary.n_features) < CHUNK_ROWS:
        # Such blocks hold no whole chunk, so only a feature that always moves is known never to rest.
        restless &= rate > 0.99
    return rate * restless
