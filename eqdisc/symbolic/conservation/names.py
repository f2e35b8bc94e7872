"""The usual names of laws, recognised from their shape. Nothing else depends on them."""

from collections.abc import Sequence

from eqdisc.symbolic.conservation.algebra import Algebra, times
from eqdisc.symbolic.conservation.currents import Current, independent
from eqdisc.symbolic.conservation.nonlocal_laws import hamiltonian
from eqdisc.symbolic.conservation.variational import Shape, shape
from eqdisc.symbolic.printing import jet_text


def law_names(algebra: Algebra, laws: Sequence[Current]) -> list[str]:
    """A distinct name for each law: "law 5" where there is no usual one."""
    energy = hamiltonian(algebra)
    named: dict[str, Current] = {}
    for number, law in enumerate(laws, 1):
        name = _moment(algebra, law, named)
        if law.density and not name:
            name = _basic(algebra, law, energy is not None)
        if energy and not name:
            span = [*named.values(), law]
            name = "" if independent(algebra, [Current(energy)], span) else "energy"
        if not name or name in named or (name == "energy" and _is_timed(algebra, law)):
            name = f"law {number}"
        named[name] = law
    return list(named)


def _is_timed(algebra: Algebra, law: Current) -> bool:
    return algebra.form.time_axis in algebra.variables(law.density)


def _moment(algebra: Algebra, law: Current, named: dict[str, Current]) -> str:
    """The name of a law whose density holds x times the density of a named one."""
    varying = {algebra.split(monomial)[1] for monomial in law.density}
    for name, other in named.items():
        for axis in algebra.form.space_axes:
            if {times(algebra.split(m)[1], ((axis, 1),)) for m in other.density} <= varying:
                if name in ("mass", "energy"):
                    return _along(algebra, f"centre of {name}", axis)
                if name.startswith("momentum in") and not name.endswith(_along(algebra, "", axis)):
                    return "angular momentum"
    return ""


def _along(algebra: Algebra, name: str, axis: int) -> str:
    form = algebra.form
    return f"{name} in {form.axis_names[axis]}" if len(form.space_axes) > 1 else name


def _basic(algebra: Algebra, law: Current, is_hamiltonian: bool) -> str:
    form = algebra.form
    if _is_timed(algebra, law):
        return ""
    terms = [shape(algebra, monomial) for monomial in law.density]
    factors = [shape(algebra, monomial) for poly in law.multiplier or () for monomial in poly]
    plain = bool(factors) and not any(s.functions or s.coordinates for s in factors)
    degrees = {s.degree for s in factors}
    scalar = len(form.unknown_fields) == 1 and not any(s.time_derivatives for s in terms)
    linear = len(terms) == terms[0].degree == 1 and not (terms[0].functions or terms[0].coordinates)
    if linear or (plain and degrees == {0}):
        return "mass" if scalar else f"total {jet_text(terms[0].jets[0], form)}" if linear else ""
    if law.multiplier is None:
        return "" if is_hamiltonian else "momentum"
    if scalar:
        return _quadratic(algebra, factors, is_hamiltonian) if plain and degrees == {1} else ""
    if plain and degrees == {1} and len(orders := {s.jets[0].orders for s in factors}) == 1:
        (order,) = orders
        if sum(order) == 1 and (axis := order.index(1)) != form.time_axis:
            return _along(algebra, "momentum", axis)
        if sum(order) == 0 and all(_is_square(s, 0) for s in terms):
            # The sum of squares is a Schrödinger system's mass, and a first-order system's energy.
            return "mass" if max(jet.order for jet in form.jets) % 2 == 0 else "energy"
    return "energy" if any(_is_square(s, 1) for s in terms) else ""


def _quadratic(algebra: Algebra, factors: list[Shape], is_hamiltonian: bool) -> str:
    """The multiplier u gives a KdV-type wave's momentum, but a stream function's energy."""
    order = max(s.order for s in factors)
    if order == 0:
        return "momentum" if is_hamiltonian else "energy"
    planar = len(algebra.form.space_axes) == 2
    return "enstrophy" if order == 2 and planar and not is_hamiltonian else ""


def _is_square(term: Shape, order: int) -> bool:
    pair = term.degree == 2 and term.jets[0] == term.jets[1]
    return pair and term.order == order and not term.coordinates
