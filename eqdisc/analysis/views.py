"""Small views of the data beside a fit of them, as JSON values.

A view has the "field", the "source" of its fit, "data" and "residual" (None without a fit), "at",
the coordinates that it holds still, and either a grid's "axes" or scattered "points".
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from eqdisc.data.observations import Grid, Samples
from eqdisc.inference.storage import jsonable

SIDE = 128
SAMPLES = 1_500
SLAB = 0.2
"""Scattered points in three or more coordinates are shown for this share of one of them."""
DIGITS = 4


def field_views(
    field: Grid | Samples, fitted: np.ndarray | None, names: Sequence[str], time: int | None
) -> list[dict[str, Any]]:
    """A field in one or two coordinates; or slices through its strongest point at the last time."""
    if isinstance(field, Samples):
        return [_scattered(field, fitted, names, time)]
    varying = [axis for axis, count in enumerate(field.shape) if count > 1]
    space = [axis for axis in varying if axis != time]
    planes = [varying]
    if len(varying) > 2:
        other = space[2] if len(space) > 2 else time
        planes = [space[:2], sorted([space[0], space[1] if other is None else other])]
    centre = _strongest(field, time)
    views = []
    for plane in planes:
        index = tuple(
            _thinned(count) if axis in plane else slice(centre[axis], centre[axis] + 1)
            for axis, count in enumerate(field.shape)
        )
        axes = [x[part] for x, part in zip(field.axes, index, strict=True)]
        data = field.block(index).reshape([len(axes[axis]) for axis in plane])
        residual = None if fitted is None else data - fitted[index].reshape(data.shape)
        views.append(
            _values(data, residual)
            | {"axes": {names[axis]: axes[axis].tolist() for axis in plane}}
            | {"at": {names[a]: float(x[0]) for a, x in enumerate(axes) if a not in plane}}
        )
    return views


def preview_samples(preview: Mapping[str, Any], names: Sequence[str]) -> tuple[Samples, np.ndarray]:
    """The measurements in a PINN stage's preview of a field, and the network's values there."""
    points = np.array([preview["points"][name] for name in names], float).T
    return Samples(points, np.array(preview["data"], float)), np.array(preview["fit"], float)


def shortened(values: np.ndarray, digits: int = DIGITS) -> Any:
    """Nested lists, with only the digits that a plot can show."""
    finite = values[np.isfinite(values)]
    offset = abs(finite.mean()) / np.ptp(finite) if finite.size and np.ptp(finite) else 0
    digits += math.ceil(math.log10(1 + offset))
    rounded = [float(f"{value:.{digits}g}") for value in values.ravel().tolist()]
    return jsonable(np.reshape(rounded, values.shape))


def _values(data: np.ndarray, residual: np.ndarray | None) -> dict[str, Any]:
    return {"data": shortened(data), "residual": None if residual is None else shortened(residual)}


def _thinned(count: int) -> slice:
    return slice(None, None, math.ceil(count / SIDE))


def _strongest(field: Grid, time: int | None) -> list[int]:
    """The index of the largest departure from the median, at the last time."""
    index = tuple(slice(n - 1, n) if a == time else _thinned(n) for a, n in enumerate(field.shape))
    values = field.block(index)
    present = np.isfinite(values)
    departure = np.where(
        present, abs(values - np.median(values[present] if present.any() else 0)), 0
    )
    place = np.unravel_index(np.argmax(departure), values.shape)
    return [range(n)[part][i] for n, part, i in zip(field.shape, index, place, strict=True)]


def _scattered(
    field: Samples, fitted: np.ndarray | None, names: Sequence[str], time: int | None
) -> dict[str, Any]:
    shown = sorted(range(len(names)), key=lambda axis: axis == time)[:2]
    kept, at = np.arange(field.size), {}
    if hidden := [axis for axis in range(len(names)) if axis not in shown]:
        kept = kept[
            field.points[:, hidden[-1]] >= np.quantile(field.points[:, hidden[-1]], 1 - SLAB)
        ]
        at = {names[axis]: field.take(kept).box[:, axis].tolist() for axis in hidden}
    kept = kept[np.sort(np.random.default_rng(0).permutation(len(kept))[:SAMPLES])]
    residual = None if fitted is None else (field.values - fitted)[kept]
    points = {names[axis]: shortened(field.points[kept, axis]) for axis in sorted(shown)}
    return _values(field.values[kept], residual) | {"points": points, "at": at}
