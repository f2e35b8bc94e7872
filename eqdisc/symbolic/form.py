"""The canonical form, of which every residual, solver and analysis is a pure function."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from eqdisc.symbolic import limits
from eqdisc.symbolic.jets import Jet, jets_in, partial, total_derivative


@dataclass(frozen=True)
class Form:
    """Real residuals over jets, coordinates and coefficients, multiplied out.

    All symbols are real and all numbers exact. A complex field or coefficient `u` appears as the
    two real ones `re(u)` and `im(u)`, and a complex equation as two residuals.
    """

    coordinates: tuple[sp.Symbol, ...]
    time_axis: int | None
    fields: tuple[str, ...]
    """Every field, the given ones included."""
    given: tuple[str, ...]
    """The fields that are measured inputs."""
    coefficients: tuple[sp.Symbol, ...]
    residuals: tuple[sp.Expr, ...]

    @property
    def axis_names(self) -> tuple[str, ...]:
        return tuple(symbol.name for symbol in self.coordinates)

    @property
    def coefficient_names(self) -> tuple[str, ...]:
        return tuple(symbol.name for symbol in self.coefficients)

    @property
    def space_axes(self) -> tuple[int, ...]:
        return tuple(i for i in range(len(self.coordinates)) if i != self.time_axis)

    @property
    def unknown_fields(self) -> tuple[str, ...]:
        """The fields that the equations govern."""
        return tuple(field for field in self.fields if field not in self.given)

    @cached_property
    def jets(self) -> tuple[Jet, ...]:
        return tuple(jets_in(*self.residuals))

    def value(self, field: str) -> Jet:
        """The jet of a field itself."""
        return Jet(field, (0,) * len(self.coordinates))

    def derivative(self, expr: sp.Expr, axis: int) -> sp.Expr:
        """The total derivative along an axis."""
        return total_derivative(expr, axis, self.coordinates)

    @cached_property
    def terms(self) -> tuple[dict[sp.Expr, sp.Expr], ...]:
        """Each residual as a sum of factor * term, as {factor: term}.

        A factor holds only coefficients, and the factor 1 gathers the known terms. A term holds a
        coefficient only where the two cannot be parted, as in `sin(k*u)`: see `separable`.
        """
        variables = {*self.coordinates, *(jet.symbol for jet in self.jets)}
        unknown = set(self.coefficients)
        split = []
        for residual in self.residuals:
            groups: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
            for monomial in sp.Add.make_args(residual):
                factor, term = sp.sift(
                    sp.Mul.make_args(monomial),
                    lambda f: bool(f.free_symbols & unknown and not f.free_symbols & variables),
                    binary=True,
                )
                groups[sp.Mul(*factor)] += sp.Mul(*term)
            split.append(dict(groups))
        return tuple(split)

    @cached_property
    def separable(self) -> bool:
        """Whether no term holds a coefficient."""
        terms = (term for split in self.terms for term in split.values())
        return not {s for term in terms for s in term.free_symbols} & set(self.coefficients)

    @cached_property
    def known(self) -> tuple[sp.Expr, ...]:
        """The part of each residual that holds no coefficient."""
        unknown = set(self.coefficients)
        sums = map(sp.Add.make_args, self.residuals)
        return tuple(sp.Add(*(m for m in terms if not m.free_symbols & unknown)) for terms in sums)

    @cached_property
    def sensitivities(self) -> tuple[tuple[sp.Expr, ...], ...]:
        """The derivative of each residual (outer) by each coefficient (inner)."""
        rows = []
        for residual in self.residuals:
            holding = defaultdict(list)
            for monomial in sp.Add.make_args(residual):
                for symbol in monomial.free_symbols:
                    holding[symbol].append(monomial)
            rows.append(tuple(partial(sp.Add(*holding[c]), c) for c in self.coefficients))
        return tuple(rows)

    def starts(self, given: Mapping[sp.Symbol, sp.Expr]) -> list[float]:
        """Each coefficient's starting value; NaN where none is given."""
        return [float(given.get(symbol, math.nan)) for symbol in self.coefficients]

    def limits(self, bounds: Mapping[str, tuple[float, float]]) -> list[list[float]]:
        """The coefficients' lower bounds, and their upper bounds; infinite where none is given."""
        pairs = [bounds.get(name, (-math.inf, math.inf)) for name in self.coefficient_names]
        return [[low for low, _ in pairs], [high for _, high in pairs]]

    def substitute(self, values: Mapping[sp.Symbol, float | sp.Expr]) -> Form:
        """The form with some coefficients replaced by numbers."""
        numbers = {symbol: exact(value) for symbol, value in values.items()}
        return replace(
            self,
            coefficients=tuple(c for c in self.coefficients if c not in numbers),
            residuals=tuple(multiply_out(r.xreplace(numbers)) for r in self.residuals),
        )


def exact(value: complex | sp.Expr) -> sp.Expr:
    """Replace each float by the fraction that its shortest decimal spelling means."""
    expr = sp.S.One * value
    for number in expr.atoms(sp.Float):
        limits.check_size(number)
    return expr.xreplace({f: sp.Rational(repr(float(f))) for f in expr.atoms(sp.Float)})


def multiply_out(expr: sp.Expr) -> sp.Expr:
    """Expand products and whole powers of sums, inside functions and denominators too.

    Unlike `sp.expand` it keeps a denominator's factors apart, so that `u/(a*(1 + u))` remains a
    coefficient times a term.
    """
    if expr.is_Atom:
        return expr
    args = [multiply_out(arg) for arg in expr.args]
    if args != list(expr.args):
        expr = expr.func(*args)
    if not any(map(_is_sum, sp.Mul.make_args(expr))) or expr.is_Add:
        return expr
    terms = [sp.S.One]
    for factor in sp.Mul.make_args(expr):
        whole = sp.expand_multinomial(factor, deep=False) if _is_sum(factor) else factor
        terms = [term * part for term in terms for part in sp.Add.make_args(whole)]
    # A product of roots, such as sqrt(1 + u)**2, can be a sum again.
    return sp.Add(*(multiply_out(t) if any(map(_is_sum, t.args)) else t for t in terms))


def _is_sum(expr: sp.Expr) -> bool:
    return bool(
        expr.is_Add or (expr.is_Pow and expr.base.is_Add and expr.exp.is_Integer and expr.exp > 0)
    )


def parts(name: str) -> tuple[str, str]:
    """The canonical names of a complex field's or coefficient's real and imaginary parts."""
    return f"re({name})", f"im({name})"
