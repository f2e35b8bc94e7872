"""The divergence form: an expression as derivatives of fluxes that hold few derivatives."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import combinations_with_replacement

import sympy as sp

from eqdisc.symbolic.form import multiply_out
from eqdisc.symbolic.jets import Jet, jet_of, jets_in, partial, total_derivative

Orders = tuple[int, ...]
Coordinates = tuple[sp.Symbol, ...]

_SMOOTH = (sp.sin, sp.cos, sp.exp, sp.sinh, sp.cosh, sp.tanh)


@lru_cache(maxsize=4096)
def divergence_form(expr: sp.Expr, coordinates: Coordinates) -> Mapping[Orders, sp.Expr]:
    """Write `expr` as the sum of D^orders(flux), as {orders: flux}.

    `u*u_xx` becomes `D_xx(u**2/2) - u_x**2`: a flux keeps only the derivatives that no integration
    by parts can lower.
    """
    fluxes: dict[Orders, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    origin = (0,) * len(coordinates)
    for monomial in sp.Add.make_args(multiply_out(expr)):
        number, term = monomial.as_coeff_Mul()
        peeled = _peel(term, coordinates)
        if peeled is None:
            fluxes[origin] += monomial
            continue
        axis, inner, rest = peeled
        for orders, flux in divergence_form(inner, coordinates).items():
            fluxes[_raised(orders, axis)] += number * flux
        for orders, flux in divergence_form(rest, coordinates).items():
            fluxes[orders] += number * flux
    return {orders: flux for orders, flux in fluxes.items() if flux != 0}


def _peel(term: sp.Expr, coordinates: Coordinates) -> tuple[int, sp.Expr, sp.Expr] | None:
    """(axis, inner, rest) with term = D_axis(inner) + rest, both of lower order; or None."""
    jets = jets_in(term)
    if not jets or jets[-1].order == 0:
        return None
    top = jets[-1]
    for axis in (i for i, count in enumerate(top.orders) if count):
        lower = top.raised(axis, -1).symbol
        cofactor, power = (term / top.symbol).as_coeff_exponent(lower)
        if power.is_Number and power != -1 and _below(cofactor, top.order - 1):
            antiderivative = lower ** (power + 1) / (power + 1)
            rest = -antiderivative * total_derivative(cofactor, axis, coordinates)
            return axis, cofactor * antiderivative, rest
    return None


def _below(expr: sp.Expr, order: int) -> bool:
    """Whether the total derivative of `expr` is free of jumps and of jets past `order`."""
    rough = any(jets_in(node) for node in expr.atoms(sp.sign, sp.Abs))
    return not rough and not expr.has(sp.sign) and all(jet.order < order for jet in jets_in(expr))


@lru_cache(maxsize=4096)
def noise_response(expr: sp.Expr, coordinates: Coordinates) -> Mapping[Jet, sp.Expr]:
    """How the integral of phi*expr answers a small change e in a field, as {jet: weight}.

    It changes by the integral of e * weight * (-D)^orders(phi), summed over the field's jets. This
    is the divergence form of the linearised expression, with the change as its only flux.
    """
    weights: dict[Jet, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for jet in jets_in(expr):
        pieces = {Jet(jet.field, (0,) * len(coordinates)): partial(expr, jet.symbol)}
        for axis, count in enumerate(jet.orders):
            for _ in range(count):
                moved: dict[Jet, sp.Expr] = defaultdict(lambda: sp.S.Zero)
                for key, weight in pieces.items():
                    moved[key.raised(axis)] += weight
                    moved[key] -= total_derivative(weight, axis, coordinates)
                pieces = {key: weight for key, weight in moved.items() if weight != 0}
        for key, weight in pieces.items():
            weights[key] += weight
    expanded = {key: multiply_out(weight) for key, weight in weights.items()}
    return {key: weight for key, weight in expanded.items() if weight != 0}


def covariance_symbol(first: Jet, second: Jet) -> sp.Symbol:
    """Stands for the covariance of the noise in two jets of one field, at one point."""
    return sp.Symbol(f"cov({first.symbol}, {second.symbol})", real=True)


def noise_pairs(jets: Sequence[Jet]) -> list[tuple[Jet, Jet]]:
    """The pairs of jets whose noise is correlated."""
    return [(a, b) for a, b in combinations_with_replacement(jets, 2) if a.field == b.field]


@lru_cache(maxsize=4096)
def unbiased(flux: sp.Expr) -> sp.Expr:
    """The expression whose mean under Gaussian noise is `flux`: u**3 becomes u**3 - 3*cov*u.

    It is exp(-cov*d*d/2) applied to the flux, to third order. A monomial that is not smooth in the
    jets is left alone, since its series has poles.
    """
    step = sp.Add(*filter(_is_smooth, sp.Add.make_args(flux)))
    total = flux
    for order in (1, 2, 3):
        step = sp.Add(
            *(
                -covariance_symbol(a, b)
                * partial(partial(step, a.symbol), b.symbol)
                / (order * (2 if a == b else 1))
                for a, b in noise_pairs(jets_in(step))
            )
        )
        total += step
    return total


def _is_smooth(monomial: sp.Expr) -> bool:
    if monomial.is_Symbol and jet_of(monomial):
        return False  # Linear, so there is nothing to correct.
    nodes = (node for node in monomial.atoms(sp.Pow, sp.Function) if jets_in(node))
    return all(
        (node.exp.is_Integer and node.exp > 0) if node.is_Pow else isinstance(node, _SMOOTH)
        for node in nodes
    )


def _raised(orders: Orders, axis: int) -> Orders:
    return Jet("", orders).raised(axis).orders
