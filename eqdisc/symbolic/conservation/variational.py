"""The calculus of variations: the Euler operator, and integration by parts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import sympy as sp

from eqdisc.symbolic.conservation.algebra import Algebra, Monomial, Poly, add_into, product, times
from eqdisc.symbolic.conservation.linear import express
from eqdisc.symbolic.evaluate import FUNCTIONS
from eqdisc.symbolic.jets import Jet

_HARD_ROUNDS = 2
"""Terms that need a non-polynomial antiderivative can breed without end, so only the terms this
close to the original ones are followed."""


class Shape(NamedTuple):
    """What a monomial is made of. Shapes sort from simple to complicated."""

    time_derivatives: int
    order: int
    derivatives: int
    functions: int
    """The number of factors that are not polynomial in the jets and coordinates."""
    coordinates: int
    degree: int
    direction: tuple[int, ...]
    """Puts derivatives along earlier axes first."""
    jets: tuple[Jet, ...]
    """The polynomial factors, repeated by their power."""


def shape(algebra: Algebra, monomial: Monomial) -> Shape:
    jets: list[Jet] = []
    functions = coordinates = 0
    for g, exponent in algebra.split(monomial)[1]:
        generator = algebra.generators[g]
        if generator.variables != (g,) or exponent < 0 or exponent.denominator > 1:
            functions += 1
        elif generator.jet:
            jets += [generator.jet] * int(exponent)
        else:
            coordinates += int(exponent)
    time, orders = algebra.form.time_axis, [jet.order for jet in jets]
    in_time = 0 if time is None else sum(jet.orders[time] for jet in jets)
    counts = (max(orders, default=0), sum(orders), functions, coordinates, len(jets))
    direction = tuple(-sum(jet.orders[axis] for jet in jets) for axis in algebra.axes)
    return Shape(in_time, *counts, direction, tuple(sorted(jets)))


def euler(algebra: Algebra, poly: Poly, axes: Sequence[int]) -> dict[Jet, Poly]:
    """The variational derivatives, which all vanish if `poly` is a divergence over `axes`.

    A derivative along another axis counts as a field of its own, and a given field that is
    constant along one of `axes` as a function of the coordinates.
    """
    pending: dict[Jet, Poly] = defaultdict(dict)
    for jet in algebra.jets(poly):
        if algebra.axes_of[jet.field] >= set(axes):
            pending[jet] = algebra.partial(poly, algebra.index(jet))
    for axis in axes:
        # Horner's rule for the sum of (-D)**n applied to the partial derivatives.
        for order in range(max((jet.orders[axis] for jet in pending), default=0), 0, -1):
            for jet in [jet for jet in pending if jet.orders[axis] == order]:
                lowered = pending[jet.raised(axis, -1)]
                add_into(lowered, algebra.derivative(pending.pop(jet), axis), -1)
    return pending


def vanishes(algebra: Algebra, polys: Iterable[Poly]) -> bool:
    return not any(algebra.cleared(list(polys)))


def divergence(algebra: Algebra, current: dict[int, Poly]) -> Poly:
    total: Poly = {}
    for axis, component in current.items():
        add_into(total, algebra.derivative(component, axis))
    return total


def integrate(algebra: Algebra, poly: Poly, axes: Sequence[int]) -> dict[int, Poly] | None:
    """A current whose divergence over `axes` is `poly`, or None if none is found.

    As much as possible goes to the earlier axes, so the last component is in its simplest form.
    """
    pieces = sorted(
        _pieces(algebra, poly, axes),
        key=lambda p: (axes.index(p[0]), max(shape(algebra, m) for m in p[1])),
    )
    weights = express(algebra, poly, [algebra.derivative(piece, axis) for axis, piece in pieces])
    if weights is None:
        return None
    current: dict[int, Poly] = {axis: {} for axis in axes}
    for j in sorted(weights):
        add_into(current[pieces[j][0]], pieces[j][1], weights[j])
    return current


def antiderivatives(
    algebra: Algebra, monomial: Monomial, axis: int, hard: bool = True
) -> Iterator[Poly]:
    """Each way to take one derivative along `axis` off a monomial."""
    if not any(axis in algebra.axes_of[jet.field] for jet in algebra.jets([monomial])):
        yield from _antiderivative(algebra, monomial, axis, hard)
    for g, exponent in monomial:
        jet = algebra.generators[g].jet
        if jet and jet.orders[axis] and exponent >= 1:
            variable = algebra.index(jet.raised(axis, -1))
            yield from _antiderivative(algebra, times(monomial, ((g, -1),)), variable, hard)


def _pieces(algebra: Algebra, poly: Poly, axes: Sequence[int]) -> list[tuple[int, Poly]]:
    """Every (axis, term) that repeated integration by parts can put in the current of `poly`."""
    pieces: dict[tuple[int, frozenset[Monomial]], Poly] = {}
    seen, fresh, rounds = set(poly), list(poly), 0
    while fresh:
        hard, rounds = rounds < _HARD_ROUNDS, rounds + 1
        found = {
            (axis, frozenset(piece)): piece
            for monomial in fresh
            if hard or not _has_function_of_derivative(algebra, monomial)
            for axis in axes
            for piece in antiderivatives(algebra, monomial, axis, hard)
        }
        pieces |= found
        reached = {m for (axis, _), p in found.items() for m in algebra.derivative(p, axis)}
        fresh = sorted(reached - seen)
        seen |= reached
    return [(axis, piece) for (axis, _), piece in pieces.items()]


def _has_function_of_derivative(algebra: Algebra, monomial: Monomial) -> bool:
    functions = tuple(pair for pair in monomial if shape(algebra, (pair,)).functions)
    return any(jet.order for jet in algebra.jets([functions]))


def _antiderivative(algebra: Algebra, monomial: Monomial, variable: int, hard: bool) -> list[Poly]:
    """Candidates for a multiple of the antiderivative by a jet or coordinate."""
    inner = tuple(pair for pair in monomial if algebra.partial({(pair,): 1}, variable))
    if not inner or (len(inner) == 1 and inner[0][0] == variable and inner[0][1] != -1):
        return [{times(monomial, ((variable, 1),)): 1}]
    if not hard:
        return []
    if roots := [g for g, n in inner if n.denominator > 1 and algebra.generators[g].expr.is_Add]:
        # SymPy takes seconds over the root of a sum w. For v**k * w**n, these guesses serve.
        k = dict(inner).get(variable, 0)
        steps = [times(((roots[0], 1),), ((variable, -i),) if i else ()) for i in (0, 1) if i <= k]
        return [{times(monomial, step): 1} for step in (((variable, 1),), *steps)]
    integral = _closed_form(algebra.expr({inner: 1}), algebra.generators[variable].expr)
    outer = tuple(pair for pair in monomial if pair not in inner)
    return [product(algebra.poly(integral), {outer: 1})] if integral else []


@lru_cache(maxsize=1024)
def _closed_form(integrand: sp.Expr, variable: sp.Symbol) -> sp.Expr | None:
    # Positive stand-ins spare SymPy the case in which a coefficient is zero.
    general = {
        s: sp.Dummy(positive=True) for s in sorted(integrand.free_symbols - {variable}, key=str)
    }
    plain = sp.powsimp(integrand).xreplace(general)
    # The two methods left out can run for minutes.
    integral = sp.integrate(plain, variable, conds="none", meijerg=False, heurisch=False)
    integral = integral.xreplace({dummy: symbol for symbol, dummy in general.items()})
    if integral.has(sp.Integral, sp.RootSum, sp.I):
        return None
    return integral if all(f.func in FUNCTIONS for f in integral.atoms(sp.Function)) else None
