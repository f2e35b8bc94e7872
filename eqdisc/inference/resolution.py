"""What an estimate determines: by name where a symbolic degeneracy matches, else in numbers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import sympy as sp

from eqdisc.inference.combinations import named_resolution
from eqdisc.inference.estimate import Estimate
from eqdisc.inference.measuring import SIGMAS, Measured, Prober
from eqdisc.inference.quantities import Formulas, Resolution
from eqdisc.inference.rank import ROUNDING
from eqdisc.inference.valley import Valley, echelon
from eqdisc.symbolic.degeneracy import Degeneracy, Search
from eqdisc.symbolic.form import Form
from eqdisc.symbolic.library import Library

CLOSE_CALL = 3
"""Noise scatters, so a direction with less than this many times its information is open after all
if the data obey, to within their noise, a degeneracy that opens it."""


def resolve(library: Library, form: Form, estimate: Estimate, prober: Prober) -> Resolution:
    """Resolve the estimate of `form`, which is the library's less any coefficients set to zero."""
    valley = Valley.of(estimate)
    # No estimate is better than the rounding of its own numbers.
    floor = np.diag((ROUNDING * np.maximum(valley.scales, np.abs(estimate.point))) ** 2)
    estimate = replace(estimate, covariance=estimate.covariance + floor)
    doubted = replace(estimate, noise_information=CLOSE_CALL * estimate.noise_information)
    if (wider := Valley.of(doubted)).count > valley.count:
        found = _resolve(library, form, doubted, wider, prober)
        if found.named and found.measured.exact:
            return found
    return _resolve(library, form, estimate, valley, prober)


def _resolve(
    library: Library, form: Form, estimate: Estimate, valley: Valley, prober: Prober
) -> Resolution:
    numeric = _in_numbers(form, estimate, valley)
    if idle := _idle(form, estimate, numeric):
        live = np.array([symbol not in idle for symbol in form.coefficients])
        estimate = replace(estimate, information=estimate.information * np.outer(live, live))
        valley = Valley.of(estimate)
        notes = (
            f"{a} has no effect if {b} is zero, which the data allow." for a, b in idle.items()
        )
        numeric = replace(_in_numbers(form, estimate, valley), notes=tuple(notes))
    best = numeric
    for degeneracy, measured in _matches(library, form, valley.count, prober):
        if degeneracy.open == valley.count:
            formulas = Formulas(degeneracy.canonical, form, measured)
            if named := named_resolution(form, estimate, valley, formulas, prober):
                return replace(named, degeneracy=degeneracy, measured=measured, named=True)
        if best.degeneracy is None or degeneracy.open > best.degeneracy.open:
            best = _partly_explained(numeric, degeneracy, measured) or best
    if best.degeneracy is None and valley.count:
        # Nothing shows that a term below its noise vanishes: it may be a faint copy of others.
        best = _in_numbers(form, estimate, Valley.of(estimate, apart=False))
        return replace(best, notes=numeric.notes)
    return best


def _idle(form: Form, estimate: Estimate, found: Resolution) -> dict[sp.Symbol, sp.Symbol]:
    """Coefficients that seem determined, each with another whose zero would take away its effect.

    The curvature at the best fit cannot show that k is lost with b in b*sin(k*u).
    """
    near = np.abs(estimate.point) <= SIGMAS * np.sqrt(np.diag(estimate.covariance))
    zeros = [symbol for symbol, zero in zip(form.coefficients, near, strict=True) if zero]
    return {
        symbol: zero
        for symbol, *column in zip(form.coefficients, *form.sensitivities, strict=True)
        for zero in zeros
        if zero != symbol
        and symbol in found.formulas.exprs
        and all(entry.xreplace({zero: sp.S.Zero}) == 0 for entry in column)
    }


def _partly_explained(
    numeric: Resolution, degeneracy: Degeneracy, measured: Measured
) -> Resolution | None:
    """The numerical resolution with a cause attached, or None if the two are at odds.

    Data that obey the conditions to within their noise overrule the curvature: a coefficient that
    such data cannot determine loses its number.
    """
    exprs = numeric.formulas.exprs
    kept = [i for i, e in enumerate(exprs) if not e.is_Symbol or e in degeneracy.canonical]
    if len(kept) < len(exprs) and not measured.exact:
        return None
    return replace(
        numeric,
        formulas=Formulas([exprs[i] for i in kept], numeric.form, Measured()),
        values=numeric.values[kept],
        own_covariance=numeric.own_covariance[np.ix_(kept, kept)],
        parameter_slopes=numeric.parameter_slopes[kept],
        degeneracy=degeneracy,
        measured=measured,
    )


def _matches(
    library: Library, form: Form, count: int, prober: Prober
) -> Iterator[tuple[Degeneracy, Measured]]:
    """The degeneracies that the data obey and that open no more directions than were found."""
    if not count:
        return
    search = Search(library, form)
    for case in search.cases():
        if prober.refuted(case) or search.open_count(case) > count:
            continue
        if search.adds_to_its_parts(case) and (measured := prober.measure(case)):
            yield search.degeneracy(case), measured


def _in_numbers(form: Form, estimate: Estimate, valley: Valley) -> Resolution:
    """Each coefficient, less its share of those that the valley is free to move."""
    scales, symbols = valley.scales, form.coefficients
    basis, free = echelon(valley.open)
    noise = np.outer(
        valley.negligible(np.sqrt(np.abs(np.diag(estimate.covariance)))),
        np.linalg.norm(basis, axis=0),
    )
    clean = np.where(np.abs(basis) > noise, basis, 0)
    directions = clean * scales[:, None] / scales[free]
    rest = [i for i in range(len(symbols)) if i not in free]
    exprs = [
        symbols[i]
        - sum(sp.Float(w) * symbols[j] for j, w in zip(free, directions[i], strict=True) if w)
        for i in rest
    ]
    formulas = Formulas(exprs, form, Measured())
    values, gradients, slopes = formulas.at(estimate.point)
    covariance = gradients @ estimate.covariance @ gradients.T
    # The truth may lie a natural unit along the valley. That far, a share that was dropped moves a
    # coefficient by its size, and a share that was kept is about as uncertain as the point itself.
    dropped = np.sum((basis - clean) ** 2, axis=1) * scales**2
    covariance += np.diag(dropped[rest] + np.diag(covariance) * clean[rest].any(axis=1))
    return Resolution(
        form, formulas, values, covariance, slopes, estimate.point, scales, directions
    )
