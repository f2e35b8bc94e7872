"""Which variables are the fields. Options win, then names, then a single leftover that fits."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence

import numpy as np

from eqdisc.data import limits
from eqdisc.data.names import DOUBTFUL, likeness
from eqdisc.data.request import OptionsNeeded, Request, Wanted
from eqdisc.data.variables import Contents, Variable, best
from eqdisc.errors import DataError
from eqdisc.text import listed

SENSORS = "If the columns are sensors, give their positions, as in --axis x=0,0.5,2."
_MASKS = ("mask", "valid", "missing")


def choose_fields(contents: Contents, request: Request) -> dict[str, Variable]:
    """The variable of each measured field, with one that has every axis first."""
    chosen = {name: contents.find(text) for name, text in request.fields.items() if text}
    free, axes = unclaimed(contents, request, list(chosen.values()))
    if request.wanted is None:
        chosen = chosen or _all_fields(contents, free, axes)
        return dict(sorted(chosen.items(), key=lambda item: -item[1].ndim))
    wanted = request.wanted
    hidden = [*contents.hidden, *(name for name, text in request.fields.items() if not text)]
    names = [name for name in wanted.all_fields if name in chosen or name not in hidden]
    if not names:
        raise DataError("Every field is marked as unmeasured. At least one must be in the data.")
    for name in sorted(names, key=lambda name: not any(name in v.labels for v in free)):
        arrays = (v for v in free if v.ndim or name in wanted.given)
        found = [] if name in chosen else best(name, arrays)
        if len(found) > 1:
            raise OptionsNeeded(several(f"field {name}", "--field", name, found))
        if found:
            chosen[name] = found[0]
            free.remove(found[0])
    missing = [name for name in names if name not in chosen]
    if missing:
        chosen[missing[0]] = _leftover(contents, wanted, missing, free, axes, chosen)
    return {name: chosen[name] for name in names}


def refuse_namesakes(
    contents: Contents,
    request: Request,
    main: Variable,
    taken: Sequence[Variable],
    axes: Mapping[str, str],
) -> None:
    """Stop if a presumed coefficient is the name of a coordinate, or of an unused field.

    `axes` gives the equation's name for each variable that was read as a coordinate.
    """
    spare = [v for v in contents.variables if v not in taken and (v.origin or v.name) not in axes]
    spare = [v for v in spare if v.ndim and not (v.is_axis or v.fault) and _goes_with(v, main)]
    for name in request.wanted.coefficients if request.wanted else ():
        if name in axes:
            raise OptionsNeeded(
                f"The equation takes {name} for an unknown constant, but in the data it is the "
                f"coordinate {axes[name]}. Write {axes[name]} for it, or give the constant "
                "another name."
            )
        if found := [v for v in best(name, spare) if _varies(v)]:
            raise presumed_constant(name, found[0].name)


def presumed_constant(name: str, variable: str) -> OptionsNeeded:
    return OptionsNeeded(
        f"The equation takes {name} for an unknown constant, but the data hold a field {variable}. "
        f"Add --field {shlex.quote(f'{name}={variable}')} to use that field, or give the constant "
        "another name."
    )


def _varies(variable: Variable) -> bool:
    """A table may repeat a parameter on every row. What is too large to check is no such column."""
    if variable.data.size > limits.LOADED_VALUES:
        return True
    values = np.asarray(variable.data)
    known = values[np.isfinite(values)]
    return bool((known != known[:1]).any())


def several(what: str, option: str, name: str, candidates: Sequence[Variable]) -> str:
    """The message for an ambiguous name, with the options that settle it."""
    choices = listed(f"{option} {shlex.quote(f'{name}={v.name}')}" for v in candidates)
    return f"Several variables could be the {what}. Add one of: {choices}."


def unclaimed(
    contents: Contents, request: Request, taken: Sequence[Variable] = ()
) -> tuple[list[Variable], list[Variable]]:
    """The variables that could be fields, and those that options or names make coordinates."""
    wanted = request.wanted
    texts = [text for text in request.axes.values() if isinstance(text, str)]
    axes = [v for text in texts for v in best(text, contents.variables) or [contents.find(text)]]
    helpers = [v for text in request.helpers for v in best(text, contents.variables)]
    taken = [*taken, *axes, *helpers, *masks(contents, request)]
    free = [v for v in contents.variables if v not in taken]
    fields = set(wanted.all_fields if wanted else ())
    usual = dict.fromkeys([*(v.kind for v in free if v.kind), *request.dims])
    for name in wanted.all_coordinates if wanted else usual:
        if isinstance(request.axes.get(name), str):
            continue
        named = best(name, (v for v in free if fields.isdisjoint(v.labels)), axis=True)
        axes += [v for v in named if v.is_axis or not _may_be_field(v, name, free)]
    return [v for v in free if v not in axes and not v.is_axis], axes


def _may_be_field(variable: Variable, axis: str, free: Sequence[Variable]) -> bool:
    """Whether the namesake of an axis may be the field instead: a T, or a whole array called y."""
    alone = not any(v.ndim >= variable.ndim and not (v.kind or v.is_axis) for v in free)
    doubtful = likeness(axis, variable.labels, axis=True) == DOUBTFUL
    return (alone or doubtful) if variable.ndim > 1 else (alone and doubtful)


def masks(contents: Contents, request: Request) -> list[Variable]:
    """The variables whose names say that they mark which values count."""
    fields = [*request.fields.values(), *(request.wanted.all_fields if request.wanted else ())]
    named = (v for name in _MASKS if name not in fields for v in best(name, contents.variables))
    return [variable for variable in named if variable.ndim]


def _fullest(free: Sequence[Variable], axes: Sequence[Variable]) -> list[Variable]:
    """The variables with the most axes; of those, the ones that the most coordinates fit."""
    scores = {
        v: (v.ndim, len({axis.kind or axis.name for axis in axes if axis.ndim and axis.places(v)}))
        for v in free
        if v.ndim
    }
    top = max(scores.values(), default=None)
    return [variable for variable, score in scores.items() if score == top]


def _mostly_numbers(column: Variable) -> bool:
    return bool(np.isfinite(np.asarray(column.data)).mean() > 0.5)


def _goes_with(variable: Variable, main: Variable) -> bool:
    """Whether it lies along the main field's axes, or has as many named ones of its own."""
    return bool(variable.places(main)) or (variable.ndim == main.ndim and all(variable.dims))


