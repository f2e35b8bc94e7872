"""The inverse problem: train, then zoom in or widen the networks for as long as that pays."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch

from eqdisc.data.observations import Observations
from eqdisc.inference.estimate import Estimate, Probe
from eqdisc.inference.measuring import misfits
from eqdisc.inference.rank import split_directions
from eqdisc.pinn.combining import HARD_STRAIN, allow_for_misfit
from eqdisc.pinn.joint import Assessment, Joint
from eqdisc.pinn.options import Training
from eqdisc.pinn.patch import Patch
from eqdisc.pinn.progress import progress_bar
from eqdisc.pinn.record import describe
from eqdisc.pinn.trainer import Trainer
from eqdisc.pinn.windows import choose_windows
from eqdisc.symbolic.library import Library

WIDTHS = (12, 17, 24)
BUDGET = 70.0
"""In the trainer's rough core-seconds."""
WINDOWS = 3
CLOSE, ROUGH, LOST = 1.5e-4, 0.025, 0.15
"""A patch that misses its data by more, beyond their noise, is in turn: worth zooming into, of no
use beside its windows, and a failure."""
OTHER_STARTS = (8, -8, 4, -4)
"""In natural units, on the side of zero where the first round ended."""
EXACT = 6e-5
"""A direction that is open at this relative error is taken to stay open."""
IDLE = 0.02
"""A patch with a smaller share of the information is trained no further."""
ALL_NOISE = 0.9
"""Data of which a larger share of the variance looks like noise hold no field to fit."""


def fit_pinn(
    library: Library,
    observations: Observations,
    options: Training,
    seed: int,
    start: np.ndarray | None = None,
) -> tuple[Estimate, Probe]:
    """Fit a library's coefficients. On Ctrl-C the best fit so far is returned, as unfinished."""
    with progress_bar() as report, torch.no_grad(), np.errstate(all="ignore"):
        joint = Joint(library, Trainer(options, np.inf if options.steps else BUDGET, report), seed)
        try:
            _survey(joint, observations, start)
            if start is None:
                _try_other_starts(joint)
            message = "" if _train(joint) else "The PINN ran out of steps while still improving."
        except KeyboardInterrupt:
            message = "The PINN was interrupted. This is its best fit so far."
            _salvage(joint)
        except np.linalg.LinAlgError:
            message = "The PINN stopped where the equation's terms became undefined or overflowed."
        details = describe(joint, observations.experiments[0])
    if (failure := _failure(joint, message)) or not joint.latest:
        failed = Estimate.failure(len(joint.point), failure, details)
        return failed, lambda form: failed
    if message and _loose(joint.latest.estimate).any():
        message += " More training may determine what it leaves open."
    estimate = replace(allow_for_misfit(joint.latest.estimate), message=message, details=details)
    return replace(estimate, status="unfinished" if message else "converged"), joint.latest.probe


def _survey(joint: Joint, observations: Observations, start: np.ndarray | None) -> None:
    """Fit the data alone: each experiment whole, or in windows if that is too hard."""
    joint.patches = [joint.sketch(each, each.box) for each in observations]
    joint.start(start)
    for patch in joint.patches:
        joint.warm_up(patch, WIDTHS[0])
    joint.start(start)
    while _zoom(joint, ROUGH):
        joint.start(start)


def _try_other_starts(joint: Joint) -> None:
    """A misfit may be a local minimum, so look for a better one.

    Between sparse measurements a network's derivatives are mostly error, which makes least squares
    start the coefficients too near zero. Starts that are too large come down more reliably.
    """
    fresh = [patch.copy() for patch in joint.patches]
    joint.round()
    sought = np.isnan(joint.given)
    outwards = np.copysign(joint.scales, joint.point)
    for factor in OTHER_STARTS if sought.any() else ():
        if joint.spent or not (joint.latest and misfits(joint.latest.estimate, ROUGH)):
            return
        joint.retry(fresh, np.where(sought, factor * outwards, joint.given))


def _train(joint: Joint) -> bool:
    """Train and refine until more work gains little. False if the budget ran out well before."""
    last, now = None, joint.latest or joint.round()
    before: dict[Patch, float] = {}
    tried: dict[Callable, float] = {}
    while True:
        levels = {patch: patch.check.total for patch in joint.patches}
        finest, loose = min(levels.values()), _loose(now.estimate)
        moved = np.abs(now.estimate.point - last.estimate.point) if last else np.inf
        steady = np.all(loose | (moved <= 2 * np.sqrt(np.diag(now.estimate.covariance))))
        # A direction that looks open may yet close when the networks are more exact.
        settled = not loose.any() or finest < EXACT**2
        if settled and now.error < joint.options.precision:
            return True
        if joint.spent:
            close = settled and now.error < 100 * joint.options.precision
            return bool(last and (close or (steady and (settled or _limited_by_noise(joint)))))
        gains = [before.get(patch, np.inf) / level for patch, level in levels.items()]
        if np.average(gains, weights=now.shares) < 2:
            untried = [
                move for move in _moves(joint, now) if finest < tried.get(move, np.inf) / 1.5
            ]
            if move := next((move for move in untried if move(joint, now)), None):
                tried[move] = finest
            elif steady:
                return True
        else:
            joint.retire([p for p, share in zip(levels, now.shares, strict=True) if share < IDLE])
        last, before, now = now, levels, joint.round()


