"""A misfit over coefficient space, and its least value while some quantities are held still."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp

from eqdisc.errors import InputError
from eqdisc.inference.fit import Fit
from eqdisc.inference.quantities import whitener, with_gradients
from eqdisc.symbolic.jets import partial
from eqdisc.symbolic.lowering import check_computable, real_symbol
from eqdisc.symbolic.parser import parse_expression

STEPS = 40
RIDGE = 1e-13
"""Holds open directions still, as a share of the curvature along one coefficient."""


@dataclass(frozen=True)
class Landscape:
    """The misfit |weights @ exprs - offsets|, in the coefficients that a fit left free to move."""

    best: Mapping[str, float]
    """The fit's own values of those coefficients."""
    exprs: Sequence[sp.Expr]
    weights: np.ndarray
    offsets: np.ndarray | float = 0.0

    @staticmethod
    def of_errors(fit: Fit) -> Landscape:
        """The distance from the fit in standard errors, from its covariance alone."""
        stage = fit.stage
        known, names = stage.determined, stage.covariance.names
        used = [i for i, name in enumerate(names) if name in known]
        values = np.array([known[names[i]][0] for i in used])
        matrix = np.reshape(stage.covariance.matrix, (len(names),) * 2)[np.ix_(used, used)]
        weights = whitener(matrix)
        exprs = [quantity(fit, names[i]) for i in used]
        return Landscape(free_values(fit), exprs, weights, weights @ values)

    def lowest(self, held: Sequence[sp.Expr], targets: np.ndarray) -> Floor:
        """The least misfit at each row of `targets`, which gives the values of `held`."""
        symbols = [real_symbol(name) for name in self.best]
        terms, constraints = with_gradients(self.exprs, symbols), with_gradients(held, symbols)
        points = np.tile(list(self.best.values()), (len(targets), 1))
        norms = np.linalg.norm(self.weights @ terms(points[:1])[1][0], axis=0)
        scales = 1 / np.where(norms > 0, norms, norms.max(initial=0) or 1)
        linear = all(partial(e, s).is_number for e in (*self.exprs, *held) for s in e.free_symbols)
        count, inverse = len(held), np.zeros((len(points), 0, 0))
        with np.errstate(all="ignore"):
            for _ in range(2 if linear else STEPS):
                (values, slopes), (now, normals) = terms(points), constraints(points)
                slopes = np.nan_to_num(self.weights @ slopes * scales, posinf=0, neginf=0)
                normals = np.nan_to_num(normals * scales, posinf=0, neginf=0)
                onto = np.linalg.pinv(normals) @ (targets - now)[..., None]
                rest = np.linalg.svd(normals)[2][:, count:].mT
                along = slopes @ rest
                curvature = along.mT @ along
                size = np.sum(slopes**2, axis=(1, 2), keepdims=True) + 1e-300
                inverse = np.linalg.inv(curvature + RIDGE * size * np.eye(rest.shape[2]))
                left = (values @ self.weights.T - self.offsets)[..., None] + slopes @ onto
                points = points + scales * (onto - rest @ inverse @ along.mT @ left)[..., 0]
            misfit = np.linalg.norm(terms(points)[0] @ self.weights.T - self.offsets, axis=1)
            span = np.abs(targets).max(axis=0) + np.ptp(targets, axis=0)
            met = np.all(np.abs(constraints(points)[0] - targets) <= 1e-6 * span + 1e-12, axis=1)
            spread = scales * np.sqrt(np.einsum("nij,njk,nik->ni", rest, inverse, rest))
        return Floor(np.where(met, misfit, np.nan), points, spread)


@dataclass(frozen=True)
class Floor:
    """A row for each target. The misfit is NaN where no coefficients reach the target."""

    misfit: np.ndarray
    points: np.ndarray
    spread: np.ndarray
    """How far each coefficient can move before the squared misfit rises by one."""


def real_values(fit: Fit) -> dict[str, float]:
    """The fit's point, by canonical coefficient. It is arbitrary if the fit is degenerate."""
    return {s.name: float(v) for s, v in fit.library.canonical_values(fit.point).items()}


def free_values(fit: Fit) -> dict[str, float]:
    """The same, less the coefficients that the screen dropped from every set."""
    real = {part for n in fit.stage.contenders for part in fit.library.notation.real_names(n)}
    return {name: value for name, value in real_values(fit).items() if name in real}


def quantity(fit: Fit, text: str) -> sp.Expr:
    """A coefficient or a formula of coefficients, with measured parameters as their numbers."""
    meanings = {name: sp.Float(p.value or 0) for name, p in fit.parameters.items()}
    meanings |= {name: real_symbol(name) for name in free_values(fit)}
    if text in meanings:
        expr = meanings[text]
    else:
        # A name need not be one that the parser reads, as in re(a).
        stand_ins = {name: f"q{i}q" for i, name in enumerate(meanings)}
        parsed = parse_expression(_whole_names(meanings).sub(lambda m: stand_ins[m[0]], text))
        expr = parsed.xreplace({sp.Symbol(stand_ins[n]): value for n, value in meanings.items()})
    names = {symbol.name for symbol in expr.free_symbols}
    if not names or not names <= set(meanings):
        raise InputError(
            f"{text!r} is no formula of the fitted coefficients, which are "
            f"{', '.join(free_values(fit)) or 'none'}."
        )
    check_computable(expr)
    return expr


def _whole_names(names: Iterable[str]) -> re.Pattern[str]:
    """Matches any of the names, but not as a part of a longer word."""
    choices = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<!\w)(?:{choices})(?!\w)")


def value_at(expr: sp.Expr, point: Mapping[str, float]) -> float:
    """A quantity at some values of the coefficients; NaN where it is undefined."""
    value = expr.xreplace({s: sp.Float(point[s.name]) for s in expr.free_symbols})
    return float(value) if value.is_real else np.nan
