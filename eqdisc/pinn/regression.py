"""Fitting coefficients to fixed networks' derivatives: the PINN's start, and its probe."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import sympy as sp

from eqdisc.pinn.surrogate import Surrogate
from eqdisc.symbolic.evaluate import evaluator
from eqdisc.symbolic.form import Form

_LADDER = 1.5 ** np.array(sorted(range(-45, 46), key=abs))
"""Sixteen decades, from 1 outwards."""


class Regression:
    """A form's weighted residuals on some networks, as a function of its coefficients."""

    def __init__(
        self,
        form: Form,
        surrogates: Sequence[Surrogate],
        points: Sequence[np.ndarray],
        weights: Sequence[np.ndarray],
    ) -> None:
        symbols = [jet.symbol for jet in form.jets]
        jets = np.hstack(
            [s.evaluate(form, symbols, p) for s, p in zip(surrogates, points, strict=True)]
        )
        self.form, self.weights = form, np.hstack(weights)
        self._values = dict(
            zip([*symbols, *form.coordinates], [*jets, *np.vstack(points).T], strict=True)
        )
        columns = zip(*form.sensitivities, strict=True)
        self._rows = evaluator([*form.residuals, *(s for column in columns for s in column)], np)

    def linearise(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The residuals, and their Jacobian with a column a coefficient."""
        with np.errstate(all="ignore"):
            results = self._rows(
                self._values | dict(zip(self.form.coefficients, point, strict=True))
            )
            stacked = np.array([np.broadcast_to(r, self.weights.shape[1]) for r in results])
            weighted = stacked.reshape(-1, *self.weights.shape) * self.weights
        rows = np.where(self.weights > 0, weighted, 0).reshape(-1, self.weights.size)
        return rows[0], rows[1:].T

    def scales(self, point: np.ndarray) -> np.ndarray:
        """The change in each coefficient that moves the weighted residuals by one."""
        sizes = np.linalg.norm(self.linearise(point)[1], axis=0) / self.weights.shape[1] ** 0.5
        return 1 / np.where(sizes > 0, sizes, 1)

    def solve(self, start: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """The best fit within the bounds. A coefficient whose start is NaN is searched for."""
        nonlinear = self._nonlinear()
        point = np.clip(np.where(np.isnan(start), 1.0 * nonlinear, start), *bounds)
        sought = np.flatnonzero(nonlinear & np.isnan(start))
        best = self.descend(point, bounds, ~nonlinear, 1)
        for i, sign in product(list(sought) * min(len(sought), 2), (1, -1)):
            for value in np.clip(sign * _LADDER, *bounds[:, i]):
                trial = np.where(np.arange(len(point)) == i, value, best[0])
                found = self.descend(np.where(nonlinear, trial, point), bounds, ~nonlinear, 1)
                best = found if found[1] < 0.99 * best[1] else best
        return self.descend(best[0], bounds, np.ones(len(point), bool), 30)[0]

    def descend(
        self, point: np.ndarray, bounds: np.ndarray, free: np.ndarray, steps: int
    ) -> tuple[np.ndarray, float]:
        """Gauss-Newton steps of least size, so that open directions stay put; and the loss."""
        rows, jacobian = self.linearise(point)
        if not (np.isfinite(rows @ rows) and np.isfinite(jacobian).all()):
            return point, np.inf
        for _ in range(steps):
            norms = np.linalg.norm(jacobian, axis=0)
            norms[norms == 0] = 1
            step = np.linalg.lstsq(jacobian * free / norms, -rows, rcond=1e-3)[0] / norms
            for length in (1, 0.3, 0.1, 0.01):
                trial = np.clip(point + length * step, *bounds)
                new, new_jacobian = self.linearise(trial)
                if new @ new < (1 - 1e-9) * (rows @ rows) and np.isfinite(new_jacobian).all():
                    point, rows, jacobian = trial, new, new_jacobian
                    break
            else:
                break
        return point, float(rows @ rows)

    def _nonlinear(self) -> np.ndarray:
        """Coefficients to hold so that the residuals are linear in the rest."""
        held: set[sp.Symbol] = set()
        columns = zip(
            self.form.coefficients, zip(*self.form.sensitivities, strict=True), strict=True
        )
        involved = {
            c: sp.Tuple(*column).free_symbols & {*self.form.coefficients} for c, column in columns
        }
        for symbol in sorted(involved, key=lambda c: c not in involved[c]):
            if involved[symbol] - held:
                held.add(symbol)
        return np.array([symbol in held for symbol in self.form.coefficients], dtype=bool)
