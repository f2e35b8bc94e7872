"""Which variables are the fields. Options win, then names, then a single leftover that fits."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from eqdisc.data.names import DOUBTFUL, likeness, listed
from eqdisc.data.request import OptionsNeeded, Request, Wanted
from eqdisc.data.variables import Contents, Variable, best
from eqdisc.errors import DataError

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
        found = [] if name in chosen else best(name, free)
        if len(found) > 1:
            raise OptionsNeeded(several(f"field {name}", "--field", name, found))
        if found:
            chosen[name] = found[0]
            free.remove(found[0])
    missing = [name for name in names if name not in chosen]
    if missing:
        chosen[missing[0]] = _leftover(contents, wanted, missing, free, axes, chosen)
    return {name: chosen[name] for name in names}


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
        for variable in best(name, (v for v in free if fields.isdisjoint(v.labels)), axis=True):
            doubtful = likeness(name, variable.labels, axis=True) == DOUBTFUL
            others = [v for v in free if v.ndim >= variable.ndim and not (v.kind or v.is_axis)]
            if not doubtful or (others and variable.ndim < 2):
                axes.append(variable)
    return [v for v in free if v not in axes and not v.is_axis], axes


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


def _leftover(
    contents: Contents,
    wanted: Wanted,
    missing: Sequence[str],
    free: Sequence[Variable],
    axes: Sequence[Variable],
    chosen: dict[str, Variable],
) -> Variable:
    name = missing[0]
    main = max(chosen.values(), key=lambda v: v.ndim, default=None)
    if main is None:
        pool = _fullest(free, axes)
    else:
        least = 1 if name in wanted.given else main.ndim
        pool = [v for v in free if v.ndim >= least and (v.places(main) or main.places(v))]
        pool = [v for v in pool if not v.kind]
    pool = [v for v in pool if not v.kind] or pool
    pool = [v for v in pool if 0 not in getattr(v.data.base, "strides", ())] or pool
    if len(pool) == len(missing) == 1:
        return pool[0]
    if len(pool) >= len(missing):
        raise OptionsNeeded(several(f"field {name}", "--field", name, pool))
    hide = f", or --hidden {name} if it was never measured" if len(wanted.fields) > 1 else ""
    raise DataError(
        f"No variable is the field {name}. {contents.inventory} Add --field {name}=NAME{hide}."
    )


def _all_fields(
    contents: Contents, free: Sequence[Variable], axes: Sequence[Variable]
) -> dict[str, Variable]:
    """With no equation to go by: the largest arrays, and the smaller ones that lie along them."""
    sound = [v for v in free if not v.fault]
    fullest = _fullest(sound or free, axes)
    if not fullest:
        raise OptionsNeeded(
            f"No variable looks like a field. {contents.inventory} Add --field u=NAME."
        )
    main = max(fullest, key=lambda v: v.data.size)
    covered = {at for axis in [*axes, *contents.variables] if axis.is_axis or axis in axes
               for place in axis.places(main) for at in place}  # fmt: skip

    def lies_along(variable: Variable) -> bool:
        places = variable.places(main)
        if variable.ndim == main.ndim:
            return bool(places) or (variable in fullest and None not in variable.dims)
        return variable.ndim > 0 and len(places) == 1 and covered.issuperset(places[0])

    fields = [main, *(v for v in sound if v is not main and lies_along(v))]
    short = [v.labels[0] for v in fields]
    return {v.labels[0] if short.count(v.labels[0]) == 1 else v.name: v for v in fields}
