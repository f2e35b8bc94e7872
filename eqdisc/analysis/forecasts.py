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
from eqdisc.data.observations import Experiment, Grid, Samples, points_of
from eqdisc.errors import DataError
from eqdisc.inference.fit import Fit
from eqdisc.inference.weak.signals import measure, widest_smoother
from eqdisc.numerics.spectral.box import Box
from eqdisc.numerics.weak.gaps import fill
from eqdisc.numerics.weak.integrals import along
from eqdisc.symbolic.form import Form

MOST_FRAMES, FEWEST_FRAMES, MOST_VALUES = 128, 12, 1 << 20
"""The frames that are compared: as many as fit in so many values, within these limits."""
FEW_TIMES = 12
"""With no more times than this, the data do not say what happens at the edges."""
AT_REST = 0.15
"""The ends of a first frame are at rest if they vary by less than this share of its range."""
LONGEST_SMOOTHED = 4_096
"""Smoothing along an axis takes a dense matrix."""
PINN_STEPS = 60
CLEAN = 1e-3
"""Data with a smaller share of noise need no smoothing, and give their slopes at the edges too."""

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
    solve: Callable[[Member, int], Solved]
    """A number other than 0 seeds noise that jostles the start."""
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

    def solve(member: Member, jostle: int) -> Solved:
        return Solved(*periodic.solve(member.form(fit), box, jostle))

    return Solver("spectral", sample, solve, box)


def _on_one_grid(first: Grid, fields: Mapping[str, Grid | Samples]) -> bool:
    return all(
        isinstance(field, Grid) and all(map(np.array_equal, field.axes, first.axes))
        for field in fields.values()
    )


def _frames(grid: Grid, time: int, part: slice) -> Grid:
    index = tuple(part if axis == time else slice(None) for axis in range(len(grid.shape)))
    return Grid(grid.part(index).axes, grid.block(index))


def _filled(grid: Grid) -> Grid:
    if np.isfinite(grid.values).all():
        return grid
    reach = {axis: 8 for axis, count in enumerate(grid.shape) if count > 2}
    return Grid(grid.axes, fill(grid.values, grid.axes, reach).values)


def _padded(fit: Fit, fields: Mapping[str, Grid | Samples]) -> Solver | None:
    """For a few records along one axis, the first at rest at its ends: a box thrice as long."""
    form = fit.library.form
    time = form.time_axis or 0
    if len(form.axis_names) != 2 or form.given or any(j.orders[time] > 1 for j in form.jets):
        return None
    points = {name: points_of(field) for name, field in fields.items()}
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
    periodic = Periodic(form, grids, grids, {n: CLEAN * np.ptp(g.values) for n, g in grids.items()})
    if periodic.obstacle:
        return None
    box = periodic.box()

    def solve(member: Member, jostle: int) -> Solved:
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
    from scipy.interpolate import Akima1DInterpolator  # slow to load

    own, order = np.unique(own, return_index=True)
    values = values[order]
    if len(own) < 16:
        return None
    ease = np.ptp(own) / 20
    ends = values[(own < own[0] + ease) | (own > own[-1] - ease)]
    if np.ptp(ends) > AT_REST * np.ptp(values):
        return None
    rest = np.median(ends)
    nodes = np.r_[own[0] - ease, own, own[-1] + ease]
    curve = Akima1DInterpolator(nodes, np.r_[rest, values, rest], method="makima")
    return curve(np.clip(x, nodes[0], nodes[-1]))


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
            raise DataError(f"the data are not periodic, and {name} is not known on a grid")
        if not np.isfinite(grid.block()).all():
            raise DataError(f"too many values of {name} are missing")
    noisy = [name for name, grid in grids.items() if noise[name] > CLEAN * grid.block().std()]
    first, parts = next(iter(sample.values())), library.notation.real_names

    def array(field: str, rng: np.random.Generator | None) -> xr.DataArray:
        total: Any = 0
        for unit, name in zip((1, 1j), parts(field), strict=False):
            values = grids[name].block()
            if name in noisy:
                extra = noise[name] * rng.standard_normal(values.shape) if rng else 0
                values = _smoothed(grids[name], values + extra)
            total = total + unit * values
        return xr.DataArray(total, list(zip(form.axis_names, grids[name].axes, strict=True)))

    def solve(member: Member, jostle: int) -> Solved:
        from eqdisc.pinn.forward.solving import solve as solve_by_pinn

        rng = np.random.default_rng(jostle) if jostle else None
        arrays = {name: array(name, rng) for name in library.fields}
        given = {name: arrays.pop(name) for name in library.given}
        solution = solve_by_pinn(
            library.subs({**fit.with_parts(member.values)}),
            dict(zip(form.axis_names, map(tuple, first.box.T), strict=True)),
            {form.axis_names[a]: _edge(form, a, arrays, not noisy) for a in form.space_axes},
            arrays,
            given=given,
            windows=1,
            steps=PINN_STEPS,
            precision=CLEAN,
        )
        found = solution.sample(dict(zip(form.axis_names, first.axes, strict=True)))
        fields: Fields = {}
        doubts = []
        for name, error in solution.errors.items():
            values = found[name].values
            fields |= dict(zip(parts(name), (values.real, values.imag), strict=False))
            size = np.sqrt(np.mean(abs(values) ** 2))
            doubts.append(error * size / (arrays[name].values.std() or 1))
        return Solved(fields, doubt=float(max(doubts)))

    spans: Any = tuple(
        (*first.box[:, a], min(max(first.shape[a], 16), 64)) for a in form.space_axes
    )
    names = tuple(form.axis_names[axis] for axis in form.space_axes)
    testable = 1 <= len(spans) <= 3 and not form.given
    return Solver("pinn", sample, solve, Box(names, spans) if testable else None)


def _smoothed(grid: Grid, values: np.ndarray) -> np.ndarray:
    """Values under the widest local polynomials that leave only the noise of the grid's own."""
    signal = measure(grid.block(), None, grid.axes)
    for axis, x in enumerate(grid.axes):
        if FEW_TIMES < len(x) <= LONGEST_SMOOTHED:
            values = along(widest_smoother(signal, grid.axes, axis).matrix(0), values, axis)
    return values


def _edge(form: Form, axis: int, arrays: Mapping[str, xr.DataArray], clean: bool) -> Any:
    """The values at both ends of an axis, and the slopes too where the equation's order asks."""
    name, order = form.axis_names[axis], max(jet.orders[axis] for jet in form.jets)
    if order < 3 or not clean:
        return dict(arrays) if order else None
    slopes = {f"{f}_{name}": a.differentiate(name, edge_order=2) for f, a in arrays.items()}
    return {**arrays, **slopes}
