"""Putting an equation's rows on the scale of one, whatever the units."""

from dataclasses import dataclass

import numpy as np
import sympy as sp

from eqdisc.pinn.surrogate import Surrogate
from eqdisc.symbolic.form import Form
from eqdisc.symbolic.jets import jets_in

STEEP = 4
"""Where the terms exceed their usual size by more than this, a row counts by its relative error."""
STILL = 0.02
"""A known term counts as at least this share of what the field's size and the box suggest."""


@dataclass(frozen=True)
class Balance:
    """Each array has the shape (equations, points)."""

    weights: np.ndarray
    residuals: np.ndarray
    """Weighted."""


def balance(
    surrogate: Surrogate, form: Form, points: np.ndarray, coefficients: np.ndarray | None
) -> Balance:
    """Weights that make each residual a share of its known term.

    Without coefficients, only the known terms are looked at.
    """
    sums = form.known if coefficients is None else form.residuals
    known = [sp.Add.make_args(part) for part in form.known]
    formulas = [*map(_squares, known), *(_squares(sp.Add.make_args(s)) for s in sums), *sums]
    own, every, residuals = np.split(surrogate.evaluate(form, formulas, points, coefficients), 3)
    usual = 1.25 * np.nanmean(np.sqrt(own), axis=1)
    usual = np.maximum(usual, [STILL * _suggested(terms, surrogate, form) for terms in known])
    weights = 1 / np.sqrt(usual[:, None] ** 2 + every / STEEP**2)
    return Balance(np.nan_to_num(weights), np.nan_to_num(weights * residuals))


def _squares(terms: tuple[sp.Expr, ...]) -> sp.Expr:
    return sp.Add(*(term**2 for term in terms))


def _suggested(terms: tuple[sp.Expr, ...], surrogate: Surrogate, form: Form) -> float:
    """The largest term's size if each field changed by its amplitude across the network's box."""
    network = surrogate.network
    sizes = dict(zip(form.coordinates, np.abs(network.centre) + network.length, strict=True))
    for jet in jets_in(*terms):
        amplitude = network.amplitude[network.fields.index(jet.field)]
        sizes[jet.symbol] = amplitude / np.prod((3 * network.length) ** jet.orders)
    values = [abs(complex(term.xreplace(sizes))) for term in terms]
    return max(filter(np.isfinite, values), default=0.0)
