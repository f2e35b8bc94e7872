"""Test functions along one axis: overlapping bumps (1 - s**2)**p, as quadrature weights."""

from functools import cached_property, lru_cache

import numpy as np
from numpy.polynomial import legendre

from eqdisc.numerics.weak.stencils import is_even

REACH = 3
"""A bump spans this many spacings on each side of its centre, unless it is told otherwise."""
POWER = 9
FEWEST_POINTS = 13
"""Narrower bumps are used only on an axis that has no room for wider ones."""


class Bumps:
    """Bumps about `spacing` points apart, which narrow towards the ends so as to use the edges.

    `order` is the highest derivative that they are to take.
    """

    def __init__(self, x: np.ndarray, spacing: float, order: int, reach: int = REACH) -> None:
        self.x, self.power, self.even = x, max(POWER, order + 5), is_even(x)
        self.supports = supports(len(x), spacing, reach)
        self._matrices: dict[tuple[int, bool], np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.supports)

    def matrix(self, order: int, rough: bool = False) -> np.ndarray:
        """Row i takes values on the axis to the integral of bump i times their derivative.

        A `rough` matrix is of lower accuracy; the difference between the two measures the error.
        """
        if (order, rough) not in self._matrices:
            matrix = np.zeros((len(self), len(self.x)))
            for row, (low, high) in zip(matrix, self.supports, strict=True):
                nodes = self.x[low : high + 1]
                half = (nodes[-1] - nodes[0]) / 2
                places = len(nodes) if self.even else tuple((nodes - nodes[0]) / half - 1)
                weights = _weights(places, self.power, order, rough)
                # The root gives bumps of every width the same response to white noise.
                row[low : high + 1] = weights * np.sqrt(high - low) / half**order
            self._matrices[order, rough] = matrix
        return self._matrices[order, rough]

    def bound(self, order: int) -> float:
        """The largest integral that `matrix` can give for values of size one."""
        return np.abs(self.matrix(order)).sum(axis=1).max()

    @cached_property
    def cover(self) -> np.ndarray:
        """1 where a point is inside a bump, and 0 elsewhere."""
        points = np.arange(len(self.x))
        return 1.0 * ((points > self.supports[:, :1]) & (points < self.supports[:, 1:]))

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The indices of every two bumps that overlap."""
        low, high = self.supports.T
        first, second = np.nonzero((low[:, None] < high) & (low < high[:, None]))
        return first, second


def supports(size: int, spacing: float, reach: int = REACH) -> np.ndarray:
    """The first and last point of each bump on an axis of `size` points."""
    count = max(1, round((size - 1) / spacing))
    knots = np.rint(np.linspace(0, size - 1, count + 1)).astype(int)
    centres = np.arange(count + 1)[:, None] + np.array([-reach, reach])
    ends = knots[np.clip(centres, 0, count)]
    ends = ends[np.r_[True, np.diff(ends, axis=0).any(axis=1)]]
    return ends[ends[:, 1] - ends[:, 0] + 1 >= min(FEWEST_POINTS, size)]


@lru_cache(maxsize=512)
def _weights(places: int | tuple[float, ...], power: int, order: int, rough: bool) -> np.ndarray:
    """Weights on points in [-1, 1] for the integral of the bump times a derivative of the values.

    The plain sum is spectrally accurate only on many even points. The smallest change that makes
    it exact for polynomials mends the other cases.
    """
    s = np.linspace(-1, 1, places) if isinstance(places, int) else np.array(places)
    cells = np.gradient(s)
    weights = cells * _bump(s, power, order)
    # On uneven points a high degree would take large weights, which magnify the noise.
    highest = 40 if isinstance(places, int) else 16
    degree = min(max(len(s) - 3, 0), max(10, len(s) * 3 // 5), highest)
    degree = max(degree - 2 * rough, order)
    nodes, gauss = _gauss(power + 21)
    exact = (gauss * _bump(nodes, power, order)) @ legendre.legvander(nodes, degree)
    basis = legendre.legvander(s, degree)
    taper = np.sqrt(cells) * ((1 - s**2) ** 2 + (1e-3 if degree > len(s) - 3 else 0))
    change = np.linalg.lstsq(basis.T * taper, exact - weights @ basis, rcond=1e-11)[0]
    return weights + taper * change


_gauss = lru_cache(maxsize=8)(legendre.leggauss)


def _bump(s: np.ndarray, power: int, order: int) -> np.ndarray:
    """(-d/ds)**order of (1 - s**2)**power, by the recurrence that its Pearson equation gives."""
    room = np.maximum(1 - s**2, 0)
    before, current = np.zeros_like(s), np.ones_like(s)
    for n in range(order):
        rise = 2 * (power - n) * s * current - n * (2 * power - n + 1) * room * before
        before, current = current, rise
    return current * room ** (power - order)
