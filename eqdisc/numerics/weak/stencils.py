"""Local polynomials along one axis, evenly spaced or not: derivatives and differences."""

import math
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial import legendre

from eqdisc.numerics.weak.integrals import along

STRIP = 48


def is_even(x: np.ndarray) -> bool:
    """Whether an axis is evenly spaced, up to rounding."""
    drift = np.abs(x - np.linspace(x[0], x[-1], len(x))).max()
    return bool(drift <= 1e-13 * np.abs(x).max() + 1e-11 * (x[-1] - x[0]) / len(x))


def is_irregular(x: np.ndarray) -> bool:
    """Whether an axis's steps jump from one to the next by a third of their size, as a rule."""
    return bool(np.abs(np.diff(x, 2)).sum() > (x[-1] - x[0]) / 3)


class Band(NamedTuple):
    """The matrix whose row i holds weights[i] from column starts[i] on. The starts never fall."""

    weights: np.ndarray
    starts: np.ndarray

    def dense(self, size: int) -> np.ndarray:
        matrix = np.zeros((len(self.starts), size))
        windows = sliding_window_view(matrix, self.weights.shape[1], axis=1, writeable=True)
        windows[np.arange(len(self.starts)), self.starts] = self.weights
        return matrix

    def along(self, values: np.ndarray, axis: int) -> np.ndarray:
        """Apply it along one axis, in dense strips that skip the zeros far from the diagonal."""
        shape, (count, width) = values.shape, self.weights.shape
        if shape[axis] <= 2 * (STRIP + width):
            return along(self.dense(shape[axis]), values, axis)
        stacked = values.reshape(math.prod(shape[:axis]), shape[axis], -1)
        result = np.empty((len(stacked), count, stacked.shape[2]), np.result_type(values, float))
        for first in range(0, count, STRIP):
            rows = slice(first, first + STRIP)
            low, high = self.starts[first], self.starts[rows][-1] + width
            strip = Band(self.weights[rows], self.starts[rows] - low).dense(high - low)
            if stacked.shape[2] == 1:
                np.matmul(stacked[:, low:high, 0], strip.T, out=result[:, rows, 0])
            else:
                np.matmul(strip, stacked[:, low:high], out=result[:, rows])
        return result.reshape(*shape[:axis], count, *shape[axis + 1 :])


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


def difference_band(x: np.ndarray, order: int) -> Band:
    """Differences that remove polynomials below `order` and leave white noise at its own size.

    There is one for each point, centred on it but near the ends.
    """
    starts = np.clip(np.arange(len(x)) - order // 2, 0, len(x) - order - 1)
    return Band(barycentric(x[starts[:, None] + np.arange(order + 1)]), starts)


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
        self._weights: dict[int, np.ndarray] = {}

    def band(self, order: int, points: slice = slice(None)) -> Band:
        """The derivative at some of the points."""
        if order not in self._weights:
            half = (self.x[self.starts + self.width - 1] - self.x[self.starts]) / 2
            if is_even(self.x):
                own = np.arange(len(self.x)) - self.starts
                weights = _even_weights(self.width, self.degree, order)[own]
            else:
                places = (self.x - self.x[self.starts]) / half - 1
                weights = (_basis(places, self.degree, order)[:, None, :] @ self._fits)[:, 0]
            self._weights[order] = weights / half[:, None] ** order
        return Band(self._weights[order][points], self.starts[points])

    def matrix(self, order: int) -> np.ndarray:
        """The derivative at every point, as a dense matrix."""
        return self.band(order).dense(len(self.x))

    @cached_property
    def _fits(self) -> np.ndarray:
        """For each window, the map from its values to Legendre coefficients."""
        nodes = self.x[self.starts[:, None] + np.arange(self.width)] - self.x[self.starts, None]
        return np.linalg.pinv(legendre.legvander(2 * nodes / nodes[:, -1:] - 1, self.degree))


@lru_cache(maxsize=128)
def _even_weights(width: int, degree: int, order: int) -> np.ndarray:
    """The derivative at each of some even points in [-1, 1], as weights on them all."""
    places = np.linspace(-1, 1, width)
    return _basis(places, degree, order) @ np.linalg.pinv(_basis(places, degree, 0))


def _basis(places: np.ndarray, degree: int, order: int) -> np.ndarray:
    """A derivative of each Legendre polynomial, at some places."""
    derived = legendre.legder(np.eye(degree + 1), order)
    return legendre.legvander(places, len(derived) - 1) @ derived
