"""Following the centres of vortices and solitons through gridded data."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

from eqdisc.data.observations import Grid
from eqdisc.errors import DataError, InputError
from eqdisc.inference.noise import noise_level

_REACH = 3
"""Grid points on each side of a crest that its interpolating polynomial passes through."""
_FAINTEST = 0.02
"""The lowest crest that counts, as a share of the highest."""


def vortex_tracks(
    data: xr.Dataset | xr.DataArray, count: int = 1, *, field: str | None = None, time: str = "t"
) -> pd.DataFrame:
    """Follow the strongest crests or troughs of the first frame, to well within a grid cell.

    The grid must be even in space and is taken to be periodic: a track that leaves the box goes on
    beyond its edge. Noisy frames are smoothed first. A complex field is tracked by its modulus.

    Args:
        data: Frames on a grid in any number of space dimensions.
        count: How many vortices to follow.
        field: The variable, if there are several.
        time: The axis that is time.

    Returns:
        A row for each vortex and time: `vortex` (0 is the strongest), the coordinates, `amplitude`
        above the background, and the velocity along each axis (`dx/dt`). They are NaN while a
        vortex has merged with another or died away.
    """
    array = _frames(data, field, time)
    space, times = [str(name) for name in array.dims[1:]], array[time].values
    if not isinstance(count, int | np.integer) or count < 1:
        raise InputError(f"count must be a whole number from 1, not {count!r}.")
    values = abs(array.values) if np.iscomplexobj(array) else array.values.astype(float)
    positions, heights = _follow(values - np.median(values[0]), times, count)
    origin, second = np.array([array[name].values[:2] for name in space]).T
    tables = []
    for vortex in range(count):
        path = dict(zip(space, (origin + positions[:, vortex] * (second - origin)).T, strict=True))
        rates = {f"d{name}/d{time}": np.gradient(along, times) for name, along in path.items()}
        columns = {"vortex": vortex, time: times, **path, "amplitude": heights[:, vortex], **rates}
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def _frames(data: xr.Dataset | xr.DataArray, field: str | None, time: str) -> xr.DataArray:
    if isinstance(data, xr.Dataset):
        names = [str(name) for name in data.data_vars]
        if field not in names and (field or len(names) != 1):
            raise DataError(f"Name the variable to track with field=: {', '.join(names)}.")
        data = data[field or names[0]]
    if not isinstance(data, xr.DataArray):
        raise DataError("Tracks need an xarray Dataset or DataArray, as `simulate` returns.")
    if time not in data.dims or data.ndim < 2 or min(data.shape) < 2:
        raise DataError(f"Tracks need several frames along {time}, on a grid. Name it with time=.")
    if any(data[name].dtype.kind not in "iuf" for name in data.dims):
        raise DataError("Tracks need axes that are numbers. Convert dates to seconds or days.")
    if not np.isfinite(data.values).all():
        raise DataError("Tracks need frames with no missing value. Fill the gaps first.")
    for name in set(data.dims) - {time}:
        steps = np.diff(data[name].values)
        if np.ptp(steps) > 1e-3 * abs(steps).max():
            raise DataError(f"Tracks need evenly spaced points along {name}. Interpolate first.")
    return data.transpose(time, ...)


def _follow(values: np.ndarray, times: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Positions in grid cells by (frame, vortex, axis), and heights by (frame, vortex)."""
    shape, widths = np.array(values.shape[1:]), _half_widths(values[0])
    noise = noise_level(Grid(tuple(np.arange(float(n)) for n in shape), values[0]))
    blur = widths / 3 * (noise > 1e-4 * abs(values[0]).max())
    positions = np.full((len(times), count, len(shape)), np.nan)
    heights = np.full((len(times), count), np.nan)
    where, level = _crests(ndimage.gaussian_filter(values[0], blur, mode="wrap"))
    if len(level) < count:
        raise DataError(f"The first frame holds {len(level)} vortices, not {count}. Lower count.")
    last, level, seen = where[:count].astype(float), level[:count], np.full(count, times[0], float)
    velocity = np.zeros_like(last)
    for index, (now, frame) in enumerate(zip(times, values, strict=True)):
        smooth = ndimage.gaussian_filter(frame, blur, mode="wrap")
        cells, levels = _crests(smooth)
        expected = last + velocity * (now - seen)[:, None]
        offsets = (cells - expected[:, None] + shape / 2) % shape - shape / 2
        # A vortex neither changes sign nor doubles or halves between frames.
        change = abs(np.log2(np.maximum(levels / level[:, None], 1e-30)))
        cost = np.linalg.norm(offsets / widths, axis=2) + 4 * change + 1e9 * (change > 1)
        for vortex, crest in zip(*linear_sum_assignment(cost), strict=True):
            if change[vortex, crest] > 1:
                continue
            shift = _summit(smooth, cells[crest])
            found = expected[vortex] + offsets[vortex, crest] + shift
            if index:
                velocity[vortex] = (found - last[vortex]) / (now - seen[vortex])
            last[vortex], level[vortex], seen[vortex] = found, levels[crest], now
            positions[index, vortex] = found
            heights[index, vortex] = _interpolate(frame, cells[crest], shift)
    return positions, heights


def _crests(frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cells and values of the local extremes, strongest first."""
    size = abs(frame)
    peaks = (size == ndimage.maximum_filter(size, 3, mode="wrap")) & (size > _FAINTEST * size.max())
    # A crest midway between cells ties with its neighbour, and counts once.
    labels, number = ndimage.label(peaks, np.ones((3,) * frame.ndim))
    first = np.unique(labels[peaks], return_index=True)[1]
    cells = np.argwhere(peaks)[first].reshape(number, frame.ndim)
    levels = frame[tuple(cells.T)]
    order = np.argsort(-abs(levels), kind="stable")
    return cells[order], levels[order]


def _half_widths(frame: np.ndarray) -> np.ndarray:
    """Of the strongest vortex at half its height, in cells along each axis."""
    size = abs(frame)
    top: Any = np.unravel_index(size.argmax(), size.shape)
    lines = (size[(*top[:axis], slice(None), *top[axis + 1 :])] for axis in range(size.ndim))
    ahead = [np.roll(line, -at) > size.max() / 2 for line, at in zip(lines, top, strict=True)]
    return np.array([max((high.argmin() + high[::-1].argmin()) / 2, 1) for high in ahead])


def _interpolate(
    frame: np.ndarray, cell: np.ndarray, shift: np.ndarray, derive: tuple[int, ...] = ()
) -> float:
    """The local polynomial at a shift from a cell, differentiated along the axes in `derive`."""
    nodes = np.arange(-_REACH, _REACH + 1)
    basis = np.linalg.inv(np.vander(nodes, increasing=True))
    patch = frame[np.ix_(*((i + nodes) % n for i, n in zip(cell, frame.shape, strict=True)))]
    for axis, offset in enumerate(shift):
        polynomials = np.polynomial.polynomial.polyder(basis, derive.count(axis))
        patch = np.tensordot(offset ** np.arange(len(polynomials)) @ polynomials, patch, 1)
    return float(patch)


def _summit(frame: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """The extreme's shift from its cell, by Newton's method."""
    axes, shift = range(frame.ndim), np.zeros(frame.ndim)
    for _ in range(3):
        slope = [_interpolate(frame, cell, shift, (i,)) for i in axes]
        curvature = [[_interpolate(frame, cell, shift, (i, j)) for j in axes] for i in axes]
        shift = np.clip(shift - np.linalg.lstsq(curvature, slope, rcond=1e-8)[0], -1, 1)
    return shift
