"""Carry the noise of the data to the rows of the weak form, and make the rows independent.

To first order the noise in a row is the sum over the grid of noise * weight * derivative of the
bump, summed over the channels that `noise_response` lists. Two rows' covariance is then a sum
against a product of two bumps, which is again separable.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from eqdisc.inference.weak.columns import Columns
from eqdisc.inference.weak.integrate import (
    Anchors,
    as_array,
    coordinates,
    integrate,
    smoothed,
)
from eqdisc.inference.weak.patches import Patch
from eqdisc.numerics.weak.integrals import along, contract, outer
from eqdisc.symbolic.evaluate import evaluator
from eqdisc.symbolic.jets import Jet, jets_in

RIDGE = 1e-4
"""Keeps whitening from trusting combinations of rows that noise seems to spare."""

Channel = tuple[int, Jet]


@dataclass(frozen=True)
class Rows:
    """The weak form as a matrix with a column for each factor, whitened for one set of factors."""

    white: np.ndarray
    errors: np.ndarray
    """An estimate of the discretisation error in `white`."""
    noises: np.ndarray
    """For each patch, what noise of the measured size adds to white.T @ white, on average."""
    expected: np.ndarray
    """The variance of each whitened row's residual under that noise: 1, less the ridge's part."""
    plain: np.ndarray
    """The rows before whitening, scaled so that each equation's known term counts alike."""
    plain_noise: float
    """What that noise adds to the square of their residual."""
    shapes: tuple[tuple[int, ...], ...]
    """The rows are these grids of bumps, one after another."""
    gauged: bool
    """Whether the noise is known to be no larger than was measured."""
    least: float
    """The level of noise that is surely there, however well some equation fits."""
    known_squares: np.ndarray
    """The sum of squares of the known terms before they cancel, in `white` and in `plain`."""
    clean: tuple[bool, ...] = ()
    """For each grid of bumps, whether its data are clean, and only weighted as if they were not."""

    @staticmethod
    def join(parts: Sequence[Rows]) -> Rows:
        return Rows(
            np.concatenate([part.white for part in parts]),
            np.concatenate([part.errors for part in parts]),
            np.concatenate([part.noises for part in parts]),
            np.concatenate([part.expected for part in parts]),
            np.concatenate([part.plain for part in parts]),
            sum(part.plain_noise for part in parts),
            tuple(shape for part in parts for shape in part.shapes),
            all(part.gauged for part in parts),
            min(part.least for part in parts),
            np.sum([part.known_squares for part in parts], axis=0),
            tuple(clean for part in parts for clean in part.clean),
        )

    @cached_property
    def noise(self) -> np.ndarray:
        return self.noises.sum(axis=0)

    @cached_property
    def gram(self) -> np.ndarray:
        return self.white.T @ self.white

    @property
    def known(self) -> float:
        """The known terms' sum of squares, by which other sizes are judged; 1 if they vanish."""
        return float(self.known_squares[0]) or 1.0

    @cached_property
    def count(self) -> float:
        """The number of independent rows."""
        return float(self.expected.sum())


