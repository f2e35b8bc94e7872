"""Moves that give a fit more capacity: wider networks, or windows on smaller boxes."""

from collections.abc import Callable

import numpy as np

from eqdisc.inference.measuring import misfits
from eqdisc.pinn.assessment import Assessment
from eqdisc.pinn.combining import HARD_STRAIN
from eqdisc.pinn.devices import widths_on
from eqdisc.pinn.joint import Joint
from eqdisc.pinn.patch import ROUGH, Patch
from eqdisc.pinn.sizes import WIDTHS, room_to_widen
from eqdisc.pinn.windows import choose_windows

WINDOWS = 3
CLOSE = 1.5e-4
"""A window that misses its data by more, beyond their noise, is worth zooming into."""
CLOSEST = CLOSE / 4
"""The same for a network on a whole experiment, and for a window that cannot be widened."""
REACH = 10
"""Further training lowers the error bars of corrected networks by about this factor at most."""

Move = Callable[[Joint, Assessment], bool]
"""Says whether it changed anything."""


def moves(joint: Joint, now: Assessment, slow: bool) -> list[Move]:
    """The ways to refine a fit, the most promising first. `slow`: training now gains little."""
    shortfall = np.average([patch.shortfall for patch in now.patches], weights=now.shares)
    if joint.options.width:
        return []
    if misfits(now.estimate, max(ROUGH, HARD_STRAIN**0.5 * shortfall)):
        # The fault is the equation's, and any equation fits a window that is small enough.
        return [_widen] if slow else []
    far = shortfall > (CLOSEST if all(patch.whole for patch in now.patches) else CLOSE)
    if not slow:
        return [_zoom_closer] if far and _outgrown(joint, now) else []
    return [_zoom_closer, _widen] if far else [_widen, _zoom_closer]


def _outgrown(joint: Joint, now: Assessment) -> bool:
    """Whether more training is plainly not enough, so there is no need to wait until it slows.

    A corrected network is already near the best that its size allows. One on a whole experiment
    must first obey the equation, or it would leave a misfit on record that is none.
    """
    wholes = (patch for patch in now.patches if patch.whole)
    obedient = all(patch.check.total < HARD_STRAIN * patch.alone.data for patch in wholes)
    return now.corrected and obedient and now.error > REACH * joint.options.precision


def zoom(joint: Joint, tolerance: float) -> bool:
    """Add windows to each experiment whose finest patches miss the data by over `tolerance`."""
    if joint.options.width or joint.trainer.work > joint.trainer.budget / 2:
        return False
    groups, zoomed = by_experiment(joint.patches), False
    for own in groups:
        whole = [patch for patch in own if patch.whole]
        parents = [patch for patch in own if not patch.whole] or whole
        if np.median([patch.shortfall for patch in parents]) < tolerance:
            continue
        count = -(-WINDOWS // (len(parents) * len(groups)))
        boxes = [box for patch in parents for box in choose_windows(patch, joint.point, count)]
        if boxes:
            windows = [joint.warm_up(joint.sketch(own[0].experiment, box)) for box in boxes]
            kept = [patch for patch in whole if patch.shortfall < ROUGH]
            joint.patches = [patch for patch in joint.patches if patch not in own] + kept + windows
            zoomed = True
    return zoomed


def by_experiment(patches: list[Patch]) -> list[list[Patch]]:
    sources = dict.fromkeys(id(patch.experiment) for patch in patches)
    return [[patch for patch in patches if id(patch.experiment) == key] for key in sources]


def _widen(joint: Joint, now: Assessment) -> bool:
    """Widen the networks that matter most, where their own error limits the fit."""
    widened, widths = False, widths_on(joint.device, WIDTHS)
    for patch, share in zip(joint.patches, now.shares, strict=True):
        wider = [width for width in widths if width > patch.surrogate.network.width]
        limited = not patch.check.noisy or patch.check.strained
        matters = share > 0.5 * now.shares.max()
        if wider and limited and matters and room_to_widen(joint.patches, patch, wider[0]):
            patch.widen(wider[0])
            widened = True
    return widened


def _zoom_closer(joint: Joint, now: Assessment) -> bool:
    zoomed = zoom(joint, CLOSEST)
    while zoomed and zoom(joint, CLOSE):
        pass
    if zoomed and now.corrected:
        joint.glance()
    return zoomed
