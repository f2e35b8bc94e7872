"""The periodic grid, its Fourier modes, and the times of the frames."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import scipy.fft

from eqdisc.errors import EquationError, InputError
from eqdisc.symbolic.catalogue import as_library
from eqdisc.symbolic.equation import Equation, Name, name_of, names_of, require
from eqdisc.symbolic.form import Form

MAX_POINTS = 2**24
"""In one frame."""
MAX_VALUES = 2**29
"""In all frames together: 4 GiB."""

ByAxis = Mapping[Name, Any] | None
Span = tuple[float, float, int]
"""An axis: its low end, its high end and its number of points."""


@dataclass(frozen=True)
class Box:
    """Evenly spaced points on a periodic box, without the right end of each axis."""

    names: tuple[str, ...]
    spans: tuple[Span, ...]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(count for _, _, count in self.spans)

    @cached_property
    def modes(self) -> tuple[int, ...]:
        """The shape of a spectrum."""
        return (*self.shape[:-1], self.shape[-1] // 2 + 1)

    @cached_property
    def axes(self) -> dict[str, np.ndarray]:
        spans = zip(self.names, self.spans, strict=True)
        return {name: np.linspace(*span, endpoint=False) for name, span in spans}

    @cached_property
    def mesh(self) -> tuple[np.ndarray, ...]:
        """The coordinates, shaped to broadcast over the grid."""
        return np.ix_(*self.axes.values())

    @cached_property
    def wavenumbers(self) -> tuple[np.ndarray, ...]:
        """Along each axis, shaped to broadcast over a spectrum."""
        return np.ix_(
            *(
                2 * np.pi * np.fft.fftfreq(count, (high - low) / count)[:kept]
                for (low, high, count), kept in zip(self.spans, self.modes, strict=True)
            )
        )

    @cached_property
    def fineness(self) -> tuple[np.ndarray, ...]:
        """Each wavenumber's size as a share of the largest along its axis."""
        return tuple(abs(k) / abs(k).max() for k in self.wavenumbers)

    @cached_property
    def nyquist(self) -> tuple[np.ndarray, ...]:
        """Along each axis, the mode that alternates in sign from point to point."""
        return tuple(
            (share == 1) & (count % 2 == 0)
            for share, count in zip(self.fineness, self.shape, strict=True)
        )

    def derivative(self, orders: Sequence[int]) -> np.ndarray:
        """The symbol of a derivative. Odd ones vanish on the alternating mode, a pure cosine."""
        symbol = np.ones((1,) * len(orders), complex)
        for k, alternating, order in zip(self.wavenumbers, self.nyquist, orders, strict=True):
            if order:
                symbol = symbol * 1j**order * np.where(alternating & bool(order % 2), 0, k**order)
        return symbol

    def forward(self, values: Any) -> np.ndarray:
        """The spectrum of anything that broadcasts over the grid."""
        if np.shape(values) != self.shape:
            values = np.broadcast_to(values, self.shape)
        return _across(np.fft.fft, np.fft.rfft(values))

    def inverse(self, spectrum: np.ndarray) -> np.ndarray:
        own = spectrum if spectrum.ndim == 1 else spectrum.astype(complex)
        return np.fft.irfft(_across(np.fft.ifft, own), self.shape[-1])

    def shifted(self, spectrum: np.ndarray, offsets: Sequence[float]) -> np.ndarray:
        """The values of a field that has been moved along its first axes."""
        for k, alternating, offset in zip(self.wavenumbers, self.nyquist, offsets, strict=False):
            spectrum = spectrum * np.where(
                alternating, np.cos(k * offset), np.exp(-1j * k * offset)
            )
        return self.inverse(spectrum)


