"""Correlated noise, whose colour only the residual of a fit can show."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from eqdisc.inference import noise
from eqdisc.inference.weak.columns import Columns
from eqdisc.inference.weak.integrate import Anchors
from eqdisc.inference.weak.patches import Colour, Patch
from eqdisc.inference.weak.residual import FEW_ROWS, MEDIAN_SQUARE, spectra
from eqdisc.inference.weak.whiten import WeakPatch
from eqdisc.numerics.weak.stencils import blur

LONGEST = 9.0
"""The largest variance of the blur, in points squared. Anything smoother counts as misfit."""


def find_colour(columns: Columns, anchors: Anchors, factors: np.ndarray, patch: Patch) -> Colour:
    """The blurred white noise that makes the whitened residual flat over its frequencies."""
    if all(signal.white for signal in patch.signals.values()):
        return patch.colour
    sizes = np.ones(len(columns.form.residuals))
    # Frequencies run from 0 to pi per spacing of the bumps, along each axis.
    bands = np.indices(patch.shape).reshape(len(patch.shape), -1).T / np.array(patch.shape)
    design = np.tile(np.column_stack([np.ones(len(bands)), bands**2]), (len(sizes), 1))
    colour = Colour(1.0, (0.0,) * len(patch.shape))
    longest = np.minimum(LONGEST, patch.spacings**2 / 2)
    for _ in range(2):
        weak = WeakPatch(replace(patch, colour=colour), columns, anchors, gauge=False)
        rows = weak.whiten(factors, sizes)
        if rows.count < max(FEW_ROWS, len(design) / 3):
            return patch.colour
        squares = np.concatenate(spectra(rows, rows.white @ factors)) ** 2
        if len(squares) < len(design) or not np.median(squares) > 0:
            return patch.colour
        level, *slopes = _log_linear_fit(design, squares)
        blurs = np.clip(colour.blurs - slopes * (patch.spacings / np.pi) ** 2, 0, longest)
        # Hold the level in the middle of the band, should a blur have been clipped.
        change = (blurs - colour.blurs) * (np.pi / patch.spacings) ** 2
        level += np.sum(change + slopes) / 3
        colour = Colour(colour.level * math.exp(level), tuple(blurs.tolist()))
    return _within_variance(colour, patch)


def _within_variance(colour: Colour, patch: Patch) -> Colour:
    """Blur further until the noise has no more variance than the data have room for.

    Wide bumps hardly feel a short blur, but the bias of a square depends on it.
    """
    room = max(
        noise.variance_bound(signal.values, patch.axes) / signal.sigma**2
        for signal in patch.signals.values()
    )
    impulse = np.eye(41)[20:21]
    # The residual allows no more than this: the band's edge would lose over a quarter of its power.
    most = colour.blurs + 0.3 * (patch.spacings / np.pi) ** 2
    for least in (0, *np.geomspace(0.02, LONGEST, 60)):
        blurs = np.clip(least, colour.blurs, most).tolist()
        if colour.level * math.prod(np.sum(blur(impulse, b) ** 2) for b in blurs) <= max(room, 1):
            break
    return Colour(colour.level, tuple(blurs))


def _log_linear_fit(design: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Gamma regression of squares on exp(design @ b), in which a few huge ones count little."""
    weights = np.zeros(design.shape[1])
    weights[0] = math.log(np.median(squares) / MEDIAN_SQUARE)
    inverse = np.linalg.pinv(design)
    for _ in range(20):
        weights += inverse @ (np.minimum(squares / np.exp(design @ weights), 9.0) - 1)
    return weights
