"""Expressions as JSON trees of whitelisted nodes, which load without running anything."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from eqdisc.errors import EquationError
from eqdisc.files import check_format
from eqdisc.symbolic import limits
from eqdisc.symbolic.evaluate import FUNCTIONS
from eqdisc.symbolic.lowering import REWRITES

FORMAT = 1
_CONSTANTS = {str(c): c for c in (sp.I, sp.pi, sp.E, sp.EulerGamma, sp.GoldenRatio, sp.Catalan)}
_NODES = {
    node.__name__: node
    for node in (
        *(sp.Add, sp.Mul, sp.Pow, sp.Derivative, sp.Tuple, sp.re, sp.im, sp.conjugate),
        *FUNCTIONS,
        *REWRITES,
    )
}


@contextmanager
def reading_stored(stored: Any) -> Iterator[None]:
    """Report a stored equation with parts missing, or of the wrong kind, as bad input."""
    try:
        check_format(stored.get("format", 1), FORMAT, "The stored equation", EquationError)
        yield
    except EquationError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise EquationError(f"The stored equation is damaged ({error!r}).") from None


def to_tree(expr: sp.Basic) -> list[Any]:
    """An expression as nested lists: [node, argument, ...]."""
    if expr.is_Symbol:
        return ["RealSymbol" if expr.is_real else "Symbol", expr.name]
    if expr.is_Rational:
        return ["Rational", expr.p, expr.q]
    if expr.is_Float:
        return ["Float", float(expr)]
    if expr in _CONSTANTS.values():
        return ["Constant", str(expr)]
    if isinstance(expr, AppliedUndef):
        return ["RealField" if expr.is_real else "Field", expr.name, *map(to_tree, expr.args)]
    if type(expr).__name__ not in _NODES:
        raise EquationError(f"An expression with {type(expr).__name__} in it cannot be stored.")
    return [type(expr).__name__, *map(to_tree, expr.args)]


def from_tree(tree: Any) -> sp.Basic:
    """The expression that `to_tree` stored."""
    match tree:
        case ["Symbol", str(name)]:
            return sp.Symbol(name)
        case ["RealSymbol", str(name)]:
            return sp.Symbol(name, real=True)
        case ["Rational", int(p), int(q)]:
            return sp.Rational(p, q)
        case ["Float", float(number)]:
            return sp.Float(number)
        case ["Constant", str(name)] if name in _CONSTANTS:
            return _CONSTANTS[name]
        case ["Field", str(name), *args]:
            return sp.Function(name)(*map(from_tree, args))
        case ["RealField", str(name), *args]:
            return sp.Function(name, real=True)(*map(from_tree, args))
        case ["Pow", base, exponent]:
            return limits.power(from_tree(base), from_tree(exponent))
        case [str(name), *args] if name in _NODES:
            return _NODES[name](*map(from_tree, args))
    raise EquationError("The stored expression is damaged: it holds a node that is not known.")
