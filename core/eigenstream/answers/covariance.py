"""The standardised covariance a column at a time, and what is left of it once some features are known."""

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph

from eigenstream.answers.spectrum import Indices, Mask, Spectrum
from eigenstream.arrays import Floats

RECONSTRUCTED = 0.99
"""A feature adds nothing to others that reconstruct this share of its variance."""
ROUNDING = 1e-9
"""A standardised variance below this is rounding error."""

_SAME_COLUMN = 1e-3  # Allows for a copy that was converted to another unit and rounded.
_ENOUGH_DIRECTIONS = 4  # In fewer, unrelated columns of a sketch can agree that closely by chance.
_NEIGHBOURS = 4


class Covariance:
    """The (kept, kept) covariance of a spectrum's columns, standardised. This one is for a lossless summary.

    Attributes:
        spectrum: The standardised spectrum.
        variance: (kept,) the diagonal, which is always exact.
        lost: (kept,) the part of it whose covariance with other columns the sketch has lost.
    """

    def __init__(self, spectrum: Spectrum) -> None:
        self.spectrum, self.variance = spectrum, spectrum.variance
        self.lost: Floats = np.zeros_like(self.variance)
        self._matrix = spectrum.covariance()
        self._matrix[~spectrum.varying] = self._matrix[:, ~spectrum.varying] = 0.0

    @staticmethod
    def of(spectrum: Spectrum) -> "Covariance":
        """In the form that suits the spectrum's sketch."""
        return (Covariance if spectrum.summary.lossless else SketchedCovariance)(spectrum.standard())

    def rows(self, columns: Indices) -> Floats:
        """(len(columns), kept), in a new array."""
        return self._matrix[columns]

    def times(self, vector: Floats) -> Floats:
        """(kept,) the product with a vector (kept,)."""
        return self._matrix @ vector

    def squares(self, weights: Floats) -> Floats:
        """(kept,) the sum of each row's squares, with `weights` (kept,)."""
        return self._matrix**2 @ weights

    def copied(self) -> Mask:
        """(kept,) the columns that a single column of another feature reconstructs."""
        squares = self._matrix**2
        close = squares > RECONSTRUCTED * np.outer(self.variance, self.variance)
        feature = self.spectrum.feature
        return np.asarray((close & (feature != feature[:, None])).any(axis=1))

    def collinear(self, order: Indices) -> Mask:
        """(kept,) the columns that all those before them in `order`, taken together, may reconstruct."""
        ordered = self._matrix[np.ix_(order, order)]
        ordered.flat[:: len(order) + 1] += 100 * ROUNDING
        found = np.zeros(len(self.variance), dtype=bool)
        found[order] = np.linalg.cholesky(ordered).diagonal() ** 2 <= (1 - RECONSTRUCTED) * self.variance[order]
        return found


class SketchedCovariance(Covariance):
    """What a shrinking sketch F knows, plus what is known of the part that it lost: F'F + R'R, with R sparse.

    R gives each column its exact variance, each category its exact own covariance, and copies their
    correlation of 1. Apart from that, what was lost is taken to be uncorrelated.
    """

    def __init__(self, spectrum: Spectrum) -> None:
        self.spectrum, self.variance = spectrum, spectrum.variance
        self._factor = spectrum.factor() * spectrum.varying
        self.lost = np.maximum(self.variance - np.einsum("lm,lm->m", self._factor, self._factor), 0.0)
        self._original, sign = _originals(self._factor, spectrum.varying & ~spectrum.indicator)
        width = len(self.variance)
        (plain,) = np.nonzero(~spectrum.indicator)
        entries = [(self._original[plain], plain, (sign * np.sqrt(self.lost))[plain])]
        for feature in np.unique(spectrum.feature[spectrum.indicator]):
            (columns,) = np.nonzero((spectrum.feature == feature) & spectrum.varying)
            count = len(columns)
            entries.append((np.repeat(columns, count), np.tile(columns, count), self._lost_within(columns).ravel()))
        rows, columns, values = (np.concatenate(each) for each in zip(*entries, strict=True))
        self._rest = scipy.sparse.csc_array((values, (rows, columns)), shape=(width, width))

    def rows(self, columns: Indices) -> Floats:
        rows: Floats = self._factor[:, columns].T @ self._factor
        rows += (self._rest[:, columns].T @ self._rest).toarray()
        return rows

    def times(self, vector: Floats) -> Floats:
        product: Floats = self._factor @ vector @ self._factor + self._rest.T @ (self._rest @ vector)
        return product

    def squares(self, weights: Floats) -> Floats:
        factor, rest = self._factor, self._rest
        weighted = factor * weights
        mixed = weighted @ factor.T @ factor + 2 * (rest.T @ (rest @ weighted.T)).T
        own = (rest.multiply(weights) @ rest.T @ rest).multiply(rest).sum(axis=0)
        squares: Floats = np.einsum("lm,lm->m", mixed, factor) + own
        return squares

    def copied(self) -> Mask:
        copies = np.bincount(self._original, minlength=len(self.variance))[self._original]
        return copies > 1

    def collinear(self, order: Indices) -> Mask:
        return self.copied() | (self.lost < (1 - RECONSTRUCTED) * self.variance)

    def _lost_within(self, columns: Indices) -> Floats:
        """A square root (c, c) of what the sketch lost from the covariance of one category's indicators."""
        roots, factor = self.spectrum.scale[columns], self._factor[:, columns]
        values, vectors = np.linalg.eigh(np.eye(len(columns)) - np.outer(roots, roots) - factor.T @ factor)
        root: Floats = (vectors * np.sqrt(np.maximum(values, 0.0))).T
        return root


