"""Integrals of densities and fluxes over gridded data, frame by frame, free of the noise's bias.

Derivatives are central differences that wrap around. That is right for periodic data. For other
data a window w, which vanishes near the edges, hides the seam, and a law reads
d/dt <w*density> = <grad w . flux>: the flux is averaged over a layer, which tames its noise.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, reduce

import numpy as np
import sympy as sp
from scipy.ndimage import correlate1d, uniform_filter
from scipy.special import beta, betainc

from eqdisc.data.observations import Grid
from eqdisc.symbolic.divergence import covariance_symbol, noise_pairs
from eqdisc.symbolic.evaluate import evaluator
from eqdisc.symbolic.form import Form
from eqdisc.symbolic.jets import Jet, jets_in, partial

POINTS = 350_000
"""Frames are skipped so as to use about this many points."""
FRAMES = (13, 201)
BLOCK = 30_000
ROUGHNESS_ORDER = 8
SHORTEST_RAMP, LONGEST_RAMP = 6, 24

Balance = tuple[sp.Expr, Mapping[int, sp.Expr]]
"""A density, and its fluxes by axis."""


@dataclass(frozen=True)
class Integrals:
    """Arrays of shape (laws, frames)."""

    total: np.ndarray
    size: np.ndarray
    """The integral of the density's magnitude."""
    inflow: np.ndarray


