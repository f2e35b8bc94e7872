"""The level of rounding error in each field of a system, whatever the fields' units."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from eqdisc.numerics.spectral.control import ROUNDING, norm
from eqdisc.numerics.spectral.exponentials import apply
from eqdisc.numerics.spectral.system import System

_MARGIN = 10
"""A polynomial of high order magnifies the rounding in the values that it passes through."""
_SWAMPED = 1e3
"""A field that takes in this many times its own rounding passes that on to others."""


class Rounding:
    """Finds how much rounding each field takes in, by shaking the state in its last digits."""

    def __init__(self, system: System) -> None:
        self._system = system
        rng, box = np.random.default_rng(0), system.box
        noise = [box.forward(rng.standard_normal(box.shape)) for _ in system.state]
        self._noise = [ROUNDING / norm(row) * row for row in noise]
        self.levels = np.zeros(len(noise))
        """For each row of the state, the size of a field that would have as much rounding."""

    def measure(
        self,
        state: np.ndarray,
        time: float,
        sizes: np.ndarray,
        effect: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        """`sizes` are the rows' own, and `effect` gives what a change in N does within a step."""
        system = self._system
        # Terms that cancel leave rounding too, which no change in the state need show.
        calm = system.nonlinear(state, time) + system.shaken(state, time, self._noise[0])
        for _ in state:
            shake = np.array([size * row for size, row in zip(sizes, self._noise, strict=True)])
            change = system.nonlinear(state + shake, time) - calm + apply(system.linear, shake)
            taken = _MARGIN / ROUNDING * np.array([norm(row) for row in effect(change)])
            self.levels = np.fmax(self.levels, np.fmax(sizes, taken))
            if not (swamped := taken > _SWAMPED * sizes).any():
                break
            sizes = np.where(swamped, taken, sizes)
