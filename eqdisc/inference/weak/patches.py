"""Boxes of data with test functions that suit their features."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eqdisc.inference.weak.signals import Signal, widest_smoother
from eqdisc.numerics.weak.bumps import REACH, Bumps, supports
from eqdisc.numerics.weak.stencils import Smoother, blur, is_irregular
from eqdisc.symbolic.form import Form

ROWS = 900
"""The most rows in a patch, over all equations. Their covariance is a dense matrix."""
FEWEST = 100
CLOSEST = 3.0
"""The least spacing of the bumps, in points."""
FINEST, COARSEST = 0.5, 4.0
"""The range of the bumps' spacing, in feature lengths. Closer bumps would add only noise, and
wider ones would average the signal away."""
WIDE = 1.4
RIPPLE = 1000.0
"""Overlapping bumps sum to a smooth function but for a ripple with the period of their spacing.
If a derivative magnifies that ripple so much more than it does the features, they overlap more."""


class Colour(NamedTuple):
    """Noise as blurred white noise. The default is the white noise that differences measured."""

    level: float = 1.0
    """A multiple of the measured variance."""
    blurs: tuple[float, ...] = ()
    """The variance of the blur along each axis, in points squared."""

    def apply(self, matrix: np.ndarray, axis: int) -> np.ndarray:
        """Weights on the noise, as weights on the white noise behind it."""
        return blur(matrix, self.blurs[axis]) if self.blurs else matrix


@dataclass(frozen=True)
class Patch:
    """A box of data with its own bumps. Patches do not overlap, so their noise is independent."""

    axes: tuple[np.ndarray, ...]
    signals: Mapping[str, Signal]
    lengths: np.ndarray
    """The size of the features along each axis, in points."""
    spacings: np.ndarray
    """Of the bumps along each axis, in points."""
    orders: Sequence[int]
    """The highest derivative along each axis."""
    fewest: float
    """The least number of bumps worth having, for the coefficients that are to be fitted."""
    colour: Colour = field(default_factory=Colour)
    _smoothers: dict[tuple[str, int, bool], Smoother] = field(default_factory=dict)

    @cached_property
    def bumps(self) -> tuple[Bumps, ...]:
        # A feature's length is a tenth of its wavelength.
        rippling = (10 * self.lengths / self.spacings) ** self.orders > RIPPLE
        reaches = REACH + rippling * (not self.faint_sigma)
        return tuple(map(Bumps, self.axes, self.spacings, self.orders, reaches))

    @cached_property
    def irregular(self) -> bool:
        return any(map(is_irregular, self.axes))

    @property
    def span(self) -> float:
        """The widest spacing of the bumps, in feature lengths."""
        return float(np.max(self.spacings / self.lengths))

    @property
    def strides(self) -> tuple[int, ...]:
        """Every so many points suffice for the smooth sums that carry the noise to the rows."""
        steps = np.maximum(1, np.minimum(self.spacings / 3.5, self.lengths))
        return tuple(int(step) if b.even else 1 for step, b in zip(steps, self.bumps, strict=True))

    @property
    def sigma(self) -> float:
        """The size of the first field's differences."""
        return next(iter(self.signals.values())).sigma

    @property
    def faint_sigma(self) -> float:
        """That size if the data are clean, and otherwise 0."""
        return self.sigma * all(signal.faint for signal in self.signals.values())

    def levelled(self, sigma: float) -> Patch:
        """The patch, weighted as if its differences were of this size, if it is clean.

        Those of clean data span many decades, and would let one patch silence all the others.
        """
        if not 0 < self.faint_sigma < sigma or self.colour.blurs:
            return self
        return replace(self, colour=Colour(min(sigma / self.faint_sigma, 1e140) ** 2))

    def widened(self) -> Patch:
        """The patch with wider bumps, which lose some signal but average away more noise."""
        spacings = WIDE * np.maximum(self.spacings, self.lengths)
        sizes = np.array([len(x) for x in self.axes])
        return replace(self, spacings=_limited(spacings, sizes, self.fewest / 2))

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
                self._smoothers[key] = widest_smoother(self.signals[name], self.axes, axis)
        return self._smoothers[key]


def make_patches(
    axes: tuple[np.ndarray, ...],
    signals: Mapping[str, Signal],
    form: Form,
) -> list[Patch]:
    """Choose bumps to suit the features, halving the block until few enough of them cover it."""
    lengths = np.min([signals[name].lengths for name in form.unknown_fields], axis=0)
    budget = ROWS * (1.5 if len(axes) > 2 else 1) / len(form.residuals) ** 0.75
    fewest = min(max(FEWEST, 8 * len(form.coefficients) / len(form.residuals)), budget / 2)
    sizes = np.array([len(x) for x in axes])
    # Narrow bumps lose less ground around a hole.
    holed = any(signal.holes is not None for signal in signals.values())
    spacings = _spacings(sizes, lengths / (4 if holed else 1), fewest, budget)
    axis = int(np.argmax(sizes / spacings))
    if np.max(spacings / lengths) > COARSEST and sizes[axis] >= 64 and sizes.prod() > 25 * budget:
        patches = []
        for half in (slice(sizes[axis] // 2), slice(sizes[axis] // 2, None)):
            index = tuple(half if a == axis else slice(None) for a in range(len(axes)))
            own = tuple(x[part] for x, part in zip(axes, index, strict=True))
            parts = {name: signal.part(index) for name, signal in signals.items()}
            patches += make_patches(own, parts, form)
        return patches
    return [Patch(axes, signals, lengths, spacings, highest_orders(form), fewest)]


def highest_orders(form: Form) -> list[int]:
    """The highest derivative along each axis."""
    return [max(jet.orders[axis] for jet in form.jets) for axis in range(len(form.coordinates))]


def _limited(spacings: np.ndarray, sizes: np.ndarray, fewest: float) -> np.ndarray:
    """Spacings that the grid resolves and that, if it allows, give the fewest bumps wanted."""
    spacings = np.maximum(np.minimum(spacings, sizes / 4), CLOSEST)
    while _count(sizes, spacings) < fewest and spacings.max() > CLOSEST:
        spacings = np.maximum(spacings / 1.1, CLOSEST)
    return spacings


def _count(sizes: np.ndarray, spacings: np.ndarray) -> int:
    return math.prod(len(supports(n, h)) for n, h in zip(sizes, spacings, strict=True))


def _spacings(sizes: np.ndarray, lengths: np.ndarray, fewest: float, budget: float) -> np.ndarray:
    """The closest spacings, in proportion to the features' lengths, that keep to the budget."""
    scale = FINEST
    while True:
        spacings = _limited(scale * lengths, sizes, fewest)
        if _count(sizes, spacings) <= budget or scale > sizes.max():
            return spacings
        scale *= 1.06
