"""The inverse problem: networks that fit the data while obeying a library's equation."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from eqdisc.data.observations import Experiment, Observations
from eqdisc.inference.estimate import Estimate, Probe
from eqdisc.inference.rank import split_directions
from eqdisc.pinn.balance import balance
from eqdisc.pinn.devices import choose_device
from eqdisc.pinn.losses import Block, Loss
from eqdisc.pinn.options import Training
from eqdisc.pinn.patch import Patch
from eqdisc.pinn.probe import probe
from eqdisc.pinn.progress import Report, progress_bar
from eqdisc.pinn.regression import Regression
from eqdisc.pinn.surrogate import Surrogate
from eqdisc.pinn.trainer import Trainer
from eqdisc.pinn.uncertainty import Evidence, combine, weigh
from eqdisc.pinn.windows import choose_windows
from eqdisc.symbolic.library import Library

WIDTHS = (12, 17, 24)
BUDGET = 80.0
"""In the trainer's rough core-seconds."""
WINDOWS = 3
CLOSE, ROUGH, LOST = 1e-3, 0.03, 0.15
"""Relative errors beyond the noise. Above these a patch is worth zooming into; is of no use beside
its windows; has failed to fit."""
WEIGHT = 1.0
BURSTS, BURST, OVERFIT, POWER = 3, 6, 3, 1


def fit_pinn(
    library: Library,
    observations: Observations,
    options: Training,
    seed: int,
    start: np.ndarray | None = None,
) -> tuple[Estimate, Probe]:
    """Fit a library's coefficients. On Ctrl-C the best fit so far is returned, as unfinished."""
    with progress_bar() as report, torch.no_grad():
        fit = Inverse(library, options, seed, report)
        try:
            finished = fit.train(observations, start)
            message = "" if finished else "The PINN ran out of steps while it was still improving."
        except KeyboardInterrupt:
            message = "The PINN was interrupted. This is its best fit so far."
            fit.salvage()
        return fit.result(message)


