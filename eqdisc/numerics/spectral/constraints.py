"""What an equation demands of its state at every time, such as div u = 0 or KP's mean along x."""

import warnings

import numpy as np
import sympy as sp

from eqdisc.errors import InputError, SolverError
from eqdisc.numerics.spectral.system import System
from eqdisc.numerics.spectral.terms import Remainder
from eqdisc.symbolic.printing import text

_NOTICEABLE = 1e-6
_ROUNDING = 1e-12


def admissible(system: System, state: np.ndarray, time: float) -> np.ndarray:
    """The initial state, moved onto the equation's constraints with a word if that shows."""
    for condition in system.conditions:
        if not _holds(condition, system, state, time):
            raise InputError(f"The initial state must satisfy {text(condition, system.form)} = 0.")
    moved = system.constrained(state, time)
    change, size = np.linalg.norm(moved - state), max(map(np.linalg.norm, (state, moved)))
    if change > _NOTICEABLE * size:
        warnings.warn(
            f"The initial state was changed by {change / size:.1e} of its size. The equation "
            "constrains the modes that its time derivative does not reach: for KP, the mean along "
            "x must be the same at every y.",
            stacklevel=3,
        )
    return moved


def check_constraints(system: System, state: np.ndarray, time: float) -> None:
    """Stop a run that has left its constraints, which the solver keeps only if they are linear."""
    if system.violation(state, time) > _NOTICEABLE:
        raise SolverError(
            f"At time {time:.4g} the equation fails in the modes that its time derivative does not "
            "reach, such as the mean along x for u_xt. The solver needs the other terms to "
            "vanish there too: write them as derivatives along the same axis."
        )


def _holds(condition: sp.Expr, system: System, state: np.ndarray, time: float) -> bool:
    """Whether the terms cancel, or are each no more than rounding error."""
    terms = Remainder(sp.Add.make_args(condition), system.form, system.box)
    symbols = [system.box.derivative(orders) for _, orders in terms.pieces]
    pieces = terms(dict(zip(system.state, state, strict=True)), time)
    values = np.array([symbol * piece for symbol, piece in zip(symbols, pieces, strict=True)])
    rounding = _ROUNDING * max(
        abs(s).max() * abs(p).max() for s, p in zip(symbols, pieces, strict=True)
    )
    return abs(values.sum(axis=0)).max() <= _NOTICEABLE * abs(values).max() + rounding