def _leftover(
    contents: Contents,
    wanted: Wanted,
    missing: Sequence[str],
    free: Sequence[Variable],
    axes: Sequence[Variable],
    chosen: dict[str, Variable],
) -> Variable:
    name = missing[0]
    own = (variable for key, variable in chosen.items() if key not in wanted.given)
    main = max(own, key=lambda v: v.ndim, default=None)
    if main is None:
        pool = _fullest(free, axes)
    else:
        least = 1 if name in wanted.given else main.ndim
        pool = [v for v in free if v.ndim >= least and not v.kind and _goes_with(v, main)]
    pool = [v for v in pool if not v.kind] or pool
    # A field that an earlier reading repeated along some axes has strides of zero.
    pool = [v for v in pool if 0 not in getattr(v.data.base, "strides", ())] or pool
    if len(pool) == len(missing) == 1:
        return pool[0]
    if len(pool) >= len(missing):
        wide = contents.columns and len(axes) < len(wanted.coordinates)
        raise OptionsNeeded(several(f"field {name}", "--field", name, pool) + f" {SENSORS}" * wide)
    hide = f", or --hidden {name} if it was never measured" if len(wanted.fields) > 1 else ""
    raise DataError(
        f"No variable is the field {name}. {contents.inventory} Add --field {name}=NAME{hide}."
    )


def _all_fields(
    contents: Contents, free: Sequence[Variable], axes: Sequence[Variable]
) -> dict[str, Variable]:
    """With no equation to go by: the largest arrays, and the smaller ones that lie along them."""
    # A column of remarks is no field. A column of numbers with a bad cell is one, and is refused.
    sound = [v for v in free if not v.fault or not contents.columns or _mostly_numbers(v)]
    fullest = _fullest(sound or free, axes)
    if not fullest:
        raise OptionsNeeded(
            f"No variable looks like a field. {contents.inventory} Add --field u=NAME."
        )
    main = max(fullest, key=lambda v: v.data.size)
    known = [*axes, *(v for v in contents.variables if v.is_axis)]
    covered = {at for axis in known for place in axis.places(main) for at in place}

    def lies_along(variable: Variable) -> bool:
        if variable.ndim == main.ndim:
            return _goes_with(variable, main)
        places = variable.places(main)
        return variable.ndim > 0 and len(places) == 1 and covered.issuperset(places[0])

    fields = [main, *(v for v in sound if v is not main and lies_along(v))]
    short = [v.labels[0] for v in fields]
    return {v.labels[0] if short.count(v.labels[0]) == 1 else v.name: v for v in fields}
