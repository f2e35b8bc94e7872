"""Profiles: the misfit along a coefficient or a combination, or over a pair of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import sympy as sp

from eqdisc.analysis.landscape import Landscape, free_values, quantity, real_values, value_at
from eqdisc.analysis.rereading import observations_for
from eqdisc.data.observations import Observations
from eqdisc.errors import InputError
from eqdisc.inference.fit import Fit
from eqdisc.inference.weak.blocks import weak_obstacle
from eqdisc.inference.weak.columns import Columns
from eqdisc.inference.weak.fit import open_blocks
from eqdisc.inference.weak.residual import assess
from eqdisc.inference.weak.system import System, Unfit
from eqdisc.symbolic.lowering import real_symbol

if TYPE_CHECKING:
    import xarray as xr

POINTS = 41
MOST_POINTS = 40_000
LINEAR = 0.02
"""A term is taken as linear in a coefficient inside it that changes by less than this share."""
STDERRS = 5
"""The default reach on each side of a quantity that the data determine."""


def profile(
    fit: Fit, along: str | Sequence[str] | Mapping[str, Any], data: Any = None, **reading: Any
) -> xr.Dataset:
    """The best fit that is left as one or two quantities are moved, and the rest are refitted.

    Args:
        fit: From `identify`, or loaded.
        along: A coefficient or a formula such as "lambda2 - c*lambda1"; a pair of these; or a dict
            from one or two of them to the values to try.
        data: The data, if the misfit itself is wanted.
        **reading: Options of `read`, over those that the fit recorded.

    Returns:
        `distance`, from the best fit in standard errors. With data to which the weak form applies
        also `misfit`, the weighted residual as a share of the known term, noise included.
    """
    import xarray as xr

    observations = None if data is None else observations_for(fit, data, reading)
    axes, values = Profiler(fit, observations).profile(along)
    return xr.Dataset({key: (list(axes), array) for key, array in values.items()}, axes)


class Profile(NamedTuple):
    axes: dict[str, np.ndarray]
    values: dict[str, np.ndarray]
    """The distance, and the misfit if it is known."""


class Profiler:
    """Profiles of one fit, which share its integrals of the data."""

    def __init__(self, fit: Fit, observations: Observations | None) -> None:
        self.fit, self.errors = fit, Landscape.of_errors(fit)
        self.residual: Landscape | None = None
        self._level = self._known = 0.0
        """At the best fit: the noise's level, and the square of the known term."""
        free = free_values(fit)
        zeros = {real_symbol(name): 0 for name in real_values(fit) if name not in free}
        self._columns = Columns.of(fit.library.form.substitute(zeros))
        if observations and not weak_obstacle(self._columns.form, observations):
            self._blocks = open_blocks(self._columns.form, observations)
            self.residual = self._weak_landscape(free)

    def profile(self, along: str | Sequence[str] | Mapping[str, Any]) -> Profile:
        names = [str(name) for name in ([along] if isinstance(along, str | sp.Expr) else along)]
        if not 1 <= len(set(names)) == len(names) <= min(2, len(self.errors.best)):
            raise InputError("A profile runs along one quantity, or two that the fit can move.")
        held = [quantity(self.fit, name) for name in names]
        if isinstance(along, Mapping):
            axes = [_values(name, v) for name, v in zip(names, along.values(), strict=True)]
        else:
            axes = [np.linspace(*self.reach(name, len(names) > 1), POINTS) for name in names]
        grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
        if grid[..., 0].size > MOST_POINTS:
            raise InputError(f"A profile has at most {MOST_POINTS:,} points. Give fewer values.")
        found = {"distance": _lowest(self.errors, held, grid)}
        if self.residual:
            found["misfit"] = self._misfit(self.residual, held, grid)
        return Profile(dict(zip(names, axes, strict=True)), found)

    def reach(self, name: str, wide: bool = False) -> tuple[float, float]:
        """A few standard errors; or if `wide` or there are none, far enough to hold the models."""
        known = self.fit.stage.determined
        if name in known and not wide:
            value, stderr = known[name]
            return value - STDERRS * stderr, value + STDERRS * stderr
        expr = quantity(self.fit, name)
        centre = value_at(expr, self.errors.best)
        marks = [centre, *model_marks(self.fit, expr).values()]
        step = max(np.ptp(marks), abs(centre)) / 2 or 1.0
        if name in known:
            step = max(step, STDERRS * known[name][1])
        for direction in self.fit.open_directions:
            step = max(step, abs(direction.get(name, 0)) * stride(self.errors.best, direction))
        return min(marks) - step, max(marks) + step

    def _misfit(self, residual: Landscape, held: list[sp.Expr], grid: np.ndarray) -> np.ndarray:
        """Along a coefficient inside a term, as k in sin(k*u), the data are integrated anew."""
        axis = next((i for i, expr in enumerate(held) if expr in self._columns.anchors), None)
        if axis is None:
            return _lowest(residual, held, grid)
        parts = []
        for part in np.moveaxis(grid, axis, 0):
            name, value = held[axis].name, part[..., axis].max()
            near = abs(value - residual.best[name]) <= LINEAR * abs(value)
            moved = residual if near else self._weak_landscape({**residual.best, name: value})
            parts.append(_lowest(moved, held, part) if moved else np.nan * part[..., 0])
        return np.stack(parts, axis)

    def _weak_landscape(self, best: Mapping[str, float]) -> Landscape | None:
        """The weak form's own loss, less what noise adds to it away from `best`."""
        columns = self._columns
        anchor = np.array([best[name] for name in columns.form.coefficient_names])
        try:
            with np.errstate(all="ignore"):
                factors = columns.evaluate(anchor, anchor)[0]
                rows = System(self._blocks, columns, anchor).whiten(factors)
                if not self._known:
                    residual = assess(rows, factors, len(anchor))
                    self._level = residual.level * residual.freedom / rows.count
                    # A term such as sin(k*u) is in the known column, and cancels the rest of it.
                    inner = columns.evaluate(anchor, anchor)[1] * anchor * columns.inside
                    self._known = max(rows.known, np.trace(inner.T @ rows.gram @ inner))
                noise = self._level * rows.noise
                sizes = np.sqrt(np.where(rows.gram.diagonal() > 0, rows.gram.diagonal(), 1))
                squares, axes = np.linalg.eigh((rows.gram - noise) / np.outer(sizes, sizes))
        except (Unfit, np.linalg.LinAlgError):
            return None
        weights = (axes * np.sqrt(np.maximum(squares, 0))).T * sizes
        # The known column's factor is 1, so a last row can hold the noise at the best fit.
        floor = np.sqrt(max(factors @ noise @ factors, 0)) * np.eye(1, len(factors))
        anchors = {s: sp.Float(v) for s, v in columns.anchored(anchor).items()}
        exprs = [factor.xreplace(anchors) for factor in columns.factors]
        return Landscape(best, exprs, np.vstack([weights, floor]) / np.sqrt(self._known))


def model_marks(fit: Fit, expr: sp.Expr) -> dict[str, float]:
    """The value of a quantity in each named model that gives it one."""
    marks = {}
    for name, model in fit.library.models.items():
        values = {s.name: float(v) for s, v in fit.library.canonical_values(model).items()}
        if all(symbol.name in values for symbol in expr.free_symbols):
            marks[name] = value_at(expr, values)
    return {name: value for name, value in marks.items() if np.isfinite(value)}


def stride(point: Mapping[str, float], direction: Mapping[str, float]) -> float:
    """The multiple of an open direction that changes some coefficient by its own size."""
    return max(abs(point.get(name, 0) / step) for name, step in direction.items()) or 1.0


def _lowest(landscape: Landscape, held: list[sp.Expr], grid: np.ndarray) -> np.ndarray:
    return landscape.lowest(held, grid.reshape(-1, len(held))).misfit.reshape(grid.shape[:-1])


def _values(name: str, values: Any) -> np.ndarray:
    try:
        numbers = np.array(values, float)
    except (TypeError, ValueError):
        numbers = np.array(np.nan)
    if numbers.ndim != 1 or not numbers.size or not np.isfinite(numbers).all():
        raise InputError(f"Give the values of {name} as a list of finite numbers.")
    return numbers
