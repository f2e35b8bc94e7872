"""A block of data made ready for the weak form: gaps filled, noise measured, bumps chosen."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from eqdisc.inference import noise
from eqdisc.numerics.weak.bumps import Bumps, supports
from eqdisc.numerics.weak.gaps import fill
from eqdisc.numerics.weak.integrals import along, contract
from eqdisc.numerics.weak.stencils import Smoother

ROWS = 900
"""The most rows in a patch, over all equations. Their covariance is a dense matrix."""
CLOSEST = 3.0
"""The least spacing of the bumps, in points."""
FINEST, COARSEST = 0.5, 4.0
"""The range of the bumps' spacing, in feature lengths. Closer bumps would add only noise, and
wider ones would average the signal away."""
DEGREE = 10
"""Of the local polynomials that give the derivatives that cannot be moved onto the bumps."""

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

    def part(self, index: tuple[slice, ...]) -> Signal:
        own = tuple(i if n > 1 else slice(None) for i, n in zip(index, self.values.shape))  # noqa: B905
        variance, density = (
            v[own] if isinstance(v, np.ndarray) else v for v in (self.variance, self.density)
        )
        holes = None if self.holes is None else self.holes[own]
        return Signal(np.ascontiguousarray(self.values[own]), holes, variance, density, self.sigma)


@dataclass(frozen=True)
class Patch:
    """A box of data with its own bumps. Patches do not overlap, so their noise is independent."""

    axes: tuple[np.ndarray, ...]
    signals: Mapping[str, Signal]
    bumps: tuple[Bumps, ...]
    strides: tuple[int, ...]
    """Every so many points suffice for the smooth sums that carry the noise to the rows."""
    _smoothers: dict[tuple[str, int, bool], Smoother] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of bumps along each axis."""
        return tuple(map(len, self.bumps))

    def smoother(self, name: str, axis: int, rough: bool = False) -> Smoother:
        """The local polynomials of a field. `rough` ones are less accurate, to gauge the error."""
        key = (name, axis, rough)
        if key not in self._smoothers:
            x = self.axes[axis]
            if rough:
                fine = self.smoother(name, axis)
                self._smoothers[key] = Smoother(x, fine.width, max(fine.degree - 2, 1))
            else:
                self._smoothers[key] = _widest_smoother(self.signals[name], x, axis)
        return self._smoothers[key]


def measure(values: np.ndarray, sigma: np.ndarray | None, axes: Sequence[np.ndarray]) -> Signal:
    """Drop outliers, fill small gaps, and find the size of the noise at each point."""
    usable = np.isfinite(values) if sigma is None else np.isfinite(values + sigma)
    values = np.ascontiguousarray(values) if usable.all() else np.where(usable, values, np.nan)
    ranked = noise.rank_axes(values, axes)
    values, rough = noise.separate(values, axes, ranked)
    variance = _variance(rough) if sigma is None else np.where(usable, sigma, 0.0) ** 2
    sample = noise.lines(values, 0)
    # Rounding is the least noise that data can have.
    variance = variance + (1e-32 * noise.present_mean(sample**2) or 1e-300)
    present = np.isfinite(values)
    if present.all():
        return Signal(values, None, variance, variance, math.sqrt(np.mean(variance)))
    level = noise.present_mean(np.broadcast_to(variance, values.shape)[present])
    if sigma is not None:
        variance = np.where(usable, variance, level)
    gaps = {a: max(4, int(_feature_length(values, level, a))) for a in ranked}
    filled = fill(values, axes, gaps)
    holes = np.isnan(filled.values)
    return Signal(
        np.where(holes, noise.present_mean(values), filled.values),
        holes if holes.any() else None,
        variance * filled.gain,
        variance * filled.share**2,
        math.sqrt(level),
    )


def make_patches(
    axes: tuple[np.ndarray, ...],
    signals: Mapping[str, Signal],
    governed: Sequence[str],
    orders: Sequence[int],
    equations: int,
) -> list[Patch]:
    """Choose bumps to suit the features, halving the block until few enough of them cover it."""
    shape = [len(x) for x in axes]
    lengths = np.array(
        [
            min(_feature_length(_measured(signals[f]), signals[f].sigma ** 2, a) for f in governed)
            for a in range(len(axes))
        ]
    )
    budget = ROWS * (1.5 if len(axes) > 2 else 1) / equations**0.75

    def cover(index: tuple[slice, ...]) -> list[Patch]:
        own = tuple(x[part] for x, part in zip(axes, index, strict=True))
        sizes, scale = np.array([len(x) for x in own]), FINEST
        while True:
            spacings = np.clip(scale * lengths, CLOSEST, np.maximum(sizes / 4, CLOSEST))
            counts = [len(supports(n, h)) for n, h in zip(sizes, spacings, strict=True)]
            if math.prod(counts) <= budget or scale > sizes.max():
                break
            scale *= 1.06
        axis = int(np.argmax(counts))
        if scale > COARSEST and sizes[axis] >= 64 and sizes.prod() > 100 * budget:
            start, middle = index[axis].start, index[axis].start + sizes[axis] // 2
            halves = (slice(start, middle), slice(middle, index[axis].stop))
            return [p for half in halves for p in cover((*index[:axis], half, *index[axis + 1 :]))]
        bumps = tuple(map(Bumps, own, spacings, orders))
        strides = tuple(
            max(1, int(min(h / 3.5, length))) if b.even else 1
            for h, length, b in zip(spacings, lengths, bumps, strict=True)
        )
        return [Patch(own, {name: s.part(index) for name, s in signals.items()}, bumps, strides)]

    return cover(tuple(slice(0, n) for n in shape))


def _measured(signal: Signal) -> np.ndarray:
    if isinstance(signal.density, float):
        return signal.values
    invented = signal.density == 0 if signal.holes is None else signal.holes | (signal.density == 0)
    return np.where(invented, np.nan, signal.values) if invented.any() else signal.values


def _variance(rough: np.ndarray) -> Variance:
    """The mean square of the differences: over the block, or locally if it varies."""
    if noise.is_uniform(rough):
        return noise.present_mean(rough**2)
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


def _widest_smoother(signal: Signal, x: np.ndarray, axis: int) -> Smoother:
    """Two steps short of the widest window whose polynomials leave no more than the noise."""
    lines = noise.lines(signal.values, axis)
    lines = lines[:: max(1, lines.size // 20_000)]
    widths = [DEGREE + 1] * 3
    least = math.inf
    while widths[-1] < min(len(x), 300):
        trial = Smoother(x, int(widths[-1] * 1.3) | 1, DEGREE)
        left = np.mean((lines - along(trial.matrix(0), lines, 1)) ** 2)
        left /= 1 - np.mean(trial.own_weights(0))
        least = min(least, left)
        if left > 1.05 * max(min(least, 1.2 * signal.sigma**2), signal.sigma**2):
            break
        widths.append(trial.width)
    return Smoother(x, widths[-2], DEGREE)
