"""A spectral solve from the first frame of data that are periodic, or vanish at their edges."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
import scipy.fft

from eqdisc.data.observations import Grid
from eqdisc.errors import SolverError
from eqdisc.numerics.spectral.box import Box
from eqdisc.numerics.spectral.stepping import Stepper
from eqdisc.numerics.spectral.system import System
from eqdisc.symbolic.form import Form

HEAD = 24
"""The first frames, which give the start's spectrum and its time derivatives."""
FEWEST_POINTS = 16
LARGEST_FRAME = 1 << 20
LOOSEST = 1e-3
"""The largest tolerance of the time steps."""
BUDGET = 2e8
"""A solve's work: evaluations of the equation, times the values in a frame plus `OVERHEAD`."""
OVERHEAD = 2_000
PACES = 32
"""The fewest times at which a solve checks its pace."""
BLOWN_UP = "the solution blows up"
BESIDE = 6
"""The points on each side of the box's edge that show how smooth the data are there."""
FAINT = 1e-3
"""A step at the edge below this share of a field's range is no edge."""


class Periodic:
    """Gridded data as a periodic problem. `obstacle` says why they are none, if so."""

    def __init__(
        self,
        form: Form,
        heads: Mapping[str, Grid],
        sample: Mapping[str, Grid],
        noise: Mapping[str, float],
    ) -> None:
        """`heads` holds each field's first frames, and `sample` some from the first to the last."""
        assert form.time_axis is not None
        self._time, self._heads, self._noise = form.time_axis, heads, noise
        self._sample = {n: np.moveaxis(g.block(), self._time, 0) for n, g in sample.items()}
        axes = next(iter(sample.values())).axes
        self._times, self._axes = axes[self._time], [axes[axis] for axis in form.space_axes]
        self._names = tuple(form.axis_names[axis] for axis in form.space_axes)
        self._counts: list[int] = []
        """The points in a period, along each axis."""
        self.obstacle = self._measure()
        share = min(noise[name] / (values.std() or 1) for name, values in self._sample.items())
        self._tolerance = float(
            np.clip(share / 30, 1e-7 if len(self._axes) == 1 else 1e-5, LOOSEST)
        )

    def _measure(self) -> str:
        if not 1 <= len(self._axes) <= 3 or math.prod(map(len, self._axes)) > LARGEST_FRAME:
            return f"it takes 1 to 3 space coordinates and at most {LARGEST_FRAME:,} points a frame"
        if not all(np.isfinite(values).all() for values in self._sample.values()):
            return "too many values are missing"
        if not all(np.isfinite(head.block()).all() for head in self._heads.values()):
            return "too many values are missing in the first frames"
        for axis, (name, x) in enumerate(zip(self._names, self._axes, strict=True), 1):
            if len(x) < FEWEST_POINTS or np.ptp(np.diff(x)) > 1e-3 * np.diff(x).mean():
                return f"the grid is too coarse or uneven in {name}"
            lines = [np.moveaxis(values, axis, 0) for values in self._sample.values()]
            tests = [(own, width) for own in lines for width in _widths(own)]
            whole, shorter = (
                np.array([max(1, _seam(own[:end], width)) for own, width in tests])
                for end in (None, -1)
            )
            repeated = bool(whole.mean() > 1.1 * shorter.mean())
            if (shorter if repeated else whole).max() > 2:
                return f"the data neither join up nor vanish at the ends of {name}"
            self._counts.append(len(x) - repeated)
        return ""

    def box(self) -> Box:
        """The solver's grid: twice what the data's own waves need, within twice their points."""
        spans = []
        for axis, (x, count) in enumerate(zip(self._axes, self._counts, strict=True), 1):
            modes = max(
                _bandwidth(self._period(values), axis, self._noise[name])
                for name, values in self._sample.items()
            )
            most = 2 * count if math.prod(self._counts) <= 4096 else count
            points = scipy.fft.next_fast_len(max(4 * modes, FEWEST_POINTS), real=True)
            period = np.ptp(x) / (len(x) - 1) * count
            spans.append((x[0], x[0] + period, min(points, most)))
        return Box(self._names, tuple(spans))

    def solve(self, form: Form, box: Box, jostle: int) -> tuple[dict[str, np.ndarray], str]:
        """The fields at the sample's times, NaN past where the solve stopped, and why it did.

        Unless `jostle` is 0 it seeds as much noise again, to show what the start's noise does.
        """
        system = _Metered(form, box)
        begin, duration = self._times[0], np.ptp(self._times)
        state = system.constrained(self._start(system, jostle), begin)
        system.absorb_stiffness(state, begin)
        stepper = Stepper(system, begin, duration, self._tolerance)
        frames = {name: np.full(values.shape, np.nan) for name, values in self._sample.items()}
        stopped = ""
        parts = math.ceil(PACES / (len(self._times) - 1))
        stops = np.linspace(self._times[:-1], self._times[1:], parts, endpoint=False).T.ravel()
        stops = np.append(stops, self._times[-1])
        try:
            for index, time in enumerate(stops):
                before, spent = stops[max(index - 1, 0)], system.work
                state = stepper.advance(state, before, time)
                # If the budget would run out at this pace, give up accuracy instead.
                pace = (system.work - spent) * (stops[-1] - time)
                slow = index > 1 and pace > (BUDGET - system.work) * (time - before) / 2
                if slow and self._tolerance < LOOSEST:
                    self._tolerance = min(10 * self._tolerance, LOOSEST)
                    stepper = Stepper(system, begin, duration, self._tolerance)
                for jet, spectrum in system.spectra(state, time).items():
                    if not (index % parts or jet.order) and jet.field in frames:
                        frames[jet.field][index // parts] = self._on_data(box.inverse(spectrum))
        except SolverError:
            stopped = "the solver's budget was spent" if system.work > BUDGET else BLOWN_UP
        return {name: np.moveaxis(own, 0, self._time) for name, own in frames.items()}, stopped

    def _start(self, system: System, jostle: int) -> np.ndarray:
        """The state at the first time, without the modes that hold only noise."""
        rng, spectra = np.random.default_rng(jostle), []
        for jet in system.state:
            if jet.field not in self._heads:
                raise SolverError(f"{jet.field} was not measured, so it has no initial state.")
            grid, noise = self._heads[jet.field], self._noise[jet.field]
            head = self._period(np.moveaxis(grid.block(), self._time, 0))
            weights = _stencil(grid.axes[self._time], head, jet.order, noise)
            gain = _wiener(head[: HEAD // 3], noise)
            if jostle:
                size = max(noise, self._tolerance * head.std())
                head = head + size * rng.standard_normal(head.shape)
            start = np.tensordot(weights, head[: len(weights)], 1)
            start = scipy.fft.irfftn(gain * scipy.fft.rfftn(start), start.shape)
            spectra.append(system.box.forward(_resampled(start, system.box.shape)))
        return np.array(spectra)

    def _period(self, frames: np.ndarray) -> np.ndarray:
        return frames[(slice(None), *map(slice, self._counts))]

    def _on_data(self, values: np.ndarray) -> np.ndarray:
        repeats = [(0, len(x) - n) for x, n in zip(self._axes, self._counts, strict=True)]
        return np.pad(_resampled(values, self._counts), repeats, mode="wrap")


class _Metered(System):
    """Stops a solve whose steps turn out too many."""

    work = 0.0

    def nonlinear(self, state: np.ndarray, time: float) -> np.ndarray:
        self.work += len(state) * math.prod(self.box.shape) + OVERHEAD
        if self.work > BUDGET:
            raise SolverError("The solve takes too many steps.")
        return super().nonlinear(state, time)


def _widths(lines: np.ndarray) -> list[int]:
    """Noise can hide a kink from neighbouring points, but not from means over several.

    A kink grows with the width, so means stop helping once the field's own shape grows faster.
    """
    widest = min((len(lines) - 1) / (2 * BESIDE), max(8, len(lines) / 40))
    widths = [1]
    while (wider := 2 * widths[-1]) <= widest:
        if _roughness(lines, wider, 4)[1] > 2 * _roughness(lines, widths[-1], 4)[1]:
            break
        widths.append(wider)
    return widths


def _seam(lines: np.ndarray, width: int) -> float:
    """How many times rougher the data are across the first axis's ends than beside them."""
    pairs = (_roughness(lines, width, order) for order in (1, 4))
    return max(across / (beside or 1) for across, beside in pairs)


def _roughness(lines: np.ndarray, width: int, order: int) -> tuple[float, float]:
    """The largest differences of means over `width` points: across the ends, and beside them."""
    reach = BESIDE * width
    joined = np.concatenate([lines[-reach:], lines[:reach]])
    joined = joined.reshape(2 * BESIDE, width, -1).mean(axis=1)
    group = max(1, min(width, joined.shape[1] // 16))
    joined = joined[:, : joined.shape[1] // group * group].reshape(len(joined), -1, group).mean(2)
    rough = np.sqrt(np.mean(np.diff(joined, order, axis=0) ** 2, axis=1))
    across = np.arange(BESIDE - order, BESIDE)
    return rough[across].max(), np.delete(rough, across).max() + FAINT * np.ptp(lines)


def _bandwidth(frames: np.ndarray, axis: int, noise: float) -> int:
    """The highest mode along an axis that stands above both the noise and a solver's error."""
    spectra = np.moveaxis(scipy.fft.rfft(frames, axis=axis, norm="ortho"), axis, 0)
    power = np.mean(abs(spectra.reshape(len(spectra), -1)) ** 2, axis=1)
    scatter = 6 / math.sqrt(spectra[0].size)
    floor = (1.1 + scatter) * noise**2 + (1e-12 if frames.ndim == 2 else 1e-8) * power[1:].max()
    return int(np.flatnonzero(power > floor).max(initial=0))


def _wiener(frames: np.ndarray, noise: float) -> np.ndarray:
    """The share of each mode to keep, from its mean power in some frames."""
    spectra = scipy.fft.rfftn(frames, axes=range(1, frames.ndim), norm="ortho")
    power = np.mean(abs(spectra) ** 2, axis=0)
    kept = power > (1 + 6 / math.sqrt(len(frames))) * noise**2
    return np.where(kept, 1 - noise**2 / np.where(kept, power, 1), 0)


def _stencil(times: np.ndarray, frames: np.ndarray, order: int, noise: float) -> np.ndarray:
    """Weights on the first frames for a time derivative, from the widest polynomial that fits."""
    weights = np.ones(1)
    flat = frames.reshape(len(frames), -1)
    for width in (7, 10, 15, HEAD) if order else ():
        span = times[:width] - times[0]
        if len(span) <= order:
            raise SolverError("There are too few frames to give the initial time derivative.")
        powers = np.vander(span / span[-1], min(len(span), 7), increasing=True)
        inverse = np.linalg.pinv(powers)
        left = np.sum((flat[:width] - powers @ inverse @ flat[:width]) ** 2) / flat.shape[1]
        if left > 1.3 * noise**2 * (len(span) - len(inverse)) and len(weights) > 1:
            break
        weights = inverse[order] * math.factorial(order) / span[-1] ** order
    return weights


def _resampled(values: np.ndarray, shape: tuple[int, ...] | list[int]) -> np.ndarray:
    """A periodic field on another number of points."""
    for axis, count in enumerate(shape):
        if count != (own := values.shape[axis]):
            modes = scipy.fft.rfft(values, axis=axis).take(range((min(own, count) + 1) // 2), axis)
            values = scipy.fft.irfft(modes, count, axis) * count / own
    return values
