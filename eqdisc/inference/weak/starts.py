"""Starting values for coefficients that enter nonlinearly, found without regard to units."""

import itertools
from dataclasses import replace
from functools import partial

import numpy as np

from eqdisc.inference.weak.columns import Columns
from eqdisc.inference.weak.frequencies import Waves, tuned
from eqdisc.inference.weak.integrate import equation_sizes, integrate
from eqdisc.inference.weak.patches import Patch
from eqdisc.inference.weak.solve import Problem


def first_fit(problem: Problem, given: np.ndarray) -> np.ndarray:
    """Least squares from the start, and from its mirror images: no step can cross a pole.

    `given` holds the user's starting values, and NaN where there is none.
    """
    columns, inside = problem.columns, problem.columns.inside
    unsure = [i for i in columns.nonlinear if np.isnan(given[i]) and not inside[i]]
    start = _sized(problem, unsure) if unsure else problem.anchor
    best, least = np.clip(start, *problem.bounds), np.inf
    tangled = np.isin(np.arange(len(start)), columns.nonlinear)
    for signs in itertools.product((1, -1), repeat=len(unsure[:4])):
        mirrored = start.copy()
        mirrored[unsure[:4]] *= signs
        # The rows hold only for the anchored values, so those wait for the next linearisation.
        bounds = np.where(inside, problem.anchor, problem.bounds)
        point = np.clip(mirrored, *bounds)
        if unsure and not tangled.all():
            # Plain factors go first. A step shared with s in s**2 can strand it at its fold, s = 0.
            point = replace(problem, bounds=np.where(tangled, point, bounds)).descend(point)
        point = replace(problem, bounds=bounds).descend(point)
        if (loss := problem.loss(point)) < 0.99 * least:
            best, least = point, loss
    return best


def _sized(problem: Problem, unsure: list[int]) -> np.ndarray:
    """Scale coefficients until their factors have the sizes that a free fit gives them.

    The logarithms are linear in each other where the factors are products and ratios.
    """
    start = problem.anchor.copy()
    factors, jacobian = problem.columns.evaluate(start, start)
    gaps = np.log(np.abs(_free_fit(problem.rows.white)[0] / factors))
    known = np.isfinite(gaps)
    powers = (jacobian * start / factors[:, None])[known][:, unsure]
    if np.isfinite(powers).all():
        start[unsure] *= np.exp(np.linalg.lstsq(powers, gaps[known], rcond=1e-8)[0])
    return start


def scan_anchors(
    patch: Patch, columns: Columns, given: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """A starting point. A coefficient inside a term is sought over twelve decades of each sign."""
    start = np.zeros(len(given))
    start[columns.nonlinear] = 1.0
    start = np.clip(np.where(np.isnan(given), start, given), *bounds)
    sought = np.flatnonzero(columns.inside & np.isnan(given)).tolist()
    if not sought:
        return start
    ladder = 1.4 ** np.array(sorted(range(-41, 42), key=abs))
    waves = Waves(patch, columns)

    def moved(index: int, value: float) -> np.ndarray:
        return np.where(np.arange(len(start)) == index, value, start)

    def loss(index: int, used: np.ndarray, value: float) -> float:
        trial = moved(index, value)
        return np.inf if waves.aliased(trial) else _unexplained(patch, columns, trial, used)

    def best(index: int, values: np.ndarray, used: np.ndarray) -> float:
        chosen, least = start[index], np.inf
        for value in dict.fromkeys(np.clip(values, *bounds[:, index])):
            if (left := loss(index, used, value)) < 0.99 * least:
                chosen, least = value, left
        return chosen

    # With the derivatives by the anchors as further columns, only a frequency's minimum can fall
    # between two rungs.
    own = np.array([not factor.has(*columns.anchors.values()) for factor in columns.factors])
    for i in sought * min(len(sought), 2):
        start[i] = best(i, np.r_[ladder, -ladder], np.ones_like(own))
        start[i] = best(i, start[i] * ladder ** (1 / 8), own)
        rungs = np.unique(np.clip(np.r_[ladder, -ladder], *bounds[:, i]))
        losses = (partial(loss, i, used) for used in (np.ones_like(own), own))
        if found := tuned(waves, partial(moved, i), rungs, *losses):
            start[i] = best(i, np.r_[start[i], found], own)
    return start


def _unexplained(patch: Patch, columns: Columns, anchor: np.ndarray, used: np.ndarray) -> float:
    """The share of the known term that is left when the factor of each used column is free."""
    integrals = integrate(patch, columns, columns.anchored(anchor), gauge=False)
    values = integrals.values / equation_sizes(integrals)[:, None, None]
    if not np.isfinite(np.linalg.norm(values)) or not integrals.valid.any():
        return np.inf
    return (
        _free_fit(values.reshape(-1, len(columns))[:, used])[1] / float(integrals.valid.mean()) ** 2
    )


def _free_fit(matrix: np.ndarray) -> tuple[np.ndarray, float]:
    """The least-squares factors, of which the first is 1, and the share of column 0 left."""
    norms = np.linalg.norm(matrix, axis=0)
    norms[norms == 0] = 1
    unit = matrix / norms
    factors = np.r_[1, -np.linalg.lstsq(unit[:, 1:], unit[:, 0], rcond=1e-8)[0]]
    return factors * norms[0] / norms, float(np.linalg.norm(unit @ factors))