def _originals(factor: Floats, wanted: Mask) -> tuple[Indices, Floats]:
    """For each column of a sketch (l, m), the first `wanted` column that it copies (or itself), and the sign.

    A sketch's rows are sums of records, so copies have equal columns in it, however much else it has lost.
    """
    width = factor.shape[1]
    original, sign = np.arange(width), np.ones(width)
    lengths = np.linalg.norm(factor, axis=1)
    strong = lengths > ROUNDING**0.5 * lengths.max(initial=0.0)
    if strong.sum() < _ENOUGH_DIRECTIONS:
        return original, sign
    points = (factor[strong] / lengths[strong, None]).T
    position = points.sum(axis=1)
    sign[position < 0] = -1.0
    # Sorted by any one projection, copies lie next to each other, or nearly so.
    (order,) = np.nonzero(wanted)
    order = order[np.argsort(np.abs(position[order]), kind="stable")]
    points = points[order] * sign[order, None]
    sizes = np.einsum("ml,ml->m", points, points)
    pairs = []
    for step in range(1, _NEIGHBOURS + 1):
        distances = sizes[step:] + sizes[:-step] - 2 * np.einsum("ml,ml->m", points[step:], points[:-step])
        (same,) = np.nonzero(distances < _SAME_COLUMN**2 * sizes[step:])
        pairs.append(np.stack([order[same], order[same + step]]))
    edges = np.hstack(pairs)
    graph = scipy.sparse.coo_array((np.ones(edges.shape[1]), tuple(edges)), shape=(width, width))
    _, labels = scipy.sparse.csgraph.connected_components(graph, directed=False)
    return np.unique(labels, return_index=True)[1][labels], sign


class Partial:
    """The covariance given the columns removed so far: a Cholesky factorisation, one chosen column at a time.

    Attributes:
        variance: (kept,) each column's partial variance. It leaves out `ridge`, which is added to the diagonal.
    """

    def __init__(self, covariance: Covariance, ridge: float = 0.0) -> None:
        self._covariance, self._ridge = covariance, ridge
        self.variance = covariance.variance.copy()
        self._steps = np.empty((16, len(self.variance)))
        self.rank = 0

    @property
    def steps(self) -> Floats:
        """(rank, kept) the factor L so far: the partial covariance is the whole less L'L."""
        return self._steps[: self.rank]

    def rows(self, columns: Indices) -> Floats:
        """(len(columns), kept) rows of the partial covariance."""
        return self._covariance.rows(columns) - self.steps[:, columns].T @ self.steps

    def times(self, vector: Floats) -> Floats:
        """(kept,) the partial covariance's product with a vector (kept,)."""
        return self._covariance.times(vector) - self.steps @ vector @ self.steps

    def remove(self, column: int) -> Floats | None:
        """Take a column as known. Returns the new row of L (kept,), or None if the column was known already."""
        pivot = self.variance[column] + self._ridge
        if pivot < ROUNDING:
            return None
        step: Floats = self.rows(np.array([column]))[0]
        step[column] = pivot
        step /= np.sqrt(pivot)
        if self.rank == len(self._steps):
            self._steps = np.concatenate([self._steps, np.empty_like(self._steps)])
        self._steps[self.rank] = step
        self.rank += 1
        self.variance = np.maximum(self.variance - step**2, 0.0)
        return step

    def reconstructed(self) -> Mask:
        """(features,) those of which next to nothing is left, and constants."""
        spectrum = self._covariance.spectrum
        return spectrum.by_feature(self.variance) <= (1 - RECONSTRUCTED) * spectrum.by_feature(spectrum.variance)
