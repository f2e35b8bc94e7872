"""What a residual is made of: noise, which is spread evenly over the rows, and the excess."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress

import numpy as np

from eqdisc.inference.measuring import SIGNIFICANT
from eqdisc.inference.weak.rows import Rows
from eqdisc.numerics.weak.integrals import contract

MISFIT = 0.02
"""A residual above this share of the known term is more than numerical error."""
MEDIAN_SQUARE = 0.4549
"""The median of the square of a standard normal."""
INFORMATIVE = 0.3
"""A whitened row with less variance than this is mostly ridge."""
GROUPS = 4
FEW_ROWS = 60
"""With fewer rows than this, the median cannot tell noise from a systematic error."""
WHITE_SLACK = 1.08
COLOUR_SLACK = 1.6
"""How far the noise's level may be off: when it is white, and when only the residual shows it."""
VARYING_SLACK = 1.5
"""How far that level may be off where the signal is."""
GAP_SLACK = 5.0
"""Across gaps, the quadrature's squared error may be this many times its estimate."""
TRUSTED_ROWS = 100
"""Over more rows than this, the uneven part of the noise's bias outgrows the scatter."""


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
    if freedom < FEW_ROWS / 3:
        # So few rows can fit well by luck. The factor turns Student's intervals into normal ones.
        level = max(level, 1.0) * (1 + 2.5 / freedom) ** 2
    plain, known = rows.plain @ factors, rows.known_squares[1]
    beyond = max(plain @ plain - level * (1 + 4 * scatter) * rows.plain_noise, 0.0) * (level < mean)
    if rows.irregular:
        # A few bumps beside gaps hold most of the plain rows' noise. Whitening mutes them.
        slip = GAP_SLACK * float(np.sum((rows.errors @ factors) ** 2))
        beyond, known = max((mean - level) * unit - slip, 0.0), rows.known_squares[0]
    sure = level if freedom >= FEW_ROWS or rows.gauged else 0.0
    return Residual(
        level,
        max(mean - sure, 0.0) * unit,
        math.sqrt(beyond / (known or beyond)) if beyond else 0.0,
        _chi_square_tail(mean / allowed, freedom) if allowed else 1.0,
        freedom,
    )


