"""Training patches and the coefficients that they share, a round at a time."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from eqdisc.data.observations import Experiment
from eqdisc.inference.estimate import Estimate, Probe
from eqdisc.pinn.balance import balance
from eqdisc.pinn.combining import combine
from eqdisc.pinn.conserved import chosen_laws, penalty_block
from eqdisc.pinn.devices import choose_device
from eqdisc.pinn.losses import Block, Loss
from eqdisc.pinn.optimisers import squares
from eqdisc.pinn.patch import Patch
from eqdisc.pinn.probe import probe
from eqdisc.pinn.regression import Regression
from eqdisc.pinn.surrogate import Surrogate
from eqdisc.pinn.trainer import Trainer
from eqdisc.pinn.uncertainty import weigh
from eqdisc.symbolic.library import Library

SKETCH_WIDTH, SKETCH_SAMPLES = 8, 1000
BURSTS, BURST = 3, 6
"""A round is so many bursts of so many steps, each burst on fresh points."""
OVERFIT = 3
"""A network overfits when its loss on fresh points is this many times that on its own."""
FEWEST_SAMPLES, FEWEST_COLLOCATION, POINTS_A_WEIGHT = 1500, 1200, 1.2


@dataclass(frozen=True)
class Assessment:
    estimate: Estimate
    probe: Probe
    error: float
    """The largest standard error along a determined direction, in natural units."""
    shares: np.ndarray
    """Each patch's largest share of the information along any direction."""
    steps: int


