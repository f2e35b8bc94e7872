"""Sources are opened, and put together where several files make one experiment."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from eqdisc.data.formats import open_file
from eqdisc.data.labelled import from_datasets, from_experiment
from eqdisc.data.observations import Experiment
from eqdisc.data.request import Request
from eqdisc.data.variables import Contents, Variable, arrays, best, flatten
from eqdisc.errors import DataError
from eqdisc.text import listed


@contextmanager
def about(source: str) -> Iterator[None]:
    """Say which source an error is about."""
    try:
        yield
    except DataError as error:
        raise type(error)(f"{source}: {error}" if source else str(error)) from None


def contents_of(item: Any) -> Contents:
    """The variables of one source."""
    if isinstance(item, str | os.PathLike):
        with about(os.fspath(item)):
            return open_file(Path(os.path.expanduser(item)))
    if isinstance(item, Experiment):
        return from_experiment(item)
    kind = type(item).__name__
    with about(kind):
        # By package name, so that neither library is imported for the other's sake.
        packages = {parent.__module__.partition(".")[0] for parent in type(item).__mro__}
        if "xarray" in packages and hasattr(item, "coords"):
            dataset: Any = (
                item if isinstance(item, Mapping) else item.to_dataset(name=item.name or "u")
            )
            return from_datasets(kind, {"": dataset})
        if "pandas" in packages and hasattr(item, "iloc"):
            from eqdisc.data.tables import from_frame

            return from_frame(kind, item)
        if isinstance(item, np.ndarray | Mapping):
            named = item if isinstance(item, Mapping) else {"array": item}
            return arrays(kind, (v for name in named for v in flatten(str(name), named[name])))
    raise DataError(
        f"Cannot read a {kind}. Give a path, an xarray object, a DataFrame or a dict of arrays."
    )


def gather(items: Sequence[Any], request: Request) -> list[Contents]:
    """The contents of each experiment, with those of the files that options name."""
    sources = [contents_of(item) for item in items]
    extras = [
        contents_of(text)
        for text in request.names
        if os.path.isfile(text)
        and not any(source.source == text or best(text, source.variables) for source in sources)
    ]
    if len(sources) + len(extras) == 1:
        return sources
    paths = [Path(source.source) for source in sources if _is_lone(source)]
    if len({path.name for path in paths}) == len(paths):
        return _joined(_completed([*sources, *extras], request, len(sources)), request)
    folders = dict.fromkeys(Path(source.source).parent for source in sources)
    groups = ([s for s in sources if Path(s.source).parent == folder] for folder in folders)
    return [whole for group in groups for whole in _completed([*group, *extras], request, 1)]


def _is_lone(contents: Contents) -> bool:
    return len(contents.variables) == 1 and os.path.isfile(contents.source)


def _completed(sources: Sequence[Contents], request: Request, count: int) -> list[Contents]:
    """Add to each source the one-array files that hold a coordinate or a named field."""
    stems = [Path(source.source).stem for source in sources if _is_lone(source)]
    if not stems:
        return list(sources)
    shared = len(os.path.commonpath([stem.replace("_", "/").lstrip("/") for stem in stems]))
    lone = {s.source: _lone(s, shared) for s in sources if _is_lone(s)}
    names = [*request.names, *(request.wanted.all_fields if request.wanted else ())]
    matches = (best(name, lone.values()) for name in names)
    named = [found[0] for found in matches if len(found) == 1]
    snapshots = request.across(count)
    parts = [v for v in lone.values() if v in named or (v.ndim < 2 and (v.kind or not snapshots))]
    if len(lone) == len(sources) and not request.wanted and not request.fields and not snapshots:
        short = [v for v in lone.values() if v.aliases[0].isalpha()]
        parts = list(dict.fromkeys([*parts, *short]))  # u.npy and v.npy, but not run1 and run2.
    wholes = [s for s in sources if lone.get(s.source) not in parts]
    wholes = wholes or [Contents(listed((source.source for source in sources), 3), ())]
    return [replace(whole, variables=(*whole.variables, *parts)) for whole in wholes]


def _lone(contents: Contents, shared: int) -> Variable:
    """The one variable of a file, which answers to the file's name: run_x.npy is x."""
    path, variable = Path(contents.source), contents.variables[0]
    short = path.stem[shared:].lstrip("_") or path.stem
    aliases = (short, path.stem, path.name, contents.source, *variable.labels)
    if contents.columns:
        return replace(variable, name=path.stem, aliases=aliases, dims=(None,) * variable.ndim)
    return replace(variable, aliases=aliases)


def _joined(sources: list[Contents], request: Request) -> list[Contents]:
    """Sources that each hold some of the fields, and no field twice, are one experiment."""
    wanted = request.wanted.all_fields if request.wanted else list(request.fields)
    names = [request.fields.get(name) or name for name in wanted]
    held = [{name for name in names if best(name, source.variables)} for source in sources]
    if len(sources) < 2 or not all(held) or sum(map(len, held)) > len(set().union(*held)):
        return sources
    variables = (v.in_group(Path(s.source).name) for s in sources for v in s.variables)
    return [Contents(listed((source.source for source in sources), 3), tuple(variables))]
