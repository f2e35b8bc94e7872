"""Time stepping: predict, evaluate N, correct, evaluate again, and keep the step if it is good."""

from __future__ import annotations

import math

import numpy as np

from eqdisc.errors import SolverError
from eqdisc.numerics.spectral.adams import Adams
from eqdisc.numerics.spectral.control import ROUNDING, SHORTEST, Allowance, Pace, norm
from eqdisc.numerics.spectral.exponentials import eigenvalues
from eqdisc.numerics.spectral.rounding import Rounding
from eqdisc.numerics.spectral.system import System

MAX_STEPS = 4_000_000
_FORCED_STEPS = 200
"""The fewest steps in a run with forcing, which can change at any moment."""
_GOLDEN = (math.sqrt(5) - 1) / 2


class Stepper:
    """Advances a state so that the steps' relative errors add up to `tolerance` over `duration`."""

    def __init__(self, system: System, start: float, duration: float, tolerance: float) -> None:
        duration, tolerance = float(duration), float(tolerance)  # NumPy's scalars are slower.
        self._system, self._start, self._duration = system, start, duration
        self.rates = eigenvalues(system.linear)
        """The eigenvalues of L."""
        self._adams = Adams(system.linear, abs(self.rates).max(axis=0))
        # A rate of growth can change its sign with the time, or with another field.
        fading = system.proportional() if system.forced or system.several_fields else []
        self._allowance = Allowance(len(system.state), duration, tolerance, fading)
        self._rounding = Rounding(system) if system.several_fields else None
        longest = duration / _FORCED_STEPS if system.forced else math.inf
        # A state at rest has no size to measure errors by until a long trial has given it one.
        first = longest if system.forced else self._allowance.first_length
        self._pace = Pace(first, SHORTEST * duration, longest)
        self._length = 0.0
        self.steps = 0

    @property
    def size(self) -> float:
        """The largest norm that a field's spectrum has had, or that forcing will give it."""
        return self._allowance.size

    @property
    def levels(self) -> dict[str, float]:
        """In a system, the size that sets the rounding of each field that is stepped."""
        if self._rounding is None:
            return {}
        rows = zip(self._system.state, self._rounding.levels, strict=True)
        return {jet.field: min(level, self.size) for jet, level in rows if not jet.order}

    @np.errstate(all="ignore")
    def advance(self, state: np.ndarray, time: float, end: float) -> np.ndarray:
        """The state at `end`. Each call goes on from where the one before ended."""
        if self._system.forced:
            # Equal steps from frame to frame would meet forcing at one phase, if its period
            # divided them. A stop at an irrational share of the way, never the same, prevents it.
            stop = time + (end - time) * (1 + (self.steps + 1) * _GOLDEN % 1) / 3
            state, time = self._reach(state, time, stop), stop
        return self._reach(state, time, end)

    def _reach(self, state: np.ndarray, time: float, end: float) -> np.ndarray:
        left = float(end - time)
        if left and not self._length:
            self._begin(state, time)
        while left:
            count = self._needed(left)
            # Rounding in the frames' times must not count as a new length.
            if not math.isclose(left / count, self._length, rel_tol=1e-10):
                self._length = left / count
            wanted = self._pace.length
            # A longer step is not worth its weights if it saves only a few before the frame.
            while count and (wanted == self._pace.length or 0 <= count - self._needed(left) < 3):
                after = self._step(state, end - (count - 1) * self._length)
                if after is None:
                    break
                state, count = after, count - 1
                left = count * self._length
        return state

    def _begin(self, state: np.ndarray, time: float) -> None:
        self._adams.record(self._system.nonlinear(state, time), 0)
        self._allowance.observe(state)
        resting = [index for index, row in enumerate(state) if not row.any()]
        if self._system.forced and len(resting) >= (1 if self._rounding else len(state)):
            # Forcing that has yet to start may be rounding error, which no step can follow.
            for later in np.linspace(time, self._start + self._duration, 12):
                push = self._system.nonlinear(state, later) * self._duration / _FORCED_STEPS
                for index in resting:
                    self._allowance.expect(index, norm(push[index]))

    def _needed(self, left: float) -> int:
        return math.ceil(left / self._pace.length * (1 - 1e-10))

    def _step(self, state: np.ndarray, end: float) -> np.ndarray | None:
        """The state one step on, or None if the step is too long."""
        adams, pace, length = self._adams, self._pace, self._length
        predicted, expected = adams.predict(state, length, pace.order)
        slope = self._system.nonlinear(predicted, end)
        correction = adams.correction(slope - expected)
        corrected = predicted + correction
        final = self._system.nonlinear(corrected, end)
        pace.wait -= 1
        if pace.wait < 0 or self._allowance.error(correction, length) > 1:
            echo = adams.correction(final - slope)
            self._allowance.observe(corrected, echo)
            self._set_levels(state, slope, end)
            passed = self._review(slope, correction, echo)
            self._check_progress(end - length, passed)
            if not passed:
                return None
        adams.record(final, length)
        self.steps += 1
        return corrected

    def _set_levels(self, state: np.ndarray, slope: np.ndarray, time: float) -> None:
        """Give each field of a system its own level of rounding."""
        if self._rounding is None:
            return
        self._rounding.measure(state, time, self._allowance.sizes, self._adams.correction)
        # A field that is just leaving zero has no size yet. What the shortest step would add to
        # it cannot be resolved, and so is no error.
        share = SHORTEST * self._duration / self._length / ROUNDING
        least = [share * norm(row) for row in self._adams.correction(slope)]
        self._allowance.levels = np.fmax(self._rounding.levels, least).tolist()

    def _review(self, slope: np.ndarray, correction: np.ndarray, echo: np.ndarray) -> bool:
        """Set the pace by this step, and say if it passes. `echo` is a second correction."""
        adams, order, length = self._adams, self._pace.order, self._length
        error = self._allowance.error(correction, length)
        errors = {order: error}
        for other in (order - 1,) if error > 1 else (order - 1, order + 1):
            if 1 <= other <= adams.known:
                surprise = slope - adams.expected(length, other)
                errors[other] = self._allowance.error(adams.correction(surprise), length)
        self._pace.review(length, errors, self._allowance.error(echo, length) / (error or 1))
        return error <= 1

    def _check_progress(self, time: float, passed: bool) -> None:
        if not passed and self._allowance.is_shortest(self._length):
            raise SolverError(
                f"The time step collapsed at time {time:.6g}. The solution blows up there, or "
                "leaves the range where the equation is defined, or the equation is ill-posed. "
                "End the run sooner, or check the signs."
            )
        if self.steps > MAX_STEPS * max((time - self._start) / self._duration, 0.01):
            raise SolverError(
                f"The run would take over {MAX_STEPS:,} steps: {self.steps:,} reached time "
                f"{time:.6g}. High derivatives with a varying coefficient need very short steps "
                "on a fine grid. Use fewer points, a shorter run or a looser tolerance."
            )
