"""A solve by a small PINN, for data whose edges are neither periodic nor at rest."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from eqdisc.analysis.members import Member
from eqdisc.analysis.periodic import LARGEST_FRAME
from eqdisc.analysis.solvers import (
    CLEAN,
    FEW_TIMES,
    FEWEST_FRAMES,
    Fields,
    Solved,
    Solver,
)
from eqdisc.data.observations import Experiment, Grid
from eqdisc.errors import DataError
from eqdisc.inference.fit import Fit
from eqdisc.inference.weak.signals import measure, widest_smoother
from eqdisc.numerics.spectral.box import Box
from eqdisc.numerics.weak.integrals import along
from eqdisc.pinn.forward.solving import solve as solve_by_pinn
from eqdisc.symbolic.form import Form

LONGEST_SMOOTHED = 4_096
"""Smoothing along an axis takes a dense matrix."""
PINN_STEPS = 60


def pinn_solver(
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
