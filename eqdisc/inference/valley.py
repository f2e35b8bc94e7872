"""The open directions of an estimate, and how well the data fix those directions themselves."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from eqdisc.inference.estimate import Estimate
from eqdisc.inference.rank import ROUNDING, split_directions

MOST_NOISE = 0.05
"""A larger share of an open direction than this, in natural units, is never put down to noise."""
STDERRS = 10
"""Nor is one that moves a coefficient by more standard errors over one natural unit."""
LEAST_SHARE = 1e-6
"""A smaller share is rounding."""


@dataclass(frozen=True)
class Valley:
    """Natural units are those of `scales`, in which no result depends on the user's units."""

    scales: np.ndarray
    open: np.ndarray
    """The open directions as columns, orthonormal in natural units."""
    wobble: np.ndarray
    """Noise tilts an open direction by at most sqrt(g @ wobble @ g) along g, in natural units."""

    @property
    def count(self) -> int:
        return self.open.shape[1]

    @staticmethod
    def of(estimate: Estimate, apart: bool = True) -> Valley:
        size = np.sqrt(np.abs(np.diag(estimate.information)))
        usable = np.isfinite(estimate.scales) & (estimate.scales > 0)
        scales = np.where(usable, estimate.scales, 1 / np.where(size > 0, size, 1))
        signal = estimate.information * np.outer(scales, scales)
        noise = estimate.noise_information * np.outer(scales, scales)
        directions = split_directions(signal, noise, np.ones(len(scales)), apart)
        fixed, loose = directions.determined, directions.open
        if not loose.size:
            return Valley(scales, loose, np.zeros_like(signal))
        # The tilt d of a null vector v costs d @ signal @ d, which noise can pay only up to
        # v @ noise @ v.
        budget = np.trace(loose.T @ noise @ loose) + ROUNDING * np.trace(signal)
        wobble = budget * fixed @ np.linalg.pinv(fixed.T @ signal @ fixed) @ fixed.T
        return Valley(scales, loose, wobble)

    def tilt(self, gradients: np.ndarray) -> np.ndarray:
        """The most that noise alone makes each row of gradients change along the valley."""
        natural = gradients * self.scales
        return np.sqrt(np.abs(np.einsum("ij,jk,ik->i", natural, self.wobble, natural)))

    def negligible(self, stderr: np.ndarray) -> np.ndarray:
        """For each coefficient, the share of an open direction that noise explains."""
        most = np.minimum(np.sqrt(np.abs(np.diag(self.wobble))), STDERRS * stderr / self.scales)
        return np.clip(most, LEAST_SHARE, MOST_NOISE)


def echelon(directions: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """A basis in which each direction moves one coefficient that the others leave alone, by 1.

    Also returns those coefficients: the earliest that keep the basis well conditioned.
    """
    rest, pivots = directions.copy(), []
    for _ in range(directions.shape[1]):
        sizes = np.linalg.norm(rest, axis=1)
        pivots.append(pivot := int(np.argmax(sizes >= sizes.max() / 3)))
        rest -= np.outer(rest @ rest[pivot], rest[pivot]) / sizes[pivot] ** 2
    pivots.sort()
    return directions @ np.linalg.inv(directions[pivots]), pivots
