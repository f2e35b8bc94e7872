"""An equation on a box as the ordinary system s' = L s + N(s, t), mode by mode."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import iadd

import numpy as np
import sympy as sp

from eqdisc.errors import EquationError, SolverError
from eqdisc.numerics.spectral import terms
from eqdisc.numerics.spectral.box import Box
from eqdisc.numerics.spectral.exponentials import apply, multiply, stacked, unstacked
from eqdisc.symbolic.form import Form, multiply_out, parts
from eqdisc.symbolic.jets import Jet, jets_in

_MAX_SWEEPS = 200
_SETTLED = 1e-14


class System:
    """The residuals are M z + K s + R(s, z, t), with matrices M and K for each mode.

    z, the `leading` variables, holds each field's highest time derivative, which may be the field
    itself. s, the `state`, holds the lower ones. Where M is singular, as for KP's k_x = 0, the
    residuals are constraints on the state.
    """

    def __init__(self, form: Form, box: Box) -> None:
        assert form.time_axis is not None
        self.form, self.box, self._time_axis = form, box, form.time_axis
        orders = {
            field: max((j.orders[form.time_axis] for j in form.jets if j.field == field), default=0)
            for field in form.unknown_fields
        }
        if not any(orders.values()):
            raise EquationError("The equation has no time derivative, so nothing evolves.")
        if len(form.residuals) != len(orders):
            raise EquationError(
                f"The solver needs an equation for each field, and has {len(form.residuals)} for "
                f"{', '.join(orders)}. List the fields that are inputs in given=."
            )
        self.leading = [self._rate(field, order) for field, order in orders.items()]
        self.state = [self._rate(field, n) for field, order in orders.items() for n in range(order)]
        self.conditions: list[sp.Expr] = []
        """Residuals with no leading variable, such as div u. Their time derivatives are solved."""
        linear, rest = zip(
            *(terms.split_linear(self._solvable(r)) for r in form.residuals), strict=True
        )
        self._check_mass(linear)
        self.remainder = terms.Remainder(rest, form, box)
        self.forced = any(expr.has(form.coordinates[form.time_axis]) for expr in rest)
        self.several_fields = len({_whole(jet.field) for jet in self.state}) > 1
        """Whether the state holds more than one field, real or complex, each in its own units."""
        mass = self._matrix(linear, self.leading)
        self._stiffness = self._matrix(linear, self.state)
        inverse, self._singular = _invert(mass)
        self._unreached = np.eye(len(mass)) - stacked(multiply(mass, inverse))[self._singular]
        self._from_state = -multiply(inverse, self._stiffness)
        self._from_pieces = [-inverse[:, r] * box.derivative(o) for r, o in self.remainder.pieces]
        self._implicit = [i for i, z in enumerate(self.leading) if z in self.remainder.variables]
        self.linear, self._weights = self._first_order()
        self._moved: np.ndarray | None = None

    def nonlinear(self, state: np.ndarray, time: float) -> np.ndarray:
        """N(s, t)."""
        total = _weighted(self._weights, self._pieces(state, time), state)
        return total if self._moved is None else total - apply(self._moved, state)

    def shaken(self, state: np.ndarray, time: float, noise: np.ndarray) -> np.ndarray:
        """The change in N if each piece gains a spectrum of `noise`, times its terms' size."""
        spectra = dict(zip(self.state, state, strict=True))
        sizes = [] if self._implicit else self.remainder.magnitudes(spectra, time)
        return _weighted(self._weights, [size * noise for size in sizes], state)

    def proportional(self) -> list[list[int]]:
        """The state's rows for each field that is a factor of every term in its equation."""
        found = []
        for name in dict.fromkeys(_whole(jet.field) for jet in self.state):
            own = {jet.symbol for jet in self.form.jets if _whole(jet.field) == name}
            count = sum(terms.proportional_to(own, r) for r in self.form.residuals)
            rows = [row for row, jet in enumerate(self.state) if _whole(jet.field) == name]
            if count >= len({self.state[row].field for row in rows}):
                found.append(rows)
        return found

    def absorb_stiffness(self, state: np.ndarray, time: float) -> None:
        """Move from N to L the mean part of terms such as (2 + sin(x))*u_xx or u*u_xxx.

        Steps get longer, and L shows whether the equation is well-posed about this state.
        """
        if self._implicit:
            return
        moved, spectra = np.zeros_like(self.linear), dict(zip(self.state, state, strict=True))
        for piece, variable, symbol in self.remainder.stiff_parts(spectra, time):
            # A part of the coupling between fields could be unstable where the whole is not.
            own = [row for row, jet in enumerate(self.state) if jet.field == variable.field]
            moved[own, self.state.index(variable)] += self._weights[piece][own] * symbol
        if moved.any():
            self.linear, self._moved = self.linear + moved, moved

    def spectra(self, state: np.ndarray, time: float) -> dict[Jet, np.ndarray]:
        """The state, and the fields that follow from it with no time derivative of their own."""
        found = dict(zip(self.state, state, strict=True))
        if any(not z.order for z in self.leading):
            leading = apply(self._from_state, state)
            leading += _weighted(self._from_pieces, self._pieces(state, time), leading)
            found |= {z: v for z, v in zip(self.leading, leading, strict=True) if not z.order}
        return found

    def constrained(self, state: np.ndarray, time: float) -> np.ndarray:
        """The nearest state that meets the constraints, as far as they are linear in it."""
        if not self._singular.any():
            return state
        matrix = self._unreached @ stacked(self._stiffness)[self._singular]
        change = np.linalg.pinv(matrix) @ self._unmet(state, time)[0][..., None]
        moved = state.copy()
        moved[:, self._singular] -= change[..., 0].T
        return moved

    def violation(self, state: np.ndarray, time: float) -> float:
        """How far the constraints are from met, as a share of the equation's terms."""
        checked = ~reduce(np.logical_or, self.box.nyquist)[self._singular]
        if not checked.any():
            return 0.0
        unmet, size = self._unmet(state, time)
        return float((np.linalg.norm(unmet[checked], axis=0) / np.where(size, size, 1)).max())

    def _unmet(self, state: np.ndarray, time: float) -> tuple[np.ndarray, np.ndarray]:
        """What no z can cancel, by singular mode and residual; and each residual's size."""
        total = apply(self._stiffness, state)
        size = np.linalg.norm(total.reshape(len(total), -1), axis=1)
        for (row, orders), piece in zip(
            self.remainder.pieces, self._pieces(state, time), strict=True
        ):
            term = self.box.derivative(orders) * piece
            total[row] += term
            size[row] += np.linalg.norm(term)
        return (self._unreached @ total[:, self._singular].T[..., None])[..., 0], size

    def _pieces(self, state: np.ndarray, time: float) -> list[np.ndarray]:
        """The remainder's spectra. Where it holds z too, z is found by iteration."""
        spectra = dict(zip(self.state, state, strict=True))
        if not self._implicit:
            return self.remainder(spectra, time)
        leading = linear = apply(self._from_state, state)
        for _ in range(_MAX_SWEEPS):
            pieces = self.remainder(spectra | dict(zip(self.leading, leading, strict=True)), time)
            before, leading = leading, linear + _weighted(self._from_pieces, pieces, linear)
            if not any(
                abs(leading[i] - before[i]).max()
                > _SETTLED * abs(leading[i]).max() + _SETTLED * abs(linear[i]).max()
                for i in self._implicit
            ):
                return pieces
        raise SolverError(
            "The equation cannot be solved for its time derivatives: the terms in which they "
            "vary or are nonlinear outweigh those with constant coefficients. Rearrange it."
        )

    def _rate(self, field: str, order: int) -> Jet:
        return self.form.value(field).raised(self._time_axis, order)

    def _solvable(self, residual: sp.Expr) -> sp.Expr:
        """The residual with a leading variable in it, and divided by a lone one's coefficient."""
        if not jets_in(residual):
            raise EquationError("One equation holds only given fields. Leave it out.")
        held = [j for j in jets_in(residual) if terms.in_space(j, self.form)[0] in self.leading]
        if not held:
            self.conditions.append(residual)
            return self._solvable(multiply_out(self.form.derivative(residual, self._time_axis)))
        rates = [jet for jet in held if jet.orders[self._time_axis]]
        if len(rates) == 1:
            symbol = rates[0].symbol
            factor = residual.diff(symbol)
            if not (factor.is_number or factor.has(symbol)):
                others = sp.Add.make_args(residual.xreplace({symbol: sp.S.Zero}))
                return symbol + sp.Add(*(term / factor for term in others))
        return residual

    def _matrix(self, linear: Sequence[dict[Jet, sp.Expr]], columns: list[Jet]) -> np.ndarray:
        matrix = np.zeros((len(linear), len(columns), *self.box.modes), complex)
        for row, found in enumerate(linear):
            for jet, number in found.items():
                variable, orders = terms.in_space(jet, self.form)
                if variable in columns:
                    matrix[row, columns.index(variable)] += float(number) * self.box.derivative(
                        orders
                    )
        return matrix

    def _check_mass(self, linear: Sequence[dict[Jet, sp.Expr]]) -> None:
        mass = sp.zeros(len(linear))
        for row, found in enumerate(linear):
            for jet, number in found.items():
                variable, orders = terms.in_space(jet, self.form)
                if variable in self.leading:
                    mass[row, self.leading.index(variable)] += number * terms.fourier_symbol(orders)
        determinant = sp.expand(mass.det(method="berkowitz"))
        if determinant == 0:
            raise EquationError(
                "The equation cannot be solved for its highest time derivatives. Write it so that "
                "each appears in a term with a constant coefficient."
            )
        if terms.crosses_zero(determinant, self.box):
            raise EquationError(
                "The equation is ill-posed on this grid: the operator on the time derivative "
                "vanishes at a wavenumber that the grid holds, where the frequency is infinite. "
                "Check the signs of mixed terms such as u_xxt."
            )

    def _first_order(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """L, and the weight of each of the remainder's pieces in N."""
        count = len(self.state)
        linear = np.zeros((count, count, *self.box.modes), complex)
        weights = [np.zeros((count, *self.box.modes), complex) for _ in self._from_pieces]
        for row, variable in enumerate(self.state):
            rate = variable.raised(self._time_axis)
            if rate in self.state:
                linear[row, self.state.index(rate)] = 1
                continue
            linear[row] = self._from_state[self.leading.index(rate)]
            for weight, source in zip(weights, self._from_pieces, strict=True):
                weight[row] = source[self.leading.index(rate)]
        return linear, weights


def _whole(field: str) -> str:
    """The complex field that this is a part of, or else the field itself."""
    return field[3:-1] if field in parts(field[3:-1]) else field


def _weighted(weights: list[np.ndarray], pieces: list[np.ndarray], like: np.ndarray) -> np.ndarray:
    return reduce(iadd, map(np.multiply, weights, pieces)) if pieces else np.zeros_like(like)


def _invert(mass: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each mode's inverse, or pseudo-inverse; and the modes that need the latter."""
    matrices = stacked(mass)
    singular = np.linalg.slogdet(matrices).sign == 0
    inverse = np.empty_like(matrices)
    inverse[~singular] = np.linalg.inv(matrices[~singular])
    inverse[singular] = np.linalg.pinv(matrices[singular])
    return unstacked(inverse), singular
