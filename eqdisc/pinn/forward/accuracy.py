"""The last correction to a network, and how wrong it then is, judged without the truth.

A small residual is no proof: an equation can magnify it, and too few conditions leave the solution
free. So the problem is linearised about the network, on fresh points.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp
import torch
from torch import Tensor

from eqdisc.pinn.forward.rows import Rows, level
from eqdisc.pinn.forward.window import Window
from eqdisc.pinn.surrogate import Surrogate

SHAKES = 3
PRIOR = 1.0
"""A change of one in a weight counts like one row's usual error."""
LINEAR = 0.02
"""A correction beyond this share of the field's spread is no guide to the solution."""
LIGHT, DENSE = 2, 6
"""Factors on the number of points: as a rule, and for the last correction of a long training."""
MOST_ENTRIES = 100_000_000
"""In the Jacobian, unless the training's own is larger."""


@dataclass(frozen=True)
class Assessed:
    """A finished window. Each array has a root mean square for each field."""

    window: Window
    surrogate: Surrogate
    level: float
    """The relative error of its rows."""
    own: np.ndarray
    """The error that arose in this window."""
    errors: np.ndarray
    """With that which the window inherited."""
    freedom: np.ndarray
    """How far the fields can move with no rise in the residual."""
    deviation: Tensor
    """A step in the weights with a likely shape of the error, which the next window inherits."""

    @property
    def error(self) -> float:
        return self.window.relative(self.own)


def assess(window: Window, before: Assessed | None, dense: bool) -> Assessed:
    """Correct a window's best network, and then see what a further correction would change."""
    surrogate = window.best.surrogate
    linear = Linearised(window, _fresh(window, surrogate, DENSE if dense else LIGHT))
    correction, least = linear.response(linear.errors), window.trend
    if window.relative(linear.size(correction)) < LINEAR:
        corrected = surrogate.corrected(-correction)
        if level(rows := _fresh(window, corrected, LIGHT)) < linear.level:
            del linear
            surrogate, linear = corrected, Linearised(window, rows)
            correction, least = linear.response(linear.errors), 0 * least
    noises = window.rng.standard_normal((SHAKES, len(correction)))
    shakes = [linear.response(np.append(0 * linear.errors, noise)) for noise in noises]
    freedom = np.sqrt(np.mean([linear.size(shake) ** 2 for shake in shakes], axis=0))
    errors = own = np.max([linear.size(correction), freedom, least], axis=0)
    step = correction + shakes[0]
    step = step * float(np.max(own / np.maximum(linear.size(step), 1e-300)))
    if before:
        inside, start = linear.rows[:2]
        shift = _change(before.window, before.deviation, start.condition.expressions, start.points)
        shift = shift * start.weights / linear.level
        carried = linear.response(np.append(np.zeros(inside.errors.size), shift))
        errors, step = np.hypot(own, linear.size(carried)), step + carried
    return Assessed(window, surrogate, linear.level, own, errors, freedom, step)


def _change(
    window: Window, step: Tensor, expressions: Sequence[sp.Expr], points: np.ndarray
) -> np.ndarray:
    """The linear change that a step in the best network's weights makes in some expressions."""
    plain, setting = window.best.surrogate, (window.problem.form, expressions, points)
    return plain.corrected(step).evaluate(*setting) - plain.evaluate(*setting)


def _fresh(window: Window, surrogate: Surrogate, density: int) -> list[Rows]:
    """Enough points that the weights cannot slip between them, as far as memory allows."""
    size, equations = surrogate.network.size, len(window.problem.form.residuals)
    count = min(
        density * max(window.count, size // equations), MOST_ENTRIES // (2 * size * equations)
    )
    return window.collocation.draw(surrogate, max(count, window.count))


class Linearised:
    """Some rows as a linear function of the best network's weights, with errors of order one.

    A row for each weight keeps a step finite. The factorisation is QR, since the weak directions
    that matter here are lost to rounding in the normal equations.
    """

    def __init__(self, window: Window, rows: list[Rows]) -> None:
        self.window, self.surrogate, self.level = window, window.best.surrogate, level(rows)
        self.rows = [part.defined() for part in rows]
        self.errors = np.concatenate([part.errors.ravel() for part in self.rows]) / self.level
        weights = self.surrogate.weights
        jacobian = weights.new_zeros((len(weights), len(self.errors) + len(weights))).T
        loss = window.loss(self.surrogate, self.rows, self.level)
        loss.linearise(weights, [jacobian[: len(self.errors)]])
        jacobian[len(self.errors) :].fill_diagonal_(PRIOR)
        self._reflectors, self._scales = torch.geqrf(jacobian)

    def response(self, change: np.ndarray) -> Tensor:
        """The step in the weights that best makes this change in the first rows alone."""
        reflectors, size = self._reflectors, len(self._scales)
        padded = reflectors.new_tensor(np.pad(change, (0, len(reflectors) - len(change))))
        turned = torch.ormqr(reflectors, self._scales, padded[:, None], transpose=True)
        return torch.linalg.solve_triangular(reflectors[:size], turned[:size], upper=True)[:, 0]

    def size(self, step: Tensor) -> np.ndarray:
        """The root mean square of the change that a step makes in each field."""
        form = self.window.problem.form
        values = [form.value(field).symbol for field in form.unknown_fields]
        return np.sqrt(np.mean(_change(self.window, step, values, self.window.probes) ** 2, axis=1))
