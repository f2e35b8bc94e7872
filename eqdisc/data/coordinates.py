"""A coordinate's values, laid along some axes of a field."""

from dataclasses import dataclass

import numpy as np

from eqdisc.errors import DataError

Place = tuple[int, ...]
"""The axes of a field along which the axes of another array lie."""


@dataclass(frozen=True)
class Coordinate:
    """A coordinate's values, shaped to broadcast against the field."""

    values: np.ndarray
    origin: str
    unit: str = ""

    @property
    def place(self) -> Place:
        return tuple(dim for dim, length in enumerate(self.values.shape) if length > 1)


def spread(values: np.ndarray, place: Place, ndim: int) -> np.ndarray:
    """An array with its axes moved to `place`, and axes of length one elsewhere."""
    others = tuple(dim for dim in range(ndim) if dim not in place)
    return np.expand_dims(values.transpose(np.argsort(place)), others)


def one_value(name: str) -> DataError:
    return DataError(
        f"The data have a single value of {name}, so no change along {name} can be measured. "
        "Give data at several."
    )
