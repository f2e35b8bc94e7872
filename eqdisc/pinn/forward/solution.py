"""`Solution`: the trained networks as a function of the coordinates."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import xarray as xr

from eqdisc.errors import InputError
from eqdisc.files import PathLike, check_format, read_json, write_text
from eqdisc.inference.storage import jsonable, restore
from eqdisc.numerics.spectral.box import MAX_VALUES, ByAxis, by_name, point_count
from eqdisc.pinn.network import Network
from eqdisc.pinn.options import Training
from eqdisc.pinn.surrogate import Surrogate
from eqdisc.symbolic.equation import Equation

FORMAT = 1
KIND = "eqdisc solution"
SLACK = 1e-6
"""A point may lie outside the box by this share of it, as rounding makes it do."""
POINTS = (257, 129, 65, 33, 17, 9)
"""The usual number of samples along each axis, in one dimension, two and so on."""
_SCALES = ("centre", "length", "offset", "amplitude")


@dataclass(frozen=True, repr=False, eq=False)
class Solution:
    """A PINN's solution. Call it with coordinates by name: `solution(t=0.5, x=array)`."""

    equation: Equation
    domain: dict[str, list[float]]
    periodic: list[str]
    status: str
    """"converged"; "unfinished" if more steps may help; "failed" if it is no solution at all."""
    message: str
    """Why it has not converged, and what to change."""
    errors: dict[str, float]
    """The estimated relative L2 error of each field."""
    breaks: list[float]
    """The times at which one network hands over to the next."""
    details: dict[str, Any]
    surrogates: Sequence[Surrogate]

    @property
    def error(self) -> float:
        """The estimated relative L2 error: for a system, the largest of its fields'."""
        return max(self.errors.values())

    def __call__(self, **coordinates: Any) -> Any:
        """The field where the coordinates, broadcast together, say. A system gives a dict."""
        values = self._fields(coordinates)
        return values if len(values) > 1 else next(iter(values.values()))

    def sample(self, points: ByAxis = None) -> xr.Dataset:
        """The fields on a grid, as a Dataset that `identify` reads.

        Args:
            points: By coordinate, the number of points with both ends included, or their values.
        """
        names = list(self.domain)
        wanted = by_name(points, names, "points")
        usual = POINTS[min(len(names), len(POINTS)) - 1]
        axes = {name: wanted.get(name, usual) for name in names}
        sizes = [np.size(a) if np.ndim(a) else point_count(name, a) for name, a in axes.items()]
        if math.prod(sizes) * len(self.errors) > MAX_VALUES:
            raise InputError(f"The limit is {MAX_VALUES:,} values. Ask for fewer points.")
        for name, axis in axes.items():
            low, high = self.domain[name]
            axes[name] = np.ravel(axis) if np.ndim(axis) else np.linspace(low, high, axis)
        values = self._fields(dict(zip(names, np.ix_(*axes.values()), strict=True)))
        record = {"equation": "; ".join(str(self.equation).splitlines()), "status": self.status}
        variables = {name: (names, array) for name, array in values.items()}
        return xr.Dataset(variables, axes, record | {"estimated_error": self.error})

    def save(self, path: PathLike) -> None:
        """Write the solution as JSON, which `Solution.load` reads."""
        stored = {name: getattr(self, name) for name in _PLAIN}
        stored["equation"] = Equation.to_dict(self.equation)
        stored["networks"] = [_stored(surrogate) for surrogate in self.surrogates]
        write_text(path, json.dumps(jsonable({"kind": KIND, "format": FORMAT} | stored)))

    @classmethod
    def load(cls, path: PathLike) -> Solution:
        """The solution that `save` wrote."""
        stored = read_json(path, "a saved solution")
        if not (isinstance(stored, dict) and stored.get("kind") == KIND):
            raise InputError(f"{path} is not a whole saved solution: it holds something else.")
        check_format(stored.get("format"), FORMAT, path)
        try:
            plain = {name: restore(hint, stored[name], name) for name, hint in _PLAIN.items()}
            surrogates = [_surrogate(network) for network in stored["networks"]]
            solution = cls(Equation.from_dict(stored["equation"]), **plain, surrogates=surrogates)
            solution._check()
        except (LookupError, TypeError, ValueError, RecursionError) as error:
            raise InputError(f"{path} is not a whole saved solution ({error}).") from None
        return solution

    def __repr__(self) -> str:
        box = ", ".join(f"{name} in [{a:.6g}, {b:.6g}]" for name, (a, b) in self.domain.items())
        layers = ", ".join(f"{s.network.depth}x{s.network.width}" for s in self.surrogates)
        errors = ", ".join(f"{error:.1e} in {name}" for name, error in self.errors.items())
        lines = [
            *str(self.equation).splitlines(),
            f"Domain    {box}",
            f"Status    {self.status}, after {self.details.get('steps')} steps",
            f"Error     about {errors} (relative L2, estimated)",
            f"Networks  {layers}",
        ]
        if self.details.get("completed"):
            lines.append(
                "Values on the faces left the solution open, so the boundary's derivatives across "
                "them were imposed too."
            )
        return "\n".join([*lines, self.message]).strip()

    def _check(self) -> None:
        form = self.equation.form
        shapes = {(s.network.fields, len(s.network.centre)) for s in self.surrogates}
        if (
            shapes != {(form.unknown_fields, len(form.coordinates))}
            or {name: len(ends) for name, ends in self.domain.items()}
            != dict.fromkeys(form.axis_names, 2)
            or len(self.breaks) != len(self.surrogates) - 1
            or not self.errors
        ):
            raise ValueError("its parts do not fit together")

    def _fields(self, coordinates: Mapping[str, Any]) -> dict[str, Any]:
        form, notation = self.equation.form, self.equation.notation
        if set(coordinates) != set(self.domain):
            raise InputError(f"Give each coordinate by name: {', '.join(self.domain)}.")
        try:
            axes = np.broadcast_arrays(
                *(np.asarray(coordinates[n], float) for n in form.axis_names)
            )
        except (TypeError, ValueError) as error:
            raise InputError(f"The coordinates must be numbers that broadcast: {error}") from None
        points = np.stack(
            [self._inside(*pair).ravel() for pair in zip(form.axis_names, axes, strict=True)], 1
        )
        owners = np.searchsorted(self.breaks, points[:, form.time_axis or 0])
        symbols = [form.value(name).symbol for name in form.unknown_fields]
        real = np.empty((len(symbols), len(points)))
        for owner in np.unique(owners):
            own = owners == owner
            real[:, own] = self.surrogates[owner].evaluate(form, symbols, points[own])
        parts = dict(zip(form.unknown_fields, real.reshape(len(real), *axes[0].shape), strict=True))
        return {
            name: sum(
                unit * parts[n] for unit, n in zip((1, 1j), notation.real_names(name), strict=False)
            )
            for name in self.equation.fields
            if name not in self.equation.given
        }

    def _inside(self, name: str, values: np.ndarray) -> np.ndarray:
        low, high = self.domain[name]
        inside = abs(values - (low + high) / 2) <= (0.5 + SLACK) * (high - low)
        if name in self.periodic and np.isfinite(values).all():
            return np.where(inside, values, low + (values - low) % (high - low))
        if not inside.all():
            raise InputError(
                f"The solution holds for {name} from {low:.6g} to {high:.6g}, not at "
                f"{values[~inside][0]:.6g}. Solve on a larger domain."
            )
        return values


