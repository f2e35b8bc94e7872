"""A patch: one network on a box of one experiment, with the points that it trains on."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from eqdisc.data.observations import Experiment
from eqdisc.errors import DataError
from eqdisc.pinn.balance import balance
from eqdisc.pinn.losses import Block
from eqdisc.pinn.network import Network
from eqdisc.pinn.options import Training
from eqdisc.pinn.pool import Pool, Scatter, draw, importance
from eqdisc.pinn.surrogate import Surrogate
from eqdisc.symbolic.form import Form

FEWEST, POOL = 32, 60_000
"""Measurements of a field that a patch draws on."""
CANDIDATES = 4
"""Collocation points are drawn from so many times as many uniform ones."""
PULL = 100
"""The most that the equation's squared errors outweigh the data's, lest they undo the fit."""
ROUGH = 0.025
"""A network that misses its data by more, beyond their noise, has not resolved them."""
SHOWS = 4
"""A network's own error shows through the noise at so many standard errors."""
ROUNDING = 1e-20
"""No mean square of relative errors counts as smaller."""


@dataclass(frozen=True)
class Check:
    """Errors on points that were not trained on, as mean squares of relative errors."""

    fields: dict[str, Scatter]
    """In units of each field's amplitude."""
    equation: float = 0.0

    @property
    def noise(self) -> float:
        return float(np.mean([scatter.noise for scatter in self.fields.values()]))

    @property
    def systematic(self) -> float:
        return float(np.mean([scatter.systematic for scatter in self.fields.values()]))

    @property
    def doubt(self) -> float:
        return float(np.mean([scatter.doubt for scatter in self.fields.values()]))

    @property
    def data(self) -> float:
        return self.noise + self.systematic

    @property
    def total(self) -> float:
        return self.data + self.equation + ROUNDING

    @property
    def noisy(self) -> bool:
        """Whether noise is what limits the fit of the field that is fitted worst."""
        return max(self.fields.values(), key=lambda scatter: scatter.total).noisy

    @property
    def strained(self) -> bool:
        """Whether the error in the equation matters beside that in the data."""
        return self.equation > 0.1 * self.data

    @property
    def clean(self) -> bool:
        """Whether the network follows the data closely, and its own size is the limit."""
        return not self.noisy and self.data < ROUGH**2


