"""The weak-form estimator: integrate, whiten, solve, and repeat until the weights settle."""

from __future__ import annotations

import itertools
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
from eqdisc.inference.rank import split_directions
from eqdisc.inference.weak.blocks import Blocks, weak_obstacle
from eqdisc.inference.weak.colour import find_colour
from eqdisc.inference.weak.columns import Columns
from eqdisc.inference.weak.integrate import Anchors, integrate
from eqdisc.inference.weak.patches import Patch
from eqdisc.inference.weak.solve import Problem, solve, solver_floor
from eqdisc.inference.weak.whiten import Rows, WeakPatch
from eqdisc.symbolic.form import Form
from eqdisc.symbolic.library import Library

PASSES = 6
NONLINEAR_PASSES = 30
CLOSE_CALL = 6.0
"""Below this ratio of information to noise, the noise's scatter is worked out and not assumed."""


class Unfit(Exception):
    """The data hold nothing to fit. The message says why."""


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
    return estimate, partial(fit_form, blocks)


def with_colour(
    blocks: Blocks, columns: Columns, anchor: np.ndarray, factors: np.ndarray
) -> Blocks:
    """The blocks, with the noise's colour taken from the residual that these factors leave."""
    with np.errstate(all="ignore"):
        return blocks.coloured(partial(find_colour, columns, columns.anchored(anchor), factors))


def fit_library(library: Library, blocks: Blocks) -> Estimate:
    """Fit a library, once more with wider bumps if the noise leaves a direction open."""
    start, bounds = library.canonical_values(library.start), library.bounds
    estimate = fit_form(blocks, library.form, start, bounds)
    if _lost_in_noise(estimate):
        wider = fit_form(blocks.widened(), library.form, start, bounds)
        if wider.status == "converged" and _open(wider).size < _open(estimate).size:
            estimate = wider
    return estimate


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
    limits = [(bounds or {}).get(name, (-np.inf, np.inf)) for name in form.coefficient_names]
    given = np.array([float((start or {}).get(c, np.nan)) for c in form.coefficients])
    try:
        with np.errstate(all="ignore"):
            return _fit(blocks, Columns.of(form), given, np.reshape(limits, (-1, 2)).T)
    except (Unfit, np.linalg.LinAlgError) as error:
        return Estimate.failure(len(given), f"The weak form found nothing to fit: {error}.")


class System:
    """Some columns on the patches that are held in memory."""

    def __init__(self, blocks: Blocks, columns: Columns, anchor: np.ndarray) -> None:
        self.blocks, self.columns, self.anchors = blocks, columns, columns.anchored(anchor)
        self.patches = [WeakPatch(patch, columns, self.anchors) for patch in blocks.sample()]
        values = np.concatenate([patch.integrals.values for patch in self.patches], axis=1)
        if sum(patch.integrals.valid.sum() for patch in self.patches) * len(values) < 2:
            raise Unfit("missing values or undefined terms leave too little of the grid")
        self.sizes = _sizes(values)
        self.plain = (values / self.sizes[:, None, None]).reshape(-1, len(columns))

    def unweighted(self) -> Rows:
        """The rows as they are, for a first fit."""
        zeros, ones = np.zeros((len(self.columns),) * 2), np.ones(len(self.plain))
        return Rows(self.plain, 0 * self.plain, zeros, ones, self.plain, 0.0, (), True)

    def whiten(self, factors: np.ndarray) -> Rows:
        """The rows of the patches in memory."""
        return Rows.join([patch.whiten(factors, self.sizes) for patch in self.patches])

    def freedom(self, factors: np.ndarray, change: np.ndarray) -> float:
        """The degrees of freedom of the noise in white @ change. Whitening can leave it few."""
        mean, variance = np.sum([patch.spread(factors, change) for patch in self.patches], axis=0)
        return float(2 * mean**2 / variance) if variance > 0 else np.inf

    def whiten_all(self, factors: np.ndarray) -> Rows:
        """The rows of every patch, read block by block."""
        work = partial(_whiten, self.columns, self.anchors, factors, self.sizes)
        return Rows.join(self.blocks.map(work))


def _whiten(
    columns: Columns, anchors: Anchors, factors: np.ndarray, sizes: np.ndarray, patch: Patch
) -> Rows:
    with np.errstate(all="ignore"):
        return WeakPatch(patch, columns, anchors).whiten(factors, sizes)


