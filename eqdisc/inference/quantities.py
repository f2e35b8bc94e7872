"""The quantities that an estimate determines, with their values and errors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import sympy as sp

from eqdisc.inference.estimate import Estimate
from eqdisc.inference.measuring import Measured
from eqdisc.symbolic.degeneracy import Degeneracy
from eqdisc.symbolic.evaluate import evaluator
from eqdisc.symbolic.form import Form
from eqdisc.symbolic.jets import partial


class Formulas:
    """Expressions in the coefficients and the parameters, evaluated with their gradients."""

    def __init__(self, exprs: Sequence[sp.Expr], form: Form, measured: Measured) -> None:
        self.exprs, self.measured = tuple(exprs), measured
        self._symbols = [*form.coefficients, *measured.values]
        held = [expr.free_symbols for expr in exprs]
        slopes = [
            partial(expr, symbol) if symbol in symbols else sp.S.Zero
            for expr, symbols in zip(exprs, held, strict=True)
            for symbol in self._symbols
        ]
        self._evaluate = evaluator([*exprs, *slopes], np)

    def at(self, point: np.ndarray, shift: np.ndarray | float = 0.0) -> tuple[np.ndarray, ...]:
        """Values, gradients by coefficient and gradients by parameter, these moved by `shift`."""
        numbers = [*point, *(np.array(list(self.measured.values.values())) + shift)]
        with np.errstate(all="ignore"):
            flat = np.array(self._evaluate(dict(zip(self._symbols, numbers, strict=True))), float)
        size = len(self.exprs)
        slopes = flat[size:].reshape(size, len(numbers))
        return flat[:size], slopes[:, : len(point)], slopes[:, len(point) :]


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
