"""Canonical expressions compiled to torch, with their derivatives by jets and coefficients."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import sympy as sp
import torch
from torch import Tensor

from eqdisc.pinn.taylor import Series
from eqdisc.symbolic.evaluate import Evaluator, evaluator
from eqdisc.symbolic.form import Form
from eqdisc.symbolic.jets import jets_in, partial


class Compiled:
    """Pointwise expressions over a form's jets, coordinates and coefficients.

    Residuals, boundary conditions and the integrands of conserved quantities all compile alike.
    """

    def __init__(self, form: Form, expressions: Sequence[sp.Expr]) -> None:
        self.form = form
        self.expressions = tuple(expressions)
        self.jets = jets_in(*expressions)
        self.series = Series([(0,) * len(form.coordinates), *(jet.orders for jet in self.jets)])
        self._values = evaluator(self.expressions, torch)

    def __call__(self, values: Mapping[sp.Symbol, Tensor]) -> Tensor:
        """The expressions at each point, shape (expressions, points)."""
        return self._stack(self._values(values), values)

    def partials(self, values: Mapping[sp.Symbol, Tensor]) -> Tensor:
        """Derivatives by each jet, then each coefficient: (expressions, variables, points)."""
        stacked = self._stack(self._partials(values), values)
        return stacked.unflatten(0, (len(self.expressions), -1))

    @cached_property
    def _partials(self) -> Evaluator:
        variables = [*(jet.symbol for jet in self.jets), *self.form.coefficients]
        return evaluator([partial(e, v) for e in self.expressions for v in variables], torch)

    def _stack(self, results: list, values: Mapping[sp.Symbol, Tensor]) -> Tensor:
        like = values[self.form.coordinates[0]]
        stacked = like.new_empty((len(results), len(like)))
        for row, result in zip(stacked, results, strict=True):
            row[...] = result
        return stacked
