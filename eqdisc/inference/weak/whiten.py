"""Make the rows of the weak form independent, given the noise that reaches them."""

from __future__ import annotations

import itertools
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from eqdisc.inference.weak.columns import Columns
from eqdisc.inference.weak.integrate import Anchors, integrate
from eqdisc.inference.weak.patches import Patch
from eqdisc.inference.weak.response import Response, Weights
from eqdisc.inference.weak.rows import Rows

RIDGE = 1e-4
"""Keeps whitening from trusting combinations of rows that noise seems to spare."""


class WeakPatch:
    """Some columns on one patch, ready to be whitened for any factors.

    Without `gauge` the rows carry no estimate of their discretisation error.
    """

    def __init__(
        self, patch: Patch, columns: Columns, anchors: Anchors, gauge: bool = True
    ) -> None:
        self.patch, self.columns, self.anchors = patch, columns, anchors
        self.integrals = integrate(patch, columns, anchors, gauge)
        self._equations, bumps, _ = self.integrals.values.shape
        self._valid = np.tile(self.integrals.valid, self._equations)
        # Where each two overlapping bumps lie in a matrix over all the rows.
        first, second = (
            np.ravel_multi_index(np.ix_(*(b.pairs[side] for b in patch.bumps)), patch.shape)
            for side in (0, 1)
        )
        self._places = first * (self._equations * bumps) + second

    @cached_property
    def response(self) -> Response:
        """That of all the columns."""
        return Response(self.patch, self.columns, self.anchors, range(len(self.columns)))

    @cached_property
    def sketch(self) -> Response:
        return Response(self.patch, self.columns, self.anchors, range(len(self.columns)), True)

    def whiten(self, factors: np.ndarray, sizes: np.ndarray, *responses: Response) -> Rows:
        """The rows, whitened for the noise in the residual that these factors give.

        `sizes` are the scales of the equations, for the plain rows. If `responses` are given, the
        first sets the weights, and the noise in two columns comes from the first that holds both.
        """
        responses = responses or (self.response,)
        integrals, valid, width = self.integrals, self._valid, len(self.columns)
        whitener, variances, ridge = self._whitener(responses[0], factors)
        white, errors = np.zeros((2, len(valid), width))
        parts = np.concatenate([integrals.values, integrals.errors, integrals.known], axis=-1)
        whitened = whitener @ np.concatenate(parts)[valid]
        white[valid], errors[valid], known = np.split(whitened, [width, 2 * width], axis=1)
        expected = np.zeros(len(valid))
        expected[valid] = np.maximum(1 - whitener**2 @ ridge, 0)
        noise, inverse = np.zeros((width, width)), self._inverse(whitener)
        for response in reversed(responses):
            own = np.ix_(*[list(response.chosen)] * 2)
            noise[own] = response.noise(inverse)[own]
        signals = self.patch.signals
        return Rows(
            white,
            errors,
            noise[None],
            expected,
            (integrals.values / sizes[:, None, None]).reshape(-1, width),
            float(variances.reshape(self._equations, -1).sum(axis=1) @ sizes**-2.0),
            (self.patch.shape,) * self._equations,
            all(signals[name].gauged for name in self.columns.form.fields),
            0.9 * all(signals[name].real for name in self.columns.form.unknown_fields),
            np.array([np.sum(known**2), integrals.known_squares @ sizes**-2.0]),
            (self.patch.faint_sigma > 0,) * self._equations,
            self.patch.irregular,
        )

    def spread(self, factors: np.ndarray, change: np.ndarray) -> tuple[float, ...]:
        """Of the noise's sum of squares in white @ change: mean, variance and largest component."""
        response = self.response
        whitener = self._whitener(response, factors)[0]
        covariance = whitener @ self._covariance(response, response.total(change)) @ whitener.T
        vector = covariance.diagonal()
        for _ in range(20):
            vector = covariance @ vector / (np.linalg.norm(vector) or 1.0)
        return covariance.trace(), 2 * np.sum(covariance**2), float(np.linalg.norm(vector))

    def _whitener(self, response: Response, factors: np.ndarray) -> tuple[np.ndarray, ...]:
        """The whitening matrix, the rows' variances, and the ridge that was added to them."""
        total = response.total(factors)
        covariance = self._covariance(response, total)
        variances = covariance.diagonal().copy()
        typical = response.typical_variances(total, self._equations).ravel()[self._valid]
        ridge = RIDGE * (variances + typical)
        ridge[ridge == 0] = ridge.max(initial=0) or 1.0
        covariance.flat[:: len(ridge) + 1] += ridge
        return _inverse_root(covariance), variances, ridge

    def _block(self, matrix: np.ndarray, first: int, second: int) -> np.ndarray:
        """A matrix over all the rows, flat, from where the block of two equations begins."""
        return matrix.ravel()[(first * len(matrix) + second) * len(self.integrals.valid) :]

    def _covariance(self, response: Response, total: Weights) -> np.ndarray:
        """Of the valid rows."""
        half = np.zeros((len(self._valid),) * 2)
        for equations, values in response.covariances(total).items():
            self._block(half, *equations)[self._places] = values
        if not self._valid.all():
            half = half[np.ix_(self._valid, self._valid)]
        return half + half.T

    def _inverse(self, whitener: np.ndarray) -> dict[tuple[int, int], np.ndarray]:
        """The inverse of the covariance, for each two equations and overlapping bumps."""
        inverse = whitener
        if whitener.size:
            lower = lapack.dlauum(whitener, lower=True)[0]
            inverse = np.add(lower, lower.T, order="C")
            np.fill_diagonal(inverse, lower.diagonal())
        if not self._valid.all():
            among_valid, inverse = inverse, np.zeros((len(self._valid),) * 2)
            inverse[np.ix_(self._valid, self._valid)] = among_valid
        blocks = itertools.product(range(self._equations), repeat=2)
        return {(e, f): self._block(inverse, e, f).take(self._places) for e, f in blocks}


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    """The inverse of the lower Cholesky factor."""
    if not matrix.size:
        return matrix
    root, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the covariance of the rows is not positive")
    return lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
