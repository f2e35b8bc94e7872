"""What some trained patches say of the coefficients, and how far each of them matters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from eqdisc.inference.estimate import Estimate, Probe
from eqdisc.inference.rank import split_directions
from eqdisc.pinn.combining import combine
from eqdisc.pinn.losses import Loss
from eqdisc.pinn.patch import Patch
from eqdisc.pinn.probe import probe
from eqdisc.pinn.uncertainty import weigh


@dataclass(frozen=True)
class Assessment:
    estimate: Estimate
    probe: Probe
    patches: list[Patch]
    """Copies, which further training leaves as they are."""
    retired: list[Patch]
    shares: np.ndarray
    """Each patch's largest share of the information along any direction."""

    @property
    def error(self) -> float:
        return self.estimate.error

    @cached_property
    def loose(self) -> np.ndarray:
        """The coefficients that take part in an open direction, along which the fit may wander."""
        own = self.estimate
        basis = split_directions(own.information, own.noise_information, own.scales).open
        return np.linalg.norm(basis, axis=1) > 0.01 * own.scales

    @property
    def levels(self) -> np.ndarray:
        """Each patch's squared error."""
        return np.array([patch.check.total for patch in self.patches])

    @property
    def corrected(self) -> bool:
        return any(patch.surrogate.correction for patch in self.patches)

    def betters(self, other: Assessment) -> bool:
        """Whether it leaves fewer coefficients open, or as many with smaller errors."""
        return (self.loose.sum(), self.error) < (other.loose.sum(), other.error)


def assess(
    patches: Sequence[Patch],
    loss: Loss,
    point: np.ndarray,
    drift: np.ndarray,
    retired: Sequence[Patch],
) -> Assessment:
    """The estimate from patches that were reviewed at `point`, and have a part each in `loss`."""
    evidence = [
        weigh(patch, replace(loss, parts=[blocks]), loss.scales.new_tensor(point))
        for patch, blocks in zip(patches, loss.parts, strict=True)
    ]
    estimate = combine(patches, evidence, point, loss.scales.cpu().numpy(), drift, retired)
    parts = [own.information for own in evidence]
    inverse = np.linalg.pinv(np.sum(parts, axis=0))
    copies = [patch.copy() for patch in patches]
    return Assessment(
        replace(estimate, point=_within(estimate.point, loss.bounds.cpu().numpy())),
        partial(probe, copies, [own.shaken for own in evidence]),
        copies,
        list(retired),
        shares=np.array([np.linalg.eigvals(inverse @ p).real.max(initial=1e-9) for p in parts]),
    )


def _within(point: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The point inside the bounds, and exactly on one that scaling has rounded it off."""
    point = np.clip(point, *bounds)
    for bound in bounds:
        point = np.where(np.isclose(point, bound, rtol=1e-14, atol=0), bound, point)
    return point
