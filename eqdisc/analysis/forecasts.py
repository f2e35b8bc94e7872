"""Choosing how to solve an equation forward from an experiment's first frame."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from eqdisc.analysis.members import Member
from eqdisc.analysis.periodic import HEAD, LARGEST_FRAME, Periodic
from eqdisc.analysis.solvers import (
    CLEAN,
    FEW_TIMES,
    FEWEST_FRAMES,
    MOST_FRAMES,
    MOST_VALUES,
    Solved,
    Solver,
)
from eqdisc.data.observations import Experiment, Grid, Samples, points_of
from eqdisc.errors import DataError
from eqdisc.inference.fit import Fit
from eqdisc.loading import loading
from eqdisc.numerics.weak.gaps import fill

AT_REST = 0.15
"""The ends of a first frame are at rest if they vary by less than this share of its range."""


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
        if solver := _padded(fit, sample):
            return solver
        with loading("torch"):
            from eqdisc.analysis.bounded import pinn_solver

        return pinn_solver(fit, experiment, sample, whole, noise)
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