_PLAIN: dict[str, Any] = {
    "domain": dict[str, list[float]],
    "periodic": list[str],
    "status": str,
    "message": str,
    "errors": dict[str, float],
    "breaks": list[float],
    "details": dict[str, Any],
}
"""The attributes that are stored as they are, with their types."""


def _stored(surrogate: Surrogate) -> dict[str, Any]:
    weights, correction = surrogate.weights, surrogate.correction
    step = correction.step if correction else 0 * weights
    return vars(surrogate.network) | {"weights": weights.tolist(), "correction": step.tolist()}


def _surrogate(stored: Mapping[str, Any]) -> Surrogate:
    scales = (np.array(restore(list[float], stored[name], name)) for name in _SCALES)
    depth, width = (restore(int, stored[name], name) for name in ("depth", "width"))
    Training(depth=depth, width=width, activation=stored["activation"])
    centre, length, offset, amplitude = scales
    network = Network(
        tuple(stored["fields"]),
        centre,
        length,
        offset,
        amplitude,
        depth,
        width,
        stored["activation"],
    )
    weights = np.array(
        [restore(list[float], stored[key], key) for key in ("weights", "correction")], float
    )
    sizes = weights.shape[1], len(length), len(offset), len(amplitude)
    if sizes != (network.size, len(centre), len(network.fields), len(network.fields)):
        raise ValueError("a network has the wrong number of weights")
    own, step = torch.as_tensor(weights)
    return Surrogate(network, own).corrected(step)
