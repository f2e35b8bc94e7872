"""The inverse problem: train, then zoom in or widen the networks for as long as that pays."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch

from eqdisc.data.observations import Observations
from eqdisc.inference.estimate import Estimate, Probe
from eqdisc.inference.measuring import misfits
from eqdisc.pinn.assessment import Assessment
from eqdisc.pinn.combining import allow_for_misfit
from eqdisc.pinn.growth import Move, by_experiment, moves, zoom
from eqdisc.pinn.joint import Joint
from eqdisc.pinn.options import Training
from eqdisc.pinn.patch import ROUGH, Patch
from eqdisc.pinn.progress import progress_bar
from eqdisc.pinn.record import describe
from eqdisc.pinn.trainer import Trainer
from eqdisc.symbolic.library import Library

BUDGET = 70.0
"""In the trainer's rough core-seconds."""
LOST = 0.15
"""A network that misses its data by more, beyond their noise, has failed."""
OTHER_STARTS = (8, -8, 4, -4)
"""In natural units, on the side of zero where the first round ended."""
ATTEMPTS, ALIAS = 5, 1.4
"""The most fits, while each makes a field rougher than the data alone do by this factor."""
EXACT = 6e-5
"""A direction that is open at this relative error is taken to stay open."""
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
        trainer = Trainer(options, np.inf if options.steps else BUDGET, report)
        attempts = [_attempt(Joint(library, trainer, seed), observations, start)]
        while len(attempts) < ATTEMPTS and not options.steps and _may_be_alias(*attempts[-1]):
            joint = Joint(library, trainer, [seed, len(attempts)])
            attempts.append(_attempt(joint, observations, start))
        sound = [attempt for attempt in attempts if _fits(*attempt)] or attempts[:1]
        joint, message = min(sound, key=lambda attempt: _roughness(attempt[0]))
        best = joint.best
        details = describe(joint, observations.experiments[0])
    if (failure := _failure(joint, message)) or not best:
        failed = Estimate.failure(len(joint.point), failure, details)
        return failed, lambda form: failed
    if message and best.loose.any():
        message += " More training may determine what it leaves open."
    estimate = replace(allow_for_misfit(best.estimate), message=message, details=details)
    return replace(estimate, status="unfinished" if message else "converged"), best.probe


def _attempt(
    joint: Joint, observations: Observations, start: np.ndarray | None
) -> tuple[Joint, str]:
    """A whole fit, and why it is unfinished if it is."""
    try:
        _survey(joint, observations, start)
        if start is None:
            _try_other_starts(joint)
        return joint, "" if _train(joint) else "The PINN ran out of steps while still improving."
    except KeyboardInterrupt:
        _salvage(joint)
        return joint, "The PINN was interrupted. This is its best fit so far."
    except np.linalg.LinAlgError:
        return joint, "The PINN stopped where the equation's terms became undefined or overflowed."


def _fits(joint: Joint, message: str) -> bool:
    return bool(joint.best and not message and not misfits(joint.best.estimate, ROUGH))


def _may_be_alias(joint: Joint, message: str) -> bool:
    """Whether the equation was met by putting waves between a few sensors.

    Another equation, with a smoother field, may then fit as well, and is the one to report.
    """
    return _fits(joint, message) and not joint.spent and _roughness(joint) > ALIAS


def _roughness(joint: Joint) -> float:
    return max((patch.roughening for patch in joint.patches), default=1.0)


def _survey(joint: Joint, observations: Observations, start: np.ndarray | None) -> None:
    """Fit the data alone: each experiment whole, or in windows if that is too hard."""
    joint.patches = [joint.sketch(each, each.box) for each in observations]
    joint.start(start)
    for patch in joint.patches:
        joint.warm_up(patch)
    joint.start(start)
    tolerance = ROUGH
    while zoom(joint, tolerance):
        joint.start(start)
        # The verdict now rests on the windows, whose errors must be well below a misfit's.
        tolerance = ROUGH / 10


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
    tried: dict[Move, float] = {}
    while not _precise(joint, now):
        levels = {patch: patch.check.total for patch in joint.patches}
        finest = min(levels.values())
        moved = np.abs(now.estimate.point - last.estimate.point) if last else np.inf
        steady = np.all(now.loose | (moved <= 2 * np.sqrt(np.diag(now.estimate.covariance))))
        if joint.spent:
            close = _precise(joint, now, slack=100)
            return bool(last and (close or (steady and (_settled(now) or joint.noisy))))
        gains = [before.get(patch, np.inf) / level for patch, level in levels.items()]
        slow = bool(np.average(gains, weights=now.shares) < 2)
        untried = (m for m in moves(joint, now, slow) if finest < tried.get(m, np.inf) / 1.5)
        if move := next((move for move in untried if move(joint, now)), None):
            tried[move] = finest
            if joint.latest and _precise(joint, joint.latest):
                return True
        elif not slow:
            joint.retire_idle()
        elif steady:
            return True
        last, before, now = now, levels, joint.round()
    return True


def _settled(now: Assessment) -> bool:
    """A direction that looks open may yet close when the networks are more exact."""
    return not now.loose.any() or now.levels.min() < EXACT**2


def _precise(joint: Joint, now: Assessment, slack: float = 1) -> bool:
    return _settled(now) and now.error < slack * joint.options.precision


def _salvage(joint: Joint) -> None:
    """After an interrupt, take in the unfinished round if it has got further than the last."""
    if joint.started:
        with suppress(KeyboardInterrupt, np.linalg.LinAlgError):
            now = joint.assess()
            if not (joint.latest and joint.latest.error < now.error):
                joint.latest = now


def _failure(joint: Joint, stopped: str) -> str:
    """Why there is no result; empty if there is one."""
    if joint.latest is None:
        return f"{stopped.split('.')[0]}, before it had fitted the equation."
    for own in by_experiment(joint.retired + joint.patches):
        data = f"the data of {own[0].experiment.source}" if own[0].experiment.source else "the data"
        scatters = (scatter for patch in own for scatter in patch.alone.fields.values())
        if all(scatter.noise > ALL_NOISE * scatter.variance for scatter in scatters):
            return (
                f"The network found no smooth field in {data}: neighbouring values are unrelated. "
                "Check the order of the axes, and that the data resolve the field."
            )
        if (missed := min(patch.shortfall for patch in own)) > LOST:
            return (
                f"The network could not fit {data}: it misses them by {missed:.0%} beyond their "
                "noise. Give data that resolve the field, or a --window on a simpler part."
            )
    return ""
