"""Named initial states: those of the ZK paper (Nakamula et al., arXiv:2410.19014)."""

from __future__ import annotations

import inspect
import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from eqdisc.errors import InputError
from eqdisc.numerics.spectral.box import Box
from eqdisc.numerics.spectral.solitary import Wave, half_widths
from eqdisc.symbolic.equation import Equation
from eqdisc.symbolic.form import Form


def _vortex(form: Form, box: Box, *, c: float = 1, x: float = 0) -> np.ndarray:
    along, *across = half_widths(box)
    return box.shifted(Wave(form, c).spectrum(box), [along + x, *across])


def _two_vortices(
    form: Form, box: Box, *, c1: float = 1, x1: float = 6, c2: float = 0.25, x2: float = -6
) -> np.ndarray:
    return _vortex(form, box, c=c1, x=x1) + _vortex(form, box, c=c2, x=x2)


def _zk_vortex(_: Form, box: Box, *, c: float = 1, x: float = 0) -> np.ndarray:
    zk = Equation("u_t + 2*u*u_x + lap(u_x)", coords=[*"txyz"][: len(box.shape) + 1])
    return _vortex(zk.form, box, c=c, x=x)


def _gaussian(_: Form, box: Box, *, ell: float = 5, amplitude: float = 2) -> np.ndarray:
    squares = ((x - (a + b) / 2) ** 2 for x, (a, b, _) in zip(box.mesh, box.spans, strict=True))
    return amplitude * np.exp(-sum(squares) / _positive("ell", ell))


def _oval(form: Form, box: Box, *, s: float = 1.025, c: float = 1) -> np.ndarray:
    """The round vortex of a box that is stretched the other way, so that the oval is periodic."""
    factors = (_positive("s", s), 1 / s, 1)
    spans = tuple((a * f, b * f, n) for (a, b, n), f in zip(box.spans, factors, strict=False))
    return _vortex(form, replace(box, spans=spans), c=c)


def _positive(name: str, value: float) -> float:
    if value <= 0:
        raise InputError(f"{name} must be positive, not {value:g}.")
    return value


STARTS: dict[str, Callable[..., np.ndarray]] = {
    "vortex": _vortex,
    "two-vortices": _two_vortices,
    "zk-vortex": _zk_vortex,
    "gaussian": _gaussian,
    "oval": _oval,
}


@dataclass(frozen=True)
class Start:
    """A named initial state with its parameters, for any equation and grid."""

    name: str
    parameters: dict[str, float]

    def values(self, form: Form, box: Box) -> np.ndarray:
        return STARTS[self.name](form, box, **self.parameters)


def start(name: str, /, **parameters: float) -> Start:
    """A named initial state for `simulate`. Positions are measured from the centre of the box.

    | Name | State | Parameters |
    |---|---|---|
    | `vortex` | The equation's solitary wave | `c=1`, `x=0` |
    | `two-vortices` | The sum of two | `c1=1`, `x1=6`, `c2=0.25`, `x2=-6` |
    | `oval` | One, squeezed by s along x and stretched along y | `s=1.025`, `c=1` |
    | `zk-vortex` | ZK's solitary wave, whatever the equation | `c=1`, `x=0` |
    | `gaussian` | `amplitude*exp(-r**2/ell)` | `ell=5`, `amplitude=2` |
    """
    key = start_name(name)
    if key not in STARTS:
        raise InputError(f"Unknown start {name!r}. Choose from {', '.join(STARTS)}.")
    known = inspect.getfullargspec(STARTS[key]).kwonlyargs
    for parameter, value in parameters.items():
        if parameter not in known:
            raise InputError(f"The start {key} takes {', '.join(known)}, not {parameter}.")
        if not (isinstance(value, numbers.Real) and math.isfinite(value)):
            raise InputError(f"The start's {parameter} must be a real number, not {value!r}.")
    return Start(key, {parameter: float(value) for parameter, value in parameters.items()})


def start_name(text: str) -> str:
    return "-".join(str(text).lower().replace("_", " ").split())
