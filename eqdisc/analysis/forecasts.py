"""Three ways to solve an equation forward from an experiment's first frame."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from eqdisc.analysis.members import Member
from eqdisc.analysis.periodic import HEAD, LARGEST_FRAME, Periodic
from eqdisc.data.observations import Experiment, Grid, Samples
from eqdisc.errors import DataError
from eqdisc.inference.fit import Fit
from eqdisc.numerics.spectral.box import Box
from eqdisc.numerics.weak.gaps import fill
from eqdisc.symbolic.form import Form

MOST_FRAMES, FEWEST_FRAMES, MOST_VALUES = 128, 12, 1 << 20
"""The frames that are compared: as many as fit in so many values, within these limits."""
FEW_TIMES = 12
"""With no more times than this, the data do not say what happens at the edges."""
AT_REST = 0.15
"""The ends of a first frame are at rest if they vary by less than this share of its range."""
PINN_STEPS = 60
CLEAN = 1e-3
"""Data with a smaller share of noise give their slopes at the edges too."""

Fields = dict[str, np.ndarray]


class Solved(NamedTuple):
    """The fields at the measurements, with NaN past where the solve stopped."""

    fields: Fields
    stopped: str = ""
    """Why it stopped early."""
    doubt: float = 0.0
    """The solver's own error, as a share of the fields' spread, where that may matter."""


@dataclass(frozen=True)
class Solver:
    """A way forward, and the measurements that its solutions are compared with."""

    method: str
    data: Mapping[str, Grid | Samples]
    solve: Callable[[Member, bool], Solved]
    """The flag jostles the start with noise."""
    box: Box | None
    """A grid on which to test whether an equation is well-posed."""


def choose_solver(fit: Fit, experiment: Experiment, noise: Mapping[str, float]) -> Solver:
    """Raises DataError, with a phrase that says why, if the data allow no solve."""
    form = fit.library.form
    time = form.time_axis
    if time is None or not any(jet.orders[time] for jet in form.jets):
        raise DataError("the equation does not evolve in time")
    fields = {n: experiment.fields[n] for n in form.unknown_fields if n in experiment.fields}
    grids = {name: field for name, field in fields.items() if isinstance(field, Grid)}
    first = next(iter(grids.values()), None)
    if first is None or not _on_one_grid(first, fields):
        if solver := _padded(fit, fields):
            return solver
        raise DataError("the measurements are not on one grid, so there is no first frame")
    if first.size // first.shape[time] > LARGEST_FRAME:
        raise DataError(f"a frame has over {LARGEST_FRAME:,} points")
    most = np.clip(MOST_VALUES * first.shape[time] // first.size, FEWEST_FRAMES, MOST_FRAMES)
    stride = math.ceil((first.shape[time] - 1) / most) or 1
    sample = {n: _frames(grid, time, slice(None, None, stride)) for n, grid in grids.items()}
    whole = {name: _filled(grid) for name, grid in sample.items()}
    heads = {name: _filled(_frames(grid, time, slice(HEAD))) for name, grid in grids.items()}
    periodic = Periodic(form, heads, whole, noise)
    if periodic.obstacle or form.given:
        return _padded(fit, sample) or _by_pinn(fit, experiment, sample, whole, noise)
    box = periodic.box()

    def solve(member: Member, jostle: bool) -> Solved:
        return Solved(*periodic.solve(member.form(fit), box, jostle))

    return Solver("spectral", sample, solve, box)


def _on_one_grid(first: Grid, fields: Mapping[str, Grid | Samples]) -> bool:
    return all(
        isinstance(field, Grid) and all(map(np.array_equal, field.axes, first.axes))
        for field in fields.values()
    )


def _frames(grid: Grid, time: int, part: slice) -> Grid:
    index = tuple(part if axis == time else slice(None) for axis in range(len(grid.shape)))
    return Grid(tuple(x[i] for x, i in zip(grid.axes, index, strict=True)), grid.block(index))


def _filled(grid: Grid) -> Grid:
    if np.isfinite(grid.values).all():
        return grid
    reach = {axis: 8 for axis, count in enumerate(grid.shape) if count > 2}
    return Grid(grid.axes, fill(grid.values, grid.axes, reach).values)


def _points(field: Grid | Samples) -> np.ndarray:
    if isinstance(field, Samples):
        return field.points
    return np.stack(np.meshgrid(*field.axes, indexing="ij"), axis=-1).reshape(field.size, -1)


def _padded(fit: Fit, fields: Mapping[str, Grid | Samples]) -> Solver | None:
    """For a few records along one axis, the first at rest at its ends: a box thrice as long."""
    form = fit.library.form
    time = form.time_axis or 0
    if len(form.axis_names) != 2 or form.given or any(j.orders[time] > 1 for j in form.jets):
        return None
    points = {name: _points(field) for name, field in fields.items()}
    every = np.vstack([np.zeros((0, 2)), *points.values()])
    times = np.unique(every[:, time])
    if not 2 <= len(times) <= FEW_TIMES:
        return None
    low, length = every[:, 1 - time].min(), np.ptp(every[:, 1 - time])
    count = np.clip(np.sum(every[:, time] == times[0]) // len(fields), 32, 1024)
    x = np.linspace(low - length, low + 2 * length, 3 * count, endpoint=False)
    grids = {}
    for name, field in fields.items():
        values = np.ravel(field.values)
        first = (points[name][:, time] == times[0]) & np.isfinite(values)
        if (start := _at_rest(points[name][first, 1 - time], values[first], x)) is None:
            return None
        frames = np.moveaxis(np.tile(start, (len(times), 1)), 0, time)
        grids[name] = Grid((x, times) if time else (times, x), frames)
    periodic = Periodic(form, grids, grids, {n: CLEAN * g.values.std() for n, g in grids.items()})
    if periodic.obstacle:
        return None
    box = periodic.box()

    def solve(member: Member, jostle: bool) -> Solved:
        solved, stopped = periodic.solve(member.form(fit), box, jostle)
        found = {}
        for name, frames in solved.items():
            values = np.empty(len(points[name]))
            for moment, frame in zip(times, np.moveaxis(frames, time, 0), strict=True):
                now = points[name][:, time] == moment
                values[now] = np.interp(points[name][now, 1 - time], x, frame)
            found[name] = values.reshape(fields[name].values.shape)
        return Solved(found, stopped)

    return Solver("padded", fields, solve, box)


def _at_rest(own: np.ndarray, values: np.ndarray, x: np.ndarray) -> np.ndarray | None:
    """A record on a longer axis, easing to the level of its ends; None unless they are level."""
    if len(own) < 16:
        return None
    order = np.argsort(own)
    own, values = own[order], values[order]
    ease = np.ptp(own) / 20
    ends = values[(own < own[0] + ease) | (own > own[-1] - ease)]
    if np.ptp(ends) > AT_REST * np.ptp(values):
        return None
    rest = np.median(ends)
    return np.interp(x, [own[0] - ease, *own, own[-1] + ease], [rest, *values, rest])


def _by_pinn(
    fit: Fit,
    experiment: Experiment,
    sample: Mapping[str, Grid],
    whole: Mapping[str, Grid],
    noise: Mapping[str, float],
) -> Solver:
    """The data's first frame is the initial state, and their edges are the boundary values."""
    library, form = fit.library, fit.library.form
    grids: dict[str, Any] = {name: experiment.fields.get(name) for name in form.given} | {**whole}
    for name in form.fields:
        grid = grids.get(name)
        if not isinstance(grid, Grid) or grid.size > FEWEST_FRAMES * LARGEST_FRAME:
            raise DataError(f"the edges are open, and {name} is not known on a grid")
        if not np.isfinite(grid.block()).all():
            raise DataError(f"too many values of {name} are missing")

    def array(name: str) -> xr.DataArray:
        real, *imag = (grids[part] for part in library.notation.real_names(name))
        values = real.block() + 1j * imag[0].block() if imag else real.block()
        return xr.DataArray(values, list(zip(form.axis_names, real.axes, strict=True)))

    arrays = {name: array(name) for name in library.fields if name not in library.given}
    clean = all(noise[name] < CLEAN * grid.values.std() for name, grid in whole.items())
    first = next(iter(sample.values()))
    problem: dict[str, Any] = {
        "domain": dict(zip(form.axis_names, map(tuple, first.box.T), strict=True)),
        "initial": arrays,
        "boundary": {form.axis_names[a]: _edge(form, a, arrays, clean) for a in form.space_axes},
        "given": {name: array(name) for name in library.given},
    }

    def solve(member: Member, jostle: bool) -> Solved:
        if jostle:
            return Solved({})
        from eqdisc.pinn.forward.solving import solve as solve_by_pinn

        equation = library.subs({**fit.with_parts(member.values)})
        solution = solve_by_pinn(equation, **problem, windows=1, steps=PINN_STEPS, precision=CLEAN)
        found = solution(**dict(zip(form.axis_names, _points(first).T, strict=True)))
        found = found if isinstance(found, Mapping) else dict.fromkeys(arrays, found)
        fields = {
            part: values.reshape(first.shape)
            for name in arrays
            for part, values in zip(
                library.notation.real_names(name),
                (found[name].real, found[name].imag),
                strict=False,
            )
        }
        doubts = (
            error * np.sqrt(np.mean(abs(found[name]) ** 2)) / (arrays[name].values.std() or 1)
            for name, error in solution.errors.items()
        )
        return Solved(fields, doubt=float(max(doubts)))

    spans = tuple((*first.box[:, a], min(max(first.shape[a], 16), 64)) for a in form.space_axes)
    names = tuple(form.axis_names[axis] for axis in form.space_axes)
    testable = 1 <= len(spans) <= 3 and not form.given
    return Solver("pinn", sample, solve, Box(names, spans) if testable else None)


def _edge(form: Form, axis: int, arrays: Mapping[str, xr.DataArray], clean: bool) -> Any:
    """The values at both ends of an axis, and the slopes too where the equation's order asks."""
    name, order = form.axis_names[axis], max(jet.orders[axis] for jet in form.jets)
    if order < 3 or not clean:
        return dict(arrays) if order else None
    slopes = {f"{f}_{name}": a.differentiate(name, edge_order=2) for f, a in arrays.items()}
    return {**arrays, **slopes}
