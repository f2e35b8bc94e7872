"""The formulas of exponential Adams steps, for any order and any spacing of the past steps.

A step replaces N by the polynomial through its last values, and solves s' = L s + N exactly. A
second polynomial, which also passes through N at the state so predicted, corrects it.
"""

from __future__ import annotations

from functools import lru_cache
from itertools import accumulate
from math import factorial, prod

import numpy as np

from eqdisc.numerics.spectral.exponentials import apply, mixed, phi_functions

MAX_ORDER = 8
"""The order of a step is the number of past values that it uses."""
_SPARE = 4
"""Rows that the past values slide through before they are copied back."""
_POWERS = np.arange(MAX_ORDER + 1)
_FACTORIALS = np.array([factorial(n) for n in _POWERS], float)

Spacing = tuple[float, ...]
"""The length of a step, and of those before it from the newest back."""


class Adams:
    """The past values of N, and the steps that follow from them. Arrays are shaped as the state."""

    def __init__(self, linear: np.ndarray, radius: np.ndarray) -> None:
        """`radius` bounds the size of each mode's eigenvalues."""
        self._shape = linear.shape[1:]
        own = np.eye(len(linear), dtype=bool)
        if not linear[~own].any():
            # Fields that L does not couple are one long field, with no matrices to multiply.
            linear, radius = linear[own][None, None], np.broadcast_to(radius, self._shape)
        linear = linear.reshape(len(linear), len(linear), -1)
        self._linear, self._radius = linear if linear.imag.any() else linear.real, radius.ravel()
        self._flat = linear.shape[1:]
        self._past = np.empty((MAX_ORDER + _SPARE, *self._flat), complex)
        self._newest = len(self._past)
        self._gaps: Spacing = ()
        self._prepared: Spacing = (0,)

    @property
    def known(self) -> int:
        """The number of past values."""
        return len(self._gaps)

    def record(self, slope: np.ndarray, length: float) -> None:
        """Take in N, `length` after the value before it."""
        if not self._newest:
            self._newest = _SPARE + 1
            for row in reversed(range(MAX_ORDER - 1)):
                self._past[self._newest + row] = self._past[row]
        self._newest -= 1
        self._past[self._newest] = slope.reshape(self._flat)
        self._gaps = (length, *self._gaps[: MAX_ORDER - 1])

    def predict(self, state: np.ndarray, length: float, order: int) -> tuple[np.ndarray, ...]:
        """The state one step on, and the polynomial's N there."""
        if self._prepared != (spacing := (length, *self._gaps[: order - 1])):
            self._prepare(spacing)
        terms = mixed(self._taylor, self._past[self._newest : self._newest + order])
        expected = terms[0].copy()
        terms[0] = state.reshape(self._flat)
        predicted = np.add.reduce(self._weights[: order + 1] * terms[:, None], axis=(0, 2))
        return predicted.reshape(self._shape), expected.reshape(self._shape)

    def correction(self, surprise: np.ndarray) -> np.ndarray:
        """What the state last predicted lacks, if N there exceeds the polynomial by `surprise`."""
        return apply(self._corrector, surprise.reshape(self._flat)).reshape(self._shape)

    def expected(self, length: float, order: int) -> np.ndarray:
        """N one step on, by the polynomial of any order."""
        shares = _extrapolation(_times((length, *self._gaps[: order - 1])))
        return mixed(shares, self._past[self._newest : self._newest + order]).reshape(self._shape)

    def _prepare(self, spacing: Spacing) -> None:
        if (length := spacing[0]) != self._prepared[0]:
            self._weights = np.empty(0)  # Frees the old weights before the new are made.
            phis = phi_functions(length * self._linear, length * self._radius, MAX_ORDER + 1)
            phis[1:] *= length
            self._weights = phis.astype(complex, copy=False)
            """What multiplies the state, and then each derivative of N in units of the step."""
        self._taylor, vanishing = _polynomials(_times(spacing))
        self._corrector = mixed(vanishing, self._weights[1 : len(spacing) + 2])
        self._prepared = spacing


def _times(spacing: Spacing) -> tuple[float, ...]:
    """Of the past values, where the step runs from 0 to 1."""
    return (0, *accumulate(-gap / spacing[0] for gap in spacing[1:]))


@lru_cache(maxsize=64)
def _extrapolation(times: tuple[float, ...]) -> np.ndarray:
    """Each past value's share in the polynomial at 1, by Lagrange's formula."""
    return np.array([prod((1 - b) / (a - b) for b in times if b != a) for a in times], float)


@lru_cache(maxsize=64)
def _polynomials(times: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """What takes the past values to the polynomial at 1 and to its derivatives at 0; and the
    derivatives of the polynomial that is 0 at the past times and 1 at 1."""
    order = len(times)
    powers = np.power(times, _POWERS[: order + 1, None]) / _FACTORIALS[: order + 1, None]
    taylor = np.linalg.inv(powers[:-1]).T
    vanishing = np.append(-taylor @ powers[-1], 1) * _FACTORIALS[order] / prod(1 - t for t in times)
    return np.concatenate([[_extrapolation(times)], taylor]), vanishing
