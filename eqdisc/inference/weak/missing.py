"""The one simple term, if there is one, whose absence explains a misfit."""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import sympy as sp

from eqdisc.data.observations import Observations
from eqdisc.inference.estimate import Estimate
from eqdisc.inference.rank import split_directions
from eqdisc.inference.weak.blocks import weak_obstacle
from eqdisc.inference.weak.columns import Columns
from eqdisc.inference.weak.fit import fit_form, open_blocks
from eqdisc.inference.weak.system import System, Unfit
from eqdisc.symbolic import printing
from eqdisc.symbolic.form import Form, multiply_out
from eqdisc.symbolic.library import Library

EXPLAINED = 0.2
"""A term explains a misfit if it leaves at most this share of it, or only noise."""
SHORTLIST = 3
MOST_TERMS = 150


def missing_term(
    library: Library, observations: Observations, estimate: Estimate
) -> dict[str, Any]:
    """The term, its coefficient and the misfit that is left, as JSON values; or {}.

    "lines" holds the sentences for a summary.
    """
    form = library.form
    if estimate.status == "failed" or weak_obstacle(form, observations):
        return {}
    blocks = open_blocks(form, observations)
    columns = Columns.of(form)
    simple = _simple_terms(form, [len(x) for x in blocks.sample()[0].axes])[:MOST_TERMS]
    candidates = [(e, term) for e in range(len(form.residuals)) for term in simple]
    extra = [
        tuple(term * int(e == i) for i in range(len(form.residuals))) for e, term in candidates
    ]
    widened = replace(
        columns, factors=columns.factors + (sp.S.Zero,) * len(extra), terms=(*columns.terms, *extra)
    )
    try:
        with np.errstate(all="ignore"):
            gains = _gains(System(blocks, widened, estimate.point, gauge=False).plain, len(columns))
    except Unfit:
        return {}
    start = {c: sp.Float(v) for c, v in zip(form.coefficients, estimate.point, strict=True)}
    fits = []
    for index in np.argsort(-gains)[:SHORTLIST]:
        equation, term = candidates[index]
        fit = fit_form(blocks, _with_term(form, equation, term), start, library.bounds)
        if fit.status == "converged" and _explains(fit, estimate):
            fits.append((fit, equation, term))
    if not fits:
        return {}
    fits.sort(key=lambda found: (found[0].misfit, -found[0].misfit_p))
    return _describe(form, fits)


def _simple_terms(form: Form, sizes: list[int]) -> list[sp.Expr]:
    """A source, powers of the fields, derivatives, and those times a field; simplest first."""
    values = [form.value(name).symbol for name in form.fields]
    space = [axis for axis in form.space_axes if sizes[axis] > 12]
    terms = [sp.S.One]
    terms += [sp.Mul(*m) for n in (1, 2, 3) for m in combinations_with_replacement(values, n)]

    def laplacian(expr: sp.Expr) -> sp.Expr:
        return sp.Add(*(form.derivative(form.derivative(expr, axis), axis) for axis in space))

    products = []
    for u in (form.value(name).symbol for name in form.unknown_fields):
        slopes = [form.derivative(u, axis) for axis in space]
        terms += [*slopes, laplacian(u), *map(laplacian, slopes), laplacian(laplacian(u))]
        for axis, derivative in zip(space, slopes, strict=True):
            for _ in range(3):
                terms.append(derivative := form.derivative(derivative, axis))
        if form.time_axis is not None:
            rate = form.derivative(u, form.time_axis)
            terms += [rate, form.derivative(rate, form.time_axis), laplacian(rate)]
        products += [v * d for v in values for d in (*slopes, laplacian(u))]
        products += [u**2 * slope for slope in slopes] + [sp.Add(*(s**2 for s in slopes))]
    return [term for term in dict.fromkeys(map(multiply_out, terms + products)) if term != 0]


def _gains(plain: np.ndarray, own: int) -> np.ndarray:
    """How much of the residual each later column removes, when the first `own` are refitted."""
    norms = np.linalg.norm(plain, axis=0)
    unit = plain / np.where(norms > 0, norms, 1)
    rest = unit - unit[:, 1:own] @ np.linalg.lstsq(unit[:, 1:own], unit, rcond=1e-10)[0]
    sizes = np.linalg.norm(rest[:, own:], axis=0)
    # A copy of the known term would explain everything, and a copy of another term nothing.
    copies = (np.abs(unit[:, 0] @ unit[:, own:]) > 1 - 1e-12) | (sizes < 1e-7)
    return np.where(copies, 0, np.abs(rest[:, 0] @ rest[:, own:]) / np.maximum(sizes, 1e-7))


def _with_term(form: Form, equation: int, term: sp.Expr) -> Form:
    weight = sp.Symbol("missing term", real=True)
    residuals = list(form.residuals)
    residuals[equation] += multiply_out(weight * term)
    return replace(form, coefficients=(*form.coefficients, weight), residuals=tuple(residuals))


def _explains(fit: Estimate, before: Estimate) -> bool:
    if split_directions(fit.information, fit.noise_information, fit.scales).open.size:
        return False
    return fit.misfit <= EXPLAINED * before.misfit or fit.misfit_p > 0.01


def _describe(form: Form, fits: list[tuple[Estimate, int, sp.Expr]]) -> dict[str, Any]:
    fit, equation, term = fits[0]
    text = printing.text(term, form)
    value, stderr = float(fit.point[-1]), float(np.sqrt(fit.covariance[-1, -1]))
    where = f" to equation {equation + 1}" if len(form.residuals) > 1 else ""
    left = f"a misfit of {100 * fit.misfit:.2g}%" if fit.misfit > 1e-4 else "no misfit"
    lines = [f"The missing term may be {text}: adding it{where}, times {value:.4g}, leaves {left}."]
    others = [printing.text(t, form) for f, _, t in fits[1:] if f.misfit <= 2 * fit.misfit]
    if others:
        lines.append(f"So would a multiple of {' or of '.join(others)}.")
    return {
        "term": text,
        "equation": equation,
        "value": value,
        "stderr": stderr,
        "misfit": float(fit.misfit),
        "others": others,
        "lines": lines,
    }
