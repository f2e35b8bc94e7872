"""Limits on the size of an equation, checked before any work that would grow with it."""

import math
from collections.abc import Mapping

import sympy as sp
from sympy.core.function import AppliedUndef

from eqdisc.errors import EquationError

MAX_CHARACTERS = 20_000
MAX_NESTING = 40
MAX_NESTED_CALLS = 8
MAX_NESTED_FUNCTIONS = 5
"""SymPy's time doubles or worse with each function, root or quotient inside another."""
MAX_NESTED_COMPLEX_FUNCTIONS = 2
MAX_ORDER = 16
MAX_EXPONENT = 64
MAX_TERMS = 5_000
MAX_DIFFERENTIATED = 200
MAX_COEFFICIENTS = 500
MAX_DIGITS = 1_000


def refuse_past(count: float, limit: int, what: str) -> None:
    """Raise if `count` is over `limit`."""
    if count > limit:
        shown = f"{math.ceil(float(count)):,}" if count < 1e9 else "over a billion"
        raise EquationError(
            f"The equation is too large: {what} is {shown}; the limit is {limit:,}."
        )


def check_nesting(expr: sp.Basic, functions: int = MAX_NESTED_FUNCTIONS) -> None:
    """Refuse an expression that is nested too deeply, level by level so as not to recurse."""
    level, depth = {(expr, 0)}, 0
    while level:
        # One level of brackets in text can be a sum, a product and a power in SymPy.
        refuse_past(depth // 3, MAX_NESTING, "its depth of nesting")
        check_functions(max(count for _, count in level), functions)
        level = {(arg, n + _is_function(node)) for node, n in level for arg in node.args}
        depth += 1


def check_functions(depth: int, limit: int = MAX_NESTED_FUNCTIONS) -> None:
    refuse_past(depth, limit, "the depth of nested functions, roots and quotients")


def _is_function(node: sp.Basic) -> bool:
    if node.is_Pow:
        return bool(node.base.is_Add and not (node.exp.is_Integer and node.exp > 0))
    return node.is_Function and not isinstance(node, AppliedUndef)


def check_size(number: sp.Expr) -> None:
    """Refuse a number that floating point cannot hold."""
    size = abs(number.evalf())
    if not (size.is_finite and size < 1e300):
        raise EquationError("The equation holds a number that is undefined or beyond 1e300.")


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    """A power, refused before SymPy would compute a number with too many digits."""
    if exponent.is_number:
        check_size(exponent)
    digits = max((math.log10(max(abs(r.p), r.q)) for r in base.atoms(sp.Rational)), default=0)
    largest = max((min(abs(r), 10**9) for r in exponent.atoms(sp.Rational)), default=0)
    refuse_past(digits * largest, MAX_DIGITS, "the number of digits in a power")
    if not base.is_number:
        refuse_past(largest, MAX_EXPONENT, "an exponent")
    return base**exponent


def substituted(expr: sp.Expr, values: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    """`expr.xreplace(values)`, refused where a power would grow too large."""
    if not expr.args:
        return values.get(expr, expr)
    args = tuple(substituted(arg, values) for arg in expr.args)
    return expr if args == expr.args else power(*args) if expr.is_Pow else expr.func(*args)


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
        whole = int(abs(expr.exp))
        count = math.comb(counts[0] + whole - 1, whole)
    refuse_past(count, MAX_TERMS, "the number of terms when multiplied out")
    return count
