"""Rounds of optimiser steps, within a budget that does not depend on the clock."""

from collections.abc import Callable
from dataclasses import dataclass, field

from torch import Tensor

from eqdisc.errors import InputError
from eqdisc.pinn.losses import Loss
from eqdisc.pinn.optimisers import BATCH, CORRECTIONS, OPTIMISERS, Iterate
from eqdisc.pinn.options import Training
from eqdisc.pinn.progress import Report

MOST_ENTRIES = 500_000_000
"""In the Jacobians and normal matrices: 4 GB."""
PATIENCE = 3
LAUNCHES, GPU_SPEED = 5e-3, 30
"""On a GPU a pass takes the time to launch its kernels, whatever its size; and the algebra is taken
to be so many times as fast as on a core."""


@dataclass
class Trainer:
    """Work is counted in rough core-seconds, from sizes alone, so a seed fixes the result."""

    options: Training
    budget: float
    report: Report
    work: float = 0.0
    history: list[float] = field(default_factory=list)
    """The loss after each step, as a mean square of relative errors."""

    def run(
        self,
        loss: Loss,
        vector: Tensor,
        keep: Callable[[Tensor], None],
        *,
        steps: int,
        level: float,
        damping: float,
        stall: float,
    ) -> Iterate | None:
        """Take up to `steps` steps, until they gain less than the share `stall` each.

        `keep` gets each new vector at once, so that an interrupt loses nothing. `level` is the mean
        square error that rows of size one stand for.
        """
        rows, cost = check_size(loss), self.cost(loss)
        iterate, losses = None, []
        for iterate in OPTIMISERS[self.options.optimizer](loss, vector, damping):
            keep(iterate.vector)
            losses.append(iterate.loss)
            self.work += cost
            self.history.append(iterate.loss / rows * level)
            self.report(self.work / self.budget, f"error {self.history[-1] ** 0.5:.1e}")
            slow = len(losses) > PATIENCE and losses[-1] > losses[-1 - PATIENCE] * (
                1 - PATIENCE * stall
            )
            settled = (
                self.options.optimizer != "gauss-newton" or iterate.damping < 0.1 * iterate.loss
            )
            if len(losses) >= steps or (slow and settled):
                break
        return iterate

    def cost(self, loss: Loss) -> float:
        """The work of one step."""
        passes = algebra = 0.0
        for blocks in loss.parts:
            network = blocks[0].network
            for block in blocks:
                terms = sum(map(len, block.compiled.series.splits)) + 4
                passes += 1.4e-9 * len(block.points) * terms * network.width * network.depth
            rows = sum(block.rows for block in blocks)
            algebra += (
                2.2e-11 * (rows + network.size) * network.size**2 + 8e-9 * rows * network.size
            )
        if loss.scales.is_cuda:
            passes, algebra = LAUNCHES * len(loss.parts), algebra / GPU_SPEED
        if self.options.optimizer == "gauss-newton":
            return algebra + (CORRECTIONS + 3) * passes
        return 2 * BATCH * passes


def check_size(loss: Loss) -> int:
    """The number of rows, if the normal equations fit the limit on memory."""
    rows = [sum(block.rows for block in blocks) for blocks in loss.parts]
    entries = sum((n + 3 * size) * size for n, size in zip(rows, loss.sizes, strict=False))
    if entries > MOST_ENTRIES:
        raise InputError(
            f"Networks of {sum(loss.sizes):,} weights on {sum(rows):,} rows need "
            f"{8e-9 * entries:.0f} GB; the limit is {8e-9 * MOST_ENTRIES:.0f} GB. Lower width, "
            "depth, samples or collocation, or fit fewer experiments at once."
        )
    return sum(rows)
