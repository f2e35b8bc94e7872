"""What an estimate determines: by name where a symbolic degeneracy matches, else in numbers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import sympy as sp

from eqdisc.inference.estimate import Estimate
from eqdisc.inference.measuring import ROUGHLY, SIGMAS, Measured, Prober, misfits
from eqdisc.inference.rank import ROUNDING
from eqdisc.inference.valley import LEAST_SHARE, Valley, echelon
from eqdisc.symbolic.degeneracy import Degeneracy, Search
from eqdisc.symbolic.evaluate import evaluator
from eqdisc.symbolic.form import Form
from eqdisc.symbolic.jets import partial
from eqdisc.symbolic.library import Library

FAR = 100
"""How far along the valley, in natural units, a ratio of coefficients is measured."""


class Formulas:
    """Expressions in the coefficients and the parameters, evaluated with their gradients."""

    def __init__(self, exprs: Sequence[sp.Expr], form: Form, measured: Measured) -> None:
        self.exprs, self.measured = tuple(exprs), measured
        self._symbols = [*form.coefficients, *measured.values]
        held = [expr.free_symbols for expr in exprs]
        slopes = [
            partial(expr, symbol) if symbol in symbols else sp.S.Zero
            for expr, symbols in zip(exprs, held, strict=True)
            for symbol in self._symbols
        ]
        self._evaluate = evaluator([*exprs, *slopes], np)

    def at(self, point: np.ndarray, shift: np.ndarray | float = 0.0) -> tuple[np.ndarray, ...]:
        """Values, gradients by coefficient and gradients by parameter, these moved by `shift`."""
        numbers = [*point, *(np.array(list(self.measured.values.values())) + shift)]
        with np.errstate(all="ignore"):
            flat = np.array(self._evaluate(dict(zip(self._symbols, numbers, strict=True))), float)
        size = len(self.exprs)
        slopes = flat[size:].reshape(size, len(numbers))
        return flat[:size], slopes[:, : len(point)], slopes[:, len(point) :]


@dataclass(frozen=True)
class Resolution:
    """Independent quantities that the data determine. A bare coefficient is determined alone."""

    form: Form
    formulas: Formulas
    values: np.ndarray
    own_covariance: np.ndarray
    """Of `values`, with the parameters held still."""
    parameter_slopes: np.ndarray
    point: np.ndarray
    """A best fit of moderate size."""
    scales: np.ndarray
    open: np.ndarray
    """The open directions as columns in the user's units, with exact zeros."""
    degeneracy: Degeneracy | None = None
    measured: Measured = field(default_factory=Measured)
    named: bool = False
    """Whether the quantities are the degeneracy's own, and not numerical."""

    @property
    def covariance(self) -> np.ndarray:
        slopes = self.parameter_slopes
        return self.own_covariance + slopes @ self.formulas.measured.covariance @ slopes.T


def resolve(library: Library, form: Form, estimate: Estimate, prober: Prober) -> Resolution:
    """Resolve the estimate of `form`, which is the library's less any coefficients set to zero."""
    valley = Valley.of(estimate)
    # No estimate is better than the rounding of its own numbers.
    floor = np.diag((ROUNDING * np.maximum(valley.scales, np.abs(estimate.point))) ** 2)
    estimate = replace(estimate, covariance=estimate.covariance + floor)
    best = _in_numbers(form, estimate, valley)
    for degeneracy, measured in _matches(library, form, valley.count, prober):
        if degeneracy.open == valley.count:
            formulas = Formulas(degeneracy.canonical, form, measured)
            if named := _by_name(form, estimate, valley, formulas, prober):
                return replace(named, degeneracy=degeneracy, measured=measured, named=True)
        if best.degeneracy is None or degeneracy.open > best.degeneracy.open:
            best = replace(best, degeneracy=degeneracy, measured=measured)
    return best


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


