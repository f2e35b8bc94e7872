"""One field on a block of the grid: outliers dropped, gaps filled, noise and features sized."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eqdisc.inference import noise
from eqdisc.numerics.weak.gaps import differences, fill
from eqdisc.numerics.weak.integrals import contract
from eqdisc.numerics.weak.stencils import Smoother

DEGREE = 10
"""Of the local polynomials that give the derivatives that cannot be moved onto the bumps."""
CLEAN = 3e-4
"""Differences below this share of a field's spread, if uneven, are the signal's and not noise."""

Variance = np.ndarray | float


@dataclass(frozen=True)
class Signal:
    """One field on a block. An axis that the field does not depend on has length 1."""

    values: np.ndarray
    holes: np.ndarray | None
    """True where there is no value. `values` holds a stand-in there."""
    variance: Variance
    """Of the noise in each value."""
    density: Variance
    """The variance that each point adds to a smooth sum: `variance`, but for filled gaps."""
    sigma: float
    lengths: tuple[float, ...]
    """The size of the features along each axis, in points."""
    faint: bool
    """Whether the differences are so small that they may well be numerical error."""
    real: bool
    """Whether the differences are surely noise, and not the signal's own roughness."""
    white: bool
    """Whether there is no sign of correlation in the noise."""
    gauged: bool
    """Whether smooth sums are sure to hold no more noise than `density` says."""

    def part(self, index: tuple[slice, ...]) -> Signal:
        """The field on a box within the block."""
        own = tuple(
            i if n > 1 else slice(None) for i, n in zip(index, self.values.shape, strict=True)
        )
        arrays: dict[str, Any] = {
            name: np.ascontiguousarray(array[own])
            for name, array in vars(self).items()
            if isinstance(array, np.ndarray)
        }
        return replace(self, **arrays)


def measure(values: np.ndarray, sigma: np.ndarray | None, axes: Sequence[np.ndarray]) -> Signal:
    """Drop outliers, fill small gaps, and find the size of the noise at each point."""
    usable = np.isfinite(values if sigma is None else values + sigma)
    values = np.ascontiguousarray(values) if usable.all() else np.where(usable, values, np.nan)
    ranked = noise.rank_axes(values, axes)
    values, rough = noise.separate(values, axes, ranked)
    sample = noise.lines(values, 0)
    level = noise.present_mean(rough**2 if sigma is None else sigma[usable] ** 2)
    # Rounding is the least noise that data can have.
    level += 1e-32 * noise.present_mean(sample**2) or 1e-300
    faint = level < CLEAN**2 * noise.present_mean((sample - noise.present_mean(sample)) ** 2)
    uniform = noise.is_uniform(rough)
    variance: Variance = level
    if sigma is not None:
        variance = np.where(usable, sigma**2, level) + 1e-12 * level
    elif not (uniform or faint):
        # Rounded values that change slowly have no differences at all in places.
        rounding = noise.quantum(values) ** 2 / 12
        variance = np.maximum(_local_variance(rough), rounding) + 1e-12 * level
        level = max(level, rounding)
    white = not ranked or (faint and not uniform) or _is_white(values, axes, ranked)
    flags = {
        "faint": faint,
        "real": uniform and white and not faint,
        "white": white,
        "gauged": white and isinstance(variance, float),
    }
    lengths = tuple(_feature_length(values, level, axis) for axis in range(values.ndim))
    if np.isfinite(values).all():
        return Signal(values, None, variance, variance, math.sqrt(level), lengths, **flags)
    filled = fill(values, axes, {axis: max(4, int(lengths[axis])) for axis in ranked})
    holes = np.isnan(filled.values)
    return Signal(
        np.where(holes, noise.present_mean(values), filled.values),
        holes if holes.any() else None,
        variance * filled.gain,
        variance * filled.share**2,
        math.sqrt(level),
        lengths,
        **flags,
    )