class Joint:
    """The state of one fit."""

    def __init__(self, library: Library, trainer: Trainer, seed: int) -> None:
        self.form, self.trainer, self.options = library.form, trainer, trainer.options
        self.laws = chosen_laws(library, self.options.conserve)
        self.device, self.rng = choose_device(self.options.device), np.random.default_rng(seed)
        self.given = np.array(self.form.starts(library.canonical_values(library.start)))
        self.bounds = np.array(self.form.limits(library.bounds))
        self.point, self.scales = np.zeros(len(self.given)), np.ones(len(self.given))
        self.patches: list[Patch] = []
        self.retired: list[Patch] = []
        self.started, self.steps = False, 0
        self.latest: Assessment | None = None
        self._damping: float | None = None
        self._visited: list[np.ndarray] = []

    @property
    def spent(self) -> bool:
        """Whether the steps or the budget have run out."""
        steps = self.options.steps or np.inf
        return self.trainer.work >= self.trainer.budget or self.steps >= steps

    def sketch(self, experiment: Experiment, box: np.ndarray) -> Patch:
        """A patch with a narrow network, fitted roughly to its data to learn where to sample."""
        width = self.options.width or SKETCH_WIDTH
        patch = Patch(self.form, experiment, box, width, self.options, self.rng, self.device)
        # Until there is a check, the rows are scaled for errors of a hundredth.
        self._fit_data(patch, self.options.samples or SKETCH_SAMPLES, 100, steps=24, damping=1e5)
        return patch

    def warm_up(self, patch: Patch, width: int) -> Patch:
        """Fit a sketched patch closely to the data alone."""
        patch.review()
        patch.widen(self.options.width or width)
        self._fit_data(patch, self._samples(patch), 1, steps=18, damping=300)
        patch.review()
        self._damping = None
        return patch

    def _fit_data(self, patch: Patch, count: int, gain: float, steps: int, damping: float) -> None:
        network, loss = patch.surrogate.network, self._loss([patch.data_blocks(count, gain)])
        held_out, least = self._loss([patch.held_out_blocks()]), np.inf

        def keep(vector: Tensor) -> None:
            """Keep the step that predicts best: later ones may have fitted the noise."""
            nonlocal least
            if (error := squares(held_out.residuals(vector))) < least:
                patch.surrogate, least = Surrogate(network, vector[: network.size]), error

        vector, level = self._vector(loss, [patch]), patch.check.total / gain**2
        self.trainer.run(loss, vector, keep, steps=steps, level=level, damping=damping, stall=0.01)

    def retire(self, patches: Sequence[Patch]) -> None:
        """Stop training patches. The misfit that they have shown still counts."""
        self.retired += patches
        self.patches = [patch for patch in self.patches if patch not in patches]

    def start(self, point: np.ndarray | None) -> None:
        """Start from a point, else the user's values, else least squares on the networks."""
        surrogates = [patch.surrogate for patch in self.patches]
        points = [patch.draw_points(1000) for patch in self.patches]
        pairs = zip(surrogates, points, strict=True)
        weights = [balance(surrogate, self.form, where, None).weights for surrogate, where in pairs]
        regression = Regression(self.form, surrogates, points, weights)
        if point is None:
            fitted = regression.solve(self.given, self.bounds)
            point = np.where(np.isnan(self.given), fitted, self.given)
        self.point, self.scales, self.started = point, regression.scales(point), True
        self._tell()

    def retry(self, patches: Sequence[Patch], point: np.ndarray) -> None:
        """Train copies of some patches for a round from another start, and keep them if better."""
        rival = copy(self)
        rival.patches, rival._visited, rival._damping = [p.copy() for p in patches], [], None
        rival.point = np.clip(point, *self.bounds)
        rival.round()
        if rival.level < self.level:
            vars(self).update(vars(rival))
        self.steps = rival.steps

    @property
    def level(self) -> float:
        """The geometric mean of the patches' squared errors."""
        return float(np.exp(np.mean(np.log([patch.check.total for patch in self.patches]))))

    def round(self) -> Assessment:
        """Bursts of steps on the whole loss, then a check on other points, and a new estimate."""
        level, trained = min(patch.check.total for patch in self.patches), None
        for _ in range(BURSTS):
            loss = self._fresh_loss()
            vector = self._vector(loss, self.patches)
            fresh = _mean_squares(loss, vector)
            damping = self._damping or FEWEST_SAMPLES * sum(fresh)
            if trained:
                damping *= self._curb_overfitting(trained, fresh)
            last = self.trainer.run(
                loss,
                vector,
                partial(self._keep, loss),
                steps=min(BURST, (self.options.steps or self.steps + BURST) - self.steps),
                level=level,
                damping=damping,
                stall=0,
            )
            self._visited.append(self.point)
            if last is None or self.spent:
                break
            self._damping, trained = last.damping, _mean_squares(loss, last.vector)
        self._damping = self._damping and 10 * self._damping
        self.latest = self.assess(loss)
        return self.latest

    def assess(self, loss: Loss | None = None) -> Assessment:
        """The estimate as it stands. `loss` is the one that was last trained on, if at hand."""
        loss = loss or self._fresh_loss()
        for patch in self.patches:
            patch.review(self.point)
        evidence = [
            weigh(patch, replace(loss, parts=[blocks]), self._tensor(self.point))
            for patch, blocks in zip(self.patches, loss.parts, strict=True)
        ]
        drift = self.point - np.mean(self._visited[-BURSTS:] or [self.point], axis=0)
        estimate = combine(self.patches, evidence, self.point, self.scales, drift, self.retired)
        estimate = replace(estimate, point=_within(estimate.point, self.bounds))
        variances = np.linalg.eigvalsh(estimate.covariance / np.outer(self.scales, self.scales))
        parts = [own.information for own in evidence]
        inverse = np.linalg.pinv(np.sum(parts, axis=0))
        surrogates = [patch.surrogate for patch in self.patches]
        return Assessment(
            estimate,
            partial(probe, list(self.patches), surrogates, [own.shaken for own in evidence]),
            error=float(variances.max(initial=0) ** 0.5),
            shares=np.array([np.linalg.eigvals(inverse @ p).real.max(initial=1e-9) for p in parts]),
            steps=self.steps,
        )

    def _fresh_loss(self) -> Loss:
        return self._loss([self._blocks(patch) for patch in self.patches])

    def _blocks(self, patch: Patch) -> list[Block]:
        usual = max(FEWEST_COLLOCATION, POINTS_A_WEIGHT * patch.surrogate.network.size)
        count = self.options.collocation or round(usual * patch.density)
        blocks = patch.data_blocks(self._samples(patch))
        blocks.append(patch.equation_block(count, self.point))
        if self.laws:
            loss, rows = patch.check.total, patch.samples
            setting = (self.form, self.laws, patch.box, self.point, self.options)
            blocks.append(penalty_block(patch.surrogate, *setting, loss=loss, rows=rows))
        return blocks

    def _samples(self, patch: Patch) -> int:
        """More data rows for a larger network, and many more where noise must average out."""
        usual = max(FEWEST_SAMPLES, POINTS_A_WEIGHT * patch.surrogate.network.size)
        return self.options.samples or round(usual * (6 if patch.check.noisy else 1))

    def _curb_overfitting(self, trained: list[float], fresh: list[float]) -> float:
        """Give more points to networks that overfit, and return the factor on the damping."""
        for patch, old, new in zip(self.patches, trained, fresh, strict=True):
            if new > OVERFIT * old:
                patch.density = min(1.3 * patch.density, 3)
        return 3 * float(np.clip(sum(fresh) / sum(trained), 1, 30))

    def _keep(self, loss: Loss, vector: Tensor) -> None:
        weights, coefficients = loss.unpack(vector)
        self.point, self.steps = coefficients.cpu().numpy(), self.steps + 1
        for patch, own in zip(self.patches, weights, strict=True):
            patch.surrogate = Surrogate(patch.surrogate.network, own)
        self._tell()

    def _tell(self) -> None:
        if monitor := self.options.monitor:
            monitor(dict(zip(self.form.coefficient_names, self.point.tolist(), strict=True)))

    def _loss(self, parts: Sequence[Sequence[Block]]) -> Loss:
        return Loss(parts, self._tensor(self.scales), self._tensor(self.bounds))

    def _vector(self, loss: Loss, patches: Sequence[Patch]) -> Tensor:
        return loss.pack([patch.surrogate.weights for patch in patches], self._tensor(self.point))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float64, device=self.device)


def _within(point: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The point inside the bounds, and exactly on one that scaling has rounded it off."""
    point = np.clip(point, *bounds)
    for bound in bounds:
        point = np.where(np.isclose(point, bound, rtol=1e-14, atol=0), bound, point)
    return point


def _mean_squares(loss: Loss, vector: Tensor) -> list[float]:
    return [float(rows.square().mean()) + 1e-300 for rows in loss.residuals(vector)]
