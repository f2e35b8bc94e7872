"""The weak-form estimator: integrate, whiten, solve, and repeat until the weights settle."""

from __future__ import annotations

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np
import scipy.linalg
import sympy as sp

from eqdisc.data.observations import Observations
from eqdisc.errors import DataError
from eqdisc.inference.estimate import Estimate, Probe
from eqdisc.inference.measuring import misfits
from eqdisc.inference.rank import split_directions
from eqdisc.inference.weak.blocks import Blocks, weak_obstacle
from eqdisc.inference.weak.colour import find_colour
from eqdisc.inference.weak.columns import Columns
from eqdisc.inference.weak.residual import MISFIT
from eqdisc.inference.weak.rows import Rows
from eqdisc.inference.weak.solve import Problem, solve, solver_floor
from eqdisc.inference.weak.starts import first_fit, scan_anchors
from eqdisc.inference.weak.system import SPARE_ROWS, System, Unfit
from eqdisc.symbolic.form import Form
from eqdisc.symbolic.library import Library

PASSES = 6
NONLINEAR_PASSES = 30
DOUBLINGS = 3
SHARPER = 0.85
"""Wider bumps must shrink the error bars to this share, on average, to be preferred."""
WIDEST = 6.0
"""Bumps spaced by more feature lengths than this can leave a misfit on irregular points."""
UNSEEN = 4.0
"""A misfit of up to this many standard errors is well hidden by the noise."""
CLOSE_CALL = 6.0
"""Below this ratio of information to noise, the noise's scatter is worked out and not assumed."""


def fit_weak(
    library: Library, observations: Observations, *, executor: Executor | None = None
) -> tuple[Estimate, Probe]:
    """Fit a library by the weak form. The probe fits other forms with the same test functions.

    Data too large to hold are read block by block, by the workers of `executor` if there is one.
    """
    blocks = open_blocks(library.form, observations, executor)
    estimate = fit_library(library, blocks)
    if estimate.details.get("noise_in_residual", 0) > 1 and not blocks.white:
        columns, point = Columns.of(library.form), estimate.point
        blocks = with_colour(blocks, columns, point, columns.evaluate(point, point)[0])
        estimate = fit_library(library, blocks)
    if blocks.irregular and estimate.status == "converged":
        estimate, blocks = _sharpest(library, blocks, estimate)
    return estimate, partial(fit_form, blocks)


def with_colour(
    blocks: Blocks, columns: Columns, anchor: np.ndarray, factors: np.ndarray
) -> Blocks:
    """The blocks, with the noise's colour taken from the residual that these factors leave."""
    with np.errstate(all="ignore"):
        return blocks.coloured(partial(find_colour, columns, columns.anchored(anchor), factors))


def fit_library(library: Library, blocks: Blocks) -> Estimate:
    """Fit a library, again with wider bumps if the noise leaves a direction open."""
    estimate = _fit_once(library, blocks)
    for _ in range(2):
        if not _lost_in_noise(estimate):
            break
        wider = _fit_once(library, blocks := blocks.widened())
        if wider.status == "converged" and _open(wider).size < _open(estimate).size:
            estimate = wider
    return estimate


def _fit_once(library: Library, blocks: Blocks) -> Estimate:
    return fit_form(blocks, library.form, library.canonical_values(library.start), library.bounds)


def _sharpest(library: Library, blocks: Blocks, estimate: Estimate) -> tuple[Estimate, Blocks]:
    """The best of a fit and those with ever wider bumps, and its blocks.

    On even points, whitening sums narrow bumps to wide ones. On irregular points each bump's
    quadrature has noise of its own, which does not cancel in such sums.
    """
    best = estimate, blocks
    for _ in range(DOUBLINGS):
        count, blocks = blocks.bump_count, blocks.widened().widened()
        if blocks.bump_count > 0.8 * count:
            break
        wider = _fit_once(library, blocks)
        if _misfits(wider) and any(patch.span > WIDEST for patch in blocks.sample()):
            break
        if _is_sharper(wider, best[0]):
            best = wider, blocks
    return best


def _is_sharper(new: Estimate, old: Estimate) -> bool:
    """Whether it closes a direction, shows a misfit, or has clearly narrower error bars."""
    if new.status != "converged" or _open(new).size > _open(old).size:
        return False
    if _misfits(old) and not _misfits(new):
        return False
    before, after = old.covariance.diagonal(), new.covariance.diagonal()
    # Bumps too wide for the features leave a misfit of their own, by quadrature. A real one is
    # large, and the old fit was too noisy to have seen it.
    unseen = UNSEEN * np.max(np.sqrt(before) / old.scales, initial=0)
    if (_misfits(new) and new.misfit < unseen) or _open(new).size < _open(old).size:
        return True
    both = (before > 0) & (after > 0)
    return bool(both.any() and np.mean(np.log(after[both] / before[both])) < 2 * np.log(SHARPER))


def _misfits(estimate: Estimate) -> bool:
    return misfits(estimate, MISFIT)