class Frames:
    """Some of the times of fields that share a grid, whose space axes are evenly spaced.

    `order` lists the grids' axes in the order of the form's. A field may have length 1 along an
    axis on which it does not depend.
    """

    def __init__(
        self, form: Form, grids: Mapping[str, Grid], order: Sequence[int], jets: Sequence[Jet]
    ) -> None:
        assert form.time_axis is not None
        self.form, self.grids, self.time = form, grids, form.time_axis
        self._layout = [order[axis] for axis in (self.time, *form.space_axes)]
        widest = max(grids.values(), key=lambda grid: grid.size)
        self.axes = [widest.axes[axis] for axis in order]
        self.frame_size = widest.size // len(self.axes[self.time])
        highest = np.max([(0,) * len(order), *(jet.orders for jet in jets)], axis=0)
        self._reach = [self._half_width(axis, n, fine=True) for axis, n in enumerate(highest)]
        usable = np.arange(
            self._reach[self.time], len(self.axes[self.time]) - self._reach[self.time]
        )
        count = np.clip(POINTS // self.frame_size, *FRAMES)
        self.indices = usable[:: max(1, math.ceil((len(usable) - 1) / count))]
        self.times = self.axes[self.time][self.indices]
        self._stencils: dict[tuple[int, int, bool], np.ndarray] = {}

    def blocks(self) -> Iterator[slice]:
        """The frames, a few at a time."""
        step = max(1, BLOCK // self.frame_size)
        return (slice(start, start + step) for start in range(0, len(self.indices), step))

    def read(self, field: str, block: slice, shift: int = 0) -> np.ndarray:
        """A field at some frames, or `shift` times later. Time is the first axis."""
        grid, axis = self.grids[field], self._layout[0]
        chosen = np.minimum(self.indices[block] + shift, grid.shape[axis] - 1)
        frames = [grid.block((*[slice(None)] * axis, slice(i, i + 1))) for i in chosen]
        return np.concatenate([frame.transpose(self._layout) for frame in frames])

    def has_room(self, axis: int) -> bool:
        """Whether an axis is long enough for a window."""
        return len(self.axes[axis]) >= 2 * (self._reach[axis] + SHORTEST_RAMP) + 1

    def integrals(
        self,
        laws: Sequence[Balance],
        sigmas: Mapping[str, float | None],
        windowed: Sequence[int],
        *,
        fine: bool,
        seed: int | None = None,
    ) -> Integrals:
        """Integrate under a window along the `windowed` axes.

        `sigmas` holds each field's noise; where it is None, `roughness` gives it point by point.
        With a `seed`, as much noise again is added, to show its effect. A result that is not `fine`
        takes shorter differences and every other point, to show the effect of the grid.
        """
        exprs = [e for law, flux in laws for e in (law, *(flux[axis] for axis in windowed))]
        corrected, pairs = _unbiased(tuple(exprs))
        evaluate, jets = evaluator(corrected, np), jets_in(*exprs)
        weights = [self._weights(windowed, axis, fine) for axis in (None, *windowed)]
        rng = None if seed is None else np.random.default_rng(seed)
        result = np.zeros((3, len(laws), len(self.indices)))
        for block in self.blocks():
            read = cache(functools.partial(self._noisier, block, sigmas, rng))
            values = self._jets(jets, block, fine, read) | self._coordinates(block)
            variances = {
                field: roughness(read(field, 0)) if sigma is None else sigma**2 * (1 + bool(rng))
                for field, sigma in sigmas.items()
            }
            for symbol, (a, b) in pairs.items():
                values[symbol] = variances[a.field] * self._gain(a, b, block, fine)
            shape = (len(self.indices[block]), *weights[0].shape)
            arrays = (np.broadcast_to(a, shape) for a in evaluate(values))
            for i in range(len(laws)):
                density, *fluxes = (next(arrays) for _ in weights)
                result[0, i, block] = _integral(density, weights[0])
                result[1, i, block] = _integral(np.abs(density), weights[0])
                result[2, i, block] = sum(map(_integral, fluxes, weights[1:]))
        return Integrals(*result)

    def _noisier(
        self,
        block: slice,
        sigmas: Mapping[str, float | None],
        rng: np.random.Generator | None,
        field: str,
        shift: int,
    ) -> np.ndarray:
        values, sigma = self.read(field, block, shift), sigmas[field]
        if rng is None:
            return values
        noise = rng.standard_normal(values.shape)
        if sigma is not None:
            return values + sigma * noise
        variance = uniform_filter(roughness(values), 5, axes=range(1, values.ndim))
        return values + np.sqrt(np.abs(variance)) * noise

    def _jets(
        self, jets: Sequence[Jet], block: slice, fine: bool, read: Callable[[str, int], np.ndarray]
    ) -> dict[sp.Symbol, np.ndarray]:
        known: dict[Jet, np.ndarray] = {}
        for wanted in jets:
            jet = self.form.value(wanted.field).raised(self.time, wanted.orders[self.time])
            if jet not in known:
                stencil = self._stencil(self.time, jet.order, block, fine).T
                shifts = enumerate(stencil, -(len(stencil) // 2))
                known[jet] = reduce(
                    np.add, (self._column(w) * read(jet.field, i) for i, w in shifts)
                )
            for place, axis in enumerate(self.form.space_axes, 1):
                lower, jet = jet, jet.raised(axis, wanted.orders[axis])
                if jet not in known:
                    stencil = self._stencil(axis, jet.orders[axis], block, fine)[0]
                    known[jet] = correlate1d(known[lower], stencil, place, mode="wrap")
        return {jet.symbol: known[jet] for jet in jets}

    def _coordinates(self, block: slice) -> dict[sp.Symbol, np.ndarray]:
        axes = (self.time, *self.form.space_axes)
        mesh = np.ix_(self.times[block], *(self.axes[axis] for axis in axes[1:]))
        return {self.form.coordinates[axis]: x for axis, x in zip(axes, mesh, strict=True)}

    def _column(self, by_frame: np.ndarray) -> np.ndarray:
        return by_frame.reshape(-1, *[1] * len(self.form.space_axes))

    def _half_width(self, axis: int, order: int, fine: bool) -> int:
        """Differences are of order 6 or 4 in space, and 4 or 2 in time."""
        return (order + 1) // 2 + fine + (axis != self.time) if order else 0

    def _stencil(self, axis: int, order: int, block: slice, fine: bool) -> np.ndarray:
        """The weights of a derivative: a row for each frame in time, and one row in space."""
        if (axis, order, fine) not in self._stencils:
            x, half = self.axes[axis], self._half_width(axis, order, fine)
            step, offsets = (x[-1] - x[0]) / (len(x) - 1), np.arange(-half, half + 1)[None]
            if axis == self.time:
                offsets = (x[self.indices[:, None] + offsets] - self.times[:, None]) / step
            self._stencils[axis, order, fine] = _differences(offsets.round(9), order) / step**order
        return self._stencils[axis, order, fine][block if axis == self.time else slice(None)]

    def _gain(self, a: Jet, b: Jet, block: slice, fine: bool) -> np.ndarray:
        """The covariance of two jets of unit white noise."""
        gain = np.ones(1)
        for axis, orders in enumerate(zip(a.orders, b.orders, strict=True)):
            short, long = (self._stencil(axis, n, block, fine) for n in sorted(orders))
            margin = (long.shape[1] - short.shape[1]) // 2
            gain = gain * (short * long[:, margin : long.shape[1] - margin]).sum(axis=1)
        return self._column(gain)

    def _weights(self, windowed: Sequence[int], sloped: int | None, fine: bool) -> np.ndarray:
        """Quadrature weights times the window, or times its slope along one axis."""
        factors = []
        for axis in self.form.space_axes:
            x = self.axes[axis]
            weights = np.full(len(x), (x[-1] - x[0]) / (len(x) - 1))
            if axis in windowed:
                window, slope = _window(len(x), self._reach[axis])
                weights = slope if axis == sloped else weights * window
            if not fine and (axis in windowed or len(x) % 2 == 0):
                weights = weights * 2 * (np.arange(len(x)) % 2)
            factors.append(weights)
        return reduce(np.multiply.outer, factors, np.ones(()))


def roughness(frames: np.ndarray) -> np.ndarray:
    """A sample of the noise's variance at each point, from differences along the longest axis."""
    axis = 1 + int(np.argmax(frames.shape[1:]))
    gain = math.comb(2 * ROUGHNESS_ORDER, ROUGHNESS_ORDER)
    squares = np.diff(frames, ROUGHNESS_ORDER, axis) ** 2 / gain
    margins = [(ROUGHNESS_ORDER // 2 * (i == axis),) * 2 for i in range(frames.ndim)]
    return np.pad(squares, margins, mode="reflect")


def _integral(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return values.reshape(len(values), -1) @ weights.ravel()


def _differences(offsets: np.ndarray, order: int) -> np.ndarray:
    """For each row of points, the weights that differentiate the polynomial through them, at 0."""
    width = offsets.shape[1]
    powers = offsets[:, None, :].astype(float) ** np.arange(width)[:, None]
    return np.linalg.solve(powers, np.eye(width)[order] * math.factorial(order))


def _window(count: int, margin: int) -> tuple[np.ndarray, np.ndarray]:
    """A plateau with smooth ramps that is 0 on `margin` points at each end, and its slope."""
    ramp = np.clip(count // 5, SHORTEST_RAMP, LONGEST_RAMP)
    ramp = min(ramp, (count - 1) // 2 - margin)
    s = np.clip((np.arange(count) - margin) / ramp, 0, 1)
    rise, slope = betainc(5, 5, s), (s * (1 - s)) ** 4 / (beta(5, 5) * ramp)
    return rise * rise[::-1], slope - slope[::-1]


@lru_cache(maxsize=64)
def _unbiased(exprs: tuple[sp.Expr, ...]) -> tuple[list[sp.Expr], dict[sp.Symbol, tuple[Jet, Jet]]]:
    """Subtract half the Hessian times the jets' covariance, which is exact up to cubic terms."""
    pairs, corrected = {}, []
    for expr in exprs:
        bias = []
        slopes = {jet: partial(expr, jet.symbol) for jet in jets_in(expr)}
        for a, b in noise_pairs(list(slopes)):
            if slopes[a].has(b.symbol):
                pairs[covariance := covariance_symbol(a, b)] = a, b
                bias.append(covariance * partial(slopes[a], b.symbol) / (1 + (a == b)))
        corrected.append(expr - sp.Add(*bias))
    return corrected, pairs
