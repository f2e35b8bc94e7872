"""From trained networks to an estimate: error bars, and what noise alone would seem to say."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import ndtr
from torch import Tensor

from eqdisc.inference.estimate import Estimate
from eqdisc.inference.rank import split_directions
from eqdisc.pinn.losses import Block, Loss
from eqdisc.pinn.normal import Factor, Normal
from eqdisc.pinn.patch import Patch
from eqdisc.pinn.surrogate import Surrogate, compiled

DRAWS = 8
INDEPENDENT = 40
"""A network's own error is smooth, and counts as this many independent values."""
NOISE_MARGIN = 2.5
SAFETY = 2
ERROR_MARGIN = 50
"""Information must exceed that which noise, or the network's error, gives by these factors."""
STRAIN = 4
"""Obeying even the true equation may raise a network's squared error by this factor."""


@dataclass(frozen=True)
class Evidence:
    """What one patch says of the coefficients, in the units of the loss's vector."""

    information: np.ndarray
    from_noise: np.ndarray
    """The information that is expected from fitting the noise."""
    from_error: np.ndarray
    """The same from the network's own error."""
    score: np.ndarray
    """The gradient that is left when the weights are at their best."""
    noise_scores: dict[str, np.ndarray]
    """For each field, the share of each data row's noise in the score."""
    error_variance: np.ndarray
    """The variance of the score from errors that are not noise."""
    shaken: list[Surrogate]
    """The network as other draws of its errors would have left it."""


