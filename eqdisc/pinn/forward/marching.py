"""Through time, a window at a time, within one budget."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from eqdisc.pinn.devices import choose_device
from eqdisc.pinn.forward.accuracy import Assessed, assess
from eqdisc.pinn.forward.problem import Problem
from eqdisc.pinn.forward.window import Window
from eqdisc.pinn.options import Training
from eqdisc.pinn.progress import Report
from eqdisc.pinn.trainer import Trainer
from eqdisc.symbolic.conservation.laws import Law

BUDGET = 130.0
"""In the trainer's rough core-seconds."""
SHARES = 8
"""With more windows than this, the budget grows in proportion."""
ROUGH = 0.01
"""A window is too long if the narrowest network stalls with a larger error."""
UNSETTLED = 1e-3
"""With a larger error, slow training is a reason to impose the spare conditions."""
HOPE = 0.03
"""The corrected error as a share of the residual, until an assessment has measured it."""
MOST_WINDOWS = 32
SEARCH = 0.6
"""The share of the budget after which no window is shortened."""
LOOSE = 1e3
"""The conditions leave a solution open if it can move by so many times its residual."""


def is_loose(done: Assessed) -> bool:
    return done.window.relative(done.freedom) > max(LOOSE * done.level, ROUGH)


class March:
    """Aims at the error `options.precision`, and settles for `tolerance` when progress is slow."""

    def __init__(
        self,
        problem: Problem,
        options: Training,
        tolerance: float,
        laws: Sequence[Law],
        seed: int,
        report: Report,
    ) -> None:
        self.problem, self.options, self.tolerance, self.laws = problem, options, tolerance, laws
        self.rng, self.device = np.random.default_rng(seed), choose_device(options.device)
        self.trainer = Trainer(options, BUDGET, lambda _, words: report(self.used, words))
        self.done: list[Assessed] = []
        self.current: Window | None = None
        self._searching = True

    @property
    def used(self) -> float:
        """The share of the budget that is spent."""
        steps = self.options.steps
        return (
            len(self.trainer.history) / steps if steps else self.trainer.work / self.trainer.budget
        )

    def run(self, windows: int | None) -> None:
        """Solve on so many equal windows, or else on as few as the network can follow."""
        self._searching = windows is None and self.problem.initial is not None
        left = windows or 1
        while left:
            window, left = self._open(left)
            self.current = window
            self.done.append(self._finish(window, left))
            self.current, left = None, left - 1

    def salvage(self) -> None:
        """After an interrupt, take in the window that was in training."""
        if self.current:
            self.done.append(self._assessed(self.current))

    def _open(self, left: int) -> tuple[Window, int]:
        """The next of `left` windows, halved while that helps; and how many are then left."""
        first = window = self._started(left)
        count = left
        while self._searching and self.used < SEARCH and self._lost(window):
            count *= 2
            if len(self.done) + count > MOST_WINDOWS:
                # Length is not the trouble: the data are rough, or the equation is ill-posed.
                self._searching = False
                return first, left
            window = self._started(count)
        return window, count

    def _started(self, left: int) -> Window:
        problem = self.problem
        if problem.initial:
            before, time = self._before, problem.form.time_axis or 0
            begin = before.window.problem.box[1, time] if before else problem.box[0, time]
            end = np.linspace(begin, problem.box[1, time], left + 1)[1]
            problem = problem.during(begin, end, before.surrogate if before else None)
        window = Window(problem, self.trainer, self.laws, self.rng, self.device)
        self.current = self.current or window
        window.warm_up(self._steps(self.used + (1 - self.used) / left / 3))
        return window

    def _lost(self, window: Window) -> bool:
        """Train until the network has clearly found the solution, or has stalled."""
        while not window.slow and window.relative(window.trend) > ROUGH / 30:
            if self.used >= SEARCH:
                return False
            window.burst(self._steps(SEARCH))
        if not window.slow:
            return False
        done = self._assessed(window)
        if self._completes(done):
            return self._lost(window)
        return done.error > ROUGH and not is_loose(done)

    def _completes(self, done: Assessed) -> bool:
        """Add the spare conditions if those that were given have not settled the solution."""
        if not done.window.problem.spare or done.error < UNSETTLED:
            return False
        done.window.complete()
        self.problem = self.problem.completed()
        return True

    def _finish(self, window: Window, left: int) -> Assessed:
        """Train within the window's share of the budget. The residual says when to assess."""
        count = len(self.done) + left
        self.trainer.budget = BUDGET * max(1, count / SHARES)
        limit, gain = self.used + (1 - self.used) / left, HOPE
        while self.used < limit:
            aim = (self.tolerance if window.stalled else self.options.precision) / count**0.5
            if gain * window.best.level < aim or (window.slow and window.problem.spare):
                done = self._assessed(window, dense=window.stalled)
                if not self._completes(done):
                    if is_loose(done) or done.error < aim:
                        return done
                    gain = 1.3 * done.error / window.best.level
            if window.slow:
                window.widen()
            window.burst(self._steps(limit))
        return self._assessed(window, dense=True)

    def _steps(self, limit: float) -> int:
        """The steps that remain before this share of the budget."""
        if not self.options.steps:
            return 10**9
        return max(round(limit * self.options.steps) - len(self.trainer.history), 1)

    @property
    def _before(self) -> Assessed | None:
        return self.done[-1] if self.done else None

    def _assessed(self, window: Window, dense: bool = False) -> Assessed:
        return assess(window, self._before, dense)
