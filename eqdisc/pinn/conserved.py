"""The conservative PINN: a penalty on derived conservation laws, as rows of a loss.

Each row is a law integrated over the box between two times: the change in its integral plus all
that has crossed the side faces. So the penalty holds on any box, whatever its faces let through.
By Gauss's theorem that is the integral of multiplier * residual over the slab, which is how it is
summed: on a true solution every node then gives zero, and no quadrature error can bias the fit.
"""

from collections.abc import Sequence

import numpy as np
import sympy as sp
from scipy.special import expit

from eqdisc.errors import InputError
from eqdisc.pinn.losses import Block
from eqdisc.pinn.options import Training
from eqdisc.pinn.pool import importance
from eqdisc.pinn.surrogate import Surrogate
from eqdisc.symbolic.conservation.laws import Law, conservation_laws
from eqdisc.symbolic.equation import Equation, names_of
from eqdisc.symbolic.form import Form

SLABS = 4
NODES, CANDIDATES = 1000, 8192
"""A slab's quadrature nodes, and the evenly spread points from which they are chosen."""
CRITICAL_LOSS = 1e-3
RAMPS = {
    "exp": lambda z: np.exp(-z),
    "sigmoid": lambda z: 2 * expit(-z),
    "softplus": lambda z: np.logaddexp(0, -z),
    "constant": lambda z: 1.0,
}
"""Of gamma * min(loss, CRITICAL_LOSS), after Nakamula and others, arXiv:2410.19014."""


def chosen_laws(equation: Equation, conserve: Sequence[Law | str] | str) -> list[Law]:
    """The laws that the option `conserve` names. "all" is every one with a local flux."""
    if not conserve:
        return []
    if equation.time is None:
        raise InputError("The equation has no time, so nothing can be conserved. Drop conserve.")
    items = names_of(conserve) if isinstance(conserve, str) else list(conserve)
    found = conservation_laws(equation)
    if list(items) == ["all"]:
        items = [law for law in found if law.jet_fluxes is not None]
        if not items:
            raise InputError("The equation has no conservation law to penalise. Drop conserve.")
    laws = [found[item] if isinstance(item, str) else item for item in items]
    for law in laws:
        _check(law, equation.form)
    return laws


def _check(law: Law, form: Form) -> None:
    if not isinstance(law, Law):
        raise InputError(f"conserve takes names or laws from conservation_laws, not {law!r}.")
    if law.jet_fluxes is None:
        raise InputError(
            f"{law.name} has no local flux, so what crosses the boundary cannot be counted. "
            "Penalise another law."
        )
    own = (law.form.coordinates, law.form.fields) == (form.coordinates, form.fields)
    if not own or not set(law.form.coefficients) <= set(form.coefficients):
        raise InputError(f"{law.name} is a law of other fields, coordinates or coefficients.")


def penalty_block(
    surrogate: Surrogate,
    form: Form,
    laws: Sequence[Law],
    box: np.ndarray,
    coefficients: np.ndarray,
    options: Training,
    *,
    loss: float,
    rows: int,
) -> Block:
    """Relative drifts, which together count like `rows` rows of a loss with this mean square."""
    assert form.time_axis is not None
    sources = tuple(
        sp.Add(*(m * r for m, r in zip(law.jet_multipliers or (), form.residuals, strict=True)))
        for law in laws
    )
    candidates = _slabs(box, form.time_axis)
    densities = np.abs(
        surrogate.evaluate(form, [law.jet_density for law in laws], candidates, coefficients)
    )
    index, shares = _nodes(importance(*densities**0.5).reshape(SLABS, -1))
    sizes, duration = densities.mean(axis=1), np.ptp(box[:, form.time_axis]) / SLABS
    ramp = RAMPS[options.ramp](options.gamma * min(loss, CRITICAL_LOSS))
    weight = (ramp * rows / SLABS / loss) ** 0.5 * duration / np.where(sizes > 0, sizes, np.inf)
    weight = weight[:, None] * shares
    return surrogate.block(form, sources, candidates[index], weight=weight, group=NODES)


def _slabs(box: np.ndarray, time_axis: int) -> np.ndarray:
    """Sobol points in each slab of time in turn."""
    from scipy.stats import qmc  # slow to load

    unit = np.tile(qmc.Sobol(box.shape[1], seed=0).random(CANDIDATES), (SLABS, 1, 1))
    unit[..., time_axis] = (unit[..., time_axis] + np.arange(SLABS)[:, None]) / SLABS
    return box[0] + unit.reshape(-1, box.shape[1]) * (box[1] - box[0])


def _nodes(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Nodes of each slab in proportion to the weights, and the share of it that each stands for."""
    chances = (weights / weights.sum(axis=1, keepdims=True)).ravel()
    index = np.searchsorted(np.cumsum(chances), (np.arange(SLABS * NODES) + 0.5) / NODES)
    return index, 1 / (NODES * CANDIDATES * chances[index])
