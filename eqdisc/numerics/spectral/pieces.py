"""Nonlinear and varying terms, rewritten so that evaluating them takes few Fourier transforms.

A piece is a space derivative of a pointwise expression. It costs one transform, and so does each
jet or sum of jets that it reads.
"""

from __future__ import annotations

from collections import Counter, defaultdict

import sympy as sp

from eqdisc.symbolic.form import Form, multiply_out
from eqdisc.symbolic.jets import Jet, jet_of, jets_in, partial

Orders = tuple[int, ...]
Pieces = dict[Orders, sp.Expr]
"""Each pointwise expression, by the derivative that applies to it."""


def in_space(jet: Jet, form: Form) -> tuple[Jet, Orders]:
    """A jet as a field or time derivative of one, and its orders along the space axes."""
    orders = tuple(n * (axis == form.time_axis) for axis, n in enumerate(jet.orders))
    return Jet(jet.field, orders), tuple(jet.orders[axis] for axis in form.space_axes)


def number_and_term(monomial: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    return monomial.as_independent(*monomial.free_symbols, as_Add=False)


def cheapest_pieces(expr: sp.Expr, form: Form) -> Pieces:
    """A sum of terms as pieces, in whichever way takes the fewest transforms."""
    plain = (0,) * len(form.space_axes)
    pieces, rest = _derivatives_of_products(expr, form)
    if rest == 0:
        return pieces
    ways = [pieces | {plain: rest}]
    if multiplies_derivatives(rest, form):
        # The finer grid then keeps u*u_x as free of aliases as the derivative of u**2 is.
        ways.append({plain: expr})
    for orders in dict.fromkeys([*pieces, *(_unit(axis, form) for axis in form.space_axes)]):
        if (flux := _flux(rest, orders, form)) is not None:
            ways.append(pieces | {orders: pieces.get(orders, 0) + flux})
    return min(ways, key=_transforms) if len(ways) > 1 else ways[0]


def multiplies_derivatives(expr: sp.Expr, form: Form) -> bool:
    """Whether a space derivative enters nonlinearly, as in a Jacobian.

    The aliases of such a term feed the finest modes, and can blow up a run that is well resolved.
    """
    differentiated = (jet for jet in jets_in(expr) if any(in_space(jet, form)[1]))
    return any(jets_in(partial(expr, jet.symbol)) for jet in differentiated)


def gather(expr: sp.Expr, sums: dict[sp.Expr, sp.Symbol]) -> sp.Expr:
    """Name the sums of jets that share a factor, as in u_x*lap(u_y): each is one transform."""
    splits = {monomial: _factors(monomial) for monomial in sp.Add.make_args(expr)}
    shared = Counter(factor for factors in splits.values() for factor in factors)
    groups: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    result = sp.S.Zero
    for monomial, factors in splits.items():
        if factors:
            factor = max(factors, key=shared.__getitem__)
            groups[factor] += monomial / factor
        else:
            result += monomial
    for factor, total in groups.items():
        result += factor * (sums.setdefault(total, sp.Dummy(real=True)) if total.is_Add else total)
    return result


def _factors(monomial: sp.Expr) -> list[sp.Expr]:
    """What multiplies each jet in which the term is linear, from the highest jet down."""
    term = number_and_term(monomial)[1]
    symbols = (jet.symbol for jet in reversed(jets_in(term)))
    return [factor for symbol in symbols if not (factor := term / symbol).has(symbol)]


def _transforms(pieces: Pieces) -> int:
    sums: dict[sp.Expr, sp.Symbol] = {}
    return len(pieces) + len(jets_in(*[gather(expr, sums) for expr in pieces.values()])) + len(sums)


def _unit(axis: int, form: Form) -> Orders:
    return tuple(int(other == axis) for other in form.space_axes)


def _flux(expr: sp.Expr, orders: Orders, form: Form) -> sp.Expr | None:
    """What a linear expression is this derivative of, if its coefficients are constant along it."""
    axes = [(axis, n) for axis, n in zip(form.space_axes, orders, strict=True) if n]
    lowered = {}
    for jet in jets_in(expr):
        symbol = jet.symbol
        for axis, n in axes:
            jet = jet.raised(axis, -n)
        if min(jet.orders) < 0:
            return None
        lowered[symbol] = jet.symbol
    flux = expr.xreplace(lowered)
    return flux if _derivative(flux, orders, form) == expr else None


def _derivative(expr: sp.Expr, orders: Orders, form: Form) -> sp.Expr:
    for axis, order in zip(form.space_axes, orders, strict=True):
        for _ in range(order):
            expr = multiply_out(form.derivative(expr, axis))
    return expr


def _derivatives_of_products(expr: sp.Expr, form: Form) -> tuple[Pieces, sp.Expr]:
    """Write u*u_x as D_x(u**2/2) and the like. Returns those pieces, and whatever is left."""
    pieces: Pieces = defaultdict(lambda: sp.S.Zero)
    for monomial in sp.Add.make_args(expr):
        number, term = number_and_term(monomial)
        powers = term.as_powers_dict().items()
        if not all(base.is_Symbol and jet_of(base) and n.is_Integer for base, n in powers):
            continue
        jets = {jet: term.as_powers_dict()[jet.symbol] for jet in jets_in(term)}
        orders = tuple(int(sum(n * j.orders[a] for j, n in jets.items())) for a in form.space_axes)
        if min(jets.values()) < 0 or not any(orders):
            continue
        product = sp.Mul(*(in_space(j, form)[0].symbol ** n for j, n in jets.items()))
        derivative = _derivative(product, orders, form)
        weight = number / derivative.as_coefficients_dict()[term]
        parts = set(sp.Add.make_args(multiply_out(weight * derivative)))
        if parts <= set(sp.Add.make_args(expr)):
            pieces[orders] += weight * product
            expr -= sp.Add(*parts)
    return dict(pieces), expr
