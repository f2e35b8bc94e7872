"""Lowering: from a user's SymPy expression to real expressions over jets, and back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import sympy as sp
from sympy.core.function import AppliedUndef

from eqdisc.errors import EquationError
from eqdisc.symbolic import limits
from eqdisc.symbolic.evaluate import FUNCTIONS
from eqdisc.symbolic.form import exact, multiply_out, parts
from eqdisc.symbolic.jets import Jet, jet_of, jets_in, partial, total_derivative

REWRITES = {
    sp.sech: lambda a: 1 / sp.cosh(a),
    sp.csch: lambda a: 1 / sp.sinh(a),
    sp.coth: lambda a: 1 / sp.tanh(a),
    sp.sec: lambda a: 1 / sp.cos(a),
    sp.csc: lambda a: 1 / sp.sin(a),
    sp.cot: lambda a: 1 / sp.tan(a),
    sp.Heaviside: lambda a, *_: (1 + sp.sign(a)) / 2,
    sp.Max: lambda *args: reduce(lambda a, b: (a + b + sp.Abs(a - b)) / 2, args),
    sp.Min: lambda *args: reduce(lambda a, b: (a + b - sp.Abs(a - b)) / 2, args),
}
"""Functions that are accepted, and spelled with others in the canonical form."""


@dataclass(frozen=True)
class Notation:
    """The link between a user's symbols and the canonical ones."""

    coordinates: tuple[sp.Symbol, ...]
    functions: tuple[sp.Expr, ...]
    """Each field applied to its coordinates, such as u(t, x)."""
    coefficients: tuple[sp.Symbol, ...]
    complex_names: frozenset[str] = frozenset()
    """The fields and coefficients that are complex."""

    @cached_property
    def real_coordinates(self) -> tuple[sp.Symbol, ...]:
        return tuple(real_symbol(symbol.name) for symbol in self.coordinates)

    @cached_property
    def _derivatives(self) -> dict[sp.Expr, sp.Expr]:
        """Those already lowered. Nested Laplacians hold the same one many times."""
        return {}

    def real_names(self, name: str) -> tuple[str, ...]:
        """The canonical names that stand for one field or coefficient."""
        return parts(name) if name in self.complex_names else (name,)

    def with_complex_coefficients(self, expressions: Sequence[sp.Expr]) -> Notation:
        """The notation in which the coefficients of complex terms are complex too."""
        if not self.complex_names:
            return self
        real: set[sp.Symbol] = set()
        for expr in expressions:
            inside = [f for f in expr.atoms(sp.Function) if f.func in {*FUNCTIONS, *REWRITES}]
            inside += [power.exp for power in expr.atoms(sp.Pow)]
            real.update(*(e.free_symbols for e in (inside if self.is_complex(expr) else [expr])))
        lowered = [multiply_out(self._whole(expr)) for expr in expressions]
        columns = {
            c: tuple(partial(e, real_symbol(c.name)) for e in lowered)
            for c in self.coefficients
            if not (c.is_real or c in real)
        }
        turned = {
            tuple(multiply_out(i * e) for e in c) for c in columns.values() for i in (sp.I, -sp.I)
        }
        names = {c.name for c, column in columns.items() if column not in turned}
        return replace(self, complex_names=self.complex_names | names)

    def lower(self, expr: sp.Expr) -> tuple[sp.Expr, ...]:
        """An expression over jets: one, or its real and imaginary parts if it is complex."""
        lowered = self._whole(expr)
        split = _split(lowered) if lowered.has(sp.I) else (lowered,)
        pieces = tuple(multiply_out(piece) for piece in split)
        for piece in pieces:
            check_computable(piece)
        return pieces

    def is_complex(self, expr: sp.Expr) -> bool:
        """Whether an expression has an imaginary part."""
        return (bool(self.complex_names) or expr.has(sp.I)) and _split(self._whole(expr))[1] != 0

    def lift(self, expr: sp.Expr) -> sp.Expr:
        """A canonical expression in the user's own functions and symbols."""
        originals = dict(zip(self.real_coordinates, self.coordinates, strict=True))
        for symbol in self.coefficients:
            originals |= {real_symbol(name): part for name, part in self._parts(symbol).items()}
        fields = {name: part for f in self.functions for name, part in self._parts(f).items()}
        for jet in jets_in(expr):
            counts = [(x, n) for x, n in zip(self.coordinates, jet.orders, strict=True) if n]
            field = fields[jet.field]
            originals[jet.symbol] = sp.Derivative(field, *counts) if counts else field
        return expr.xreplace(originals)

    def _whole(self, expr: sp.Expr) -> sp.Expr:
        """An expression over real jets and I."""
        # SymPy differentiates abs(z) to a multiple of sign(z)/z, which must cancel before z splits.
        unsigned = exact(expr).replace(
            sp.sign, lambda z: z / sp.Abs(z) if self.is_complex(z) else sp.sign(z)
        )
        lowered = self._lower(unsigned)
        limits.check_expansion(lowered)
        return lowered

    def _parts(self, item: sp.Expr) -> dict[str, sp.Expr]:
        if item.name not in self.complex_names:
            return {item.name: item}
        return dict(zip(parts(item.name), (sp.re(item), sp.im(item)), strict=True))

    def _lower(self, expr: sp.Expr) -> sp.Expr:
        if expr.is_Symbol:
            return _combine([real_symbol(name) for name in self.real_names(expr.name)])
        if isinstance(expr, AppliedUndef):
            origin = (0,) * len(self.coordinates)
            return _combine([Jet(name, origin).symbol for name in self.real_names(expr.name)])
        if isinstance(expr, sp.Derivative):
            if expr not in self._derivatives:
                self._derivatives[expr] = self._differentiate(expr)
            return self._derivatives[expr]
        if expr.is_Atom:
            return expr
        if not (expr.is_Add or expr.is_Mul or expr.is_Pow or expr.func in _ACCEPTED):
            raise _unsupported(expr)
        args = [self._lower(arg) for arg in expr.args]
        if expr.func in _OF_PARTS:
            return _OF_PARTS[expr.func](*_split(args[0]))
        return REWRITES.get(expr.func, expr.func)(*args)

    def _differentiate(self, derivative: sp.Derivative) -> sp.Expr:
        expr = self._lower(derivative.expr)
        for variable, count in derivative.variable_count:
            if variable not in self.coordinates or not count.is_Integer:
                raise EquationError(
                    f"{derivative} must be a whole number of derivatives along a coordinate."
                )
            limits.refuse_past(count, limits.MAX_ORDER, "the order of a derivative")
            for _ in range(count):
                limits.check_expansion(expr)
                axis = self.coordinates.index(variable)
                expr = multiply_out(expr)
                terms = len(sp.Add.make_args(expr))
                limits.refuse_past(
                    terms, limits.MAX_DIFFERENTIATED, "the number of terms under a derivative"
                )
                expr = total_derivative(expr, axis, self.real_coordinates)
        vanishing = [jet.symbol for jet in jets_in(expr) if self._vanishes(jet)]
        return expr.xreplace(dict.fromkeys(vanishing, sp.S.Zero))

    def _vanishes(self, jet: Jet) -> bool:
        """Whether a jet differentiates a field along a coordinate that the field does not have."""
        limits.refuse_past(jet.order, limits.MAX_ORDER, "the order of a derivative")
        field = next(f for f in self.functions if jet.field in self.real_names(f.name))
        return any(
            n and x not in field.args for x, n in zip(self.coordinates, jet.orders, strict=True)
        )


