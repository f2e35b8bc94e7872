"""Conserved integrals that have no local flux, which multipliers therefore miss."""

from fractions import Fraction

from eqdisc.symbolic.conservation.algebra import Algebra, Monomial, Poly, add_into
from eqdisc.symbolic.conservation.variational import euler, integrate, shape, vanishes
from eqdisc.symbolic.jets import Jet


def hamiltonian(algebra: Algebra) -> Poly | None:
    """H, if the equation is M u_t = d/dx (dH/du) with M symmetric and of constant coefficients.

    Then d<H>/dt = <dH/du, M^-1 d/dx dH/du> = 0, because M^-1 d/dx is skew.
    """
    form, (rates, rest) = algebra.form, _evolution(algebra)
    if not rates or any(jet.orders[axis] % 2 for jet in rates for axis in form.space_axes):
        return None
    assert form.time_axis is not None
    rate = ((algebra.index(form.value(rates[0].field).raised(form.time_axis)), 1),)
    for axis in form.space_axes:
        if gradient := integrate(algebra, rest, [axis]):
            power = add_into({}, gradient[axis], -1, rate)
            if current := integrate(algebra, power, [*form.space_axes, form.time_axis]):
                return current[form.time_axis]
    return None


def unidirectional_momentum(algebra: Algebra) -> Poly | None:
    """u**2/2, if the equation is d/dx (u_t + N) + L u = 0, as KP and Ostrovsky's are.

    It is kept where u*N is a divergence and L is symmetric, so that (d/dx)^-1 L is skew.
    """
    form, (rates, rest) = algebra.form, _evolution(algebra)
    if len(rates) != 1 or rates[0].order != 2:
        return None
    axis = next(axis for axis in form.space_axes if rates[0].orders[axis])
    others = {m: n for m, n in rest.items() if not (jet := _linear(algebra, m)) or jet.order % 2}
    if (inner := integrate(algebra, others, [axis])) is None:
        return None
    field = algebra.index(form.value(rates[0].field))
    varied = euler(algebra, add_into({}, inner[axis], 1, ((field, 1),)), form.space_axes)
    return {((field, 2),): Fraction(1, 2)} if vanishes(algebra, varied.values()) else None


def _evolution(algebra: Algebra) -> tuple[list[Jet], Poly]:
    """For one equation M u_t + rest = 0, the jets in M u_t and the rest. Otherwise no jets."""
    time, residual = algebra.form.time_axis, algebra.residuals[0]
    if time is None or len(algebra.residuals) != 1 or len(algebra.form.unknown_fields) != 1:
        return [], {}
    rest = {m: n for m, n in residual.items() if not any(j.orders[time] for j in algebra.jets([m]))}
    jets = [_linear(algebra, monomial) for monomial in residual if monomial not in rest]
    rates = [jet for jet in jets if jet and jet.orders[time] == 1]
    return (sorted(set(rates)), rest) if rates == jets else ([], {})


def _linear(algebra: Algebra, monomial: Monomial) -> Jet | None:
    """The jet of the governed field, if a term is a constant times it."""
    jets = shape(algebra, monomial).jets
    alone = len(jets) == len(algebra.split(monomial)[1]) == 1
    return jets[0] if alone and jets[0].field not in algebra.form.given else None
