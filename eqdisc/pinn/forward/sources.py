"""Known values, from formulas, functions or data, as functions of points."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache
from numbers import Number
from typing import Any

import numpy as np
import sympy as sp
import xarray as xr
from scipy.interpolate import NdBSpline, make_interp_spline
from sympy.core.function import AppliedUndef

from eqdisc.errors import InputError
from eqdisc.symbolic.parser import parse_expression

Orders = tuple[int, ...]
Values = Callable[[np.ndarray, Orders], Any]
DEGREE = 5
"""Of the splines through data."""
WRAP = 12
"""Points copied round each end of a periodic axis, over which a spline forgets its ends."""
STEP = 1e-3
"""Of the differences that give a function's derivatives, as a share of the box."""
STENCIL = (-25 / 12, 4, -3, 4 / 3, -1 / 4)


@dataclass(frozen=True)
class Domain:
    names: tuple[str, ...]
    box: np.ndarray
    """The low and the high corner."""
    periodic: Collection[int] = ()

    def face(self, axis: int, side: int) -> Domain:
        box = self.box.copy()
        box[:, axis] = box[side, axis]
        return Domain(self.names, box, self.periodic)


@dataclass(frozen=True)
class Source:
    """A scalar function of points, or one of its derivatives."""

    what: str
    names: tuple[str, ...]
    values: Values

    def __call__(self, points: np.ndarray, orders: Orders = ()) -> np.ndarray:
        with np.errstate(all="ignore"):
            values = np.asarray(self.values(points, orders or (0,) * len(self.names)))
        if values.dtype.kind not in "biufc" or values.shape not in ((), (len(points),)):
            raise InputError(f"{self.what} must give one number for each point.")
        values = np.broadcast_to(values, len(points))
        if not (finite := np.isfinite(values)).all():
            place = zip(self.names, points[finite.argmin()], strict=True)
            where = ", ".join(f"{name}={value:.6g}" for name, value in place)
            raise InputError(f"{self.what} is infinite or undefined at {where}.")
        return values


def as_source(value: Any, domain: Domain, what: str) -> Source:
    """A number, text, a SymPy formula, a function of the coordinates by name, or a DataArray."""
    if isinstance(value, xr.Dataset) and len(value.data_vars) == 1:
        value = next(iter(value.values()))
    if isinstance(value, str):
        value = parse_expression(value)
    if isinstance(value, Number | sp.Expr):
        values = _formula(sp.S.One * value, domain.names, what)
    elif isinstance(value, xr.DataArray):
        values = _spline(value, domain, what)
    elif callable(value):
        values = _function(value, domain, what)
    else:
        raise InputError(
            f"{what} must be a formula, a function of the coordinates, or an xarray DataArray, "
            f"whose coordinates say where its values lie; not a {type(value).__name__}."
        )
    return Source(what, domain.names, values)


def _formula(formula: sp.Expr, names: Sequence[str], what: str) -> Values:
    if unknown := {s.name for s in formula.free_symbols | formula.atoms(AppliedUndef)} - {*names}:
        raise InputError(
            f"{what} holds {', '.join(sorted(unknown))}, which has no value. A formula may hold "
            f"only the coordinates ({', '.join(names)})."
        )
    symbols = {name: sp.Symbol(name, real=True) for name in names}
    formula = formula.xreplace({s: symbols[s.name] for s in formula.free_symbols}).doit()

    @cache
    def derivative(orders: Orders) -> Callable[..., Any]:
        expr = formula.diff(*zip(symbols.values(), orders, strict=True)) if any(orders) else formula
        expr = expr.replace(sp.DiracDelta, lambda *_: sp.S.Zero)
        return sp.lambdify([*symbols.values()], expr, ["scipy", "numpy"], cse=True, dummify=True)

    return lambda points, orders: derivative(orders)(*points.T)


