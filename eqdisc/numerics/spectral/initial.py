"""Initial states and given fields, from formulas, arrays or names to values on the grid."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp
import xarray as xr
from sympy.core.function import AppliedUndef

from eqdisc.errors import InputError
from eqdisc.numerics.spectral.box import Box, time_name
from eqdisc.numerics.spectral.starts import STARTS, Start, start, start_name
from eqdisc.numerics.spectral.system import System
from eqdisc.symbolic.equation import Equation, name_of, require
from eqdisc.symbolic.form import Form, multiply_out
from eqdisc.symbolic.jets import Jet
from eqdisc.symbolic.parser import parse_expression


def initial_state(equation: Equation, system: System, initial: Any, time: float) -> np.ndarray:
    """The spectra of the system's state. A time derivative that is left out is that of the one
    below it: of its formula if it has one, and otherwise zero."""
    form, box = system.form, system.box
    clock = time_name(form)
    labels = {
        (field, jet.order): field + "_" * bool(jet.order) + clock * jet.order
        for field in equation.fields
        for jet in system.state
        if jet.field == equation.notation.real_names(field)[0]
    }
    sources = _by_label(initial, list(labels.values()), list(equation.fields))
    spectra: dict[tuple[str, int], np.ndarray] = {}
    below: Any = None
    for (field, order), label in labels.items():
        if label in sources:
            source = _interpreted(sources[label], equation)
        elif order:
            source = below.diff(_symbol(equation, clock)) if isinstance(below, sp.Expr) else 0
        else:
            raise InputError(f"Give an initial state for {label} too, in a dict by field.")
        below = source
        values = sampled(source, equation, box, time, f"The initial {label}")
        names = equation.notation.real_names(field)
        if len(names) == 1 and abs(values.imag).max() > 1e-12 * abs(values.real).max():
            raise InputError(f"The initial {label} is complex, but {field} is a real field.")
        for name, part in zip(names, (values.real, values.imag), strict=False):
            spectra[name, order] = box.forward(part)
    return np.array([spectra[jet.field, jet.order] for jet in system.state])


def given_formulas(equation: Equation, given: Mapping[Any, Any] | None) -> dict[str, sp.Expr]:
    """A formula in the equation's coordinates for each of its given fields."""
    found = {
        require(name_of(name), equation.given, "given field"): _interpreted(value, equation)
        for name, value in (given or {}).items()
    }
    for name in equation.given:
        if not isinstance(found.get(name), sp.Expr):
            raise InputError(f"Give a formula for the input {name}, as in given={{{name!r}: ...}}.")
    return found


def closed_form(equation: Equation, formulas: Mapping[str, sp.Expr]) -> Form:
    """The equation's form with formulas in place of its given fields."""
    form = equation.form
    lowered: dict[str, sp.Expr] = {}
    for field, formula in formulas.items():
        names, parts = equation.notation.real_names(field), equation.notation.lower(formula)
        if len(parts) > len(names):
            raise InputError(f"The formula for {field} is complex, but {field} is a real field.")
        lowered |= dict(zip(names, (*parts, sp.S.Zero), strict=False))

    def derivative(jet: Jet) -> sp.Expr:
        return lowered[jet.field].diff(*zip(form.coordinates, jet.orders, strict=True))

    values = {jet.symbol: derivative(jet) for jet in form.jets if jet.field in lowered}
    return replace(form, residuals=tuple(multiply_out(r.xreplace(values)) for r in form.residuals))


def sampled(source: Any, equation: Equation, box: Box, time: float, what: str) -> np.ndarray:
    """A start, a formula or an array as finite values on the grid."""
    if isinstance(source, Start):
        source = source.values(equation.form, box)
    elif isinstance(source, sp.Expr):
        symbols = [_symbol(equation, name) for name in (time_name(equation.form), *box.names)]
        function = sp.lambdify(symbols, source, ["scipy", "numpy"], cse=True, dummify=True)
        with np.errstate(all="ignore"):
            source = np.broadcast_to(function(np.float64(time), *box.mesh), box.shape)
    elif isinstance(source, xr.DataArray):
        source = _regridded(source, box, what)
    values = np.asarray(source)
    if values.dtype.kind not in "biufc":
        raise InputError(f"{what} must be a formula, an array of numbers or a named start.")
    if values.ndim and values.shape != box.shape:
        raise InputError(
            f"{what} has shape {values.shape}, and the grid in ({', '.join(box.names)}) has "
            f"{box.shape}. Make `points` agree with it."
        )
    if not np.isfinite(values).all():
        raise InputError(f"{what} is infinite or undefined at some points of the grid.")
    return np.broadcast_to(values.astype(np.result_type(values, float)), box.shape)


def _symbol(equation: Equation, name: str) -> sp.Symbol:
    return equation.coordinates[equation.form.axis_names.index(name)]


def _by_label(initial: Any, labels: list[str], fields: list[str]) -> dict[str, Any]:
    if isinstance(initial, list | tuple) and len(initial) == len(labels) > 1:
        return dict(zip(labels, initial, strict=True))
    if not isinstance(initial, Mapping):
        return {labels[0]: initial}
    sources = {
        f"{name_of(key.expr)}_{''.join(map(str, key.variables))}"
        if isinstance(key, sp.Derivative)
        else name_of(key): value
        for key, value in initial.items()
    }
    # A Dataset of an earlier run also holds the fields that follow from the others.
    spare = fields if isinstance(initial, xr.Dataset) else []
    if extra := sources.keys() - {*labels, *spare}:
        raise InputError(f"The initial state is {', '.join(labels)}; leave out {min(extra)}.")
    return sources


def _interpreted(source: Any, equation: Equation) -> Any:
    """Text as a start or a formula, and a formula in the equation's own coordinates."""
    if isinstance(source, str):
        source = start(source) if start_name(source) in STARTS else parse_expression(source)
    elif isinstance(source, int | float | complex):
        source = sp.S.One * source
    if not isinstance(source, sp.Expr):
        return source
    axes = equation.form.axis_names
    if unknown := {s.name for s in source.free_symbols | source.atoms(AppliedUndef)} - {*axes}:
        raise InputError(
            f"{', '.join(sorted(unknown))} has no value. A formula may hold only the coordinates "
            f"({', '.join(axes)}); the named starts are {', '.join(STARTS)}."
        )
    return source.doit().xreplace({s: _symbol(equation, s.name) for s in source.free_symbols})


def _regridded(array: xr.DataArray, box: Box, what: str) -> np.ndarray:
    """An array on the box's grid. One that dies away at its edges may come on any even grid."""
    if set(array.dims) != set(box.names):
        raise InputError(f"{what} must have the axes {', '.join(box.names)}, not {array.dims}.")
    values = array.transpose(*box.names).values
    for axis, (name, wanted) in enumerate(box.axes.items()):
        own, close = array[name].values, 1e-6 * (wanted[1] - wanted[0])
        if name not in array.coords or (
            own.shape == wanted.shape and abs(own - wanted).max() < close
        ):
            continue
        edge = abs(values.take([0, -1], axis)).max()
        if len(own) < 3 or np.ptp(np.diff(own)) > close or edge > 1e-4 * abs(values).max():
            raise InputError(
                f"{what} has other points along {name}. Give it the same domain and points."
            )
        cardinal = np.sinc((wanted[:, None] - own) / (own[1] - own[0]))
        values = np.moveaxis(np.tensordot(cardinal, values, (1, axis)), 0, axis)
    return values
