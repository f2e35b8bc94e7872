"""Coefficients that set a wave's frequency, whose minima are narrow and evenly spaced."""

import itertools
import math
from collections.abc import Callable

import numpy as np
import sympy as sp

from eqdisc.inference.weak.columns import Columns
from eqdisc.inference.weak.integrate import as_array, coordinates
from eqdisc.inference.weak.patches import Patch
from eqdisc.symbolic.evaluate import evaluator
from eqdisc.symbolic.jets import jets_in

TURN = np.pi / 2
"""The most that a phase may turn across the patch between one trial and the next."""
SEEN = 3 * np.pi
"""A bump averages away a wave that turns by more than this from one bump to the next."""
DIPS = 4
"""The minima of a scan that are followed to their bottom."""
MOST_RUNGS = 400
"""Between two values. A phase that is far from zero all over the patch could ask for any number."""

Loss = Callable[[float], float]


class Waves:
    """The phases of the sines and cosines that hold a coefficient, less what the fields add."""

    def __init__(self, patch: Patch, columns: Columns) -> None:
        self._patch, self._columns = patch, columns
        waves = sp.Tuple(*itertools.chain(*columns.terms)).atoms(sp.sin, sp.cos)
        phases = {
            sp.Add(*(part for part in sp.Add.make_args(wave.args[0]) if not jets_in(part)))
            for wave in waves
        }
        held = [phase for phase in phases if phase.has(*columns.anchors.values())]
        self._evaluate = evaluator(held, np)

    def phases(self, anchor: np.ndarray) -> list[np.ndarray]:
        values = coordinates(self._patch, self._columns) | self._columns.anchored(anchor)
        return [as_array(phase, len(self._patch.axes)) for phase in self._evaluate(values)]

    def aliased(self, anchor: np.ndarray) -> bool:
        """Whether a wave like cos(w*t) is too fast for the grid, where it equals a slower one."""
        return any(rate * steps.min() > np.pi for _, rate, steps in self._rates(anchor))

    def hidden(self, anchor: np.ndarray) -> bool:
        """Whether a wave is too fast for the grid or for the bumps."""
        return self.aliased(anchor) or any(
            rate * steps.mean() * self._patch.spacings[axis] > SEEN
            for axis, rate, steps in self._rates(anchor)
        )

    def _rates(self, anchor: np.ndarray) -> list[tuple[int, float, np.ndarray]]:
        """For each wave and axis along which it varies: the axis, its median rate, the steps."""
        found = []
        for phase, (axis, x) in itertools.product(self.phases(anchor), enumerate(self._patch.axes)):
            if phase.shape[axis] > 1:
                rates = np.diff(np.moveaxis(phase, axis, -1)) / np.diff(x)
                found.append((axis, float(np.median(np.abs(rates))), np.diff(x)))
        return found


def tuned(
    waves: Waves, at: Callable[[float], np.ndarray], ladder: np.ndarray, wide: Loss, exact: Loss
) -> list[float]:
    """The values of a coefficient at the bottom of its deepest minima; none if it is no frequency.

    `at` gives the anchor for a value, and `ladder` holds values in ascending order. The `wide`
    loss frees the wave's phase, so that its minima do not narrow with the distance from the origin.
    """

    def rungs(low: float, high: float, measure: Callable[[np.ndarray], float]) -> np.ndarray:
        pairs = zip(waves.phases(at(low)), waves.phases(at(high)), strict=True)
        turns = np.nan_to_num(max((measure(b - a) for a, b in pairs), default=0) / TURN)
        return np.linspace(low, high, math.ceil(min(turns, MOST_RUNGS)) + 1)

    shown = {value for value in ladder if not waves.hidden(at(value))}
    spans = [rungs(a, b, np.ptp) for a, b in itertools.pairwise(ladder) if shown & {a, b}]
    if all(len(span) <= 2 for span in spans):
        return []
    return [
        _bottom(exact, *dip)
        for low, high in _dips(wide, np.unique(np.concatenate(spans)))
        for dip in _dips(exact, rungs(low, high, lambda turn: 3 * np.abs(turn).max()))
    ]


def _dips(loss: Loss, values: np.ndarray) -> list[tuple[float, float]]:
    """The values on both sides of the deepest minima. Of equal ones, as at k and -k, the last."""
    losses = np.array([np.inf, *map(loss, values), np.inf])
    inner, around = losses[1:-1], np.pad(values, 1, "edge")
    kept: list[int] = []
    for index in np.flatnonzero((inner < losses[:-2]) & (inner <= losses[2:]))[::-1]:
        if not np.isclose(inner[kept], inner[index], rtol=1e-6, atol=0).any():
            kept.append(index)
    return [(around[i], around[i + 2]) for i in sorted(kept, key=inner.__getitem__)[:DIPS]]


def _bottom(loss: Loss, low: float, high: float) -> float:
    from scipy.optimize import minimize_scalar

    options = {"xatol": 1e-3 * (high - low)}
    return float(minimize_scalar(loss, bounds=(low, high), method="bounded", options=options).x)
