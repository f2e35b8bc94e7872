"""A small fully connected network, its derivatives, and their gradients by the weights."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from eqdisc.pinn.taylor import ACTIVATIONS, Series

NUDGE = 1e-5
"""The length of the central difference in the weights that gives a directional derivative."""


@dataclass(frozen=True)
class Network:
    """The shape and scaling of a network. Its weights are a flat tensor that is kept apart.

    It maps (point - centre) / length to (field - offset) / amplitude.
    """

    fields: tuple[str, ...]
    centre: np.ndarray
    length: np.ndarray
    offset: np.ndarray
    amplitude: np.ndarray
    depth: int
    """The number of hidden layers."""
    width: int
    activation: str

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """(inputs, outputs) of each layer."""
        return list(pairwise([len(self.centre), *[self.width] * self.depth, len(self.fields)]))

    @property
    def size(self) -> int:
        return sum((inputs + 1) * outputs for inputs, outputs in self.shapes)

    def layers(self, flat: Tensor) -> list[Tensor]:
        """Views of the last axis as one (inputs + 1, outputs) matrix a layer, the bias last."""
        shapes = [(inputs + 1, outputs) for inputs, outputs in self.shapes]
        parts = flat.split([rows * columns for rows, columns in shapes], dim=-1)
        return [part.unflatten(-1, shape) for part, shape in zip(parts, shapes, strict=True)]

    def random_weights(self, rng: np.random.Generator, device: torch.device) -> Tensor:
        """Xavier's start. First-layer biases spread the units over the box."""
        weights = torch.as_tensor(rng.standard_normal(self.size), device=device)
        for number, layer in enumerate(self.layers(weights)):
            layer[:-1] *= (2 / (sum(layer.shape) - 1)) ** 0.5
            layer[-1] *= 0.5 if number == 0 else 0.1
        return weights

    def widened(
        self, weights: Tensor, width: int, rng: np.random.Generator
    ) -> tuple[Network, Tensor]:
        """A wider network that computes the same function: no new unit feeds an old one yet."""
        wider = replace(self, width=width)
        grown = wider.random_weights(rng, weights.device)
        for old, new in zip(self.layers(weights), wider.layers(grown), strict=True):
            inputs, outputs = len(old) - 1, old.shape[1]
            new[:, :outputs] = 0
            new[:inputs, :outputs] = old[:-1]
            new[-1, :outputs] = old[-1]
        return wider, grown

    def input_series(self, points: np.ndarray, series: Series, device: torch.device) -> Tensor:
        """The series of the scaled coordinates, shape (channels, coordinates, points)."""
        stacked = np.zeros((len(series.indices), *points.T.shape))
        stacked[0] = ((points - self.centre) / self.length).T
        for channel, index in enumerate(series.indices):
            if sum(index) == 1:
                stacked[channel].T[:] = index
        return torch.as_tensor(stacked, device=device)

    def run(self, weights: Tensor, inputs: Tensor, series: Series, record: bool = False) -> Pass:
        """Push a series through. With `record`, the pass can be run backwards."""
        layers = self.layers(weights)
        done = Pass(series, layers, [], [], inputs)
        for number, layer in enumerate(layers):
            z = _times(layer[:-1].T, done.output)
            z[0].add_(layer[-1, :, None])
            if record:
                done.inputs.append(done.output)
            if number == self.depth:
                done.output = z
            else:
                done.output, slope = ACTIVATIONS[self.activation](series, z, record)
                if record:
                    done.slopes.append(slope)
        return done


@dataclass(frozen=True)
class Correction:
    """The term f'(weights) step, which is added to the output of a network f.

    An optimiser must keep its steps short, because f is curved. This term is linear in the step,
    which may therefore be as long as least squares would have it.
    """

    weights: Tensor
    step: Tensor

    def output(self, network: Network, inputs: Tensor, series: Series) -> Tensor:
        share = NUDGE / (float(self.step.norm()) or 1.0)
        above, below = (
            network.run(self.weights + nudge * self.step, inputs, series).output
            for nudge in (share, -share)
        )
        return (above - below) / (2 * share)


@dataclass
class Pass:
    """One run of a network. `output` has the shape (channels, fields, points)."""

    series: Series
    layers: list[Tensor]
    inputs: list[Tensor]
    slopes: list[Tensor]
    output: Tensor

    def gradient(self, cotangent: Tensor, out: list[Tensor]) -> None:
        """Add the gradient of sum(cotangent * output) to `out`, which has a matrix a layer."""
        for number, inputs, back in self._backwards(cotangent):
            out[number][:-1] += (inputs @ back.mT).sum(0)
            out[number][-1] += back[0].sum(1)

    def jacobian(self, cotangent: Tensor, out: list[Tensor]) -> None:
        """Write each point's own gradient to `out`, which has a leading axis of points.

        Points do not mix, so one backward pass gives them all.
        """
        for number, inputs, back in self._backwards(cotangent):
            target = out[number].permute(1, 2, 0)
            products, (first, *others) = target[:-1], zip(inputs[:, :, None], back, strict=True)
            torch.mul(*first, out=products)
            for pair in others:
                products.addcmul_(*pair)
            target[-1] = back[0]

    def _backwards(self, cotangent: Tensor) -> Iterator[tuple[int, Tensor, Tensor]]:
        for number in reversed(range(len(self.layers))):
            yield number, self.inputs[number], cotangent
            if number:
                above = _times(self.layers[number][:-1], cotangent)
                cotangent = self.series.product_adjoint(self.slopes[number - 1], above)


def _times(matrix: Tensor, series: Tensor) -> Tensor:
    """A matrix times each channel. Points are the last axis, so that inner loops are long."""
    return torch.bmm(matrix.expand(len(series), -1, -1), series)
