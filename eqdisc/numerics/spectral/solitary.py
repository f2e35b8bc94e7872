"""Solitary waves on a periodic grid, by Petviashvili's iteration."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp
import xarray as xr

from eqdisc.errors import EquationError, InputError, SolverError
from eqdisc.numerics.spectral import terms
from eqdisc.numerics.spectral.box import (
    Box,
    ByAxis,
    Span,
    equation_on,
    layout,
    space_names,
    time_name,
)
from eqdisc.numerics.spectral.checks import Resolution
from eqdisc.symbolic.form import Form, exact, multiply_out

_MAX_ITERATIONS = 1000
_SETTLED = 1e-14
_RESIDUAL = 1e-3
"""Of the terms that the symmetry leaves out: a Jacobian vanishes on a vortex, but not in a box."""
_OWN_GRID = {1: (32, 512), 2: (24, 320), 3: (12, 112)}
"""By dimension: the half-width in decay lengths, and the points along each axis."""


def solitary_wave(
    equation: Any, speed: float = 1.0, domain: ByAxis = None, points: ByAxis = None
) -> xr.DataArray:
    """The profile of the soliton or vortex that travels along the first space axis.

    It is the periodic grid's own wave, centred in the box, so the solver moves it rigidly.

    Args:
        equation: An equation in one real field, with constant coefficients.
        speed: The wave's speed.
        domain: (low, high) by coordinate. By default, wide enough for the wave to die away.
        points: The number of points by coordinate.
    """
    form = equation_on(equation, domain, points).form
    wave = Wave(form, speed)
    _, box = layout(form, domain, points, wave.own_grid())
    values = box.shifted(wave.checked_spectrum(box), half_widths(box))
    return xr.DataArray(values, box.axes, box.names, form.fields[0], {"speed": wave.speed})


def traveling_wave(
    equation: Any, speed: float = 1.0, domain: ByAxis = None, points: ByAxis = None
) -> xr.Dataset:
    """The grid's own solitary wave, translated exactly: data with no time-stepping error.

    It starts at the centre of the box. `domain` and `points` are as for `simulate`.
    """
    form = equation_on(equation, domain, points).form
    wave = Wave(form, speed)
    times, box = layout(form, domain, points)
    spectrum, (along, *across) = wave.checked_spectrum(box), half_widths(box)
    frames = np.empty((len(times), *box.shape))
    for frame, time in zip(frames, times - times[0], strict=True):
        frame[...] = box.shifted(spectrum, [along + wave.speed * time, *across])
    axes = {time_name(form): times} | box.axes
    return xr.Dataset({form.fields[0]: (tuple(axes), frames)}, axes, {"speed": wave.speed})


def half_widths(box: Box) -> list[float]:
    return [(high - low) / 2 for low, high, _ in box.spans]


class Wave:
    """An equation in the frame of a wave: S(k) u + N(u) = 0, or u = G(u) with G = -N/S."""

    def __init__(self, form: Form, speed: float) -> None:
        self._dimensions = len(space_names(form))
        if not isinstance(speed, numbers.Real | sp.Number) or not math.isfinite(speed):
            raise InputError(f"The speed must be a real number, not {speed!r}.")
        if len(form.fields) > 1 or any(r.has(*form.coordinates) for r in form.residuals):
            raise EquationError(
                "A solitary wave needs an equation in one real field, with no coordinate in its "
                "terms. Give another start: a formula, an array, gaussian or zk-vortex."
            )
        self.speed = float(speed)
        self._form = _moving(form, exact(self.speed))
        linear, self._nonlinear = terms.split_linear(self._form.residuals[0])
        self._symbol = sp.Add(
            *(n * terms.fourier_symbol(terms.in_space(j, form)[1]) for j, n in linear.items())
        )
        if self._nonlinear == 0 or self._symbol == 0:
            raise self._none("that takes both dispersion and a nonlinear term")

    def own_grid(self) -> list[Span]:
        """A grid that resolves the wave. Its tails decay at the rates where S vanishes."""
        reach, count = _OWN_GRID[self._dimensions]
        wavenumbers = terms.WAVENUMBERS[: self._dimensions]
        symbol = sp.Poly(self._symbol, *wavenumbers).terms_gcd()[1].as_expr()
        rates: list[float] = []
        for k in wavenumbers:
            others = [other for other in wavenumbers if other != k]
            # KP's has no root across the wave until k_x has its own scale.
            found = [
                rate
                for scale in (0, *rates[:1])
                for rate in _root_sizes(symbol.subs(dict.fromkeys(others, scale)), k)[:1]
            ]
            if not found:
                raise self._none("nothing balances the nonlinear term and sets a width")
            rates.append(found[0])
        return [(-reach / rate, reach / rate, count) for rate in rates]

    def checked_spectrum(self, box: Box) -> np.ndarray:
        """`spectrum`, with a word if the grid is too coarse for it."""
        spectrum = self.spectrum(box)
        resolution = Resolution(box)
        resolution.observe({"wave": spectrum}, 0, 0, {})
        resolution.conclude()
        return spectrum

    def spectrum(self, box: Box) -> np.ndarray:
        """Of the wave that is even along each axis, with its crest at the first grid point."""
        if terms.crosses_zero(self._symbol, box):
            raise self._none("linear waves travel at that speed too, and would carry it away")
        remainder = terms.Remainder([self._nonlinear], self._form, box)
        ratios = [sp.cancel(-terms.fourier_symbol(o) / self._symbol) for _, o in remainder.pieces]
        gains = [_gain(ratio, box) for ratio in ratios]
        field = self._form.value(self._form.fields[0])

        def mapped(spectrum: np.ndarray) -> np.ndarray:
            pieces = remainder({field: spectrum}, 0)
            return sum(map(_with_gain, gains, pieces), np.zeros(box.modes))

        with np.errstate(all="ignore"):
            guess = np.nan_to_num(abs(gains[0])) ** 2
            spectrum = self._iterate(lambda s: _even(mapped(s)), guess / guess.max())
        if np.linalg.norm(mapped(spectrum) - spectrum) > _RESIDUAL * np.linalg.norm(spectrum):
            raise self._none("the equation does not keep a symmetric wave steady in this box")
        if abs(spectrum).ravel()[1:].max() < 1e-6 * abs(spectrum).max():
            raise self._none("it would be wider than the box")
        return spectrum

    def _iterate(self, mapped: Any, shape: np.ndarray) -> np.ndarray:
        """The plain map multiplies an error in amplitude by G's degree, so each step rescales.

        A start so faint that only the lowest power acts needs no guess at the field's units.
        """
        faint = 1e-20 * shape
        u = faint if np.vdot(faint, mapped(faint)) > 0 else -faint
        degree, change = 0.0, math.inf
        for _ in range(_MAX_ITERATIONS):
            image = mapped(u)
            overlap = np.vdot(u, image)
            if change > 1e-3:
                degree = np.log(np.vdot(u, mapped(1.01 * u)) / overlap) / np.log(1.01)
            if not (overlap > 0 and degree > 1.01):
                raise self._none("the nonlinear term does not balance dispersion")
            before, u = u, image * (np.vdot(u, u) / overlap) ** (degree / (degree - 1))
            last, change = change, float(np.linalg.norm(u - before) / np.linalg.norm(u))
            if change < _SETTLED or last < change < 1e3 * _SETTLED:
                return u
        raise SolverError(
            f"The search for a solitary wave of speed {self.speed:g} did not converge. "
            "Try another speed, or a finer grid."
        )

    def _none(self, reason: str) -> EquationError:
        return EquationError(
            f"Found no solitary wave of speed {self.speed:g}: {reason}. Try another speed."
        )


def _moving(form: Form, speed: sp.Expr) -> Form:
    """The form with -speed * d/dx for each d/dt."""
    assert form.time_axis is not None
    steady = {}
    for jet in form.jets:
        n = jet.orders[form.time_axis]
        moved = jet.raised(form.time_axis, -n).raised(form.space_axes[0], n)
        steady[jet.symbol] = (-speed) ** n * moved.symbol
    return replace(form, residuals=(multiply_out(form.residuals[0].xreplace(steady)),))


def _root_sizes(polynomial: sp.Expr, k: sp.Symbol) -> Sequence[float]:
    roots = np.roots([complex(c) for c in sp.Poly(polynomial, k).all_coeffs()])
    return sorted(abs(roots[roots != 0]))


def _gain(ratio: sp.Expr, box: Box) -> np.ndarray:
    """A ratio of symbols on the modes, NaN where it is infinite."""
    with np.errstate(all="ignore"):
        gain = terms.on_modes(ratio, box).copy()
    # The mean is the limit of the other modes with k_x = 0, which for KP's lump are all zero.
    mean = reduce(lambda limit, k: sp.cancel(limit).subs(k, 0), terms.WAVENUMBERS, ratio)
    gain.flat[0] = complex(mean) if mean.is_finite else np.nan
    gain[~np.isfinite(gain)] = np.nan
    return gain


def _with_gain(gain: np.ndarray, piece: np.ndarray) -> np.ndarray:
    """An infinite gain at k_x = 0 leaves a constant of integration: the wave is zero far ahead."""
    product = gain * piece
    free = np.isnan(gain)
    if free.any():
        product[free] = 0
        far = np.tensordot((-1.0) ** np.arange(len(product)), product, 1)
        far = far * 2 if product.ndim == 1 else far
        product[0] = np.where(free[0], -far, product[0])
    return product


def _even(spectrum: np.ndarray) -> np.ndarray:
    """The part of a real field that is even along every axis."""
    return reduce(
        lambda s, axis: (s + np.roll(np.flip(s, axis), 1, axis)) / 2,
        range(spectrum.ndim - 1),
        spectrum.real,
    )
