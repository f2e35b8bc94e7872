"""What makes a run wrong however short its steps: too coarse a grid, or an ill-posed equation."""

import warnings
from collections.abc import Sequence
from functools import reduce

import numpy as np

from eqdisc.errors import EquationError, SolverError
from eqdisc.numerics.spectral.box import Box

_FINEST = 0.9
"""Modes beyond this share of an axis's largest wavenumber are its tail."""
_NOTICEABLE = 1e-5
_RUINOUS = 1e-2
_NEGLIGIBLE = 1e-11
"""A field this far below the largest is rounding error, whose spectrum is flat."""


class Resolution:
    """Watches the share of each field that lies in the grid's finest modes.

    A rough start, such as noise, is allowed if the equation smooths it.
    """

    def __init__(self, box: Box) -> None:
        self._box = box
        # At least two modes, as symmetry can empty every other one.
        self._tails = [
            np.broadcast_to(share > np.clip(1 - 3 / count, 0, _FINEST), box.modes)
            for share, count in zip(box.fineness, box.shape, strict=True)
        ]
        self._scale: np.ndarray | float = 0.0
        self._seen: list[tuple[float, str, float]] = []

    @property
    def worst(self) -> float:
        return max(self._seen)[0]

    def observe(self, spectra: Sequence[np.ndarray], time: float) -> None:
        """Take in a frame, and stop the run if it has outgrown the grid."""
        largest = max(float(np.linalg.norm(spectrum)) for spectrum in spectra)
        self._scale = np.maximum(self._scale, [np.linalg.norm(s.ravel()[1:]) for s in spectra])
        tails = np.array([[np.linalg.norm(s[tail]) for s in spectra] for tail in self._tails])
        real = tails > _NEGLIGIBLE * largest
        shares = np.divide(tails, self._scale, out=np.zeros_like(tails), where=real).max(axis=1)
        self._seen.append((float(shares.max()), self._box.names[shares.argmax()], time))
        if shares.max() > max(_RUINOUS, 2 * self._seen[0][0]):
            raise SolverError(self._message(*self._seen[-1]))

    def conclude(self) -> None:
        """Refuse a run that ends unresolved, and warn of one that was only just resolved."""
        if self._seen[-1][0] > _RUINOUS:
            raise SolverError(self._message(*self._seen[-1]))
        if self.worst > _NOTICEABLE:
            warnings.warn(self._message(*max(self._seen)), stacklevel=3)

    def _message(self, share: float, axis: str, time: float) -> str:
        return (
            f"The grid is too coarse along {axis}: at time {time:.4g} its finest modes hold "
            f"{share:.1e} of the solution, so expect an error of that size or more. Use more than "
            f"{len(self._box.axes[axis])} points. If that does not help, check that the start "
            "and the coefficients are periodic in the box, and that the equation is well-posed."
        )


def check_growth(rates: np.ndarray, box: Box, duration: float) -> None:
    """Refuse an equation whose finest modes outgrow the coarse ones, as in backward diffusion."""
    growth = (rates.real - 1e-7 * abs(rates)).max(axis=0)
    fineness = reduce(np.maximum, box.fineness)
    finest, coarse = growth[fineness > _FINEST].max(), max(growth[fineness <= 0.5].max(), 0)
    # Beyond this, rounding error in the finest modes shows in the result.
    if (finest - coarse) * duration > np.log(1e6):
        raise EquationError(
            "The equation is ill-posed on this grid: the shortest waves grow fastest, by "
            f"exp({finest * duration:.3g}) over the run. Check the sign of the highest derivative."
        )
