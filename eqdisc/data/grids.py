"""Values and their coordinates become a Grid where they form one, and Samples otherwise."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from eqdisc.data import limits
from eqdisc.data.coordinates import Coordinate, one_value
from eqdisc.data.observations import Grid, Samples
from eqdisc.data.request import Request, check_names
from eqdisc.data.stored import Stored, floating
from eqdisc.errors import DataError

_FILLED = 0.5
"""Points that fill more than this share of a grid are a grid with holes."""
_SAME = 1e-10
"""Coordinates closer than this share of their range differ by rounding only."""
_NEGLIGIBLE = 1e-4
"""An imaginary part below this share of the real part's range is left over from an FFT."""


def arrange(
    coordinates: Mapping[str, Coordinate], values: Stored, sigma: Stored | None
) -> Grid | Samples:
    """Order a field by its coordinates. A grid's values are not read yet."""
    places = [coordinate.place for coordinate in coordinates.values()]
    if sorted(places) != [(dim,) for dim in range(values.ndim)]:
        limits.check(values.size, limits.POINTS, "scattered points", "Thin the data.")
        columns = [np.broadcast_to(c.values, values.shape).ravel() for c in coordinates.values()]
        errors = None if sigma is None else np.asarray(sigma).ravel()
        points = np.stack(columns, axis=1)
        return from_points(list(coordinates), points, np.asarray(values).ravel(), errors)
    arrays = [a.transpose([dim for (dim,) in places]) for a in (values, sigma) if a is not None]
    axes = []
    for dim, (name, coordinate) in enumerate(coordinates.items()):
        axis = coordinate.values.ravel()
        if not np.isfinite(axis).all():
            raise _gap(name, ~np.isfinite(axis))
        rank = np.argsort(axis)
        repeats = np.flatnonzero(np.diff(axis[rank]) == 0)
        if repeats.size:
            raise _duplicate([name], axis[rank[repeats[:1]]])
        if (np.diff(rank) == -1).all():
            arrays = [array[(slice(None),) * dim + (slice(None, None, -1),)] for array in arrays]
        elif (np.diff(rank) != 1).any():
            arrays = [array.take(rank, dim) for array in arrays]
        axes.append(_evened(axis[rank]))
    return Grid(tuple(axes), *arrays)


def from_points(
    names: Sequence[str], points: np.ndarray, values: np.ndarray, sigma: np.ndarray | None
) -> Grid | Samples:
    """A list of points, as a grid if it fills enough of one."""
    lost = ~np.isfinite(points) & np.isfinite(values)[:, None]
    for name, rows in zip(names, lost.T, strict=True):
        if rows.any():
            raise _gap(name, rows)
    rows = np.flatnonzero(np.isfinite(points).all(axis=1))
    if not rows.size:
        raise DataError("Every value is missing (NaN).")
    axes, index = zip(*(_levels(column) for column in points[rows].T), strict=True)
    shape = tuple(map(len, axes))
    is_grid = len(rows) > _FILLED * math.prod(shape)
    rank = np.argsort(np.ravel_multi_index(index, shape)) if is_grid else np.lexsort(index[::-1])
    rows, cells = rows[rank], np.stack(index)[:, rank]
    repeat = np.flatnonzero((cells[:, 1:] == cells[:, :-1]).all(axis=0)) + 1
    # A random draw may hold the same measurement twice. A grid, or two different values, may not.
    clash = repeat if is_grid else repeat[values[rows[repeat]] != values[rows[repeat - 1]]]
    if clash.size:
        raise _duplicate(names, points[rows[clash[0]]])
    if not is_grid:
        rows = np.delete(rows, repeat)
        return Samples(points, values, sigma).take(rows[np.isfinite(values[rows])])
    filled = []
    for column in (values, sigma):
        if column is not None:
            filled.append(np.full(shape, np.nan, np.result_type(column, float)))
            filled[-1][tuple(cells)] = column[rows]
    return Grid(tuple(map(_evened, axes)), *map(Stored.of, filled))


def _gap(name: str, lost: np.ndarray) -> DataError:
    return DataError(
        f"The coordinate {name} is missing or not finite in {lost.sum()} of {lost.size} entries, "
        f"first in entry {lost.argmax() + 1}. Fill it in, or remove those measurements."
    )


