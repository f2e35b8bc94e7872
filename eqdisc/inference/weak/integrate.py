"""The weak form of some columns on one patch: a row for each bump and equation."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import sympy as sp

from eqdisc.inference.weak.columns import Columns
from eqdisc.inference.weak.patches import Patch
from eqdisc.inference.weak.signals import Variance
from eqdisc.numerics.weak.integrals import along, contract, contract_each, outer
from eqdisc.symbolic.divergence import covariance_symbol, noise_pairs
from eqdisc.symbolic.evaluate import evaluator
from eqdisc.symbolic.jets import Jet, jets_in

ROUNDING = 1e-14
"""Integrals this small beside their summands are zero, as u_t's are for a steady field."""

Anchors = Mapping[sp.Symbol, float]


@dataclass(frozen=True)
class Integrals:
    """Arrays of shape (equations, bumps, columns). Rows that are not `valid` hold zeros."""

    values: np.ndarray
    errors: np.ndarray
    """How much the values change under less accurate quadrature and derivatives."""
    valid: np.ndarray
    """Whether each bump is clear of holes and of points where a term is undefined."""
    known: np.ndarray
    """The known terms one by one. Their sum is column 0."""

    @property
    def known_squares(self) -> np.ndarray:
        """For each equation, the sum of squares of its known terms before they cancel."""
        return np.sum(self.known**2, axis=(1, 2))


def integrate(patch: Patch, columns: Columns, anchors: Anchors, gauge: bool = True) -> Integrals:
    """Integrate each column against each bump. Without `gauge` the errors are left at zero."""
    width = max([len(columns), *(use[1] + 1 for uses in columns.fluxes.values() for use in uses)])
    shape = (len(columns.form.residuals), int(np.prod(patch.shape)), width)
    values, errors = np.zeros(shape), np.zeros(shape)
    jets = jets_in(*columns.fluxes)
    needs_rough = gauge and any(jet.order for jet in jets)
    inputs = [_inputs(patch, columns, jets, rough) for rough in (False, True)[: 1 + needs_rough]]
    undefined = [_holes(patch, name, jets) for name in columns.form.fields]
    for flux, uses in columns.fluxes.items():
        evaluate, wanted = evaluator([flux], np), [use[2] for use in uses]
        for rough, total in ((False, values), (True, errors))[: 1 + gauge]:
            if not rough or any(jet.order for jet in jets_in(flux)):
                given = {**inputs[rough], **anchors, **_covariances(patch, flux, jets, rough)}
                array = as_array(evaluate(given)[0], len(patch.axes))
                if not np.isfinite(largest := max(array.max(), -array.min())):
                    undefined.append(~np.isfinite(array))
                    array = np.nan_to_num(array, posinf=0, neginf=0)
                    largest = np.abs(array).max()
            matrix = partial(_matrix, patch, rough)
            sums = dict(contract_each(matrix, array, wanted, range(array.ndim)))
            for equation, column, orders, number in uses:
                if np.abs(sums[orders]).max() > ROUNDING * largest * _bound(patch, orders):
                    total[equation, :, column] += number * sums[orders].ravel()
    valid = np.ones(shape[1], dtype=bool)
    for mask in undefined:
        if mask is not None:
            valid &= contract([b.cover for b in patch.bumps], 1.0 * mask).ravel() == 0
    both = np.stack([values, (errors - values) * gauge]) * valid[:, None]
    (values, errors), known = both[..., : len(columns)].copy(), both[..., len(columns) :]
    values[..., 0], errors[..., 0] = known.sum(axis=-1)
    return Integrals(values, errors, valid, known[0])


def equation_sizes(*integrals: Integrals) -> np.ndarray:
    """The size of each equation's known terms, over some patches."""
    sizes = np.sqrt(sum(part.known_squares for part in integrals))
    return np.where(sizes > 0, sizes, sizes.max() or 1.0)


def as_array(value: np.ndarray | float, dimensions: int) -> np.ndarray:
    """An evaluated expression as an array with every axis, though it may be a plain number."""
    return np.reshape(value, np.shape(value) or (1,) * dimensions)


