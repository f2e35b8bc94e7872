"""What makes a run wrong however short its steps: too coarse a grid, or an ill-posed equation."""

import warnings
from collections import defaultdict
from collections.abc import Mapping
from functools import reduce

import numpy as np

from eqdisc.errors import EquationError, SolverError
from eqdisc.numerics.spectral.box import Box
from eqdisc.numerics.spectral.control import norm

_FINEST = 0.9
"""Modes beyond this share of an axis's largest wavenumber are its tail."""
_NOTICEABLE = 1e-5
_RUINOUS = 1e-2
_NEGLIGIBLE = 1e-11
"""A field this far below its level is rounding error, whose spectrum is flat."""


class Resolution:
    """Watches the share of each field that lies in the grid's finest modes.

    A rough start, such as noise, is allowed if the equation smooths it.
    """

    def __init__(self, box: Box) -> None:
        self._box = box
        # At least two modes, as symmetry can empty every other one.
        self._tails = [
            np.flatnonzero(share > min(max(1 - 3 / count, 0), _FINEST))
            for share, count in zip(box.fineness, box.shape, strict=True)
        ]
        self._scales: dict[str, float] = defaultdict(float)
        self._rough = False
        self._seen: list[tuple[float, str, float]] = []

    @property
    def worst(self) -> float:
        return max(self._seen)[0]

    def observe(
        self,
        spectra: Mapping[str, np.ndarray],
        time: float,
        size: float,
        levels: Mapping[str, float],
    ) -> None:
        """Take in a frame, and stop the run if it has outgrown the grid.

        A field's rounding is set by its entry in `levels`. With none, or after a start so rough
        that it may be rounding itself, it is set by the run's `size`.
        """
        size = max(size, *map(norm, spectra.values()))
        shares = [0.0] * len(self._tails)
        for field, spectrum in spectra.items():
            scale = self._scales[field] = max(self._scales[field], norm(spectrum.ravel()[1:]))
            own = _NEGLIGIBLE * norm(spectrum)
            for axis, tail in enumerate(self._tails):
                held = norm(spectrum.take(tail, axis))
                if not self._seen and held > max(_RUINOUS * scale, own):
                    self._rough = True
                level = size if self._rough else levels.get(field, size)
                if held > max(_NEGLIGIBLE * level, own):
                    shares[axis] = max(shares[axis], held / scale)
        worst = max(shares)
        self._seen.append((worst, self._box.names[shares.index(worst)], time))
        if worst > max(_RUINOUS, 2 * self._seen[0][0]):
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
