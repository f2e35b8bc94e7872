"""Putting another small equation to the trained networks, such as u_t + c*u_x."""

from collections.abc import Sequence

import numpy as np
from scipy.special import fdtrc

from eqdisc.inference.estimate import Estimate
from eqdisc.inference.rank import split_directions
from eqdisc.pinn.balance import balance
from eqdisc.pinn.combining import NOISE_MARGIN
from eqdisc.pinn.patch import Patch
from eqdisc.pinn.regression import Regression
from eqdisc.pinn.surrogate import Surrogate
from eqdisc.pinn.uncertainty import DRAWS, SHAKE
from eqdisc.symbolic.form import Form

INDEPENDENT = 40
"""A network's errors are smooth, and count as about this many independent values."""


def probe(patches: Sequence[Patch], shaken: Sequence[Sequence[Surrogate]], form: Form) -> Estimate:
    """Least squares on the networks' derivatives, with errors from the shaken networks."""
    count = len(form.coefficients)
    surrogates = [patch.surrogate for patch in patches]
    points = [patch.collocation for patch in patches]
    trust = np.array([patch.check.total**-0.5 for patch in patches])
    trust /= np.sqrt(np.average(trust**2, weights=[len(p) for p in points]))
    weights = [
        t * balance(s, form, p, None).weights
        for t, s, p in zip(trust, surrogates, points, strict=True)
    ]
    regression = Regression(form, surrogates, points, weights)
    point = regression.solve(np.full(count, np.nan), np.outer([-np.inf, np.inf], np.ones(count)))
    rows, columns = regression.linearise(point)
    draws = [
        Regression(form, d, points, weights).linearise(point) for d in zip(*shaken, strict=True)
    ]
    row_errors = np.array([r - rows for r, _ in draws]) / SHAKE
    column_errors = np.vstack([c - columns for _, c in draws]) / SHAKE
    if not (np.isfinite(row_errors).all() and np.isfinite(column_errors).all()):
        return Estimate.failure(count, "The terms are undefined on the network.")

    information, scales = columns.T @ columns, regression.scales(point)
    spurious = NOISE_MARGIN * column_errors.T @ column_errors / DRAWS
    basis = split_directions(information, spurious, scales).determined
    inverse = basis @ np.linalg.pinv(basis.T @ information @ basis) @ basis.T
    moves = row_errors @ columns @ inverse
    seen, expected = rows @ rows, np.sum(row_errors**2) / DRAWS + 1e-300
    excess = max(seen - NOISE_MARGIN * expected, 0)
    return Estimate(
        point,
        scales,
        moves.T @ moves / DRAWS + inverse * excess / INDEPENDENT,
        information,
        spurious,
        misfit=float((excess / len(rows)) ** 0.5),
        misfit_p=float(fdtrc(INDEPENDENT, INDEPENDENT, seen / expected)),
    )
