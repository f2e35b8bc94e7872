"""A network with its weights, as a function that can be differentiated and put into formulas."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from torch import Tensor

from eqdisc.pinn.losses import Block
from eqdisc.pinn.network import Correction, Network
from eqdisc.pinn.residuals import Compiled
from eqdisc.symbolic.form import Form

_CHUNK = 2**18
"""Numbers in one layer's series at a time, to stay within the cache."""


@lru_cache(maxsize=256)
def _compiled(form: Form, expressions: tuple[sp.Expr, ...]) -> Compiled:
    return Compiled(form, expressions)


@dataclass(frozen=True)
class Surrogate:
    network: Network
    weights: Tensor
    correction: Correction | None = None

    def corrected(self, step: Tensor) -> Surrogate:
        """The network plus its linear response to a step in the weights."""
        return replace(self, correction=Correction(self.weights, step))

    def block(
        self, form: Form, expressions: Sequence[sp.Expr], points: np.ndarray, **rows: Any
    ) -> Block:
        """Rows of a loss on this network. The keywords are those of `Block`."""
        setting = self.network, _compiled(form, tuple(expressions)), points, self.weights.device
        return Block(*setting, correction=self.correction, **rows)

    def evaluate(
        self,
        form: Form,
        expressions: Sequence[sp.Expr],
        points: np.ndarray,
        coefficients: np.ndarray | None = None,
        constants: Mapping[sp.Symbol, np.ndarray] | None = None,
    ) -> np.ndarray:
        """Canonical expressions at points, shape (expressions, points)."""
        channels = len(_compiled(form, tuple(expressions)).series.indices)
        given = np.zeros(len(form.coefficients)) if coefficients is None else coefficients
        values = self.weights.new_tensor(given)
        size = _CHUNK * (64 if self.weights.is_cuda else 1)
        size = max(size // (self.network.width * channels), 2000)
        results = []
        for chunk in np.array_split(np.arange(len(points)), max(1, -(-len(points) // size))):
            known = {symbol: array[chunk] for symbol, array in (constants or {}).items()}
            block = self.block(form, expressions, points[chunk], constants=known)
            results.append(block.values(self.weights, values).cpu().numpy())
        return np.hstack(results)

    def slopes(self, form: Form, field: str, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A field's values, and its first derivatives with the shape (coordinates, points)."""
        value = form.value(field)
        jets = [value, *(value.raised(axis) for axis in range(points.shape[1]))]
        series = self.evaluate(form, [jet.symbol for jet in jets], points)
        return series[0], series[1:]
