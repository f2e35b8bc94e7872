"""Coefficients that cannot be told from the size of a field that was never measured."""

from collections.abc import Collection

import sympy as sp

from eqdisc.symbolic.form import Form
from eqdisc.symbolic.jets import jets_in


def free_scalings(form: Form, hidden: Collection[str]) -> list[dict[str, sp.Expr]]:
    """The ways to rescale hidden fields and coefficients that leave the equations as they are.

    Each gives the power of one factor that multiplies each of them, and moves some coefficient.
    """
    powers = {name: sp.Dummy(name) for name in [*hidden, *form.coefficient_names]}
    scaled = {
        jet.symbol: powers[jet.field] for jet in jets_in(*form.residuals) if jet.field in hidden
    }
    scaled |= {symbol: powers[symbol.name] for symbol in form.coefficients}
    balances: list[sp.Expr] = []

    def degree(expr: sp.Expr) -> sp.Expr:
        if expr.is_Mul:
            return sp.Add(*map(degree, expr.args))
        if expr.is_Pow and expr.exp.is_Rational:
            return expr.exp * degree(expr.base)
        if expr.is_Add:
            first, *others = map(degree, expr.args)
            balances.extend(other - first for other in others)
            return first
        balances.extend(map(degree, expr.args))  # A function's arguments must not change.
        return scaled.get(expr, sp.S.Zero)

    for residual in form.residuals:
        degree(residual)
    matrix = sp.linear_eq_to_matrix([sp.S.Zero, *balances], list(powers.values()))[0]
    ways = ({n: p for n, p in zip(powers, way, strict=True) if p} for way in matrix.nullspace())
    return [way for way in ways if way.keys() & hidden and way.keys() - hidden]