def coordinates(
    patch: Patch, columns: Columns, points: tuple[slice, ...] | None = None
) -> dict[sp.Symbol, np.ndarray]:
    """Each coordinate as an array that broadcasts over the patch, or over some of its points."""
    axes = patch.axes if points is None else [x[p] for x, p in zip(patch.axes, points, strict=True)]
    return dict(zip(columns.form.coordinates, np.ix_(*axes), strict=True))


def smoothed(
    patch: Patch,
    jets: list[Jet],
    points: tuple[slice, ...] | None = None,
    rough: bool = False,
) -> dict[Jet, np.ndarray]:
    """Fields and their derivatives by local polynomials, everywhere or at some points."""
    done: dict[tuple[str, tuple[int, ...]], np.ndarray] = {}
    for name, orders in jets:
        array = patch.signals[name].values
        for axis, order in enumerate(orders):
            key = (name, orders[: axis + 1])
            if key not in done:
                part = slice(None) if points is None else points[axis]
                smoother = None if array.shape[axis] == 1 else patch.smoother(name, axis, rough)
                if smoother is None:
                    done[key] = array * (order == 0)
                elif order == 0 and smoother.width == smoother.degree + 1:
                    done[key] = array[(slice(None),) * axis + (part,)]
                else:
                    done[key] = smoother.band(order, part).along(array, axis)
            array = done[key]
    return {jet: done[jet] for jet in jets}


def _bound(patch: Patch, orders: tuple[int, ...]) -> float:
    """The largest integral that a flux of size one can have."""
    return math.prod(b.bound(order) for b, order in zip(patch.bumps, orders, strict=True))


def _matrix(patch: Patch, rough: bool, axis: int, order: int) -> np.ndarray:
    return patch.bumps[axis].matrix(order, rough)


def _inputs(
    patch: Patch, columns: Columns, jets: list[Jet], rough: bool
) -> dict[sp.Symbol, Variance]:
    """The coordinates and jets. A field itself is never smoothed, which would bias it."""
    derived = smoothed(patch, [jet for jet in jets if jet.order], rough=rough)
    inputs: dict[sp.Symbol, Variance] = {**coordinates(patch, columns)}
    inputs |= {jet.symbol: derived.get(jet, patch.signals[jet.field].values) for jet in jets}
    return inputs


def _covariances(
    patch: Patch, flux: sp.Expr, jets: list[Jet], rough: bool
) -> dict[sp.Symbol, Variance]:
    """Those that correct one flux for its bias. Each may be as large as the data."""
    pairs, used = {covariance_symbol(*pair): pair for pair in noise_pairs(jets)}, flux.free_symbols
    return {s: _covariance(patch, *pair, rough) for s, pair in pairs.items() if s in used}


def _covariance(patch: Patch, first: Jet, second: Jet, rough: bool) -> Variance:
    """Of the noise in two jets at one point. The second is of the higher order."""
    signal = patch.signals[first.field]
    if not (second.order or patch.colour.blurs):
        return signal.variance
    gains = []
    for axis, size in enumerate(signal.values.shape):
        if size == 1:
            gains.append(np.ones(1))
            continue
        left, right = (
            patch.colour.apply(
                patch.smoother(jet.field, axis, rough).matrix(jet.orders[axis])
                if jet.order
                else np.eye(size),
                axis,
            )
            for jet in (first, second)
        )
        gains.append(np.einsum("ij,ij->i", left, right))
    # A blur only approximates the noise's colour, so a quarter of the correction is in doubt.
    level = patch.colour.level * (1.25 if rough and patch.colour.blurs else 1)
    variance = level * (signal.density if second.order else signal.variance)
    if np.ndim(variance):
        return outer(gains) * variance
    return outer([gains[0] * variance, *gains[1:]])


def _holes(patch: Patch, name: str, jets: list[Jet]) -> np.ndarray | None:
    """Where a field is missing, or a derivative of it leans on a point that is."""
    holes = patch.signals[name].holes
    if holes is None or not any(jet.order for jet in jets if jet.field == name):
        return holes
    spread = 1.0 * holes
    for axis in np.flatnonzero(np.array(holes.shape) > 1).tolist():
        smoother = patch.smoother(name, axis)
        reach = np.abs(smoother.matrix(0)) + np.abs(smoother.matrix(1)) > 0
        spread = along(1.0 * reach, spread, axis)
    return spread > 0
