"""A small matrix for each mode, shaped (row, column, *modes), and its exponential functions."""

from functools import cache
from math import factorial

import numpy as np


def apply(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Each mode's matrix times its vector."""
    result = matrix[:, 0] * vector[0]
    for column in range(1, len(vector)):
        result += matrix[:, column] * vector[column]
    return result


def multiply(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Each mode's matrix product."""
    return apply(left[:, :, None], right)


def stacked(matrix: np.ndarray) -> np.ndarray:
    """Shaped (*modes, row, column), as `numpy.linalg` takes it."""
    return np.moveaxis(matrix, (0, 1), (-2, -1))


def unstacked(matrices: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.moveaxis(matrices, (-2, -1), (0, 1)))


def eigenvalues(matrix: np.ndarray) -> np.ndarray:
    """Shaped (row, *modes)."""
    return matrix[0] if len(matrix) == 1 else np.moveaxis(np.linalg.eigvals(stacked(matrix)), -1, 0)


def phi_functions(z: np.ndarray, radius: np.ndarray, count: int) -> np.ndarray:
    """phi_0 = exp to phi_count along a new first axis, where phi_k(z) sums z**n / (n + k)!.

    Each mode is halved until its spectral `radius` suits the series, and doubled back. Unlike an
    eigenvector basis, this holds for defective matrices, such as the wave equation's at k = 0.
    """
    halvings = np.ceil(np.log2(np.maximum(radius, 1)))
    small, one = z * 0.5**halvings, np.eye(len(z))[..., None]
    phis = np.zeros((count + 1, *z.shape), z.dtype)
    for k in reversed(range(count + _terms(min(radius.max(), 1), count))):
        np.add(multiply(small, phis[min(k + 1, count)]), one / factorial(k), phis[min(k, count)])
    for done in range(int(halvings.max())):
        np.copyto(phis, _doubled(phis), where=halvings > done)
    return phis


def _terms(radius: float, k: int) -> int:
    """How many terms of phi_k's series give it to rounding error."""
    return next(n for n in range(2, 20) if radius**n * factorial(k) < 1e-16 * factorial(n + k))


def _doubled(phis: np.ndarray) -> np.ndarray:
    """The same functions of 2z (Skaflestad and Wright, 2009)."""
    twice = mixed(_doubling(len(phis)), phis)
    for k, phi in enumerate(phis):
        twice[k] += multiply(phis[0], phi) * 0.5**k
    return twice


@cache
def _doubling(size: int) -> np.ndarray:
    shares = range(size)
    return np.array(
        [[0.5**k / factorial(k - j) if 0 < j <= k else 0 for j in shares] for k in shares]
    )


def mixed(weights: np.ndarray, arrays: np.ndarray) -> np.ndarray:
    """A real matrix times the first axis. Complex numbers count as pairs, which halves the work."""
    sums = weights @ arrays.reshape(len(arrays), -1).view(float)
    return sums.view(arrays.dtype).reshape(weights.shape[:-1] + arrays.shape[1:])
