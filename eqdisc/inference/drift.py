"""How far conserved integrals drift in one experiment, beside what noise and the grid explain.

A law is called broken only if its integral changes, and still does once the flux through the edges
is counted. So a wrong guess about the boundary can hide a broken law, but cannot break a kept one.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from eqdisc.data.observations import Experiment, Grid
from eqdisc.inference.noise import noise_level
from eqdisc.numerics.balances import ROUGHNESS_ORDER, Frames, Integrals, roughness
from eqdisc.symbolic.conservation.laws import Law
from eqdisc.symbolic.form import Form
from eqdisc.symbolic.jets import jets_in

KEPT, NEARLY, BROKEN, UNCHECKED = "kept", "nearly kept", "broken", "not checked"
NEGLIGIBLE = 1e-6
SOLVER_ERROR = 0.01
"""A drift below this share can come from the program that made the data."""
VAGUE = 0.2
"""A test that would forgive a drift of this share says nothing."""
FEWEST_FRAMES = 7
LARGEST_FRAME = 1 << 22
_OPEN = "it may flow through the edges, and its flux cannot be counted"


@dataclass(frozen=True)
class Drift:
    """One law in one experiment. The three sizes are shares of the integral of |density|."""

    verdict: str
    reason: str = ""
    """Why the law was not checked."""
    drift: float | None = None
    """The range of `integral`."""
    noise: float = 0.0
    discretisation: float = 0.0
    flux_counted: bool = False
    times: list[float] = field(default_factory=list)
    integral: list[float] = field(default_factory=list)
    """Less what has flowed in, if the flux is counted."""

    @property
    def explained(self) -> float:
        return self.noise + self.discretisation

    def __str__(self) -> str:
        if self.verdict == UNCHECKED:
            return f"{self.verdict}: {self.reason}"
        return (
            f"{self.verdict}{', with the flux through the edges' * self.flux_counted} "
            f"(drift {self.drift:.1e}; noise and grid explain {self.explained:.1e})"
        )


def shared_grids(experiment: Experiment, form: Form) -> dict[str, Grid]:
    """The fields on the grid of the first governed one."""
    grids = {n: f for n in form.fields if isinstance(f := experiment.fields.get(n), Grid)}
    first = next((grids[name] for name in form.unknown_fields if name in grids), None)
    if first is None or set(experiment.coordinates) != set(form.axis_names):
        return {}
    return {
        name: grid
        for name, grid in grids.items()
        if all(
            len(x) == 1 or np.array_equal(x, y) for x, y in zip(grid.axes, first.axes, strict=True)
        )
    }


def measure_drifts(
    experiment: Experiment, form: Form, laws: Sequence[Law], noise: Mapping[str, float]
) -> list[Drift]:
    """The drift of each law. A field that `noise` lacks has its noise estimated."""
    grids = shared_grids(experiment, form)

    def computable(*exprs: Any) -> bool:
        known = not any(expr.has(*form.coefficients) for expr in exprs)
        return known and all(jet.field in grids for jet in jets_in(*exprs))

    measured = {i: law for i, law in enumerate(laws) if computable(law.jet_density)}
    local = {
        i: law
        for i, law in measured.items()
        if law.jet_fluxes is not None and computable(*law.jet_fluxes.values())
    }
    exprs = [law.jet_density for law in measured.values()]
    exprs += [flux for law in local.values() for flux in (law.jet_fluxes or {}).values()]
    order = [experiment.coordinates.index(name) for name in form.axis_names]
    frames = Frames(form, grids, order, jets_in(*exprs))
    if obstacle := _obstacle(frames):
        return [Drift(UNCHECKED, obstacle)] * len(laws)
    sigmas = {name: _sigma(frames, name, noise.get(name)) for name in grids}
    ragged = [axis for axis in form.space_axes if not _wraps(frames, axis)]
    plain = {} if ragged else _measure(frames, measured, sigmas, ())
    windowed = [axis for axis in form.space_axes if frames.has_room(axis)]
    doubted = {i: law for i, law in local.items() if i not in plain or plain[i].verdict != KEPT}
    countable = windowed and set(ragged) <= set(windowed)
    counted = _measure(frames, doubted, sigmas, windowed) if countable else {}
    drifts = {i: _combined(plain.get(i), counted.get(i)) for i in measured}
    # With no flux to count, a change breaks a law only if the others show that nothing flows out.
    passed = [drifts[i] for i in local if drifts[i].verdict in (KEPT, NEARLY)]
    closed = not form.space_axes or (passed and not any(d.flux_counted for d in passed))
    for i in measured.keys() - counted.keys():
        if drifts[i].verdict == BROKEN and not closed:
            drifts[i] = replace(drifts[i], verdict=UNCHECKED, reason=_OPEN)
    absent = Drift(UNCHECKED, "it needs a field that was not measured on this grid")
    return [drifts.get(i, absent) for i in range(len(laws))]


def _obstacle(frames: Frames) -> str:
    spacings = [np.diff(frames.axes[axis]) for axis in frames.form.space_axes]
    if len(frames.indices) < FEWEST_FRAMES or any(len(step) < 3 for step in spacings):
        return "the grid has too few points"
    if frames.frame_size > LARGEST_FRAME:
        return f"the grid has over {LARGEST_FRAME:,} points at each time"
    if any(np.ptp(step) > 1e-4 * step.mean() for step in spacings):
        return "the grid is uneven in space"
    return ""


def _sigma(frames: Frames, name: str, sigma: float | None) -> float | None:
    """The noise of a field, or None if differences in space see it, and can map it.

    A map is better, since noise that follows the field would pass for a drift of its bias.
    """
    sigma = noise_level(frames.grids[name]) if sigma is None else sigma
    first = frames.read(name, slice(1))
    if max(first.shape) <= 2 * ROUGHNESS_ORDER:
        return sigma
    seen = sum(roughness(frames.read(name, block)).sum() for block in frames.blocks())
    expected = sigma**2 * len(frames.indices) * first.size
    return None if expected / 9 < seen < 9 * expected else sigma


def _wraps(frames: Frames, axis: int) -> bool:
    """Whether the data are as smooth from the last point to the first as they are elsewhere."""
    place = 1 + frames.form.space_axes.index(axis)
    for name in frames.grids:
        bends = np.zeros(1)
        for block in frames.blocks():
            lines = np.moveaxis(frames.read(name, block), place, 0)
            closed = np.concatenate([lines[-1:], lines, lines[:1]])
            bends = bends + (np.diff(closed, 2, axis=0).reshape(len(lines), -1) ** 2).sum(axis=1)
        if len(bends) > 2 and max(bends[0], bends[-1]) > 4 * bends[1:-1].max():
            return False
    return True


def _measure(
    frames: Frames,
    laws: Mapping[int, Law],
    sigmas: Mapping[str, float | None],
    windowed: Sequence[int],
) -> dict[int, Drift]:
    from scipy.integrate import cumulative_simpson, cumulative_trapezoid  # slow to load

    if not laws:
        return {}
    balances = [(law.jet_density, law.jet_fluxes or {}) for law in laws.values()]
    fine, rough, noisier, rough_noisier = (
        frames.integrals(balances, sigmas, windowed, fine=is_fine, seed=seed)
        for seed in (None, 0)
        for is_fine in (True, False)
    )
    times = frames.times
    kept = fine.total - cumulative_simpson(fine.inflow, x=times, initial=0)
    gap = kept - (rough.total - cumulative_trapezoid(rough.inflow, times, initial=0))
    added = _minus(noisier, fine)
    # The series' own jitter shows noise that is not white, and a flux that is sampled too rarely.
    noise = np.maximum(_range(times, added, np.std), _range(times, fine, _jitter))
    gap_noise = _range(times, _minus(added, _minus(rough_noisier, rough)), np.std)
    grid = 2 * np.maximum(np.ptp(gap, axis=1) - gap_noise, 0)
    size = fine.size.max(axis=1)
    shares = np.array([np.ptp(kept, axis=1), noise, grid]) / np.where(size > 0, size, 1)
    return {
        key: _judged(share, bool(windowed), times, series)
        for key, share, series in zip(laws, shares.T, kept, strict=True)
    }


def _minus(a: Integrals, b: Integrals) -> Integrals:
    return Integrals(a.total - b.total, a.size, a.inflow - b.inflow)


def _jitter(series: np.ndarray, axis: int) -> np.ndarray:
    """The standard deviation of the white part of each series."""
    return np.sqrt(np.mean(np.diff(series, 4, axis) ** 2, axis) / math.comb(8, 4))


def _range(times: np.ndarray, noise: Integrals, spread: Any) -> np.ndarray:
    """A range that noise seldom exceeds: white in the integral, a random walk in the inflow."""
    white = (2 * math.sqrt(2 * math.log(len(times))) + 3) * spread(noise.total, axis=1)
    return white + 5 * np.linalg.norm(np.diff(times)) * spread(noise.inflow, axis=1)


def _judged(shares: np.ndarray, counted: bool, times: np.ndarray, series: np.ndarray) -> Drift:
    drift, noise, grid = map(float, shares)
    if not math.isfinite(drift + noise + grid):
        return Drift(UNCHECKED, "values are missing, or the density is undefined on them")
    verdict, reason = KEPT, ""
    if drift > noise + grid + SOLVER_ERROR:
        verdict = BROKEN
    elif drift > noise + grid + NEGLIGIBLE:
        verdict = NEARLY
    if verdict != BROKEN and noise + grid > VAGUE:
        verdict, reason = UNCHECKED, "the data are too noisy or too coarse"
    return Drift(verdict, reason, drift, noise, grid, counted, times.tolist(), series.tolist())


def _combined(plain: Drift | None, counted: Drift | None) -> Drift:
    """One verdict from the plain integral, and the one with the flux counted."""
    if plain is None or counted is None or plain.drift is None:
        return plain or counted or Drift(UNCHECKED, _OPEN)
    sharp = counted.explained < plain.drift / 2
    if counted.verdict == KEPT and sharp:
        return counted
    if plain.verdict != BROKEN or counted.verdict == BROKEN:
        return plain
    if counted.verdict == NEARLY and sharp:
        return counted
    return replace(plain, verdict=UNCHECKED, reason="it changes, but may flow through the edges")