def _open(estimate: Estimate) -> np.ndarray:
    return split_directions(estimate.information, estimate.noise_information, estimate.scales).open


def _lost_in_noise(estimate: Estimate) -> bool:
    """Whether a direction is open for the noise's sake, as wider bumps would average that down."""
    if estimate.status != "converged":
        return False
    directions = _open(estimate)
    noise = np.sum(directions * (estimate.noise_information @ directions), axis=0)
    known = np.max(estimate.information.diagonal() * estimate.scales**2, initial=0)
    return bool(np.any(noise > solver_floor(1.0) ** 2 * known))


def open_blocks(form: Form, observations: Observations, executor: Executor | None = None) -> Blocks:
    """The blocks of data that the weak form applies to."""
    if obstacle := weak_obstacle(form, observations):
        raise DataError(f"The weak form does not apply: {obstacle}. Use --method pinn.")
    return Blocks(form, observations, executor)


def fit_form(
    blocks: Blocks,
    form: Form,
    start: Mapping[sp.Symbol, sp.Expr] | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
) -> Estimate:
    """Fit one form."""
    given, limits = np.array(form.starts(start or {})), np.array(form.limits(bounds or {}))
    try:
        with np.errstate(all="ignore"):
            return _fit(blocks, Columns.of(form), given, limits)
    except (Unfit, np.linalg.LinAlgError) as error:
        return Estimate.failure(len(given), f"The weak form found nothing to fit: {error}.")


def _fit(blocks: Blocks, columns: Columns, given: np.ndarray, bounds: np.ndarray) -> Estimate:
    start = scan_anchors(blocks.sample()[0], columns, given, bounds)
    system = System(blocks, columns, start)
    if system.count < len(given) + SPARE_ROWS:
        raise Unfit(f"the grid has room for {system.count} test functions, which is too few")
    floor = 0.0 if columns.nonlinear else 1e-3
    point = first_fit(Problem(system.unweighted(), columns, start, bounds, floor=floor), given)
    for _ in range(NONLINEAR_PASSES if columns.anchors else PASSES):
        anchor = point
        if columns.anchors:
            system = System(blocks, columns, anchor)
        rows = system.whiten(columns.evaluate(anchor, anchor)[0])
        start = anchor if columns.nonlinear else start
        estimate, residual = solve(Problem(rows, columns, anchor, bounds), start)
        # A linearisation is trusted to half the anchor's own size.
        reach = np.where(columns.inside & (anchor != 0), np.abs(anchor) / 2, np.inf)
        point = np.clip(estimate.point, anchor - reach, anchor + reach)
        if settled := _has_settled(estimate, anchor, columns, rows):
            break
    if blocks.streamed:
        rows = Rows.join([rows, *system.whiten_streamed(columns.evaluate(anchor, anchor)[0])])
        estimate, residual = solve(Problem(rows, columns, anchor, bounds), start)
    split = split_directions(estimate.information, estimate.noise_information, estimate.scales)
    if np.any(close := (split.ratios > 1) & (split.ratios < CLOSE_CALL)):
        factors, jacobian = columns.evaluate(anchor, anchor)
        margin = system.margin(factors, jacobian @ _direction(estimate, int(np.argmax(close))))
        estimate, residual = solve(Problem(rows, columns, anchor, bounds, margin=margin), start)
    if not (np.isfinite(estimate.covariance).all() and np.isfinite(estimate.point).all()):
        raise Unfit("the terms overflow on these data")
    if columns.anchors and not settled:
        message = "The coefficients inside the terms did not settle. Give them start values."
        estimate = replace(estimate, status="unfinished", message=message)
    patches = blocks.sample()
    details = {
        "noise": {
            name: float(np.sqrt(np.mean([p.signals[name].sigma ** 2 for p in patches])))
            for name in columns.form.fields
        },
        "rows": round(rows.count),
        "noise_in_residual": float(np.sqrt(residual.level * blocks.colour.level)),
    }
    return replace(estimate, details=details)


def _direction(estimate: Estimate, rank: int) -> np.ndarray:
    """The direction with this place in the order of information over noise."""
    outer = np.outer(estimate.scales, estimate.scales)
    pair = estimate.information * outer, estimate.noise_information * outer
    return estimate.scales * scipy.linalg.eigh(*pair)[1][:, rank]


def _has_settled(estimate: Estimate, anchor: np.ndarray, columns: Columns, rows: Rows) -> bool:
    """Whether the weights, and any linearisation, were made close enough to the estimate."""
    before, after = (columns.evaluate(p, anchor)[0] for p in (anchor, estimate.point))
    change = after - before
    if change @ rows.noise @ change > 0.01 * (before @ rows.noise @ before):
        return False
    allowed = 0.1 * np.sqrt(estimate.covariance.diagonal()) + 1e-9 * np.abs(anchor)
    return bool(np.all((np.abs(estimate.point - anchor) <= allowed)[columns.inside]))
