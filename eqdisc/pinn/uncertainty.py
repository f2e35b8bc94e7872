"""What one trained network says of the coefficients, and what its errors alone would seem to say.

The loss is linearised, and the weights are eliminated from it. Drawing the data's errors afresh
then shows how far they move the network, and how much information and bias that feigns.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from eqdisc.pinn.losses import Block, Loss
from eqdisc.pinn.normal import Normal
from eqdisc.pinn.patch import Patch
from eqdisc.pinn.surrogate import Surrogate

DRAWS = 16
SHAKE = 1e-4
"""Moves of the weights are linear responses: they are applied at this size and scaled back."""
CELL_SPLITS = 5


@dataclass(frozen=True)
class Evidence:
    """In the units of the loss's vector. A score is a gradient of the loss by the coefficients."""

    information: np.ndarray
    from_noise: np.ndarray
    """The information that is expected from fitting the noise."""
    from_error: np.ndarray
    """The same from the network's own error."""
    score: np.ndarray
    """What is left of the score when the weights are at their best."""
    noise_bias: np.ndarray
    """The score that is expected from noise at the true coefficients."""
    noise_scores: dict[str, np.ndarray]
    """For each field, the part of the score that each data row's noise makes."""
    error_variance: np.ndarray
    """The variance of the score from errors that are not noise."""
    shaken: list[Surrogate]
    """The network as other draws of its errors would have left it, scaled by `SHAKE`."""


class _Linearised:
    """A loss of one network near its weights, under the prior that these are of order one."""

    def __init__(self, loss: Loss, weights: Tensor, coefficients: Tensor) -> None:
        [jacobian] = loss.buffers()
        [self.rows] = loss.linearise(loss.pack([weights], coefficients), [jacobian])
        self.by_weights, self.by_coefficients = jacobian.tensor_split([len(weights)], dim=1)
        normal = Normal([jacobian], len(coefficients))
        prior = max(float(self.rows.square().mean()), 1.0)
        [self._root] = normal.least_damped(prior).roots

    def follow(self, columns: Tensor) -> Tensor:
        """The change in the weights that best matches each column of changes in the rows."""
        return torch.cholesky_solve((columns.T @ self.by_weights).T, self._root)

    def unexplained(self, columns: Tensor) -> Tensor:
        return columns - self.by_weights @ self.follow(columns)

    def padded(self, columns: Tensor, start: int) -> Tensor:
        """Columns over some rows, with zeros in all the others."""
        return torch.nn.functional.pad(
            columns, (0, 0, start, len(self.rows) - start - len(columns))
        )


def weigh(patch: Patch, loss: Loss, coefficients: Tensor) -> Evidence:
    """A patch's evidence. `loss` has its blocks alone: data, the equation, then any others."""
    weights, check = patch.surrogate.weights, patch.check
    blocks = loss.parts[0][: len(patch.trained) + 1]
    counts = [block.rows for block in blocks[:-1]]
    data, equation = slice(sum(counts)), slice(sum(counts), sum(counts) + blocks[-1].rows)
    near = _Linearised(loss, weights, coefficients)
    influence = near.unexplained(near.by_coefficients)

    # Training has absorbed a part of its own errors, so they are scaled to the held-out ones.
    held_out = sum(
        check.fields[name].total * patch.amplitude(name) ** 2 * float(block.weight.square().sum())
        for name, block in zip(patch.trained, blocks, strict=False)
    )
    errors = near.rows[data] * (held_out / float(near.rows[data].square().sum() + 1e-300)) ** 0.5
    signs = weights.new_tensor(patch.rng.choice([-1.0, 1.0], (len(errors), DRAWS)))
    moves = near.follow(near.padded(errors[:, None] * signs, 0))
    responses = near.by_weights @ moves
    absorbed = float(responses[data].square().sum()) / DRAWS + 1e-300

    changes = _column_changes(blocks[-1], patch.surrogate, coefficients, moves) * loss.scales
    left = near.unexplained(near.padded(changes.flatten(1), equation.start))
    left = left.view(len(left) * DRAWS, len(coefficients))
    feigned = _numpy(left.T @ left) / DRAWS
    bias = _numpy(torch.einsum("rdk,rd->k", changes, responses[equation])) / DRAWS

    noise, own_error = _shares(patch)
    strain = check.equation / check.total * len(errors) - noise * absorbed
    unfitted = (1 - noise) * held_out + max(strain, 0)

    scores = _numpy(influence[: equation.stop] * torch.cat([errors, near.rows[equation]])[:, None])
    where = np.vstack([np.tile(b.points, (b.rows // len(b.points), 1)) for b in blocks])
    cells = _cells(where / patch.lengths, scores, CELL_SPLITS)
    by_field = np.split(scores[data] * noise**0.5, np.cumsum(counts)[:-1])
    shake = SHAKE * (noise + own_error * held_out / absorbed) ** 0.5
    return Evidence(
        information=_numpy(influence.T @ influence),
        from_noise=noise * feigned,
        from_error=own_error * held_out / absorbed * feigned,
        score=_numpy(near.rows @ influence),
        noise_bias=noise * bias * check.noisy,
        noise_scores=dict(zip(patch.trained, by_field, strict=True)),
        error_variance=min(unfitted / (held_out or 1), 1) * cells.T @ cells,
        shaken=[replace(patch.surrogate, weights=weights + shake * move) for move in moves.T],
    )


def _shares(patch: Patch) -> tuple[float, float]:
    """The shares of the held-out error that are noise, and the network's own; the rest misfits."""
    check, alone = patch.check, patch.alone
    if patch.surrogate.correction:
        # A correction can fit more noise than the draws allow for, so take the wider margin.
        return 0.0, 1.0
    # Noise is no larger than the error of the fit to the data alone.
    noise = min(check.noise + 2 * check.doubt, check.data, 1.2 * alone.data) / (check.data or 1)
    return noise, (1 - noise) * min(alone.systematic / (check.systematic or 1), 1)


def _cells(points: np.ndarray, scores: np.ndarray, splits: int) -> np.ndarray:
    """Scores summed over compact cells, within which errors may be correlated in any way."""
    if not splits or len(points) < 2:
        return scores.sum(axis=0, keepdims=True)
    order = np.argsort(points[:, np.argmax(points.std(axis=0))], kind="stable")
    return np.vstack([_cells(points[h], scores[h], splits - 1) for h in np.array_split(order, 2)])


def _column_changes(
    equation: Block, surrogate: Surrogate, coefficients: Tensor, moves: Tensor
) -> Tensor:
    """How the moves change the Jacobian by the coefficients: (rows, moves, coefficients)."""
    form, weights = equation.compiled.form, surrogate.weights
    formulas = tuple(s for column in zip(*form.sensitivities, strict=True) for s in column)
    if not formulas:
        return weights.new_zeros((equation.rows, DRAWS, 0))
    block = surrogate.block(form, formulas, equation.points)
    shaken = torch.stack([block.values(weights + SHAKE * move, coefficients) for move in moves.T])
    changes = (shaken - block.values(weights, coefficients)).view(DRAWS, len(coefficients), -1)
    return (changes * equation.weight.flatten() / SHAKE).permute(2, 0, 1)


def _numpy(tensor: Tensor) -> np.ndarray:
    return tensor.cpu().numpy()
