"""The variables of one source become one Experiment."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from eqdisc.data import limits
from eqdisc.data.grids import arrange, distinct_values, from_points, select, settle
from eqdisc.data.matching import choose_fields, unclaimed
from eqdisc.data.names import listed
from eqdisc.data.observations import Experiment, Grid, Samples
from eqdisc.data.placing import Coordinate, Place, Placer, spread
from eqdisc.data.request import Request, check_names
from eqdisc.data.stored import Stored
from eqdisc.data.variables import Contents, Variable, best
from eqdisc.errors import DataError

_WITH_AXES = re.compile(r"(.+)\(([\w\s,]+)\)")


def assemble(contents: Contents, request: Request) -> Experiment:
    """Match the variables to fields and coordinates. Nothing large is read yet."""
    request, stated = _stated_axes(contents, request)
    contents = _widened(contents, request)
    chosen = choose_fields(contents, request)
    check_names(request.sigma, list(chosen), "--sigma", "the measured fields")
    given = request.wanted.given if request.wanted else ()
    errors = {n: None if n in given and n not in request.sigma else _sigma(contents, request, n, v)
              for n, v in chosen.items()}  # fmt: skip
    taken = [*chosen.values(), *filter(None, errors.values())]
    main = next(iter(chosen.values())).usable()
    shared = Placer(contents, request, main, taken).coordinates()
    fields = {}
    for name, variable in chosen.items():
        host, coordinates = main, shared
        partial = variable.ndim < main.ndim and (name in given or not request.wanted)
        if variable is not main and not (partial and variable.places(main)):
            host = variable
            coordinates = Placer(contents, request, variable, taken).coordinates(list(shared))
        values = _along(variable, host, coordinates, stated.get(name))
        error = errors[name]
        sigma = None if error is None else _along(error, host, coordinates, None)
        fields[name] = arrange(coordinates, values, sigma)
    origins = {name: v.name for name, v in chosen.items()}
    units = {name: v.unit for name, v in chosen.items()} | {n: c.unit for n, c in shared.items()}
    hidden = [*contents.hidden, *(name for name, text in request.fields.items() if not text)]
    return Experiment(
        tuple(shared),
        fields,
        contents.source,
        origins | {name: coordinate.origin for name, coordinate in shared.items()},
        {name: unit for name, unit in units.items() if unit},
        tuple(dict.fromkeys(name for name in hidden if name not in fields)),
    )


def _stated_axes(contents: Contents, request: Request) -> tuple[Request, dict[str, list[str]]]:
    """Take the axes off options such as `V=potential(x)`."""
    fields, stated = dict(request.fields), {}
    for name, text in request.fields.items():
        match = text and not best(text, contents.variables) and _WITH_AXES.fullmatch(text)
        if match:
            fields[name], stated[name] = match[1].strip(), match[2].replace(",", " ").split()
    return replace(request, fields=fields), stated


def _widened(contents: Contents, request: Request) -> Contents:
    """Join a table's columns into one field where they are sensors, or a bare matrix."""
    if not contents.columns:
        return contents
    free, _ = unclaimed(contents, replace(request, fields={}))
    texts = [text for text in request.fields.values() if text]
    names = [*texts, *(request.wanted.all_fields if request.wanted else ())]
    numbered = all(v.name.isdecimal() for v in contents.variables)
    by_values = any(not isinstance(axis, str | None) for axis in request.axes.values())
    by_names = any(isinstance(axis, str) for axis in request.axes.values())
    is_wide = by_values or (numbered and not by_names) or any("table" in text for text in texts)
    if not is_wide or len(free) < 2 or any(best(name, free) for name in names):
        return contents
    matrix = np.stack([v.load() for v in free], axis=1)
    table = Variable.of("table", matrix, ("row", "column"))
    return Contents(contents.source, (table, *(v for v in contents.variables if v not in free)))


def _sigma(contents: Contents, request: Request, name: str, field: Variable) -> Variable | None:
    option = request.sigma.get(name, request.sigma.get(""))
    if option is None:
        return field.sigma
    if isinstance(option, str):
        return contents.find(option, field)
    return Variable.of(f"sigma {option:g}", np.array(option))


def _along(
    variable: Variable,
    field: Variable,
    coordinates: Mapping[str, Coordinate],
    stated: Sequence[str] | None,
) -> Stored:
    """A variable with the shape of `field`, repeated along the axes that it lacks."""
    if variable.usable() is field:
        return field.data
    places: list[Place] = variable.places(field)
    if stated:
        place = tuple(
            at for name in stated if name in coordinates for at in coordinates[name].place
        )
        places = [place] if place in places else []
    if not places:
        raise DataError(f"{variable} does not lie along the axes of {field}.")
    if len(places) > 1:
        name_of = {coordinate.place[0]: name for name, coordinate in coordinates.items()}
        choices = (f"'{variable.name}({','.join(name_of[at] for at in p)})'" for p in places)
        raise DataError(
            f"{variable} could lie along several axes of {field}. "
            f"Name it in --field as one of: {listed(choices)}."
        )
    if variable.ndim == field.ndim:
        return variable.data.transpose(np.argsort(places[0]).tolist())
    values = spread(variable.load(), places[0], field.ndim)
    return Stored.of(np.broadcast_to(values, field.shape))


def stack(parts: Sequence[Experiment], name: str, positions: np.ndarray) -> Experiment:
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
        lists = [_points(part.fields[key]) for part in parts]
        where = np.repeat(positions.astype(float), [samples.size for samples in lists])
        points = np.column_stack([np.concatenate([samples.points for samples in lists]), where])
        values = np.concatenate([samples.values for samples in lists])
        errors = [samples.sigma for samples in lists if samples.sigma is not None]
        sigma = np.concatenate(errors) if len(errors) == len(lists) else None
        fields[key] = from_points(names, points, values, sigma)
    source = listed((part.source for part in parts), 3)
    origins = {**first.origins, name: "the values given, one for each file"}
    return replace(first, coordinates=names, fields=fields, source=source, origins=origins)


def _points(field: Grid | Samples) -> Samples:
    if isinstance(field, Samples):
        return field
    points = np.stack(np.meshgrid(*field.axes, indexing="ij"), axis=-1).reshape(field.size, -1)
    sigma = None if field.sigma is None else np.asarray(field.sigma).ravel()
    return Samples(points, np.asarray(field.values).ravel(), sigma)


def reorder(experiment: Experiment, names: Sequence[str]) -> Experiment:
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


def finish(experiment: Experiment, request: Request) -> Experiment:
    """Cut out the part that was asked for, load it, and refuse data that hold no information."""
    fields = {
        name: settle(select(field, experiment.coordinates, request))
        for name, field in experiment.fields.items()
    }
    counts = {name: distinct_values(field) for name, field in fields.items()}
    empty = [name for name, count in counts.items() if not count]
    if empty and (request.wanted or request.fields or len(empty) == len(fields)):
        raise DataError(f"Every value of {listed(empty)} is missing (NaN). Check the variable.")
    given = request.wanted.given if request.wanted else ()
    own = [name for name in fields if name not in given and name not in empty]
    if own and all(counts[name] == 1 for name in own):
        raise DataError(f"The field {listed(own)} is constant, so it determines no equation.")
    for name, field in fields.items():
        if isinstance(field.sigma, np.ndarray):
            errors = field.sigma[np.isfinite(field.values)]
            if np.iscomplexobj(errors) or not (errors > 0).all():
                raise DataError(f"The sigma of {name} must be above 0 wherever {name} has a value.")
    return replace(experiment, fields={n: f for n, f in fields.items() if n not in empty})