class Inverse:
    """The state of one fit: its patches, and the coefficients that they share."""

    def __init__(self, library: Library, options: Training, seed: int, report: Report) -> None:
        self.form, self.options = library.form, options
        self.device = choose_device(options.device)
        self.rng = np.random.default_rng(seed)
        self.trainer = Trainer(options, np.inf if options.steps else BUDGET, report)
        names, given = self.form.coefficient_names, library.canonical_values(library.start)
        self.start = np.array([float(given.get(c, np.nan)) for c in self.form.coefficients])
        limits = [library.bounds.get(name, (-np.inf, np.inf)) for name in names]
        self.bounds = np.reshape(limits, (-1, 2)).T
        self.point, self.scales = self.start, np.ones(len(names))
        self.patches: list[Patch] = []
        self.steps, self.damping = 0, 1e4
        self.loss: Loss | None = None
        """That of the round in progress."""
        self.latest: tuple[Estimate, Probe] | None = None
        self.visited: list[np.ndarray] = []
        self.evidence: list[Evidence] = []

    def train(self, observations: Observations, start: np.ndarray | None) -> bool:
        """Train and refine until more work gains little. False if the budget ran out first."""
        self.patches = [self._new_patch(experiment, experiment.box) for experiment in observations]
        self._start(start)
        while self._zoom(ROUGH):
            self._start(start)
        errors, refined_at = [np.inf], np.inf
        while not self._spent():
            before = [patch.check.total for patch in self.patches]
            self._round()
            errors.append(self._error())
            if errors[-1] < self.options.precision:
                return True
            gains = [old / p.check.total for old, p in zip(before, self.patches, strict=True)]
            if len(errors) > 2 and np.average(gains, weights=self._shares()) < 2:
                level = min(patch.check.total for patch in self.patches)
                if level > refined_at / 1.5 or not self._refine():
                    return True
                refined_at = level
        return errors[-1] < 100 * self.options.precision or errors[-1] > 0.7 * errors[-2]

    def _spent(self) -> bool:
        return self.trainer.work >= self.trainer.budget or self.steps >= (
            self.options.steps or np.inf
        )

    def _new_patch(self, experiment: Experiment, box: np.ndarray) -> Patch:
        """A patch fitted to the data alone."""
        width = self.options.width or WIDTHS[0]
        patch = Patch(self.form, experiment, box, width, self.options, self.rng, self.device)
        nothing = np.zeros(len(self.start))
        for steps, gain in ((15, 100), (15, 1)):
            loss = self._loss([patch.data_blocks(self._samples(patch), gain)])

            def keep(vector: Tensor, loss: Loss = loss) -> None:
                patch.surrogate = Surrogate(patch.surrogate.network, loss.unpack(vector)[0][0])

            vector = loss.pack([patch.surrogate.weights], self._tensor(nothing))
            self.trainer.run(
                loss,
                vector,
                keep,
                steps=steps,
                level=patch.check.total / gain**2,
                damping=10.0 * gain**2 if gain>1 else 300,
                stall=0.01,
            )
            patch.review()
        return patch

    def _start(self, start: np.ndarray | None) -> None:
        """Start from the given point, else the user's values, else least squares on the networks."""
        points = [patch.draw_points(1000) for patch in self.patches]
        surrogates = [patch.surrogate for patch in self.patches]
        weights = [
            balance(s, self.form, p, None).weights for s, p in zip(surrogates, points, strict=True)
        ]
        regression = Regression(self.form, surrogates, points, weights)
        if start is None:
            fitted = regression.solve(self.start, self.bounds)
            start = np.where(np.isnan(self.start), fitted, self.start)
        self.point, self.scales = start, regression.scales(start)

    def _samples(self, patch: Patch) -> int:
        """More data rows for a larger network, and many more where noise must average out."""
        wanted = max(1500, round(1.2 * patch.surrogate.network.size))
        return self.options.samples or (wanted * 4 if patch.check.noisy else wanted)

    def _round(self) -> None:
        """Bursts of steps, each on fresh points; then a check on others, and a new estimate."""
        level = min(patch.check.total for patch in self.patches)
        trained = None
        for _ in range(BURSTS):
            loss = self.loss = self._loss([self._blocks(patch) for patch in self.patches])
            vector = self._vector(loss)
            if trained:
                self._curb_overfitting(trained, _mean_squares(loss, vector))
            steps = min(BURST, (self.options.steps or np.inf) - self.steps)
            last = self.trainer.run(
                loss, vector, self._keep, steps=int(steps), level=level, damping=self.damping, stall=0
            )
            if last is None or self._spent():
                break
            self.visited.append(self.point)
            self.damping, trained = last.damping, _mean_squares(loss, last.vector)
        self._assess(loss)
        self.damping *= 10
        self.loss = None

    def _blocks(self, patch: Patch) -> list[Block]:
        usual = max(1200, 1.2 * patch.surrogate.network.size)
        count = self.options.collocation or round(usual * patch.density)
        data = patch.data_blocks(self._samples(patch))
        return [*data, patch.equation_block(count, self.point, WEIGHT)]

    def _curb_overfitting(self, trained: list[float], fresh: list[float]) -> None:
        """A network that does far worse on fresh points needs more of them, and shorter steps."""
        self.gaps = [new / old for old, new in zip(trained, fresh)]
        for patch, old, new in zip(self.patches, trained, fresh, strict=True):
            if new > OVERFIT * old:
                patch.density = min(1.3 * patch.density, 3)
        self.damping *= 3 * np.clip(sum(fresh) / sum(trained), 1, 30) ** POWER

    def _vector(self, loss: Loss) -> Tensor:
        return loss.pack([p.surrogate.weights for p in self.patches], self._tensor(self.point))

    def _keep(self, vector: Tensor) -> None:
        assert self.loss
        weights, coefficients = self.loss.unpack(vector)
        self.point, self.steps = coefficients.cpu().numpy(), self.steps + 1
        for patch, own in zip(self.patches, weights, strict=True):
            patch.surrogate = Surrogate(patch.surrogate.network, own)
        if self.options.monitor:
            self.options.monitor(
                dict(zip(self.form.coefficient_names, self.point.tolist(), strict=True))
            )

    def _assess(self, loss: Loss) -> None:
        for patch in self.patches:
            patch.review(self.point)
        self.evidence = [
            weigh(patch, replace(loss, parts=[blocks]), self._tensor(self.point))
            for patch, blocks in zip(self.patches, loss.parts, strict=True)
        ]
        surrogates = [patch.surrogate for patch in self.patches]
        self.latest = (
            combine(self.patches, self.evidence, self.point, self.scales, self.point - np.mean(self.visited[-3:] or [self.point], axis=0)),
            partial(probe, list(self.patches), surrogates, [e.shaken for e in self.evidence]),
        )

    def _error(self) -> float:
        """The largest standard error along a determined direction, in natural units."""
        assert self.latest
        covariance = self.latest[0].covariance / np.outer(self.scales, self.scales)
        return float(np.sqrt(np.linalg.eigvalsh(covariance).max(initial=0)))

    def _shares(self) -> np.ndarray:
        """Each patch's largest share of the information along any determined direction."""
        assert self.latest
        estimate = self.latest[0]
        directions = split_directions(estimate.information, estimate.noise_information, self.scales)
        basis = directions.determined / self.scales[:, None]
        own = [basis.T @ e.information @ basis for e in self.evidence]
        whole = np.linalg.pinv(np.sum(own, axis=0))
        return np.array([np.linalg.eigvals(whole @ part).real.max(initial=1e-9) for part in own])

    def _refine(self) -> bool:
        """Zoom in or widen the networks, if their own error is what limits the fit."""
        shares = self._shares()
        if self.options.width:
            return False
        if self._zoom(CLOSE, shares):
            return True
        widened = False
        for patch, share in zip(self.patches, shares, strict=True):
            wider = [width for width in WIDTHS if width > patch.surrogate.network.width]
            limited = not patch.check.noisy or patch.check.equation > 0.1 * patch.check.data
            if wider and limited and share > 0.4 * shares.max():
                patch.widen(wider[0])
                widened = True
        return widened

    def _zoom(self, tolerance: float, shares: np.ndarray | None = None) -> bool:
        """Add windows to each experiment whose best patch misses the data by more than `tolerance`."""
        if self.options.width or self.trainer.work > self.trainer.budget / 2:
            return False
        zoomed = False
        experiments = list({id(p.experiment): p.experiment for p in self.patches}.values())
        for experiment in experiments:
            own = [patch for patch in self.patches if patch.experiment is experiment]
            if any(_shortfall(patch) < tolerance for patch in own):
                continue
            parents = own[-WINDOWS:]
            count = -(-WINDOWS // (len(parents) * len(experiments)))
            boxes = [box for patch in parents for box in choose_windows(patch, self.point, count)]
            if boxes:
                windows = [self._new_patch(experiment, box) for box in boxes]
                useless = [
                    p
                    for p in own
                    if p is not own[0] or len(own) == WINDOWS or _shortfall(p) > ROUGH
                ]
                self.patches = [p for p in self.patches if p not in useless] + windows
                zoomed, self.damping = True, 1e4
        return zoomed

    def salvage(self) -> None:
        """After an interrupt, take in the unfinished round if it has got further than the last."""
        if self.loss and self.steps:
            with suppress(KeyboardInterrupt, np.linalg.LinAlgError):
                earlier, error = self.latest, self._error() if self.latest else np.inf
                self._assess(self.loss)
                self.latest = self.latest if self._error() < error else earlier

    def result(self, message: str) -> tuple[Estimate, Probe]:
        details = {
            "device": str(self.device),
            "steps": self.steps,
            "history": self.trainer.history,
            "networks": [_describe(patch) for patch in self.patches],
        }
        failure = partial(Estimate.failure, len(self.start), details=details)
        if self.latest is None:
            estimate = failure("The PINN was interrupted before it had fitted the equation.")
        elif (missed := min(map(_shortfall, self.patches))) > LOST:
            estimate = failure(
                f"The network could not fit the data: it misses them by {missed:.0%} beyond their "
                "noise. Give data that resolve the field, or a --window on a simpler part."
            )
        else:
            status = "unfinished" if message else "converged"
            return replace(
                self.latest[0], status=status, message=message, details=details
            ), self.latest[1]
        return estimate, lambda form: estimate

    def _loss(self, parts: Sequence[Sequence[Block]]) -> Loss:
        return Loss(parts, self._tensor(self.scales), self._tensor(self.bounds))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float64, device=self.device)


def _mean_squares(loss: Loss, vector: Tensor) -> list[float]:
    return [float(rows.square().mean()) for rows in loss.residuals(vector)]


def _shortfall(patch: Patch) -> float:
    """The relative error that a patch's network leaves in the data, beyond their noise."""
    return min(
        0.0 if check.noisy else check.systematic**0.5 for check in (patch.alone, patch.check)
    )


def _describe(patch: Patch) -> dict[str, object]:
    network = patch.surrogate.network
    return {
        "box": dict(zip(patch.form.axis_names, patch.box.T.tolist(), strict=True)),
        "layers": [network.width] * network.depth,
        "samples": patch.samples,
        "collocation": len(patch.collocation),
        "noise": {n: s.noise**0.5 * patch.amplitude(n) for n, s in patch.check.fields.items()},
        "data_error": patch.check.systematic**0.5,
        "equation_error": patch.check.equation**0.5,
    }
