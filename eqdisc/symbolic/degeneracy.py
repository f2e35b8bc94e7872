"""What data of a special kind cannot determine about a library, found before there are any."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import sympy as sp

from eqdisc.errors import EquationError, InputError
from eqdisc.symbolic import printing
from eqdisc.symbolic.catalogue import as_library
from eqdisc.symbolic.conditions import (
    FOURIER,
    PLANE,
    PROFILE,
    RADIAL,
    STEADY,
    TRAVELING,
    Condition,
    Conditions,
)
from eqdisc.symbolic.form import Form
from eqdisc.symbolic.invariants import determined_by, linear_basis, real_parts, weights_by_monomial
from eqdisc.symbolic.jets import jets_in
from eqdisc.symbolic.library import Library
from eqdisc.symbolic.on_solution import ExactSolution, canonical_solution, sampled_residuals
from eqdisc.text import listing

LIBRARY, SOLUTION = "library", "solution"
KINDS = (TRAVELING, LIBRARY, STEADY, PLANE, RADIAL, FOURIER, PROFILE)
Case = tuple[Condition, ...]
"""Conditions that hold together. With none, the data are general."""


@dataclass(frozen=True)
class Degeneracy:
    """What data of one kind determine about a library's coefficients."""

    kind: str
    determined: tuple[sp.Expr, ...]
    """Independent expressions in the library's coefficients and the `parameters`."""
    undetermined: tuple[sp.Expr, ...]
    """The coefficients that are not determined alone."""
    open: int
    """The number of directions in coefficient space that such data leave open."""
    cause: str
    remedy: str
    """What breaks the degeneracy."""
    speed: sp.Symbol | None
    """The wave's speed, or None if the data do not travel."""
    parameters: tuple[sp.Symbol, ...]
    """The properties of the data that `conditions` and `determined` hold, the speed included."""
    conditions: tuple[str, ...]
    """The equations that such data obey."""
    canonical: tuple[sp.Expr, ...] = field(repr=False)
    """`determined` in the canonical form's real symbols."""

    def __str__(self) -> str:
        names = [str(symbol) for symbol in self.undetermined]
        facts = {
            "conditions": ", ".join(self.conditions),
            "determined": ", ".join(map(combination_text, self.determined)) or "nothing",
            "open": not_determined(names) if names else "nothing",
            "broken by": self.remedy if names else "",
        }
        lines = [f"    {label + ':':<12}{fact}" for label, fact in facts.items() if fact]
        return "\n".join([f"{self.kind[0].upper()}{self.kind[1:]}: {self.cause}.", *lines])


def degeneracies(
    library: Any, *, kinds: str | Iterable[str] = (), solution: ExactSolution | None = None
) -> list[Degeneracy]:
    """What special data leave open in a library.

    The traveling wave along the first space axis comes first, if the equation has time. Any other
    case is listed when it leaves more open than its parts do.

    Args:
        library: A `Library`, a built-in's name, text or SymPy.
        kinds: Kinds to add to traveling waves and the library's own redundancy: "steady", "plane",
            "radial", "fourier", "profile", or "all".
        solution: An exact solution, as a formula or a dict of them by field. It is listed last.
    """
    wanted = {TRAVELING, LIBRARY, *_kinds(kinds)}
    family = as_library(library)
    search = Search(family, family.form)
    found = [
        search.degeneracy(case)
        for number, case in enumerate(search.cases(wanted))
        if (case and not number) or search.adds_to_its_parts(case)
    ]
    return found if solution is None else [*found, search.on_solution(solution)]


def not_determined(names: Sequence[str]) -> str:
    """The clause that says so."""
    verb = "is not determined" if len(names) == 1 else "are not determined separately"
    return f"{listing(names)} {verb}"


def combination_text(expr: sp.Expr) -> str:
    """An expression with the added terms of each sum before the subtracted ones."""
    return _AddedFirst().doprint(expr)


class _AddedFirst(sp.StrPrinter):
    def _as_ordered_terms(self, expr: sp.Expr, order: str | None = None) -> list[sp.Expr]:
        return sorted(expr.args, key=lambda e: (e.could_extract_minus_sign(), len(e.args), str(e)))