def _is_white(values: np.ndarray, axes: Sequence[np.ndarray], ranked: list[int]) -> bool:
    """Whether the noise is white along the smoothest axis, or along one that shows as little.

    Across gaps or thin features, signal leaks into the wide differences and looks like colour.
    """

    def squares(axis: int, step: int) -> np.ndarray:
        sample, x = noise.lines(values, axis)[:, ::step], axes[axis][::step]
        return differences(sample, x, 1, noise.ORDER) ** 2

    white = noise.is_white(values, axes, ranked[0])
    long_axes = [axis for axis in ranked if len(axes[axis]) >= 2 * noise.ORDER + 2]
    if white or ranked[0] not in long_axes:
        return white
    near = squares(ranked[0], 1)
    # Noise that gathers in a small part of the grid is measured on few points.
    scatter = 16 * math.sqrt(noise.present_mean(near**2) / 3 / near.size)
    most = 1.03 * noise.present_mean(near) + scatter
    return any(all(noise.present_mean(squares(a, n)) <= most for n in (1, 2)) for a in long_axes)


def _local_variance(rough: np.ndarray) -> np.ndarray:
    """The mean square of the differences in the small cell around each point."""
    side = {1: 25, 2: 4}.get(rough.ndim, 3)
    cells = [np.arange(n) // side for n in rough.shape]
    sums = [1.0 * (cell == np.arange(cell[-1] + 1)[:, None]) for cell in cells]
    present = np.isfinite(rough)
    whole = present.all()
    total = contract(sums, rough**2 if whole else np.where(present, rough, 0) ** 2)
    count = contract(sums, 1.0 if whole else 1.0 * present)
    local = np.where(count > 0, total / np.maximum(count, 1), total.sum() / count.sum())
    for axis, cell in enumerate(cells):
        local = local.take(cell, axis)
    return local


def _feature_length(values: np.ndarray, variance: float, axis: int) -> float:
    """The lag, in points, at which the signal's second difference is a third of its spread.

    For a sine wave that is a tenth of the wavelength.
    """
    lines = noise.lines(values, axis)
    size = lines.shape[1]
    spread = noise.present_mean((lines - noise.present_mean(lines)) ** 2) - variance
    # The second term keeps the scatter of the noise from passing for a feature.
    target = 0.1 * spread + 6 * variance * 8 / math.sqrt(lines.size)
    lag, before = 1, (0, 0.0)
    while 2 * lag < size and spread > 0:
        bend = lines[:, 2 * lag :] - 2 * lines[:, lag:-lag] + lines[:, : -2 * lag]
        reached = (max(noise.present_mean(bend**2) - 6 * variance, 0) / target) ** 0.25
        if reached >= 1:
            return float(np.interp(1, [before[1], reached], [before[0], lag]))
        lag, before = math.ceil(1.6 * lag), (lag, reached)
    return size / 2


def widest_smoother(signal: Signal, axes: Sequence[np.ndarray], axis: int) -> Smoother:
    """Two steps short of the widest window whose polynomials leave no more than the noise."""
    lines = noise.lines(signal.values, axis)
    lines = lines[:: max(1, lines.size // 20_000)]
    x, widths, variance = axes[axis], [DEGREE + 1] * 3, signal.sigma**2
    if not (signal.white or signal.faint):
        # Differences of neighbours miss most of a correlated noise.
        bound = noise.variance_bound(signal.values, axes)
        variance = float(np.clip(bound, variance, 1e3 * variance)) if bound < np.inf else variance
    least = math.inf
    while widths[-1] < min(len(x), 300):
        trial = Smoother(x, int(widths[-1] * 1.3) | 1, DEGREE)
        band, places = trial.band(0), np.arange(len(x))
        leverage = band.weights[places, places - band.starts].mean()
        left = np.mean((lines - band.along(lines, 1)) ** 2) / (1 - leverage)
        least = min(least, left)
        if left > 1.05 * max(min(least, 1.2 * variance), variance):
            break
        widths.append(trial.width)
    return Smoother(x, widths[-2], DEGREE)
