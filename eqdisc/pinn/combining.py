"""One estimate from the evidence of all patches."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from eqdisc.inference.estimate import Estimate
from eqdisc.inference.measuring import SIGNIFICANT
from eqdisc.inference.rank import split_directions
from eqdisc.pinn.patch import Patch
from eqdisc.pinn.pool import CHECKED
from eqdisc.pinn.uncertainty import Evidence

NOISE_MARGIN, ERROR_MARGIN = 2, 50
"""Information must exceed what noise, and the network's own error, feign by these factors."""
SAFETY, NOISY_SAFETY = 2, 3
"""On the standard error from errors that are not noise, which has few cells to go by. Noise hides
a part of those errors from the check."""
UNCORRECTED = 2
"""Simulations leave about so many times the correction for noise as bias."""
ABSORBED = 0.25
"""A term is taken to absorb about this share of a misfit, such as a solver's error."""
WIDER = 1.5
"""A further factor on both, for a direction so nearly open that its error bar is useless."""
MOST_BENT = 5
"""The largest factor by which a network is taken to hide a misfit."""
STRAIN, HARD_STRAIN = 4, 36
"""Obeying even the true equation may raise a network's squared error by the first factor; and by
the second on a field so hard that it needs windows."""
OBEYED = 3
"""Such strain shows in the equation too. A misfit leaves this many times more in the data."""


def combine(
    patches: Sequence[Patch],
    evidence: Sequence[Evidence],
    point: np.ndarray,
    scales: np.ndarray,
    drift: np.ndarray,
    retired: Sequence[Patch],
    margin: float = 1,
) -> Estimate:
    """`drift` is how far the coefficients still move from one set of points to the next."""

    def total(name: str) -> np.ndarray:
        return np.sum([getattr(own, name) for own in evidence], axis=0)

    information, from_noise = total("information"), total("from_noise")
    feigned = margin * (NOISE_MARGIN * from_noise + ERROR_MARGIN * total("from_error"))
    basis = split_directions(information, feigned, np.ones(len(point))).determined
    # With the margins taken off too, an error bar grows without bound as its direction opens.
    inverse, cautious = (
        basis @ np.linalg.pinv(basis.T @ (information - part) @ basis) @ basis.T
        for part in (from_noise, feigned)
    )
    variance = _noise_variance(patches, evidence)
    for patch, own in zip(patches, evidence, strict=True):
        variance += (NOISY_SAFETY if patch.alone.noisy else SAFETY) ** 2 * own.error_variance
    correction = inverse @ total("noise_bias")
    doubts = np.array(
        [inverse @ total("score"), basis @ basis.T @ (drift / scales), UNCORRECTED * correction]
    )
    covariance = cautious @ variance @ cautious + doubts.T @ doubts
    largest = np.sqrt(np.diag(covariance).max(initial=0))
    if margin < WIDER and largest > np.abs(point / scales).max(initial=1):
        # An error bar beyond every coefficient says nothing, and a valley may curve within it.
        return combine(patches, evidence, point, scales, drift, retired, WIDER)
    misfit, chance = max(
        (_misfit(patch, patches) for patch in [*patches, *retired]),
        key=lambda own: (own[1] < SIGNIFICANT, own[0]),
    )
    outer = np.outer(scales, scales)
    return Estimate(
        point=point + correction * scales,
        scales=scales,
        covariance=covariance * outer,
        information=information / outer,
        noise_information=feigned / outer,
        misfit=misfit,
        misfit_p=chance,
    )


def allow_for_misfit(estimate: Estimate) -> Estimate:
    """Widen the error bars by the part of a misfit that the terms may have absorbed unseen."""
    if estimate.misfit_p >= SIGNIFICANT:
        return estimate
    split = split_directions(estimate.information, estimate.noise_information, estimate.scales)
    unseen = ABSORBED * estimate.misfit * split.determined
    return replace(estimate, covariance=estimate.covariance + unseen @ unseen.T)


def _noise_variance(patches: Sequence[Patch], evidence: Sequence[Evidence]) -> np.ndarray:
    """Patches that overlap share measurements, whose noise must count once."""
    keys, scores = [], []
    sources = [id(patch.experiment) for patch in patches]
    for patch, own in zip(patches, evidence, strict=True):
        for name, index in patch.trained.items():
            samples = patch.pools[name].samples.take(index)
            label = [sources.index(id(patch.experiment)), patch.form.fields.index(name)]
            labels = np.tile(label, (len(index), 1))
            keys.append(np.column_stack([labels, samples.points, samples.values]))
            scores.append(own.noise_scores[name])
    group = np.unique(np.vstack(keys), axis=0, return_inverse=True)[1].ravel()
    summed = np.zeros((group.max() + 1, scores[0].shape[1]))
    np.add.at(summed, group, np.vstack(scores))
    return summed.T @ summed


def _misfit(patch: Patch, among: Sequence[Patch]) -> tuple[float, float]:
    """How much worse the fit is for obeying the equation, and the chance that noise did that."""
    joint, alone = patch.check, patch.alone
    zoomed = any(p.experiment is patch.experiment and not p.whole for p in among)
    # A window that can follow its data down to the noise, and can obey the equation, is not hard.
    able = alone.noisy and joint.systematic > OBEYED * joint.equation
    hard = zoomed and (patch.whole or not able)
    # Noise can hide about one standard error's worth of the network's own error.
    own_error = alone.systematic + alone.doubt
    excess = joint.total - alone.noise - (HARD_STRAIN if hard else STRAIN) * own_error
    held_out = min(pool.samples.size - pool.trainable for pool in patch.pools.values())
    spread = alone.data * (0.05 + 2 / np.clip(held_out, 1, CHECKED) ** 0.5) + 1e-300
    # Training bends the network to share a residual r out, as errors d in the data and e in the
    # equation. At the least sum of squares r.e = d.d + e.e, so |r| is at least that over |e|.
    bent = np.clip(excess / (joint.equation or np.inf), 1, MOST_BENT**2)
    return float(max(excess * bent, 0) ** 0.5), float(ndtr(-excess / spread))
