"""Optimisers for a sum of squares. They see residuals and Jacobians, and nothing of PDEs.

Each is a generator of the successive iterates, which ends when it can go no further.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from eqdisc.pinn.losses import Loss
from eqdisc.pinn.normal import Factor, Normal

LEAST_DAMPING = 0.1
"""For rows scaled to errors of order one, this keeps the weights from moving on no evidence."""
LINEAR_DAMPING = 0.01
"""Less gains nothing: rounding in the normal equations then outweighs it."""
SLACKS = (3, 3, 3, 1, 0.95, 0.95, 0.95, 0.95, 0)
"""A step is corrected again if its loss is below the last one's times each of these in turn."""
CORRECTIONS = 4
"""The usual number. If so many help, the damping can be lowered."""
RETRIES = 14
BATCH = 50
"""L-BFGS and Adam count this many iterations as one step."""


@dataclass(frozen=True)
class Iterate:
    vector: Tensor
    loss: float
    """The sum of squares."""
    damping: float


def gauss_newton(loss: Loss, vector: Tensor, damping: float) -> Iterator[Iterate]:
    """Levenberg-Marquardt steps that follow the curved valleys of a network's loss."""
    jacobians = loss.buffers()
    while True:
        rows = loss.linearise(vector, jacobians)
        normal = Normal(jacobians, len(loss.scales))
        gradient, before = normal.transposed(rows), squares(rows)
        free = _free(loss, vector, gradient)
        for _ in range(RETRIES):
            if factor := normal.factor(damping):
                trial, after, easy = _curved_step(
                    loss, vector, gradient, normal, factor, free, before
                )
                if after < before:
                    break
            damping *= 4
        else:
            return
        vector = trial
        damping = max(damping / 3 if easy else damping, LEAST_DAMPING)
        yield Iterate(vector, after, damping)


def linear_step(loss: Loss, vector: Tensor) -> Tensor:
    """The least-squares step of the linearised loss, all but undamped."""
    jacobians = loss.buffers()
    rows = loss.linearise(vector, jacobians)
    normal = Normal(jacobians, len(loss.scales))
    gradient = normal.transposed(rows)
    factor = normal.least_damped(LINEAR_DAMPING)
    step = -factor.solve(gradient, _free(loss, vector, gradient))
    return _clamped(loss, vector + step) - vector


def _curved_step(
    loss: Loss,
    vector: Tensor,
    gradient: Tensor,
    normal: Normal,
    factor: Factor,
    free: Tensor,
    before: float,
) -> tuple[Tensor, float, bool]:
    """The best of a damped step and its corrections, its loss, and whether it came easily.

    The step s should solve Jᵀ r(x + s) + damping * s = 0 with the true residual r, of which
    Levenberg-Marquardt takes the linear part and geodesic acceleration the quadratic. Chord
    iterations on the one factorisation, with Anderson mixing, solve it to higher order still.
    """
    steps, updates, trials = [-factor.solve(gradient, free)], [], []
    for slack in SLACKS:
        trial = _clamped(loss, vector + steps[-1])
        rows = loss.residuals(trial)
        trials.append((squares(rows), trial))
        earlier = trials[-2][0] if len(trials) > 1 else torch.inf
        if not trials[-1][0] < slack * earlier:
            break
        updates.append(-factor.solve(normal.transposed(rows) + factor.damping * steps[-1], free))
        steps.append(_anderson(torch.stack(steps), torch.stack(updates)))
    best = min(range(len(trials)), key=lambda i: trials[i][0])
    return trials[best][1], trials[best][0], best >= CORRECTIONS or trials[0][0] < before


def _anderson(points: Tensor, updates: Tensor) -> Tensor:
    """The next point of a fixed-point iteration: the mix of the past ones with the least update."""
    changes = updates[:-1] - updates[-1]
    gram = changes @ changes.T
    gram.diagonal().mul_(1 + 1e-10).add_(1e-300)
    mix = torch.linalg.solve_ex(gram, -changes @ updates[-1])[0]
    return points[-1] + updates[-1] + mix @ (points[:-1] - points[-1] + changes)


def lbfgs(loss: Loss, vector: Tensor, damping: float) -> Iterator[Iterate]:
    """L-BFGS with a strong Wolfe line search."""
    return _first_order(
        loss,
        vector,
        damping,
        lambda parameters: torch.optim.LBFGS(
            parameters, max_iter=BATCH, tolerance_change=0, line_search_fn="strong_wolfe"
        ),
        calls=1,
    )


def adam(loss: Loss, vector: Tensor, damping: float) -> Iterator[Iterate]:
    """Adam on the whole batch, at its usual rate."""
    return _first_order(loss, vector, damping, torch.optim.Adam, calls=BATCH)


def _first_order(
    loss: Loss,
    vector: Tensor,
    damping: float,
    make: Callable[[list[Tensor]], torch.optim.Optimizer],
    calls: int,
) -> Iterator[Iterate]:
    vector = vector.clone()
    optimiser = make([vector])

    def evaluate() -> float:
        inside = _clamped(loss, vector)
        total, gradient = loss.gradient(inside)
        gradient[len(vector) - len(loss.scales) :] *= _free(loss, inside, gradient)
        vector.grad = gradient
        return float(total)

    while True:
        for _ in range(calls):
            optimiser.step(evaluate)
        vector.copy_(_clamped(loss, vector))
        if (total := squares(loss.residuals(vector))) == torch.inf:
            return
        yield Iterate(vector.clone(), total, damping)


OPTIMISERS = {"gauss-newton": gauss_newton, "lbfgs": lbfgs, "adam": adam}


def squares(rows: Sequence[Tensor]) -> float:
    """The sum of squares; infinite where the rows are undefined."""
    total = float(sum(part @ part for part in rows))
    return total if total < torch.inf else torch.inf


def _clamped(loss: Loss, vector: Tensor) -> Tensor:
    weights, scaled = vector.tensor_split([len(vector) - len(loss.scales)])
    return torch.cat([weights, scaled.clamp(*loss.limits)])


def _free(loss: Loss, vector: Tensor, gradient: Tensor) -> Tensor:
    """The coefficients that no bound holds back."""
    start = len(vector) - len(loss.scales)
    low, high = loss.limits
    scaled, push = vector[start:], -gradient[start:]
    return ~((scaled <= low) & (push < 0) | (scaled >= high) & (push > 0))
