"""Canonical expressions as functions of arrays, for NumPy and torch alike."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from types import ModuleType
from typing import Any

import sympy as sp

FUNCTIONS: dict[type, str] = {
    sp.Abs: "abs",
    sp.acos: "acos",
    sp.asin: "asin",
    sp.asinh: "asinh",
    sp.atan: "atan",
    sp.atan2: "atan2",
    sp.cos: "cos",
    sp.cosh: "cosh",
    sp.exp: "exp",
    sp.log: "log",
    sp.sign: "sign",
    sp.sin: "sin",
    sp.sinh: "sinh",
    sp.tan: "tan",
    sp.tanh: "tanh",
}
"""The functions that a canonical form may hold, with their name in both array libraries."""

Evaluator = Callable[[Mapping[sp.Symbol, Any]], list[Any]]


def evaluator(exprs: Sequence[sp.Expr], arrays: ModuleType) -> Evaluator:
    """Compile expressions to a function from {symbol: array} to a list of arrays.

    `arrays` is the module `numpy` or `torch`. Shared subexpressions are computed once, and dropped
    after their last use. A constant expression gives a Python float, and a bare symbol gives the
    very array that was passed in.
    """
    slots: dict[sp.Expr, int] = {}
    constants: dict[int, float] = {}
    inputs: dict[int, sp.Symbol] = {}
    steps: list[tuple[int, Callable[..., Any], list[int]]] = []

    def visit(expr: sp.Expr) -> int:
        if expr not in slots:
            compound = not (expr.is_number or expr.is_Symbol)
            operands = [visit(arg) for arg in expr.args] if compound else []
            slot = slots[expr] = len(slots)
            if compound:
                steps.append((slot, _operation(expr, arrays), operands))
            elif expr.is_Symbol:
                inputs[slot] = expr
            else:
                constants[slot] = float(expr)
        return slots[expr]

    outputs = [visit(expr) for expr in exprs]
    last_use = {operand: slot for slot, _, operands in steps for operand in operands}
    last_use.update(dict.fromkeys(outputs, -1))

    def evaluate(values: Mapping[sp.Symbol, Any]) -> list[Any]:
        held = constants | {slot: values[symbol] for slot, symbol in inputs.items()}
        for slot, operation, operands in steps:
            held[slot] = operation(*(held[i] for i in operands))
            for i in operands:
                if last_use[i] == slot:
                    held.pop(i, None)
        return [held[slot] for slot in outputs]

    return evaluate


def _operation(expr: sp.Expr, arrays: ModuleType) -> Callable[..., Any]:
    if expr.is_Add or expr.is_Mul:
        combine = operator.add if expr.is_Add else operator.mul
        return lambda *operands: reduce(combine, operands)
    if expr.is_Pow and expr.exp.is_Integer and 2 <= expr.exp <= 4:
        # NumPy's general power is some twenty times slower than a few products.
        power = int(expr.exp)
        return lambda base, _: reduce(operator.mul, [base] * power)
    return operator.pow if expr.is_Pow else getattr(arrays, FUNCTIONS[expr.func])
