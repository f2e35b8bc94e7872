"""Residuals parted into Fourier symbols and a remainder that takes few transforms."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import sympy as sp

from eqdisc.numerics.spectral.box import Box, Padded
from eqdisc.symbolic.evaluate import evaluator
from eqdisc.symbolic.form import Form, multiply_out
from eqdisc.symbolic.jets import Jet, jet_of, jets_in, partial

Orders = tuple[int, ...]
WAVENUMBERS = sp.symbols("k:3", real=True, cls=sp.Dummy)


def in_space(jet: Jet, form: Form) -> tuple[Jet, Orders]:
    """A jet as a field or time derivative of one, and its orders along the space axes."""
    orders = tuple(n * (axis == form.time_axis) for axis, n in enumerate(jet.orders))
    return Jet(jet.field, orders), tuple(jet.orders[axis] for axis in form.space_axes)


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
        number, term = _number_and_term(monomial)
        if term.is_Symbol and (jet := jet_of(term)):
            linear[jet] += number
        else:
            rest.append(monomial)
    return dict(linear), sp.Add(*rest)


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
            for orders, flux in _derivatives_of_products(expr, form).items():
                self.pieces.append((row, orders))
                inner.append(_gather(flux, sums))
                aliased |= _multiplies_derivatives(flux, form)
        self._grid = Padded(box) if aliased else box
        self._inner, self._evaluate = inner, evaluator(inner, np)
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
        return [self._grid.forward(piece) for piece in self._evaluate(self._values(spectra, time))]

    def stiff_parts(
        self, spectra: Mapping[Jet, np.ndarray], time: float
    ) -> Iterator[tuple[int, Jet, np.ndarray | float]]:
        """The constant part of each varying coefficient of a second or higher derivative.

        That is its value nearest to zero, so none is overstated. Yields (piece, variable, symbol).
        """
        values = self._values(spectra, time)
        for index, ((_, orders), inner) in enumerate(zip(self.pieces, self._inner, strict=True)):
            for symbol, parts in self._inputs.items():
                if sum(orders) + self._orders[symbol] < 2 or inner.has(self._time):
                    continue
                with np.errstate(all="ignore"):
                    (slope,) = evaluator([partial(inner, symbol)], np)(values)
                low, high = np.min(slope), np.max(slope)
                if abs(floor := np.clip(0, low, high)) > 0.01 * max(-low, high):
                    yield from (
                        (index, v, floor if m is None else floor * m) for v, m in parts.items()
                    )

    def _values(self, spectra: Mapping[Jet, np.ndarray], time: float) -> dict[sp.Symbol, Any]:
        values = self._mesh | {self._time: np.float64(time)}
        for symbol, parts in self._inputs.items():
            terms = (spectra[v] if m is None else m * spectra[v] for v, m in parts.items())
            values[symbol] = self._grid.inverse(reduce(add, terms))
        return values

    def _multipliers(self, total: sp.Expr) -> Mapping[Jet, np.ndarray | None]:
        """A sum of jets as a symbol for each variable; None for a variable on its own."""
        found: dict[Jet, np.ndarray] = {}
        for jet, number in split_linear(total)[0].items():
            variable, orders = in_space(jet, self._form)
            found[variable] = found.get(variable, 0) + float(number) * self._box.derivative(orders)
        return {variable: None if (m == 1).all() else m for variable, m in found.items()}


def _multiplies_derivatives(expr: sp.Expr, form: Form) -> bool:
    """Whether a space derivative enters nonlinearly, as in a Jacobian.

    The aliases of such a term feed the finest modes, and can blow up a run that is well resolved.
    """
    differentiated = (jet for jet in jets_in(expr) if any(in_space(jet, form)[1]))
    return any(jets_in(partial(expr, jet.symbol)) for jet in differentiated)


def _number_and_term(monomial: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    return monomial.as_independent(*monomial.free_symbols, as_Add=False)


def _derivatives_of_products(expr: sp.Expr, form: Form) -> dict[Orders, sp.Expr]:
    """Write u*u_x as D_x(u**2/2) and the like. The orders (0, ...) hold whatever is left."""
    pieces: dict[Orders, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for monomial in sp.Add.make_args(expr):
        number, term = _number_and_term(monomial)
        powers = term.as_powers_dict().items()
        if not all(base.is_Symbol and jet_of(base) and n.is_Integer for base, n in powers):
            continue
        jets = {jet: term.as_powers_dict()[jet.symbol] for jet in jets_in(term)}
        if min(jets.values()) < 0:
            continue
        orders = tuple(int(sum(n * j.orders[a] for j, n in jets.items())) for a in form.space_axes)
        derivative = product = sp.Mul(*(in_space(j, form)[0].symbol ** n for j, n in jets.items()))
        for axis, order in zip(form.space_axes, orders, strict=True):
            for _ in range(order):
                derivative = multiply_out(form.derivative(derivative, axis))
        weight = number / derivative.as_coefficients_dict()[term]
        parts = set(sp.Add.make_args(multiply_out(weight * derivative)))
        if any(orders) and parts <= set(sp.Add.make_args(expr)):
            pieces[orders] += weight * product
            expr -= sp.Add(*parts)
    if expr != 0:
        pieces[(0,) * len(form.space_axes)] = expr
    return dict(pieces)


def _gather(expr: sp.Expr, sums: dict[sp.Expr, sp.Symbol]) -> sp.Expr:
    """Name the sums of jets that share a factor, as in u_x*lap(u_y): each is one transform."""
    groups: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    result = sp.S.Zero
    for monomial in sp.Add.make_args(expr):
        number, term = _number_and_term(monomial)
        highest = jets_in(term)[-1].symbol if jets_in(term) else None
        if highest is None or (term / highest).has(highest):
            result += monomial
        else:
            groups[term / highest] += number * highest
    for factor, total in groups.items():
        result += factor * (sums.setdefault(total, sp.Dummy(real=True)) if total.is_Add else total)
    return result
