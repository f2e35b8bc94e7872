"""Grids with missing values: differences across the gaps, and interpolation into small ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eqdisc.numerics.weak.stencils import barycentric, difference_band

NEIGHBOURS = 6
LARGEST_GAIN = 25.0
"""An interpolation that would multiply the noise's variance by more than this is not made."""


def differences(values: np.ndarray, x: np.ndarray, axis: int, order: int) -> np.ndarray:
    """A high difference at each point, scaled to the size of white noise; NaN where there is none.

    It runs over the nearest values that are present.
    """
    present = np.isfinite(values)
    if present.all():
        return difference_band(x, order).along(values, axis)
    lines = _Lines(values, x, axis)
    result = np.full(lines.shape, np.nan)
    usable, window = lines.windows(lines.present, order + 1)
    weights = barycentric(lines.places[window])
    result.flat[lines.present[usable]] = np.sum(weights * lines.values[window], axis=1)
    return np.moveaxis(result, -1, axis)


@dataclass(frozen=True)
class Filled:
    """A grid whose small gaps are interpolated, and what that does to its noise."""

    values: np.ndarray
    """NaN remains where a gap is too wide."""
    gain: np.ndarray
    """The variance of each value, over that of a measured one."""
    share: np.ndarray
    """The total weight of each measurement in a smooth sum over the filled grid."""


def fill(values: np.ndarray, axes: Sequence[np.ndarray], widest: dict[int, int]) -> Filled:
    """Interpolate along the axes in `widest`, best first, over gaps of up to that many points."""
    values, gain = values.copy(), np.ones(values.shape)
    index = np.arange(values.size).reshape(values.shape)
    steps = []
    # Quiet interpolations go first, along any axis; the later rounds may lean on their results.
    for limit in (3.0, LARGEST_GAIN):
        for axis, gap in widest.items():
            lines, flat = _Lines(values, axes[axis], axis), np.moveaxis(index, axis, -1).ravel()
            targets, window, weights = lines.interpolation(gap)
            sources = flat[lines.present[window]]
            gains = np.sum(weights**2 * gain.flat[sources], axis=1)
            good = gains <= limit
            targets, sources, weights = flat[targets[good]], sources[good], weights[good]
            values.flat[targets] = np.sum(weights * values.flat[sources], axis=1)
            gain.flat[targets] = gains[good]
            steps.append((targets, sources, weights))
    share = np.ones(values.size)
    for targets, sources, weights in reversed(steps):
        share += np.bincount(sources.ravel(), (weights * share[targets, None]).ravel(), values.size)
        share[targets] = 0
    return Filled(values, gain, share.reshape(values.shape))


class _Lines:
    """The values that are present, listed line by line along one axis."""

    def __init__(self, values: np.ndarray, x: np.ndarray, axis: int) -> None:
        moved = np.moveaxis(values, axis, -1)
        self.shape, self.x, flat = moved.shape, x, moved.ravel()
        self.present = np.flatnonzero(np.isfinite(flat))
        self.missing = np.flatnonzero(~np.isfinite(flat))
        self.values, self.places = flat[self.present], x[self.present % len(x)]
        self.bounds = np.searchsorted(self.present, np.arange(0, flat.size + 1, len(x)))

    def windows(self, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Which points have `count` values on their line, and for those the nearest ones."""
        line = points // len(self.x)
        first, last = self.bounds[line], self.bounds[line + 1] - count
        usable = first <= last
        start = np.clip(np.searchsorted(self.present, points) - count // 2, first, last)
        return usable, start[usable, None] + np.arange(count)

    def interpolation(self, gap: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The missing points in narrow gaps, with their neighbours and Lagrange weights."""
        usable, window = self.windows(self.missing, NEIGHBOURS)
        targets = self.missing[usable]
        offsets = self.present[window] - targets[:, None]
        after = np.where(offsets > 0, offsets, len(self.x)).min(axis=1)
        before = np.where(offsets < 0, -offsets, len(self.x)).min(axis=1)
        narrow = after + before <= min(gap + 1, len(self.x))
        targets, window = targets[narrow], window[narrow]
        nodes = self.places[window]
        weights = barycentric(nodes) / (self.x[targets % len(self.x), None] - nodes)
        return targets, window, weights / weights.sum(axis=1, keepdims=True)