class Search:
    """The cases that a library allows, each analysed when it is first asked for.

    `form` is the library's, less any coefficients that were set to zero.
    """

    def __init__(self, library: Library, form: Form) -> None:
        self.library, self.form = library, form
        names = [name for role in library.roles().values() for name in role]
        self.conditions = Conditions(self.form, frozenset([*names, *library.fixed]))
        self._reduced: dict[Case, list[sp.Expr]] = {(): self._equations()}
        self._determined: dict[Case, list[sp.Expr]] = {}

    def cases(self, kinds: Iterable[str] = KINDS) -> Iterator[Case]:
        """The cases of these kinds, the most likely first."""
        kinds = set(kinds)
        motions = [case for case in self._motions if not case or case[0].kind in kinds]
        yield from motions
        for kind in (RADIAL, PLANE, FOURIER, PROFILE):
            for motion in sorted(motions, key=bool) if kind in kinds else ():
                yield from (motion + shape for shape in self._shapes(kind, motion))

    def open_count(self, case: Case) -> int:
        return len(self.form.coefficients) - len(self._determine(case))

    def adds_to_its_parts(self, case: Case) -> bool:
        """Whether a case leaves more open than it would without one of its conditions."""
        parts = [case[:i] + case[i + 1 :] for i in range(len(case))]
        if case and case[-1].kind == PROFILE:
            parts = parts[-1:]  # Only a wave has a profile.
        return (count := self.open_count(case)) > 0 and all(
            count > self.open_count(part) for part in parts
        )

    def degeneracy(self, case: Case) -> Degeneracy:
        determined = self._determine(case)
        if not case:
            cause = "the library's terms repeat one another, on any data"
            return self._lifted(LIBRARY, determined, cause, "removing or fixing a coefficient")
        cause = f"the data {listing([condition.cause for condition in case])}"
        if any(sp.denom(expr).has(*self.form.coefficients) for expr in determined):
            cause += ", which leaves no known term to set the equation's scale"
        remedy = ", along with ".join(condition.remedy for condition in case)
        return self._lifted(case[-1].kind, determined, cause, remedy, case)

    def on_solution(self, solution: ExactSolution) -> Degeneracy:
        fields = canonical_solution(self.library, solution, self.conditions)
        coefficients, coordinates = self.form.coefficients, self.form.coordinates
        rows = [p for row in sampled_residuals(self.form, fields) for p in real_parts(row)]
        parameters = {s for f in fields.values() for s in f.free_symbols} - {*coordinates}
        if not parameters and 1 in linear_basis(rows, coefficients, known=True):
            raise EquationError(
                "No member of the library has that solution. Check the formula, and write its "
                "numbers exactly: 1/3 and sqrt(2), not rounded decimals."
            )
        determined = determined_by(rows, (), coefficients, pinned=True)
        cause, remedy = "the data are the given solution", "a second solution"
        return self._lifted(SOLUTION, determined, cause, remedy, extra=sorted(parameters, key=str))

    def _equations(self) -> list[sp.Expr]:
        """The residuals, with the two parts of each complex equation joined again."""
        if not self.library.complex_fields:
            return list(self.form.residuals)
        fixed = self.library.canonical_values(self.library.fixed)
        fixed |= {c: 0 for c in self.library.form.coefficients if c not in self.form.coefficients}
        lowered = map(self.library.notation.lower, self.library.expressions)
        return [
            sp.Add(*(sp.I**k * p for k, p in enumerate(parts))).xreplace(fixed) for parts in lowered
        ]

    def _reduce(self, case: Case) -> list[sp.Expr]:
        if case not in self._reduced:
            self._reduced[case] = case[-1].reduce(self._reduce(case[:-1]))
        return self._reduced[case]

    def _determine(self, case: Case) -> list[sp.Expr]:
        if case not in self._determined:
            kinds = {condition.kind for condition in case}
            still = self.form.time_axis is None or bool(kinds & {TRAVELING, STEADY})
            pinned = PROFILE in kinds or (FOURIER in kinds and still)
            self._determined[case] = determined_by(
                self._reduce(case), self.form.coordinates, self.form.coefficients, pinned
            )
        return self._determined[case]

    @cached_property
    def _motions(self) -> dict[Case, tuple[int, ...]]:
        """The ways that data may move, each with the axes along which they do."""
        build, space = self.conditions, self.form.space_axes
        if self.form.time_axis is None or not space:
            return {(): ()}
        motions: dict[Case, tuple[int, ...]] = {(build.traveling(space[:1]),): space[:1], (): ()}
        for axes in [*((axis,) for axis in space[1:]), *[space] * (len(space) > 1)]:
            motions[build.traveling(axes),] = axes
        motions[build.steady(),] = ()
        if build.complex_pairs():
            motions[build.rotating(build.steady()),] = ()
            motions[build.rotating(build.traveling(space)),] = space
        return motions

    def _shapes(self, kind: str, motion: Case) -> Iterator[Case]:
        build, space, along = self.conditions, self.form.space_axes, self._motions[motion]
        normal = (along or space)[:1]
        # A plane wave cannot show a velocity along its crests.
        planar = len(space) > 1 and len(along) < 2
        if kind == RADIAL and len(space) > 1:
            speeds = motion[0].rates if motion else ()
            yield (build.radial(dict(zip(along, speeds, strict=False))),)
        if kind == PLANE and planar:
            yield from ((build.uniform(axis),) for axis in space if axis not in along)
            yield (build.plane(*normal),)
        if kind == FOURIER and space:
            yield (build.fourier(space),)
            if planar:
                yield build.plane(*normal), build.fourier(normal)
        if kind == PROFILE and along and len(self.form.residuals) == 1:
            profiles = map(build.profile, self._profile_terms(self._reduce(motion)[0]))
            yield from ((profile,) for profile in profiles if profile)

    def _profile_terms(self, reduced: sp.Expr) -> list[list[sp.Expr]]:
        """The terms, highest first, that a wave's profile equation may have: those of each named
        model, and those that hold no coordinate."""
        coordinates = self.form.coordinates
        members = [reduced.as_independent(*coordinates, as_Add=True)[0]]
        for model in self.library.models.values():
            members.append(reduced.xreplace(self.library.canonical_values(model)))
        supports = []
        for member in members:
            groups: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
            for monomial, weight in weights_by_monomial(member, coordinates).items():
                whole = weights_by_monomial(reduced, coordinates).get(monomial, weight)
                number, shared = sp.factor(whole).as_coeff_Mul()
                groups[shared] += number * monomial
            terms = [sp.factor(term).as_coeff_Mul()[1] for term in groups.values()]
            terms.sort(key=lambda e: ([(j.order, j) for j in jets_in(e)][::-1], str(e)))
            usable = jets_in(*terms) and not any(e.has(*self.form.coefficients) for e in terms)
            if usable and terms[::-1] not in supports:
                supports.append(terms[::-1])
        return supports

    def _lifted(
        self,
        kind: str,
        determined: list[sp.Expr],
        cause: str,
        remedy: str,
        case: Case = (),
        extra: Sequence[sp.Symbol] = (),
    ) -> Degeneracy:
        """The result in the user's own symbols."""
        own = [p for c in case for p in c.form.coefficients if p not in c.units]
        plain = {parameter: sp.Symbol(parameter.name) for parameter in [*own, *extra]}
        lift = self.library.notation.lift
        obeyed = (c.form.substitute(dict.fromkeys(c.units, 1)) for c in case)
        return Degeneracy(
            kind=kind,
            determined=tuple(lift(expr).xreplace(plain) for expr in determined),
            undetermined=tuple(lift(c) for c in self.form.coefficients if c not in determined),
            open=len(self.form.coefficients) - len(determined),
            cause=cause,
            remedy=remedy,
            speed=plain[own[0]] if case and case[0].kind == TRAVELING else None,
            parameters=tuple(plain.values()),
            conditions=tuple(line for form in obeyed for line in printing.equation_texts(form)),
            canonical=tuple(determined),
        )


def _kinds(asked: str | Iterable[str]) -> Iterator[str]:
    for word in asked.split(",") if isinstance(asked, str) else asked:
        key = str(word).strip().lower()[:5]
        matches = [kind for kind in KINDS if key in ("all", kind.lower()[:5])]
        if not matches:
            choices = ", ".join(kind.split()[0].lower() for kind in KINDS)
            raise InputError(f"Unknown kind of degeneracy {word!r}. Choose from {choices} or all.")
        yield from matches
