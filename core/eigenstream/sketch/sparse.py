"""Centred sparse rows, and the two products that a Frequent Directions step needs of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from eigenstream.arrays import Floats


class SparseRows(NamedTuple):
    """The (n, m) rows `matrix - outer(roots, offset)`, which are never written out, since they are dense.

    Attributes:
        roots: (n,), the square root of each row's weight.
        offset: (m,), the means that are still to be subtracted.
    """

    matrix: csr_array
    roots: Floats
    offset: Floats


class SparseStack:
    """A: k dense rows with n sparse ones below them, and each column multiplied by its factor, (m,).

    The dense rows are held as columns, with the offset as one more, since sparse products read them that way.
    """

    def __init__(self, dense: Sequence[Floats], rows: SparseRows, factors: Floats) -> None:
        old = rows.matrix
        self._matrix = csr_array((old.data * factors[old.indices], old.indices, old.indptr), old.shape)
        self._transposed = self._matrix.T.tocsr()
        self._roots = rows.roots
        self._count = sum(len(each) for each in dense)
        self._columns = np.empty((len(factors), self._count + 1))
        start = 0
        for each in (*dense, rows.offset[None]):
            np.multiply(each.T, factors[:, None], out=self._columns[:, start : start + len(each)])
            start += len(each)

    def products(self) -> Floats:
        """A A', (k + n, k + n)."""
        k, roots = self._count, self._roots
        among, across = self._columns.T @ self._columns, self._matrix @ self._columns
        half = across[:, k] - 0.5 * among[k, k] * roots
        across = across[:, :k] - np.outer(roots, among[k, :k])
        own = (self._matrix @ self._transposed).toarray()
        own -= np.stack([half, roots], axis=1) @ np.stack([roots, half])
        products: Floats = np.block([[among[:k, :k], across.T], [across, own]])
        return products

    def mixed(self, mix: Floats) -> Floats:
        """`mix @ A`, (l, m), in Fortran order."""
        of_dense, of_sparse = mix[:, : self._count], mix[:, self._count :]
        columns: Floats = self._columns @ np.vstack([of_dense.T, -of_sparse @ self._roots])
        columns += self._transposed @ of_sparse.T
        return columns.T
