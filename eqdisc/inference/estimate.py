"""What every estimator returns, and all that the verdict needs from it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from eqdisc.symbolic.form import Form

Status = Literal["converged", "unfinished", "failed"]


@dataclass(frozen=True)
class Estimate:
    """A point in the space of a form's coefficients, with how well the data fix it.

    Arrays follow the order of `Form.coefficients` and are in the user's units. If the status is
    `failed` they mean nothing, and `message` says what went wrong.
    """

    point: np.ndarray
    """The best fit. Along an open direction it is arbitrary, but of moderate size."""
    scales: np.ndarray
    """The change in each coefficient that would move the residual by the size of the known term."""
    covariance: np.ndarray
    """Of `point`, with the open directions held still. It holds noise, numerical error and any
    excess of the residual over the noise."""
    information: np.ndarray
    """The curvature of the estimator's loss in the coefficients."""
    noise_information: np.ndarray
    """The most curvature that noise and numerical error alone would give, allowing for scatter."""
    misfit: float
    """The residual beyond what noise explains, as a share of the known term."""
    misfit_p: float
    """The chance that noise alone leaves a residual this large: the chi-square's tail."""
    status: Status = "converged"
    message: str = ""
    details: dict[str, Any] = field(default_factory=dict)
    """JSON values that describe the run: noise level, sizes, training history."""

    @property
    def error(self) -> float:
        """The largest standard error along a determined direction, in units of `scales`."""
        variances = np.linalg.eigvalsh(self.covariance / np.outer(self.scales, self.scales))
        return float(variances.max(initial=0) ** 0.5)

    @staticmethod
    def failure(size: int, message: str, details: dict[str, Any] | None = None) -> "Estimate":
        """The estimate of a run that could not fit the data."""
        vector, matrix = np.full(size, np.nan), np.full((size, size), np.nan)
        return Estimate(
            vector, vector, matrix, matrix, matrix, np.nan, np.nan, "failed", message, details or {}
        )


Probe = Callable[[Form], Estimate]
"""Fits another small form to the same data, cheaply. The verdict measures a wave's speed by
probing with `u_t + c*u_x`. The form may have no coefficient, and then only the misfit counts."""
