"""Which functions of the coefficients a reduced equation fixes.

On data of some kind, each equation reads sum(weight * monomial) = 0, with independent monomials
and weights that depend on the coefficients. Any multiple of it holds too, so the data fix the
ratios of the weights, and the weights themselves when one of them is known.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import sympy as sp
from sympy.polys.matrices import DomainMatrix

from eqdisc.symbolic.form import multiply_out
from eqdisc.symbolic.gradient_span import Span
from eqdisc.symbolic.jets import jets_in

Symbols = Sequence[sp.Symbol]


def weights_by_monomial(expr: sp.Expr, coordinates: Symbols) -> dict[sp.Expr, sp.Expr]:
    """An expression as {monomial in jets and coordinates: its weight}."""
    variables = [*coordinates, *(jet.symbol for jet in jets_in(expr))]
    return _collect(_normal_form(expr, variables), variables)


def determined_by(
    equations: Iterable[sp.Expr], coordinates: Symbols, coefficients: Symbols, pinned: bool
) -> list[sp.Expr]:
    """A simplest independent set of what reduced equations fix.

    `pinned` says that the reduction has used all that the data obey, so that every weight is zero.
    A complex equation comes whole, since a complex multiple of it holds too.
    """
    absolute: list[sp.Expr] = []
    relative: list[sp.Expr] = []
    for equation in equations:
        split = weights_by_monomial(equation, coordinates)
        absolute += [w for monomial in split for w in _inner(monomial, coordinates, coefficients)]
        weights = list(dict.fromkeys(split.values()))
        whole = [part for weight in weights for part in real_parts(weight)]
        if not pinned and len(split) > 1 and all(w.has(*coefficients) for w in weights):
            ratios = _ratios(weights, coefficients)
            if Span(coefficients, ratios).rank < Span(coefficients, whole).rank:
                relative += ratios
                continue
        absolute += whole
    return _simplest(linear_basis(absolute, coefficients, known=False) + relative, coefficients)


def linear_basis(weights: Iterable[sp.Expr], coefficients: Symbols, known: bool) -> list[sp.Expr]:
    """The reduced echelon basis of the weights' span, with or without their known parts."""
    rows = [_collect(multiply_out(weight), coefficients) for weight in dict.fromkeys(weights)]

    def position(factor: sp.Expr) -> tuple:
        # A pivot with a plain number for a weight leaves no parameter in a denominator.
        parametric = any(not row[factor].is_number for row in rows if factor in row)
        return factor == 1, parametric, _places(factor, coefficients), sp.default_sort_key(factor)

    factors = sorted({f for row in rows for f in row if known or f != 1}, key=position)
    if not factors:
        return []
    entries = [[row.get(factor, sp.S.Zero) for factor in factors] for row in rows]
    echelon, pivots = DomainMatrix.from_list_sympy(len(rows), len(factors), entries).rref()
    return [_tidy(row, factors) for row in echelon.to_Matrix().tolist()[: len(pivots)]]


def real_parts(expr: sp.Expr) -> list[sp.Expr]:
    """The real and imaginary parts that are not zero, taking all but I to be real."""
    if not expr.has(sp.I):
        return [expr]
    top, bottom = sp.fraction(sp.together(expr))
    conjugate = bottom.xreplace({sp.I: -sp.I})
    imag, real = reversed(multiply_out(top * conjugate).as_independent(sp.I, as_Add=True))
    size = multiply_out(bottom * conjugate)
    return [part / size for part in (real, multiply_out(imag / sp.I)) if part != 0]


def _collect(expr: sp.Expr, variables: Symbols) -> dict[sp.Expr, sp.Expr]:
    groups, among = defaultdict(list), set(variables)
    for term in sp.Add.make_args(expr):
        factors = sp.sift(sp.Mul.make_args(term), lambda f: bool(f.free_symbols & among))
        groups[sp.Mul(*factors[True])].append(sp.Mul(*factors[False]))
    sums = {monomial: sp.Add(*weights) for monomial, weights in groups.items()}
    return {monomial: weight for monomial, weight in sums.items() if weight != 0}


