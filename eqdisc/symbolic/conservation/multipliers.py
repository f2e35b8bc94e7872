"""Multipliers: the factors that turn an equation into a divergence (Anco and Bluman, 2002)."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from eqdisc.errors import InputError
from eqdisc.symbolic import limits
from eqdisc.symbolic.conservation.algebra import Algebra, Monomial, Poly, add_into, dot, times
from eqdisc.symbolic.conservation.linear import Column, relations
from eqdisc.symbolic.conservation.variational import antiderivatives, euler, shape, vanishes
from eqdisc.symbolic.jets import Jet

Multiplier = list[Poly]
"""A factor for each residual."""

DEFAULT_PRODUCTS = 12_000
MAX_PRODUCTS = 150_000
"""A search's size is the number of trial terms times the number of terms in the equation."""
_RETREATS = [
    *[("coordinate_degree", 2), ("order", 2), ("coordinate_degree", 1), ("degree", 2)],
    *[("order", 1), ("degree", 1), ("order", 0)],
]
"""The bounds that a default search lowers, in turn, until it is small enough."""


@dataclass(frozen=True)
class Search:
    """How far a search looks: the bounds on each term of a multiplier."""

    order: int
    """The number of derivatives in all: 3 for `u_x*u_xx`."""
    degree: int
    """The degree in the fields."""
    coordinate_degree: int

    def __str__(self) -> str:
        return (
            f"multipliers of order {self.order}, degree {self.degree} in the fields and "
            f"degree {self.coordinate_degree} in the coordinates"
        )


