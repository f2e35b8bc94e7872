"""Training one network on one window of time, or on the whole of a problem that has no time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from eqdisc.errors import InputError
from eqdisc.pinn.conserved import penalty_block
from eqdisc.pinn.devices import widths_on
from eqdisc.pinn.forward.problem import Problem
from eqdisc.pinn.forward.rows import Collocation, Rows, latin_hypercube, level
from eqdisc.pinn.forward.scaling import scaled_network, shared
from eqdisc.pinn.losses import Block, Loss
from eqdisc.pinn.optimisers import Iterate
from eqdisc.pinn.surrogate import Surrogate
from eqdisc.pinn.trainer import MOST_ENTRIES, Trainer
from eqdisc.symbolic.conservation.laws import Law

WIDTHS = (12, 17, 22)
BURST = 6
"""Steps on one set of points. The optimiser soon fits the points and not the equation."""
ROUND, GAIN = 4, 1.6
"""Training is slow if so many bursts lower the residual by less than this factor."""
OVERFIT = 4.0
"""More points are drawn while the residual on fresh ones is worse by this factor."""
DENSITY, FEWEST = 1.2, 1200
"""Rows inside for each weight, at first; and the fewest weights that this counts."""
WARM = 12
"""Steps on the faces alone."""
FIRST_DAMPING = 1e3
PROBES = 4000


@dataclass(frozen=True)
class State:
    """A network as it stood at the start of a burst."""

    surrogate: Surrogate
    level: float
    """The relative error of its rows on fresh points."""
    values: np.ndarray
    """The fields at the window's probe points."""


