"""What a source holds, whatever its format: named arrays, whose axes may have names too."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Number
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from eqdisc.data import limits
from eqdisc.data.names import axis_kind, likeness
from eqdisc.data.stored import Stored
from eqdisc.errors import DataError
from eqdisc.text import listed

NUMERIC = "biufc"
"""The kinds of NumPy type that hold numbers."""

_INDEXED = re.compile(r"(.+)\[([-\d\s:,]+)\]")


@dataclass(frozen=True, eq=False)
class Variable:
    """One array, without its axes of length one."""

    name: str
    data: Stored
    dims: tuple[str | None, ...]
    """The name of each axis, where the source gives one."""
    aliases: tuple[str, ...] = ()
    is_axis: bool = False
    """Whether it is known to hold a coordinate."""
    unit: str = ""
    fault: str = ""
    """Why it cannot be used, to be said only if it is asked for."""
    sigma: Variable | None = None
    origin: str = ""
    """Its name in the file, if it has been read and renamed before."""

    @classmethod
    def of(
        cls, name: str, data: Any, dims: Sequence[str | None] | None = None, **details: Any
    ) -> Variable:
        whole = cls(name, Stored.of(data), tuple(dims or [None] * data.ndim), **details)
        return whole.part(tuple(0 if length == 1 else slice(None) for length in data.shape))

    def part(self, index: Sequence[int | slice]) -> Variable:
        kept = itertools.zip_longest(self.dims, index, fillvalue=slice(None))
        dims: Any = tuple(dim for dim, part in kept if isinstance(part, slice))
        return replace(self, data=self.data[tuple(index)], dims=dims)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    @property
    def ndim(self) -> int:
        return self.data.ndim

    @property
    def labels(self) -> tuple[str, ...]:
        """The names that it answers to, the handiest first."""
        in_group = re.fullmatch(r"[\w./ -]+/([^\W\d]\w*)", self.name)
        return (*self.aliases, *(in_group.groups() if in_group else ()), self.name)

    @property
    def kind(self) -> str | None:
        """The usual coordinate that it is named after, if any."""
        return next(filter(None, map(axis_kind, self.labels)), None)

    @property
    def is_scale(self) -> bool:
        """Whether the source declares it as the coordinate of an axis."""
        return self.is_axis and self.ndim == 1 and self.dims[0] in self.labels

    def in_group(self, group: str) -> Variable:
        """The same variable, kept apart from its namesakes in other sheets or files."""
        dims = tuple(dim and f"{group}/{dim}" for dim in self.dims)
        aliases = (*self.labels, f"{group}/{self.dims[0]}") if self.is_scale else self.labels
        return replace(self, name=f"{group}/{self.name}", dims=dims, aliases=aliases)

    def usable(self) -> Variable:
        if self.fault:
            raise DataError(self.fault)
        return self

    def load(self) -> np.ndarray:
        limits.check(self.data.size, limits.POINTS, f"values in {self.name}", "Thin the data.")
        return np.asarray(self.usable().data)

    def places(self, field: Variable) -> list[tuple[int, ...]]:
        """Each way in which its axes can lie along those of `field`."""

        def suits(place: Sequence[int]) -> bool:
            return all(
                length == field.shape[at]
                and (None in (dim, field.dims[at]) or dim == field.dims[at])
                for length, dim, at in zip(self.shape, self.dims, place, strict=True)
            )

        if self.ndim == field.ndim and suits(range(self.ndim)):
            return [tuple(range(self.ndim))]
        return list(filter(suits, itertools.permutations(range(field.ndim), self.ndim)))

    def __str__(self) -> str:
        return f"{self.name} {self.shape}".replace(",)", ")") if self.ndim else self.name


@dataclass(frozen=True)
class Contents:
    """The variables of one source."""

    source: str
    variables: tuple[Variable, ...]
    columns: bool = False
    """Whether the variables are the columns of a table."""
    hidden: tuple[str, ...] = ()
    """Fields that are already known to be unmeasured."""
    note: str = ""
    """Another way to read the source, to be said with its inventory."""

    def __post_init__(self) -> None:
        limits.check(len(self.variables), limits.VARIABLES, "variables", "Save those you need.")
        for variable in self.variables:
            limits.check(variable.ndim, limits.AXES, f"axes in {variable.name}", "Reshape it.")

    @property
    def inventory(self) -> str:
        """A sentence that lists the variables, for messages."""
        if self.columns:
            return f"Its columns are {listed((v.name for v in self.variables), 20)}."
        return f"It holds {listed(sorted(self.variables, key=lambda v: -v.ndim), 20)}.{self.note}"

    def find(self, text: str, near: Variable | None = None) -> Variable:
        """The variable that an option names: `usol`, `run1/u`, or a part such as `U[:,:,0]`."""
        found = [v for v in self.variables if v.name == text]
        found = found or best(text, self.variables, near=near)
        if len(found) > 1:
            raise DataError(f"{text!r} could be {listed(found)}. Give the full name.")
        if found:
            return found[0]
        indexed = _INDEXED.fullmatch(text)
        if not indexed:
            raise DataError(f"There is no variable {text!r}. {self.inventory}")
        whole = self.find(indexed[1], near)
        try:
            part = whole.part([_index(item) for item in indexed[2].split(",")])
        except (IndexError, TypeError, ValueError):
            raise DataError(f"{text} is not a part of {whole}. Indices start at 0.") from None
        return Variable.of(text, part.data, part.dims, unit=part.unit, fault=part.fault)


def _index(text: str) -> int | slice:
    if ":" not in text:
        return int(text)
    return slice(*(int(end) if end.strip() else None for end in text.split(":")))


def best(
    name: str, variables: Iterable[Variable], *, axis: bool = False, near: Variable | None = None
) -> list[Variable]:
    """The variables that match a name best. Of equals, those in the group nearest to `near` win."""

    def score(variable: Variable) -> tuple[int, int, int, bool]:
        match = likeness(name, variable.labels, axis=axis)
        if not (match and near):
            return match, 0, 0, False
        shared = sum(
            group in PurePosixPath(near.name).parents
            for group in PurePosixPath(variable.name).parents
        )
        return match, int(bool(variable.places(near))), shared, variable.is_scale

    scores = {variable: score(variable) for variable in variables}
    top = max(scores.values(), default=(0,))
    return [variable for variable, value in scores.items() if value == top and value[0]]


def arrays(source: str, named: Iterable[Variable]) -> Contents:
    """Contents from loose arrays, with those that `meshgrid` made marked as coordinates."""
    variables = [replace(v, is_axis=True) if _is_mesh(v) else v for v in named if v.data.size]
    if not variables:
        raise DataError("It holds no numbers.")
    return Contents(source, tuple(variables))


def _is_mesh(variable: Variable) -> bool:
    if variable.is_axis or variable.ndim < 2 or not variable.kind:
        return False
    corner = variable.data[(slice(0, 8),) * variable.ndim]
    return compact(np.asarray(corner)).squeeze().ndim == 1


def compact(values: np.ndarray) -> np.ndarray:
    """An array cut to length one along each axis on which it does not change."""
    for dim in range(values.ndim):
        first = values.take([0], axis=dim)
        if (values == first).all():
            values = first
    return values


def flatten(name: str, item: Any) -> Iterator[Variable]:
    """The arrays in structs, records and cells. Cells of one shape make one array."""
    if isinstance(item, np.ndarray) and item.dtype.names:
        item = {key: item[key] for key in item.dtype.names}
        if [key[0] for key in item] == ["r", "i"] and set(item) <= {"r", "i", "real", "imag"}:
            real, imaginary = item.values()
            item = real + 1j * imaginary
    if isinstance(item, np.ndarray) and item.dtype.hasobject:
        item = item.tolist()
    if isinstance(item, Mapping):
        for key, part in item.items():
            yield from flatten(f"{name}/{key}", part)
    elif isinstance(item, list) and not all(isinstance(part, Number) for part in item):
        cells = [v for at, part in enumerate(item, 1) for v in flatten(f"{name}/{at}", part)]
        plain = [v.name for v in cells] == [f"{name}/{at + 1}" for at in range(len(item))]
        if plain and len({v.shape for v in cells}) == 1:
            yield Variable.of(name, np.stack([np.asarray(v.data) for v in cells]))
        else:
            yield from cells
    else:
        values = (item * 1.0).filled(np.nan) if hasattr(item, "filled") else np.asarray(item)
        if values.dtype.kind in "mM":
            values, unit = seconds(values)
            yield Variable.of(name, values, unit=unit)
        elif values.dtype.kind in NUMERIC:
            yield Variable.of(name, values)


def seconds(times: np.ndarray) -> tuple[np.ndarray, str]:
    """Durations in seconds, or dates in seconds since the earliest; and that unit."""
    if times.dtype.kind == "m":
        return np.asarray(times / np.timedelta64(1, "s")), "s"
    start = times[times == times].min() if (times == times).any() else times.flat[0]
    elapsed = np.asarray(times - start)
    elapsed = elapsed.astype("m8[us]") if elapsed.dtype.kind == "O" else elapsed
    return seconds(elapsed)[0], f"s since {start}"
