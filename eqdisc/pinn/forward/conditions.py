"""What the user says of the initial state and the faces, as conditions on the network."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp
import xarray as xr
from sympy.core.function import AppliedUndef

from eqdisc.errors import InputError
from eqdisc.numerics.spectral.box import layout
from eqdisc.numerics.spectral.starts import STARTS, Start, start, start_name
from eqdisc.pinn.forward.sources import Domain, Orders, Source, as_source
from eqdisc.symbolic.equation import Equation
from eqdisc.symbolic.form import Form
from eqdisc.symbolic.jets import jets_in, partial
from eqdisc.symbolic.parser import parse_equations

Target = Callable[[np.ndarray], np.ndarray]
"""From points to values of the shape (expressions, points)."""
Face = tuple[int, int]
"""An axis, and 0 for its low end or 1 for its high end."""
Part = tuple[tuple[sp.Expr, ...], Source, Orders]
"""A quantity's real parts, and the derivative of a source that it equals."""


@dataclass(frozen=True)
class Condition:
    """Expressions that equal a target on a face, or else in the whole box."""

    expressions: tuple[sp.Expr, ...]
    face: Face | None = None
    target: Target | None = None
    periodic: bool = False
    """The expressions equal their values on the opposite face."""


def by_face(equation: Equation, boundary: Any) -> dict[Face, Any]:
    """What `boundary` says of each side face. None leaves a face free."""
    form = equation.form
    axes = {form.axis_names[axis]: axis for axis in form.space_axes}
    faces = {
        name + end: [(axis, side) for side in sides]
        for end, sides in (("", (0, 1)), ("-", (0,)), ("+", (1,)))
        for name, axis in axes.items()
    }
    said: dict[Face, Any] = {}
    rest = boundary
    if isinstance(boundary, dict):
        keyed = {str(key).strip(): value for key, value in boundary.items()}
        said = {face: keyed[key] for key in faces if key in keyed for face in faces[key]}
        rest = {key: value for key, value in boundary.items() if str(key).strip() not in faces}
        rest = rest or None
    for name, axis in axes.items():
        for side, end in enumerate("-+"):
            needed = _highest_order(form, form.unknown_fields, axis)
            if needed and rest is None and (axis, side) not in said:
                raise InputError(
                    f"Nothing is said of the face {name}{end}. Give boundary values, 'periodic', "
                    f"or a dict by face such as {{'{name}-': 0, '{name}+': {{'u_{name}': 0}}}}, "
                    "with None for a face that needs no condition."
                )
            said.setdefault((axis, side), rest)
        if is_periodic(said[axis, 0]) != is_periodic(said[axis, 1]):
            raise InputError(f"Only one face of {name} is periodic. Use {{'{name}': 'periodic'}}.")
    return said


def is_periodic(value: Any) -> bool:
    return isinstance(value, str) and value.strip().lower() == "periodic"


def side_conditions(
    equation: Equation, faces: Mapping[Face, Any], domain: Domain
) -> tuple[list[Condition], list[Condition]]:
    """Those that were given, and the spare ones that would complete them: see `_missing`."""
    form, sources = equation.form, {}
    given, spare = [], []
    for face, said in faces.items():
        axis, side = face
        if is_periodic(said) and side == 0:
            counts = {f: max(_highest_order(form, [f], axis), 1) for f in form.unknown_fields}
            jets = [form.value(f).raised(axis, n) for f, top in counts.items() for n in range(top)]
            given.append(Condition(tuple(jet.symbol for jet in jets), face, periodic=True))
        elif said is not None and not is_periodic(said):
            parts: list[Part] = []
            for key, value in _by_quantity(equation, said, "boundary").items():
                # Faces share a value, whose spline may be costly. Holding it keeps its id its own.
                if id(value) not in sources:
                    sources[id(value)] = value, as_source(value, domain, f"The boundary's {key}")
                parts.append((_lowered(equation, key, face), sources[id(value)][1], ()))
            given.append(_condition(parts, face))
            if not isinstance(said, dict) and len(parts) == 1:
                more = [_derivative(parts[0], axis, n) for n in _missing(form, face)]
                spare += [_condition(more, face)] if more else []
    return given, spare


