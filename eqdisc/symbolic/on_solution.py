"""A form's residuals on an exact solution, as equations in the coefficients alone.

Coordinates and exponentials of them are algebraically independent, so an identity among them
holds whatever numbers stand for them. Fractions keep the equations exact.
"""

from __future__ import annotations

import math
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import TypeAlias

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.functions.elementary.hyperbolic import HyperbolicFunction
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from eqdisc.errors import EquationError
from eqdisc.symbolic.conditions import Conditions
from eqdisc.symbolic.equation import Equation, Name, name_of, require
from eqdisc.symbolic.form import Form, exact
from eqdisc.symbolic.jets import Jet
from eqdisc.symbolic.lowering import real_symbol
from eqdisc.symbolic.parser import parse_expression

ExactSolution: TypeAlias = sp.Expr | str | Mapping[Name, sp.Expr | str]
MOST_POWER = 1000


def canonical_solution(
    equation: Equation, solution: ExactSolution, conditions: Conditions
) -> dict[str, sp.Expr]:
    """A formula for each real field. A parameter that has a coefficient's name gets another."""
    if not isinstance(solution, Mapping):
        solution = {next(iter(equation.fields)): solution}
    given = {require(name_of(k), equation.fields, "field"): v for k, v in solution.items()}
    if missing := [name for name in equation.fields if name not in given]:
        raise EquationError(
            f"Give solution= as a dict with a formula for each of {', '.join(equation.fields)}; "
            f"{missing[-1]} has none."
        )
    fields: dict[str, sp.Expr] = {}
    for name, value in given.items():
        expr = parse_expression(value) if isinstance(value, str) else value
        if not isinstance(expr, sp.Expr | int | float) or exact(expr).has(AppliedUndef):
            raise EquationError(f"The solution for {name} must be a formula, not {value!r}.")
        expr = exact(expr).doit()
        axes = equation.form.axis_names
        rename = {s: real_symbol(s.name) for s in expr.free_symbols}
        rename |= {s: conditions.parameter(s.name) for s in rename if s.name not in axes}
        expr = expr.xreplace(rename)
        mirror = expr.xreplace({sp.I: -sp.I})
        pieces = [(expr + mirror) / 2, (expr - mirror) / (2 * sp.I)]
        fields.update(zip(equation.notation.real_names(name), pieces, strict=False))
    return fields


def sampled_residuals(form: Form, solution: Mapping[str, sp.Expr]) -> Iterator[sp.Expr]:
    """The residuals at more generic points than there are weights to fix."""

    @cache
    def derivative(jet: Jet) -> sp.Expr:
        if not jet.order:
            return solution[jet.field]
        axis = jet.orders.index(max(jet.orders))
        return derivative(jet.raised(axis, -1)).diff(form.coordinates[axis])

    jets = {jet.symbol: _with_exponentials(derivative(jet), form) for jet in form.jets}
    powers = _powers(
        {e for v in jets.values() for e in v.atoms(sp.exp) if e.has(*form.coordinates)}
    )
    constants = {f for e in (*jets.values(), *form.residuals) for f in e.atoms(sp.Function)}
    names = {atom: sp.Dummy() for atom in powers}
    shared, values = sp.cse(
        [v.xreplace(names) for v in jets.values()], sp.numbered_symbols(cls=sp.Dummy), order="none"
    )
    rng = random.Random(0)
    for _ in range(2 + max(map(len, form.terms)) + len(form.coefficients) * (not form.separable)):
        draw: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.Rational(rng.randint(2, 999), 1009))
        point = {x: draw[x] for x in form.coordinates}
        for atom, bases in powers.items():
            point[names[atom]] = sp.Mul(*(draw[base] ** n for base, n in bases.items()))
        for symbol, value in (*shared, *zip(jets, values, strict=True)):
            point[symbol] = value.xreplace(point)
        for residual in form.residuals:
            value = sp.expand_func(sp.expand_trig(residual.xreplace(point)))
            # What the sample left, such as atan(2/3), is transcendental: any number serves for it.
            opaque = sorted(
                (f for f in value.atoms(sp.Function) - constants if f.is_number), key=str
            )
            yield value.xreplace({f: draw[f] for f in opaque})


def _with_exponentials(expr: sp.Expr, form: Form) -> sp.Expr:
    periodic = HyperbolicFunction | TrigonometricFunction
    return expr.replace(
        lambda e: isinstance(e, periodic) and e.has(*form.coordinates),
        lambda e: e.rewrite(sp.exp, deep=False),
    )


def _powers(atoms: Iterable[sp.Expr]) -> dict[sp.Expr, dict[sp.Expr, int]]:
    """Each exponential as whole powers of roots of some independent ones."""
    ordered = sorted(atoms, key=sp.default_sort_key)
    exponents = [sp.expand(atom.exp).as_coefficients_dict() for atom in ordered]
    monomials = sorted({m for exponent in exponents for m in exponent}, key=sp.default_sort_key)
    multiples, pivots = sp.Matrix([[e.get(m, 0) for e in exponents] for m in monomials]).rref()
    powers: dict[sp.Expr, dict[sp.Expr, int]] = {atom: {} for atom in ordered}
    for pivot, row in zip(pivots, multiples.tolist(), strict=False):
        root = math.lcm(*(multiple.q for multiple in row))
        for atom, multiple in zip(ordered, row, strict=True):
            powers[atom][ordered[pivot]] = int(multiple * root)
            if abs(multiple * root) > MOST_POWER:
                raise EquationError(
                    "The solution's exponents are in ratios that need whole numbers above "
                    f"{MOST_POWER}. Write its wave numbers as symbols or as simpler fractions."
                )
    return powers
