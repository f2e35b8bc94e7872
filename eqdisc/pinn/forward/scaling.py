"""The scales of the coordinates and the fields, judged before anything is solved."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from itertools import repeat

import numpy as np
import sympy as sp

from eqdisc.pinn.forward.conditions import Condition
from eqdisc.pinn.forward.problem import Problem
from eqdisc.pinn.forward.rows import latin_hypercube, region
from eqdisc.pinn.network import Network
from eqdisc.pinn.options import Training
from eqdisc.pinn.pool import importance
from eqdisc.symbolic.evaluate import evaluator
from eqdisc.symbolic.jets import jet_of, jets_in, partial

POINTS = 2000
GUESS = 1e-3
"""A field counts as no smaller than this share of the size that its equation suggests."""
PEAK = 4.0
"""The network's unit of output, in spreads: peaks stand that far above the rest."""


def scaled_network(
    problem: Problem, options: Training, width: int, rng: np.random.Generator
) -> tuple[Network, np.ndarray]:
    """A network in the problem's own scales, and the least spread that each field can have."""
    fields = problem.form.unknown_fields
    data = defaultdict(list)
    for condition in problem.faces:
        if condition.target:
            points = latin_hypercube(region(problem, condition), POINTS, rng)
            for expr, values in zip(condition.expressions, condition.target(points), strict=True):
                if expr.is_Symbol and (jet := jet_of(expr)) and not jet.order:
                    data[jet.field].append((condition, points, values))
    known = {field: np.concatenate([part[2] for part in parts]) for field, parts in data.items()}
    centre, length = _coordinates(problem, data)
    offset = np.array([known[field].mean() if field in known else 0.0 for field in fields])
    spreads = np.array([known[field].std() if field in known else 0.0 for field in fields])
    spreads = shared(problem, spreads * (spreads > 1e-12 * abs(offset)))
    amplitude = _suggested(problem, offset, spreads, length, rng)
    network = Network(
        fields,
        centre,
        length,
        offset,
        PEAK * amplitude,
        options.depth,
        width,
        options.activation,
    )
    return network, np.maximum(spreads, GUESS * amplitude)


def shared(problem: Problem, sizes: np.ndarray) -> np.ndarray:
    """The sizes of the fields, with the larger for both parts of a complex one."""
    equation = problem.equation
    owners = {part: name for name in equation.fields for part in equation.notation.real_names(name)}
    names = np.array([owners[field] for field in problem.form.unknown_fields])
    return np.array([sizes[names == name].max() for name in names])


def _coordinates(
    problem: Problem, data: Mapping[str, list[tuple[Condition, np.ndarray, np.ndarray]]]
) -> tuple[np.ndarray, np.ndarray]:
    """The centre and spread of each coordinate, over the places where the data are not at rest."""
    centre, length = problem.box.mean(axis=0), np.ptp(problem.box, axis=0) / 12**0.5
    for axis in problem.form.space_axes:
        places, odds = [], []
        for parts in data.values():
            along = [(p[:, axis], v) for c, p, v in parts if c.face and c.face[0] != axis]
            if along:
                where, values = np.hstack(along)
                places.append(where)
                odds.append(importance(np.abs(values - np.median(values))))
        if places:
            where, weights = np.concatenate(places), np.concatenate(odds)
            centre[axis] = np.average(where, weights=weights)
            length[axis] = np.average((where - centre[axis]) ** 2, weights=weights) ** 0.5
    return centre, length


def _suggested(
    problem: Problem,
    offset: np.ndarray,
    sizes: np.ndarray,
    length: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """With sizes for the fields whose data are flat, at which their terms balance the others."""
    fields = problem.form.unknown_fields
    for _ in range(len(fields) * (not sizes.all())):
        found = defaultdict(list)
        for condition in [problem.interior, *problem.faces]:
            points = latin_hypercube(region(problem, condition), POINTS // 4, rng)
            values = dict(zip(problem.form.coordinates, points.T, strict=True))
            values |= problem.constants(condition, points)
            for jet in jets_in(*condition.expressions):
                i = fields.index(jet.field)
                values[jet.symbol] = sizes[i] / np.prod(length**jet.orders) + offset[i] * (
                    not jet.order
                )
            targets = condition.target(points) if condition.target else repeat(0.0)
            for expr, target in zip(condition.expressions, targets, strict=False):
                for field, size in _balancing(expr, target, values, length).items():
                    found[field].append(size)
        guesses = [np.exp(np.log(found[field]).mean()) if found[field] else 0.0 for field in fields]
        sizes = shared(problem, np.where(sizes > 0, sizes, guesses))
    return np.where(sizes > 0, sizes, np.where(offset != 0, abs(offset), sizes.max() or 1.0))


def _balancing(
    expr: sp.Expr,
    target: np.ndarray | float,
    values: Mapping[sp.Symbol, np.ndarray],
    length: np.ndarray,
) -> dict[str, float]:
    """For each field, the change in it that would cancel an expression's present terms."""

    def size(terms: list[sp.Expr]) -> np.ndarray:
        with np.errstate(all="ignore"):
            found = evaluator(terms, np)(values)
            return np.array(
                [np.sqrt(np.mean(np.nan_to_num(v, posinf=0, neginf=0) ** 2)) for v in found]
            )

    jets = jets_in(expr)
    present = max(size(list(sp.Add.make_args(expr))).max(), np.sqrt(np.mean(np.square(target))))
    slopes: dict[str, float] = defaultdict(float)
    for jet, slope in zip(jets, size([partial(expr, jet.symbol) for jet in jets]), strict=True):
        slopes[jet.field] += slope / np.prod(length**jet.orders)
    return {field: present / slope for field, slope in slopes.items() if present and slope}
