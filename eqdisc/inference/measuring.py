"""Whether the data are of a special kind, and with what parameters."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import scipy.linalg
import sympy as sp

from eqdisc.errors import EqdiscError
from eqdisc.inference.estimate import Estimate, Probe
from eqdisc.inference.valley import Valley
from eqdisc.symbolic.conditions import Condition
from eqdisc.symbolic.degeneracy import Case
from eqdisc.symbolic.form import Form

SIGNIFICANT = 1e-3
"""A smaller chance than this is not put down to noise."""
SIGMAS = 4
"""Nor is a difference of more standard errors."""
ROUGHLY = 0.02
"""Data obey a condition that they miss by less than this share of its known term."""
TRACE = 1e-5
"""A smaller share is put down to the solver that made the data."""


@dataclass(frozen=True)
class Measured:
    """Parameters of the data, such as a wave's speed."""

    values: dict[sp.Symbol, float] = field(default_factory=dict)
    covariance: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    exact: bool = True
    """Whether the data obey the conditions to within their noise, and not just roughly."""

    @property
    def stderr(self) -> np.ndarray:
        return np.sqrt(np.diag(self.covariance))


def usable(estimate: Estimate) -> bool:
    """Whether an estimate's numbers mean anything."""
    arrays = estimate.point, estimate.covariance, estimate.information, estimate.noise_information
    return estimate.status != "failed" and all(np.isfinite(array).all() for array in arrays)


def misfits(estimate: Estimate, tolerance: float) -> bool:
    """Whether the residual is beyond both the noise and the tolerance."""
    return bool(estimate.misfit > tolerance and estimate.misfit_p < SIGNIFICANT)


class Prober:
    """Puts questions to the data, each at most once."""

    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._answers: dict[Form, Estimate | None] = {}
        self._refuted: set[Condition] = set()

    def fit(self, form: Form) -> Estimate | None:
        """The estimate of a form, or None if the estimator cannot give one."""
        if form not in self._answers:
            try:
                estimate = self._probe(form)
                self._answers[form] = estimate if usable(estimate) else None
            except EqdiscError:
                self._answers[form] = None
        return self._answers[form]

    def refuted(self, case: Case) -> bool:
        """Whether the data have already failed one of the conditions."""
        return not self._refuted.isdisjoint(case)

    def measure(self, case: Case) -> Measured | None:
        """The parameters of a case, or None if the data do not obey it."""
        known = Measured()
        for condition in case:
            if (found := self._measure(condition, known)) is None:
                self._refuted.add(condition)
                return None
            covariance = scipy.linalg.block_diag(known.covariance, found.covariance)
            known = Measured(known.values | found.values, covariance, known.exact and found.exact)
        return known

    def _measure(self, condition: Condition, known: Measured) -> Measured | None:
        form = condition.form.substitute(known.values)
        estimate = self.fit(form)
        if estimate is None or misfits(estimate, ROUGHLY):
            return Measured() if self._vanishes(condition) else None
        if Valley.of(estimate).count:
            return None
        values = dict(zip(form.coefficients, estimate.point.tolist(), strict=True))
        slack = dict(zip(values, SIGMAS * np.sqrt(np.diag(estimate.covariance)), strict=True))
        if any(abs(values[unit] - 1) > slack[unit] + ROUGHLY for unit in condition.units):
            return None
        if condition.rates and all(abs(values[rate]) <= slack[rate] for rate in condition.rates):
            return None
        kept = [symbol not in condition.units for symbol in values]
        values = {s: value for s, value in values.items() if s not in condition.units}
        return Measured(
            values, estimate.covariance[np.ix_(kept, kept)], not misfits(estimate, TRACE)
        )

    def _vanishes(self, condition: Condition) -> bool:
        """Whether derivatives that should be zero are a trace beside the fields themselves."""
        estimate = self.fit(condition.yardstick) if condition.yardstick else None
        return estimate is not None and bool(np.all(estimate.scales * TRACE >= 1))
