"""Sources whose axes have names: xarray objects, and experiments that were read before."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from eqdisc.data.observations import Experiment, Grid
from eqdisc.data.stored import Stored
from eqdisc.data.variables import NUMERIC, Contents, Variable, arrays, seconds

if TYPE_CHECKING:
    import xarray as xr


def from_datasets(source: str, groups: Mapping[str, xr.Dataset]) -> Contents:
    """The variables of xarray Datasets, by the path of their group."""
    return arrays(source, (v for path, group in groups.items() for v in _variables(path, group)))


def _variables(path: str, dataset: xr.Dataset) -> Iterator[Variable]:
    everything = dataset.variables
    bounds = {v.attrs.get("bounds") or v.encoding.get("bounds") for v in everything.values()}
    for name, variable in everything.items():
        data: Any = variable
        unit = str(variable.attrs.get("units", ""))
        if variable.dtype.kind in ("mMO" if name in dataset.coords else "mM"):
            data, unit = _times(variable)
        if name in bounds or data.dtype.kind not in NUMERIC:
            continue
        chunks = variable.encoding.get("chunksizes") or variable.encoding.get("chunks")
        chunks = [sizes[0] for sizes in variable.chunks] if variable.chunks else chunks
        yield Variable.of(
            f"{path}/{name}".strip("/"),
            Stored.of(data, chunks if chunks and len(chunks) == data.ndim else None),
            [str(dim) for dim in variable.dims],
            is_axis=name in dataset.coords,
            unit=unit,
        )


def _times(variable: xr.Variable) -> tuple[np.ndarray, str]:
    """Dates as numbers: in the units of the file that they came from, else in seconds."""
    from xarray.conventions import encode_cf_variable

    values = variable.values
    if values.dtype.kind == "O" and not (values.size and hasattr(values.flat[0], "calendar")):
        return values, ""
    if "units" in variable.encoding:
        encoded = encode_cf_variable(variable)
        return encoded.values, encoded.attrs["units"]
    return seconds(values)


def from_experiment(experiment: Experiment) -> Contents:
    """An experiment's fields, each with coordinates of its own."""

    def details(name: str) -> dict[str, Any]:
        """Each answers to its name in the file too, unless another now has that name."""
        origin = experiment.origins.get(name, name)
        taken = origin in (*experiment.fields, *experiment.coordinates)
        aliases = (name,) if taken else (name, origin)
        return {"aliases": aliases, "origin": origin, "unit": experiment.units.get(name, "")}

    variables = []
    for name, field in experiment.fields.items():
        on_grid = isinstance(field, Grid)
        dims = [f"{name}/{c}" for c in experiment.coordinates] if on_grid else [name]
        columns = field.axes if isinstance(field, Grid) else field.points.T
        for at, axis in enumerate(experiment.coordinates):
            values, along = np.asarray(columns[at]), [dims[at if on_grid else 0]]
            variables.append(
                Variable.of(f"{name}/{axis}", values, along, is_axis=True, **details(axis))
            )
        sigma = None if field.sigma is None else Variable.of("sigma", field.sigma, dims)
        variables.append(Variable.of(name, field.values, dims, sigma=sigma, **details(name)))
    return Contents(experiment.source, tuple(variables), hidden=experiment.hidden)
