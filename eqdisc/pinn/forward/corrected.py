"""A network plus a linear correction."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp
from torch import Tensor

from eqdisc.pinn.surrogate import Surrogate
from eqdisc.symbolic.evaluate import evaluator
from eqdisc.symbolic.form import Form
from eqdisc.symbolic.jets import jets_in

NUDGE = 1e-5
"""The length of the central difference in the weights that gives a directional derivative."""


@dataclass(frozen=True)
class Corrected(Surrogate):
    """The fields f(weights) + f'(weights) step.

    An optimiser must keep its steps short, because f is curved. This sum is linear in the step,
    which may therefore be as long as least squares would have it.
    """

    step: Tensor

    def evaluate(
        self,
        form: Form,
        expressions: Sequence[sp.Expr],
        points: np.ndarray,
        coefficients: np.ndarray | None = None,
        constants: Mapping[sp.Symbol, np.ndarray] | None = None,
    ) -> np.ndarray:
        jets = [jet.symbol for jet in jets_in(*expressions)]
        own = super().evaluate(form, jets, points) + self.change(form, jets, points)
        values = dict(zip([*jets, *form.coordinates], [*own, *points.T], strict=True))
        with np.errstate(all="ignore"):
            results = evaluator(expressions, np)(values | dict(constants or {}))
        return np.array([np.broadcast_to(result, len(points)) for result in results])

    def change(self, form: Form, jets: Sequence[sp.Expr], points: np.ndarray) -> np.ndarray:
        """The correction alone."""
        share = NUDGE / (float(self.step.norm()) or 1.0)
        above, below = (
            Surrogate(self.network, self.weights + nudge * self.step).evaluate(form, jets, points)
            for nudge in (share, -share)
        )
        return (above - below) / (2 * share)
