"""Which directions in coefficient space the data fix, and which they leave open."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

ROUNDING = 1e-14
"""Information below this share of the largest is lost to rounding."""


@dataclass(frozen=True)
class Directions:
    """A basis of coefficient space, as columns in the user's units."""

    determined: np.ndarray
    open: np.ndarray
    ratios: np.ndarray
    """Information over noise information along each direction, ascending: the open ones first."""


def split_directions(
    information: np.ndarray, noise_information: np.ndarray, scales: np.ndarray
) -> Directions:
    """A direction is open when the data fix it no better than noise would.

    The open basis is orthonormal in units of `scales`, and the determined one is its complement.
    """
    if not len(scales):
        return Directions(np.zeros((0, 0)), np.zeros((0, 0)), np.zeros(0))
    outer = np.outer(scales, scales)
    signal, noise = information * outer, noise_information * outer
    floor = ROUNDING * max(np.trace(signal), np.trace(noise)) or 1.0
    ratios, vectors = scipy.linalg.eigh(signal, noise + floor * np.eye(len(scales)))
    count = int(np.sum(ratios <= 1))
    basis = scales[:, None] * np.linalg.qr(vectors)[0]
    return Directions(basis[:, count:], basis[:, :count], ratios)
