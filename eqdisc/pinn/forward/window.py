"""Training one network on one window of time, or on the whole of a problem that has no time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from eqdisc.pinn.conserved import penalty_block
from eqdisc.pinn.forward.problem import Problem
from eqdisc.pinn.forward.rows import Collocation, Rows, latin_hypercube, level
from eqdisc.pinn.forward.scaling import scaled_network, shared
from eqdisc.pinn.losses import Block, Loss
from eqdisc.pinn.surrogate import Surrogate
from eqdisc.pinn.trainer import Trainer
from eqdisc.symbolic.conservation.laws import Law

WIDTHS = (12, 17, 23, 30)
BURST = 6
ROUND = 4
"""Bursts over which progress is judged."""
GAIN = 1.6
OVERFIT = 2.0
POWER = 1.0
RAISE = 2.0
DENSITY = 1.2
FEWEST = 1200
WARM = 12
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
        self.density, self.damping = DENSITY, 1e3
        self.rows: list[Rows] = []
        self._trained = np.inf
        self._wider = [] if self.options.width else list(WIDTHS[1:])
        self._widened_at = 0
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
        return best.level * (
            np.median(ratios, axis=0) if worse else best.surrogate.network.amplitude
        )

    @property
    def count(self) -> int:
        usual = max(FEWEST, self.surrogate.network.size) / len(self.problem.interior.expressions)
        return self.options.collocation or round(self.density * usual)

    @property
    def checks(self) -> int:
        """Enough points inside that the weights cannot slip between them."""
        return max(2 * self.count, self.surrogate.network.size)

    def relative(self, errors: np.ndarray) -> float:
        """The largest error, as a share of its field's spread."""
        spreads = shared(self.problem, self.best.values.std(axis=1))
        return float(np.max(errors / np.maximum(spreads, self.least_spreads)))

    def warm_up(self, steps: int) -> None:
        """Fit the faces alone, which puts the features in place and gives the terms their sizes."""
        if self.rows[1:] and WARM:
            self._run(
                self.loss(self.rows[1:], level(self.rows[1:]), False), min(steps, WARM), 100.0
            )
            self.states.clear()
            self._review()

    def burst(self, steps: int) -> None:
        """A few steps on the present points, and then fresh ones."""
        before = self.states[-1].level
        loss = self.loss(self.rows, before)
        last = self._run(loss, min(steps, BURST), self.damping)
        rows = sum(block.rows for block in loss.parts[0])
        self._trained = trained = before * (last.loss / rows) ** 0.5 if last else before
        self._review()
        gap = self.states[-1].level / trained
        if gap > OVERFIT:
            self.density = min(1.2 * self.density, 3 * DENSITY)
        damping = last.damping if last else self.damping
        self.damping = min(RAISE * damping * np.clip(gap, 1, 10) ** POWER, 1e8)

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

    def loss(self, rows: Sequence[Rows], scale: float, penalised: bool = True) -> Loss:
        """The loss in which an error of `scale` has the size of one."""
        blocks = [part.times(1 / scale).block(self.problem, self.surrogate) for part in rows]
        nothing = self.surrogate.weights.new_zeros(0)
        blocks += self._penalty(scale) if penalised else []
        return Loss([blocks], nothing, nothing.expand(2, 0))

    def fields(self, surrogate: Surrogate, points: np.ndarray) -> np.ndarray:
        form = self.problem.form
        return surrogate.evaluate(form, [form.value(f).symbol for f in form.unknown_fields], points)

    def _penalty(self, scale: float) -> list[Block]:
        if not self.laws:
            return []
        arguments = (self.problem.form, self.laws, self.problem.box, np.zeros(0), self.options)
        return [penalty_block(self.surrogate, *arguments, loss=scale**2, rows=self.count)]

    def _run(self, loss: Loss, steps: int, damping: float):
        def keep(vector: Tensor) -> None:
            self.surrogate = Surrogate(self.surrogate.network, vector)

        return self.trainer.run(
            loss,
            self.surrogate.weights,
            keep,
            steps=steps,
            level=self.states[-1].level ** 2,
            damping=damping,
            stall=0,
        )

    def _review(self) -> None:
        self.rows = self.collocation.draw(self.surrogate, self.count)
        values = self.fields(self.surrogate, self.probes)
        self.states.append(State(self.surrogate, level(self.rows), values))
