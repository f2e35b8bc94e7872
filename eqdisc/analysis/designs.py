"""Experiments that could be made, and the data that each would give."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp
import xarray as xr
from sympy.core.function import AppliedUndef

from eqdisc.errors import EqdiscError, InputError
from eqdisc.numerics.spectral.box import ByAxis, layout, time_name
from eqdisc.numerics.spectral.simulation import simulate
from eqdisc.numerics.spectral.solitary import Wave, traveling_wave
from eqdisc.numerics.spectral.starts import start
from eqdisc.symbolic.equation import Equation
from eqdisc.symbolic.library import Library
from eqdisc.symbolic.parser import parse_equations

SPEEDS = (1, 2, -1, 0.5, -2)
"""Those tried for a solitary wave, when none is given."""


@dataclass(frozen=True)
class Design:
    """One run of an experiment.

    Args:
        initial: Its start, as for `simulate`.
        speed: Instead of a start: the solitary wave of this speed.
        duration: How long it lasts, as a multiple of the grid's window, at the same frame rate.
        perturbation: A known term that it adds to the (first) equation, such as "0.1*u".
    """

    initial: Any = None
    speed: float | None = None
    duration: float = 1.0
    perturbation: str | None = None

    def __post_init__(self) -> None:
        if (self.initial is None) == (self.speed is None):
            raise InputError("A Design takes either an initial state or a speed.")
        if not (isinstance(self.duration, int | float) and 0 < self.duration < np.inf):
            raise InputError(f"A duration is a positive multiple, not {self.duration!r}.")


@dataclass(frozen=True)
class Bench:
    """The equation that is taken to be true, and the grid on which it would be measured."""

    library: Library
    values: Mapping[Any, Any]
    domain: ByAxis
    points: ByAxis
    tolerance: float

    def family(self, perturbation: str | None) -> Library:
        """The library, with a known term more."""
        library = self.library
        if not perturbation:
            return library
        axes = {symbol.name: symbol for symbol in library.coordinates}
        text = parse_equations([perturbation], [*axes], time_name(library.form), [*library.fields])
        term = text.expressions[0]
        if unknown := {s.name for s in term.free_symbols | term.atoms(AppliedUndef)} - {
            *axes,
            *library.fields,
        }:
            raise InputError(f"A perturbation is known, so give {min(unknown)} as a number.")
        term = term.xreplace({f: library.fields[f.name] for f in term.atoms(AppliedUndef)})
        term = term.xreplace({symbol: axes[symbol.name] for symbol in term.free_symbols})
        first, *rest = library.expressions
        own = {key: getattr(library, key) for key in ("fixed", "bounds", "start", "time", "given")}
        return Library(
            [first + term, *rest], models=library.models, complex=library.complex_fields, **own
        )

    def run(self, design: Design) -> xr.Dataset:
        """The data of one run, without noise."""
        equation = self.library.subs(self.values)
        times, box = layout(equation.form, self.domain, self.points)
        clock, frames = time_name(equation.form), round((len(times) - 1) * design.duration) + 1
        domain = {name: span[:2] for name, span in zip(box.names, box.spans, strict=True)}
        domain[clock] = times[0], times[0] + np.ptp(times) * design.duration
        grid: Any = domain, dict(zip(box.names, box.shape, strict=True)) | {clock: max(frames, 2)}
        initial = design.initial
        if design.speed is not None:
            wave = traveling_wave(equation, design.speed, *grid)
            if not design.perturbation:
                return wave
            initial = wave.isel({clock: 0}, drop=True)
        perturbed = self.family(design.perturbation).subs(self.values)
        return simulate(perturbed, initial, *grid, tolerance=self.tolerance)

    def usual(self, initial: Any, speed: float | None) -> dict[str, Sequence[Design]]:
        """The plain experiment, and the usual ways to vary it."""
        equation = self.library.subs(self.values)
        if initial is None:
            speed = self._speed(equation, SPEEDS if speed is None else [speed])
            plain, name = Design(speed=speed), f"one wave of speed {speed:.3g}"
            others = dict(self._other_waves(equation, speed))
        else:
            plain, name = Design(initial), "the start as given"
            first = self.run(plain).isel({time_name(equation.form): 0}, drop=True)
            weaker = Design((first + first.mean()) / 2)
            others = {"a second run of half the amplitude": [plain, weaker]}
        changes = {f"known {kind}: + {term}": term for kind, term in self._perturbations(equation)}
        return {
            name: [plain],
            "a window twice as long": [replace(plain, duration=2)],
            **others,
            **{title: [replace(plain, perturbation=term)] for title, term in changes.items()},
        }

    def _speed(self, equation: Equation, speeds: Sequence[float]) -> float:
        box, errors = layout(equation.form, self.domain, self.points)[1], []
        for speed in speeds:
            try:
                Wave(equation.form, speed).checked_spectrum(box)
            except EqdiscError as error:
                errors.append(error)
            else:
                return speed
        raise InputError(f"Give the experiment's start, with --initial (initial=). {errors[0]}")

    def _other_waves(self, equation: Equation, speed: float) -> Iterator[tuple[str, list[Design]]]:
        """A second wave is slower if it can be, and so as a rule wider and as well resolved."""
        try:
            second = self._speed(equation, [speed * factor for factor in (0.5, 0.75, 1.5, 2)])
        except InputError:
            pass
        else:
            low, high, _ = layout(equation.form, self.domain, self.points)[1].spans[0]
            apart = 0.15 * (high - low) * np.sign(speed - second)
            both = start("two-vortices", c1=speed, x1=apart, c2=second, x2=-apart)
            yield f"a second run at speed {second:.3g}", [Design(speed=speed), Design(speed=second)]
            yield f"two waves in one run, speeds {speed:.3g} and {second:.3g}", [Design(both)]
        for percent in (5, 20):
            squeezed = start("oval", s=1 + percent / 100, c=speed)
            yield f"a start squeezed by {percent}%", [Design(squeezed)]

    def _perturbations(self, equation: Equation) -> Iterator[tuple[str, str]]:
        """Damping and shear that each act moderately over the window, where u_t is a plain term."""
        form, field = equation.form, next(iter(equation.fields))
        times, box = layout(form, self.domain, self.points)
        rate = equation.expressions[0].expand().coeff(equation.fields[field].diff(equation.time))
        if not (rate.is_real and rate.is_number and rate and field.isidentifier()):
            return
        yield "damping", f"{float(rate) / 4 / np.ptp(times):.2g}*{field}"
        if len(box.names) > 1:
            (low, high, _), (x, y, *_) = box.spans[1], box.names
            speed = float(rate) * (high - low) / 8 / np.ptp(times)
            waves = sp.nsimplify(2 / (high - low), rational=True) * sp.pi * sp.Symbol(y)
            yield "shear", f"{speed:.2g}*sin({waves})*{field}_{x}"
