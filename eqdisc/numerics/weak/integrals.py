"""Sums over a grid against products of one function per axis: a matrix product for each axis."""

import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import starmap
from typing import TypeVar

import numpy as np

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")


def along(matrix: np.ndarray, values: np.ndarray, axis: int) -> np.ndarray:
    """Apply a matrix along one axis of an array."""
    shape = values.shape
    if axis == values.ndim - 1:
        return (values.reshape(-1, shape[-1]) @ matrix.T).reshape(*shape[:-1], len(matrix))
    stacked = values.reshape(int(np.prod(shape[:axis])), shape[axis], -1)
    return (matrix @ stacked).reshape(*shape[:axis], len(matrix), *shape[axis + 1 :])


def contract(matrices: Sequence[np.ndarray], values: np.ndarray | float) -> np.ndarray:
    """Apply a matrix along each axis. Values may have length 1 where they are constant."""
    array = np.reshape(values, np.shape(values) or (1,) * len(matrices))
    sizes = array.shape
    # Axes that shrink the most go first, which keeps the later products small.
    for axis in sorted(range(array.ndim), key=lambda a: 1 / len(matrices[a]) - 1 / sizes[a])[::-1]:
        array = along(_fitted(matrices[axis], sizes[axis]), array, axis)
    return array


def contract_each(
    matrix: Callable[[int, K], np.ndarray],
    values: np.ndarray,
    wanted: Iterable[tuple[K, ...]],
    axes: Sequence[int],
) -> Iterator[tuple[tuple[K, ...], np.ndarray]]:
    """`contract` with matrix(axis, key) for several tuples of keys, sharing the early `axes`."""
    axis, *later = axes
    for key, group in _grouped(wanted, operator.itemgetter(axis)):
        done = along(_fitted(matrix(axis, key), values.shape[axis]), values, axis)
        yield from contract_each(matrix, done, group, later) if later else [(group[0], done)]


def contract_sum(
    matrix: Callable[[int, K], np.ndarray],
    values: Callable[[tuple[K, ...]], np.ndarray],
    wanted: Iterable[tuple[K, ...]],
    axes: Sequence[int],
) -> np.ndarray:
    """The transpose of `contract_each`: the sum of values(keys), each under its own matrices."""
    axis, *later = axes

    def part(key: K, group: list[tuple[K, ...]]) -> np.ndarray:
        rest = contract_sum(matrix, values, group, later) if later else values(group[0])
        return along(matrix(axis, key), rest, axis)

    return reduce(operator.iadd, starmap(part, _grouped(wanted, operator.itemgetter(axis))))


def _grouped(items: Iterable[T], key: Callable[[T], K]) -> Iterable[tuple[K, list[T]]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups.items()


def outer(vectors: Iterable[np.ndarray]) -> np.ndarray:
    """The product of one vector per axis."""
    return reduce(np.multiply.outer, vectors)


def _fitted(matrix: np.ndarray, size: int) -> np.ndarray:
    return matrix if matrix.shape[1] == size else matrix.sum(axis=1, keepdims=True)
