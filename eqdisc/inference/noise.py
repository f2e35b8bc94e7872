"""The noise in gridded data, from high differences along the axis where the signal is smoothest.

Differences see only the part of the noise that changes from one point to the next.
"""

from collections.abc import Sequence

import numpy as np

from eqdisc.data.observations import Grid
from eqdisc.numerics.weak.gaps import differences

ORDER = 8
SAMPLE = 60_000
"""About this many values serve to compare axes and to size features."""
MEDIAN_TO_SIGMA = 1.4826
"""Sigma over the median magnitude, for Gaussian noise."""
OUTLIER = 5.5
"""A value this many local sigmas from what its neighbours predict, along every axis, is wild."""

Axes = Sequence[np.ndarray]


def noise_level(grid: Grid) -> float:
    """The standard deviation of the noise in a field, from the middle of the grid.

    Missing values and wild outliers do not count. Where the noise varies, this is its root mean
    square. It is 0 when no axis has the points to tell.
    """
    side = max(ORDER * 4, int((1 << 20) ** (1 / len(grid.shape))))
    index = tuple(slice(max(0, (n - side) // 2), (n + side) // 2) for n in grid.shape)
    axes = [axis[part] for axis, part in zip(grid.axes, index, strict=True)]
    values = grid.block(index)
    parts = (values.real, values.imag) if np.iscomplexobj(values) else (values,)
    squares = (separate(part, axes, rank_axes(part, axes))[1] ** 2 for part in parts)
    return float(np.sqrt(sum(present_mean(square) for square in squares)))


def rank_axes(values: np.ndarray, axes: Axes) -> list[int]:
    """The axes that are long enough to difference, the smoothest first."""
    ranks = {}
    for axis, x in enumerate(axes):
        if len(x) > 2:
            sample = lines(values, axis)
            rough = differences(sample, x, 1, _order(x))
            # An axis along which the values are copies says nothing of their noise.
            copies = present_mean(np.abs(np.diff(sample))) <= 1e-14 * present_mean(np.abs(sample))
            if np.isfinite(rough).any():
                ranks[axis] = (copies, present_mean(np.abs(rough)))
    return sorted(ranks, key=ranks.__getitem__)


def separate(values: np.ndarray, axes: Axes, ranked: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The values with NaN for wild outliers, and a sample of the noise at each point."""
    if not ranked:
        return values, np.zeros(values.shape)

    def along(axis: int) -> np.ndarray:
        return differences(values, axes[axis], axis, _order(axes[axis]))

    rough = along(ranked[0])
    if not (wild := _outliers(values, rough, axes, ranked))[0].size:
        return values, rough
    values = values.copy()
    values[wild] = np.nan
    # Outliers that hid one another along one axis show along the next.
    for turn in range(1, max(len(ranked), 2) + 1):
        order = np.roll(ranked, -turn).tolist()
        values[_outliers(values, along(order[0]), axes, order)] = np.nan
    return values, along(ranked[0])


def is_uniform(rough: np.ndarray) -> bool:
    """Whether noise has one size everywhere. A mixture of sizes has a kurtosis above 3."""
    squares = lines(rough, rough.ndim - 1) ** 2
    squares = squares[np.isfinite(squares)]
    if not squares.any():
        return True
    kurtosis = np.mean((squares / squares.mean()) ** 2)
    return bool(kurtosis < 3.1 + 4 * np.sqrt(24 * 3 / squares.size))


def is_white(values: np.ndarray, axes: Axes, axis: int) -> bool:
    """Whether differences over every other point are no larger than those over every point."""
    sample, x = lines(values, axis), axes[axis]
    if len(x) < 2 * ORDER + 2:
        return False
    near, far = (differences(sample[:, ::n], x[::n], 1, ORDER) ** 2 for n in (1, 2))
    return present_mean(far) <= present_mean(near) * (1.03 + 16 / np.sqrt(sample.size))


def variance_bound(values: np.ndarray, axes: Axes) -> float:
    """The variance of noise correlated over under five points; more, if signal leaks in."""
    squares = (
        present_mean(differences(lines(values, axis)[:, ::5], x[::5], 1, ORDER - 2) ** 2)
        for axis, x in enumerate(axes)
        if values.shape[axis] >= 5 * ORDER
    )
    return min(squares, default=np.inf)


def quantum(values: np.ndarray) -> float:
    """The step to which values were rounded, as by a camera or a converter; 0 if they were not."""
    sample = lines(values, 0)
    levels = np.unique(sample[np.isfinite(sample)])
    if not 8 <= len(levels) <= sample.size / 4:
        return 0.0
    gaps = np.diff(levels)
    return float(gaps.min()) if np.median(gaps) < 1.01 * gaps.min() else 0.0


def lines(values: np.ndarray, axis: int) -> np.ndarray:
    """An even sample of the lines along an axis, one a row."""
    others = max(values.ndim - 1, 1)
    step = max(1, round((values.size / SAMPLE) ** (1 / others)))
    index = tuple(
        slice(None) if a == axis else slice(min(step, n) // 2, None, step)
        for a, n in enumerate(values.shape)
    )
    return np.moveaxis(values[index], axis, -1).reshape(-1, values.shape[axis])


def present_mean(values: np.ndarray) -> float:
    """The mean of the values that are not NaN; 0 if there is none."""
    mean = values.mean() if values.size else 0.0
    return float(mean) if not np.isnan(mean) else present_mean(values[~np.isnan(values)])


def _order(x: np.ndarray) -> int:
    return min(ORDER, len(x) - 1)


def _outliers(
    values: np.ndarray, rough: np.ndarray, axes: Axes, ranked: list[int]
) -> tuple[np.ndarray, ...]:
    """The indices of single points that stand out from their surroundings along every axis."""
    sample = np.abs(lines(rough, ranked[0]))
    sample = sample[np.isfinite(sample)]
    typical = MEDIAN_TO_SIGMA * np.median(sample) if sample.size else np.inf
    field = lines(values, ranked[0])
    spread = present_mean(np.abs(field - present_mean(field)))
    # Clean data have differences near rounding, beside which any feature would stand out.
    least = max(OUTLIER * typical, 0.02 * spread)
    points = np.nonzero(np.abs(rough) > least)
    if points[0].size and (step := quantum(values)):
        least = max(least, 4 * step)
        points = np.nonzero(np.abs(rough) > least)
    for axis in ranked:
        if not points[0].size:
            break
        along = rough
        if axis != ranked[0]:
            along = differences(values, axes[axis], axis, _order(axes[axis]))
        size = np.abs(along[points])
        around = np.sort(np.abs(_around(along, points, axis)), axis=1)
        middle = np.isfinite(around).sum(axis=1) // 2
        local = MEDIAN_TO_SIGMA * around[np.arange(len(around)), middle]
        keep = ~(size <= np.maximum(least / 2, OUTLIER * local))
        if len(ranked) == 1:
            keep &= _is_peak(along, points, axis)
        elif axis != ranked[0]:
            # A difference hardly feels the values at the ends of its axis.
            keep |= (points[axis] < 2) | (points[axis] >= values.shape[axis] - 2)
        points = tuple(index[keep] for index in points)
    return points


def _around(values: np.ndarray, points: tuple[np.ndarray, ...], axis: int) -> np.ndarray:
    """The values on the lines next to each point's own; on its own line if there is no other."""
    reach = {1: 30, 2: 4}.get(values.ndim, 2)
    offsets = np.indices((2 * reach + 1,) * values.ndim).reshape(values.ndim, -1) - reach
    if values.ndim > 1:
        offsets = offsets[:, np.abs(offsets[axis]) <= 2]
    near = zip(points, offsets, values.shape, strict=True)
    return values[
        tuple(np.clip(p.clip(reach, n - 1 - reach)[:, None] + o, 0, n - 1) for p, o, n in near)
    ]


def _is_peak(rough: np.ndarray, points: tuple[np.ndarray, ...], axis: int) -> np.ndarray:
    """Whether a difference is the largest among its neighbours, as it is at an outlier itself."""
    size, peak = np.abs(rough[points]), np.ones(len(points[0]), dtype=bool)
    for shift in (-1, 1):
        index = list(points)
        index[axis] = np.clip(points[axis] + shift, 0, rough.shape[axis] - 1)
        peak &= ~(np.abs(rough[tuple(index)]) > size)
    return peak
