"""`solve`: an equation and its conditions in, a `Solution` out."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import torch

from eqdisc import __version__
from eqdisc.errors import InputError
from eqdisc.pinn.conserved import chosen_laws
from eqdisc.pinn.forward.marching import March, is_loose
from eqdisc.pinn.forward.problem import Problem, pose
from eqdisc.pinn.forward.solution import Solution
from eqdisc.pinn.options import Training
from eqdisc.pinn.progress import progress_bar

PRECISION, TOLERANCE = 1e-6, 1e-3
"""By default: the error aimed at, and the largest that counts as converged."""
DEPTH = 6
LOST = 0.05
"""Beyond this an estimate, which rests on linearising, says only that the error is large."""
MOST_WINDOWS = 256


def solve(
    equation: Any,
    domain: Mapping[Any, Any],
    boundary: Any = None,
    initial: Any = None,
    *,
    given: Mapping[Any, Any] | None = None,
    windows: int | None = None,
    seed: int = 0,
    **options: Any,
) -> Solution:
    """Solve an equation on a box with a physics-informed neural network.

    A value below is a number, a formula (SymPy or text), a function whose arguments are named
    after coordinates, or an xarray DataArray. For a system, give a dict of values by field.

    Args:
        equation: An `Equation` with no unknown coefficient, or its text or SymPy expression.
        domain: (low, high) by coordinate. The box is closed.
        boundary: The field's value on all side faces; "periodic"; a dict by quantity, such as
            `{"u_n": 0}` for the outward derivative; or a dict of these by face, such as
            `{"x-": 1, "x+": {"u_x": 0}, "y": "periodic"}`, in which None leaves a face free.
        initial: The value at the first time, a named start, or a dict such as
            `{"u": ..., "u_t": ...}`. By default it is `boundary`'s. A time derivative that is
            left out is that of the value, which is zero if it does not depend on time.
        given: A value for each of the equation's given fields.
        windows: The number of equal spans of time, each with a network of its own. By default
            time is split only if one network cannot follow the solution.
        seed: The same seed gives the same answer.
        **options: Those of `Training`. `samples` is the number of points on the faces.
            `precision` is the error at which to stop, and then also the largest that counts as
            converged; by default these are 1e-6 and 1e-3.

    Returns:
        A callable `Solution`, with a `status` and an estimated `error`. A warning is issued
        unless it has converged.
    """
    _check(windows, seed, options)
    options = {name: value for name, value in options.items() if value is not None}
    training = replace(Training(precision=PRECISION, depth=DEPTH), **options)
    problem = pose(equation, domain, boundary, initial, given)
    if (windows or 1) > 1 and problem.initial is None:
        raise InputError("Windows split time, and the equation has no time derivative.")
    if training.conserve and problem.given:
        raise InputError("conserve needs an equation with no given field. Write it as a formula.")
    laws = chosen_laws(problem.equation, training.conserve)
    with progress_bar() as report, torch.no_grad():
        march = March(problem, training, options.get("precision", TOLERANCE), laws, seed, report)
        interrupted = False
        try:
            march.run(windows)
        except KeyboardInterrupt:
            march.salvage()
            if not march.done:
                raise
            interrupted = True
        solution = _solution(problem, march, interrupted, seed)
    if solution.message:
        warnings.warn(solution.message, stacklevel=2)
    return solution


def _check(windows: int | None, seed: int, options: Mapping[str, Any]) -> None:
    known = [name for name in Training.names() if name != "monitor"]
    if unknown := sorted(options.keys() - known):
        raise InputError(f"Unknown option {unknown[0]!r}. The options are {', '.join(known)}.")
    if not (isinstance(seed, Integral) and seed >= 0):
        raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}.")
    if windows is not None and not (isinstance(windows, Integral) and 1 <= windows <= MOST_WINDOWS):
        raise InputError(
            f"windows must be a whole number from 1 to {MOST_WINDOWS}, not {windows!r}."
        )


def _solution(problem: Problem, march: March, interrupted: bool, seed: int) -> Solution:
    form, windows = problem.form, [done.window for done in march.done]
    box = np.array([problem.box[0], windows[-1].problem.box[1]])
    time = form.time_axis or 0
    shares = [np.ptp(window.problem.box[:, time]) for window in windows]

    def mean_square(sizes: list[Any]) -> np.ndarray:
        return np.average(np.square(sizes), axis=0, weights=shares)

    wrong = mean_square([done.errors for done in march.done])
    whole = mean_square([np.sqrt(np.mean(window.best.values**2, axis=1)) for window in windows])
    whole = np.maximum(whole, 1e-6 * mean_square([window.least_spreads for window in windows]))
    errors = {}
    for name in problem.equation.fields:
        if (own := np.isin(form.unknown_fields, problem.equation.notation.real_names(name))).any():
            errors[name] = float(np.sqrt(wrong[own].sum() / whole[own].sum()))
    spread = mean_square([done.window.relative(done.errors) for done in march.done]) ** 0.5
    details = {
        "steps": len(march.trainer.history),
        "history": march.trainer.history,
        "residual": max(done.level for done in march.done),
        "completed": len(march.problem.sides) > len(problem.sides),
        "device": str(march.device),
        "seed": int(seed),
        "version": __version__,
    }
    return Solution(
        problem.equation,
        dict(zip(form.axis_names, box.T.tolist(), strict=True)),
        [form.axis_names[axis] for axis in sorted(problem.domain.periodic)],
        *_verdict(march, float(spread), interrupted),
        errors,
        [float(window.problem.box[1, time]) for window in windows[:-1]],
        details,
        [done.surrogate for done in march.done],
    )


def _verdict(march: March, error: float, interrupted: bool) -> tuple[str, str]:
    """The status and its message, from the error as a share of the fields' spread."""
    if any(map(is_loose, march.done)):
        return "failed", (
            "The conditions do not determine the solution: the residual is small, but very "
            "different fields leave it as small. Give more conditions on the faces."
        )
    if interrupted:
        return "unfinished", "The PINN was interrupted. This is its best solution so far."
    if error <= march.tolerance:
        return "converged", ""
    advice = (
        "Allow more steps, or split time into windows; and check that the data are smooth, that "
        "they agree where faces meet, and that the problem is well-posed."
    )
    if error < LOST:
        return "unfinished", (
            f"The PINN has not converged: its error is about {error:.1e} of the solution's "
            f"spread, above {march.tolerance:g}. {advice}"
        )
    return "failed", f"The PINN found no solution: the error is {error:.0%} or more. {advice}"
