"""A small matrix for each mode, shaped (row, column, *modes), and its exponential functions."""

from math import factorial

import numpy as np

_TAYLOR_TERMS = 11
_TAYLOR_RADIUS = 0.25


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


def phi_functions(z: np.ndarray, radius: np.ndarray) -> list[np.ndarray]:
    """exp(z) and phi_1 to phi_3, where phi_k(z) is the sum of z**n / (n + k)!.

    Each mode is halved until its spectral `radius` suits the series, and doubled back. Unlike an
    eigenvector basis, this holds for defective matrices, such as the wave equation's at k = 0.
    """
    halvings = np.ceil(np.log2(np.maximum(radius / _TAYLOR_RADIUS, 1)))
    small = z / 2**halvings
    one = np.eye(len(z)).reshape(z.shape[:2] + (1,) * radius.ndim)
    phis = [one / factorial(_TAYLOR_TERMS + 3)]
    for k in reversed(range(_TAYLOR_TERMS + 3)):
        phis = [multiply(small, phis[0]) + one / factorial(k), *phis[:3]]
    for done in range(int(halvings.max())):
        for phi, twice in zip(phis, doubled(phis), strict=True):
            np.copyto(phi, twice, where=halvings > done)
    return phis


def doubled(phis: list[np.ndarray]) -> list[np.ndarray]:
    """The same functions of 2z (Skaflestad and Wright, 2009)."""
    exp, phi1, phi2, phi3 = phis
    return [
        multiply(exp, exp),
        (multiply(exp, phi1) + phi1) * 0.5,
        (multiply(exp, phi2) + phi1 + phi2) * 0.25,
        (multiply(exp, phi3) + 0.5 * phi1 + phi2 + phi3) * 0.125,
    ]
