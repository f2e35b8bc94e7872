"""From whitened rows to an estimate: least squares, less what noise adds to the squares."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from eqdisc.inference.estimate import Estimate
from eqdisc.inference.rank import split_directions
from eqdisc.inference.weak.columns import Columns
from eqdisc.inference.weak.residual import Residual, assess, coherence, with_variation
from eqdisc.inference.weak.rows import Rows
from eqdisc.symbolic.jets import jets_in

STEPS = 200
FAR = 10.0
"""A fit that errors have led this many scales along an open direction is made again without it."""
PRECISION = 1e-9
"""No error bar is narrower than this share of its scale: a solver's error can hide in a fit."""


def noise_margin(freedom: float) -> float:
    """How many times its mean the noise can give, in a sum of squares with this much freedom.

    It is chi-square's quantile at four sigma (Wilson-Hilferty), and a tenth for the level's error.
    """
    variance = 2 / (9 * freedom)
    return 1.1 * (1 - variance + 4 * math.sqrt(variance)) ** 3 if freedom > 1 else 20.0


def solver_floor(relative: float) -> float:
    """The share of the known term below which a combination of terms may be solver error.

    Time stepping bends a rigid wave by up to some hundred times the residual that it leaves. A
    large residual is misfit rather than solver error, and hides only what is of its own size.
    """
    return max(1e-6, min(300 * relative, 2e-3), min(3 * relative, 2e-2))


