"""What estimators know of the data: experiments, each with its measured fields."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from eqdisc.data.names import span
from eqdisc.text import printable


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
        return self.part(
            tuple(
                slice(np.searchsorted(axis, low), np.searchsorted(axis, high, side="right"))
                for axis, low, high in zip(self.axes, *box, strict=True)
            )
        )

    def part(self, index: tuple[slice, ...]) -> Grid:
        """The part that a slice of each axis leaves."""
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


def points_of(field: Grid | Samples) -> np.ndarray:
    """The coordinates of a field's values, a row for each, in the order of `np.ravel`."""
    if isinstance(field, Samples):
        return field.points
    return np.stack(np.meshgrid(*field.axes, indexing="ij"), axis=-1).reshape(field.size, -1)


@dataclass(frozen=True)
class Experiment:
    """Fields measured in one run, over shared coordinates."""

    coordinates: tuple[str, ...]
    fields: Mapping[str, Grid | Samples]
    source: str = ""
    """Where the data came from, for messages and records."""
    origins: Mapping[str, str] = field(default_factory=dict)
    """The variable of the source that each field and coordinate was read from."""
    units: Mapping[str, str] = field(default_factory=dict)
    """The units that the source states. They are shown, and never converted."""
    hidden: tuple[str, ...] = ()
    """The fields that the user declared as never measured."""

    @property
    def box(self) -> np.ndarray:
        """The smallest box that holds every measurement, shape (2, coordinates)."""
        boxes = np.array([field.box for field in self.fields.values()])
        return np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])

    def to_dict(self) -> dict[str, Any]:
        """What was read, without the values, in a form that JSON can hold."""
        fields = {name: self._record(name, field) for name, field in self.fields.items()}
        return {"source": self.source, "fields": fields, "hidden": list(self.hidden)}

    def _record(self, name: str, field: Grid | Samples) -> dict[str, Any]:
        def origin(name: str) -> dict[str, Any]:
            return {"variable": self.origins.get(name, name), "unit": self.units.get(name)}

        columns = field.axes if isinstance(field, Grid) else map(np.unique, field.points.T)
        axes = {
            coordinate: origin(coordinate)
            | {
                "range": [float(axis[0]), float(axis[-1])],
                "count": len(axis),
                "even": len(axis) < 3 or bool(np.ptp(np.diff(axis)) < 1e-6 * np.diff(axis).min()),
            }
            for coordinate, axis in zip(self.coordinates, columns, strict=True)
        }
        loaded = isinstance(field.values, np.ndarray)
        return origin(name) | {
            "layout": "grid" if isinstance(field, Grid) else "scattered",
            "shape": list(field.values.shape),
            "complex": field.values.dtype.kind == "c",
            "sigma": field.sigma is not None,
            "missing": float(np.isnan(field.values).mean()) if loaded else None,
            "axes": axes,
        }


@dataclass(frozen=True)
class Observations:
    """One or more experiments that obey the same equation."""

    experiments: tuple[Experiment, ...]

    def __iter__(self) -> Iterator[Experiment]:
        return iter(self.experiments)

    def __len__(self) -> int:
        return len(self.experiments)

    def to_dict(self) -> dict[str, Any]:
        """What was read, without the values, in a form that JSON can hold."""
        return {"experiments": [experiment.to_dict() for experiment in self]}

    def __str__(self) -> str:
        lines = []
        for record in self.to_dict()["experiments"]:
            lines.append(f"Read {record['source'] or 'data'}")
            fields = list(record["fields"].items())
            for at, (name, entry) in enumerate(fields, 1):
                lines.append(f"  field {_titled(name, entry)}: {_describe_field(entry)}")
                if at == len(fields) or fields[at][1]["axes"] != entry["axes"]:
                    for coordinate, axis in entry["axes"].items():
                        lines.append(f"  axis  {_titled(coordinate, axis)}: {_describe_axis(axis)}")
            lines += [f"  field {name}: not measured" for name in record["hidden"]]
        return "\n".join(map(printable, lines))


def _titled(name: str, entry: Mapping[str, Any]) -> str:
    origin = f" from {entry['variable']}" if entry["variable"] != name else ""
    return name + origin + (f" [{entry['unit']}]" if entry["unit"] else "")


def _describe_field(entry: Mapping[str, Any]) -> str:
    size = " x ".join(map(str, entry["shape"]))
    grid = f"{size} grid in ({', '.join(entry['axes'])})"
    parts: list[Any] = [
        grid if entry["layout"] == "grid" else f"{size} scattered points",
        entry["complex"] and "complex",
        entry["sigma"] and "with sigma",
        entry["missing"] and f"{100 * entry['missing']:.3g}% missing",
        entry["missing"] is None and "read in parts",
    ]
    return ", ".join(filter(None, parts))


def _describe_axis(axis: Mapping[str, Any]) -> str:
    return f"{span(*axis['range'])}, {axis['count']} values{'' if axis['even'] else ', uneven'}"
