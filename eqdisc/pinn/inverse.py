"""The inverse problem: train, then zoom in or widen the networks for as long as that pays."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch

from eqdisc.data.observations import Observations
from eqdisc.errors import InputError
from eqdisc.inference.estimate import Estimate, Probe
from eqdisc.inference.measuring import misfits
from eqdisc.pinn.aliases import ATTEMPTS, ENOUGH, agree, fineness, fits, suspect
from eqdisc.pinn.assessment import Assessment
from eqdisc.pinn.combining import allow_for_misfit
from eqdisc.pinn.growth import Move, by_experiment, moves, zoom
from eqdisc.pinn.joint import Joint
from eqdisc.pinn.options import Training
from eqdisc.pinn.patch import ROUGH, Patch
from eqdisc.pinn.progress import progress_bar
from eqdisc.pinn.record import describe
from eqdisc.pinn.trainer import Trainer
from eqdisc.symbolic.gauge import free_scalings
from eqdisc.symbolic.library import Library
from eqdisc.text import listing

BUDGET = 70.0
"""In the trainer's rough core-seconds."""
LOST = 0.15
"""A network that misses its data by more, beyond their noise, has failed."""
OTHER_STARTS = (8, -8, 4, -4)
"""In natural units, on the side of zero where the first round ended."""
EXACT = 1e-5
"""A direction that is open at this relative error is taken to stay open."""
CREEP = 0.7
"""Standard errors a round. Such moves add up, being all in one direction."""
ALL_NOISE = 0.9
"""Data of which a larger share of the variance looks like noise hold no field to fit."""
AMBIGUOUS = (
    "Different coefficients fit the data equally well, each with waves between the measurements "
    "that no datum sees. Measure at more places or times."
)


def fit_pinn(
    library: Library,
    observations: Observations,
    options: Training,
    seed: int,
    start: np.ndarray | None = None,
) -> tuple[Estimate, Probe]:
    """Fit a library's coefficients. On Ctrl-C the best fit so far is returned, as unfinished."""
    _check_hidden(library, observations)
    with progress_bar() as report, torch.no_grad(), np.errstate(all="ignore"):
        trainer = Trainer(options, np.inf if options.steps else BUDGET, report)
        joints, message, ambiguous = [Joint(library, trainer, seed)], "", False
        try:
            finished = _attempt(joints[0], observations, start)
            if suspect(joints[0]) and not options.steps:
                joints = _rivals(library, joints[0], observations, start, seed)
                ambiguous = suspect(joints[0]) and not agree(joints)
                finished = ambiguous or _train(joints[0])
            message = "" if finished else "The PINN ran out of steps while still improving."
        except KeyboardInterrupt:
            message = "The PINN was interrupted. This is its best fit so far."
            _salvage(joints[0])
        except np.linalg.LinAlgError:
            message = "The PINN stopped where the equation's terms became undefined or overflowed."
        joint = joints[0]
        best = joint.best
        details = describe(joint, observations.experiments[0])
    if (failure := AMBIGUOUS if ambiguous else _failure(joint, message)) or not best:
        failed = Estimate.failure(len(joint.point), failure, details)
        return failed, lambda form: failed
    if message and best.loose.any():
        message += " More training may determine what it leaves open."
    estimate = replace(allow_for_misfit(best.estimate), message=message, details=details)
    return replace(estimate, status="unfinished" if message else "converged"), best.probe


def _check_hidden(library: Library, observations: Observations) -> None:
    """A free scale makes the valley of best fits a curve, on which no linear estimate holds."""
    hidden = {f for f in library.form.fields if not any(f in e.fields for e in observations)}
    for way in free_scalings(library.form, hidden) if hidden else ():
        fields, names = sorted(way.keys() & hidden), sorted(way.keys() - hidden)
        raise InputError(
            f"No data can determine {listing(names)}: {listing(fields)} is not measured, and its "
            f"size can make up for them. Choose that size by fixing one, as with --fix "
            f"{names[0]}=1, or measure {fields[0]}."
        )


def _attempt(joint: Joint, observations: Observations, start: np.ndarray | None) -> bool:
    """Fit from fresh networks, until the fit is finished or looks like an alias."""
    _survey(joint, observations, start)
    if start is None:
        _try_other_starts(joint)
    return _train(joint, wary=not joint.options.steps)


def _rivals(
    library: Library, first: Joint, observations: Observations, start: np.ndarray | None, seed: int
) -> list[Joint]:
    """Fit again until a field is smooth between the sensors. Returns the fits, smoothest first."""
    joints = [first]
    for number in range(1, ATTEMPTS):
        settled = not suspect(joints[-1]) or (len(joints) >= ENOUGH and agree(joints))
        if settled or first.trainer.work > first.trainer.budget / 2:
            break
        rival = Joint(library, first.trainer, [seed, number])
        _attempt(rival, observations, start)
        joints += [rival] if fits(rival) else []
    return sorted(joints, key=fineness)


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


def _train(joint: Joint, wary: bool = False) -> bool:
    """Train and refine until more work gains little. False if the budget ran out well before."""
    last, grown, now = None, False, joint.latest or joint.round()
    before: dict[Patch, float] = {}
    tried: dict[Move, float] = {}
    while not (_precise(joint, now) or (wary and suspect(joint))):
        levels = {patch: patch.check.total for patch in joint.patches}
        finest = min(levels.values())
        steady = _steady(last, now, 2)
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
        elif steady and not _creeping(joint, None if grown else last, now):
            return True
        last, before, grown, now = now, levels, bool(move), joint.round()
    return True


def _steady(last: Assessment | None, now: Assessment, sigmas: float) -> bool:
    """Whether what is determined has moved by at most so many standard errors."""
    moved = np.abs(now.estimate.point - last.estimate.point) if last else np.inf
    return bool(np.all(now.loose | (moved <= sigmas * np.sqrt(np.diag(now.estimate.covariance)))))


def _creeping(joint: Joint, last: Assessment | None, now: Assessment) -> bool:
    """Noise hides a network's gains from the loss, while the coefficients still follow them."""
    hidden = any(patch.check.noisy and patch.check.strained for patch in joint.patches)
    return hidden and not (last and _steady(last, now, CREEP))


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