@dataclass(frozen=True)
class Problem:
    """The loss |white @ f|**2 - level * f @ noise @ f over the coefficients behind the factors f.

    When `level` is the ratio of the two terms at the minimum, that minimum is the smallest
    generalised eigenvector of the two matrices.
    """

    rows: Rows
    columns: Columns
    anchor: np.ndarray
    bounds: np.ndarray
    """The lowest and the highest values, shape (2, coefficients)."""
    level: float = 0.0
    floor: float = 0.0
    margin: float = 0.0
    """How many times its mean the noise can give along the weakest direction, if that is known."""

    def loss(self, point: np.ndarray) -> float:
        factors = self.columns.evaluate(point, self.anchor)[0]
        residual = self.rows.white @ factors
        return float(residual @ residual - self.level * factors @ self.rows.noise @ factors)

    def curvatures(self, jacobian: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The information, the most of it that errors could give, and the coefficients' scales."""
        rows = self.rows
        # Columns such as u and 1 in h*(u - u0) must cancel before they are squared.
        white, errors = rows.white @ jacobian, rows.errors @ jacobian
        information = white.T @ white
        margin = max(self.margin, noise_margin(rows.count / 4))
        # The largest of several ratios is larger than any one (Marchenko and Pastur).
        margin = (math.sqrt(margin) + math.sqrt(max(len(information) - 2, 0) / rows.count)) ** 2
        level = max(self.level, rows.least) if self.level else 0.0
        noise = margin * level * jacobian.T @ rows.noise @ jacobian
        noise += 2 * errors.T @ errors * (self.floor > 0)
        sizes = np.maximum(information.diagonal(), noise.diagonal())
        scales = np.sqrt(rows.known / np.where(sizes > 0, sizes, rows.known))
        return information, noise + np.diag(self.floor**2 * sizes), scales

    def inverse_hessian(self, jacobian: np.ndarray, free: np.ndarray | None = None) -> np.ndarray:
        """Of the loss over the determined directions; for a step, among the `free` coefficients."""
        information, noise, scales = self.curvatures(jacobian)
        keep = np.eye(len(scales))[:, slice(None) if free is None else free]
        split = split_directions(keep.T @ information @ keep, keep.T @ noise @ keep, scales @ keep)
        basis = keep @ split.determined
        sizes, axes = np.linalg.eigh(basis.T @ information @ basis)
        basis = basis @ axes / np.sqrt(np.maximum(sizes, 1e-15 * sizes.max(initial=0)))
        moved = jacobian @ basis
        shares, axes = np.linalg.eigh(self.level * moved.T @ self.rows.noise @ moved)
        basis = basis @ axes / np.sqrt(1 - np.minimum(shares, 0.9))
        if free is not None:
            # Where noise is all of the curvature, the loss has no minimum to step to.
            basis = basis[:, shares < 0.9]
        return basis @ basis.T

    def descend(self, start: np.ndarray) -> np.ndarray:
        """Gauss-Newton steps within the bounds. Open directions keep their starting values."""
        point, loss = start, self.loss(start)
        for _ in range(STEPS if self.columns.nonlinear else 2 + len(start)):
            factors, jacobian = self.columns.evaluate(point, self.anchor)
            pull = self.rows.white.T @ (self.rows.white @ factors)
            gradient = jacobian.T @ (pull - self.level * self.rows.noise @ factors)
            if not np.isfinite(gradient).all():
                break
            held = np.where(gradient > 0, point <= self.bounds[0], point >= self.bounds[1])
            step = -self.inverse_hessian(jacobian, ~held) @ gradient
            if -step @ gradient <= 1e-10 * np.sum((self.rows.white @ factors) ** 2):
                break
            for shrink in 0.5 ** np.arange(40 if self.columns.nonlinear else 8):
                trial = np.clip(point + shrink * step, *self.bounds)
                if (lower := self.loss(trial)) < loss:
                    point, loss = trial, lower
                    break
            else:
                break
        return point


def solve(problem: Problem, start: np.ndarray) -> tuple[Estimate, Residual]:
    """Fit, taking the noise's level and the solver's error from the residual of the fit."""
    rows, point = problem.rows, start
    for _ in range(6):
        point = problem.descend(point)
        factors = problem.columns.evaluate(point, problem.anchor)[0]
        residual = assess(rows, factors, len(start))
        ratio = residual.level * residual.freedom / rows.count
        settled = abs(ratio - problem.level) <= 1e-3 * ratio
        problem = replace(problem, level=ratio)
        if settled:
            break
    problem = replace(problem, floor=solver_floor(math.sqrt(residual.excess / rows.known)))
    jacobian = problem.columns.evaluate(point, problem.anchor)[1]
    information, noise, scales = problem.curvatures(jacobian)
    split = split_directions(information, noise, scales)
    residual = with_variation(rows, factors, jacobian @ split.determined, residual)
    valley = split.open / scales[:, None]
    travelled = np.linalg.norm(valley.T @ ((point - start) / scales))
    if travelled > FAR and not problem.columns.nonlinear:
        point = problem.descend(start)
    return _estimate(problem, point, residual), residual


def _estimate(problem: Problem, point: np.ndarray, residual: Residual) -> Estimate:
    rows = problem.rows
    factors, jacobian = problem.columns.evaluate(point, problem.anchor)
    information, noise, scales = problem.curvatures(jacobian)
    inverse = problem.inverse_hessian(jacobian)
    white, left = rows.white @ jacobian, rows.white @ factors
    # The part of a column's noise that follows the residual does not move the estimate.
    along = white.T @ left / (np.linalg.norm(left) or 1.0)
    score = residual.level * (information - np.outer(along, along))
    # An excess is systematic, so it does not average out, and the fit hides the part that lies
    # along the columns. That part is taken to be like the pulls that the rest exerts.
    if residual.excess and len(point):
        pull = 3 * coherence(rows, left, white) ** 2 / residual.excess
        score += min(pull**2, 2) * residual.excess * information
    shift = inverse @ white.T @ (rows.errors @ factors)
    determined = inverse @ information * scales
    covariance = inverse @ score @ inverse + np.outer(shift, shift)
    if not rows.gauged and any(jet.order for jet in jets_in(*problem.columns.fluxes)):
        # The noise in a product of derivatives hangs on details of its colour that are not known.
        correction = problem.level * inverse @ jacobian.T @ rows.noise @ factors
        covariance += np.outer(correction, correction) / 9
    covariance += PRECISION**2 * determined @ determined.T
    return Estimate(point, scales, covariance, information, noise, residual.relative, residual.p)
