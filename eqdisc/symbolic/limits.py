"""Limits on the size of an equation, checked before any work that would grow with it."""

import math

import sympy as sp

from eqdisc.errors import EquationError

MAX_CHARACTERS = 20_000
MAX_NESTING = 40
MAX_ORDER = 16
MAX_EXPONENT = 64
MAX_TERMS = 5_000
MAX_COEFFICIENTS = 500
MAX_DIGITS = 1_000


def refuse_past(count: float, limit: int, what: str) -> None:
    """Raise if `count` is over `limit`."""
    if count > limit:
        shown = f"{count:,.0f}" if count < 1e9 else "over a billion"
        raise EquationError(
            f"The equation is too large: {what} is {shown}; the limit is {limit:,}."
        )


def check_expansion(expr: sp.Expr) -> None:
    """Refuse an expression that multiplying out would blow up."""
    _expanded_terms(expr)


def _expanded_terms(expr: sp.Expr) -> int:
    counts = [_expanded_terms(arg) for arg in expr.args]
    count = 1
    if expr.is_Add:
        count = sum(counts)
    elif expr.is_Mul:
        count = math.prod(counts)
    elif expr.is_Pow and expr.exp.is_Number:
        refuse_past(abs(expr.exp), MAX_EXPONENT, "an exponent")
        power = int(abs(expr.exp))
        count = math.comb(counts[0] + power - 1, power)
    refuse_past(count, MAX_TERMS, "the number of terms when multiplied out")
    return count
