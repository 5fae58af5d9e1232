"""How features move together. All series share this, since it is the one thing that costs more than its width."""

from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from eigenstream.drift.layout import LANES, NOT_SAMPLED, RANK, SAMPLE_STEPS, SAMPLE_ZERO, padded
from eigenstream.drift.limits import RIDGE
from eigenstream.linalg import leading_eigenpairs

Singles = NDArray[np.float32]

LEAST_SAMPLE = 48
"""The fewest vectors that a model is fitted to, and the fewest values of a feature that count."""
_SAMPLE_VALUES, _FEWEST_ROWS, _MOST_ROWS = 1 << 19, 128, 4096
"""A sample has this many values, within these numbers of rows. Past the most, the ridge outweighs its error."""
_PARTNER_GROUP = 1024
"""Partners are sought among this many neighbouring columns, so that the search grows no faster than the width."""
_LEAST_GAIN = 0.3
"""A partner must explain this share of what is left. Chance gives less, even as the best of a group."""
_LEAST_SUPPORT = 16
"""A feature gets partners only if its energy is spread over as many records as this."""


class Relations:
    """A factor model of the records' vectors, and for each feature the two others that best predict it.

    A vector has 2m entries: for each tile, its levels and then its jumps.

    Attributes:
        precision, loadings: (2m,) and (2m, RANK). The inverse covariance is diag(precision) - loadings loadings'.
        partners, slopes: (2, m). A feature without partners has slopes of 0.
        sample: (rows, 2m), the vectors that the next fit will see.
    """

    def __init__(self) -> None:
        self.precision: Singles = np.zeros(0, np.float32)
        self.loadings: Singles = np.zeros((0, RANK), np.float32)
        self.partners = np.zeros((2, 0), np.uint32)
        self.slopes: Singles = np.zeros((2, 0), np.float32)
        self.sample = np.zeros((_FEWEST_ROWS, 0), np.uint8)

    def arrays(self) -> tuple[NDArray[Any], ...]:
        return self.precision, self.loadings, self.partners, self.slopes, self.sample

    def widen(self, tiles: int) -> None:
        width = tiles * LANES
        self.precision = np.pad(self.precision, (0, 2 * width - len(self.precision)), constant_values=1 / (1 + RIDGE))
        self.partners, self.slopes = padded(self.partners, (2, width)), padded(self.slopes, (2, width))
        self.loadings = padded(self.loadings, (2 * width, RANK))
        self.sample = padded(self.sample, (len(self.sample), 2 * width))

    def make_room(self, width: int, due: int) -> int:
        """Size the sample for `width` features and at most `due` vectors. Gives its rows."""
        rows = min(max(min(_SAMPLE_VALUES // (2 * max(width, 1)), due), _FEWEST_ROWS), _MOST_ROWS)
        if rows != len(self.sample):
            self.sample = padded(self.sample[:rows], (rows, self.sample.shape[1]))
        return rows

    def fit(self, rows: int, rank: int) -> NDArray[np.intp]:
        """Fit the first `rows` of the sample. Gives the columns whose partners have changed."""
        known = self.sample[:rows] != NOT_SAMPLED
        counts = known.sum(axis=0)
        live = np.flatnonzero(counts >= LEAST_SAMPLE)
        if not len(live):
            return live
        vectors = (self.sample[:rows].take(live, axis=1) - np.float32(SAMPLE_ZERO)) / np.float32(SAMPLE_STEPS)
        vectors *= known.take(live, axis=1)
        factors = _factors(vectors, rank)
        explained = np.einsum("jk,jk->j", factors, factors)
        variance = np.einsum("ij,ij->j", vectors, vectors) / counts[live]
        precision = 1 / (np.maximum(variance - explained, 0.0) + RIDGE)
        # Woodbury's identity inverts a diagonal plus a low rank.
        scaled = factors * precision[:, None]
        root = scipy.linalg.cholesky(np.eye(factors.shape[1]) + factors.T @ scaled, lower=True)
        self.precision[:], self.loadings[:] = 1 / (1 + RIDGE), 0.0
        self.precision[live] = precision
        self.loadings[live, : factors.shape[1]] = scipy.linalg.solve_triangular(root, scaled.T, lower=True).T

        is_level = live // LANES % 2 == 0
        columns, levels = live[is_level] // (2 * LANES) * LANES + live[is_level] % LANES, vectors[:, is_level]
        groups = [slice(first, first + _PARTNER_GROUP) for first in range(0, len(columns), _PARTNER_GROUP)]
        return np.concatenate([self._choose_partners(columns[group], levels[:, group]) for group in groups])

    def culprits(self, vector: Singles, usual: float, most: int) -> list[int]:
        """The fewest columns, chosen greedily, that must be set aside to bring a vector's score down to `usual`."""
        vector, found = vector.copy(), dict[int, None]()
        own = self.precision - np.einsum("jk,jk->j", self.loadings, self.loadings)
        for _ in range(2 * most):
            pull = self.precision * vector - self.loadings @ (vector @ self.loadings)
            if found and pull @ vector <= usual:
                break
            worst = int(np.argmax(pull * pull / own * (vector != 0)))
            vector[worst] -= pull[worst] / own[worst]
            found[worst // (2 * LANES) * LANES + worst % LANES] = None
        return list(found)[:most]

    def _choose_partners(self, columns: NDArray[np.intp], levels: Singles) -> NDArray[np.intp]:
        """Two steps of forward selection for every column at once."""
        gram = levels.T @ levels
        # The trace of ridge keeps constants and exact copies from dividing by zero.
        energy = gram.diagonal() + np.float32(1e-3 * len(levels))
        np.fill_diagonal(gram, 0.0)
        a = np.argmax(gram * gram / energy, axis=1)
        slope_a = gram[np.arange(len(a)), a] / energy[a]
        left = energy - slope_a**2 * energy[a]
        # Two rare flags can agree on all of their few events by chance.
        squares = levels * levels
        supported = energy * energy > _LEAST_SUPPORT * np.einsum("ij,ij->j", squares, squares)
        (rows,) = np.nonzero((left < (1 - _LEAST_GAIN) * energy) & supported)
        a, slope_a, left, each = a[rows], slope_a[rows], left[rows], np.arange(len(rows))

        overlap = gram[a] / energy[a, None]
        partial, room = gram[rows] - slope_a[:, None] * gram[a], energy - overlap * gram[a]
        gain = partial * partial / room
        gain[each, rows] = gain[each, a] = 0.0
        b = np.argmax(gain, axis=1)
        helps = gain[each, b] > _LEAST_GAIN / 3 * left
        slope_b = helps * partial[each, b] / room[each, b]
        slope_a, left = slope_a - slope_b * overlap[each, b], left - helps * gain[each, b]

        # New partners restart a feature's test in every series, so they must do much better than the old.
        chosen = columns[rows]
        old = np.minimum(np.searchsorted(columns, self.partners[:, chosen]), len(columns) - 1)
        residual = levels[:, rows] - sum(levels[:, old[i]] * self.slopes[i, chosen] for i in range(2))
        better = left < (1 - _LEAST_GAIN) * np.einsum("ij,ij->j", residual, residual)
        self.partners[:, chosen[better]] = columns[a[better]], columns[b[better]]
        self.slopes[:, chosen[better]] = slope_a[better], slope_b[better]
        changed: NDArray[np.intp] = chosen[better]
        return changed


def _factors(vectors: Singles, rank: int) -> NDArray[np.float64]:
    """(d, k) whose product with its own transpose is the best of rank k to the vectors' second moments."""
    rows, size = vectors.shape
    narrow = size <= rows
    gram = (vectors.T @ vectors if narrow else vectors @ vectors.T).astype(np.float64) / rows
    values, axes = leading_eigenpairs(gram, rank)
    factors: NDArray[np.float64] = (
        axes * np.sqrt(values) if narrow else (vectors.T @ axes.astype(np.float32)) / np.sqrt(np.float64(rows))
    )
    return factors
