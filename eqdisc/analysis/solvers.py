"""What every way of solving forward from a first frame shares."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eqdisc.analysis.members import Member
from eqdisc.data.observations import Grid, Samples
from eqdisc.numerics.spectral.box import Box

MOST_FRAMES, FEWEST_FRAMES, MOST_VALUES = 128, 12, 1 << 20
"""The frames that are compared: as many as fit in so many values, within these limits."""
FEW_TIMES = 12
"""With no more times than this, the data do not say what happens at the edges."""
CLEAN = 1e-3
"""Data with a smaller share of noise need no smoothing, and give their slopes at the edges too."""

Fields = dict[str, np.ndarray]


class Solved(NamedTuple):
    """The fields at the measurements, with NaN past where the solve stopped."""

    fields: Fields
    stopped: str = ""
    """Why it stopped early."""
    doubt: float = 0.0
    """The solver's own error, as a share of the fields' spread, where that may matter."""


@dataclass(frozen=True)
class Solver:
    """A way forward, and the measurements that its solutions are compared with."""

    method: str
    data: Mapping[str, Grid | Samples]
    solve: Callable[[Member, int], Solved]
    """A number other than 0 seeds noise that jostles the start."""
    box: Box | None
    """A grid on which to test whether an equation is well-posed."""
