"""`read`: files and arrays in, Observations out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from eqdisc.data.experiments import assemble, finish
from eqdisc.data.matching import presumed_constant
from eqdisc.data.names import likeness
from eqdisc.data.observations import Experiment, Observations
from eqdisc.data.request import Wanted, make_request
from eqdisc.data.sources import about, gather
from eqdisc.data.stacking import stacked
from eqdisc.errors import DataError
from eqdisc.text import listed

READING = ("fields", "axes", "dims", "sigma", "missing", "window", "stride")
"""The options of `read` that a user may pass on through other functions."""


def read(
    source: Any,
    *,
    fields: Mapping[str, Any] | None = None,
    axes: Mapping[str, Any] | None = None,
    dims: str | Sequence[str] | None = None,
    sigma: Mapping[str, str | float] | str | float | None = None,
    missing: str | float | None = None,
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
        sigma: The measurements' standard deviation: a number or a variable, or those by field.
        missing: What marks a missing value besides NaN: a number such as -999, a variable that is
            nonzero there, or `"~valid"` for a variable that is zero there.
        window: The closed range to keep of some coordinates, as in `{"t": (0, 5)}`.
        stride: Keep every n-th point of a grid, along every axis or by coordinate.
        wanted: The names that an equation needs. The result then has exactly those.
    """
    request = make_request(wanted, fields, axes, dims, sigma, missing, window, stride)
    items = [
        part
        for item in (source if isinstance(source, list | tuple) else [source])
        for part in (item if isinstance(item, Observations) else [item])
    ]
    if not items:
        raise DataError("No data were given.")
    sources = gather(items, request)
    experiments = []
    for experiment in stacked(sources, request) or [assemble(s, request) for s in sources]:
        with about(experiment.source):
            experiments.append(finish(experiment, request))
    if wanted and len({experiment.coordinates for experiment in experiments}) > 1:
        each = (f"{e.source} has {','.join(e.coordinates)}" for e in experiments)
        raise DataError(f"Experiments must share their coordinates, but {listed(each)}.")
    if wanted:
        _refuse_stray_fields(experiments, wanted)
    return Observations(tuple(experiments))


def _refuse_stray_fields(experiments: Sequence[Experiment], wanted: Wanted) -> None:
    """Beside u.nc, a file that holds only f is no second run of u if the equation has an f."""
    for field in wanted.fields:
        origins = [e.origins[field] for e in experiments if field in e.fields]
        if likeness(field, origins):
            for name, origin in product(wanted.coefficients, origins):
                if likeness(name, [origin]) and not likeness(field, [origin]):
                    raise presumed_constant(name, origin)
