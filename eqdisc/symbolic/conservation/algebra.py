"""Sparse polynomials in jets, with the total derivative.

SymPy's expressions are too slow for the thousands of derivatives that a search takes, and its
polynomial rings need every generator in advance and whole, positive exponents. Here whatever is
no polynomial, such as `sin(u)` or the base of `1/(1 + u)`, becomes a generator when first met.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce

import sympy as sp

from eqdisc.symbolic.form import Form, multiply_out
from eqdisc.symbolic.jets import Jet, jet_of
from eqdisc.symbolic.lowering import Notation

Number = int | Fraction
Monomial = tuple[tuple[int, Number], ...]
"""(generator, exponent) pairs, in the order of the generators."""
Poly = dict[Monomial, Number]

ONE: Poly = {(): 1}
_SQUARES = {
    sp.sin: lambda a: 1 - sp.cos(a) ** 2,
    sp.sinh: lambda a: sp.cosh(a) ** 2 - 1,
    sp.sign: lambda a: sp.S.One,
}


def times(a: Monomial, b: Monomial) -> Monomial:
    if not (a and b):
        return a or b
    powers = dict(a)
    for generator, exponent in b:
        if total := powers.get(generator, 0) + exponent:
            powers[generator] = total
        else:
            del powers[generator]
    return tuple(sorted(powers.items()))


def add_into(total: Poly, poly: Poly, number: Number = 1, monomial: Monomial = ()) -> Poly:
    """Add `number * monomial * poly` to `total`, in place."""
    for term, coefficient in poly.items():
        key = times(term, monomial) if monomial else term
        if value := total.get(key, 0) + number * coefficient:
            total[key] = value
        else:
            total.pop(key, None)
    return total


def dot(left: Iterable[Poly], right: Iterable[Poly]) -> Poly:
    """The sum of the products of two lists."""
    total: Poly = {}
    for a, b in zip(left, right, strict=True):
        for monomial, number in a.items():
            add_into(total, b, number, monomial)
    return total


def product(a: Poly, b: Poly) -> Poly:
    return dot([a], [b])


def rational(numerator: int, denominator: int) -> Number:
    """A fraction, as an int where it is whole, since those are ten times faster."""
    return int(numerator) if denominator == 1 else Fraction(int(numerator), int(denominator))


@dataclass(frozen=True)
class Generator:
    expr: sp.Expr
    jet: Jet | None
    variables: tuple[int, ...]
    """The jets and coordinates that it depends on. A constant has none."""
    relation: tuple[int, Poly] | None
    """(n, p) where its n-th power is the polynomial p in earlier generators."""


class Algebra:
    """The polynomials of one equation. The first generators are its coordinates."""

    def __init__(self, form: Form, notation: Notation) -> None:
        self.form, self.notation = form, notation
        self.axes = tuple(range(len(form.coordinates)))
        self.axes_of = {
            name: {notation.coordinates.index(x) for x in function.args}
            for function in notation.functions
            for name in notation.real_names(function.name)
        }
        """The axes along which each field varies."""
        self.generators: list[Generator] = []
        self._indices: dict[sp.Expr | Jet, int] = {}
        self._partials: dict[tuple[int, int], Poly] = {}
        self._slopes: dict[tuple[int, int], Poly] = {}
        self._derivatives: dict[tuple[Monomial, int], Poly] = {}
        self._jumps = {atom for residual in form.residuals for atom in residual.atoms(sp.sign)}
        for coordinate in form.coordinates:
            self.index(coordinate)
        self.residuals = [self.poly(residual) for residual in form.residuals]

    def index(self, item: sp.Expr | Jet) -> int:
        """The number of a generator."""
        if item not in self._indices:
            self._indices[item] = (
                self.index(item.symbol) if isinstance(item, Jet) else self._adjoin(item)
            )
        return self._indices[item]

    def poly(self, expr: sp.Expr) -> Poly:
        total: Poly = {}
        for term in sp.Add.make_args(multiply_out(expr)):
            number, factors = term.as_coeff_mul()
            monomial = reduce(product, map(self._factor, factors), ONE)
            add_into(total, monomial, rational(number.p, number.q))
        return total

    def expr(self, poly: Poly) -> sp.Expr:
        terms = []
        for monomial, number in poly.items():
            powers = [self.generators[g].expr ** sp.Rational(e) for g, e in monomial]
            term = sp.Mul(sp.Rational(number), *powers)
            for sign in term.atoms(sp.sign) - self._jumps:
                if sign.args[0].is_Symbol and term.as_coeff_exponent(sign.args[0])[1] == 0:
                    term = term.xreplace({sign: sp.Abs(sign.args[0]) / sign.args[0]})
            terms.append(term)
        return sp.Add(*terms)

    def variables(self, monomials: Iterable[Monomial]) -> list[int]:
        """The jets and coordinates on which the monomials depend."""
        return sorted({v for m in monomials for g, _ in m for v in self.generators[g].variables})

    def jets(self, monomials: Iterable[Monomial]) -> list[Jet]:
        return [jet for v in self.variables(monomials) if (jet := self.generators[v].jet)]

    def split(self, monomial: Monomial) -> tuple[Monomial, Monomial]:
        """A monomial's constant factor, and the rest."""
        constant = tuple([pair for pair in monomial if not self.generators[pair[0]].variables])
        if not constant:
            return (), monomial
        return constant, tuple([pair for pair in monomial if pair not in constant])

    def partial(self, poly: Poly, variable: int) -> Poly:
        """The partial derivative by a jet or coordinate."""
        total: Poly = {}
        for monomial, number in poly.items():
            for g, exponent in monomial:
                if variable in self.generators[g].variables:
                    rest = times(monomial, ((g, -1),))
                    add_into(total, self._partial(g, variable), number * exponent, rest)
        return total

    def derivative(self, poly: Poly, axis: int) -> Poly:
        """The total derivative along an axis."""
        total: Poly = {}
        for monomial, number in poly.items():
            if (known := self._derivatives.get((monomial, axis))) is None:
                known = self._derivatives[monomial, axis] = self._derivative(monomial, axis)
            add_into(total, known, number)
        return total

    def cleared(self, polys: Sequence[Poly]) -> Sequence[Poly]:
        """The polynomials times a common denominator, reduced by the generators' relations.

        They obey the same linear relations as before, which can now be read off term by term.
        """
        for g in reversed(range(len(self.generators))):
            if relation := self.generators[g].relation:
                polys = _reduced(polys, g, *relation)
        return polys

    def _adjoin(self, expr: sp.Expr) -> int:
        relation = None
        if expr.func in _SQUARES:
            relation = 2, self.poly(_SQUARES[expr.func](expr.args[0]))
        elif expr.is_Add or expr.is_Mul or expr.is_Rational:
            relation = 1, self.poly(expr)
        symbols = sorted(expr.free_symbols, key=str)
        varying = [s for s in symbols if jet_of(s) or s in self.form.coordinates]
        variables = tuple(len(self.generators) if s == expr else self.index(s) for s in varying)
        jet = jet_of(expr) if expr.is_Symbol else None
        self.generators.append(Generator(expr, jet, variables, relation))
        return len(self.generators) - 1

    def _factor(self, factor: sp.Expr) -> Poly:
        base, exponent = factor.as_base_exp()
        if isinstance(base, sp.Abs) and base.args[0].is_Symbol and exponent.is_Integer:
            return self.poly((base.args[0] * sp.sign(base.args[0])) ** exponent)
        monomial: Monomial = ()
        for term in sp.Add.make_args(exponent):
            number, rest = term.as_coeff_Mul(rational=True)
            monomial = times(monomial, ((self.index(base**rest), rational(number.p, number.q)),))
        return {monomial: 1}

    def _partial(self, g: int, variable: int) -> Poly:
        if g == variable:
            return ONE
        if (g, variable) not in self._partials:
            expr = self.generators[g].expr
            # A sign that only spells abs(u) as u*sign(u) has no jump that counts.
            flat = isinstance(expr, sp.sign) and expr not in self._jumps and expr.args[0].is_Symbol
            slope = sp.S.Zero if flat else expr.diff(self.generators[variable].expr)
            self._partials[g, variable] = self.poly(slope)
        return self._partials[g, variable]

    def _derivative(self, monomial: Monomial, axis: int) -> Poly:
        """By the product rule, from the derivatives of its generators."""
        total: Poly = {}
        for g, exponent in monomial:
            if (g, axis) not in self._slopes:
                self._slopes[g, axis] = self._slope(g, axis)
            if slope := self._slopes[g, axis]:
                add_into(total, slope, exponent, times(monomial, ((g, -1),)))
        return total

    def _slope(self, g: int, axis: int) -> Poly:
        total: Poly = {}
        for variable in self.generators[g].variables:
            jet = self.generators[variable].jet
            if variable == axis or (jet and axis in self.axes_of[jet.field]):
                raised = ((self.index(jet.raised(axis)), 1),) if jet else ()
                add_into(total, self._partial(g, variable), 1, raised)
        return total


def _reduced(polys: Sequence[Poly], g: int, degree: int, value: Poly) -> Sequence[Poly]:
    """Use g**degree = value to bring every exponent of g into [0, degree), up to one factor."""
    exponents = {e for poly in polys for monomial in poly for h, e in monomial if h == g}
    if all(0 <= exponent < degree for exponent in exponents):
        return polys
    lowest = min(0, math.floor(min(exponents) / degree))
    powers = [ONE]
    reduced: list[Poly] = [{} for _ in polys]
    for poly, total in zip(polys, reduced, strict=True):
        for monomial, number in poly.items():
            whole = dict(monomial).get(g, 0) // degree
            while len(powers) <= whole - lowest:
                powers.append(product(powers[-1], value))
            rest = times(monomial, ((g, -whole * degree),)) if whole else monomial
            add_into(total, powers[whole - lowest], number, rest)
    return reduced
