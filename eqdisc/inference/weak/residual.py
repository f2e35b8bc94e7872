"""What a residual is made of: noise, which is spread evenly over the rows, and the excess."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from eqdisc.inference.weak.whiten import Rows
from eqdisc.numerics.weak.integrals import contract

MEDIAN_SQUARE = 0.4549
"""The median of the square of a standard normal."""
WHITE_SLACK = 1.08
COLOUR_SLACK = 1.6
"""How far the noise's level may be off: when it is white, and when only the residual shows it."""


@dataclass(frozen=True)
class Residual:
    """Levels are variances, as multiples of what the measured white noise would give."""

    level: float
    """Of the noise."""
    excess: float
    """The whitened sum of squares beyond the noise."""
    relative: float
    """The residual beyond the noise, as a share of the known term."""
    p: float
    freedom: float


def assess(rows: Rows, factors: np.ndarray, fitted: int) -> Residual:
    """Part the residual into noise and excess.

    Differences see only white noise, and the residual's mean square holds any misfit. Its median
    square is a third opinion: misfit gathers where the signal is, in space or in frequency, and
    noise of any colour does not.
    """
    residual = rows.white @ factors
    freedom = max(rows.count - fitted, 1.0)
    unit = float(factors @ rows.noise @ factors) * freedom / max(rows.count, 1.0)
    mean = float(residual @ residual) / unit if unit > 0 else 0.0
    scatter = math.sqrt(2 / freedom)
    median = (
        _median_level(rows, residual) * rows.count / max(factors @ rows.noise @ factors, 1e-300)
    )
    # The median of squares scatters 1.65 times as much as their mean.
    if not rows.gauged:
        allowed = COLOUR_SLACK * median * (1 + 2 * scatter)
    elif math.log(max(median, 1e-300)) > -5 * scatter - 0.1:
        allowed = WHITE_SLACK
    else:
        allowed = min(COLOUR_SLACK * median * (1 + 2 * scatter), WHITE_SLACK)
    level = min(mean, allowed * (1 + 2 * scatter))
    plain, known = rows.plain @ factors, rows.plain[:, 0]
    beyond = max(plain @ plain - level * rows.plain_noise, 0.0) if level < mean else 0.0
    return Residual(
        level,
        (mean - level) * unit,
        math.sqrt(beyond / (known @ known or beyond)) if beyond else 0.0,
        _chi_square_tail(mean / allowed, freedom) if allowed else 1.0,
        freedom,
    )


def _median_level(rows: Rows, residual: np.ndarray) -> float:
    """The lesser of the residual's median squares over the rows and over their frequencies."""
    informative = rows.expected > 0.3
    if not informative.any():
        return 0.0
    standard = np.where(informative, residual / np.sqrt(np.maximum(rows.expected, 0.3)), 0.0)
    ends = np.cumsum([math.prod(shape) for shape in rows.shapes])[:-1]
    spectra = [
        contract([_cosines(n) for n in shape], part.reshape(shape)).ravel() / math.sqrt(used.mean())
        for shape, part, used in zip(
            rows.shapes, np.split(standard, ends), np.split(informative, ends), strict=True
        )
        if used.any()
    ]
    medians = np.median(standard[informative] ** 2), np.median(np.concatenate(spectra) ** 2)
    return float(min(medians)) / MEDIAN_SQUARE


@lru_cache(maxsize=64)
def _cosines(size: int) -> np.ndarray:
    """The orthonormal discrete cosine transform."""
    matrix = np.cos(np.pi * np.outer(np.arange(size), np.arange(size) + 0.5) / size)
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def _chi_square_tail(ratio: float, freedom: float) -> float:
    """The chance that chi-square over its degrees of freedom exceeds `ratio` (Wilson-Hilferty)."""
    variance = 2 / (9 * freedom)
    return 0.5 * math.erfc((ratio ** (1 / 3) - 1 + variance) / math.sqrt(2 * variance))
