"""The symmetric eigenproblem, with a way out when LAPACK fails."""

import numpy as np
import scipy.linalg

from eigenstream.arrays import Floats


def leading_eigenpairs(symmetric: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues of a positive semidefinite (m, m) matrix, read from its lower triangle.

    LAPACK's fast drivers fail to converge on rare matrices. The slower QR iteration then takes over.

    Returns:
        min(count, m) values, descending and never negative, and their vectors as the columns of an array.
    """
    size = len(symmetric)
    count = min(count, size)
    try:
        if size >= 384 and 0 < count <= size // 6:
            wanted = (size - count, size - 1)
            values, vectors = scipy.linalg.eigh(symmetric, subset_by_index=wanted, check_finite=False)
            if len(values) < count:
                raise np.linalg.LinAlgError("a cluster of equal eigenvalues was cut short")
        else:
            values, vectors = np.linalg.eigh(symmetric)
    except np.linalg.LinAlgError:
        values, vectors = scipy.linalg.eigh(symmetric, driver="ev")
    return np.maximum(values[::-1][:count], 0.0), np.ascontiguousarray(vectors[:, ::-1][:, :count])
