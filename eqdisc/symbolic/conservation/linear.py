"""Exact linear relations among polynomials."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import sympy as sp
from sympy.polys.constructor import construct_domain
from sympy.polys.matrices import DomainMatrix

from eqdisc.symbolic.conservation.algebra import Algebra, Number, Poly, rational

Column = Mapping[Any, Poly]
"""A vector of polynomials, by any key."""
Rows = list[dict[int, Any]]


def relations(algebra: Algebra, columns: Sequence[Column]) -> dict[int, dict[int, Poly]]:
    """For each column that depends on earlier ones, the weights of a sum that vanishes.

    The weights are polynomials in the equation's coefficients, taken to have general values. The
    other columns in each sum are the earliest independent ones.
    """
    entries = [(j, key, poly) for j, column in enumerate(columns) for key, poly in column.items()]
    table: dict[Hashable, dict[int, Poly]] = defaultdict(dict)
    for (j, key, _), poly in zip(entries, algebra.cleared([e[2] for e in entries]), strict=True):
        for monomial, number in poly.items():
            constant, varying = algebra.split(monomial)
            table[key, varying].setdefault(j, {})[constant] = number
    rows, live = _pruned(list(table.values()), len(columns))
    frozen = [{j: frozenset(poly.items()) for j, poly in row.items()} for row in rows]
    distinct = list({entry for row in frozen for entry in row.values()})
    exprs = [algebra.expr(dict(entry)) for entry in distinct]
    domain, elements = construct_domain(exprs, field=True, extension=True)
    lookup = dict(zip(distinct, elements, strict=True))
    null = _null_vectors([{j: lookup[e] for j, e in row.items()} for row in frozen], live, domain)
    return {
        j: _without_denominators(algebra, {i: domain.to_sympy(w) for i, w in vector.items()})
        for j, vector in null.items()
    }


def express(algebra: Algebra, target: Poly, polys: Sequence[Poly]) -> dict[int, Number] | None:
    """`target` as a rational combination of the earliest possible `polys`, if it is one."""
    table: dict[Hashable, dict[int, Any]] = defaultdict(dict)
    for j, poly in enumerate(algebra.cleared([*polys, target])):
        for monomial, number in poly.items():
            table[monomial][j] = sp.QQ(number.numerator, number.denominator)
    vector = _null_vectors(*_pruned(list(table.values()), len(polys) + 1), sp.QQ).get(len(polys))
    if vector is None:
        return None
    return {j: -rational(w.numerator, w.denominator) for j, w in vector.items() if j < len(polys)}


def _pruned(rows: Rows, count: int) -> tuple[Rows, list[int]]:
    """Drop each column that is alone in some row, as its weight is zero. Few are left."""
    rows_of = defaultdict(list)
    for row in rows:
        for j in row:
            rows_of[j].append(row)
    live = set(range(count))
    lonely = [row for row in rows if len(row) == 1]
    while lonely:
        for j in list(lonely.pop()):
            live.remove(j)
            for row in rows_of[j]:
                del row[j]
                if len(row) == 1:
                    lonely.append(row)
    return [row for row in rows if row], sorted(live)


def _null_vectors(rows: Rows, live: list[int], domain: Any) -> dict[int, dict[int, Any]]:
    shape = (len(rows), max(live, default=0) + 1)
    echelon, pivots = DomainMatrix(dict(enumerate(rows)), shape, domain).rref(method="GJ")
    null = {j: {j: domain.one} for j in sorted(set(live) - set(pivots))}
    for i, row in echelon.to_dod().items():
        for j in row.keys() - {pivots[i]}:
            null[j][pivots[i]] = -row[j]
    return null


def _without_denominators(algebra: Algebra, vector: dict[int, sp.Expr]) -> dict[int, Poly]:
    if not all(weight.is_Rational for weight in vector.values()):
        common = sp.lcm_list([sp.denom(sp.together(weight)) for weight in vector.values()])
        vector = {j: sp.cancel(weight * common) for j, weight in vector.items()}
    return {j: algebra.poly(vector[j]) for j in sorted(vector)}
