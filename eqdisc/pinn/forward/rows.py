"""The rows of the forward loss: where each condition is imposed, and with what weight."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import sympy as sp

from eqdisc.errors import SolverError
from eqdisc.pinn.forward.conditions import Condition
from eqdisc.pinn.forward.problem import Problem
from eqdisc.pinn.losses import Block
from eqdisc.pinn.pool import draw
from eqdisc.pinn.surrogate import Surrogate
from eqdisc.symbolic.jets import Jet, jets_in, partial

STEEP = 4
"""Where the terms exceed their usual size by more than this, a row counts by its relative error."""
CANDIDATES = 2
"""For each point, so many are tried evenly over the region, and as many near the last points."""
FACES = 0.6
"""Points on the faces for each one inside, in two space dimensions or more."""
UNIFORM = 0.35
"""The share of the points that ignore the errors."""


def latin_hypercube(box: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Points with one in each of `count` equal slices of every axis."""
    slices = rng.permuted(np.tile(np.arange(count), (box.shape[1], 1)), axis=1).T
    return box[0] + (box[1] - box[0]) * (slices + rng.random(slices.shape)) / count


def region(problem: Problem, condition: Condition) -> np.ndarray:
    return problem.domain.face(*condition.face).box if condition.face else problem.box


@dataclass(frozen=True)
class Rows:
    """A condition at some points. Arrays have the shape (expressions, points)."""

    condition: Condition
    points: np.ndarray
    weights: np.ndarray
    errors: np.ndarray
    """Weighted, so that each is a share of the size that its terms have. Where the expressions are
    undefined, as log(u) is for u < 0, the weight is zero and the error is one."""

    def take(self, index: np.ndarray) -> Rows:
        return Rows(
            self.condition, self.points[index], self.weights[:, index], self.errors[:, index]
        )

    def defined(self) -> Rows:
        return self.take(np.flatnonzero(self.weights.all(axis=0)))

    def times(self, factor: float) -> Rows:
        return replace(self, weights=self.weights * factor, errors=self.errors * factor)

    def block(self, problem: Problem, surrogate: Surrogate) -> Block:
        condition, defined = self.condition, self.defined()
        points, weights = defined.points, defined.weights
        if not len(points):
            raise SolverError(
                "The equation is undefined at the values that the boundary and the initial state "
                "suggest. Check the arguments of its roots, logarithms and divisions."
            )
        if condition.periodic:
            points = np.stack([points, _opposite(problem, condition, points)], 1)
            points = points.reshape(-1, points.shape[-1])
            weights = np.kron(weights, [1, -1])
        return surrogate.block(
            problem.form,
            condition.expressions,
            points,
            weight=weights,
            target=condition.target(points) if condition.target else 0.0,
            group=1 + condition.periodic,
            constants=problem.constants(condition, points),
        )