def plan(
    algebra: Algebra,
    order: int | None,
    degree: int | None,
    coordinate_degree: int | None,
    budget: int = DEFAULT_PRODUCTS,
) -> Search:
    """The search that was asked for. A bound left open suits the equation, within `budget`."""
    asked = {"order": order, "degree": degree, "coordinate_degree": coordinate_degree}
    for name, value in asked.items():
        if value is not None and value not in range(limits.MAX_ORDER + 1):
            raise InputError(
                f"The search's {name.replace('_', ' ')} must be a whole number from 0 to "
                f"{limits.MAX_ORDER}, not {value!r}."
            )
    shapes = [shape(algebra, m) for residual in algebra.residuals for m in residual]
    # An energy's multiplier has the equation's degree, and its order rounded down to even.
    # A centre of mass moves with t times a density, which holds the equation's coordinates.
    search = Search(
        order=max(2, max(s.order for s in shapes) // 2 * 2),
        degree=max(3, *(s.degree for s in shapes)),
        coordinate_degree=1 + min(2, max(s.coordinates for s in shapes)),
    )
    search = replace(search, **{name: int(n) for name, n in asked.items() if n is not None})
    for name, floor in _RETREATS:
        while asked[name] is None and getattr(search, name) > floor:
            if _size(algebra, search) <= budget:
                return search
            search = replace(search, **{name: getattr(search, name) - 1})
    if (size := _size(algebra, search)) > MAX_PRODUCTS:
        raise InputError(
            f"The search for {search} is too large: it has {size:,} products of a trial term and "
            f"a term of the equation, and the limit is {MAX_PRODUCTS:,}. Lower the order or degree."
        )
    return search


def find_multipliers(algebra: Algebra, search: Search) -> list[tuple[Multiplier, list[int]]]:
    """A basis of the multipliers, simplest first.

    Each comes with the space axes along which it may be multiplied by any function. Those
    multiples are left out.
    """
    residuals = algebra.residuals
    prefactors = _prefactors(algebra, search.coordinate_degree)
    ansatz = _ansatz(algebra, search, prefactors)
    trials = [(term, i) for term in ansatz for i in range(len(residuals))]
    columns = [euler(algebra, add_into({}, residuals[i], 1, m), algebra.axes) for m, i in trials]
    found, places = [], []
    spanned: list[Column] = []
    for weights in relations(algebra, columns).values():
        multiplier: Multiplier = [{} for _ in residuals]
        for j, weight in weights.items():
            add_into(multiplier[trials[j][1]], weight, 1, trials[j][0])
        free = [axis for axis in algebra.form.space_axes if _is_free(algebra, multiplier, axis)]
        found.append((multiplier, free))
        places.append(len(spanned))
        for monomial in (m for m in prefactors if set(algebra.variables([m])) <= set(free)):
            spanned.append({i: add_into({}, m, 1, monomial) for i, m in enumerate(multiplier)})
    repeated = relations(algebra, spanned)
    return [item for item, place in zip(found, places, strict=True) if place not in repeated]


def _is_free(algebra: Algebra, multiplier: Multiplier, axis: int) -> bool:
    """Whether f(x) times the multiplier is one too, for every f. Powers up to the order tell."""
    total = dot(multiplier, algebra.residuals)
    order = max((jet.orders[axis] for jet in algebra.jets(total)), default=0)
    weighted = (add_into({}, total, 1, ((axis, n),)) for n in range(1, order + 1))
    return all(vanishes(algebra, euler(algebra, p, algebra.axes).values()) for p in weighted)


def _ansatz(algebra: Algebra, search: Search, prefactors: list[Monomial]) -> list[Monomial]:
    jets = _free_jets(algebra, search.order)
    terms = [
        *_jet_monomials(algebra, jets, search.order, search.degree),
        *_own_terms(algebra, jets),
    ]
    trials = dict.fromkeys(times(term, prefactor) for prefactor in prefactors for term in terms)
    # Terms with coordinates come last, so that they enter only the laws that need them.
    explicit = {m for m in trials if set(algebra.variables([m])) & set(algebra.axes)}
    return sorted(trials, key=lambda m: (m in explicit, shape(algebra, m)))


def _free_jets(algebra: Algebra, order: int) -> list[Jet]:
    """The jets that the equations leave free. The others would only give trivial laws."""
    form = algebra.form

    def in_time(jet: Jet) -> int:
        return 0 if form.time_axis is None else jet.orders[form.time_axis]

    leaders: list[Jet] = []
    for residual in algebra.residuals:
        jets = [j for j in algebra.jets(residual) if j.field not in form.given and j not in leaders]
        leaders += sorted(jets, key=lambda jet: (in_time(jet), jet.order, jet.orders))[-1:]

    def is_free(jet: Jet) -> bool:
        return in_time(jet) <= max(map(in_time, leaders), default=0) and not any(
            jet.field == leader.field and all(map(int.__ge__, jet.orders, leader.orders))
            for leader in leaders
        )

    indices = [
        tuple(dict(monomial).get(axis, 0) for axis in algebra.axes)
        for monomial in _coordinate_monomials(algebra.axes, order)
    ]
    every = (Jet(field, tuple(map(int, n))) for n in indices for field in form.unknown_fields)
    return list(filter(is_free, every))


def _coordinate_monomials(axes: Sequence[int], degree: int) -> Iterator[Monomial]:
    for count in range(degree + 1):
        for chosen in itertools.combinations_with_replacement(axes, count):
            yield tuple((axis, chosen.count(axis)) for axis in sorted(set(chosen)))


def _jet_monomials(algebra: Algebra, jets: list[Jet], order: int, degree: int) -> list[Monomial]:
    terms: list[tuple[Monomial, int, int]] = [((), 0, 0)]
    for jet in jets:
        terms += [
            (times(monomial, ((algebra.index(jet), n),)), used + n * jet.order, count + n)
            for monomial, used, count in terms
            for n in range(1, degree - count + 1)
            if used + n * jet.order <= order
        ]
    return [monomial for monomial, _, _ in terms]


def _own_terms(algebra: Algebra, jets: list[Jet]) -> list[Monomial]:
    """The equation's terms and their integrals that hold functions, coordinates or given fields."""
    terms = [m for residual in algebra.residuals for m in residual]
    terms += [
        integrated
        for monomial in terms
        for axis in algebra.form.space_axes
        for piece in antiderivatives(algebra, monomial, axis)
        for integrated in piece
    ]

    def is_new(monomial: Monomial) -> bool:
        held, made_of = algebra.jets([monomial]), shape(algebra, monomial)
        unknown = [jet for jet in held if jet.field not in algebra.form.given]
        special = made_of.functions or made_of.coordinates or unknown != held
        return bool(special and unknown) and set(unknown) <= set(jets)

    return [algebra.split(monomial)[1] for monomial in terms if is_new(monomial)]


def _prefactors(algebra: Algebra, degree: int) -> list[Monomial]:
    """Powers of the coordinates, and 1/P for a leading term P(x)*u_xxx: it often restores a law."""
    prefactors = list(_coordinate_monomials(algebra.axes, degree))
    for residual in algebra.residuals:
        top = max(
            algebra.jets(residual), key=lambda jet: (jet.order, jet.orders[::-1]), default=None
        )
        factor = algebra.partial(residual, algebra.index(top)) if top else {}
        if algebra.variables(factor) and not algebra.jets(factor):
            prefactors += [algebra.split(m)[1] for m in algebra.poly(1 / algebra.expr(factor))]
    return prefactors


def _size(algebra: Algebra, search: Search) -> int:
    """Counts the polynomial trial terms without listing them."""
    counts = [[0] * (search.order + 1) for _ in range(search.degree + 1)]
    counts[0][0] = 1
    for jet in _free_jets(algebra, search.order):
        for degree, order in itertools.product(
            range(search.degree), range(jet.order, search.order + 1)
        ):
            counts[degree + 1][order] += counts[degree][order - jet.order]
    weights = math.comb(len(algebra.axes) + search.coordinate_degree, search.coordinate_degree)
    terms = [monomial for residual in algebra.residuals for monomial in residual]
    return sum(map(sum, counts)) * weights * sum(_cost(algebra, monomial) for monomial in terms)


def _cost(algebra: Algebra, monomial: Monomial) -> int:
    """A term counts as many if it holds a sum: each derivative raises the sum's power."""
    sums = (algebra.generators[g].relation for g, _ in algebra.split(monomial)[1])
    return math.prod(len(relation[1]) ** 2 for relation in sums if relation and relation[0] == 1)
