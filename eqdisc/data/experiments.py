"""The variables of one source become one Experiment."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from eqdisc.data import limits
from eqdisc.data.coordinates import Coordinate, Place, spread
from eqdisc.data.grids import arrange, distinct_values, select, settle
from eqdisc.data.matching import choose_fields, masks, refuse_namesakes, unclaimed
from eqdisc.data.observations import Experiment
from eqdisc.data.placing import Placer
from eqdisc.data.request import OptionsNeeded, Request, check_names
from eqdisc.data.sources import about
from eqdisc.data.stored import Reopened, Stored
from eqdisc.data.variables import Contents, Variable, best
from eqdisc.errors import DataError
from eqdisc.text import listed

_WITH_AXES = re.compile(r"(.+)\(([\w\s,]+)\)")


def assemble(contents: Contents, request: Request) -> Experiment:
    """Match the variables to fields and coordinates. Nothing large is read yet."""
    with about(contents.source):
        return _assemble(contents, request)


def _assemble(contents: Contents, request: Request) -> Experiment:
    request, stated = _stated_axes(contents, request)
    contents = _widened(contents, request)
    chosen = choose_fields(contents, request)
    check_names(request.sigma, list(chosen), "--sigma", "the measured fields")
    given = request.wanted.given if request.wanted else ()
    helpers = (v for text in request.helpers for v in best(text, contents.variables))
    taken = [*chosen.values(), *helpers]
    main = next(iter(chosen.values())).usable()
    for name in (
        name for name, v in chosen.items() if not v.ndim and (v is main or name not in given)
    ):
        raise DataError(f"The field {name} is a single number. {contents.inventory}")
    limits.check(main.data.size, limits.STORED_VALUES, f"values in {main}", "Save a part of it.")
    shared = Placer(contents, request, main, taken).coordinates()
    refuse_namesakes(contents, request, main, taken, {c.origin: n for n, c in shared.items()})
    fields = {}
    for name, variable in chosen.items():
        host, coordinates = main, shared
        lacks_axes = variable.ndim < main.ndim and (name in given or not request.wanted)
        if variable is not main and not (lacks_axes and variable.places(main)):
            host = variable
            coordinates = Placer(contents, request, variable, taken).coordinates(list(shared))
        values = _along(variable, host, coordinates, stated.get(name))
        if variable is host:
            values = _masked(contents, request, variable, coordinates)
        option = request.sigma.get(name, None if name in given else request.sigma.get(""))
        error = variable.sigma if option is None else _helper(contents, option, variable)
        sigma = None if error is None else _along(error, host, coordinates)
        fields[name] = arrange(coordinates, values, sigma)
    origins = {name: v.origin or v.name for name, v in chosen.items()}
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
    matrix = np.column_stack([v.load() for v in free])
    table = Variable.of("table", matrix, ("row", "column"))
    others = (v for v in contents.variables if v not in free)
    note = " If each column is a variable, name them by number, as in --axis t=1 --field u=2."
    return Contents(contents.source, (table, *others), note=note * (numbered and not by_names))


def _helper(contents: Contents, option: str | float, field: Variable) -> Variable:
    """The variable that an option names, or the number that it gives."""
    if isinstance(option, str):
        return contents.find(option, field)
    return Variable.of(f"{option:g}", np.array(option))


def _masked(
    contents: Contents, request: Request, field: Variable, coordinates: Mapping[str, Coordinate]
) -> Stored:
    """A field's values, with NaN where `missing` says that there is no measurement."""
    option = request.missing
    if option is None:
        for name in (mask.name for mask in masks(contents, request) if mask.places(field)):
            raise OptionsNeeded(
                f"{name} looks like a mask. Add --missing {name} if it is nonzero where values are "
                f"missing, --missing '~{name}' if it is zero there, or --missing none."
            )
    if isinstance(option, float):
        return field.data.without(field.data.map(partial(np.equal, option)))
    if not option:
        return field.data
    mask = _along(contents.find(option.removeprefix("~"), field), field, coordinates)
    return field.data.without(mask.map(partial(np.equal if option[0] == "~" else np.not_equal, 0)))


def _along(
    variable: Variable,
    field: Variable,
    coordinates: Mapping[str, Coordinate],
    stated: Sequence[str] | None = None,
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
    arguments = (spread(variable.load() * np.float64(1), places[0], field.ndim), field.shape)
    return Stored.of(np.broadcast_to(*arguments), base=Reopened(np.broadcast_to, arguments))


def finish(experiment: Experiment, request: Request) -> Experiment:
    """Cut out the part that was asked for, load it, and refuse data that hold no information."""
    fields = {
        name: settle(select(field, experiment.coordinates, request))
        for name, field in experiment.fields.items()
    }
    counts = {name: distinct_values(field) for name, field in fields.items()}
    empty = [name for name, count in counts.items() if not count]
    if empty:
        raise DataError(
            f"Every value of {listed(empty)} is missing (NaN). Choose other data with --field."
        )
    given = request.wanted.given if request.wanted else ()
    own = [name for name in fields if name not in given]
    if own and all(counts[name] == 1 for name in own):
        raise DataError(f"The field {listed(own)} is constant, so it determines no equation.")
    for name, field in fields.items():
        if isinstance(field.sigma, np.ndarray):
            errors = field.sigma[np.isfinite(field.values)]
            if np.iscomplexobj(errors) or not (errors > 0).all():
                raise DataError(f"The sigma of {name} must be above 0 wherever {name} has a value.")
    return replace(experiment, fields=fields)
