"""Whether expressions are functionally independent: the rank of their gradients.

The gradients are taken at a generic point, to many digits. An entry is zero when it cancels, and
not when it is small, so no choice of units affects a rank.
"""

import random
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import mpmath
import sympy as sp

from eqdisc.symbolic.jets import partial

DIGITS, CANCELLED = 60, 1e-40
_NUMBERS = mpmath.MPContext()
_NUMBERS.dps = DIGITS
Gradient = dict[sp.Symbol, Any]
"""The entries that are not zero."""


class Span:
    """The span of some expressions' gradients by the coefficients."""

    def __init__(self, coefficients: Sequence[sp.Symbol], exprs: Iterable[sp.Expr]) -> None:
        self._coefficients = frozenset(coefficients)
        self._rows: dict[sp.Symbol, Gradient] = {}
        for expr in exprs:
            self.add(expr)

    @property
    def rank(self) -> int:
        return len(self._rows)

    def add(self, expr: sp.Expr) -> bool:
        """Take in an expression, and say whether it was independent."""
        if row := self._remainder(expr):
            self._rows[next(iter(row))] = row
        return bool(row)

    def __contains__(self, expr: sp.Expr) -> bool:
        return not self._remainder(expr)

    def _remainder(self, expr: sp.Expr) -> Gradient:
        row = dict(_gradient(expr, self._coefficients))
        for pivot, basis in self._rows.items():
            if pivot in row:
                multiple = row[pivot] / basis[pivot]
                for symbol, entry in basis.items():
                    row[symbol] = row.get(symbol, 0) - multiple * entry
                    if abs(row[symbol]) <= CANCELLED * abs(multiple * entry):
                        del row[symbol]
        return row


@lru_cache(maxsize=4096)
def _gradient(expr: sp.Expr, coefficients: frozenset[sp.Symbol]) -> Gradient:
    point = {s: sp.Float(1 + random.Random(s.name).random(), DIGITS) for s in expr.free_symbols}
    slopes = {s: partial(expr, s) for s in sorted(coefficients.intersection(point), key=str)}
    values = {s: slope.xreplace(point).evalf(DIGITS) for s, slope in slopes.items()}
    return {s: _NUMBERS.convert(value) for s, value in values.items() if not value.is_zero}
