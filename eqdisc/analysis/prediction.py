"""The check by prediction: solve the fitted equation from the first frame, and compare."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from eqdisc.analysis.checks import Check, Run, rms, sentences
from eqdisc.analysis.forecasts import choose_solver
from eqdisc.analysis.members import Member, jostled, members
from eqdisc.analysis.rereading import observations_for
from eqdisc.analysis.solvers import Fields, Solved, Solver
from eqdisc.analysis.views import field_views
from eqdisc.data.observations import Experiment, Grid, Observations, Samples
from eqdisc.errors import DataError, EqdiscError, InputError, SolverError
from eqdisc.inference.fit import Fit
from eqdisc.inference.layout import Section, as_text
from eqdisc.inference.noise import noise_level
from eqdisc.inference.storage import jsonable

MOST_EXPERIMENTS = 3
JOSTLES = 4
"""Where errors grow, one jostled solve is too chancy a measure of them."""
DOUBTED = 5
"""A miss of under this many times a PINN's estimate of its own error may be the PINN's."""


@dataclass(frozen=True, repr=False)
class Prediction:
    """How well a fitted equation predicts some data from their first frame."""

    checks: list[Check]
    lines: list[str]
    """The result in words."""

    def to_dict(self) -> dict[str, Any]:
        return jsonable(asdict(self))

    def __repr__(self) -> str:
        return as_text([Section("Prediction", [[line] for line in self.lines])])


def predict(fit: Fit, data: Any, **reading: Any) -> Prediction:
    """Solve a fitted equation forward from the first frame of some data, and compare with the rest.

    Args:
        fit: From `identify`, or loaded. If it is degenerate, two far-apart equations are solved.
        data: As for `identify`. They need not be the data that were fitted.
        **reading: Options of `read`, over those that the fit recorded.
    """
    return prediction_of(fit, observations_for(fit, data, reading))


def prediction_of(fit: Fit, observations: Observations) -> Prediction:
    if fit.status == "failed":
        raise InputError("The fit failed, so there is no equation to predict with.")
    checks, lines = [], []
    for number, experiment in enumerate(observations.experiments[:MOST_EXPERIMENTS]):
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                checks.append(_check(fit, number, experiment))
        except EqdiscError as error:
            checks.append(Check(number, reason=str(error).rstrip(".")))
        title = f"Experiment {number + 1}. " * (len(observations) > 1)
        first, *rest = sentences(fit, checks[-1])
        lines += [title + first, *rest]
    if len(observations) > MOST_EXPERIMENTS:
        lines.append(f"Only the first {MOST_EXPERIMENTS} experiments were predicted.")
    if any(check.runs for check in checks):
        lines.append("Errors are root mean squares, as shares of the data's standard deviation.")
    return Prediction(checks, lines)


def _check(fit: Fit, number: int, experiment: Experiment) -> Check:
    form, known = fit.library.form, fit.stage.details.get("noise") or {}
    noise = {
        name: noise_level(own) if isinstance(own, Grid) else known.get(name) or 0.0
        for name, own in experiment.fields.items()
    }
    solver = choose_solver(fit, experiment, noise)
    meter = _Meter(solver, form.time_axis or 0)
    if len(meter.times) < 2 or not meter.spreads:
        raise DataError("the data have one time only, or do not vary")
    chosen = members(fit, solver.box, np.ptp(meter.times))
    solved = [solver.solve(member, 0) for member in chosen]
    runs = [_run(member, own, meter) for member, own in zip(chosen, solved, strict=True)]
    if not any(len(run.errors) > 1 for run in runs):
        raise SolverError(f"the solve did not reach the second frame, as {runs[0].stopped}")
    best = min(range(len(runs)), key=lambda i: (-len(runs[i].errors), runs[i].error))
    fitted = solved[best].fields
    share = rms([noise[name] / spread for name, spread in meter.spreads.items()])
    views = [
        view | {"field": name, "experiment": number, "source": "prediction"}
        for name, own in solver.data.items()
        for view in field_views(own, fitted[name], form.axis_names, form.time_axis)
    ]
    times, moved = meter.times.tolist(), np.zeros(len(meter.times))
    check = Check(number, "", "", solver.method, times, runs, share, [share] * len(times), views)
    for seed in range(1, 2 if runs[best].stopped or runs[best].doubt else JOSTLES + 1):
        if _outcome(check) != "departs":
            break
        gaps = meter.errors(solver.solve(jostled(fit, chosen[best]), seed).fields, fitted)
        moved[: len(gaps)] = np.fmax(moved[: len(gaps)], gaps)
        check = replace(check, expected=np.hypot(share, moved).tolist())
    return replace(check, outcome=_outcome(check))


def _outcome(check: Check) -> str:
    if any(map(check.passes, check.runs)):
        return "follows"
    return "inconclusive" if any(DOUBTED * r.doubt > r.error for r in check.runs) else "departs"


class _Meter:
    """Measures differences from the data, time by time."""

    def __init__(self, solver: Solver, time: int) -> None:
        self._data = {name: np.ravel(own.values) for name, own in solver.data.items()}
        moments = {name: _moments(own, time) for name, own in solver.data.items()}
        self.times = np.unique(np.concatenate([np.unique(own) for own in moments.values()]))
        self._frames = {name: np.searchsorted(self.times, own) for name, own in moments.items()}
        spreads = {name: float(np.nanstd(values)) for name, values in self._data.items()}
        self.spreads = {name: spread for name, spread in spreads.items() if spread > 0}

    def errors(self, fields: Fields, others: Mapping[str, np.ndarray] | None = None) -> np.ndarray:
        """The distance from the data, or from other fields, up to the last time that has one."""
        squares, counts = np.zeros((2, len(self.times)))
        for name in self.spreads.keys() & fields.keys():
            gap = (fields[name].ravel() - (others or self._data)[name].ravel()) / self.spreads[name]
            present = np.isfinite(gap)
            squares += np.bincount(self._frames[name][present], gap[present] ** 2, len(squares))
            counts += np.bincount(self._frames[name][present], minlength=len(counts))
        return np.sqrt(squares / counts)[: np.flatnonzero(counts).max(initial=-1) + 1]


def _moments(own: Grid | Samples, time: int) -> np.ndarray:
    if isinstance(own, Samples):
        return own.points[:, time]
    return np.broadcast_to(np.ix_(*own.axes)[time], own.shape).ravel()


def _run(member: Member, solved: Solved, meter: _Meter) -> Run:
    """The first frame is given, and so is no part of the error."""
    errors = meter.errors(solved.fields).tolist()
    return Run(
        member.values, [*member.zeroed], rms(errors[1:]), errors, solved.stopped, solved.doubt
    )
