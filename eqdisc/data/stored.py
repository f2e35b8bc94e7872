"""A view of an array that may be larger than memory."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from eqdisc.errors import DataError

_TILE_VALUES = 2**17


@dataclass(frozen=True)
class Reopened:
    """An array that each process opens for itself, so that pickling it copies no values."""

    opener: Callable[..., Any]
    arguments: tuple[Any, ...]

    @cached_property
    def _array(self) -> Any:
        return self.opener(*self.arguments)

    def __getitem__(self, index: Any) -> Any:
        return self._array[index]

    def __reduce__(self) -> tuple[Any, ...]:
        return Reopened, (self.opener, self.arguments)


@dataclass(frozen=True, eq=False)
class Stored:
    """Slicing gives another view. `np.asarray`, or a tuple of index arrays, reads the values."""

    base: Any
    """Anything that a tuple of slices with positive steps can index."""
    picks: tuple[range | np.ndarray, ...]
    """For each dimension of `base`, the indices in view."""
    order: tuple[int, ...]
    """The dimensions of `base` that are in view, in order. Each other one has a single pick."""
    dtype: np.dtype
    tile: tuple[int, ...]
    """The shape of the pieces of `base` that are cheap to read."""
    steps: tuple[Callable[[np.ndarray], np.ndarray], ...] = ()
    """Pointwise functions that values pass through as they are read."""

    @classmethod
    def of(cls, array: Any, chunks: Sequence[int] | None = None, base: Any = None) -> Stored:
        """A view of all of `array`, to be read through `base` if that is given."""
        if isinstance(array, Stored):
            return array
        shape = tuple(array.shape)
        return cls(
            array if base is None else base,
            tuple(range(length) for length in shape),
            tuple(range(len(shape))),
            np.dtype(array.dtype),
            _tile(shape, chunks or (1,) * len(shape)),
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(self.picks[dim]) for dim in self.order)

    @property
    def ndim(self) -> int:
        return len(self.order)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def chunks(self) -> tuple[int, ...]:
        """The shape of the blocks that are cheap to read."""
        return tuple(self.tile[dim] for dim in self.order)

    def transpose(self, order: Sequence[int]) -> Stored:
        return replace(self, order=tuple(self.order[i] for i in order))

    def take(self, indices: np.ndarray, axis: int) -> Stored:
        """A view of some indices along one axis."""
        picks = list(self.picks)
        picks[self.order[axis]] = np.asarray(picks[self.order[axis]])[indices]
        return replace(self, picks=tuple(picks))

    def map(self, step: Callable[[np.ndarray], np.ndarray]) -> Stored:
        """A view of a pointwise function of the values. The function must be picklable."""
        dtype = step(np.zeros(1, self.dtype)).dtype
        return replace(self, steps=(*self.steps, step), dtype=dtype)

    def without(self, missing: Stored) -> Stored:
        """A view with NaN wherever `missing`, of the same shape, is true."""
        whole = self.map(floating)
        picks = tuple(map(range, self.shape))
        return Stored(
            _Masked(whole, missing), picks, tuple(range(self.ndim)), whole.dtype, self.chunks
        )

    def tiles(self) -> Iterator[np.ndarray]:
        """All the values, a block of bounded size at a time."""
        cuts = [
            [slice(start, start + step) for start in range(0, length, step)]
            for length, step in zip(self.shape, self.chunks, strict=True)
        ]
        return (np.asarray(self[index]) for index in itertools.product(*cuts))

    def __getitem__(self, index: Any) -> Any:
        index = index if isinstance(index, tuple) else (index,)
        if len(index) > self.ndim:
            raise IndexError(f"{len(index)} indices for {self.ndim} axes")
        if index and all(isinstance(part, np.ndarray) for part in index):
            return self._points(np.broadcast_arrays(*index))
        picks, order = list(self.picks), list(self.order)
        for dim, part in zip(self.order, index, strict=False):
            if isinstance(part, slice):
                picks[dim] = picks[dim][part]
            else:
                picks[dim] = range(picks[dim][part], picks[dim][part] + 1)
                order.remove(dim)
        return replace(self, picks=tuple(picks), order=tuple(order))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if not self.size:
            return np.empty(self.shape, dtype or self.dtype)
        hidden = [dim for dim in range(len(self.picks)) if dim not in self.order]
        values = self._gather(self.picks).transpose(*self.order, *hidden).reshape(self.shape)
        return np.array(values, dtype=dtype, copy=copy or None)

    def _gather(self, picks: Sequence[range | np.ndarray]) -> np.ndarray:
        """The product of the picks, read in runs of evenly spaced indices."""
        for dim, pick in enumerate(picks):
            if isinstance(pick, np.ndarray):
                wanted, inverse = np.unique(pick, return_inverse=True)
                runs = np.split(wanted, np.flatnonzero(np.diff(wanted) > self.tile[dim]) + 1)
                parts = [
                    self._gather(
                        [*picks[:dim], range(run[0], run[-1] + 1), *picks[dim + 1 :]]
                    ).take(run - run[0], axis=dim)
                    for run in runs
                ]
                return np.concatenate(parts, axis=dim).take(inverse, axis=dim)
        ranges = [pick for pick in picks if isinstance(pick, range)]
        rising = [pick if pick.step > 0 else pick[::-1] for pick in ranges]
        values = self._read(tuple(slice(pick[0], pick[-1] + 1, pick.step) for pick in rising))
        return np.flip(values, tuple(dim for dim, pick in enumerate(ranges) if pick.step < 0))

    def _points(self, index: Sequence[np.ndarray]) -> np.ndarray:
        """Single values. Of each tile that holds some, only their bounding box is read."""
        at = np.empty((len(self.picks), index[0].size), np.intp)
        for dim, pick in enumerate(self.picks):
            part = index[self.order.index(dim)].ravel() if dim in self.order else 0
            at[dim] = np.asarray(pick)[part]
        values = np.empty(at.shape[1], self.dtype)
        if values.size:
            tiles = at // np.array(self.tile)[:, None]
            keys = np.ravel_multi_index(tuple(tiles), tiles.max(axis=1) + 1)
            ranked = np.argsort(keys)
            for group in np.split(ranked, np.flatnonzero(np.diff(keys[ranked])) + 1):
                low, high = at[:, group].min(axis=1), at[:, group].max(axis=1) + 1
                box = self._read(tuple(map(slice, low.tolist(), high.tolist())))
                values[group] = box[tuple(at[:, group] - low[:, None])]
        return values.reshape(index[0].shape)

    def _read(self, index: tuple[slice, ...]) -> np.ndarray:
        try:
            values = np.asarray(self.base[index])
        except (OSError, RuntimeError, ValueError) as error:
            raise DataError(f"The stored values are damaged or have moved ({error}).") from None
        for step in self.steps:
            values = step(values)
        return values


@dataclass(frozen=True)
class _Masked:
    values: Stored
    missing: Stored

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        return np.where(np.asarray(self.missing[index]), np.nan, np.asarray(self.values[index]))


def floating(values: np.ndarray) -> np.ndarray:
    """Values in double precision, with NaN in place of infinities."""
    values = values.astype(complex if values.dtype.kind == "c" else float, copy=False)
    return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values


def _tile(shape: Sequence[int], chunks: Sequence[int]) -> tuple[int, ...]:
    """Whole chunks, joined from the last axis on until they are worth a read."""
    tile = list(chunks)
    for dim in reversed(range(len(shape))):
        grown = tile[dim] * max(1, _TILE_VALUES // max(1, math.prod(tile)))
        tile[dim] = max(1, min(shape[dim], grown))
    return tuple(tile)
