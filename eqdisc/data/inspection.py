"""What a file holds, in words, and options with which to start on it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from eqdisc.data.names import axis_kind, span
from eqdisc.data.observations import Observations
from eqdisc.data.variables import Contents, Variable
from eqdisc.text import printable

_SHOWN = 40
_SUMMARISED_VALUES = 2**22
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*")


def inventory(contents: Contents) -> list[str]:
    """A line for each variable: its name, shape and range."""
    variables = sorted(contents.variables, key=lambda variable: -variable.ndim)
    rows = [(printable(v.name), _shape(v, contents), _summary(v)) for v in variables[:_SHOWN]]
    names, shapes = (max(len(row[at]) for row in rows) for at in (0, 1))
    lines = [f"{contents.source} holds"]
    lines += [f"  {name:{names}}  {shape:{shapes}}  {summary}" for name, shape, summary in rows]
    if len(variables) > _SHOWN:
        lines.append(f"  and {len(variables) - _SHOWN} more")
    return [printable(line).rstrip() for line in lines]


def _shape(variable: Variable, contents: Contents) -> str:
    if contents.columns:
        return f"{variable.data.size} rows"
    pairs = zip(variable.dims, variable.shape, strict=True)
    sizes = (f"{dim.rpartition('/')[2]}: {length}" if dim else str(length) for dim, length in pairs)
    return f"({', '.join(sizes)})" if variable.ndim else "scalar"


def _summary(variable: Variable) -> str:
    if variable.fault:
        return variable.fault
    if variable.data.size > _SUMMARISED_VALUES:
        return f"{variable.data.dtype} {variable.unit}"
    values = np.asarray(variable.data)
    known = values[np.isfinite(values)].real
    if not known.size:
        return "all missing"
    ends = span(float(known.min()), float(known.max()))
    missing = f", {values.size - known.size} missing" if known.size < values.size else ""
    return f"{ends} {variable.unit}".strip() + missing + ", complex" * (values.dtype.kind == "c")


def starting_point(observations: Observations, given: Mapping[str, Any]) -> list[str]:
    """Options that fit a diffusion equation to the first field, beyond those `given` to `read`."""
    experiment = observations.experiments[0]
    options, field = [], next(iter(experiment.fields))
    if field not in given.get("fields", ()):
        if len(experiment.fields) > 1 or not _NAME.fullmatch(field):
            options += ["--field", f"u={experiment.origins[field]}"]
        field = "u"
    names = []
    for at, own in enumerate(experiment.coordinates, 1):
        name = own if own in given.get("axes", ()) else axis_kind(own) or own
        if not _NAME.fullmatch(name):
            name = "pqrsvwmn"[at - 1]
            options += ["--axis", f"{name}={experiment.origins[own]}"]
        names.append(name)
    if not set(names) <= set("txyz"):
        options += ["--coords", ",".join(names)]
    first, *others = sorted(names, key=lambda name: name != "t")
    diffusion = " + ".join(f"{field}_{name}{name}" for name in others)
    right = f"({diffusion})" if len(others) > 1 else diffusion or field
    left = f"{field}_t" if first == "t" else f"{field}_{first}{first}"
    return [*options, "--equation", f"{left} = a*{right}"]