def _sizes(values: np.ndarray) -> np.ndarray:
    """The size of each equation's known term."""
    sizes = np.linalg.norm(values[:, :, 0], axis=1)
    return np.where(sizes > 0, sizes, sizes.max() or 1.0)


def _fit(blocks: Blocks, columns: Columns, given: np.ndarray, bounds: np.ndarray) -> Estimate:
    start = _scan_anchors(blocks, columns, given, bounds)
    system = System(blocks, columns, start)
    point = _first_fit(Problem(system.unweighted(), columns, start, bounds, floor=1e-3), given)
    for _ in range(NONLINEAR_PASSES if columns.anchors else PASSES):
        anchor = point
        if columns.anchors:
            system = System(blocks, columns, anchor)
        rows = system.whiten(columns.evaluate(anchor, anchor)[0])
        start = anchor if columns.nonlinear else start
        estimate, residual = solve(Problem(rows, columns, anchor, bounds), start)
        point = estimate.point
        if settled := _has_settled(estimate, anchor, columns, rows):
            break
    if blocks.streamed:
        system = System(blocks, columns, point) if columns.anchors else system
        rows = system.whiten_all(columns.evaluate(point, point)[0])
        anchor, start = point, point if columns.nonlinear else start
        estimate, residual = solve(Problem(rows, columns, anchor, bounds), start)
    split = split_directions(estimate.information, estimate.noise_information, estimate.scales)
    if np.any(close := (split.ratios > 1) & (split.ratios < CLOSE_CALL)):
        factors, jacobian = columns.evaluate(anchor, anchor)
        freedom = system.freedom(factors, jacobian @ _direction(estimate, int(np.argmax(close))))
        estimate, residual = solve(Problem(rows, columns, anchor, bounds, freedom=freedom), start)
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
    inside = [c in columns.anchors for c in columns.form.coefficients]
    allowed = 0.1 * np.sqrt(estimate.covariance.diagonal()) + 1e-9 * np.abs(anchor)
    return bool(np.all((np.abs(estimate.point - anchor) <= allowed)[inside]))


def _first_fit(problem: Problem, given: np.ndarray) -> np.ndarray:
    """Least squares from the start, and from its mirror images: no step can cross a pole."""
    columns, start = problem.columns, problem.anchor
    unsure = [
        i
        for i in columns.nonlinear
        if np.isnan(given[i]) and columns.form.coefficients[i] not in columns.anchors
    ][:4]
    best, least = start, np.inf
    for signs in itertools.product((1, -1), repeat=len(unsure)):
        mirrored = start.copy()
        mirrored[unsure] *= signs
        point = problem.descend(np.clip(mirrored, *problem.bounds))
        if (loss := problem.loss(point)) < 0.99 * least:
            best, least = point, loss
    return best


def _scan_anchors(
    blocks: Blocks, columns: Columns, given: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """A starting point. A coefficient inside a term is sought over twelve decades of each sign."""
    start = np.zeros(len(given))
    start[columns.nonlinear] = 1.0
    start = np.clip(np.where(np.isnan(given), start, given), *bounds)
    coefficients = columns.form.coefficients
    sought = [i for i, c in enumerate(coefficients) if c in columns.anchors and np.isnan(given[i])]
    ladder = 1.4 ** np.array(sorted(range(-41, 42), key=abs))
    for i in sought * min(len(sought), 2):
        least = np.inf
        for value in dict.fromkeys(np.clip([*ladder, *-ladder], *bounds[:, i])):
            trial = np.where(np.arange(len(start)) == i, value, start)
            if (left := _unexplained(blocks.sample()[0], columns, trial)) < 0.99 * least:
                start, least = trial, left
    return start


def _unexplained(patch: Patch, columns: Columns, anchor: np.ndarray) -> float:
    """The share of the known term that is left when each factor is free."""
    integrals = integrate(patch, columns, columns.anchored(anchor))
    plain = [not factor.has(*columns.anchors.values()) for factor in columns.factors]
    values = integrals.values[:, :, plain]
    matrix = (values / _sizes(values)[:, None, None]).reshape(-1, sum(plain))
    norms = np.linalg.norm(matrix, axis=0)
    if not np.isfinite(norms).all() or not norms[0]:
        return np.inf
    matrix = matrix / np.where(norms > 0, norms, 1)
    fit = matrix[:, 1:] @ np.linalg.lstsq(matrix[:, 1:], matrix[:, 0], rcond=1e-8)[0]
    return float(np.linalg.norm(matrix[:, 0] - fit) / integrals.valid.mean() ** 2)