def _function(function: Callable[..., Any], domain: Domain, what: str) -> Values:
    parameters = inspect.signature(function).parameters.values()
    takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters)
    named = {p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    used = {name: i for i, name in enumerate(domain.names) if takes_all or name in named}
    try:
        inspect.signature(function).bind(**used)
    except TypeError:
        used = {}
    if not used:
        raise InputError(
            f"{what} is a function, so name its arguments after coordinates: "
            f"{', '.join(domain.names)}."
        )
    middle, extent = domain.box.mean(axis=0), np.ptp(domain.box, axis=0)

    def values(points: np.ndarray, orders: Orders) -> Any:
        if not any(orders):
            return function(**{name: points[:, i] for name, i in used.items()})
        unit = np.eye(len(orders), dtype=int)[np.flatnonzero(orders)[0]]
        # One-sided and towards the middle, as the function may be undefined outside the box.
        step = np.where(points @ unit < middle @ unit, STEP, -STEP) * (extent @ unit)
        shifted = (points + k * np.outer(step, unit) for k in range(len(STENCIL)))
        at = [values(own, tuple(orders - unit)) for own in shifted]
        return sum(weight * value for weight, value in zip(STENCIL, at, strict=True)) / step

    return values


def _spline(array: xr.DataArray, domain: Domain, what: str) -> Values:
    """The interpolating spline. It is constant along the axes that the array lacks."""
    if strangers := {*map(str, array.dims)} - {*domain.names} | {*array.dims} - {*array.coords}:
        raise InputError(
            f"{what} has the axis {min(map(str, strangers))}. Each axis needs coordinate values, "
            f"and the name of one of {', '.join(domain.names)}."
        )
    if array.dtype.kind not in "biufc" or not np.isfinite(array.values).all():
        raise InputError(f"{what} must be numbers, with none missing. Fill or trim the gaps.")
    axes = [i for i, name in enumerate(domain.names) if array.sizes.get(name, 1) > 1]
    names = [domain.names[i] for i in axes]
    array = array.squeeze().sortby(names).transpose(*names) if names else array.squeeze()
    coefficients, knots, degrees = array.values * np.float64(1), [], []
    for position, (axis, name) in enumerate(zip(axes, names, strict=True)):
        nodes, index = _nodes(array[name].values, domain, axis, what)
        degree = min(DEGREE, len(nodes) - 1)
        spline = make_interp_spline(
            nodes, coefficients.take(index, position), degree, axis=position
        )
        coefficients = np.moveaxis(spline.c, 0, position)
        knots.append(spline.t)
        degrees.append(degree)
    whole = NdBSpline(tuple(knots), coefficients, tuple(degrees)) if axes else None

    def values(points: np.ndarray, orders: Orders) -> Any:
        own = [orders[axis] for axis in axes]
        if sum(own) < sum(orders):
            return 0.0
        return whole(points[:, axes], nu=own) if whole else coefficients

    return values


def _nodes(own: np.ndarray, domain: Domain, axis: int, what: str) -> tuple[np.ndarray, np.ndarray]:
    """An axis's nodes, and the index of the data at each. A period is continued past its ends."""
    name, (low, high) = domain.names[axis], domain.box[:, axis]
    if own.dtype.kind not in "iuf" or not (np.diff(own) > 0).all():
        raise InputError(f"{what} needs distinct numbers as its values of {name}.")
    own, index = own.astype(float), np.arange(len(own))
    first, last = np.diff(own)[[0, -1]]
    if low < own[0] - 1.001 * first or high > own[-1] + 1.001 * last:
        raise InputError(
            f"{what} covers {name} from {own[0]:.6g} to {own[-1]:.6g}, and the domain is from "
            f"{low:.6g} to {high:.6g}. Make the domain smaller."
        )
    if axis in domain.periodic and 0.5 * last < high - low - np.ptp(own) < 1.5 * last:
        turns, index = np.divmod(np.arange(-WRAP, len(own) + WRAP), len(own))
        return own[index] + turns * (high - low), index
    return own, index
