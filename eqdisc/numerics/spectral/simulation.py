"""`simulate`: an equation and an initial state in, a Dataset out."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from eqdisc.errors import InputError
from eqdisc.numerics.spectral.box import ByAxis, equation_on, layout, time_name
from eqdisc.numerics.spectral.checks import Resolution, check_growth
from eqdisc.numerics.spectral.constraints import admissible, check_constraints
from eqdisc.numerics.spectral.initial import closed_form, given_formulas, initial_state, sampled
from eqdisc.numerics.spectral.stepping import Stepper
from eqdisc.numerics.spectral.system import System
from eqdisc.progress import with_bar


def simulate(
    equation: Any,
    initial: Any,
    domain: ByAxis = None,
    points: ByAxis = None,
    *,
    given: Mapping[Any, Any] | None = None,
    tolerance: float | None = None,
    progress: bool = False,
) -> xr.Dataset:
    """Solve an equation on a periodic box in 1 to 3 dimensions.

    Args:
        equation: An `Equation` with no unknown coefficient, or its text or SymPy expression.
        initial: A formula (SymPy or text), an array, or a named start: see `start`. For a system
            or a second time derivative, a dict such as `{"u": ..., "u_t": ..., "v": ...}`. A time
            derivative that is left out is the formula's own, or zero.
        domain: (low, high) by coordinate. Space leaves out its right end, and time includes it.
            By default time spans (0, 5), the first space axis (-20, 20) and the others (-10, 10).
        points: The number of points by coordinate: by default 101, 200 and 100, with half as many
            along each space axis in three dimensions.
        given: A formula for each of the equation's given fields.
        tolerance: The sum of the time steps' errors, relative to the size of the solution. By
            default 1e-9 in one dimension, where steps are cheap, and otherwise 1e-8.
        progress: Show a progress bar, on a terminal.

    Returns:
        A variable for each field, with time as the first axis. The attributes give the equation,
        the number of `steps`, and the largest share of the solution in the finest modes
        (`unresolved`).
    """
    equation = equation_on(equation, domain, points, given)
    times, box = layout(equation.form, domain, points)
    if tolerance is None:
        tolerance = 1e-9 if len(box.shape) == 1 else 1e-8
    if not (isinstance(tolerance, numbers.Real) and 0 < float(tolerance) < 1):
        raise InputError(f"The tolerance must lie between 0 and 1, not {tolerance!r}.")
    formulas = given_formulas(equation, given)
    system = System(closed_form(equation, formulas), box)
    state = admissible(system, initial_state(equation, system, initial, times[0]), times[0])
    system.absorb_stiffness(state, times[0])
    stepper = Stepper(system, times[0], times[-1] - times[0], tolerance)
    check_growth(stepper.rates, box, times[-1] - times[0])

    resolution = Resolution(box)
    frames = {
        name: np.empty(
            (len(times), *box.shape), complex if name in equation.complex_fields else float
        )
        for name in equation.fields
    }
    for index, time in enumerate(with_bar(times, "Frames", len(times)) if progress else times):
        state = stepper.advance(state, times[max(index - 1, 0)], time)
        check_constraints(system, state, time)
        spectra = {j.field: s for j, s in system.spectra(state, time).items() if not j.order}
        resolution.observe(spectra, time, stepper.size, stepper.levels)
        for name, frame in frames.items():
            if name in formulas:
                frame[index] = sampled(formulas[name], equation, box, time, f"The input {name}")
                continue
            real, *imaginary = (box.inverse(spectra[n]) for n in equation.notation.real_names(name))
            frame[index] = real + 1j * imaginary[0] if imaginary else real
    resolution.conclude()

    axes = {time_name(equation.form): times} | box.axes
    record = {"equation": "; ".join(str(equation).splitlines()), "tolerance": float(tolerance)}
    return xr.Dataset(
        {name: (tuple(axes), values) for name, values in frames.items()},
        axes,
        record | {"steps": stepper.steps, "unresolved": resolution.worst},
    )
