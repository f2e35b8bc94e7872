"""Training patches and the coefficients that they share, a round at a time."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np
import torch
from torch import Tensor

from eqdisc.data.observations import Experiment
from eqdisc.inference.measuring import misfits
from eqdisc.pinn.assessment import Assessment, assess
from eqdisc.pinn.balance import balance
from eqdisc.pinn.conserved import chosen_laws, penalty_block
from eqdisc.pinn.devices import choose_device
from eqdisc.pinn.losses import Block, Loss
from eqdisc.pinn.optimisers import linear_step, squares
from eqdisc.pinn.patch import Patch
from eqdisc.pinn.regression import Regression
from eqdisc.pinn.sizes import (
    MOST_DENSITY,
    SKETCH_SAMPLES,
    SKETCH_WIDTH,
    WIDTHS,
    Purpose,
    point_counts,
)
from eqdisc.pinn.surrogate import Surrogate
from eqdisc.pinn.trainer import Trainer
from eqdisc.symbolic.library import Library

BURSTS, BURST = 3, 6
"""A round is so many bursts of so many steps, each burst on fresh points."""
FIRST_DAMPING, REDAMPING = 1500, 10
"""Times the rows' mean square; and times the last damping, in each later round. With less, a
network grows rough between sparse points."""
OVERFIT = 3
"""A network overfits when its loss on fresh points is this many times that on its own."""
GAIN = 1.5
"""A correction must lower the squared error by this factor."""
SURE = 1e-2
"""A corrected estimate with a smaller error is held through the next round."""
IDLE = 0.02
"""A patch with a smaller share of the information is trained no further."""


class Joint:
    """The state of one fit."""

    def __init__(self, library: Library, trainer: Trainer, seed: int | list[int]) -> None:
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
        self._visited: list[np.ndarray] = []
        self._held = False
        self._sure: Assessment | None = None
        """The best corrected estimate that showed no misfit."""

    @property
    def spent(self) -> bool:
        """Whether the steps or the budget have run out."""
        steps = self.options.steps or np.inf
        return self.trainer.work >= self.trainer.budget or self.steps >= steps

    @property
    def best(self) -> Assessment | None:
        """The latest estimate, unless a corrected one of the same directions had smaller errors."""
        now, sure = self.latest, self._sure
        if now and sure and (now.loose == sure.loose).all() and sure.error < now.error:
            return sure
        return now

    def sketch(self, experiment: Experiment, box: np.ndarray) -> Patch:
        """A patch with a narrow network, fitted roughly to its data to learn where to sample."""
        width = self.options.width or SKETCH_WIDTH
        patch = Patch(self.form, experiment, box, width, self.options, self.rng, self.device)
        # Until there is a check, the rows are scaled for errors of a hundredth.
        self._fit_data(patch, self.options.samples or SKETCH_SAMPLES, 100, steps=24, damping=1e5)
        return patch

    def warm_up(self, patch: Patch) -> Patch:
        """Fit a sketched patch closely to the data alone."""
        patch.review()
        patch.widen(self.options.width or WIDTHS[0])
        samples, _ = point_counts(patch, self.options, "check")
        while True:
            self._fit_data(patch, samples, 1, steps=18, damping=300)
            patch.review()
            fitted, (samples, _) = samples, point_counts(patch, self.options, "check")
            if not (patch.starved and samples > fitted):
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

    def retire_idle(self, *, windows: bool = True) -> None:
        """Stop training the patches that say little. The misfit that they showed still counts."""
        assert self.latest
        idle = (self.latest.shares < IDLE) & [windows or patch.whole for patch in self.patches]
        self.retired += compress(self.latest.patches, idle)
        self.patches = list(compress(self.patches, ~idle))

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
        rival.patches, rival._visited = [patch.copy() for patch in patches], []
        rival.point, rival._held = np.clip(point, *self.bounds), False
        rival.round()
        if _level(rival.patches) < _level(self.patches):
            vars(self).update(vars(rival))
        self.steps = rival.steps

    @property
    def noisy(self) -> bool:
        """Whether noise is what limits every patch."""
        return all(patch.check.noisy for patch in self.patches)

    def round(self) -> Assessment:
        """Bursts of steps on the whole loss, then a check on other points, and a new estimate.

        While the coefficients are held the patches share nothing, and each goes at its own pace.
        """
        groups = [[patch] for patch in self.patches] if self._held else [self.patches]
        first = reached = self.steps
        parts: list[Sequence[Block]] = []
        for group in groups:
            self.steps = first
            parts += self._bursts(group).parts
            self.steps = reached = max(reached, self.steps)
        return self._conclude(self._loss(parts))

    def _bursts(self, patches: list[Patch]) -> Loss:
        """Train some patches together, and return the last loss."""
        level, trained = min(patch.check.total for patch in self.patches), None
        for _ in range(BURSTS):
            loss = self._fresh_loss(patches, self.point, "train")
            if self._held:
                loss = replace(loss, bounds=self._tensor(self.point).expand(2, -1))
            vector = self._vector(loss, patches)
            fresh, known = _mean_squares(loss, vector), [patch.damping for patch in patches]
            damping = max(known) if all(known) else FIRST_DAMPING * sum(fresh)
            if trained:
                damping *= _curb_overfitting(patches, trained, fresh)
            last = self.trainer.run(
                loss,
                vector,
                partial(self._keep, patches, loss),
                steps=min(BURST, (self.options.steps or self.steps + BURST) - self.steps),
                level=level,
                damping=damping,
                stall=0,
            )
            self._visited.append(self.point)
            if last is None or self.spent:
                break
            trained = _mean_squares(loss, last.vector)
            for patch in patches:
                patch.damping = last.damping
        for patch in patches:
            patch.damping *= REDAMPING
        return loss

    def glance(self) -> None:
        """Correct new patches before they are trained. That alone may better the estimate."""
        assert self.latest
        if (now := self._corrected()).betters(self.latest):
            self._adopt(now)
            self.retire_idle(windows=False)

    def assess(self) -> Assessment:
        """The plain estimate as it stands, within a round."""
        loss = self._fresh_loss(self.patches, self.point, "check")
        for patch in self.patches:
            patch.review(self.point)
        return self._plain(loss)

    def _plain(self, loss: Loss) -> Assessment:
        drift = self.point - np.mean(self._visited[-BURSTS:] or [self.point], axis=0)
        return assess(self.patches, loss, self.point, drift, self.retired)

    def _corrected(self) -> Assessment:
        """The estimate from copies of the networks with linear corrections, on fresh points."""
        patches = [patch.copy() for patch in self.patches]
        loss = self._fresh_loss(patches, self.point, "correct")
        steps, shift = loss.unpack(linear_step(loss, self._vector(loss, patches)))
        point = self.point + shift.cpu().numpy()
        for patch, step in zip(patches, steps, strict=True):
            patch.surrogate = patch.surrogate.corrected(step)
            patch.review(point)
        loss = self._fresh_loss(patches, point, "check")
        return assess(patches, loss, point, 0 * point, self.retired)

    def _conclude(self, loss: Loss) -> Assessment:
        """The plain estimate, or the corrected one if the data are clean and it is better."""
        for patch in self.patches:
            patch.review(self.point)
        clean = any(patch.check.clean for patch in self.patches)
        if clean and self.options.optimizer == "gauss-newton":
            now = self._corrected()
            closer = _level(self.patches) > GAIN * _level(now.patches)
            # Its margins are wider, which may leave open a direction that the plain one closes.
            if closer and (not now.loose.any() or now.loose.sum() <= self._plain(loss).loose.sum()):
                return self._adopt(now)
        self.latest, self._held = self._plain(loss), False
        return self.latest

    def _adopt(self, now: Assessment) -> Assessment:
        """Go on from a corrected estimate. Networks in training would only pull a sure one off."""
        self.latest, self._held = now, now.error < SURE and not now.loose.any()
        if self._held:
            self.point = now.estimate.point
            self._tell()
        if not misfits(now.estimate, 0):
            self._sure = self.best
        return now

    def _fresh_loss(self, patches: Sequence[Patch], point: np.ndarray, purpose: Purpose) -> Loss:
        return self._loss([self._blocks(patch, point, purpose) for patch in patches])

    def _blocks(self, patch: Patch, point: np.ndarray, purpose: Purpose) -> list[Block]:
        samples, count = point_counts(patch, self.options, purpose)
        blocks = patch.data_blocks(samples)
        blocks.append(patch.equation_block(count, point))
        if self.laws:
            loss, rows = patch.check.total, patch.samples
            setting = (self.form, self.laws, patch.box, point, self.options)
            blocks.append(penalty_block(patch.surrogate, *setting, loss=loss, rows=rows))
        return blocks

    def _keep(self, patches: Sequence[Patch], loss: Loss, vector: Tensor) -> None:
        weights, coefficients = loss.unpack(vector)
        self.point, self.steps = coefficients.cpu().numpy(), self.steps + 1
        for patch, own in zip(patches, weights, strict=True):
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


def _curb_overfitting(patches: Sequence[Patch], trained: list[float], fresh: list[float]) -> float:
    """Give more points to networks that overfit, and return the factor on the damping."""
    for patch, old, new in zip(patches, trained, fresh, strict=True):
        if new > OVERFIT * old:
            patch.density = min(1.3 * patch.density, MOST_DENSITY)
    return 3 * float(np.clip(sum(fresh) / sum(trained), 1, 30))


def _level(patches: Sequence[Patch]) -> float:
    """The geometric mean of the patches' squared errors."""
    return float(np.exp(np.mean(np.log([patch.check.total for patch in patches]))))


def _mean_squares(loss: Loss, vector: Tensor) -> list[float]:
    return [float(rows.square().mean()) + 1e-300 for rows in loss.residuals(vector)]
