"""Sets of columns that sparse regressions propose: PySINDy's optimisers, or a user's."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from eqdisc.errors import InputError


def default_proposals(white: np.ndarray, seed: int) -> Iterator[frozenset[int]]:
    """Those of PySINDy's thresholding, backward and forward searches."""
    import pysindy

    thresholded = (
        pysindy.STLSQ(threshold=threshold, alpha=1e-8, unbias=False)
        for threshold in np.geomspace(1e-3, 0.3, 8)
    )
    backward = pysindy.SSR(alpha=1e-8, max_iter=1000, unbias=False)
    forward = pysindy.FROLS(alpha=1e-8, max_iter=25, unbias=False)
    # These are least squares, for which the small triangular factor is as good as all the rows.
    triangle = np.asarray(np.linalg.qr(white, mode="r"))
    return propose(triangle, [*thresholded, backward, forward], seed)


def propose(white: np.ndarray, optimizers: Sequence[Any], seed: int) -> Iterator[frozenset[int]]:
    """The columns that each optimiser keeps, at each of its steps. Column 0 is the target."""
    norms = np.linalg.norm(white, axis=0)
    used = np.flatnonzero(norms[1:] > 0) + 1
    if not used.size:
        return
    matrix, target = white[:, used] / norms[used], -white[:, :1] / norms[0]
    for optimizer in optimizers:
        if not callable(getattr(optimizer, "fit", None)):
            raise InputError(
                f"An optimizer needs fit(X, y) and coef_, as PySINDy's have; {optimizer!r} has not."
            )
        fitted = _fitted(copy.deepcopy(optimizer), matrix, target, seed)
        steps = [*getattr(fitted, "history_", ()), *getattr(fitted, "coef_list", ()), fitted.coef_]
        for weights in steps:
            if np.size(weights) == len(used):
                yield frozenset(used[np.abs(np.ravel(weights)) > 1e-10].tolist())


def _fitted(optimizer: Any, matrix: np.ndarray, target: np.ndarray, seed: int) -> Any:
    """PySINDy's ensembles draw from NumPy's global generator, so it is seeded and put back."""
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed % 2**32)  # noqa: NPY002
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            optimizer.fit(matrix, target)
    finally:
        np.random.set_state(state)  # noqa: NPY002
    return optimizer
