"""`conservation_laws`, and what it returns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import sympy as sp

from eqdisc.errors import InputError
from eqdisc.symbolic.catalogue import as_equation
from eqdisc.symbolic.conservation.algebra import Algebra
from eqdisc.symbolic.conservation.currents import Current, find_currents, independent
from eqdisc.symbolic.conservation.multipliers import Search, plan
from eqdisc.symbolic.conservation.names import law_names
from eqdisc.symbolic.form import Form
from eqdisc.symbolic.library import Library
from eqdisc.symbolic.lowering import Notation
from eqdisc.symbolic.printing import grouped_text


@dataclass(frozen=True, repr=False)
class Law:
    """d(density)/dt + div(fluxes) = the sum of multiplier * residual, which is 0 on solutions.

    The `jet_` attributes are the same expressions over the canonical form's symbols.
    """

    name: str
    jet_density: sp.Expr
    jet_fluxes: dict[int, sp.Expr] | None
    """By axis of the form."""
    jet_multipliers: tuple[sp.Expr, ...] | None
    at_each: tuple[str, ...]
    """The coordinates of which any function may multiply the multipliers."""
    form: Form
    notation: Notation

    @cached_property
    def density(self) -> sp.Expr:
        """In the user's own functions. It is 0 if the equation has no time."""
        return self.notation.lift(self.jet_density)

    @cached_property
    def fluxes(self) -> dict[sp.Symbol, sp.Expr] | None:
        """By space coordinate; None if the law has no local flux."""
        if self.jet_fluxes is None:
            return None
        coordinates = self.notation.coordinates
        return {coordinates[i]: self.notation.lift(flux) for i, flux in self.jet_fluxes.items()}

    @cached_property
    def multipliers(self) -> tuple[sp.Expr, ...] | None:
        """One for each real equation; None if the law has no local flux."""
        return self.jet_multipliers and tuple(map(self.notation.lift, self.jet_multipliers))

    def to_dict(self) -> dict[str, Any]:
        """The law as JSON values, with each expression as text."""
        form, fluxes, multipliers = self.form, self.jet_fluxes, self.jet_multipliers
        by_name = {form.axis_names[i]: grouped_text(f, form) for i, f in (fluxes or {}).items()}
        return {
            "name": self.name,
            "density": grouped_text(self.jet_density, form),
            "fluxes": None if fluxes is None else by_name,
            "multipliers": multipliers and [grouped_text(m, form) for m in multipliers],
            "at_each": list(self.at_each),
        }

    def __str__(self) -> str:
        shown = self.to_dict()
        title = self.name + (f" (at each {' and '.join(self.at_each)})" if self.at_each else "")
        lines = [f"{title}: {shown['density']}" if self.jet_density != 0 else f"{title}:"]
        if shown["fluxes"] is None:
            lines.append("no local flux: it is kept where the field is periodic or decays")
        lines += [f"flux in {x}: {f}" for x, f in (shown["fluxes"] or {}).items() if f != "0"]
        return "\n    ".join(lines)

    def __repr__(self) -> str:
        return f"Law({str(self).splitlines()[0]})"


@dataclass(frozen=True, repr=False)
class Laws(Sequence[Law]):
    """Independent conservation laws, by position or by name."""

    laws: tuple[Law, ...]
    search: Search
    """How far the search looked."""
    unresolved: int = 0
    """The number of further multipliers, for whose laws no closed form was found."""
    only_in: Mapping[str, tuple[Law, ...]] = field(default_factory=dict)
    """For each named model of a library, the laws that it has beyond those of the family."""

    def __len__(self) -> int:
        return len(self.laws)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return self.laws[key]
        named = {law.name: law for law in self.laws}
        if key not in named:
            raise InputError(f"No law is named {key!r}. Found: {', '.join(named) or 'none'}.")
        return named[key]

    def to_dict(self) -> dict[str, Any]:
        """The laws as JSON values."""
        return {
            "laws": [law.to_dict() for law in self.laws],
            "only_in": {k: [law.to_dict() for law in laws] for k, laws in self.only_in.items()},
            "search": vars(self.search).copy(),
            "unresolved": self.unresolved,
        }

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        yield from map(str, self.laws or ["None found."])
        for model, laws in self.only_in.items():
            yield from (f"{model} also has {law}" for law in laws)
        if self.unresolved:
            yield f"Further laws for which no closed form was found: {self.unresolved}."
        yield f"Searched {self.search}."


def conservation_laws(
    equation: Any,
    *,
    order: int | None = None,
    degree: int | None = None,
    coordinate_degree: int | None = None,
) -> Laws:
    """The conservation laws of an equation, or those that hold throughout a library.

    Args:
        equation: An `Equation`, a `Library`, a built-in's name, text or SymPy.
        order: The most derivatives in one term of a multiplier. By default 2, or the equation's
            order rounded down to even if that is more.
        degree: The multipliers' degree in the fields. By default 3, or the equation's if more.
        coordinate_degree: Their degree in the coordinates. By default 1, or up to 3 if the
            equation holds coordinates.

    The defaults shrink for a large system. The result's `search` says what was used.
    """
    declared = as_equation(equation)
    algebra = Algebra(declared.form, declared.notation)
    family = derive(algebra, plan(algebra, order, degree, coordinate_degree))
    if not isinstance(declared, Library):
        return family
    only_in = {name: _beyond(family, declared, name) for name in declared.models}
    return replace(family, only_in=only_in)


def derive(algebra: Algebra, search: Search) -> Laws:
    """The laws of a canonical form."""
    currents, unresolved = find_currents(algebra, search)
    return Laws(tuple(_as_laws(algebra, currents)), search, unresolved)


def model_form(library: Library, name: str) -> Form:
    """The canonical form of a named model."""
    return library.form.substitute(library.canonical_values(library.models[name]))


def _as_laws(algebra: Algebra, currents: list[Current]) -> Iterator[Law]:
    for name, law in zip(law_names(algebra, currents), currents, strict=True):
        yield Law(
            name,
            algebra.expr(law.density),
            law.fluxes and {axis: algebra.expr(flux) for axis, flux in law.fluxes.items()},
            None if law.multiplier is None else tuple(map(algebra.expr, law.multiplier)),
            tuple(algebra.form.axis_names[axis] for axis in law.free_axes),
            algebra.form,
            algebra.notation,
        )


def _beyond(family: Laws, library: Library, name: str) -> tuple[Law, ...]:
    """A model's laws that are no special case of the family's."""
    algebra = Algebra(model_form(library, name), library.notation)
    values = library.canonical_values(library.models[name])
    known = []
    for law in family:
        exprs = [e.xreplace(values) for e in (law.jet_density, *(law.jet_multipliers or ()))]
        if not any(expr.has(sp.nan, sp.zoo) for expr in exprs):
            density, *multiplier = map(algebra.poly, exprs)
            known.append(Current(density, multiplier=multiplier))
    currents, _ = find_currents(algebra, family.search)
    new = independent(algebra, currents, known)
    laws = zip(_as_laws(algebra, currents), currents, strict=True)
    return tuple(law for law, current in laws if current in new)