def real_symbol(name: str) -> sp.Symbol:
    """The canonical symbol of a coordinate or coefficient."""
    symbol = sp.Symbol(name, real=True)
    if jet_of(symbol):
        raise EquationError(f"Rename {name}: a name cannot end with numbers in square brackets.")
    return symbol


_OF_PARTS = {
    sp.re: lambda real, _: real,
    sp.im: lambda _, imag: imag,
    sp.conjugate: lambda real, imag: real - sp.I * imag,
    sp.Abs: lambda real, imag: (
        sp.Abs(real, evaluate=False) if imag == 0 else sp.sqrt(real**2 + imag**2)
    ),
}
_ACCEPTED = {*FUNCTIONS, *REWRITES, *_OF_PARTS}


def _combine(symbols: list[sp.Symbol]) -> sp.Expr:
    return sp.Add(*(sp.I**k * symbol for k, symbol in enumerate(symbols)))


def _split(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Real and imaginary parts, taking whatever is free of I to be real."""
    if not expr.has(sp.I):
        return expr, sp.S.Zero
    limits.check_expansion(expr)
    opaque = [a for a in expr.atoms(sp.Pow, sp.Function) if not a.has(sp.I)]
    stand_ins = {a: sp.Dummy(real=True) for a in opaque}
    back = {dummy: a for a, dummy in stand_ins.items()}
    bare = expr.xreplace(stand_ins)
    limits.check_nesting(bare, limits.MAX_NESTED_COMPLEX_FUNCTIONS)
    real, imag = multiply_out(bare).as_real_imag()
    if real.has(sp.re, sp.im, sp.arg) or imag.has(sp.re, sp.im, sp.arg):
        raise EquationError(
            "A function or power of a complex quantity cannot be split into real and imaginary "
            "parts here. Apply it to abs(u), re(u) or im(u), or write the real system."
        )
    return real.xreplace(back), imag.xreplace(back)


def check_computable(expr: sp.Expr) -> None:
    """Refuse a canonical expression that arrays of real numbers cannot evaluate."""
    if expr.has(sp.nan, sp.oo, -sp.oo, sp.zoo):
        raise EquationError("The equation holds an infinite or undefined number, such as 1/0.")
    for node in sp.preorder_traversal(expr):
        if not (
            node.is_Atom or node.is_Add or node.is_Mul or node.is_Pow or node.func in FUNCTIONS
        ):
            raise _unsupported(node)
        if node.is_number and not (node.is_real and abs(node) < 1e300):
            raise EquationError("The equation holds a number that is not real or is beyond 1e300.")


def _unsupported(expr: sp.Expr) -> EquationError:
    names = ", ".join(sorted((function.__name__ for function in _ACCEPTED), key=str.lower))
    return EquationError(
        f"An equation cannot hold {expr.func.__name__}. Use arithmetic, derivatives and {names}; "
        "or pass its values as a given field."
    )
