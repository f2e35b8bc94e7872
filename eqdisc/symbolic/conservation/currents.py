"""From multipliers to an independent set of densities and fluxes, each checked exactly."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from eqdisc.errors import SolverError
from eqdisc.symbolic.conservation.algebra import Algebra, Monomial, Number, Poly, add_into, dot
from eqdisc.symbolic.conservation.linear import Column, relations
from eqdisc.symbolic.conservation.multipliers import Multiplier, Search, find_multipliers
from eqdisc.symbolic.conservation.nonlocal_laws import hamiltonian, unidirectional_momentum
from eqdisc.symbolic.conservation.variational import divergence, euler, integrate, shape, vanishes


@dataclass(frozen=True)
class Current:
    """A law as polynomials. One with no local flux has a density alone."""

    density: Poly
    fluxes: dict[int, Poly] | None = None
    multiplier: Multiplier | None = None
    free_axes: Sequence[int] = ()

    def plus(self, other: Current, number: Number) -> Current:
        """This law plus a multiple of another."""

        def add(a: Poly, b: Poly) -> Poly:
            return add_into(dict(a), b, number)

        density = add(self.density, other.density)
        if self.fluxes is None or other.fluxes is None:
            return Current(density)
        return Current(
            density,
            {axis: add(flux, other.fluxes[axis]) for axis, flux in self.fluxes.items()},
            list(map(add, self.multiplier or (), other.multiplier or ())),
            [axis for axis in self.free_axes if axis in other.free_axes],
        )


def find_currents(algebra: Algebra, search: Search) -> tuple[list[Current], int]:
    """The laws, and the number of multipliers whose law has no closed form that we can find."""
    multipliers = find_multipliers(algebra, search)
    currents = [law for found in multipliers if (law := _from_multiplier(algebra, *found))]
    unresolved = len(multipliers) - len(currents)
    if density := hamiltonian(algebra) or unidirectional_momentum(algebra):
        # It goes before the laws that hold coordinates, but yields to a local one that equals it.
        currents = independent(algebra, [*currents, Current(density)])
        currents.sort(key=lambda law: law.multiplier is not None and _is_explicit(algebra, law))
    simplified: list[Current] = []
    for law in independent(algebra, currents):
        simplified.append(_normalised(algebra, _simplified(algebra, law, simplified)))
        _check(algebra, simplified[-1])
    return simplified, unresolved


def independent(
    algebra: Algebra, currents: Sequence[Current], known: Sequence[Current] = ()
) -> list[Current]:
    """The laws whose integrals are no combination of those before them, nor of the `known` ones."""

    def signature(law: Current) -> Column:
        if algebra.form.time_axis is None:
            return dict(enumerate(law.multiplier or ()))
        varied = euler(algebra, law.density, algebra.form.space_axes)
        return {jet: poly for jet, poly in varied.items() if jet.field not in algebra.form.given}

    repeated = relations(algebra, [signature(law) for law in (*known, *currents)])
    return [law for j, law in enumerate(currents, len(known)) if j not in repeated]


def _is_explicit(algebra: Algebra, law: Current) -> bool:
    return any(set(algebra.variables(m)) & set(algebra.axes) for m in law.multiplier or ())


def _from_multiplier(algebra: Algebra, multiplier: Multiplier, free: list[int]) -> Current | None:
    form = algebra.form
    axes = sorted(algebra.axes, key=lambda axis: (axis == form.time_axis, axis in free))
    current = integrate(algebra, dot(multiplier, algebra.residuals), axes)
    if current is None:
        return None
    density = {} if form.time_axis is None else current[form.time_axis]
    return Current(density, {axis: current[axis] for axis in form.space_axes}, multiplier, free)


def _simplified(algebra: Algebra, law: Current, earlier: list[Current]) -> Current:
    """Subtract earlier laws where that removes a law's highest term, or brings in none."""
    for other in reversed(earlier):
        top = max(other.density, key=lambda m: shape(algebra, m), default=None)
        if top is not None and top in law.density and other.fluxes is not None:
            reduced = law.plus(other, -Fraction(law.density[top]) / other.density[top])
            highest = shape(algebra, top) == max(shape(algebra, m) for m in law.density)
            no_longer = len(reduced.density) <= len(law.density)
            if (highest and no_longer) or reduced.density.keys() < law.density.keys():
                law = reduced
    return law


def _normalised(algebra: Algebra, law: Current) -> Current:
    """Scale a law so that its plainest term reads u, u**2/2, u_t**2/2 or u**3/3."""
    terms = law.density or next(filter(None, law.multiplier or ()))

    def plainness(monomial: Monomial) -> tuple:
        made_of, constant = shape(algebra, monomial), algebra.split(monomial)[0]
        in_time = algebra.form.time_axis in algebra.variables([monomial])
        odd = (in_time, made_of.functions, not made_of.degree, made_of.coordinates)
        return (*odd, made_of.degree, len(constant), -made_of.time_derivatives, made_of)

    lead = min(terms, key=plainness)
    jets = shape(algebra, lead).jets
    scale = Fraction(1, max(map(jets.count, jets), default=1)) / terms[lead]
    return law.plus(law, scale - 1)


def _check(algebra: Algebra, law: Current) -> None:
    if law.fluxes is None or law.multiplier is None:
        return
    time = algebra.form.time_axis
    total = divergence(algebra, law.fluxes | ({} if time is None else {time: law.density}))
    if not vanishes(algebra, [add_into(total, dot(law.multiplier, algebra.residuals), -1)]):
        raise SolverError("A conservation law failed its exact check. Please report the equation.")
