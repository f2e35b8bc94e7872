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
    information: np.ndarray, noise_information: np.ndarray, scales: np.ndarray, apart: bool = True
) -> Directions:
    """A direction is open when the data fix it no better than noise would.

    The open basis is orthonormal in units of `scales`, and the determined one is its complement.
    With `apart`, a term that is below its noise is taken to vanish.
    """
    # A coefficient that has run off to infinity, as K can in u/K, has no finite scale.
    scales = np.where(np.isfinite(scales), scales, 1)
    outer = np.outer(scales, scales)
    signal, noise = information * outer, noise_information * outer
    floor = ROUNDING * max(np.trace(signal), np.trace(noise)) or 1.0
    noise = noise + floor * np.eye(len(scales))
    ratios, vectors = _eigenpairs(signal, noise)
    count = int(np.sum(ratios <= 1))
    loose = vectors[:, :count]
    if apart:
        loose = _with_dead_terms_apart(loose, signal, noise)
    basis = np.linalg.qr(np.hstack([loose, vectors[:, count:]]))[0] * scales[:, None]
    return Directions(basis[:, count:], basis[:, :count], ratios)


def _eigenpairs(signal: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return scipy.linalg.eigh(signal, noise) if len(signal) else (np.zeros(0), signal)


def _with_dead_terms_apart(loose: np.ndarray, signal: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """A term that vanishes on the data is an open direction by itself.

    Its scale is huge, so that a chance likeness to other terms would otherwise draw them in.
    """
    live = np.diag(signal) > np.diag(noise)
    if live.all():
        return loose
    block, axes = np.ix_(live, live), np.eye(len(live))
    ratios, vectors = _eigenpairs(signal[block], noise[block])
    apart = np.hstack([axes[:, ~live], axes[:, live] @ vectors[:, ratios <= 1]])
    return apart if apart.shape == loose.shape else loose
