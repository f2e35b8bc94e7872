"""Matching a library to data, so that both have the same real fields on the same coordinates."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from eqdisc.data.complexes import split_complex
from eqdisc.data.names import usual_names
from eqdisc.data.observations import Observations
from eqdisc.data.reading import read
from eqdisc.data.request import Wanted
from eqdisc.errors import InputError
from eqdisc.symbolic.catalogue import as_library
from eqdisc.symbolic.equation import names_of
from eqdisc.symbolic.generic import generic_library
from eqdisc.symbolic.jets import jets_in
from eqdisc.symbolic.library import Library


def prepare(
    data: Any,
    library: Any,
    *,
    fix: Mapping[Any, Any] | None = None,
    coords: str | Sequence[str] | None = None,
    time: str | None = None,
    real: str | Sequence[str] = (),
    degree: int | None = None,
    order: int | None = None,
    **reading: Any,
) -> tuple[Library, Observations]:
    """Declare a library and read its data. The options are those of `identify`."""
    size = {name: n for name, n in (("degree", degree), ("order", order)) if n is not None}
    if isinstance(library, str) and library.lower() == "generic":
        if real:
            raise InputError("real goes with an equation in text, not with the generic library.")
        data = read(data, **reading)
        library, reading = _generic(data, reading, names_of(coords), time or "t", size), {}
    elif size:
        raise InputError(f"{' and '.join(size)} can be set for the generic library only.")
    named = list(reading.get("fields") or ())
    family = as_library(library, coords=coords, time=time, fields=named, real=real)
    if family.from_text and set(named) & set(names_of(family.coefficients)):
        family = family.replace(fields=[*family.fields, *named])

    inputs = _inputs(family)
    observations = read(data, wanted=_wanted(family, inputs, names_of(fix)), **reading)
    family = family.for_axes(axes := observations.experiments[0].coordinates)
    if axes != names_of(family.coordinates):
        observations = read(observations, wanted=_wanted(family, inputs))
    hidden = {name for experiment in observations for name in experiment.hidden}
    if measured := [name for name in inputs if name not in hidden]:
        family = family.replace(given=[*family.given, *measured])
    if unreal := _complex(observations) - set(family.complex_fields):
        family = family.replace(complex=[*family.complex_fields, *sorted(unreal)])
    return family.fix(fix) if fix else family, split_complex(observations, family.complex_fields)


def _generic(
    data: Observations,
    reading: Mapping[str, Any],
    coords: Sequence[str],
    time: str,
    size: Mapping[str, int],
) -> Library:
    """The generic library of some data, in the usual names where the user gave no others."""
    first = data.experiments[0]
    return generic_library(
        list(first.fields) if reading.get("fields") or len(first.fields) > 1 else ["u"],
        coords or usual_names(first.coordinates, [time, *(reading.get("axes") or ())]),
        time,
        complex=bool(_complex(data)),
        **size,
    )


def _inputs(library: Library) -> list[str]:
    """The fields that have no equation of their own, beyond those declared as given.

    The equations go to the fields with the most derivatives in time, then in all, then to those
    that most equations hold. Fields that tie for the last equation all count as governed.
    """
    form = library.form

    def claim(name: str) -> tuple[int, int, int]:
        parts = library.notation.real_names(name)
        held = [[jet.orders for jet in jets_in(r) if jet.field in parts] for r in form.residuals]
        orders = [order for equation in held for order in equation]
        in_time = [] if form.time_axis is None else [order[form.time_axis] for order in orders]
        return max(in_time, default=0), max(map(sum, orders), default=0), sum(map(bool, held))

    claims = {name: claim(name) for name in library.fields if name not in library.given}
    weakest = sorted(claims.values(), reverse=True)[: len(library.expressions)][-1]
    return [name for name in claims if claims[name] < weakest]


def _wanted(library: Library, inputs: Sequence[str], fixed: Iterable[str] = ()) -> Wanted:
    needed = names_of(library.coordinates)
    widest = names_of(library.for_axes(["x", "y", "z"]).coordinates)
    guessed = names_of(library.coefficients) if library.from_text else ()
    return Wanted(
        tuple(library.fields),
        needed,
        time=library.time.name if library.time else "t",
        optional_coordinates=tuple(axis for axis in widest if axis not in needed),
        given=(*library.given, *inputs),
        coefficients=tuple(name for name in guessed if name not in fixed),
    )


def _complex(observations: Observations) -> set[str]:
    fields = (item for experiment in observations for item in experiment.fields.items())
    return {name for name, field in fields if field.values.dtype.kind == "c"}
