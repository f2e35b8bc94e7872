"""A form as a sum of factor * column, where the factors hold all the coefficients."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from eqdisc.symbolic.divergence import Orders, divergence_form, noise_response, unbiased
from eqdisc.symbolic.evaluate import Evaluator, evaluator
from eqdisc.symbolic.form import Form, multiply_out
from eqdisc.symbolic.jets import Jet, jets_in, partial

Use = tuple[int, int, Orders, float]
"""Where a flux enters: the equation, the column, the derivative on it and its multiple."""


@dataclass(frozen=True)
class Columns:
    """The columns of a form. Column 0 is the known term, with the factor 1.

    A coefficient inside a term, as k in sin(k*u), is linearised about an `anchor`: the term's
    derivative by k is one more column, with the factor k - anchor.
    """

    form: Form
    factors: tuple[sp.Expr, ...]
    terms: tuple[tuple[sp.Expr, ...], ...]
    """For each column, its term in each equation."""
    anchors: dict[sp.Symbol, sp.Symbol]
    """For each coefficient that is inside a term, the symbol of the value it has there."""

    @staticmethod
    def of(form: Form) -> Columns:
        splits = form.terms
        factors = [sp.S.One, *dict.fromkeys(f for split in splits for f in split if f != 1)]
        terms = [tuple(split.get(f, sp.S.Zero) for split in splits) for f in factors]
        inside = {s for column in terms for term in column for s in term.free_symbols}
        anchors = {
            c: sp.Symbol(f"anchor({c})", real=True) for c in form.coefficients if c in inside
        }
        for factor, column in list(zip(factors, terms, strict=True)):
            for c, anchor in anchors.items():
                if any(term.has(c) for term in column):
                    factors.append(factor * (c - anchor))
                    terms.append(tuple(multiply_out(partial(term, c)) for term in column))
        anchored = tuple(tuple(term.xreplace(anchors) for term in column) for column in terms)
        return Columns(form, tuple(factors), anchored, anchors)

    def __len__(self) -> int:
        return len(self.factors)

    def __getstate__(self) -> dict[str, object]:
        """Compiled functions cannot be sent to a worker."""
        return {key: value for key, value in vars(self).items() if key != "_compiled"}

    @cached_property
    def fluxes(self) -> dict[sp.Expr, list[Use]]:
        """Each distinct flux, corrected for the bias of noise, with its uses.

        The known terms are kept apart, as columns after the last, since their sum may cancel.
        """
        uses = defaultdict(list)
        for column, terms in enumerate(self.terms):
            for equation, term in enumerate(terms):
                fluxes = list(divergence_form(term, self.form.coordinates).items())
                for part, (orders, flux) in enumerate(fluxes if column else _apart(fluxes)):
                    number, core = flux.as_coeff_Mul()
                    place = column or len(self) + part
                    uses[unbiased(core)].append((equation, place, orders, float(number)))
        return dict(uses)

    @cached_property
    def responses(self) -> dict[tuple[int, Jet], dict[int, sp.Expr]]:
        """The weight of the noise in each column, by equation and by field and derivative."""
        weights: dict[tuple[int, Jet], dict[int, sp.Expr]] = defaultdict(dict)
        for column, terms in enumerate(self.terms):
            for equation, term in enumerate(terms):
                for jet, weight in noise_response(term, self.form.coordinates).items():
                    weights[equation, jet][column] = weight
        return dict(weights)

    @cached_property
    def nonlinear(self) -> list[int]:
        """The indices of the coefficients that enter otherwise than as a plain factor."""
        tangled = {s for f in self.factors if not f.is_Symbol for s in f.free_symbols}
        return [i for i, c in enumerate(self.form.coefficients) if c in tangled]

    @property
    def inside(self) -> np.ndarray:
        """Whether each coefficient is inside a term."""
        return np.array([c in self.anchors for c in self.form.coefficients], dtype=bool)

    def anchored(self, point: np.ndarray) -> dict[sp.Symbol, float]:
        """The values of the anchors, placed at a point."""
        values = dict(zip(self.form.coefficients, point, strict=True))
        return {anchor: values[c] for c, anchor in self.anchors.items()}

    def evaluate(self, point: np.ndarray, anchor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The factors at a point, and their derivatives by the coefficients."""
        values = dict(zip(self.form.coefficients, point, strict=True)) | self.anchored(anchor)
        entries, evaluate = self._compiled
        numbers = np.array(evaluate(values), dtype=float)
        jacobian = np.zeros((len(self), len(point)))
        jacobian[entries[:, 0], entries[:, 1]] = numbers[len(self) :]
        return numbers[: len(self)], jacobian

    @cached_property
    def _compiled(self) -> tuple[np.ndarray, Evaluator]:
        slopes = {
            (k, i): partial(factor, c)
            for k, factor in enumerate(self.factors)
            for i, c in enumerate(self.form.coefficients)
            if c in factor.free_symbols
        }
        entries = np.array(list(slopes), dtype=int).reshape(-1, 2)
        return entries, evaluator([*self.factors, *slopes.values()], np)


def _apart(fluxes: list[tuple[Orders, sp.Expr]]) -> list[tuple[Orders, sp.Expr]]:
    """Split fluxes by the fields in them. (x - 100)*u stays whole: its parts hang on an origin."""
    return [
        (orders, sp.Add(*terms))
        for orders, flux in fluxes
        for terms in sp.sift(sp.Add.make_args(flux), lambda term: frozenset(jets_in(term))).values()
    ]
