"""What estimators know of the data: experiments, each with its measured fields."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Samples:
    """One field at scattered points. Every value is finite."""

    points: np.ndarray
    """Shape (n, coordinates), in the experiment's order of coordinates."""
    values: np.ndarray
    sigma: np.ndarray | None = None
    """The standard deviation of each value, where the user gave it."""

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def box(self) -> np.ndarray:
        """The lowest and highest value of each coordinate, shape (2, coordinates)."""
        return np.array([self.points.min(axis=0), self.points.max(axis=0)])

    def take(self, index: np.ndarray) -> Samples:
        sigma = None if self.sigma is None else self.sigma[index]
        return Samples(self.points[index], self.values[index], sigma)

    def within(self, box: np.ndarray) -> Samples:
        """The part inside a closed box."""
        return self.take(((self.points >= box[0]) & (self.points <= box[1])).all(axis=1))

    def sample(self, count: int, rng: np.random.Generator) -> Samples:
        """Up to `count` distinct measurements, drawn uniformly, in random order."""
        return self.take(rng.choice(self.size, min(count, self.size), replace=False))


@dataclass(frozen=True)
class Grid:
    """One field on a product of strictly increasing axes, which need not be evenly spaced.

    `values` may be backed by a store larger than memory, so read it through `block` and `sample`.
    NaN marks a missing value.
    """

    axes: tuple[np.ndarray, ...]
    """In the experiment's order of coordinates."""
    values: Any
    sigma: Any = None
    """The standard deviation of each value, where the user gave it; shaped like `values`."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis) for axis in self.axes)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    @property
    def box(self) -> np.ndarray:
        """The lowest and highest value of each coordinate, shape (2, coordinates)."""
        return np.array([[axis[0] for axis in self.axes], [axis[-1] for axis in self.axes]])

    def block(self, index: tuple[slice, ...] = ()) -> np.ndarray:
        """The values in a block, in memory and in double precision. Do not write to them."""
        values = np.asarray(self.values[index])
        return values.astype(np.result_type(values, np.float64), copy=False)

    def within(self, box: np.ndarray) -> Grid:
        """The part inside a closed box."""
        index = tuple(
            slice(np.searchsorted(axis, low), np.searchsorted(axis, high, side="right"))
            for axis, low, high in zip(self.axes, *box, strict=True)
        )
        axes = tuple(axis[part] for axis, part in zip(self.axes, index, strict=True))
        return Grid(axes, self.values[index], None if self.sigma is None else self.sigma[index])

    def sample(self, count: int, rng: np.random.Generator) -> Samples:
        """Up to `count` distinct measurements, drawn uniformly, in random order."""
        flat = rng.choice(self.size, min(count, self.size), replace=False)
        index = np.unravel_index(flat, self.shape)
        points = np.stack([axis[i] for axis, i in zip(self.axes, index, strict=True)], axis=1)
        values = self.values[index]
        values = values.astype(np.result_type(values, np.float64))
        sigma = None if self.sigma is None else self.sigma[index]
        return Samples(points, values, sigma).take(np.isfinite(values))


@dataclass(frozen=True)
class Experiment:
    """Fields measured in one run, over shared coordinates."""

    coordinates: tuple[str, ...]
    fields: Mapping[str, Grid | Samples]
    source: str = ""
    """Where the data came from, for messages and records."""

    @property
    def box(self) -> np.ndarray:
        """The smallest box that holds every measurement, shape (2, coordinates)."""
        boxes = np.array([field.box for field in self.fields.values()])
        return np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])


@dataclass(frozen=True)
class Observations:
    """One or more experiments that obey the same equation."""

    experiments: tuple[Experiment, ...]

    def __iter__(self) -> Iterator[Experiment]:
        return iter(self.experiments)

    def __len__(self) -> int:
        return len(self.experiments)
