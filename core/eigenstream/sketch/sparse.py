"""Centred sparse rows, and the two products that a Frequent Directions step needs of them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from eigenstream.arrays import Floats


@dataclass(frozen=True)
class SparseRows:
    """The (n, m) rows `matrix - outer(roots, offset)`, which are never written out, since they are dense.

    Attributes:
        roots: (n,), the square root of each row's weight.
        offset: (m,), the means that are still to be subtracted.
    """

    matrix: csr_array
    roots: Floats
    offset: Floats

    def scaled(self, factors: Floats) -> Self:
        """The rows with each column multiplied by its factor, (m,)."""
        old = self.matrix
        matrix = csr_array((old.data * factors[old.indices], old.indices, old.indptr), old.shape)
        return replace(self, matrix=matrix, offset=self.offset * factors)

    def products_below(self, known: Floats) -> Floats:
        """A A', (k + n, k + n), where A is the dense rows `known`, (k, m), with these below them."""
        matrix, roots, offset = self.matrix, self.roots, self.offset
        across = matrix @ known.T - np.outer(roots, known @ offset)
        own = (matrix @ matrix.T).toarray()
        half = matrix @ offset - 0.5 * float(offset @ offset) * roots
        own -= np.stack([half, roots], axis=1) @ np.stack([roots, half])
        products: Floats = np.block([[known @ known.T, across.T], [across, own]])
        return products

    def mixed_below(self, known: Floats, mix: Floats) -> Floats:
        """`mix @ A`, (l, m), for the same A."""
        of_known, of_own = mix[:, : len(known)], mix[:, len(known) :]
        rows: Floats = np.column_stack([of_known, -of_own @ self.roots]) @ np.vstack([known, self.offset])
        rows += of_own @ self.matrix
        return rows
