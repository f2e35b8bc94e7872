"""The conservative PINN: a penalty on derived conservation laws, as rows of a loss.

Each row is a law integrated over the box between two times: the change in its integral plus all
that has crossed the side faces. So the penalty holds on any box, whatever its faces let through.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import sympy as sp
from scipy.special import expit

from eqdisc.errors import InputError
from eqdisc.pinn.losses import Block
from eqdisc.pinn.options import Training
from eqdisc.pinn.surrogate import Surrogate, compiled
from eqdisc.symbolic.conservation.laws import Law, conservation_laws
from eqdisc.symbolic.equation import Equation, names_of
from eqdisc.symbolic.form import Form

SLABS = 4
NODES = (200, 1500, 4000)
"""Quadrature nodes a time, in one, two, and more space dimensions."""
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
    normal = [sp.Symbol(f"normal({name})", real=True) for name in form.axis_names]
    currents = [{form.time_axis: law.jet_density, **(law.jet_fluxes or {})} for law in laws]
    outflows = tuple(sp.Add(*(normal[axis] * f for axis, f in c.items())) for c in currents)
    points, areas = _surfaces(box, form.time_axis)
    densities = surrogate.evaluate(form, [law.jet_density for law in laws], points, coefficients)
    sizes = np.abs(densities) @ np.abs(areas[:, form.time_axis]) / (2 * SLABS)
    ramp = RAMPS[options.ramp](options.gamma * min(loss, CRITICAL_LOSS))
    weight = (ramp * rows / SLABS / loss) ** 0.5 / np.where(sizes > 0, sizes, np.inf)
    return Block(
        surrogate.network,
        compiled(form, outflows),
        points,
        surrogate.weights.device,
        weight=weight[:, None],
        group=len(points) // SLABS,
        constants=dict(zip(normal, areas.T, strict=True)),
    )


def _surfaces(box: np.ndarray, time_axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Gauss nodes on the faces of each slab of time, and their outward areas as vectors."""
    extent, space = box[1] - box[0], np.arange(box.shape[1]) != time_axis
    counts = np.full(len(extent), 6)
    if dimensions := int(space.sum()):
        shape = (extent[space] / np.prod(extent[space]) ** (1 / dimensions)).clip(0.5, 2)
        counts[space] = np.ceil(NODES[min(dimensions, 3) - 1] ** (1 / dimensions) * shape)
    rules = [np.polynomial.legendre.leggauss(count) for count in counts]
    points, areas = [], []
    for times in pairwise(np.linspace(box[0, time_axis], box[1, time_axis], SLABS + 1)):
        slab = np.where(space, box, np.array(times)[:, None])
        middle, half = slab.mean(axis=0), (slab[1] - slab[0]) / 2
        for axis in range(len(extent)):
            ends = np.array([-1.0, 1.0])
            face = [
                (ends, ends / half[axis]) if i == axis else rule for i, rule in enumerate(rules)
            ]
            nodes, weights = (_product([rule[k] for rule in face]) for k in (0, 1))
            points.append(middle + half * nodes)
            areas.append(np.outer((half * weights).prod(axis=1), np.arange(len(extent)) == axis))
    return np.vstack(points), np.vstack(areas)


def _product(axes: Sequence[np.ndarray]) -> np.ndarray:
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
