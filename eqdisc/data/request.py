"""What the equation needs from the data, and what the user said about them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from os import PathLike, fspath
from typing import Any

import numpy as np

from eqdisc.errors import DataError
from eqdisc.text import listed


class OptionsNeeded(DataError):
    """The data may be sound, but it takes more options to read them in just one way."""


@dataclass(frozen=True)
class Wanted:
    """The names that an equation needs."""

    fields: Sequence[str]
    coordinates: Sequence[str]
    time: str | None = "t"
    optional_coordinates: Sequence[str] = ()
    """Coordinates to use if the data have them."""
    given: Sequence[str] = ()
    """Measured inputs, which may lack some axes. They need not be listed in `fields` too."""
    coefficients: Sequence[str] = ()
    """Names that are presumed to be constants. Data that hold one as a field are refused."""

    @property
    def all_fields(self) -> list[str]:
        """The fields, with the given ones last."""
        return [*(name for name in self.fields if name not in self.given), *self.given]

    @property
    def all_coordinates(self) -> list[str]:
        return list(dict.fromkeys([*self.coordinates, *self.optional_coordinates]))


@dataclass(frozen=True)
class Span:
    """An evenly spaced axis, by its first and last value."""

    first: float
    last: float


@dataclass(frozen=True)
class Request:
    """The options of `read`, checked and in one form each. None marks what is left out."""

    wanted: Wanted | None = None
    fields: Mapping[str, str | None] = field(default_factory=dict)
    axes: Mapping[str, str | Span | np.ndarray | None] = field(default_factory=dict)
    dims: tuple[str, ...] = ()
    sigma: Mapping[str, str | float] = field(default_factory=dict)
    """By field. Here and in `stride`, the key "" stands for all."""
    missing: str | float | None = None
    """Here None leaves it open, and "" says that only NaN is missing."""
    window: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    stride: Mapping[str, int] = field(default_factory=dict)

    def across(self, count: int) -> str | None:
        """The axis, if any, that was given one value for each of several sources."""
        lists = {name: axis for name, axis in self.axes.items() if isinstance(axis, np.ndarray)}
        return next((n for n, axis in lists.items() if count > 1 and axis.shape == (count,)), None)

    @property
    def helpers(self) -> list[str]:
        """The variables that are named as uncertainties or as the mask."""
        options = [*self.sigma.values(), self.missing]
        return [text.removeprefix("~") for text in options if text and isinstance(text, str)]

    @property
    def names(self) -> list[str]:
        """Every variable that an option names."""
        options = [*self.fields.values(), *self.axes.values(), *self.helpers]
        return list(dict.fromkeys(text for text in options if isinstance(text, str)))


def make_request(
    wanted: Wanted | None,
    fields: Any,
    axes: Any,
    dims: Any,
    sigma: Any,
    missing: Any,
    window: Any,
    stride: Any,
) -> Request:
    """Check the options of `read` against each other and against the equation."""
    order = dims.replace(",", " ").split() if isinstance(dims, str) else dims or ()
    request = Request(
        wanted,
        {name: _variable(value) for name, value in _by_name(fields, "fields").items()},
        {name: _axis(name, value) for name, value in _by_name(axes, "axes").items()},
        tuple(map(str, order)),
        {name: _number_or_name(value) for name, value in _by_name(sigma).items()},
        None if missing is None else _number_or_name(missing),
        {name: _window(name, value) for name, value in _by_name(window, "window").items()},
        {name: _stride(value) for name, value in _by_name(stride).items()},
    )
    if len(set(request.dims)) < len(request.dims):
        raise DataError(f"--dims names an axis twice: {listed(request.dims)}.")
    if wanted:
        check_names(request.fields, wanted.all_fields, "--field", "the equation's fields")
        used = {name: value for name, value in request.axes.items() if value is not None}
        check_names(used, wanted.all_coordinates, "--axis", "the equation's coordinates")
    return request


def check_names(chosen: Mapping[str, Any], known: Sequence[str], option: str, what: str) -> None:
    """Refuse an option that is about something that does not exist."""
    for name in chosen:
        if name and name not in known:
            raise DataError(f"{option} names {name}, but {what} are {listed(known)}.")


def _by_name(option: Any, needs_names: str = "") -> dict[str, Any]:
    if option is None:
        return {}
    if isinstance(option, Mapping):
        return {str(name): value for name, value in option.items()}
    if needs_names:
        raise DataError(f"{needs_names}= takes a dict by name, not {option!r}.")
    return {"": option}


def _variable(value: Any) -> str | None:
    if value is None or (isinstance(value, str) and value.casefold() == "none"):
        return None
    if not isinstance(value, str | PathLike | Integral):
        raise DataError(f"Expected the name of a variable, not a {type(value).__name__}.")
    return fspath(value) if isinstance(value, PathLike) else str(value)


def _axis(name: str, value: Any) -> str | Span | np.ndarray | None:
    if isinstance(value, str) and (":" in value or "," in value):
        try:
            numbers = [float(item) for item in value.split(":" if ":" in value else ",")]
        except ValueError:
            return value
        if ":" in value and len(numbers) != 2:
            raise DataError(f"--axis {name}={value}: a range is FIRST:LAST, with no step.")
        value = tuple(numbers) if ":" in value else numbers
    if value is None or isinstance(value, str | PathLike | Integral):
        return _variable(value)
    try:
        values = np.asarray(value)
        values = values if values.dtype.kind == "f" else values.astype(float)
    except (TypeError, ValueError):
        raise DataError(f"The values of the axis {name} must be numbers.") from None
    if not np.isfinite(values).all():
        raise DataError(f"The values of the axis {name} must be finite.")
    return Span(*values.tolist()) if isinstance(value, tuple) and values.shape == (2,) else values


def _number_or_name(value: Any) -> str | float:
    return float(value) if isinstance(value, Real) else _variable(value) or ""


def _window(name: str, value: Any) -> tuple[float, float]:
    try:
        low, high = value.split(":") if isinstance(value, str) else value
        return (
            -math.inf if low in (None, "") else float(low),
            math.inf if high in (None, "") else float(high),
        )
    except (TypeError, ValueError):
        raise DataError(f"The window of {name} must be LOW:HIGH, not {value!r}.") from None


def _stride(value: Any) -> int:
    if not (str(value).isdecimal() and int(value) > 0):
        raise DataError(f"A stride must be a whole number above 0, not {value!r}.")
    return int(value)
