"""The Gauss-Newton normal equations of a loss, solved a network at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

_PANEL = 96
"""Columns a product, when only the lower triangle of JᵀJ is formed."""


class Normal:
    """JᵀJ for Jacobians whose last `shared` columns belong to the same unknowns."""

    def __init__(self, jacobians: Sequence[Tensor], shared: int) -> None:
        self.jacobians = jacobians
        self.sizes = [jacobian.shape[1] - shared for jacobian in jacobians]
        self.grams = [_lower_gram(jacobian) for jacobian in jacobians]

    def transposed(self, rows: Sequence[Tensor]) -> Tensor:
        """Jᵀ times the rows of each network."""
        products = [r @ jacobian for r, jacobian in zip(rows, self.jacobians, strict=True)]
        pairs = list(zip(products, self.sizes, strict=True))
        return torch.cat(
            [*(p[:n] for p, n in pairs), torch.stack([p[n:] for p, n in pairs]).sum(0)]
        )

    def times(self, vector: Tensor) -> list[Tensor]:
        """J times a vector, as the rows of each network."""
        *own, shared = vector.split([*self.sizes, len(vector) - sum(self.sizes)])
        return [j @ torch.cat([part, shared]) for j, part in zip(self.jacobians, own, strict=True)]

    def factor(self, damping: float) -> Factor | None:
        """Eliminate the weights from JᵀJ + damping. None if rounding leaves that indefinite."""
        roots, couplings, schur = [], [], []
        for gram, size in zip(self.grams, self.sizes, strict=True):
            own = gram[:size, :size].clone()
            own.diagonal().add_(damping)
            root, failed = torch.linalg.cholesky_ex(own)
            if failed:
                return None
            coupling = torch.linalg.solve_triangular(root, gram[size:, :size].T, upper=False)
            corner = gram[size:, size:].tril()
            schur.append(corner + corner.tril(-1).T - coupling.T @ coupling)
            roots.append(root)
            couplings.append(coupling)
        return Factor(roots, couplings, torch.stack(schur).sum(0), damping)

    def least_damped(self, damping: float) -> Factor:
        """The factor with this damping, or with as much more as rounding calls for."""
        for power in range(50):
            if factor := self.factor(damping * 4**power):
                return factor
        raise np.linalg.LinAlgError("the network's Jacobian is not finite")


@dataclass(frozen=True)
class Factor:
    """A factorisation of the damped normal matrix."""

    roots: list[Tensor]
    couplings: list[Tensor]
    schur: Tensor
    """The curvature in the shared unknowns when the weights follow them."""
    damping: float

    def solve(self, right: Tensor, free: Tensor) -> Tensor:
        """Solve with the shared unknowns outside the mask `free` held still."""
        *own, shared = right.split([*map(len, self.roots), len(self.schur)])
        halves = [_solve(root, part, False) for root, part in zip(self.roots, own, strict=True)]
        for coupling, half in zip(self.couplings, halves, strict=True):
            shared = shared - half @ coupling
        diagonal = torch.diag(torch.where(free, shared.new_tensor(self.damping), 1.0))
        step = torch.linalg.solve_ex(self.schur * free * free[:, None] + diagonal, shared * free)[0]
        parts = zip(self.roots, self.couplings, halves, strict=True)
        return torch.cat([*(_solve(r.T, half - c @ step, True) for r, c, half in parts), step])


def _solve(triangle: Tensor, vector: Tensor, upper: bool) -> Tensor:
    return torch.linalg.solve_triangular(triangle, vector[:, None], upper=upper)[:, 0]


def _lower_gram(jacobian: Tensor) -> Tensor:
    """JᵀJ, filled in on and below the diagonal. Torch has no symmetric product, which halves it."""
    size = jacobian.shape[1]
    panel = size if jacobian.is_cuda else _PANEL
    gram = jacobian.new_zeros((size, size))
    for start in range(0, size, panel):
        columns = slice(start, start + panel)
        torch.mm(jacobian[:, start:].T, jacobian[:, columns], out=gram[start:, columns])
    return gram
