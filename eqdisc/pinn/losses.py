"""A PINN loss: a sum of squares, as blocks of rows on one or more networks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp
import torch
from torch import Tensor

from eqdisc.pinn.network import Correction, Network, Pass
from eqdisc.pinn.residuals import Compiled


class Block:
    """Rows of a loss: weight * (expression - target) at each point, summed over groups of points.

    Groups of one serve data and residuals, pairs serve periodic faces, and a quadrature's nodes
    serve a conserved quantity. `weight` and `target` broadcast to (expressions, points).
    `constants` gives other symbols in the expressions a value at each point.
    """

    def __init__(
        self,
        network: Network,
        compiled: Compiled,
        points: np.ndarray,
        device: torch.device,
        *,
        weight: np.ndarray | float = 1.0,
        target: np.ndarray | float = 0.0,
        group: int = 1,
        constants: Mapping[sp.Symbol, np.ndarray] | None = None,
        correction: Correction | None = None,
    ) -> None:
        def tensor(array: np.ndarray | float) -> Tensor:
            return torch.as_tensor(np.array(array, dtype=float), device=device)

        self.network, self.compiled, self.points, self.group = network, compiled, points, group
        shape = (len(compiled.expressions), len(points))
        self.rows = shape[0] * shape[1] // group
        self.weight, self.target = tensor(weight).expand(shape), tensor(target)
        self._inputs = network.input_series(points, compiled.series, device)
        known = dict(zip(compiled.form.coordinates, points.T, strict=True)) | dict(constants or {})
        self._known = {symbol: tensor(values) for symbol, values in known.items()}
        self._symbols = [jet.symbol for jet in compiled.jets]
        channels = [compiled.series.channel[jet.orders] for jet in compiled.jets]
        outputs = [network.fields.index(jet.field) for jet in compiled.jets]
        self._where = torch.tensor([channels, outputs], dtype=torch.long, device=device).unbind()
        orders = np.array(compiled.series.indices)[channels]
        per_length = np.array(compiled.series.factorials)[channels] / (network.length**orders).prod(
            1
        )
        self._factor = tensor(network.amplitude[outputs] * per_length)[:, None]
        self._offset = tensor(network.offset[outputs] * (orders.sum(1) == 0))[:, None]
        if correction:
            added = correction.output(network, self._inputs, compiled.series)
            self._offset = self._offset + added[self._where] * self._factor

    def values(self, weights: Tensor, coefficients: Tensor) -> Tensor:
        """The expressions themselves, shape (expressions, points)."""
        return self.compiled(self._run(weights, coefficients)[1])

    def residuals(self, weights: Tensor, coefficients: Tensor) -> Tensor:
        return self._reduce(self.values(weights, coefficients))

    def linearise(self, weights: Tensor, coefficients: Tensor, jacobian: Tensor) -> Tensor:
        """Return the rows, and write their Jacobian by the weights, then the coefficients."""
        run, values = self._run(weights, coefficients, record=True)
        partials = self.compiled.partials(values) * self.weight[:, None]
        size, jets = self.network.size, len(self._symbols)
        for by_variable, rows in zip(partials, jacobian.chunk(len(partials)), strict=True):
            each = rows if self.group == 1 else rows.new_empty((rows.shape[1], len(self.points))).T
            run.jacobian(
                self._cotangent(run, by_variable[:jets]), self.network.layers(each[:, :size])
            )
            each[:, size:] = by_variable[jets:].T
            if self.group > 1:
                torch.sum(each.unflatten(0, (-1, self.group)), 1, out=rows)
        return self._reduce(self.compiled(values))

    def backpropagate(self, weights: Tensor, coefficients: Tensor, gradient: Tensor) -> Tensor:
        """Return the rows, and add to `gradient` that of half their sum of squares."""
        run, values = self._run(weights, coefficients, record=True)
        rows = self._reduce(self.compiled(values))
        pull = rows.repeat_interleave(self.group).view_as(self.weight) * self.weight
        by_variable = (self.compiled.partials(values) * pull[:, None]).sum(0)
        size, jets = self.network.size, len(self._symbols)
        run.gradient(self._cotangent(run, by_variable[:jets]), self.network.layers(gradient[:size]))
        gradient[size:] += by_variable[jets:].sum(1)
        return rows

    def _run(
        self, weights: Tensor, coefficients: Tensor, record: bool = False
    ) -> tuple[Pass, dict[sp.Symbol, Tensor]]:
        run = self.network.run(weights, self._inputs, self.compiled.series, record)
        jets = run.output[self._where] * self._factor + self._offset
        values = dict(zip(self._symbols, jets, strict=True))
        values.update(zip(self.compiled.form.coefficients, coefficients, strict=True))
        return run, values | self._known

    def _cotangent(self, run: Pass, by_jet: Tensor) -> Tensor:
        cotangent = torch.zeros_like(run.output)
        cotangent[self._where] = by_jet * self._factor
        return cotangent

    def _reduce(self, values: Tensor) -> Tensor:
        return ((values - self.target) * self.weight).view(-1, self.group).sum(1)


@dataclass(frozen=True)
class Loss:
    """A least-squares problem over one flat vector: each network's weights, then the coefficients.

    The networks meet only through the coefficients, which the vector holds in units of `scales`.
    """

    parts: Sequence[Sequence[Block]]
    """The blocks of each network."""
    scales: Tensor
    bounds: Tensor
    """The lowest and highest value of each coefficient, in the user's units: (2, coefficients)."""

    @property
    def sizes(self) -> list[int]:
        return [*(blocks[0].network.size for blocks in self.parts), len(self.scales)]

    @property
    def limits(self) -> Tensor:
        """The bounds in the vector's units."""
        return self.bounds / self.scales

    def pack(self, weights: Sequence[Tensor], coefficients: Tensor) -> Tensor:
        return torch.cat([*weights, coefficients / self.scales])

    def unpack(self, vector: Tensor) -> tuple[list[Tensor], Tensor]:
        *weights, scaled = vector.split(self.sizes)
        return weights, scaled * self.scales

    def residuals(self, vector: Tensor) -> list[Tensor]:
        """The rows of each network."""
        return [
            torch.cat([block.residuals(weights, coefficients) for block in blocks])
            for blocks, weights, coefficients in self._each(vector)
        ]

    def linearise(self, vector: Tensor, jacobians: Sequence[Tensor]) -> list[Tensor]:
        """Return each network's rows, and write their Jacobian into a buffer from `buffers`."""
        rows = []
        for (blocks, weights, coefficients), whole in zip(
            self._each(vector), jacobians, strict=True
        ):
            views = whole.split([block.rows for block in blocks])
            pairs = zip(blocks, views, strict=True)
            rows.append(torch.cat([b.linearise(weights, coefficients, view) for b, view in pairs]))
            whole[:, len(weights) :] *= self.scales
        return rows

    def buffers(self) -> list[Tensor]:
        """Room for each network's Jacobian, by its own weights and then the coefficients."""
        return [
            self.scales.new_empty((size + len(self.scales), sum(b.rows for b in blocks))).T
            for blocks, size in zip(self.parts, self.sizes, strict=False)
        ]

    def gradient(self, vector: Tensor) -> tuple[Tensor, Tensor]:
        """The sum of squares and its gradient."""
        total, own, shared = vector.new_zeros(()), [], torch.zeros_like(self.scales)
        for blocks, weights, coefficients in self._each(vector):
            gradient = vector.new_zeros(len(weights) + len(coefficients))
            for block in blocks:
                total += block.backpropagate(weights, coefficients, gradient).square().sum()
            own.append(gradient[: len(weights)])
            shared += gradient[len(weights) :]
        return total, 2 * torch.cat([*own, shared * self.scales])

    def _each(self, vector: Tensor) -> Iterator[tuple[Sequence[Block], Tensor, Tensor]]:
        weights, coefficients = self.unpack(vector)
        return ((b, w, coefficients) for b, w in zip(self.parts, weights, strict=True))
