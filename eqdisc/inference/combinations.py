"""A symbolic degeneracy's combinations, checked against the open directions and measured."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import sympy as sp

from eqdisc.inference.estimate import Estimate
from eqdisc.inference.measuring import ROUGHLY, SIGMAS, Prober, misfits
from eqdisc.inference.quantities import Formulas, Resolution
from eqdisc.inference.rank import ROUNDING
from eqdisc.inference.valley import LEAST_SHARE, Valley, echelon
from eqdisc.symbolic.form import Form

FAR = 100
"""How far along the valley, in natural units, a ratio of coefficients is measured."""
FARTHEST = 1e8
"""The same where the known term vanishes, and so makes the natural units tiny."""


def named_resolution(
    form: Form, estimate: Estimate, valley: Valley, formulas: Formulas, prober: Prober
) -> Resolution | None:
    """The resolution into a degeneracy's combinations, if they hold still along the valley."""
    point, scales = estimate.point, valley.scales
    where, covariance, far = point, estimate.covariance, None
    if bottoms := {sp.denom(e) for e in formulas.exprs if sp.denom(e).has(*form.coefficients)}:
        away = _away_from_zero(
            Formulas(sorted(bottoms, key=str), form, formulas.measured), point, valley
        )
        vanishes = all(b.as_independent(*form.coefficients, as_Add=True)[0] == 0 for b in bottoms)
        distance = FARTHEST if vanishes else FAR
        if (refit := _refit(form, point + distance * away, valley, prober)) is None:
            return None
        where, covariance, far = refit
        point = point + (where - point) / distance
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
    return Resolution(
        form, formulas, values, covariance, slopes, point, scales, directions, refit=far
    )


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
) -> tuple[np.ndarray, np.ndarray, Estimate] | None:
    """The best fit and covariance, and the raw estimate, with the free coefficients at `target`."""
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
    return point, covariance, estimate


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
