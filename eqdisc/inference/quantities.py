"""The quantities that an estimate determines, with their values and errors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import sympy as sp

from eqdisc.inference.estimate import Estimate
from eqdisc.inference.measuring import Measured
from eqdisc.symbolic.degeneracy import Degeneracy
from eqdisc.symbolic.evaluate import evaluator
from eqdisc.symbolic.form import Form
from eqdisc.symbolic.jets import partial


def with_gradients(
    exprs: Sequence[sp.Expr], symbols: Sequence[sp.Symbol]
) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """A function from points, along the last axis, to some expressions' values and gradients."""
    pairs = ((expr, expr.free_symbols) for expr in exprs)
    slopes = [partial(e, s) if s in held else sp.S.Zero for e, held in pairs for s in symbols]
    evaluate, size = evaluator([*exprs, *slopes], np), len(exprs)

    def at(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        flat = np.zeros((*points.shape[:-1], size + len(slopes)))
        with np.errstate(all="ignore"):
            for i, values in enumerate(evaluate(dict(zip(symbols, points.T, strict=True)))):
                flat[..., i] = values
        return flat[..., :size], flat[..., size:].reshape(*flat.shape[:-1], size, len(symbols))

    return at


def whitener(covariance: np.ndarray) -> np.ndarray:
    """The matrix that turns errors of this covariance into independent ones of unit size."""
    stderr = np.sqrt(np.diag(covariance))
    variances, axes = np.linalg.eigh(covariance / np.outer(stderr, stderr))
    return (axes / np.sqrt(np.maximum(variances, 1e-12))).T / stderr


class Formulas:
    """Expressions in the coefficients and the parameters, evaluated with their gradients."""

    def __init__(self, exprs: Sequence[sp.Expr], form: Form, measured: Measured) -> None:
        self.exprs, self.measured = tuple(exprs), measured
        self._at = with_gradients(self.exprs, [*form.coefficients, *measured.values])

    def at(self, point: np.ndarray, shift: np.ndarray | float = 0.0) -> tuple[np.ndarray, ...]:
        """Values, gradients by coefficient and gradients by parameter, these moved by `shift`."""
        parameters = np.array(list(self.measured.values.values())) + shift
        values, slopes = self._at(np.concatenate([point, parameters]))
        return values, slopes[:, : len(point)], slopes[:, len(point) :]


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
    refit: Estimate | None = None
    """The fit far along the valley, where that gave the values."""
    notes: tuple[str, ...] = ()

    @property
    def covariance(self) -> np.ndarray:
        slopes = self.parameter_slopes
        return self.own_covariance + slopes @ self.formulas.measured.covariance @ slopes.T