class Window:
    """A network in training, with its points and its past states."""

    def __init__(
        self,
        problem: Problem,
        trainer: Trainer,
        laws: Sequence[Law],
        rng: np.random.Generator,
        device: torch.device,
    ) -> None:
        self.problem, self.trainer, self.laws, self.rng = problem, trainer, laws, rng
        self.options = trainer.options
        network, spreads = scaled_network(
            problem, self.options, self.options.width or WIDTHS[0], rng
        )
        self.surrogate = Surrogate(network, network.random_weights(rng, device))
        self.collocation = Collocation(problem, spreads, self.options.samples, rng)
        self.least_spreads = spreads
        self.probes = latin_hypercube(problem.box, PROBES, rng)
        self.states: list[State] = []
        self.density, self.damping = DENSITY, FIRST_DAMPING
        self.rows: list[Rows] = []
        self._wider = [] if self.options.width else list(widths_on(device, WIDTHS)[1:])
        self._widened_at = 0
        rows = 2 * self.count * len(problem.form.residuals) + (self.options.samples or 0)
        if (rows + 3 * network.size) * network.size > MOST_ENTRIES:
            raise InputError(
                f"A network of {network.size:,} weights on {rows:,} rows is too large: the limit "
                f"is {8e-9 * MOST_ENTRIES:.0f} GB. Lower width, depth, samples or collocation."
            )
        self._review()

    @property
    def best(self) -> State:
        return min(self.states[-ROUND:], key=lambda state: state.level)

    @property
    def trend(self) -> np.ndarray:
        """Each field's error, if it is to the residual as it was in the earlier networks.

        Their errors are known, since the best network is much nearer to the truth than they are.
        """
        best = self.best
        worse = [state for state in self.states if state.level > 2.5 * best.level][-3:]
        ratios = [np.sqrt(np.mean((s.values - best.values) ** 2, axis=1)) / s.level for s in worse]
        spreads = np.maximum(best.values.std(axis=1), self.least_spreads)
        return best.level * (np.median(ratios, axis=0) if worse else spreads)

    @property
    def count(self) -> int:
        """The number of points inside."""
        usual = max(FEWEST, self.surrogate.network.size) / len(self.problem.interior.expressions)
        return self.options.collocation or round(self.density * usual)

    def relative(self, errors: np.ndarray) -> float:
        """The largest error, as a share of its field's spread."""
        spreads = shared(self.problem, self.best.values.std(axis=1))
        return float(np.max(errors / np.maximum(spreads, self.least_spreads)))

    def warm_up(self, steps: int) -> None:
        """Fit the faces alone, which puts the features in place and gives the terms their sizes."""
        if self.rows[1:]:
            faces = self.loss(self.surrogate, self.rows[1:], level(self.rows[1:]))
            self._run(faces, min(steps, WARM), FIRST_DAMPING / 10)
            self._review(afresh=True)

    def burst(self, steps: int) -> None:
        """A few steps on the present points, and then fresh ones."""
        before = self.states[-1].level
        loss = self.loss(self.surrogate, self.rows, before, *self._penalty(before))
        last = self._run(loss, min(steps, BURST), self.damping)
        rows = sum(block.rows for block in loss.parts[0])
        trained = before * (last.loss / rows) ** 0.5 if last else before
        self._review()
        gap = self.states[-1].level / trained
        if gap > OVERFIT:
            self.density = min(1.2 * self.density, 3 * DENSITY)
        damping = last.damping if last else self.damping
        self.damping = min(2 * damping * float(np.clip(gap, 1, 10)), 1e8)

    @property
    def slow(self) -> bool:
        """Whether the last round at this width gained little."""
        levels = [state.level for state in self.states[self._widened_at :]]
        return len(levels) > ROUND + 1 and min(levels[-ROUND:]) * GAIN > min(levels[:-ROUND])

    @property
    def stalled(self) -> bool:
        """Whether it is slow, and widening is impossible or gained little the last time."""
        levels = [state.level for state in self.states]
        narrower = min(levels[: self._widened_at], default=np.inf)
        return self.slow and (not self._wider or min(levels) * GAIN > narrower)

    def widen(self) -> None:
        if not self._wider:
            return
        network, weights = self.surrogate.network, self.surrogate.weights
        self.surrogate = Surrogate(*network.widened(weights, self._wider.pop(0), self.rng))
        self._widened_at = len(self.states)
        self.density = max(DENSITY, self.density / 1.3)
        self.rows = self.collocation.draw(self.surrogate, self.count)

    def complete(self) -> None:
        """Impose the spare conditions too. Earlier errors no longer compare with those to come."""
        self.problem = self.problem.completed()
        self.collocation = Collocation(
            self.problem, self.least_spreads, self.options.samples, self.rng
        )
        self._widened_at, self.damping = 0, FIRST_DAMPING
        self._review(afresh=True)

    def loss(self, surrogate: Surrogate, rows: Sequence[Rows], scale: float, *more: Block) -> Loss:
        """The loss in which an error of `scale` has the size of one."""
        blocks = [part.times(1 / scale).block(self.problem, surrogate) for part in rows]
        nothing = surrogate.weights.new_zeros(0)
        return Loss([[*blocks, *more]], nothing, nothing.expand(2, 0))

    def fields(self, surrogate: Surrogate, points: np.ndarray) -> np.ndarray:
        form = self.problem.form
        return surrogate.evaluate(form, [form.value(f).symbol for f in form.unknown_fields], points)

    def _penalty(self, scale: float) -> list[Block]:
        if not self.laws:
            return []
        arguments = (self.problem.form, self.laws, self.problem.box, np.zeros(0), self.options)
        return [penalty_block(self.surrogate, *arguments, loss=scale**2, rows=self.count)]

    def _run(self, loss: Loss, steps: int, damping: float) -> Iterate | None:
        def keep(vector: Tensor) -> None:
            self.surrogate = Surrogate(self.surrogate.network, vector)

        last = self.trainer.run(
            loss,
            self.surrogate.weights,
            keep,
            steps=steps,
            level=self.states[-1].level ** 2,
            damping=damping,
            stall=0,
        )
        if last is None:  # A step that found no way down is spent all the same.
            self.trainer.work += self.trainer.cost(loss)
            self.trainer.history.append(self.states[-1].level ** 2)
        return last

    def _review(self, afresh: bool = False) -> None:
        self.rows = self.collocation.draw(self.surrogate, self.count)
        values = self.fields(self.surrogate, self.probes)
        earlier = [] if afresh else self.states
        self.states = [*earlier, State(self.surrogate, level(self.rows), values)]