def _by_name(
    form: Form, estimate: Estimate, valley: Valley, formulas: Formulas, prober: Prober
) -> Resolution | None:
    """The resolution into a degeneracy's combinations, if they hold still along the valley."""
    point, scales = estimate.point, valley.scales
    where, covariance = point, estimate.covariance
    if bottoms := {sp.denom(e) for e in formulas.exprs if sp.denom(e).has(*form.coefficients)}:
        away = _away_from_zero(
            Formulas(sorted(bottoms, key=str), form, formulas.measured), point, valley
        )
        if (refit := _refit(form, point + FAR * away, valley, prober)) is None:
            return None
        where, covariance = refit
        point = point + (where - point) / FAR
    values, gradients, slopes = formulas.at(where)
    if not (np.isfinite(gradients).all() and _annihilates(formulas, where, valley)):
        return None
    for _ in range(3 * bool(bottoms)):
        now, jacobian, _ = formulas.at(point)
        sizes = np.linalg.norm(jacobian * scales, axis=1)
        point = point + scales * (
            np.linalg.pinv(jacobian * scales / sizes[:, None]) @ ((values - now) / sizes)
        )
    covariance = gradients @ covariance @ gradients.T
    directions = _null_directions(formulas.at(point)[1], scales)
    return Resolution(form, formulas, values, covariance, slopes, point, scales, directions)


def _away_from_zero(bottoms: Formulas, point: np.ndarray, valley: Valley) -> np.ndarray:
    """A step along the valley that makes the denominators grow.

    Where the scale is lost, the valley runs through a point at which every ratio is 0/0, such as
    plain advection for a traveling wave. Estimators are drawn to it, as its residual is least.
    """
    values, gradients, _ = bottoms.at(point)
    uphill = np.where(values < 0, -1, 1)[:, None] * (gradients * valley.scales) @ valley.open
    step = np.linalg.pinv(uphill) @ np.linalg.norm(uphill, axis=1)
    return valley.scales * (valley.open @ step)


def _refit(
    form: Form, target: np.ndarray, valley: Valley, prober: Prober
) -> tuple[np.ndarray, np.ndarray] | None:
    """The best fit and its covariance, with the valley's free coefficients held at `target`."""
    free = echelon(valley.open)[1]
    rest = [i for i in range(len(target)) if i not in free]
    # A probe starts from zero, which is no start for a coefficient inside a function.
    inside = {s for split in form.terms for term in split.values() for s in term.free_symbols}
    point = np.where([i in free or s in inside for i, s in enumerate(form.coefficients)], target, 0)
    moved = form.substitute(
        {s: float(point[i]) + (0 if i in free else s) for i, s in enumerate(form.coefficients)}
    )
    estimate = prober.fit(replace(moved, coefficients=tuple(form.coefficients[i] for i in rest)))
    if estimate is None or misfits(estimate, 10 * ROUGHLY) or Valley.of(estimate).count:
        return None
    point[rest] += estimate.point
    covariance = np.diag((ROUNDING * point) ** 2)
    covariance[np.ix_(rest, rest)] += estimate.covariance
    return point, covariance


def _annihilates(formulas: Formulas, point: np.ndarray, valley: Valley) -> bool:
    """Whether no combination changes along the valley by more than errors allow."""
    gradients = formulas.at(point)[1]
    directions = valley.scales[:, None] * valley.open
    sizes = np.linalg.norm(gradients * valley.scales, axis=1)
    allowed = valley.tilt(gradients) + ROUGHLY * sizes
    for shift in np.diag(SIGMAS * formulas.measured.stderr):
        allowed += np.linalg.norm((formulas.at(point, shift)[1] - gradients) @ directions, axis=1)
    return bool(
        np.all(sizes > 0) and np.all(np.linalg.norm(gradients @ directions, axis=1) <= allowed)
    )


def _null_directions(gradients: np.ndarray, scales: np.ndarray) -> np.ndarray:
    natural = gradients * scales
    natural /= np.linalg.norm(natural, axis=1, keepdims=True)
    basis, free = echelon(np.linalg.qr(natural.T, mode="complete")[0][:, len(natural) :])
    return np.where(np.abs(basis) > LEAST_SHARE**2, basis, 0) * scales[:, None] / scales[free]
