"""How wrong a solution is, judged without the truth.

A small residual is no proof: an equation can magnify it, and too few conditions leave the solution
free. So three measures are taken, and the largest counts.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp
import torch
from torch import Tensor

from eqdisc.pinn.forward.window import Window
from eqdisc.pinn.losses import Loss
from eqdisc.pinn.surrogate import Surrogate
from eqdisc.symbolic.form import Form

NUDGE = 1e-7
"""The length of the step in the weights that gives a directional derivative."""
SHAKES = 3
PRIOR = 1.0


@dataclass(frozen=True)
class Deviation:
    """A small change in a network's fields, as the change in its weights that makes it."""

    surrogate: Surrogate
    step: Tensor

    def evaluate(
        self, form: Form, expressions: Sequence[sp.Expr], points: np.ndarray
    ) -> np.ndarray:
        network, weights = self.surrogate.network, self.surrogate.weights
        share = NUDGE / (float(self.step.norm()) or 1.0)
        above, below = (
            Surrogate(network, weights + sign * share * self.step).evaluate(
                form, expressions, points
            )
            for sign in (1, -1)
        )
        return (above - below) / (2 * share)


@dataclass(frozen=True)
class Accuracy:
    """Each array has a root mean square for each field."""

    own: np.ndarray
    """The error that arose in this window."""
    errors: np.ndarray
    """With that which the window inherited."""
    freedom: np.ndarray
    """How far the fields can move with no rise in the residual."""
    deviation: Deviation
    """A likely shape of the error, which the next window inherits."""


def assess(window: Window, inherited: Deviation | None) -> Accuracy:
    """The error of a window's best network, from the problem linearised about it."""
    state, form = window.best, window.problem.form
    surrogate = state.surrogate
    rows = window.collocation.draw(surrogate, window.checks)
    residuals, response = _linearised(window.loss(rows, state.level, penalised=False), surrogate)
    values = [form.value(field).symbol for field in form.unknown_fields]

    def size(step: Tensor) -> np.ndarray:
        change = Deviation(surrogate, step).evaluate(form, values, window.probes)
        return np.sqrt(np.mean(change**2, axis=1))

    correction = response(residuals)
    noises = residuals.new_tensor(window.rng.standard_normal((SHAKES, len(residuals))))
    shakes = [response(noise) for noise in noises]
    freedom = np.sqrt(np.mean([size(shake) ** 2 for shake in shakes], axis=0))
    window.debug = dict(corr=size(correction), free=freedom, trend=window.trend)
    errors = own = np.max([size(correction), freedom, window.trend], axis=0)
    step = correction + shakes[0]
    step = step * float(np.max(own / np.maximum(size(step), 1e-300)))
    if inherited:
        start, pull = rows[1], torch.zeros_like(residuals)
        shift = inherited.evaluate(form, start.condition.expressions, start.points) * start.weights
        pull[rows[0].errors.size :][: shift.size] = pull.new_tensor(shift.ravel() / state.level)
        carried = response(pull)
        errors, step = np.hypot(own, size(carried)), step + carried
    return Accuracy(own, errors, freedom, Deviation(surrogate, step))


def _linearised(loss: Loss, surrogate: Surrogate) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """The rows, and the step in the weights that would best make a given change in them.

    A row for each weight keeps the step finite. The factorisation is QR, since the weak directions
    that matter here are lost to rounding in the normal equations.
    """
    weights = surrogate.weights
    (jacobian,) = loss.buffers()
    (rows,) = loss.linearise(weights, [jacobian])
    reflectors, scales = torch.geqrf(
        torch.cat([jacobian, torch.diag(torch.full_like(weights, PRIOR))])
    )

    def response(change: Tensor) -> Tensor:
        turned = torch.ormqr(reflectors, scales, change[:, None], transpose=True)[: len(weights)]
        return torch.linalg.solve_triangular(reflectors[: len(weights)], turned, upper=True)[:, 0]

    return torch.cat([rows, torch.zeros_like(weights)]), response