def _normal_form(expr: sp.Expr, variables: Symbols) -> sp.Expr:
    """Bring out the constants that functions hide, as in exp(a + u) and 1/(a + b*u)."""

    def monic(power: sp.Pow) -> sp.Expr:
        split = _collect(power.base, variables)
        lead = split[min(split, key=sp.default_sort_key)]
        return lead**power.exp * sp.Add(*(m * w / lead for m, w in split.items())) ** power.exp

    if expr.has(sp.sin, sp.cos):
        expr = multiply_out(sp.expand_trig(expr)).replace(
            lambda e: e.is_Pow and e.base.func is sp.cos and e.exp.is_Integer and e.exp > 1,
            lambda e: e.base ** (e.exp % 2) * (1 - sp.sin(e.base.args[0]) ** 2) ** (e.exp // 2),
        )
    if expr.has(sp.exp, sp.log):
        expr = sp.expand_log(sp.expand_power_exp(expr), force=True)
    return multiply_out(expr).replace(
        lambda e: e.is_Pow and not e.base.is_Atom and e.base.has(*variables), monic
    )


def _inner(monomial: sp.Expr, coordinates: Symbols, coefficients: Symbols) -> Iterator[sp.Expr]:
    """The weights inside functions and powers, such as k in sin(k*u). They set a shape."""
    variables = [*coordinates, *(jet.symbol for jet in jets_in(monomial))]
    for factor in sp.Mul.make_args(monomial):
        for argument in factor.args if factor.has(*coefficients) else ():
            for inside, weight in _collect(multiply_out(argument), variables).items():
                yield from real_parts(weight)
                yield from _inner(inside, coordinates, coefficients)


def _ratios(weights: list[sp.Expr], coefficients: Symbols) -> list[sp.Expr]:
    """Every weight over one of them: one that holds the known term, if any does."""

    def preference(weight: sp.Expr) -> tuple:
        unknown = weight.as_independent(*coefficients, as_Add=True)[0] == 0
        place = max(_places(weight, coefficients))
        return unknown, len(sp.Add.make_args(weight)), -place if unknown else place

    pivot = min(weights, key=preference)
    places = _places(pivot, coefficients)
    others = (
        w
        for w in weights
        if _places(w, coefficients) != places or sp.cancel(w / pivot).has(*coefficients)
    )
    tops = linear_basis(others, coefficients, known=True)
    bottom = sp.factor_terms(pivot, sign=False).as_independent(*coefficients, as_Add=False)[1]
    return [part for top in tops for part in real_parts(top / bottom)]


def _tidy(row: list[sp.Expr], factors: list[sp.Expr]) -> sp.Expr:
    """A row as a sum with no parameter in a denominator."""
    terms = [(sp.cancel(w), factor) for w, factor in zip(row, factors, strict=True) if w != 0]
    bottoms = [sp.denom(w) for w, _ in terms if not sp.denom(w).is_number]
    common = sp.lcm(bottoms) if bottoms else sp.S.One
    weights = [sp.cancel(w * common) for w, _ in terms]
    lead = next((w for w in weights if w.is_number), sp.S.One)
    return sp.Add(*(w / lead * factor for w, (_, factor) in zip(weights, terms, strict=True)))


def _places(expr: sp.Expr, coefficients: Symbols) -> list[int]:
    held = expr.free_symbols
    return [i for i, symbol in enumerate(coefficients) if symbol in held]


def _simplest(candidates: list[sp.Expr], coefficients: Symbols) -> list[sp.Expr]:
    """An independent subset, with each coefficient that the candidates fix standing alone."""
    fixed, chosen = Span(coefficients, candidates), Span(coefficients, [])
    alone = [symbol for symbol in coefficients if symbol in fixed]
    kept = [expr for expr in alone + sorted(candidates, key=sp.count_ops) if chosen.add(expr)]
    return sorted(kept, key=lambda expr: _places(expr, coefficients))