class WeakPatch:
    """Some columns on one patch, ready to be whitened for any factors."""

    def __init__(self, patch: Patch, columns: Columns, anchors: Anchors) -> None:
        self.patch, self.columns = patch, columns
        self.integrals = integrate(patch, columns, anchors)
        self.points = tuple(slice(stride // 2, None, stride) for stride in patch.strides)
        self.weights = self._weights(anchors)
        self.densities = {name: self._density(name) for name in columns.form.fields}
        self._products: dict[tuple[int, int, int], np.ndarray] = {}
        # Which pairs of overlapping bumps are valid, and where they lie in a matrix of rows.
        first, second = (
            np.ravel_multi_index(np.ix_(*(b.pairs[side] for b in patch.bumps)), patch.shape)
            for side in (0, 1)
        )
        valid = self.integrals.valid
        self._used, self._count = valid[first] & valid[second], int(valid.sum())
        place = np.cumsum(valid) - 1
        self._pairs = place[first[self._used]], place[second[self._used]]

    def whiten(self, factors: np.ndarray, sizes: np.ndarray) -> Rows:
        """The rows, whitened for the noise in the residual that these factors give.

        `sizes` are the scales of the equations, for the plain rows.
        """
        equations, _, width = self.integrals.values.shape
        valid = np.tile(self.integrals.valid, equations)
        whitener, variances, ridge = self._whitener(factors)
        white, errors = np.zeros((2, len(valid), width))
        white[valid] = whitener @ self.integrals.values.reshape(-1, width)[valid]
        errors[valid] = whitener @ self.integrals.errors.reshape(-1, width)[valid]
        expected = np.zeros(len(valid))
        expected[valid] = np.maximum(1 - whitener**2 @ ridge, 0)
        known = whitener @ np.concatenate(self.integrals.known)[valid]
        return Rows(
            white,
            errors,
            self._noise(whitener)[None],
            expected,
            (self.integrals.values / sizes[:, None, None]).reshape(-1, width),
            float(variances.reshape(equations, -1).sum(axis=1) @ sizes**-2.0),
            (self.patch.shape,) * equations,
            all(self.patch.signals[name].gauged for name in self.densities),
            0.9 * all(self.patch.signals[name].real for name in self.columns.form.unknown_fields),
            np.array([np.sum(known**2), self.integrals.known_squares @ sizes**-2.0]),
            (self.patch.faint_sigma > 0,) * equations,
        )

    def spread(self, factors: np.ndarray, change: np.ndarray) -> tuple[float, ...]:
        """Of the noise's sum of squares in white @ change: mean, variance and largest component."""
        whitener = self._whitener(factors)[0]
        covariance = whitener @ self._covariance(self._total(change)) @ whitener.T
        vector = covariance.diagonal()
        for _ in range(20):
            vector = covariance @ vector / (np.linalg.norm(vector) or 1.0)
        return covariance.trace(), 2 * np.sum(covariance**2), float(np.linalg.norm(vector))

    def _total(self, factors: np.ndarray) -> dict[Channel, np.ndarray]:
        """The weight of the noise in each channel of the residual."""
        total = {
            channel: sum((factors[k] * w for k, w in weights.items() if factors[k]), np.zeros(()))
            for channel, weights in self.weights.items()
        }
        return {channel: weight for channel, weight in total.items() if weight.any()}

    def _whitener(self, factors: np.ndarray) -> tuple[np.ndarray, ...]:
        """The whitening matrix, the rows' variances, and the ridge that was added to them."""
        total = self._total(factors)
        covariance = self._covariance(total)
        variances = covariance.diagonal().copy()
        typical = self._typical_variances(total)[:, self.integrals.valid].ravel()
        ridge = RIDGE * (variances + typical)
        ridge[ridge == 0] = ridge.max(initial=0) or 1.0
        covariance.flat[:: len(ridge) + 1] += ridge
        return _inverse_root(covariance), variances, ridge

    def _weights(self, anchors: Anchors) -> dict[Channel, dict[int, np.ndarray]]:
        """The weight of the noise in each channel and column, on the thinned grid."""
        responses = self.columns.responses
        exprs = list({expr: None for weights in responses.values() for expr in weights.values()})
        jets = smoothed(self.patch, jets_in(*exprs), self.points)
        for jet in (jet for jet in jets if not jet.order):
            # With all of the noise in them, the weights would overstate the variance of its square
            # twofold and of its cube threefold.
            raw = self._thinned(self.patch.signals[jet.field].values)
            jets[jet] = jets[jet] + (raw - jets[jet]) / 3**0.25
        inputs = {jet.symbol: array for jet, array in jets.items()}
        inputs |= coordinates(self.patch, self.columns, self.points)
        arrays = {
            expr: np.nan_to_num(as_array(array, len(self.points)), posinf=0, neginf=0)
            for expr, array in zip(exprs, evaluator(exprs, np)({**inputs, **anchors}), strict=True)
        }
        return {c: {k: arrays[e] for k, e in weights.items()} for c, weights in responses.items()}

    def _thinned(self, array: np.ndarray) -> np.ndarray:
        own = zip(self.points, array.shape, strict=True)
        return array[tuple(points if size > 1 else slice(None) for points, size in own)]

    def _density(self, name: str) -> np.ndarray:
        """The noise variance that each point of the thinned grid stands for."""
        density = as_array(self.patch.signals[name].density, len(self.points))
        for axis, (points, x) in enumerate(zip(self.points, self.patch.axes, strict=True)):
            if density.shape[axis] == 1:
                density = density * points.step
            elif points.step > 1:
                cells = np.arange(len(x)) // points.step == np.arange(len(x[points]))[:, None]
                density = along(1.0 * cells, density, axis)
        return density * self.patch.colour.level

    def _bumps(self, axis: int, order: int) -> np.ndarray:
        """A derivative of the bumps, as weights on the white noise at the thinned points."""
        bumps = self.patch.bumps[axis]
        # Cut to their supports, blurred bumps overlap no more than the listed pairs do.
        blurred = self.patch.colour.apply(bumps.matrix(order), axis) * bumps.cover
        return blurred[:, self.points[axis]]

    def _bump_products(self, first: Jet, second: Jet) -> list[np.ndarray]:
        """For each axis, the products of two derivatives of overlapping bumps."""
        pairs = zip(first.orders, second.orders, strict=True)
        keys = [(axis, m, n) for axis, (m, n) in enumerate(pairs)]
        for axis, m, n in keys:
            if (axis, m, n) not in self._products:
                bumps, left, right = (
                    self.patch.bumps[axis],
                    self._bumps(axis, m),
                    self._bumps(axis, n),
                )
                self._products[axis, m, n] = left[bumps.pairs[0]] * right[bumps.pairs[1]]
        return [self._products[key] for key in keys]

    def _covariance(self, total: dict[Channel, np.ndarray]) -> np.ndarray:
        equations, bumps = len(self.integrals.values), self._count
        sums: dict[tuple[int, int], np.ndarray] = {}
        for (e, first), (f, second), share in _channel_pairs(list(total)):
            field = total[e, first] * total[f, second] * (share * self.densities[first.field])
            sums[e, f] = sums.get((e, f), 0) + contract(self._bump_products(first, second), field)
        half = np.zeros((equations, bumps, equations, bumps))
        for (e, f), values in sums.items():
            half[e, self._pairs[0], f, self._pairs[1]] = values[self._used]
        square = half.reshape(equations * bumps, equations * bumps)
        return square + square.T

    def _typical_variances(self, total: dict[Channel, np.ndarray]) -> np.ndarray:
        """Roughly each row's variance, were the noise and its weights spread evenly."""
        variances = np.zeros(self.integrals.values.shape[:2])
        for (equation, jet), weight in total.items():
            norms = (np.sum(self._bumps(*key) ** 2, axis=1) for key in enumerate(jet.orders))
            size = np.mean(weight**2) * np.mean(self.densities[jet.field])
            variances[equation] += size * outer(norms).ravel()
        return variances

    def _noise(self, whitener: np.ndarray) -> np.ndarray:
        """The mean product of the noise in each two whitened columns."""
        equations, bumps, width = len(self.integrals.values), self._count, len(self.columns)
        inverse = (whitener.T @ whitener).reshape(equations, bumps, equations, bumps)
        blocks: dict[tuple[int, int], np.ndarray] = {}
        half = np.zeros((width, width))
        for (e, first), (f, second), share in _channel_pairs(list(self.weights)):
            if (e, f) not in blocks:
                blocks[e, f] = np.zeros(self._used.shape)
                blocks[e, f][self._used] = inverse[e, self._pairs[0], f, self._pairs[1]]
            left, right = self.weights[e, first], self.weights[f, second]
            density = share * self.densities[first.field]
            arrays = (density, *left.values(), *right.values())
            shape = np.broadcast_shapes(*(array.shape for array in arrays))
            spreads = [
                products.T if size > 1 else products.sum(axis=1)[None]
                for products, size in zip(self._bump_products(first, second), shape, strict=True)
            ]
            kernel = (contract(spreads, blocks[e, f]) * density).ravel()
            half[np.ix_(list(left), list(right))] += (
                _stack(left, shape) * kernel @ _stack(right, shape).T
            )
        return half + half.T


def _channel_pairs(channels: list[Channel]) -> Iterator[tuple[Channel, Channel, float]]:
    """Each two channels of one field once, with their share in a sum that is then symmetrised."""
    for first, second in itertools.combinations_with_replacement(channels, 2):
        if first[1].field == second[1].field:
            yield first, second, 0.5 if first == second else 1.0


def _stack(weights: dict[int, np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    return np.array([np.broadcast_to(w, shape) for w in weights.values()]).reshape(len(weights), -1)


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    """The inverse of the lower Cholesky factor."""
    if not matrix.size:
        return matrix
    root, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the covariance of the rows is not positive")
    return lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
