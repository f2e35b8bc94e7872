"""A small matrix for each mode, shaped (row, column, *modes), and its exponential functions."""

from functools import cache, reduce
from math import factorial
from operator import iadd

import numpy as np

_TERMS = 20
"""Of the series, at most."""
_RADII = np.array([(1e-17 * factorial(n)) ** (1 / n) for n in range(1, _TERMS)])
"""How far 1, 2, ... terms give exp to rounding error."""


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


def mixed(weights: np.ndarray, arrays: np.ndarray) -> np.ndarray:
    """A real matrix times the first axis. Complex numbers count as pairs, which halves the work."""
    sums = weights @ arrays.reshape(len(arrays), -1).view(float)
    return sums.view(arrays.dtype).reshape(weights.shape[:-1] + arrays.shape[1:])


def phi_functions(z: np.ndarray, radius: np.ndarray, count: int) -> np.ndarray:
    """phi_0 = exp to phi_count along a new first axis, where phi_k(z) sums z**n / (n + k)!.

    Each mode is halved until its spectral `radius` suits the series, and doubled back (Skaflestad
    and Wright, 2009). Unlike an eigenvector basis, this holds for defective matrices, such as the
    wave equation's at k = 0. The modes lie along one axis.
    """
    halvings = np.ceil(np.log2(np.maximum(radius, 1)))
    series, doubling, halves = _coefficients(count)
    # A defective matrix has powers that its radius does not bound, up to its size.
    terms = min(len(z) + int(_RADII.searchsorted(radius.max())), _TERMS)
    phis = mixed(series[:, :terms], _powers(z * np.exp2(-halvings), terms))
    for done in range(int(halvings.max())):
        twice = _times_each(phis[0], phis)
        twice *= halves
        twice += mixed(doubling, phis)
        np.copyto(phis, twice, where=halvings > done)
    return phis


def _powers(z: np.ndarray, count: int) -> np.ndarray:
    """From the zeroth, twice as many at each pass."""
    powers = np.empty((count, *z.shape), z.dtype)
    powers[0], done = np.eye(len(z))[..., None], 1
    while done < count:
        powers[done : 2 * done] = _times_each(z, powers[: min(done, count - done)])
        z, done = multiply(z, z), 2 * done
    return powers


def _times_each(matrix: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`multiply` with each matrix along a first axis."""
    terms = (matrix[:, k, None] * others[:, None, k] for k in range(len(matrix)))
    return reduce(iadd, terms)


@cache
def _coefficients(count: int) -> tuple[np.ndarray, ...]:
    """Each function's series; and phi_k(2z) = halves[k] exp(z) phi_k + doubling[k] @ phis."""
    k, n = np.ogrid[: count + 1, :_TERMS]
    inverse = np.array([1 / factorial(m) for m in range(count + _TERMS)])
    doubling = np.tril(inverse[k - k.T]) * (k.T > 0) * 0.5**k
    return inverse[n + k], doubling, 0.5 ** k[..., None, None]
