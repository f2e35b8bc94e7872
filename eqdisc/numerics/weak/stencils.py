"""Local polynomials along one axis, evenly spaced or not: derivatives and differences."""

from functools import cached_property

import numpy as np
from numpy.polynomial import legendre


def is_even(x: np.ndarray) -> bool:
    """Whether an axis is evenly spaced, up to rounding."""
    drift = np.abs(x - np.linspace(x[0], x[-1], len(x))).max()
    return bool(drift <= 1e-13 * np.abs(x).max() + 1e-11 * (x[-1] - x[0]) / len(x))


def banded(weights: np.ndarray, starts: np.ndarray, size: int) -> np.ndarray:
    """The matrix whose row i holds weights[i] from column starts[i] on."""
    matrix = np.zeros((len(starts), size))
    columns = starts[:, None] + np.arange(weights.shape[-1])
    matrix[np.arange(len(starts))[:, None], columns] = weights
    return matrix


def barycentric(nodes: np.ndarray) -> np.ndarray:
    """The weights of the highest divided difference on each row of nodes, with unit norm."""
    scaled = ((nodes - nodes[:, :1]) / (nodes[:, -1:] - nodes[:, :1])).T.copy()
    weights = np.ones_like(scaled)
    for i in range(len(scaled)):
        for j in range(i):
            gap = scaled[i] - scaled[j]
            weights[i] *= gap
            weights[j] *= -gap
    weights = 1 / weights
    return (weights / np.sqrt(np.sum(weights**2, axis=0))).T


def difference_matrix(x: np.ndarray, order: int) -> np.ndarray:
    """Differences that remove polynomials below `order` and leave white noise at its own size.

    There is one for each point, centred on it but near the ends.
    """
    starts = np.clip(np.arange(len(x)) - order // 2, 0, len(x) - order - 1)
    return banded(barycentric(x[starts[:, None] + np.arange(order + 1)]), starts, len(x))


def blur(matrix: np.ndarray, variance: float) -> np.ndarray:
    """Each row convolved with the discrete Gaussian of this variance, in points squared."""
    if not variance:
        return matrix
    size = matrix.shape[1] + 8 * int(np.sqrt(variance) + 1)
    response = np.exp(variance * (np.cos(2 * np.pi * np.fft.rfftfreq(size)) - 1))
    return np.fft.irfft(np.fft.rfft(matrix, size) * response, size)[:, : matrix.shape[1]]


class Smoother:
    """Least-squares polynomials on a sliding window (Savitzky and Golay), and their derivatives."""

    def __init__(self, x: np.ndarray, width: int, degree: int) -> None:
        self.x, self.width = x, min(width, len(x))
        self.degree = min(degree, self.width - 1)
        self.starts = np.clip(np.arange(len(x)) - self.width // 2, 0, len(x) - self.width)
        self._half = (x[self.starts + self.width - 1] - x[self.starts]) / 2
        self._weights: dict[int, np.ndarray] = {}

    @cached_property
    def _fits(self) -> np.ndarray:
        """For each window, the map from its values to Legendre coefficients."""
        starts = self.starts[:1] if is_even(self.x) else self.starts
        nodes = self.x[starts[:, None] + np.arange(self.width)] - self.x[starts, None]
        return np.linalg.pinv(legendre.legvander(2 * nodes / nodes[:, -1:] - 1, self.degree))

    def weights(self, order: int) -> np.ndarray:
        """For each point, the weights on its window that give a derivative."""
        if order not in self._weights:
            derived = legendre.legder(np.eye(self.degree + 1), order)
            places = (self.x - self.x[self.starts]) / self._half - 1
            basis = legendre.legvander(places, len(derived) - 1) @ derived
            weights = (basis[:, None, :] @ self._fits)[:, 0]
            self._weights[order] = weights / self._half[:, None] ** order
        return self._weights[order]

    def matrix(self, order: int, points: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The derivative at some of the points, as a matrix on all the values."""
        return banded(self.weights(order)[points], self.starts[points], len(self.x))
