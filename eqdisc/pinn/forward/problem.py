"""A forward problem, checked and put in the form that the network trains on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from eqdisc.errors import EquationError, InputError
from eqdisc.numerics.spectral.box import by_name, check_known, equation_on, interval
from eqdisc.pinn.forward.conditions import (
    Condition,
    by_face,
    initial_condition,
    is_periodic,
    real_parts,
    side_conditions,
)
from eqdisc.pinn.forward.sources import Domain, Source, as_source
from eqdisc.pinn.surrogate import Surrogate
from eqdisc.symbolic.equation import Equation, as_dict, name_of, require
from eqdisc.symbolic.form import Form
from eqdisc.symbolic.jets import Jet

MOST_COORDINATES = 8


@dataclass(frozen=True)
class Problem:
    equation: Equation
    domain: Domain
    interior: Condition
    initial: Condition | None
    sides: tuple[Condition, ...]
    spare: tuple[Condition, ...]
    """Derivatives of the boundary's value, where the equation's order asks for more."""
    given: Mapping[str, Source]

    @property
    def form(self) -> Form:
        return self.equation.form

    @property
    def box(self) -> np.ndarray:
        return self.domain.box

    @property
    def faces(self) -> list[Condition]:
        return [*filter(None, [self.initial]), *self.sides]

    def constants(self, condition: Condition, points: np.ndarray) -> dict[sp.Symbol, np.ndarray]:
        """The given fields, which only the equation itself holds."""
        values = {}
        for field, source in self.given.items() if condition.face is None else ():
            names = self.equation.notation.real_names(field)
            for jet in (jet for jet in self.form.jets if jet.field in names):
                parts = real_parts(source(points, jet.orders), len(names), source.what)
                values[_known(jet)] = parts[names.index(jet.field)]
        return values

    def completed(self) -> Problem:
        return replace(self, sides=self.sides + self.spare, spare=())

    def during(self, begin: float, end: float, before: Surrogate | None) -> Problem:
        """The problem on a window of time, which starts where the network `before` ends."""
        assert self.initial
        box, initial = self.box.copy(), self.initial
        box[:, self.form.time_axis] = begin, end
        if before:
            state = initial.expressions
            initial = replace(initial, target=lambda at: before.evaluate(self.form, state, at))
        return replace(self, domain=replace(self.domain, box=box), initial=initial)


def pose(equation: Any, domain: Any, boundary: Any, initial: Any, given: Any) -> Problem:
    given = as_dict(given, "given fields as a dict by name")
    equation = equation_on(equation, domain, None, given)
    form = equation.form
    check_known(form)
    _check_size(form)
    faces = by_face(equation, boundary)
    periodic = {axis for (axis, _), said in faces.items() if is_periodic(said)}
    region = Domain(form.axis_names, _box(form.axis_names, domain), periodic)
    sources = {
        require(name_of(key), equation.given, "given field"): as_source(
            v, region, f"The given {key}"
        )
        for key, v in given.items()
    }
    if missing := [name for name in equation.given if name not in sources]:
        raise InputError(f"Give the input {missing[0]}, as in given={{{missing[0]!r}: ...}}.")
    known = {jet.symbol: _known(jet) for jet in form.jets if jet.field in form.given}
    interior = Condition(tuple(residual.xreplace(known) for residual in form.residuals))
    sides, spare = side_conditions(equation, faces, region)
    start = None
    if form.time_axis is not None and any(jet.orders[form.time_axis] for jet in form.jets):
        start = initial_condition(equation, initial, boundary, region)
    elif initial is not None:
        raise InputError(
            "The equation has no time derivative, so it takes no initial state. If time has "
            "another name than t, give --time (time= of ed.Equation in Python)."
        )
    return Problem(equation, region, interior, start, tuple(sides), tuple(spare), sources)


def _check_size(form: Form) -> None:
    if len(form.coordinates) > MOST_COORDINATES:
        raise EquationError(f"The limit is {MOST_COORDINATES} coordinates.")
    if len(form.residuals) < len(form.unknown_fields):
        raise EquationError(
            f"There are {len(form.residuals)} real equations for {', '.join(form.unknown_fields)}. "
            "Add an equation, or give the known fields with --given (given= in Python)."
        )


def _box(names: Sequence[str], domain: Any) -> np.ndarray:
    ends = by_name(domain, names, "domain")
    if missing := [name for name in names if name not in ends]:
        raise InputError(f"Give the domain of {', '.join(missing)}, as (low, high).")
    return np.array([interval(name, ends[name]) for name in names]).T


def _known(jet: Jet) -> sp.Symbol:
    """A given field's derivative, as a symbol that the network does not supply."""
    return sp.Symbol(f"{jet.symbol} given", real=True)