class Collocation:
    """Draws fresh points for each condition, more of them where the network is wrong."""

    def __init__(
        self, problem: Problem, spreads: np.ndarray, samples: int | None, rng: np.random.Generator
    ) -> None:
        self.problem, self.samples, self.rng = problem, samples, rng
        self.spreads = dict(zip(problem.form.unknown_fields, spreads, strict=True))
        self.conditions = [problem.interior, *problem.faces]
        self._jets = jets_in(
            *(e for c in self.conditions for e in c.expressions),
            *(problem.form.value(field).symbol for field in self.spreads),
        )
        self._sizes: dict[Jet, float] = {}
        self._last: dict[int, np.ndarray] = {}

    def draw(self, surrogate: Surrogate, count: int) -> list[Rows]:
        """About `count` points inside, then those of each face."""
        self._measure(surrogate, count)
        faces = self.problem.faces
        shares = np.array([2.0 if face is self.problem.initial else 1.0 for face in faces])
        total = self.samples or FACES * count * min(shares.sum() / 6, 1)
        each = total / max(shares.sum(), 1)
        counts = [count, *np.ceil(each * shares).astype(int)]
        return [self._draw(surrogate, i, number) for i, number in enumerate(counts)]

    def _measure(self, surrogate: Surrogate, count: int) -> None:
        """The usual size of each jet: the network's, but no less than the data suggest."""
        problem = self.problem
        points = latin_hypercube(problem.box, count, self.rng)
        values = surrogate.evaluate(problem.form, [jet.symbol for jet in self._jets], points)
        found = dict(zip(self._jets, values, strict=True))
        spreads = {
            field: max(float(found[problem.form.value(field)].std()), least)
            for field, least in self.spreads.items()
        }
        halves = np.ptp(problem.box, axis=0) / 2
        for jet, own in found.items():
            least = spreads[jet.field] / np.prod(halves**jet.orders)
            # A mean, since one sharp peak would set a root mean square and mute the rest.
            self._sizes[jet] = max(abs(own).mean(), least) if jet.order else least

    def _draw(self, surrogate: Surrogate, number: int, count: int) -> Rows:
        condition = self.conditions[number]
        box = region(self.problem, condition)
        if not np.ptp(box, axis=0).any():
            return self._rows(surrogate, condition, box[:1], 1).times(count**0.5)
        even, plain = CANDIDATES * count, round(UNIFORM * count)
        sets = [latin_hypercube(box, n, self.rng) for n in (plain, even - plain)]
        points = np.vstack([*sets, self._near(number, box, even)])
        rows = self._rows(surrogate, condition, points, even)
        wrong = np.linalg.norm(rows.errors, axis=0)[plain:] + 1e-100
        odds = 1e-3 + wrong / wrong.mean() + wrong**2 / np.mean(wrong**2)
        chosen = rows.take(np.r_[:plain, plain + draw(odds, count - plain, self.rng)])
        self._last[number] = chosen.points[plain:]
        return chosen

    def _near(self, number: int, box: np.ndarray, count: int) -> np.ndarray:
        """Points at all distances from the last ones, which find fronts that even points miss."""
        if number not in self._last:
            return latin_hypercube(box, count, self.rng)
        centres = self.rng.choice(self._last[number], count)
        reach = np.ptp(box, axis=0) * 10 ** self.rng.uniform(-3, -1, centres.shape)
        return np.clip(centres + reach * self.rng.standard_normal(centres.shape), *box)

    def _rows(
        self, surrogate: Surrogate, condition: Condition, points: np.ndarray, even: int
    ) -> Rows:
        """Weigh each row by what it would be if every jet were wrong by its usual size.

        The first `even` points are spread evenly, and set that scale.
        """
        problem, count = self.problem, len(condition.expressions)
        jets, formulas = _with_slopes(condition.expressions)
        constants = problem.constants(condition, points)
        found = surrogate.evaluate(problem.form, formulas, points, constants=constants)
        defined = np.isfinite(found).all(axis=0)
        errors, values, slopes = np.split(np.where(defined, found, 0), [count, count + len(jets)])
        slopes = abs(slopes).reshape(count, len(jets), -1)
        if condition.periodic:
            across = _opposite(problem, condition, points)
            errors = errors - surrogate.evaluate(problem.form, condition.expressions, across)
        elif condition.target:
            errors = errors - condition.target(points)
        terms = slopes[..., :even].mean(axis=2) * [self._sizes[jet] for jet in jets]
        usual = np.linalg.norm(terms, axis=1, keepdims=True)
        derivatives = values * np.array([jet.order > 0 for jet in jets])[:, None]
        local = np.linalg.norm(slopes * derivatives, axis=1)
        weights = defined / np.hypot(np.where(usual > 0, usual, 1.0), local / STEEP)
        return Rows(condition, points, weights, np.where(defined, errors * weights, 1.0))


def level(rows: Sequence[Rows]) -> float:
    """The root mean square of all the errors."""
    return float(np.sqrt(np.mean(np.concatenate([r.errors.ravel() for r in rows]) ** 2))) + 1e-15


@lru_cache(maxsize=64)
def _with_slopes(expressions: tuple[sp.Expr, ...]) -> tuple[list[Jet], list[sp.Expr]]:
    """The jets; and the expressions, the jets, and each expression's derivative by each jet."""
    jets = jets_in(*expressions)
    slopes = [partial(expr, jet.symbol) for expr in expressions for jet in jets]
    return jets, [*expressions, *(jet.symbol for jet in jets), *slopes]


def _opposite(problem: Problem, condition: Condition, points: np.ndarray) -> np.ndarray:
    assert condition.face
    return np.where(np.arange(points.shape[1]) == condition.face[0], problem.box[1], points)
