"""Exponential Runge-Kutta steps of fourth order, with their length set by error control."""

from __future__ import annotations

import math
from functools import lru_cache, partial

import numpy as np

from eqdisc.errors import SolverError
from eqdisc.numerics.spectral.exponentials import apply, doubled, eigenvalues, phi_functions
from eqdisc.numerics.spectral.system import System

MAX_STEPS = 2_000_000
_BLOCK = 12
"""Steps between checks. Forcing can change at any moment, so with it every pair is checked."""
_SHORTEST = 1e-14
"""As a share of the run."""
_LEAST_SHARE = 1e-4
"""Of the tolerance, for one pair of steps. Without it no step could cross a jump in forcing."""
_ROUNDING = 1e-15


class Stepper:
    """Advances a state so that the steps' relative errors add up to `tolerance` over `duration`.

    Steps come in blocks. The last two of a block are taken again as one, and the difference gives
    their error. A block that fails is repeated with shorter steps.
    """

    def __init__(self, system: System, start: float, duration: float, tolerance: float) -> None:
        self._system, self._tolerance = system, tolerance
        self._start, self._duration = start, duration
        self.rates = eigenvalues(system.linear)
        """The eigenvalues of L."""
        radius = abs(self.rates).max(axis=0)
        self._weights = lru_cache(maxsize=4)(partial(_weights, system.linear, radius))
        self._length = duration / 50
        self._scale = np.zeros(len(system.state))
        self.steps = 0

    def advance(self, state: np.ndarray, time: float, end: float) -> np.ndarray:
        """The state at `end`."""
        block = 2 if self._system.forced else _BLOCK
        left = end - time
        while left:
            count = max(2, math.ceil(left / self._length - 1e-6))
            taken = count if count <= block + 1 else block
            length = left / count
            with np.errstate(all="ignore"):
                trial, error = self._attempt(state, end - left, length, taken)
            if error <= 1:
                state, left = trial, length * (count - taken)
                self.steps += taken
            self._adapt(length, error)
            self._check_progress(end - left)
        return state

    def _check_progress(self, time: float) -> None:
        if self._length < _SHORTEST * self._duration:
            raise SolverError(
                f"The time step collapsed at time {time:.6g}. The solution blows up there, or "
                "leaves the range where the equation is defined, or the equation is ill-posed. "
                "End the run sooner, or check the signs."
            )
        if self.steps > MAX_STEPS * max((time - self._start) / self._duration, 0.01):
            raise SolverError(
                f"The run would take over {MAX_STEPS:,} steps: {self.steps:,} reached time "
                f"{time:.6g}. High derivatives with a varying coefficient need very short steps "
                "on a fine grid. Use fewer points, a shorter run or a looser tolerance."
            )

    def _adapt(self, length: float, error: float) -> None:
        """New weights cost as much as several steps, so a length that serves is kept."""
        factor = (0.6 / max(error, 1e-3)) ** 0.25
        if error > 1:
            self._length = length * max(factor, 0.2)
        elif error < 0.25:
            self._length = max(self._length, length * min(factor, 2))

    def _attempt(
        self, state: np.ndarray, time: float, length: float, count: int
    ) -> tuple[np.ndarray, float]:
        """The state after some steps, and the error of the last two over what is allowed."""
        for done in range(count):
            now = time + done * length
            slope = self._system.nonlinear(state, now)
            if done == count - 2:
                coarse = self._step(state, slope, now, 2 * length)
            state = self._step(state, slope, now, length)
        # Halving the step of a fourth-order method leaves 1/16 of its error: 1/15 of the change.
        error, size = _norms(state - coarse) / 15, _norms(state)
        if not np.isfinite(error + size).all():
            return state, math.inf
        # A large uniform background must not hide the error of the waves on it.
        mean = abs(state.reshape(len(state), -1)[:, 0])
        variation = np.sqrt(np.maximum(size**2 - mean**2, 1e-6 * size**2))
        self._scale = np.maximum(self._scale, np.where(error < size / 30, variation, 0))
        share = max(2 * length / self._duration, _LEAST_SHARE)
        allowed = self._tolerance * share * self._scale + _ROUNDING * size.max()
        return state, float((error / np.where(allowed, allowed, 1)).max())

    def _step(self, state: np.ndarray, slope: np.ndarray, time: float, length: float) -> np.ndarray:
        """Krogstad's (2005) variant of Cox and Matthews' ETDRK4."""
        half, half1, half2, whole, whole1, whole2, middle, last = self._weights(
            float(f"{length:.13e}")
        )

        def change(stage: np.ndarray, share: float) -> np.ndarray:
            return self._system.nonlinear(stage, time + share * length) - slope

        midway = apply(half, state) + apply(half1, slope)
        euler = apply(whole, state) + apply(whole1, slope)
        second = change(midway, 0.5)
        third = change(midway + apply(half2, second), 0.5)
        fourth = change(euler + apply(whole2, third), 1)
        return euler + apply(middle, second + third) + apply(last, fourth)


def _weights(linear: np.ndarray, radius: np.ndarray, h: float) -> tuple[np.ndarray, ...]:
    half = phi_functions(h / 2 * linear, h / 2 * radius)
    exp, phi1, phi2, phi3 = doubled(half)
    return (
        *(half[0], h / 2 * half[1], h * half[2]),
        *(exp, h * phi1, 2 * h * phi2),
        *(h * (2 * phi2 - 4 * phi3), h * (4 * phi3 - phi2)),
    )


def _norms(state: np.ndarray) -> np.ndarray:
    return np.sqrt([np.vdot(spectrum, spectrum).real for spectrum in state])