class Padded:
    """A box's modes on half as many points again, where a product of two fields has no aliases.

    The modes added along the last axis hold zeros, so the other axes' transforms skip them.
    """

    def __init__(self, box: Box) -> None:
        spans = [(a, b, scipy.fft.next_fast_len(3 * n // 2, real=True)) for a, b, n in box.spans]
        self._coarse, self._fine = box, Box(box.names, tuple(spans))
        self.mesh = self._fine.mesh
        self._ratio = math.prod(self._fine.shape) / math.prod(box.shape)
        *both_signs, self._kept = ((n + 1) // 2 for n in box.shape)
        sides = [(slice(n), slice(-1, -n, -1)) for n in both_signs]
        self._blocks = list(product(*sides, [slice(self._kept)]))
        """The modes that both boxes have, but for the alternating ones."""

    def forward(self, values: Any) -> np.ndarray:
        if np.shape(values) != self._fine.shape:
            values = np.broadcast_to(values, self._fine.shape)
        fine = _across(np.fft.fft, np.fft.rfft(values)[..., : self._kept])
        return self._carried(fine, self._coarse, 1 / self._ratio)

    def inverse(self, spectrum: np.ndarray) -> np.ndarray:
        fine = self._carried(spectrum, self._fine, self._ratio)
        _across(np.fft.ifft, fine[..., : self._kept])
        return np.fft.irfft(fine, self._fine.shape[-1])

    def _carried(self, spectrum: np.ndarray, box: Box, factor: float) -> np.ndarray:
        carried = np.zeros(box.modes, complex)
        for block in self._blocks:
            np.multiply(spectrum[block], factor, out=carried[block])
        return carried


def _across(transform: Callable[..., np.ndarray], array: np.ndarray) -> np.ndarray:
    """Transform every axis but the last, in place: fresh memory costs as much as a transform."""
    for axis in range(array.ndim - 1):
        transform(array, axis=axis, out=array)
    return array


def equation_on(source: Any, domain: ByAxis, points: ByAxis, given: ByAxis = None) -> Equation:
    """The equation. In text, `lap` runs over the axes that the grid names."""
    if isinstance(source, Equation):
        return source
    axes = [name for by in (domain, points) if isinstance(by, Mapping) for name in names_of(by)]
    return as_library(source, given=given or (), known_term=False).for_axes(axes)


def space_names(form: Form) -> tuple[str, ...]:
    """The space coordinates of an equation that can be stepped in time."""
    if form.time_axis is None:
        raise EquationError(
            "The equation has no time. Name it t, or give --time (time= in Python)."
        )
    if not 1 <= len(form.space_axes) <= 3:
        raise EquationError(
            f"The solver needs 1 to 3 space coordinates, and the equation has "
            f"{len(form.space_axes)}. Declare them with --coords (coords= in Python)."
        )
    check_known(form)
    return tuple(form.axis_names[axis] for axis in form.space_axes)


def check_known(form: Form) -> None:
    if form.coefficients:
        raise EquationError(
            f"Give a value to {', '.join(form.coefficient_names)}: with --model or --fix, or in "
            "Python with library.model(NAME) or .subs({NAME: VALUE})."
        )


def time_name(form: Form) -> str:
    assert form.time_axis is not None
    return form.axis_names[form.time_axis]


def layout(
    form: Form, domain: ByAxis, points: ByAxis, default: Sequence[Span] = ()
) -> tuple[np.ndarray, Box]:
    """The times and the box. What is left out is the ZK paper's, or in space `default`."""
    space = space_names(form)
    names = (time_name(form), *space)
    thin = 2 if len(space) == 3 else 1
    across = [(-10, 10, 100 // thin)] * (len(space) - 1)
    spans = [(0, 5, 101), *(default or [(-20, 20, 200 // thin), *across])]
    ends, counts = by_name(domain, names, "domain"), by_name(points, names, "points")
    period, *sides = (
        (*interval(name, ends.get(name, span[:2])), point_count(name, counts.get(name, span[2])))
        for name, span in zip(names, spans, strict=True)
    )
    box = Box(space, tuple(sides))
    size = math.prod(box.shape)
    if size > MAX_POINTS or size * period[2] * len(form.fields) > MAX_VALUES:
        raise InputError(
            f"The grid is too large: the limits are {MAX_POINTS:,} points in space and "
            f"{MAX_VALUES:,} values in all. Ask for fewer points."
        )
    return np.linspace(*period), box


def by_name(given: ByAxis, names: Sequence[str], what: str) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"Give {what} as a dict by coordinate ({', '.join(names)}).")
    return {require(name_of(k), names, "coordinate"): v for k, v in (given or {}).items()}


def interval(name: str, ends: Any) -> tuple[float, float]:
    try:
        low, high = map(float, ends)
    except (TypeError, ValueError):
        low = high = math.nan
    if not 0 < high - low < math.inf:
        raise InputError(f"The domain of {name} must be two numbers, low then high, not {ends!r}.")
    return low, high


def point_count(name: str, count: Any) -> int:
    if not isinstance(count, numbers.Integral) or int(count) < 2:
        raise InputError(f"The points along {name} must be a whole number from 2, not {count!r}.")
    return int(count)