class Patch:
    def __init__(
        self,
        form: Form,
        experiment: Experiment,
        box: np.ndarray,
        width: int,
        options: Training,
        rng: np.random.Generator,
        device: torch.device,
    ) -> None:
        self.form, self.experiment, self.box, self.rng = form, experiment, box, rng
        self.whole = bool((box == experiment.box).all())
        size = max(POOL, 2 * (options.samples or 0))
        drawn = {n: f.within(box).sample(size, rng) for n, f in experiment.fields.items()}
        name = min(drawn, key=lambda name: drawn[name].size)
        if drawn[name].size < FEWEST:
            raise DataError(
                f"The PINN needs at least {FEWEST} measurements of each field, and {name} has "
                f"{drawn[name].size}. Give more, or leave the field out with --hidden."
            )
        self.pools = {name: Pool(samples, box[1] - box[0]) for name, samples in drawn.items()}
        network = Network(form.fields, *self._scaling(), options.depth, width, options.activation)
        self.surrogate = Surrogate(network, network.random_weights(rng, device))
        self.check = Check(dict.fromkeys(self.pools, Scatter(0.0, 1.0)))
        self.alone = self.check
        """The check of the fit to the data alone, before the equation had a say."""
        self.trained: dict[str, np.ndarray] = {}
        """Each field's indices into its pool, in the order of the data blocks."""
        self.collocation = np.empty((0, len(form.coordinates)))
        self.density = 1.0
        """The factor on the usual numbers of points, which grows while the network overfits."""
        self.damping = 0.0
        """Where the last steps on the equation left it; zero before the first."""
        self.lengths = network.length
        """The distance along each axis over which the fields change by their own size."""

    def _scaling(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The centre and spread of the coordinates, then of the fields, where the action is."""
        chosen = {
            name: p.samples.take(p.training(2000, self.rng)) for name, p in self.pools.items()
        }
        points = np.vstack([samples.points for samples in chosen.values()])
        length = np.maximum(points.std(axis=0), 0.05 * (self.box[1] - self.box[0]))
        offsets = {name: float(np.mean(samples.values)) for name, samples in chosen.items()}
        spreads = {
            name: float(np.std(s.values)) or abs(offsets[name]) for name, s in chosen.items()
        }
        # A field that was not measured is taken to be about as large as the rest.
        usual = max(spreads.values()) or 1.0
        offset = np.array([offsets.get(name, 0.0) for name in self.form.fields])
        amplitude = np.array([spreads.get(name) or usual for name in self.form.fields])
        return points.mean(axis=0), length, offset, amplitude

    def amplitude(self, field: str) -> float:
        return float(self.surrogate.network.amplitude[self.form.fields.index(field)])

    def data_blocks(self, count: int, gain: float = 1.0) -> list[Block]:
        """Fresh data rows, scaled to errors of order one, times `gain`."""
        self.trained = {name: pool.training(count, self.rng) for name, pool in self.pools.items()}
        return [self._data_block(name, index, gain) for name, index in self.trained.items()]

    def held_out_blocks(self) -> list[Block]:
        """The like of the data rows, on points that are never trained on."""
        return [
            self._data_block(name, self.pools[name].held_out(len(index), self.rng), 1.0)
            for name, index in self.trained.items()
        ]

    def _data_block(self, name: str, index: np.ndarray, gain: float) -> Block:
        pool = self.pools[name]
        variance = self.check.fields[name].noise + self.check.total - self.check.noise
        return self.surrogate.block(
            self.form,
            [self.form.value(name).symbol],
            pool.samples.points[index],
            target=pool.samples.values[index],
            weight=gain * pool.precision[index] / self.amplitude(name) / variance**0.5,
        )

    def equation_block(self, count: int, coefficients: np.ndarray) -> Block:
        """Fresh residual rows that together count as much as a field's data rows."""
        candidates = self.draw_points(3 * count)
        rows = balance(self.surrogate, self.form, candidates, coefficients)
        defined = rows.weights.all(axis=0)
        sizes = np.linalg.norm(rows.residuals, axis=0)
        index = np.flatnonzero(defined)[
            draw(importance(sizes**2, sizes, sizes**0)[defined], count, self.rng)
        ]
        self.collocation = candidates[index]
        variance = max(self.check.total, np.mean(rows.residuals**2) / PULL)
        share = self.samples / max(len(index), 1) / variance
        weight = share**0.5 * rows.weights[:, index]
        return self.surrogate.block(self.form, self.form.residuals, self.collocation, weight=weight)

    @property
    def samples(self) -> int:
        """The most data rows that a field has now."""
        return max(map(len, self.trained.values()))

    @property
    def starved(self) -> bool:
        """Whether the network overfits for want of measurements that it could have had.

        Its error then passes for noise. With many coordinates that takes little.
        """
        return any(
            own.noisy and not own.slight and self.pools[name].trainable > 2 * self.samples
            for name, own in self.check.fields.items()
        )

    @property
    def shortfall(self) -> float:
        """The relative error that the network leaves in the data, beyond their noise.

        One that is slight beside the noise counts if it shows, and obeying the equation swells it.
        """
        alone = self.alone
        if self.check.noisy or (alone.noisy and alone.systematic < SHOWS * alone.doubt):
            return 0.0
        return min(alone.systematic, self.check.systematic) ** 0.5

    @cached_property
    def distinct(self) -> np.ndarray:
        """The number of different values of each coordinate in the fullest field."""
        fullest = max(self.pools.values(), key=lambda pool: pool.samples.size).samples
        return np.array([len(np.unique(column)) for column in fullest.points.T])

    def draw_points(self, count: int) -> np.ndarray:
        """Points of the box, most of them where the fields are away from rest or steep."""
        candidates = self.rng.uniform(
            self.box[0], self.box[1], (CANDIDATES * count, self.box.shape[1])
        )
        signals = [s for name in self.pools for s in self._activity(name, candidates)[1]]
        return candidates[draw(importance(*signals), count, self.rng)]

    def review(self, coefficients: np.ndarray | None = None) -> None:
        """Check the network on held-out points, and let it guide the next draw.

        Importance follows the network and not the measured values, whose noise would bias the draw.
        """
        fields = {}
        for name, pool in self.pools.items():
            if self.surrogate.correction:
                symbol = self.form.value(name).symbol
                [values] = self.surrogate.evaluate(self.form, [symbol], pool.samples.points)
            else:
                values, signals = self._activity(name, pool.samples.points)
                pool.importance = importance(*signals)
            pool.errors = pool.samples.values - values
            fields[name] = pool.scatter(self.trained[name], self.amplitude(name), self.rng)
        if coefficients is None:
            self.check = self.alone = Check(fields)
        else:
            rows = balance(self.surrogate, self.form, self.draw_points(1500), coefficients)
            self.check = Check(fields, float(np.mean(rows.residuals**2)))

    def _activity(self, field: str, points: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """A field's values, its departure from rest and its steepness, before any correction."""
        values, slopes = replace(self.surrogate, correction=None).slopes(self.form, field, points)
        departure = np.abs(values - np.median(values))
        typical = np.sqrt(np.mean(slopes**2, axis=1, keepdims=True)) + 1e-300
        self.lengths = np.sqrt(np.mean(departure**2)) / typical[:, 0]
        return values, [departure, np.linalg.norm(slopes / typical, axis=0)]

    def copy(self) -> Patch:
        """A patch that can be trained apart from this one."""
        twin = copy(self)
        twin.pools = {name: copy(pool) for name, pool in self.pools.items()}
        return twin

    def widen(self, width: int) -> None:
        surrogate = self.surrogate
        self.surrogate = Surrogate(*surrogate.network.widened(surrogate.weights, width, self.rng))
