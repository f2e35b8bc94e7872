"""Where to zoom in when one small network cannot follow a whole field.

The equation holds on every part of the domain, so the networks of an inverse problem need not
cover it or meet at their edges. A few small windows, fitted closely, say more than a rough whole.
"""

from collections.abc import Sequence

import numpy as np

from eqdisc.pinn.balance import balance
from eqdisc.pinn.patch import Patch
from eqdisc.pinn.regression import Regression

SHRINK = 3
"""A window's volume is this factor a dimension below its parent's."""
FEWEST_VALUES = 12
"""Distinct values of each coordinate in a window."""
FEWEST_POINTS = 600
TRIES = 60


def choose_windows(patch: Patch, coefficients: np.ndarray, count: int) -> list[np.ndarray]:
    """Up to `count` boxes that hold most of what a patch knows; none if data are sparse."""
    sides = _sides(patch)
    if np.prod(sides / (patch.box[1] - patch.box[0])) > 0.6:
        return []
    points = patch.draw_points(2000)
    worth = _leverage(patch, points, coefficients)
    corners = np.clip(points[:TRIES, None] - sides / 2, patch.box[0], patch.box[1] - sides)
    boxes = [box for box in corners + np.array([0 * sides, sides]) if _has_data(patch, box)]
    inside = np.array([_inside(points, box) for box in boxes])
    chosen = []
    for _ in range(min(count, len(boxes))):
        best = int(np.argmax(inside @ worth))
        chosen.append(boxes.pop(best))
        worth, inside = worth * ~inside[best], np.delete(inside, best, axis=0)
    return chosen


def _sides(patch: Patch) -> np.ndarray:
    """Sides that span equally many features along each axis, as far as the data allow."""
    extent = patch.box[1] - patch.box[0]
    most = max(pool.samples.size for pool in patch.pools.values())
    least = extent * np.minimum(FEWEST_VALUES / patch.distinct, 1)
    share = max(SHRINK ** -float(len(extent)), 1.5 * FEWEST_POINTS / most)
    spans = np.max(extent / patch.lengths) * 0.95 ** np.arange(200)
    options = np.clip(spans[:, None] * patch.lengths, least, extent)
    return options[max(np.sum(np.prod(options / extent, axis=1) >= share) - 1, 0)]


def _leverage(patch: Patch, points: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """How much each point says of the coefficients, with all their directions counting alike."""
    weights = balance(patch.surrogate, patch.form, points, coefficients).weights
    columns = Regression(patch.form, [patch.surrogate], [points], [weights]).linearise(
        coefficients
    )[1]
    leverage = (np.linalg.qr(columns)[0] ** 2).sum(axis=1).reshape(-1, len(points)).sum(axis=0)
    return np.minimum(leverage, np.quantile(leverage, 0.95)) + 1e-12


def _has_data(patch: Patch, box: np.ndarray) -> bool:
    counts: Sequence[int] = [
        _inside(pool.samples.points, box).sum() for pool in patch.pools.values()
    ]
    return max(counts) >= FEWEST_POINTS and min(counts) >= FEWEST_POINTS // 10


def _inside(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    return ((points >= box[0]) & (points <= box[1])).all(axis=1)
