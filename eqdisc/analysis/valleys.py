"""The pair of coefficients that the data part least well, and what a figure of it needs."""

from __future__ import annotations

from itertools import combinations
from typing import Any

import numpy as np

from eqdisc.analysis.landscape import quantity
from eqdisc.analysis.profiles import Profile, Profiler, model_marks
from eqdisc.analysis.views import shortened
from eqdisc.data.observations import Observations
from eqdisc.inference.fit import Fit

MOST_PROFILES = 6
BAND, ELLIPSE = 1.960, 2.448
"""The 95% radius of a normal distribution, in one dimension and in two."""


def profile_evidence(fit: Fit, observations: Observations | None) -> dict[str, Any]:
    """Profiles along the least certain quantities, and over one pair, as JSON values."""
    profiler, known = Profiler(fit, observations), fit.stage.determined
    names = [name for name in profiler.errors.best if name in known]
    surest = sorted(names, key=lambda n: abs(known[n][0]) / known[n][1])[MOST_PROFILES:]
    names = [name for name in names if name not in surest]
    loose = [next(iter(direction)) for direction in fit.open_directions]
    chosen = [
        *(c.text for c in fit.combinations),
        *dict.fromkeys(n for n in loose if n in profiler.errors.best),
        *names,
    ][:MOST_PROFILES]
    found: dict[str, Any] = {"single": [_single(profiler, name) for name in chosen]}
    if pair := _closest_pair(fit, list(profiler.errors.best)):
        found["pair"] = _valley(profiler, pair)
    return found


def _single(profiler: Profiler, name: str) -> dict[str, Any]:
    return _record(profiler.fit, profiler.profile(name))


def _valley(profiler: Profiler, pair: tuple[str, str]) -> dict[str, Any]:
    """A pair's profile, with the outline of its 95% region and, if that is a band, its floor."""
    fit = profiler.fit
    record = _record(fit, profiler.profile(pair))
    names = fit.stage.covariance.names
    if all(name in names and name in fit.stage.determined for name in pair):
        index = [names.index(name) for name in pair]
        variances, axes = np.linalg.eigh(np.array(fit.stage.covariance.matrix)[index][:, index])
        turn = np.linspace(0, 2 * np.pi, 73)
        outline = axes * np.sqrt(np.abs(variances)) @ [np.cos(turn), np.sin(turn)]
        best = np.array([fit.stage.determined[name][0] for name in pair])
        return record | {"best": best.tolist(), "region": (best + ELLIPSE * outline.T).tolist()}
    along = np.array(record["axes"][pair[0]])
    floor = profiler.errors.lowest([quantity(fit, pair[0])], along[:, None])
    column = list(profiler.errors.best).index(pair[1])
    centre, half = floor.points[:, column], BAND * floor.spread[:, column]
    on = floor.misfit < BAND
    if on.any() and np.median(half[on]) < np.ptp(record["axes"][pair[1]]):
        edges = np.c_[along, centre + half][on], np.c_[along, centre - half][on][::-1]
        record |= {"floor": np.c_[along, centre][on].tolist(), "region": np.vstack(edges).tolist()}
    return record


def _record(fit: Fit, profile: Profile) -> dict[str, Any]:
    marks = [model_marks(fit, quantity(fit, name)) for name in profile.axes]
    return {
        "axes": {name: x.tolist() for name, x in profile.axes.items()},
        "rejected": [name for name, test in fit.models.items() if test.verdict == "rejected"],
        "models": {m: [own[m] for own in marks] for m in marks[0] if m in marks[-1]},
    } | {key: shortened(values, 6) for key, values in profile.values.items()}


def _closest_pair(fit: Fit, free: list[str]) -> tuple[str, str] | None:
    """Two coefficients of an open direction, or else the two that are most correlated."""
    for direction in fit.open_directions:
        moved = [name for name in direction if name in free]
        if len(pair := [*moved, *(name for name in free if name not in moved)][:2]) == 2:
            return pair[0], pair[1]
    names, matrix = fit.stage.covariance.names, fit.stage.covariance.matrix
    alone = [i for i, name in enumerate(names) if name in free and matrix[i][i] > 0]
    pairs = {
        (names[i], names[j]): abs(matrix[i][j]) / matrix[i][i] ** 0.5 / matrix[j][j] ** 0.5
        for i, j in combinations(alone, 2)
    }
    return max(pairs, key=lambda pair: pairs[pair], default=None)
