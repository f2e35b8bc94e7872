"""Jet variables: a field's derivatives as plain symbols, and the total derivative on them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import sympy as sp


class Jet(NamedTuple):
    """A derivative of a field: its order along each coordinate. All zeros is the field itself."""

    field: str
    orders: tuple[int, ...]

    @property
    def symbol(self) -> sp.Symbol:
        return sp.Symbol(f"{self.field}[{','.join(map(str, self.orders))}]", real=True)

    @property
    def order(self) -> int:
        return sum(self.orders)

    def raised(self, axis: int, by: int = 1) -> Jet:
        """The jet `by` derivatives further along an axis."""
        orders = list(self.orders)
        orders[axis] += by
        return Jet(self.field, tuple(orders))


@cache
def jet_of(symbol: sp.Symbol) -> Jet | None:
    """The jet that a symbol stands for; None for a coordinate or a coefficient."""
    match = re.fullmatch(r"(.+)\[(\d+(?:,\d+)*)\]", symbol.name)
    return Jet(match[1], tuple(map(int, match[2].split(",")))) if match else None


def jets_in(*exprs: sp.Expr) -> list[Jet]:
    """The jets in the expressions, lowest order first."""
    found = {jet_of(symbol) for expr in exprs for symbol in expr.free_symbols}
    return sorted(filter(None, found), key=lambda jet: (jet.order, jet))


def total_derivative(expr: sp.Expr, axis: int, coordinates: Sequence[sp.Symbol]) -> sp.Expr:
    """Differentiate along a coordinate, through the jets as well."""
    if expr.is_Add:
        return sp.Add(*(total_derivative(term, axis, coordinates) for term in expr.args))
    chain = (partial(expr, jet.symbol) * jet.raised(axis).symbol for jet in jets_in(expr))
    return sp.Add(partial(expr, coordinates[axis]), *chain)


def partial(expr: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """The partial derivative almost everywhere: the jump of `sign` contributes nothing."""
    if expr.is_Add:
        return sp.Add(*(partial(term, symbol) for term in expr.args))
    held, others = sp.sift(sp.Mul.make_args(expr), lambda f: symbol in f.free_symbols, binary=True)
    if not held:
        return sp.S.Zero
    base, power = held[0].as_base_exp()
    if len(held) == 1 and base == symbol and power.is_Rational:
        # The usual case, on which SymPy's general rule takes ten times as long.
        return sp.Mul(power, symbol ** (power - 1), *others)
    return expr.diff(symbol).replace(sp.DiracDelta, lambda *_: sp.S.Zero)
