"""The check by prediction: solve the fitted equation from the first frame, and compare."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from eqdisc.analysis.forecasts import Fields, Solved, Solver, choose_solver
from eqdisc.analysis.matching import observations_for
from eqdisc.analysis.members import Member, jostled, members
from eqdisc.analysis.periodic import BLOWN_UP
from eqdisc.analysis.views import field_views
from eqdisc.data.observations import Experiment, Grid, Observations, Samples
from eqdisc.errors import DataError, EqdiscError, InputError, SolverError
from eqdisc.inference import summary
from eqdisc.inference.fit import Fit
from eqdisc.inference.noise import noise_level
from eqdisc.inference.rounding import percent
from eqdisc.inference.storage import jsonable
from eqdisc.symbolic.degeneracy import listing

MOST_EXPERIMENTS = 3
CLOSE = 0.02
"""A prediction is close if it misses by less than this share of the spread, beyond the noise."""
LOST = 0.3
"""One that misses by this much has lost track of the data."""
JOSTLES = 4
"""Where errors grow, one jostled solve is too chancy a measure of them."""
SLACK = 1.2
"""A frame's noise may exceed the measured level by this factor."""
FAINT = 1e-4
"""Less noise than this goes unmentioned."""
DOUBTED = 5
"""A miss of under this many times a PINN's estimate of its own error may be the PINN's."""
METHODS = {
    "spectral": "spectrally, on a periodic box",
    "padded": "spectrally, taking the field to be at rest beyond the ends of that frame",
    "pinn": "by a small PINN, with the data's own values at the edges",
}


@dataclass(frozen=True)
class Run:
    """One equation's solve. Errors are root mean squares, as shares of the data's spread."""

    values: dict[str, float]
    zeroed: list[str]
    """Coefficients consistent with zero, and set to it so that the equation is well-posed."""
    error: float
    errors: list[float]
    """At each of the check's times that the solve reached."""
    stopped: str
    """Why the solve ended before the data do, if it did."""
    doubt: float
    """The PINN's estimate of its own error; 0 for a spectral solve."""


@dataclass(frozen=True)
class Check:
    """The prediction of one experiment. Without runs, `reason` says why there is none."""

    experiment: int
    outcome: str = "not made"
    """Or "follows", "departs" or "inconclusive"."""
    reason: str = ""
    method: str = ""
    times: list[float] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    noise: float = 0.0
    expected: list[float] = field(default_factory=list)
    """The error at each time that noise in the data, their first frame and the fit explains."""
    views: list[dict[str, Any]] = field(default_factory=list, repr=False)

    def passes(self, run: Run) -> bool:
        """Whether a run follows the data as far as it was solved, closely or within the noise."""
        errors = np.nan_to_num(run.errors[1:])
        grown = np.nan_to_num(self.expected[1 : len(run.errors)]) ** 2 - self.noise**2
        allowed = (SLACK * self.noise) ** 2 + 9 * np.maximum(grown, 0) + CLOSE**2
        # Running sums, so that chaos late in the run does not excuse a miss early in it.
        return run.stopped != BLOWN_UP and bool(np.all(np.cumsum(errors**2 - allowed) <= 0))


@dataclass(frozen=True, repr=False)
class Prediction:
    """How well a fitted equation predicts some data from their first frame."""

    checks: list[Check]
    lines: list[str]
    """The result in words."""

    def to_dict(self) -> dict[str, Any]:
        return jsonable(asdict(self))

    def __repr__(self) -> str:
        return summary.as_text([summary.Section("Prediction", [[line] for line in self.lines])])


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
        first, *rest = _sentences(fit, checks[-1])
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
    share = _rms([noise[name] / spread for name, spread in meter.spreads.items()])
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
        member.values, [*member.zeroed], _rms(errors[1:]), errors, solved.stopped, solved.doubt
    )


def _rms(values: Any) -> float:
    return float(np.sqrt(np.nanmean(np.square(values)))) if len(values) else 0.0


def _sentences(fit: Fit, check: Check) -> Iterator[str]:
    if not check.runs:
        yield f"No prediction was made: {check.reason[0].lower()}{check.reason[1:]}."
        return
    yield from _result(fit, check)
    grown, least = _rms(check.expected), min(run.error for run in check.runs)
    if min(grown, least) > max(SLACK * check.noise, CLOSE / 20):
        yield (
            f"Noise in the first frame and the coefficients' errors grow with {fit.library.time}, "
            f"and would explain a miss of about {percent(grown)}."
        )
    yield f"The solve ran from the first frame, {METHODS[check.method]}."
    if zeroed := list(dict.fromkeys(name for run in check.runs for name in run.zeroed)):
        yield (
            f"{listing(zeroed)} {'were' if zeroed[1:] else 'was'} set to zero, which the data "
            "allow: as fitted, the equation would be ill-posed."
        )


def _result(fit: Fit, check: Check) -> Iterator[str]:
    passed = [check.passes(run) for run in check.runs]
    misses = [_miss(fit, check, run) for run in check.runs]
    if check.outcome == "inconclusive":
        yield (f"The check is inconclusive: the prediction misses the data by {misses[0]}.")
    elif len(passed) == 1:
        outcome = "departs from the data: it"
        if passed[0]:
            outcome = f"follows the data{_horizon(fit, check)}"
        yield f"The fitted equation {outcome} misses them by {misses[0]}."
        if fit.verdict == "degenerate":
            yield "It is one of many that fit equally."
    else:
        outcome = ("Neither follows", "One follows", "Both follow")[sum(passed)]
        yield f"Two far-apart equations were picked from the valley. {outcome} the data."
        for number, (run, miss) in enumerate(zip(check.runs, misses, strict=True), 1):
            values = ", ".join(f"{n} = {run.values[n]:z.3g}" for n in fit.open_directions[0])
            yield f"Equation {number}, with the arbitrary {values}, misses them by {miss}."


def _horizon(fit: Fit, check: Check) -> str:
    """How far a run follows the data, in words that lead on to its miss."""
    lost = np.flatnonzero(np.array(check.runs[0].errors) > np.hypot(SLACK * check.noise, LOST))
    if not lost.size:
        return ": it"
    end = check.times[max(lost[0] - 1, 0)]
    return f" up to {fit.library.time} = {end:.3g}, about as far as noise allows. Overall it"


def _miss(fit: Fit, check: Check, run: Run) -> str:
    text = percent(run.error) + f", where the noise is {percent(check.noise)}" * (
        check.noise > FAINT
    )
    if run.doubt and not check.passes(run):
        return f"{text}; the solver's own error is about {percent(run.doubt)}"
    if not run.stopped:
        return text
    end = check.times[max(len(run.errors) - 1, 0)]
    return f"{text}; that is up to {fit.library.time} = {end:.4g}, after which {run.stopped}"
