"""Carry the noise of the data to the rows of the weak form.

To first order the noise in a row is the sum over the grid of noise * weight * derivative of the
bump, summed over the channels that `noise_response` lists. Two rows' covariance is then a sum
against a product of two bumps, which is again separable. Such sums are smooth, so one point stands
for each small cell of the grid.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from eqdisc.inference.weak.columns import Columns
from eqdisc.inference.weak.integrate import Anchors, as_array, coordinates, smoothed
from eqdisc.inference.weak.patches import Patch
from eqdisc.numerics.weak.integrals import along, contract_each, contract_sum, outer
from eqdisc.symbolic.evaluate import evaluator
from eqdisc.symbolic.jets import Jet, jets_in

SKETCH_VALUES = 2_000_000
"""A sketch has cells so large that all its weights together hold about this many values."""

Channel = tuple[int, Jet]
Weights = Mapping[Channel, np.ndarray]
Key = tuple[int, int, bool]
"""Along one axis: the orders of two bumps' derivatives, and whether what they multiply varies."""
Pair = tuple[Channel, Channel, np.ndarray]
"""Two channels of one field, and the noise's variance times their share in a symmetrised sum."""


class Response:
    """How the noise in a patch reaches the `chosen` columns.

    A `sketch` takes the weights as constant over cells that may be wider than the features. Its
    cost does not grow with the number of columns, and it is good to some per cent.
    """

    def __init__(
        self,
        patch: Patch,
        columns: Columns,
        anchors: Anchors,
        chosen: Collection[int],
        sketch: bool = False,
    ) -> None:
        self.patch, self.chosen, self.sketch, self.width = patch, chosen, sketch, len(columns)
        exprs = {
            channel: own
            for channel, weights in columns.responses.items()
            if (own := {k: expr for k, expr in weights.items() if k in chosen})
        }
        count = sum(map(len, exprs.values()))
        strides = _wide_strides(patch, SKETCH_VALUES / max(count, 1)) if sketch else patch.strides
        self.points = tuple(slice(stride // 2, None, stride) for stride in strides)
        self.densities = {name: self._density(name) for name in columns.form.fields}
        self._products: dict[tuple[int, Key], np.ndarray] = {}
        # Arrays stay small if the axes with the fewest cells for their pairs are the first shared.
        ratios = [len(self._edges(a)) / len(b.pairs[0]) for a, b in enumerate(patch.bumps)]
        self._axes = np.argsort(ratios).tolist()

        distinct = list(dict.fromkeys(e for own in exprs.values() for e in own.values()))
        inputs = self._jets(jets_in(*distinct)) | coordinates(patch, columns, self.points)
        arrays = dict(zip(distinct, evaluator(distinct, np)({**inputs, **anchors}), strict=True))
        self.weights: dict[Channel, np.ndarray] = {}
        """For each channel, the weights of its `columns`, stacked."""
        self.columns = {channel: list(own) for channel, own in exprs.items()}
        for channel, own in exprs.items():
            stack = np.broadcast_arrays(*(as_array(arrays[e], len(strides)) for e in own.values()))
            self.weights[channel] = _finite(np.array(stack, dtype=float))

    def total(self, factors: np.ndarray) -> Weights:
        """The weight of the noise in each channel of the residual that these factors give."""
        total = {c: np.tensordot(factors[self.columns[c]], w, 1) for c, w in self.weights.items()}
        return {channel: weight for channel, weight in total.items() if weight.any()}

    def covariances(self, total: Weights) -> dict[tuple[int, int], np.ndarray]:
        """By two equations and two overlapping bumps, what gives the covariance if symmetrised."""

        def summed(pairs: Mapping[tuple[Key, ...], list[Pair]]) -> np.ndarray:
            def field(keys: tuple[Key, ...]) -> np.ndarray:
                return np.asarray(sum(total[a] * (total[b] * size) for a, b, size in pairs[keys]))

            return contract_sum(self._product, field, pairs, self._axes)

        return {equations: summed(pairs) for equations, pairs in self._pairs(total).items()}

    def noise(self, inverse: Mapping[tuple[int, int], np.ndarray]) -> np.ndarray:
        """The mean product of the noise in each two whitened columns.

        `inverse` is that of the rows' covariance, laid out as `covariances` is.
        """
        half = np.zeros((self.width, self.width))
        examples = {channel: weights[0] for channel, weights in self.weights.items()}
        for equations, pairs in self._pairs(examples).items():
            kernels = contract_each(
                lambda *at: self._product(*at).T, inverse[equations], pairs, self._axes
            )
            for keys, kernel in kernels:
                for first, second, size in pairs[keys]:
                    few, many = sorted((first, second), key=lambda c: self.weights[c].size)
                    right = self.weights[many]
                    left = self.weights[few] * (kernel * size)
                    flat = tuple(axis for axis, n in enumerate(right.shape) if axis and n == 1)
                    left = left.sum(axis=flat) if flat else left
                    sums = left.reshape(len(left), -1) @ right.reshape(len(right), -1).T
                    half[np.ix_(self.columns[few], self.columns[many])] += sums
        return half + half.T

    def typical_variances(self, total: Weights, equations: int) -> np.ndarray:
        """Roughly each row's variance, were the noise and its weights spread evenly."""
        variances = np.zeros((equations, math.prod(self.patch.shape)))
        own = [np.equal(*bumps.pairs) for bumps in self.patch.bumps]
        for (equation, jet), weight in total.items():
            norms = (self._product(a, (n, n, False))[own[a], 0] for a, n in enumerate(jet.orders))
            size = np.mean(weight**2) * np.mean(self.densities[jet.field])
            variances[equation] += size * outer(norms).ravel()
        return variances

    def _pairs(self, weights: Weights) -> dict[tuple[int, int], dict[tuple[Key, ...], list[Pair]]]:
        """Each two channels of one field once, by their equations and their bumps' products."""
        pairs: dict = defaultdict(lambda: defaultdict(list))
        for first, second in itertools.combinations_with_replacement(weights, 2):
            (e, a), (f, b) = first, second
            if a.field == b.field:
                size = self.densities[a.field] * (0.5 if first == second else 1.0)
                shapes = zip(size.shape, weights[first].shape, weights[second].shape, strict=True)
                keys = tuple(zip(a.orders, b.orders, (max(n) > 1 for n in shapes), strict=True))
                pairs[e, f][keys].append((first, second, size))
        return pairs

    def _product(self, axis: int, key: Key) -> np.ndarray:
        """The products of two derivatives of overlapping bumps, summed over each cell or all."""
        if (axis, key) not in self._products:
            *orders, varies = key
            bumps, points = self.patch.bumps[axis], self.points[axis]
            # Cut to their supports, blurred bumps overlap no more than the listed pairs do.
            left, right = (
                self.patch.colour.apply(bumps.matrix(n), axis) * bumps.cover for n in orders
            )
            first, second = bumps.pairs
            if self.sketch:
                product = np.add.reduceat(left[first] * right[second], self._edges(axis), axis=1)
            else:
                product = left[first, points] * right[second, points] * points.step
            self._products[axis, key] = product if varies else product.sum(axis=1, keepdims=True)
        return self._products[axis, key]

    def _edges(self, axis: int) -> np.ndarray:
        """The first point of each cell."""
        points = self.points[axis]
        return np.arange(len(self.patch.axes[axis]))[points] - points.start

    def _density(self, name: str) -> np.ndarray:
        """The mean variance of the noise in each cell."""
        density = as_array(self.patch.signals[name].density, len(self.points))
        for axis, size in enumerate(density.shape):
            if size > 1 and self.points[axis].step > 1:
                edges = self._edges(axis)
                lengths = np.diff(edges, append=size)
                means = np.repeat(np.diag(1 / lengths), lengths, axis=1)
                density = along(means, density, axis)
        return density * self.patch.colour.level

    def _jets(self, wanted: Iterable[Jet]) -> dict:
        """What the weights are made of, at the cells' points and by symbol."""
        jets = smoothed(self.patch, list(wanted), self.points)
        for jet in (jet for jet in jets if not jet.order):
            # With all of the noise in them, the weights would overstate the variance of its square
            # twofold and of its cube threefold.
            values = self.patch.signals[jet.field].values
            own = zip(self.points, values.shape, strict=True)
            raw = values[tuple(points if size > 1 else slice(None) for points, size in own)]
            jets[jet] = jets[jet] + (raw - jets[jet]) / 3**0.25
        return {jet.symbol: array for jet, array in jets.items()}


def _wide_strides(patch: Patch, most: float) -> tuple[int, ...]:
    """The least strides, in proportion to the features' lengths, that leave so many cells."""
    strides, sizes = np.array(patch.strides), np.array([len(x) for x in patch.axes])
    lengths = np.minimum(patch.lengths, patch.spacings)
    while np.prod(np.ceil(sizes / strides)) > max(most, 1):
        strides[np.argmin(np.where(strides < sizes, (strides + 1) / lengths, np.inf))] += 1
    return tuple(strides.tolist())


def _finite(array: np.ndarray) -> np.ndarray:
    """The array, with zero where a term is undefined."""
    return array if np.isfinite(array.sum()) else np.nan_to_num(array, posinf=0, neginf=0)