def _limited_by_noise(joint: Joint) -> bool:
    return all(patch.check.noisy for patch in joint.patches)


def _loose(estimate: Estimate) -> np.ndarray:
    """The coefficients that take part in an open direction, along which the fit may wander."""
    basis = split_directions(estimate.information, estimate.noise_information, estimate.scales).open
    return np.linalg.norm(basis, axis=1) > 0.01 * estimate.scales


def _moves(joint: Joint, now: Assessment) -> list[Callable[[Joint, Assessment], bool]]:
    """The ways to refine, the most promising first. Each says whether it changed anything."""
    if joint.options.width:
        return []
    shortfall = np.average([_shortfall(patch) for patch in joint.patches], weights=now.shares)
    if misfits(now.estimate, max(ROUGH, HARD_STRAIN**0.5 * shortfall)):
        # The fault is the equation's, and any equation fits a window that is small enough.
        return [_widen]
    return [_zoom_closer, _widen] if shortfall > CLOSE else [_widen, _zoom_closer]


def _widen(joint: Joint, now: Assessment) -> bool:
    """Widen the networks that matter most, where their own error limits the fit."""
    widened = False
    for patch, share in zip(joint.patches, now.shares, strict=True):
        wider = [width for width in WIDTHS if width > patch.surrogate.network.width]
        limited = not patch.check.noisy or patch.check.equation > 0.1 * patch.check.data
        if wider and limited and share > 0.5 * now.shares.max():
            patch.widen(wider[0])
            widened = True
    return widened


def _zoom_closer(joint: Joint, now: Assessment) -> bool:
    zoomed = _zoom(joint, CLOSE / 4)
    while zoomed and _zoom(joint, CLOSE):
        pass
    return zoomed


def _zoom(joint: Joint, tolerance: float) -> bool:
    """Add windows to each experiment whose finest patches miss the data by over `tolerance`."""
    if joint.options.width or joint.trainer.work > joint.trainer.budget / 2:
        return False
    groups, zoomed = _by_experiment(joint.patches), False
    for own in groups:
        whole = [patch for patch in own if patch.whole]
        parents = [patch for patch in own if not patch.whole] or whole
        if np.median([_shortfall(patch) for patch in parents]) < tolerance:
            continue
        count = -(-WINDOWS // (len(parents) * len(groups)))
        boxes = [box for patch in parents for box in choose_windows(patch, joint.point, count)]
        if boxes:
            windows = [joint.warm_up(joint.sketch(own[0].experiment, b), WIDTHS[0]) for b in boxes]
            kept = [patch for patch in whole if _shortfall(patch) < ROUGH]
            joint.patches = [patch for patch in joint.patches if patch not in own] + kept + windows
            zoomed = True
    return zoomed


def _by_experiment(patches: list[Patch]) -> list[list[Patch]]:
    sources = dict.fromkeys(id(patch.experiment) for patch in patches)
    return [[patch for patch in patches if id(patch.experiment) == key] for key in sources]


def _shortfall(patch: Patch) -> float:
    """The relative error that a patch's network leaves in the data, beyond their noise."""
    return min(
        0.0 if check.noisy else check.systematic**0.5 for check in (patch.alone, patch.check)
    )


def _salvage(joint: Joint) -> None:
    """After an interrupt, take in the unfinished round if it has got further than the last."""
    earlier = joint.latest
    if joint.started and not (earlier and earlier.steps == joint.steps):
        with suppress(KeyboardInterrupt, np.linalg.LinAlgError):
            now = joint.assess()
            joint.latest = earlier if earlier and earlier.error < now.error else now


def _failure(joint: Joint, stopped: str) -> str:
    """Why there is no result; empty if there is one."""
    if joint.latest is None:
        return f"{stopped.split('.')[0]}, before it had fitted the equation."
    for own in _by_experiment(joint.retired + joint.patches):
        data = f"the data of {own[0].experiment.source}" if own[0].experiment.source else "the data"
        scatters = (scatter for patch in own for scatter in patch.alone.fields.values())
        if all(scatter.noise > ALL_NOISE * scatter.variance for scatter in scatters):
            return (
                f"The network found no smooth field in {data}: neighbouring values are unrelated. "
                "Check the order of the axes, and that the data resolve the field."
            )
        if (missed := min(map(_shortfall, own))) > LOST:
            return (
                f"The network could not fit {data}: it misses them by {missed:.0%} beyond their "
                "noise. Give data that resolve the field, or a --window on a simpler part."
            )
    return ""
