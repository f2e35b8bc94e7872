"""Sums over a grid against products of one function per axis: a matrix product for each axis."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce

import numpy as np

Orders = tuple[int, ...]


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
    matrix: Callable[[int, int], np.ndarray], values: np.ndarray, wanted: Iterable[Orders]
) -> dict[Orders, np.ndarray]:
    """`contract` with matrix(axis, order) for several sets of orders, sharing the early axes."""
    done: dict[Orders, np.ndarray] = {(): values}
    for orders in wanted:
        for axis, order in enumerate(orders):
            if orders[: axis + 1] not in done:
                fitted = _fitted(matrix(axis, order), values.shape[axis])
                done[orders[: axis + 1]] = along(fitted, done[orders[:axis]], axis)
    return {orders: array for orders, array in done.items() if len(orders) == values.ndim}


def outer(vectors: Iterable[np.ndarray]) -> np.ndarray:
    """The product of one vector per axis."""
    return reduce(np.multiply.outer, vectors)


def _fitted(matrix: np.ndarray, size: int) -> np.ndarray:
    return matrix if matrix.shape[1] == size else matrix.sum(axis=1, keepdims=True)
