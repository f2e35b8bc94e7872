"""Sources that were each taken at one value of a coordinate become one Experiment."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from eqdisc.data import limits
from eqdisc.data.experiments import assemble
from eqdisc.data.grids import from_points
from eqdisc.data.names import usual_order
from eqdisc.data.observations import Experiment, Grid, Samples, points_of
from eqdisc.data.request import Request
from eqdisc.data.variables import Contents
from eqdisc.errors import DataError
from eqdisc.text import listed


def stacked(sources: Sequence[Contents], request: Request) -> list[Experiment]:
    """One experiment, if an axis has a value for each source and the sources lack that axis."""
    name = request.across(len(sources))
    if name is None:
        return []
    with suppress(DataError):
        assemble(sources[0], request)
        return []
    wanted = request.wanted
    inner = replace(
        request,
        axes={key: axis for key, axis in request.axes.items() if key != name},
        dims=tuple(dim for dim in request.dims if dim != name),
        wanted=wanted
        and replace(
            wanted,
            coordinates=[key for key in wanted.coordinates if key != name],
            optional_coordinates=[key for key in wanted.optional_coordinates if key != name],
        ),
    )
    joined = _stack([assemble(s, inner) for s in sources], name, np.asarray(request.axes[name]))
    order = wanted.all_coordinates if wanted else usual_order(joined.coordinates)
    return [_reorder(joined, [key for key in order if key in joined.coordinates])]


def _stack(parts: Sequence[Experiment], name: str, positions: np.ndarray) -> Experiment:
    """One experiment from sources that were each taken at one value of the coordinate `name`."""
    first = parts[0]
    for part in parts:
        if (part.coordinates, set(part.fields), part.units) != (
            first.coordinates, set(first.fields), first.units
        ):  # fmt: skip
            raise DataError(
                f"{part.source} and {first.source} differ in their variables or units, so they "
                f"cannot be joined along {name}. Choose the same ones with --field and --axis."
            )
    names, fields = (*first.coordinates, name), {}
    for key in first.fields:
        size = sum(part.fields[key].size for part in parts)
        limits.check(size, limits.POINTS, "values to join", "Save them as one HDF5 file.")
        own = [part.fields[key] for part in parts]
        where = np.repeat(positions.astype(float), [field.size for field in own])
        points = np.column_stack([np.concatenate([points_of(field) for field in own]), where])
        values = np.concatenate([np.ravel(field.values) for field in own])
        errors = [np.ravel(field.sigma) for field in own if field.sigma is not None]
        sigma = np.concatenate(errors) if len(errors) == len(own) else None
        fields[key] = from_points(names, points, values, sigma)
    pairs = zip(parts, positions, strict=True)
    source = listed((f"{part.source} at {name} = {position:g}" for part, position in pairs), 20)
    origins = {**first.origins, name: "the values given"}
    return replace(first, coordinates=names, fields=fields, source=source, origins=origins)


def _reorder(experiment: Experiment, names: Sequence[str]) -> Experiment:
    """The same experiment with its coordinates in another order."""
    order = [experiment.coordinates.index(name) for name in names]
    fields: dict[str, Grid | Samples] = {}
    for name, field in experiment.fields.items():
        if isinstance(field, Samples):
            fields[name] = replace(field, points=field.points[:, order])
        else:
            arrays = (a.transpose(order) for a in (field.values, field.sigma) if a is not None)
            fields[name] = Grid(tuple(field.axes[at] for at in order), *arrays)
    return replace(experiment, coordinates=tuple(names), fields=fields)