def _duplicate(names: Sequence[str], point: np.ndarray) -> DataError:
    where = ", ".join(f"{name} = {value:.10g}" for name, value in zip(names, point, strict=True))
    return DataError(
        f"Duplicate coordinates: {where} occurs more than once. Remove or average the repeats, "
        "give separate runs as separate files, or name the missing coordinate with --axis."
    )


def _levels(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values of a coordinate, and the index of each entry among them."""
    values = np.unique(column)
    new = np.diff(values, prepend=-np.inf) > _SAME * np.ptp(values)
    return values[new], np.searchsorted(values[new], column, side="right") - 1


def _evened(axis: np.ndarray) -> np.ndarray:
    """Restore an even axis that was rounded to single precision or to a few printed digits."""
    if len(axis) < 8:
        return axis
    steps = np.arange(len(axis)) - (len(axis) - 1) / 2
    step = steps @ (axis - axis.mean()) / (steps @ steps)
    even = axis.mean() + step * steps
    error, size = np.abs(axis - even).max(), np.abs(axis).max()
    if error < 1e-14 * size or error > 0.05 * step:
        return axis
    even -= even[axis == 0].sum()
    single = size < np.finfo(np.float32).max and (axis.astype(np.float32) == axis).all()
    if single and error <= 2 * np.finfo(np.float32).eps * size:
        return even
    # Rounding explains the error if no value has digits much finer than it.
    decade = 10 ** np.floor(np.log10(np.where(axis == 0, size, np.abs(axis))))
    digits = axis / (decade * 10 ** np.ceil(np.log10(error / decade.max())))
    return even if np.abs(digits - digits.round()).max() < 1e-3 else axis


def select(field: Grid | Samples, names: Sequence[str], request: Request) -> Grid | Samples:
    """The part of a field that the window and the stride leave."""
    check_names(request.window, names, "--window", "the coordinates")
    check_names(request.stride, names, "--stride", "the coordinates")
    if request.window and field.size:
        box = np.array([request.window.get(name, (-np.inf, np.inf)) for name in names]).T
        whole = field.box
        field = field.within(box + np.outer([-1, 1], 1e-7 * (whole[1] - whole[0])))
        if not field.size:
            spans = (f"{n} from {a:g} to {b:g}" for n, a, b in zip(names, *whole, strict=True))
            raise DataError(f"The window holds no data. They cover {', '.join(spans)}.")
    if request.stride:
        if isinstance(field, Samples):
            raise DataError("--stride needs a grid, and these points are scattered. Use --window.")
        every = request.stride.get("", 1)
        field = field.part(tuple(slice(None, None, request.stride.get(n, every)) for n in names))
    if field.size:
        for name, low, high in zip(names, *field.box, strict=True):
            if low == high:
                raise one_value(name)
    return field


def settle(field: Grid | Samples) -> Grid | Samples:
    """Load a field unless it is large: in double precision, and real unless truly complex."""
    values = Stored.of(field.values)
    if values.size <= limits.LOADED_VALUES:
        values = Stored.of(np.asarray(values))
    values = values.map(floating)
    if values.dtype.kind == "c" and _is_real(values):
        values = values.map(np.real)
    sigma = None if field.sigma is None else _loaded(Stored.of(field.sigma).map(floating))
    return replace(field, values=_loaded(values), sigma=sigma)


def _loaded(values: Stored) -> Any:
    if values.size > limits.LOADED_VALUES:
        return values
    array = np.asarray(values)
    core = array[tuple(slice(None) if stride else slice(1) for stride in array.strides)].copy()
    return core if core.shape == array.shape else np.broadcast_to(core, array.shape)


def _is_real(values: Stored) -> bool:
    low, high, imaginary = np.inf, -np.inf, 0.0
    for tile in values.tiles():
        known = tile[np.isfinite(tile)]
        low, high = known.real.min(initial=low), known.real.max(initial=high)
        imaginary = np.abs(known.imag).max(initial=imaginary)
    return bool(imaginary <= _NEGLIGIBLE * max(high - low, 0))


def distinct_values(field: Grid | Samples) -> int:
    """0 if every value is missing, 1 if the field is constant, else 2. Reads only until then."""
    first = None
    for tile in Stored.of(field.values).tiles():
        known = tile[np.isfinite(tile)]
        if known.size:
            first = known[0] if first is None else first
            if (known != first).any():
                return 2
    return 0 if first is None else 1
