"""Residuals parted into Fourier symbols and a remainder that takes few transforms."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np
import sympy as sp

from eqdisc.numerics.spectral.box import Box, Padded
from eqdisc.numerics.spectral.pieces import (
    Orders,
    cheapest_pieces,
    gather,
    in_space,
    multiplies_derivatives,
    number_and_term,
)
from eqdisc.symbolic.evaluate import Evaluator, evaluator
from eqdisc.symbolic.form import Form
from eqdisc.symbolic.jets import Jet, jet_of, jets_in, partial

WAVENUMBERS = sp.symbols("k:3", real=True, cls=sp.Dummy)


def fourier_symbol(orders: Orders) -> sp.Expr:
    """A derivative as a monomial in `WAVENUMBERS`."""
    return sp.Mul(*((sp.I * k) ** n for k, n in zip(WAVENUMBERS, orders, strict=False)))


def on_modes(expr: sp.Expr, box: Box) -> np.ndarray:
    """An expression in `WAVENUMBERS` on every mode of a box."""
    values = sp.lambdify(WAVENUMBERS[: len(box.shape)], expr, "numpy")(*box.wavenumbers)
    return np.broadcast_to(np.asarray(values, complex), box.modes)


def crosses_zero(polynomial: sp.Expr, box: Box) -> bool:
    """Whether a symbol changes sign among the modes, other than where one wavenumber does."""
    for factor, _ in sp.sqf_list(sp.expand(polynomial), *WAVENUMBERS)[1]:
        values = on_modes(sp.Poly(factor, *WAVENUMBERS).terms_gcd()[1].as_expr(), box)
        for part, other in ((values.real, values.imag), (values.imag, values.real)):
            if not other.any() and part.min() < 0 < part.max():
                return True
    return False


def split_linear(residual: sp.Expr) -> tuple[dict[Jet, sp.Expr], sp.Expr]:
    """The terms that are a number times a jet, as {jet: number}, and the rest."""
    linear: dict[Jet, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    rest = []
    for monomial in sp.Add.make_args(residual):
        number, term = number_and_term(monomial)
        if term.is_Symbol and (jet := jet_of(term)):
            linear[jet] += number
        else:
            rest.append(monomial)
    return dict(linear), sp.Add(*rest)


def proportional_to(symbols: set[sp.Symbol], expr: sp.Expr) -> bool:
    """Whether every term has a positive power of one of the symbols as a factor."""
    return all(
        any(base in symbols and sp.S(n).is_positive for base, n in term.as_powers_dict().items())
        for term in sp.Add.make_args(expr)
    )


class Remainder:
    """The nonlinear, variable and forcing terms of some residuals, evaluated on a box.

    Each residual's are a sum of pieces: a space derivative of a pointwise expression.
    """

    def __init__(self, exprs: Sequence[sp.Expr], form: Form, box: Box) -> None:
        self._box, self._form = box, form
        self.pieces: list[tuple[int, Orders]] = []
        """Each piece's residual, and the derivative that applies to it."""
        sums: dict[sp.Expr, sp.Symbol] = {}
        inner, aliased = [], False
        for row, expr in enumerate(exprs):
            for orders, flux in cheapest_pieces(expr, form).items():
                self.pieces.append((row, orders))
                inner.append(gather(flux, sums))
                aliased |= multiplies_derivatives(flux, form)
        self._grid = Padded(box) if aliased else box
        distinct = list(dict.fromkeys(inner))  # lap(u**3) is two pieces, and one transform.
        self._inner, self._evaluate = inner, evaluator(distinct, np)
        self._slots = [distinct.index(expr) for expr in inner]
        inputs = {jet.symbol: jet.symbol for jet in jets_in(*inner)} | sums
        self._inputs = {symbol: self._multipliers(total) for total, symbol in inputs.items()}
        self._orders = {
            symbol: max(sum(in_space(jet, form)[1]) for jet in jets_in(total))
            for total, symbol in inputs.items()
        }
        self.variables = {variable for parts in self._inputs.values() for variable in parts}
        """The fields and time derivatives whose spectra are needed."""
        space = (form.coordinates[axis] for axis in form.space_axes)
        self._mesh = dict(zip(space, self._grid.mesh, strict=True))
        self._time = form.coordinates[form.time_axis or 0]

    def __call__(self, spectra: Mapping[Jet, np.ndarray], time: float) -> list[np.ndarray]:
        """The spectrum of each piece, before its derivative."""
        found = [self._grid.forward(piece) for piece in self._evaluate(self._values(spectra, time))]
        return [found[slot] for slot in self._slots]

    def magnitudes(self, spectra: Mapping[Jet, np.ndarray], time: float) -> list[float]:
        """The norm that each piece's spectrum would have if none of its terms cancelled."""
        found = self._uncancelled(self._values(spectra, time))
        return [float(np.linalg.norm(self._grid.forward(piece))) for piece in found]

    @cached_property
    def _uncancelled(self) -> Evaluator:
        return evaluator([_magnitude(inner) for inner in self._inner], np)

    def stiff_parts(
        self, spectra: Mapping[Jet, np.ndarray], time: float
    ) -> Iterator[tuple[int, Jet, np.ndarray | float]]:
        """The mean of each derivative's varying coefficient, where it matters.

        Yields (piece, variable, symbol).
        """
        values = self._values(spectra, time)
        for index, ((_, orders), inner) in enumerate(zip(self.pieces, self._inner, strict=True)):
            for symbol, parts in self._inputs.items():
                if not sum(orders) + self._orders[symbol] or inner.has(self._time):
                    continue
                with np.errstate(all="ignore"):
                    (slope,) = evaluator([partial(inner, symbol)], np)(values)
                    mean = _telling_mean(slope)
                if mean:
                    yield from (
                        (index, v, mean if m is None else mean * m) for v, m in parts.items()
                    )

    def _values(self, spectra: Mapping[Jet, np.ndarray], time: float) -> dict[sp.Symbol, Any]:
        values = self._mesh | {self._time: np.float64(time)}
        for symbol, parts in self._inputs.items():
            terms = [spectra[v] if m is None else m * spectra[v] for v, m in parts.items()]
            values[symbol] = self._grid.inverse(reduce(add, terms))
        return values

    def _multipliers(self, total: sp.Expr) -> Mapping[Jet, np.ndarray | None]:
        """A sum of jets as a symbol for each variable; None for a variable on its own."""
        found: dict[Jet, np.ndarray] = {}
        for jet, number in split_linear(total)[0].items():
            variable, orders = in_space(jet, self._form)
            found[variable] = found.get(variable, 0) + float(number) * self._box.derivative(orders)
        return {variable: None if (m == 1).all() else m for variable, m in found.items()}


def _magnitude(expr: sp.Expr) -> sp.Expr:
    if expr.is_Add or expr.is_Mul:
        return expr.func(*map(_magnitude, expr.args), evaluate=False)
    return sp.Abs(expr, evaluate=False)


def _telling_mean(values: np.ndarray) -> float:
    """The mean, if much less is left without it or the values stay clear of zero; otherwise 0."""
    mean, low, high = float(np.mean(values)), np.min(values), np.max(values)
    largest, left = max(-low, high), max(mean - low, high - mean)
    return mean if left < 0.85 * largest or max(low, -high) > 0.01 * largest else 0
