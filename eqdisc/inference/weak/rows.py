"""The weak form as a matrix, with what its noise and its errors add to it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Rows:
    """The weak form as a matrix with a column for each factor, whitened for one set of factors."""

    white: np.ndarray
    errors: np.ndarray
    """An estimate of the discretisation error in `white`."""
    noises: np.ndarray
    """For each patch, what noise of the measured size adds to white.T @ white, on average."""
    expected: np.ndarray
    """The variance of each whitened row's residual under that noise: 1, less the ridge's part."""
    plain: np.ndarray
    """The rows before whitening, scaled so that each equation's known term counts alike."""
    plain_noise: float
    """What that noise adds to the square of their residual."""
    shapes: tuple[tuple[int, ...], ...]
    """The rows are these grids of bumps, one after another."""
    gauged: bool
    """Whether the noise is known to be no larger than was measured."""
    least: float
    """The level of noise that is surely there, however well some equation fits."""
    known_squares: np.ndarray
    """The sum of squares of the known terms before they cancel, in `white` and in `plain`."""
    clean: tuple[bool, ...] = ()
    """For each grid of bumps, whether its data are clean, and only weighted as if they were not."""
    irregular: bool = False
    """Whether some of the points are irregular, so that the rows differ widely in quality."""

    @staticmethod
    def join(parts: Sequence[Rows]) -> Rows:
        return Rows(
            np.concatenate([part.white for part in parts]),
            np.concatenate([part.errors for part in parts]),
            np.concatenate([part.noises for part in parts]),
            np.concatenate([part.expected for part in parts]),
            np.concatenate([part.plain for part in parts]),
            sum(part.plain_noise for part in parts),
            tuple(shape for part in parts for shape in part.shapes),
            all(part.gauged for part in parts),
            min(part.least for part in parts),
            np.sum([part.known_squares for part in parts], axis=0),
            tuple(clean for part in parts for clean in part.clean),
            any(part.irregular for part in parts),
        )

    @cached_property
    def noise(self) -> np.ndarray:
        return self.noises.sum(axis=0)

    @cached_property
    def gram(self) -> np.ndarray:
        return self.white.T @ self.white

    @property
    def known(self) -> float:
        """The known terms' sum of squares, by which other sizes are judged; 1 if they vanish."""
        return float(self.known_squares[0]) or 1.0

    @cached_property
    def count(self) -> float:
        """The number of independent rows."""
        return float(self.expected.sum())
