"""Whether the data allow a named model: a Wald test on the quantities that they determine."""

from collections.abc import Mapping

import numpy as np
import scipy.special
import sympy as sp

from eqdisc.inference.measuring import SIGNIFICANT
from eqdisc.inference.quantities import Formulas, Resolution, whitener
from eqdisc.inference.stage import ModelTest

STEPS = 20
"""The most Gauss-Newton steps for the coefficients that a model leaves free."""
LEAST_DENOMINATOR = 0.01
"""A ratio's error is weighed by the model's denominator, but by no less than this share of the
fit's, so that a model at 0/0 is not tested against an error of zero."""


def wald_test(found: Resolution, model: Mapping[sp.Symbol, sp.Expr]) -> ModelTest:
    """Test canonical values for some coefficients, with the others at their most favourable."""
    symbols, measured = found.form.coefficients, found.formulas.measured
    free = np.array([symbol not in model for symbol in symbols], bool)
    point = np.array([float(model.get(s, p)) for s, p in zip(symbols, found.point, strict=True)])
    if not len(found.values) or free.all():
        return ModelTest("consistent", 1.0)
    tops, bottoms = (
        Formulas(side, found.form, measured)
        for side in zip(*map(sp.fraction, found.formulas.exprs), strict=True)
    )
    least = LEAST_DENOMINATOR * np.abs(bottoms.at(found.point)[0])
    for _ in range(STEPS):
        top, bottom = tops.at(point), bottoms.at(point)
        gap = top[0] - found.values * bottom[0]
        by_coefficient, by_parameter = (top[i] - found.values[:, None] * bottom[i] for i in (1, 2))
        by_parameter -= bottom[0][:, None] * found.parameter_slopes
        weight = np.copysign(np.maximum(np.abs(bottom[0]), least), bottom[0]) * _reach(found, point)
        covariance = np.outer(weight, weight) * found.own_covariance
        covariance += by_parameter @ measured.covariance @ by_parameter.T
        if not (np.isfinite(covariance).all() and np.isfinite(by_coefficient).all()):
            return ModelTest("untested", None, "the equation is undefined at its values")
        whiten = whitener(covariance)
        gap, jacobian = whiten @ gap, whiten @ by_coefficient[:, free]
        sizes = np.linalg.norm(jacobian, axis=0)
        sizes[sizes == 0] = 1
        step, _, rank, _ = np.linalg.lstsq(jacobian / sizes, gap, rcond=1e-10)
        point[free] -= step / sizes
        if np.linalg.norm(jacobian / sizes @ step) < 0.01:
            break
    freedom = len(gap) - rank
    p = float(scipy.special.chdtrc(freedom, gap @ gap)) if freedom else 1.0
    return ModelTest("rejected" if p < SIGNIFICANT else "consistent", p)


def _reach(found: Resolution, point: np.ndarray) -> float:
    """A valley known only in numbers is less sure the further along it a model lies."""
    if found.named or not found.open.size:
        return 1.0
    along = np.linalg.qr(found.open / found.scales[:, None])[0]
    return max(1.0, float(np.linalg.norm((point - found.point) / found.scales @ along)))