def with_variation(
    rows: Rows, factors: np.ndarray, directions: np.ndarray, residual: Residual
) -> Residual:
    """The residual, with any misfit that shows when coefficients may vary slowly over the grid.

    A smooth misfit drowns among the many rows of noise, or passes for its colour. It stands out in
    these few combinations of rows, which are also the ones that the estimate rests on.
    `directions` are the changes of the factors that the data determine, as columns.
    """
    directions = directions / np.linalg.norm(rows.white @ directions, axis=0)
    noises = residual.level * directions.T @ rows.noises @ directions
    parts = zip(
        rows.shapes,
        _parts(rows, rows.white @ np.c_[factors, directions]),
        _parts(rows, rows.expected),
        noises.repeat(len(rows.shapes) // len(noises), axis=0),
        strict=True,
    )
    gain, firm, freedom = np.sum([_variation(*part) for part in parts], axis=0)
    chance = VARYING_SLACK * residual.level * freedom
    if not 0 < chance < firm or (p := _chi_square_tail(firm / chance, freedom)) >= SIGNIFICANT:
        return residual
    whole = np.sum((rows.plain @ factors) ** 2) / (rows.known_squares[1] or 1.0)
    return replace(
        residual,
        excess=max(residual.excess, gain - chance),
        relative=max(residual.relative, math.sqrt(min((gain - chance) / rows.known, whole))),
        p=min(residual.p, p),
    )


def _variation(
    shape: tuple[int, ...], white: np.ndarray, expected: np.ndarray, noise: np.ndarray
) -> tuple[float, float, int]:
    """How much of column 0 the others explain, if each is multiplied by a few slow waves.

    Returns that sum of squares, the part that does not lean on the columns' own noise, and the
    degrees of freedom. `noise` is what noise adds to their Gram matrix.
    """
    places = (np.indices(shape).reshape(len(shape), -1).T + 0.5) / np.array(shape)
    waves = np.cos(np.pi * np.c_[np.zeros(len(places)), places, 2 * places])
    varied = (waves[..., None] * white[:, None, 1:]).reshape(len(white), -1)
    if not 0 < 3 * varied.shape[1] < expected.sum():
        return 0.0, 0.0, 0
    # Noise in a column follows that in the residual. Its mean pull is unknown, and so is the
    # smaller part of that pull which changes from row to row.
    pull, sums = white[:, 0] @ varied, expected @ waves
    even = varied.T @ varied + np.kron(np.outer(sums, sums) / expected.sum(), noise)
    uneven = even + np.kron(waves.T * expected @ waves / TRUSTED_ROWS, noise)
    gain, firm = (pull @ np.linalg.pinv(m, 1e-10, hermitian=True) @ pull for m in (even, uneven))
    return gain, firm, varied.shape[1] - white.shape[1] + 1


def coherence(rows: Rows, residual: np.ndarray, columns: np.ndarray) -> float:
    """How far the residual would pull the fit if its pulls did not cancel, as a norm.

    The pulls are those of a few regions, bands of frequency or experiments. Solver error and misfit
    pull hard in each; aliasing and rounding do not.
    """
    norms = np.linalg.norm(columns, axis=0)
    basis, sizes, _ = np.linalg.svd(columns / np.where(norms > 0, norms, 1), full_matrices=False)
    basis = basis[:, sizes > 1e-10]
    by_grid = np.array([part.sum(axis=0) for part in _parts(rows, residual[:, None] * basis)])
    totals = [sum(np.linalg.norm(part.sum(axis=0)) for part in np.array_split(by_grid, GROUPS**2))]
    for in_frequency in (False, True):
        pulls = np.zeros((GROUPS**3, basis.shape[1]))
        for shape, part in zip(rows.shapes, _parts(rows, np.c_[residual, basis]), strict=True):
            places = np.indices(shape).reshape(len(shape), -1).T / np.array(shape)
            if in_frequency:
                matrices = [*map(_cosines, shape), np.eye(part.shape[1])]
                part = contract(matrices, part.reshape(*shape, -1)).reshape(part.shape)
                places = np.sqrt(places)
            cells = (GROUPS * places[:, :3]).astype(int) @ GROUPS ** np.arange(len(shape))[:3]
            np.add.at(pulls, cells, part[:, :1] * part[:, 1:])
        totals.append(np.linalg.norm(pulls, axis=1).sum())
    return float(max(totals))


def spectra(rows: Rows, residual: np.ndarray) -> list[np.ndarray]:
    """The standardised residual of each grid of bumps, by frequency; empty if it has no rows."""
    informative = rows.expected > INFORMATIVE
    standard = informative * residual / np.sqrt(np.maximum(rows.expected, INFORMATIVE))
    grids = zip(rows.shapes, _parts(rows, standard), _parts(rows, informative), strict=True)
    return [
        contract([*map(_cosines, shape)], part.reshape(shape)).ravel() / math.sqrt(used.mean())
        if used.any()
        else np.zeros(0)
        for shape, part, used in grids
    ]


def _parts(rows: Rows, values: np.ndarray) -> list[np.ndarray]:
    return np.split(values, np.cumsum([math.prod(shape) for shape in rows.shapes])[:-1])


def _median_level(rows: Rows, residual: np.ndarray) -> float:
    """The lesser of the residual's median squares over the rows and over their frequencies.

    Clean patches beside noisy ones count as zeros in a mean, as they would drag a median to zero.
    """
    counted = [not clean or all(rows.clean) for clean in rows.clean]
    used = np.repeat(counted, [math.prod(shape) for shape in rows.shapes])
    informative = (rows.expected > INFORMATIVE) & used
    if not informative.any():
        return 0.0
    local = np.median(residual[informative] ** 2 / rows.expected[informative])
    spectral = np.median(np.concatenate([*compress(spectra(rows, residual), counted)]) ** 2)
    return float(min(local, spectral) * rows.expected[used].sum()) / rows.count / MEDIAN_SQUARE


@lru_cache(maxsize=64)
def _cosines(size: int) -> np.ndarray:
    """The orthonormal discrete cosine transform."""
    matrix = np.cos(np.pi * np.outer(np.arange(size), np.arange(size) + 0.5) / size)
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def _chi_square_tail(ratio: float, freedom: float) -> float:
    """The chance that chi-square over its degrees of freedom exceeds `ratio` (Wilson-Hilferty)."""
    variance = 2 / (9 * freedom)
    return 0.5 * math.erfc((ratio ** (1 / 3) - 1 + variance) / math.sqrt(2 * variance))