def _missing(form: Form, face: Face) -> range:
    """The orders of the derivatives across a face that Dirichlet's problem sets beside the value.

    Each face takes half of the equation's order. An odd one out goes where the shortest waves come
    in: for u_t + u_xxx at the high end, and for u_t + u_xxxxx at the low.
    """
    axis, side = face
    order = _highest_order(form, form.unknown_fields, axis)
    value, residual = form.value(form.unknown_fields[0]), form.residuals[0]
    rate = 1 if form.time_axis is None else partial(residual, value.raised(form.time_axis).symbol)
    sign = rate * partial(residual, value.raised(axis, order).symbol) * (-1) ** (order // 2)
    sign = sign.xreplace(dict.fromkeys(sign.free_symbols, 1))
    return range(1, order // 2 + (order % 2 == 1 and side == bool(sign.is_negative)))


def _derivative(part: Part, axis: int, order: int) -> Part:
    """A field and its value, both differentiated."""
    jets = [jet.raised(axis, order) for expr in part[0] for jet in jets_in(expr)]
    return tuple(jet.symbol for jet in jets), part[1], jets[0].orders


def initial_condition(equation: Equation, initial: Any, boundary: Any, domain: Domain) -> Condition:
    """A time derivative that is left out is that of the one below: zero if that has no time."""
    form, time = equation.form, equation.form.time_axis
    assert time is not None
    face, clock = (time, 0), form.axis_names[time]
    orders = {
        field: _highest_order(form, equation.notation.real_names(field), time)
        for field in _unknown(equation)
    }
    if initial is None:
        plain = not isinstance(boundary, dict) or all(
            str(getattr(key, "name", key)) in orders for key in boundary
        )
        if boundary is None or is_periodic(boundary) or not plain:
            raise InputError("Give the initial state too: initial= in Python, or --initial.")
        initial = boundary
    said = {
        _lowered(equation, key, face): as_source(
            _started(value, equation, domain), domain, f"The initial {key}"
        )
        for key, value in _by_quantity(equation, initial, "initial").items()
    }
    parts = []
    for field, count in orders.items():
        below = None
        for order in range(max(count, 1)):
            quantity = _lowered(equation, equation.fields[field].diff((equation.time, order)), face)
            if quantity in said:
                below, base = said.pop(quantity), order
            if below:
                parts.append((quantity, below, form.value(field).raised(time, order - base).orders))
            elif count:
                raise InputError(f"Give an initial state for {field} too, in a dict by field.")
    if said:
        raise InputError(
            f"{next(iter(said.values())).what} cannot be set. The initial state is each field "
            f"and its derivatives by {clock} below the equation's highest."
        )
    return _condition(parts, face)


def _highest_order(form: Form, fields: Collection[str], axis: int) -> int:
    return max((jet.orders[axis] for jet in form.jets if jet.field in fields), default=0)


def real_parts(values: np.ndarray, count: int, what: str) -> list[np.ndarray]:
    """The real part, and with a `count` of two the imaginary part too."""
    if count == 1 and abs(values.imag).max() > 1e-7 * abs(values.real).max():
        raise InputError(f"{what} is complex, but the field is real.")
    return [values.real, values.imag][:count]


def _condition(parts: list[Part], face: Face) -> Condition:
    def target(points: np.ndarray) -> np.ndarray:
        rows = (real_parts(s(points, orders), len(q), s.what) for q, s, orders in parts)
        return np.array([row for pair in rows for row in pair], dtype=float)

    return Condition(tuple(expr for quantity, _, _ in parts for expr in quantity), face, target)


def _unknown(equation: Equation) -> list[str]:
    return [name for name in equation.fields if name not in equation.given]


def _by_quantity(equation: Equation, said: Any, what: str) -> dict[Any, Any]:
    fields = _unknown(equation)
    if isinstance(said, xr.Dataset):
        said = {name: said[name] for name in fields if name in said} or said
    if isinstance(said, dict) and said:
        return said
    if len(fields) == 1:
        return {fields[0]: said}
    if isinstance(said, int | float) and said == 0:
        return dict.fromkeys(fields, 0)
    raise InputError(f"For a system, give {what} as a dict by field: {', '.join(fields)}.")


def _lowered(equation: Equation, key: Any, face: Face) -> tuple[sp.Expr, ...]:
    """A quantity such as u, u_x or u_n + 2*u over jets. `_n` is the outward derivative."""
    axis, side = face
    names, fields = equation.form.axis_names, _unknown(equation)
    expr = key
    if isinstance(key, str):
        outward = rf"({'-+'[side]}\1_{names[axis]})"
        text = key if "n" in names else re.sub(r"\b(\w+)_n\b", outward, key)
        expr = parse_equations([text], names, fields=fields).expressions[0]
    known = {symbol.name: symbol for symbol in equation.coordinates}
    found = expr.atoms(AppliedUndef) if isinstance(expr, sp.Expr) else set()
    if not found or {s.name for s in found | expr.free_symbols} - {*fields, *names}:
        raise InputError(
            f"{key!r} is neither a face, such as {names[-1]}, {names[-1]}- or {names[-1]}+, nor a "
            f"quantity made of the fields, such as {fields[0]} or {fields[0]}_{names[axis]}."
        )
    expr = expr.xreplace({f: equation.fields[f.name] for f in found})
    lowered = equation.notation.lower(expr.xreplace({s: known[s.name] for s in expr.free_symbols}))
    jets = jets_in(*lowered)
    if all(jet.order and not jet.orders[axis] for jet in jets):
        raise InputError(
            f"{key} has no derivative across the face of {names[axis]}. Give it for its own faces "
            f"only, or use {fields[0]}_n, the outward derivative."
        )
    return lowered


def _started(value: Any, equation: Equation, domain: Domain) -> Any:
    """A named start as data, on the spectral solver's usual grid. Anything else as it is."""
    if isinstance(value, str) and start_name(value) in STARTS:
        value = start(value)
    if not isinstance(value, Start):
        return value
    box = layout(equation.form, dict(zip(domain.names, domain.box.T, strict=True)), None)[1]
    return xr.DataArray(value.values(equation.form, box), box.axes, box.names)
