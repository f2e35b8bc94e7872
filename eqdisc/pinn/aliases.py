"""Fits that meet the equation by putting waves between a few sensors, where no datum sees them.

Such a fit can be exact, with small error bars, and still be one of many.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from eqdisc.inference.measuring import SIGMAS
from eqdisc.pinn.joint import Joint
from eqdisc.pinn.patch import ROUGH, Patch
from eqdisc.pinn.windows import FEWEST_VALUES

ATTEMPTS, ENOUGH = 10, 4
"""The most fits; and the number that settle it, if they agree."""
FINE = 0.85
"""A field is suspect if its waves reach this share of the finest that the measurements resolve."""
FAINT = 0.1
"""A field that changes by less of its size between measurements has no wave, however it wiggles."""
SAME = 0.05
"""Fits that are nearer than this, in natural units, are one solution."""


def fits(joint: Joint) -> bool:
    return bool(joint.best and joint.best.estimate.misfit < ROUGH)


def suspect(joint: Joint) -> bool:
    return fits(joint) and fineness(joint) > FINE


def fineness(joint: Joint) -> float:
    """The largest wavenumber over Nyquist's, along the axes that have few values."""
    return max((k for patch in joint.patches for k in _wavenumbers(patch)), default=0.0)


def _wavenumbers(patch: Patch) -> Iterator[float]:
    for axis in np.flatnonzero(patch.distinct < FEWEST_VALUES).tolist():
        spacing = np.ptp(patch.box[:, axis]) / max(patch.distinct[axis] - 1, 1)
        for field in patch.pools:
            slope = patch.form.value(field).raised(axis)
            jets = [slope.symbol, slope.raised(axis).symbol]
            values = patch.surrogate.evaluate(patch.form, jets, patch.collocation)
            first, second = np.sqrt(np.mean(values**2, axis=1))
            least = FAINT * patch.amplitude(field) / spacing
            yield float(second / max(first, least) * spacing / np.pi)


def agree(joints: Sequence[Joint]) -> bool:
    """Whether some fits of the same data have found the same coefficients."""
    first, *others = (joint.best for joint in joints if joint.best)
    for other in others:
        one, two = first.estimate, other.estimate
        allowed = SAME * one.scales + SIGMAS * np.sqrt(np.diag(one.covariance + two.covariance))
        if np.any((np.abs(one.point - two.point) > allowed) & ~first.loose & ~other.loose):
            return False
    return True
