"""The equations to solve forward for a fit: well-posed ones, and two if the fit is degenerate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from eqdisc.analysis.landscape import Landscape, real_values
from eqdisc.analysis.profiles import stride
from eqdisc.errors import EquationError
from eqdisc.inference.fit import Fit
from eqdisc.inference.measuring import SIGMAS
from eqdisc.numerics.spectral.box import Box
from eqdisc.numerics.spectral.checks import check_growth
from eqdisc.numerics.spectral.exponentials import eigenvalues
from eqdisc.numerics.spectral.system import System
from eqdisc.symbolic.form import Form
from eqdisc.symbolic.lowering import real_symbol

STRIDES = (-3, -1.5, 0, 1.5, 3)
"""The places tried along an open direction, in steps of the coefficients' own size."""
FINER = 8
"""An equation should be well-posed for waves this many times shorter than the grid's."""


@dataclass(frozen=True)
class Member:
    """One equation of the fitted family."""

    values: dict[str, float]
    """By canonical coefficient."""
    zeroed: tuple[str, ...] = ()
    """The coefficients that were set to zero, as the data allow, to make it well-posed."""

    def form(self, fit: Fit) -> Form:
        return fit.library.form.substitute({real_symbol(n): v for n, v in self.values.items()})


def members(
    fit: Fit, box: Box | None, duration: float, strides: Sequence[float] = STRIDES
) -> list[Member]:
    """The best fit, or the two ends of its valley. Without a box, none is tested for its posing."""
    errors, point = Landscape.of_errors(fit), real_values(fit)
    doubtful = [
        name
        for name, (value, stderr) in fit.stage.determined.items()
        if name in point and 0 < abs(value) < SIGMAS * stderr
    ]

    def held(values: dict[str, float]) -> dict[str, float]:
        """The best fit that has these values."""
        if not values:
            return point
        floor = errors.lowest([*map(real_symbol, values)], np.array([[*values.values()]]))
        best = dict(zip(errors.best, floor.points[0].tolist(), strict=True))
        return point | best | values if floor.misfit[0] < 2 * SIGMAS else {}

    places: list[dict[str, float]] = [{}]
    if fit.open_directions:
        direction = fit.open_directions[0]
        name, step = next(iter(direction)), stride(point, direction)
        places = [{name: _short(point[name] + count * step, step)} for count in strides]
    zeros = dict.fromkeys([(), *((name,) for name in doubtful), tuple(doubtful)])
    choices = [
        [Member(v, names) for names in zeros if (v := held(place | dict.fromkeys(names, 0.0)))]
        for place in places
    ]
    if box is None:
        return _ends([own[0] for own in choices if own]) or [Member(point)]
    fine = replace(box, spans=tuple((a / FINER, b / FINER, n) for a, b, n in box.spans))
    for trial in (fine, box):
        posed = [
            next((m for m in own if not _fault(m.form(fit), trial, duration)), None)
            for own in choices
        ]
        if found := _ends([member for member in posed if member]):
            return found
    if fault := _fault(Member(point).form(fit), box, duration):
        raise fault
    return [Member(point)]


def jostled(fit: Fit, member: Member) -> Member:
    """A member moved by its standard errors, unless a misfit has widened them."""
    known, covariance = fit.stage.determined, fit.stage.covariance
    firm = [
        i
        for i, name in enumerate(covariance.names)
        if name in member.values and name in known and abs(known[name][0]) > SIGMAS * known[name][1]
    ]
    if not firm or fit.misfit.significant:
        return member
    names = [covariance.names[i] for i in firm]
    stderr = np.array([known[name][1] for name in names])
    variances, axes = np.linalg.eigh(
        np.array(covariance.matrix)[np.ix_(firm, firm)] / np.outer(stderr, stderr)
    )
    steps = stderr * (axes @ np.sqrt(np.abs(variances)))
    moved = {name: member.values[name] + step for name, step in zip(names, steps, strict=True)}
    return replace(member, values=member.values | moved)


def _ends(found: list[Member]) -> list[Member]:
    return found[:1] + found[1:][-1:]


def _short(value: float, step: float) -> float:
    """An arbitrary value, with no more digits than it needs."""
    return round(value, 1 - int(np.floor(np.log10(step))))


def _fault(form: Form, box: Box, duration: float) -> EquationError | None:
    """What keeps the equation's linear part from being stepped in time."""
    try:
        check_growth(eigenvalues(System(form, box).linear), box, duration)
    except EquationError as error:
        return error
    return None
