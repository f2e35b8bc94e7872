"""`read`: files and arrays in, Observations out."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from eqdisc.data.experiments import assemble, finish, reorder, stack
from eqdisc.data.formats import open_file
from eqdisc.data.labelled import from_datasets, from_experiment
from eqdisc.data.names import listed, usual_order
from eqdisc.data.observations import Experiment, Observations
from eqdisc.data.request import Request, Wanted, make_request
from eqdisc.data.variables import Contents, Variable, arrays, best
from eqdisc.errors import DataError

__all__ = ["Wanted", "contents_of", "read"]


def read(
    source: Any,
    *,
    fields: Mapping[str, Any] | None = None,
    axes: Mapping[str, Any] | None = None,
    dims: str | Sequence[str] | None = None,
    sigma: Mapping[str, str | float] | str | float | None = None,
    window: Mapping[str, Any] | None = None,
    stride: Mapping[str, int] | int | None = None,
    wanted: Wanted | None = None,
) -> Observations:
    """Read measurements. Options are needed only where the data are ambiguous.

    Args:
        source: A path, an xarray object, a DataFrame, an array, a dict of arrays, or Observations.
            A list of these is several experiments, unless its files complete each other.
        fields: The variable that holds each field, as in `{"u": "usol"}`. None marks a field that
            was never measured.
        axes: For each coordinate, its variable or file (`"tt"`), its first and last value
            (`(0, 1)` or `"0:1"`), or a list of its values. These may be one for each source.
        dims: The order of the axes, as in `"x,t"`, where the data leave it open.
        sigma: The standard deviation of the measurements: a number or a variable, or those by field.
        window: The closed range to keep of some coordinates, as in `{"t": (0, 5)}`.
        stride: Keep every n-th point of a grid, along every axis or by coordinate.
        wanted: The names that an equation needs. The result then has exactly those.
    """
    request = make_request(wanted, fields, axes, dims, sigma, window, stride)
    items = [
        part
        for item in (source if isinstance(source, list | tuple) else [source])
        for part in (item if isinstance(item, Observations) else [item])
    ]
    if not items:
        raise DataError("No data were given.")
    sources = _gather(items, request)
    experiments = []
    for experiment in _stacked(sources, request) or map(_assembler(request), sources, items):
        with _about(experiment.source):
            experiments.append(finish(experiment, request))
    if wanted and len({experiment.coordinates for experiment in experiments}) > 1:
        each = (f"{e.source} has {','.join(e.coordinates)}" for e in experiments)
        raise DataError(f"Experiments must share their coordinates, but {listed(each)}.")
    return Observations(tuple(experiments))


@contextmanager
def _about(source: str) -> Iterator[None]:
    """Say which source an error is about."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{source}: {error}" if source else str(error)) from None


def contents_of(item: Any) -> Contents:
    """The variables of one source."""
    if isinstance(item, str | os.PathLike):
        with _about(os.fspath(item)):
            return open_file(Path(item).expanduser())
    if isinstance(item, Experiment):
        return from_experiment(item)
    kind = type(item).__name__
    with _about(kind):
        if hasattr(item, "coords"):
            dataset = item if hasattr(item, "data_vars") else item.to_dataset(name=item.name or "u")
            return from_datasets(kind, {"": dataset})
        if hasattr(item, "iloc"):
            from eqdisc.data.tables import from_frame

            return from_frame(kind, item)
        if isinstance(item, np.ndarray | Mapping):
            from eqdisc.data.formats import flatten

            named = item if isinstance(item, Mapping) else {"u": item}
            return arrays(kind, (v for name in named for v in flatten(str(name), named[name])))
    raise DataError(
        f"Cannot read a {kind}. Give a path, an xarray object, a DataFrame or a dict of arrays."
    )


def _gather(items: Sequence[Any], request: Request) -> list[Contents]:
    """The contents of each experiment. Files that hold only a part of one are put together."""
    sources = [contents_of(item) for item in items]
    options = [*request.fields.values(), *request.axes.values(), *request.sigma.values()]
    for text in dict.fromkeys(option for option in options if isinstance(option, str)):
        known = any(s.source == text or best(text, s.variables) for s in sources)
        if not known and os.path.isfile(text):
            sources.append(contents_of(text))
    singles = [s for s in sources if len(s.variables) == 1 and Path(s.source).suffix]
    if len(sources) == 1 or not singles:
        return sources
    prefix = os.path.commonprefix([Path(s.source).stem for s in singles]).rpartition("_")[0]
    lone = {s.source: _lone(s, prefix) for s in singles}
    names = [o for o in options if isinstance(o, str)]
    names += request.wanted.all_fields if request.wanted else []
    named = [v for name in names for v in best(name, lone.values())]
    whole = [s for s in sources if s.source not in lone]
    stacking = any(np.shape(axis) == (len(items),) for axis in request.axes.values())
    parts = [v for v in lone.values() if v in named or (v.ndim < 2 and (v.kind or not stacking))]
    if len(set(map(str, parts))) < len(parts):
        return sources
    whole += [
        replace(s, variables=(lone[s.source],)) for s in singles if lone[s.source] not in parts
    ]
    if len(whole) > 1 and request.wanted and len(request.wanted.all_fields) > 1 and not named:
        whole, parts = [], [*(v for s in whole for v in s.variables), *parts]
    whole = whole or [Contents(listed((s.source for s in sources), 3), ())]
    return [replace(s, variables=(*s.variables, *parts)) for s in whole]


def _lone(contents: Contents, prefix: str) -> Variable:
    """The one variable of a file, which answers to the file's name too: `run_x.npy` is x."""
    path, variable = Path(contents.source), contents.variables[0]
    short = path.stem.removeprefix(prefix).lstrip("_")
    aliases = (*variable.aliases, short, path.stem, path.name, contents.source)
    dims = (None,) * variable.ndim if contents.columns else variable.dims
    return replace(variable, aliases=aliases, dims=dims)


def _assembler(request: Request) -> Any:
    def one(contents: Contents, item: Any) -> Experiment:
        with _about(contents.source):
            experiment = assemble(contents, request)
        if isinstance(item, Experiment):
            origins = {
                name: item.origins.get(origin, item.origins.get(origin.rpartition("/")[2], name))
                for name, origin in experiment.origins.items()
            }
            return replace(experiment, origins=origins)
        return experiment

    return one


def _stacked(sources: Sequence[Contents], request: Request) -> list[Experiment]:
    """One experiment, if an axis has a value for each source and the sources lack that axis."""
    count = len(sources)
    name = next((n for n, axis in request.axes.items() if np.shape(axis) == (count,)), None)
    if name is None or count < 2:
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
    parts = [_assembler(inner)(contents, None) for contents in sources]
    joined = stack(parts, name, np.asarray(request.axes[name]))
    order = wanted.all_coordinates if wanted else usual_order(joined.coordinates)
    return [reorder(joined, [key for key in order if key in joined.coordinates])]