def weigh(patch: Patch, loss: Loss, coefficients: Tensor) -> Evidence:
    """The evidence of a patch. `loss` has its blocks alone: data, then the equation, then others."""
    weights, size = patch.surrogate.weights, patch.surrogate.network.size
    [jacobian] = loss.buffers()
    [rows] = loss.linearise(loss.pack([weights], coefficients), [jacobian])
    factor = _factor(Normal([jacobian], len(coefficients)))
    by_weights = jacobian[:, :size]

    def follow(columns: Tensor) -> Tensor:
        """The change in the weights that best matches each column of changes in the rows."""
        return torch.cholesky_solve(by_weights.T @ columns, factor.roots[0])

    def unexplained(columns: Tensor) -> Tensor:
        return columns - by_weights @ follow(columns)

    projected = unexplained(jacobian[:, size:])
    information = _numpy(projected.T @ projected)
    counts = [len(index) for index in patch.trained.values()]
    data, equation = sum(counts), loss.parts[0][len(counts)]

    # Held-out errors are the honest ones: training has absorbed a part of its own.
    held_out = sum(
        count
        * patch.check.fields[name].total
        * float(block.weight.square().mean())
        * patch.amplitude(name) ** 2
        for (name, count), block in zip(
            zip(patch.trained, counts, strict=True), loss.parts[0], strict=False
        )
    )
    noise_share = patch.check.noise / (patch.check.data or 1)
    errors = rows[:data] * (held_out / float(rows[:data].square().sum() + 1e-300)) ** 0.5
    signs = rows.new_tensor(patch.rng.choice([-1.0, 1.0], (data, DRAWS)))
    moves = follow(torch.nn.functional.pad(errors[:, None] * signs, (0, 0, 0, len(rows) - data)))
    absorbed = float((by_weights[:data] @ moves).square().sum()) / DRAWS + 1e-300

    spurious = np.zeros_like(information)
    for change in _column_changes(equation, weights, coefficients, moves):
        after = len(rows) - data - equation.rows
        left = unexplained(torch.nn.functional.pad(change * loss.scales, (0, 0, data, after)))
        spurious += _numpy(left.T @ left) / DRAWS

    beyond_noise = max(patch.check.systematic - 2 * patch.check.doubt, 0) / (patch.check.data or 1)
    own_error = min(patch.alone.systematic / (patch.check.systematic or 1), 1) * beyond_noise
    unfitted = beyond_noise * held_out + max(
        patch.check.equation / patch.check.total * data - noise_share * absorbed, 0
    )
    scores = _numpy(projected[:data] * errors[:, None]) * (1 - beyond_noise) ** 0.5
    blocks = loss.parts[0][: len(counts) + 1]
    where = np.vstack([np.tile(b.points, (b.rows // len(b.points), 1)) for b in blocks])
    own_rows = torch.cat([errors, rows[data : len(where)]])
    cells = _cells(where / patch.lengths, _numpy(projected[: len(where)] * own_rows[:, None]))
    error_variance = SAFETY**2 * min(unfitted / held_out, 1) * cells.T @ cells
    gain = (1 - beyond_noise + unfitted / absorbed) ** 0.5
    return Evidence(
        information=information,
        from_noise=(1 - beyond_noise) * spurious,
        from_error=own_error * held_out / absorbed * spurious,
        score=_numpy(rows @ projected),
        noise_scores=dict(
            zip(patch.trained, np.split(scores, np.cumsum(counts)[:-1]), strict=True)
        ),
        error_variance=error_variance,
        shaken=[replace(patch.surrogate, weights=weights + SHAKE * gain * m) for m in moves.T],
    )


SHAKE = 1e-4
"""Moves of the weights are linear responses, so they are applied at this fraction and scaled back."""


def _cells(points: np.ndarray, scores: np.ndarray, splits: int = 5) -> np.ndarray:
    """Scores summed over compact cells, within which errors may be correlated in any way."""
    if not splits:
        return scores.sum(axis=0, keepdims=True)
    order = np.argsort(points[:, np.argmax(points.std(axis=0))], kind="stable")
    return np.vstack([_cells(points[h], scores[h], splits - 1) for h in np.array_split(order, 2)])


def _column_changes(
    equation: Block, weights: Tensor, coefficients: Tensor, moves: Tensor
) -> list[Tensor]:
    """How the equation's derivatives by the coefficients change under each move of the weights."""
    form = equation.compiled.form
    formulas = tuple(s for column in zip(*form.sensitivities, strict=True) for s in column)
    if not formulas:
        return []
    block = Block(equation.network, compiled(form, formulas), equation.points, weights.device)
    base = block.values(weights, coefficients)
    changes = (block.values(weights + SHAKE * move, coefficients) - base for move in moves.T)
    return [
        c.view(len(coefficients), -1).T * equation.weight.reshape(-1, 1) / SHAKE for c in changes
    ]


def _factor(normal: Normal) -> Factor:
    """With unit damping: the prior that the weights are of order one."""
    damping = 1.0
    while not (factor := normal.factor(damping)):
        damping *= 10
        if damping > 1e30:
            raise np.linalg.LinAlgError("the network's Jacobian is not finite")
    return factor


def combine(
    patches: Sequence[Patch], evidence: Sequence[Evidence], point: np.ndarray, scales: np.ndarray, drift: np.ndarray
) -> Estimate:
    """The estimate from all patches."""
    information = np.sum([e.information for e in evidence], axis=0)
    from_noise = np.sum([e.from_noise for e in evidence], axis=0)
    spurious = NOISE_MARGIN * from_noise + ERROR_MARGIN * np.sum(
        [e.from_error for e in evidence], axis=0
    )
    basis = split_directions(information, spurious, np.ones(len(point))).determined
    inverse = basis @ np.linalg.pinv(basis.T @ (information - from_noise) @ basis) @ basis.T
    score = np.sum([e.score for e in evidence], axis=0)
    variance = _noise_variance(patches, evidence) + np.outer(score, score)
    variance += np.sum([e.error_variance for e in evidence], axis=0)
    drift = basis @ basis.T @ (drift / scales)
    outer = np.outer(scales, scales)
    misfit, chance = max(map(_misfit, patches), key=lambda found: (found[1] < 1e-3, found[0]))
    return Estimate(
        point,
        scales,
        (inverse @ variance @ inverse + np.outer(drift, drift)) * outer,
        information / outer,
        spurious / outer,
        misfit,
        chance,
    )


def _noise_variance(patches: Sequence[Patch], evidence: Sequence[Evidence]) -> np.ndarray:
    """Patches that overlap share measurements, whose noise must count once."""
    keys, scores = [], []
    sources = list(dict.fromkeys(id(patch.experiment) for patch in patches))
    for patch, own in zip(patches, evidence, strict=True):
        for name, index in patch.trained.items():
            samples = patch.pools[name].samples.take(index)
            label = [sources.index(id(patch.experiment)), patch.form.fields.index(name)]
            keys.append(
                np.column_stack([np.tile(label, (len(index), 1)), samples.points, samples.values])
            )
            scores.append(own.noise_scores[name])
    group = np.unique(np.vstack(keys), axis=0, return_inverse=True)[1].ravel()
    summed = np.zeros((group.max() + 1, scores[0].shape[1]))
    np.add.at(summed, group, np.vstack(scores))
    return summed.T @ summed


def _misfit(patch: Patch) -> tuple[float, float]:
    """How much worse the fit is for obeying the equation, and the chance that noise did that."""
    joint, alone = patch.check, patch.alone
    excess = joint.total - alone.noise - STRAIN * alone.systematic
    held_out = min(pool.samples.size - pool.trainable for pool in patch.pools.values())
    spread = alone.data * (0.05 + 2 / max(min(held_out, 1500), 1) ** 0.5) + 1e-300
    return float(max(excess, 0) ** 0.5), float(ndtr(-excess / spread))


def _numpy(tensor: Tensor) -> np.ndarray:
    return tensor.cpu().numpy()
