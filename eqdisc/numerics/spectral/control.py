"""Error control: how large a step's error is, and the length and order of the next step."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

SHORTEST = 1e-14
"""The shortest step, as a share of the run."""
_LEAST_SHARE = 5e-5
"""Of the tolerance, for one step. Without it no step could cross a kink in forcing."""
_JUMP_SHARE = 0.1
"""For the shortest step, which may have to cross a jump."""
ROUNDING = 1e-15
_LEFT = 0.1
"""The share of a step's correction that remains as its error."""
_FADED, _FAINTEST = 1e-2, 1e-100
"""The shares of its largest size between which a field's allowance falls with it."""

_AIM = 0.3
"""The error that a new length aims at, as a share of what is allowed."""
_WORTH = 1.12
"""New weights cost as much as several steps, so a length changes by this factor or not at all."""
_REACH = dict(enumerate((0.5, 0.9, 1.2, 0.92, 0.68, 0.52, 0.39, 0.29), 1))
"""By order, about the longest stable step when N = i*s."""


class Allowance:
    """The error that a step may make: its share of the tolerance, of each field's largest size."""

    def __init__(
        self, rows: int, duration: float, tolerance: float, fading: Sequence[list[int]] = ()
    ) -> None:
        """`fading` lists the rows of each field that may die down and regrow, errors and all."""
        self._fading, self._fades = fading, [1.0] * rows
        self._duration, self._tolerance = duration, tolerance
        self._scales = [0.0] * rows
        self.size = 1e-290
        """The largest of any field, which bounds the level of rounding error."""
        self.sizes = np.full(rows, self.size)
        self.levels = [math.inf] * rows
        """For each row, a size whose rounding is no error in it, where that is below `size`."""
        self.first_length = duration * math.sqrt(tolerance * _LEAST_SHARE)
        """What a step of the lowest order can afford, if N changes over the run as a whole."""

    def observe(self, state: np.ndarray, doubt: np.ndarray | None = None) -> None:
        """Take in a state's size, unless the `doubt` in it shows that its step was unstable."""
        for index, row in enumerate(state):
            size = norm(row)
            if doubt is None or norm(doubt[index]) < size / 30 < math.inf:
                # A large uniform background must not hide the error of the waves on it.
                uniform = abs(row.item(0)) / (size or 1)
                variation = size * math.sqrt(max(1 - uniform**2, 1e-6))
                self._scales[index] = max(self._scales[index], variation)
                self.expect(index, size)
        for rows in self._fading:
            share = max(norm(state[row]) / self.sizes[row] for row in rows)
            if share and (doubt is None or norm(doubt[rows]) < norm(state[rows]) / 30):
                for row in rows:
                    self._fades[row] = min(max(float(share), _FAINTEST) / _FADED, 1)

    def expect(self, index: int, size: float) -> None:
        """Count as no error what would be rounding in a row of this size."""
        if size < math.inf:
            self.size, self.sizes[index] = max(self.size, size), max(self.sizes[index], size)

    def error(self, correction: np.ndarray, length: float) -> float:
        """A step's error over what is allowed."""
        least = _JUMP_SHARE if self.is_shortest(length) else _LEAST_SHARE
        allowed, error = self._tolerance * max(length / self._duration, least), 0.0
        for index, scale in enumerate(self._scales):
            rounding = ROUNDING * min(self.size, self.levels[index])
            share = _LEFT * norm(correction[index]) / (allowed * scale + rounding)
            error += share / self._fades[index]
        return math.inf if math.isnan(error) else error

    def is_shortest(self, length: float) -> bool:
        return length < 1.5 * SHORTEST * self._duration


class Pace:
    """Chooses the order that allows the longest step, and that step's length.

    Error estimates show an instability only once it has grown, and hardly tell one order from
    another then. So near the limit of stability the lower orders are favoured, and a step that
    fails there sets a ceiling, which rises slowly at first.
    """

    def __init__(self, first: float, shortest: float, longest: float) -> None:
        self.length, self.order = first, 1
        self.wait = 0
        """The steps to take before the next review, unless one fails."""
        self._shortest, self._longest = shortest, longest
        self._ceiling, self._rise = math.inf, 1.0
        """On the length, over the order's reach; and its growth at each review."""
        self._failures, self._reviewed = 0, 0.0

    def review(self, length: float, errors: Mapping[int, float], feedback: float) -> None:
        """Take in a step's error at its own order and those beside it, over what is allowed.

        `feedback` is the share of a change in the state that N returns within the step. It nears
        a third of the reach as the step nears its limit of stability.
        """
        order, failed = self.order, errors[self.order] > 1
        self._failures = self._failures + 1 if failed else 0
        stiff = _REACH[order] / 6 < feedback < 1
        if stiff and self._failures == 1:
            self._ceiling, self._rise = length / _WORTH / _REACH[order], 1.01
        else:
            self._ceiling, self._rise = self._ceiling * self._rise, self._rise + 5e-4
        factors = {k: self._factor(length, k, error) for k, error in errors.items()}
        self.order = max(factors, key=lambda k: (factors[k] * (0.95**k if stiff else 1), k))
        if failed:
            self._retreat(length, order, factors[self.order])
        else:
            self._proceed(length, order, factors[self.order])
        self.length = min(max(self.length, self._shortest), self._longest)
        self._reviewed = length

    def _factor(self, length: float, order: int, error: float) -> float:
        """How much longer a step of this order can be, coarsely, so that rounding has no say."""
        accurate = (_AIM / max(error, 1e-30)) ** (1 / order)
        # After a leap the past values lie too close together for a high order.
        factor = min(accurate, _REACH[order] * self._ceiling / length, 8 if order < 4 else 2)
        return 2 ** (round(32 * math.log2(max(factor, 0.05))) / 32)

    def _retreat(self, length: float, order: int, factor: float) -> None:
        if self._failures > 2:  # N is not smooth here, so its older values mislead.
            self.order, factor = max(order - 1, 1), min(factor, 0.5)
        self.length, self.wait = length * min(factor, 0.85), self.order - 1

    def _proceed(self, length: float, order: int, factor: float) -> None:
        if not 1 / _WORTH < factor < _WORTH:
            self.length = length * factor
        if factor >= 2 and length != self._reviewed:
            self.wait = 0
        else:
            self.wait = 2 if self.order > order else 2 * self.order


def norm(array: np.ndarray) -> float:
    """As `numpy.linalg.norm`, without its overhead on small arrays."""
    return math.sqrt(np.vdot(array, array).real)
