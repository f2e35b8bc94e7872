"""The rows of all the patches together."""

from __future__ import annotations

from functools import partial

import numpy as np

from eqdisc.inference.weak.blocks import Blocks
from eqdisc.inference.weak.columns import Columns
from eqdisc.inference.weak.integrate import Anchors, equation_sizes
from eqdisc.inference.weak.patches import Patch
from eqdisc.inference.weak.response import Response
from eqdisc.inference.weak.rows import Rows
from eqdisc.inference.weak.whiten import WeakPatch

SPARE_ROWS = 3
"""Without rows to spare, a fit is exact whatever the equation."""


class Unfit(Exception):
    """The data hold nothing to fit. The message says why."""


class System:
    """Some columns on the patches that are held in memory. `gauge` is `WeakPatch`'s."""

    def __init__(
        self, blocks: Blocks, columns: Columns, anchor: np.ndarray, gauge: bool = True
    ) -> None:
        self.blocks, self.columns, self.anchors = blocks, columns, columns.anchored(anchor)
        self.patches = [WeakPatch(patch, columns, self.anchors, gauge) for patch in blocks.sample()]
        values = np.concatenate([patch.integrals.values for patch in self.patches], axis=1)
        self.count = sum(int(patch.integrals.valid.sum()) for patch in self.patches) * len(values)
        if self.count < SPARE_ROWS:
            raise Unfit("missing values or undefined terms leave too little of the grid")
        self.sizes = equation_sizes(*(patch.integrals for patch in self.patches))
        self.known = sum(p.integrals.known_squares @ self.sizes**-2.0 for p in self.patches)
        self.plain = (values / self.sizes[:, None, None]).reshape(-1, len(columns))

    def unweighted(self) -> Rows:
        """The rows as they are, for a first fit."""
        zeros, ones = np.zeros((1, len(self.columns), len(self.columns))), np.ones(len(self.plain))
        known = np.full(2, self.known)
        return Rows(self.plain, 0 * self.plain, zeros, ones, self.plain, 0.0, (), True, 0.0, known)

    def whiten(self, factors: np.ndarray) -> Rows:
        """The rows of the patches in memory."""
        return Rows.join([patch.whiten(factors, self.sizes) for patch in self.patches])

    def whiten_sparse(self, factors: np.ndarray) -> Rows:
        """`whiten` for factors that are mostly zero. The noise in unused columns is sketched."""
        used, parts = np.flatnonzero(factors).tolist(), []
        for patch in self.patches:
            own = Response(patch.patch, self.columns, self.anchors, used)
            parts.append(patch.whiten(factors, self.sizes, own, patch.sketch))
        return Rows.join(parts)

    def whiten_sketched(self, factors: np.ndarray) -> Rows:
        """`whiten`, roughly, at a cost that hardly grows with the number of columns."""
        return Rows.join([p.whiten(factors, self.sizes, p.sketch) for p in self.patches])

    def margin(self, factors: np.ndarray, change: np.ndarray) -> float:
        """How many times its mean the noise can give in white @ change.

        Whitening can pile that noise into a few components, whose tail is long.
        """
        means, variances, tops = np.transpose([p.spread(factors, change) for p in self.patches])
        tail = 3 * np.sqrt(variances.sum()) + 12 * tops.max()
        return float(1.1 * (1 + tail / means.sum())) if means.any() else 0.0

    def whiten_streamed(self, factors: np.ndarray) -> list[Rows]:
        """The rows of the patches that are not in memory, read block by block."""
        return self.blocks.stream(partial(_whiten, self.columns, self.anchors, factors, self.sizes))


def _whiten(
    columns: Columns, anchors: Anchors, factors: np.ndarray, sizes: np.ndarray, patch: Patch
) -> Rows:
    with np.errstate(all="ignore"):
        return WeakPatch(patch, columns, anchors).whiten(factors, sizes)
