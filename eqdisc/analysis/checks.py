"""The prediction of one experiment: whether it follows the data, and that in words."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from eqdisc.analysis.periodic import BLOWN_UP
from eqdisc.inference.fit import Fit
from eqdisc.inference.rounding import percent
from eqdisc.text import listing

CLOSE = 0.02
"""A prediction is close if it misses by less than this share of the spread, beyond the noise."""
LOST = 0.3
"""One that misses by this much has lost track of the data."""
SLACK = 1.2
"""A frame's noise may exceed the measured level by this factor."""
FAINT = 1e-4
"""Less noise than this goes unmentioned."""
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


def rms(values: Any) -> float:
    return float(np.sqrt(np.nanmean(np.square(values)))) if len(values) else 0.0


def sentences(fit: Fit, check: Check) -> Iterator[str]:
    if not check.runs:
        yield f"No prediction was made: {check.reason[0].lower()}{check.reason[1:]}."
        return
    yield from _result(fit, check)
    grown, least = rms(check.expected), min(run.error for run in check.runs)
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
        yield f"The check is inconclusive: the prediction misses the data by {misses[0]}."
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
    text = percent(run.error)
    if check.noise > FAINT:
        text += f", where the noise is {percent(check.noise)}"
    if run.doubt and not check.passes(run):
        return f"{text}; the solver's own error is about {percent(run.doubt)}"
    if not run.stopped:
        return text
    end = check.times[max(len(run.errors) - 1, 0)]
    return f"{text}; that is up to {fit.library.time} = {end:.4g}, after which {run.stopped}"
