"""A library for data whose terms are not known: polynomials in the fields times derivatives."""

import math
from collections.abc import Sequence
from itertools import combinations_with_replacement

import sympy as sp

from eqdisc.errors import EquationError
from eqdisc.symbolic import limits
from eqdisc.symbolic.library import Library


def generic_library(
    fields: Sequence[str],
    coordinates: Sequence[str],
    time: str | None = "t",
    degree: int = 2,
    order: int = 4,
    complex: bool = False,
) -> Library:
    """For each field u, the equation u_t + sum of coefficient * monomial * derivative = 0.

    Args:
        fields: The names of the fields.
        coordinates: The names of the axes, time among them.
        time: The name of the time axis.
        degree: The highest degree of the monomials in the fields.
        order: The highest order of the derivatives in space. Order 0 is a field itself.
        complex: Whether the fields are complex. The monomials are then powers of abs(u)**2.

    The coefficient of `u**2*u_xx` is named `c_u2_uxx`, or `cv_u2_uxx` in a system's equation for v.
    Real fields also get a constant, `c_1`.
    """
    if time not in coordinates:
        raise EquationError(
            f"The generic library needs a time axis, and the data's axes are "
            f"{', '.join(coordinates)}. Name it with --time, or write the equation out."
        )
    if min(degree, order) < 0:
        raise EquationError("The generic library's degree and order cannot be negative.")
    limits.refuse_past(order, limits.MAX_ORDER, "the order of a derivative")
    limits.refuse_past(degree, limits.MAX_EXPONENT, "an exponent")
    axes = [sp.Symbol(name) for name in coordinates]
    space = [axis for axis in axes if axis.name != time]
    functions = [sp.Function(name)(*axes) for name in fields]
    count = math.comb(len(fields) + degree // (1 + complex), len(fields))
    count *= math.comb(len(space) + order, order) * len(fields) ** 2
    count += 0 if complex else len(fields)
    limits.refuse_past(count, limits.MAX_COEFFICIENTS, "the number of coefficients")
    terms = _terms(functions, space, degree, order, complex)
    equations = []
    for function in functions:
        prefix = "c" if len(fields) == 1 else f"c{function.name}"
        weighted = (sp.Symbol(f"{prefix}_{name}") * term for term, name in terms.items())
        equations.append(sp.Add(function.diff(sp.Symbol(time)), *weighted))
    return Library(equations, time=time, complex=fields if complex else ())


def _terms(
    functions: Sequence[sp.Expr],
    space: Sequence[sp.Symbol],
    degree: int,
    order: int,
    complex: bool = False,
) -> dict[sp.Expr, str]:
    """Each monomial times each derivative, with a name for it."""
    bases = {sp.Abs(f) ** 2 if complex else f: f.name for f in functions}
    monomials = [
        chosen
        for count in range(degree // (1 + complex) + 1)
        for chosen in combinations_with_replacement(bases, count)
    ]

    def spell(chosen: tuple[sp.Expr, ...]) -> list[str]:
        powers = {name: chosen.count(base) * (1 + complex) for base, name in bases.items()}
        return [f"{'abs' * complex}{name}{n if n > 1 else ''}" for name, n in powers.items() if n]

    # Without a constant, a uniform source is mimicked by many false terms.
    terms: dict[sp.Expr, str] = {} if complex else {sp.S.One: "1"}
    for count in range(order + 1):
        for along in combinations_with_replacement(space, count):
            for function in functions:
                derivative = sp.Derivative(function, *along) if along else function
                suffix = function.name + "".join(axis.name for axis in along)
                for chosen in monomials:
                    plain = not (along or complex)
                    words = spell((*chosen, function)) if plain else [*spell(chosen), suffix]
                    terms.setdefault(sp.Mul(*chosen) * derivative, "_".join(words))
    return terms
