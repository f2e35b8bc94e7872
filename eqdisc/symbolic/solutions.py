"""Exact solutions, as SymPy expressions in the plain symbols t, x, y and z.

Parameters may be numbers or real symbols. KP is `(u_t + 6*u*u_x + u_xxx)_x + s*u_yy = 0`, and the
defaults are the problems of Miao and Chen, Mod. Phys. Lett. B (2022).
"""

import sys
from collections.abc import Sequence
from itertools import combinations, compress, product
from typing import Any

import sympy as sp

from eqdisc.errors import InputError
from eqdisc.symbolic.equation import Equation
from eqdisc.symbolic.form import exact

solutions = sys.modules[__name__]
"""This module, which the package exports as `eqdisc.solutions`."""

t, x, y, z = sp.symbols("t x y z")
MAX_SOLITONS = 8
Parameter = Any


def kp_equation(s: Parameter = 3, dimensions: int = 2) -> Equation:
    """KP in two space dimensions, or with `s*(u_yy + u_zz)` in three. KP-I has s < 0."""
    _require(dimensions in (2, 3), "KP has 2 or 3 space dimensions")
    across = (y, z)[: dimensions - 1]
    u = sp.Function("u")(t, x, *across)
    kdv = u.diff(t) + 6 * u * u.diff(x) + u.diff(x, 3)
    return Equation(kdv.diff(x) + exact(s) * sum(u.diff(axis, 2) for axis in across))


def kp_soliton(
    k: Parameter = 3, p: Parameter = 2, phase: Parameter = 0, s: Parameter = 3
) -> sp.Expr:
    """A line soliton of height k**2/2, constant along x + p*y."""
    return kp_solitons([k], [p], [phase], s)


def kp_solitons(
    k: Sequence[Parameter] = (-2, 3),
    p: Sequence[Parameter] = (0.4, -0.4),
    phase: Sequence[Parameter] = (-3, 0),
    s: Parameter = 3,
) -> sp.Expr:
    """N line solitons, by Hirota's sum over their subsets."""
    _require(len(k) == len(p) == len(phase) > 0, "give one k, p and phase for each soliton")
    _require(len(k) <= MAX_SOLITONS, f"the limit is {MAX_SOLITONS} solitons")
    waves = [tuple(map(exact, wave)) for wave in zip(k, p, phase, strict=True)]
    tau = sp.S.Zero
    for chosen in product((False, True), repeat=len(waves)):
        subset = list(compress(waves, chosen))
        shifts = (_interaction(a, b, exact(s)) for a, b in combinations(subset, 2))
        tau += sp.Mul(*shifts) * sp.exp(sp.Add(*(_phase(wave, exact(s)) for wave in subset)))
    return _from_tau(tau)


def kp_breather(
    k: Parameter = 0.5 + 1.4j, p: Parameter = 1 + 0.6j, phase: Parameter = -1.2, s: Parameter = -3
) -> sp.Expr:
    """Two solitons whose parameters are complex conjugates. It is regular only in KP-I."""
    wave = tuple(map(exact, (k, p, phase)))
    shift = sp.simplify(_interaction(wave, tuple(map(sp.conjugate, wave)), exact(s)))
    _require(shift > 1, "these parameters make the breather singular")
    growth, angle = _parts(_phase(wave, exact(s)))
    return _from_tau(1 + 2 * sp.exp(growth) * sp.cos(angle) + shift * sp.exp(2 * growth))


def kp_lump(
    a1: Parameter = 3, a2: Parameter = 4, a5: Parameter = -4, a6: Parameter = 4, s: Parameter = -1
) -> sp.Expr:
    """KP-I's lump, from the squares of a1*x + a2*y + ... and a5*x + a6*y + ..."""
    a1, a2, a5, a6, s = map(exact, (a1, a2, a5, a6, s))
    _require(s < 0, "a lump needs s < 0")
    _require(a1 * a6 != a2 * a5, "a lump needs a1*a6 != a2*a5")
    along, across, size = a1 + sp.I * a5, a2 + sp.I * a6, a1**2 + a5**2
    first, second = _parts(along * x + across * y - s * across**2 * (a1 - sp.I * a5) / size * t)
    return _from_tau(first**2 + second**2 - 3 * size**3 / (s * (a1 * a6 - a2 * a5) ** 2))


def kp_rogue_wave(k: Parameter = 1, b: Parameter = 1, s: Parameter = -1) -> sp.Expr:
    """A lump that rises between two line solitons of wavenumber k; the smaller b, the longer."""
    k, b, s = map(exact, (k, b, s))
    _require(s < 0, "a rogue wave needs s < 0")
    _require(b >= 0, "a rogue wave needs b >= 0")
    lump = (k * x - 3 * k**3 * t) ** 2 - 3 * k**4 * y**2 / s
    return _from_tau(lump + 1 + b**2 / 4 + b * sp.cosh(k * x - k**3 * t))


def kp3_soliton(
    k: Parameter = 1, p: Parameter = 0.5, q: Parameter = sp.S.One / 3, s: Parameter = -1
) -> sp.Expr:
    """A plane soliton of the 3+1-dimensional KP equation, constant along x + p*y + q*z."""
    k, p, q, s = map(exact, (k, p, q, s))
    return _from_tau(1 + sp.exp(k * (x + p * y + q * z - (k**2 + s * (p**2 + q**2)) * t)))


def kp3_rogue_wave(
    k: Parameter = 1, b: Parameter = 1, s: Parameter = -1, direction: Sequence[Parameter] = (3, 4)
) -> sp.Expr:
    """The rogue wave in 3+1 dimensions, varying along `direction` in the (y, z) plane."""
    p, q = map(exact, direction)
    _require(p**2 + q**2 != 0, "the direction cannot be (0, 0)")
    return kp_rogue_wave(k, b, s).xreplace({y: (p * y + q * z) / sp.sqrt(p**2 + q**2)})


def kp3_reduced_rogue_wave(k: Parameter = 1, b: Parameter = 1, s: Parameter = -1) -> sp.Expr:
    """The rogue wave of the 3+1-dimensional equation with z = x, where s*u_zz is s*u_xx."""
    return kp_rogue_wave(k, b, s).xreplace({x: x - exact(s) * t})


def kdv_soliton(c: Parameter = 2, position: Parameter = 0) -> sp.Expr:
    """The soliton of speed c of `u_t + u_x + 2*u*u_x + u_xxx = 0`."""
    c = exact(c)
    _require(c > 1, "a KdV soliton needs c > 1")
    return _long_wave(c, sp.sqrt(c - 1), exact(position))


def bbm_soliton(c: Parameter = 2, position: Parameter = 0) -> sp.Expr:
    """The solitary wave of speed c of `u_t + u_x + 2*u*u_x - u_xxt = 0`."""
    c = exact(c)
    _require(c * (c - 1) > 0, "a BBM soliton needs c > 1 or c < 0")
    return _long_wave(c, sp.sqrt(1 - 1 / c), exact(position))


def chm_dipole(c: float = 2, radius: float = 1) -> sp.Expr:
    """Larichev and Reznik's dipole of `u_t - lap(u_t) + u_x - J(u, lap(u)) = 0`.

    Its third derivatives jump on the circle. The parameters must be numbers, as the wavenumber
    inside is the root of an equation in them.
    """
    speed, a = exact(c), exact(radius)
    _require(bool(speed.is_number and a.is_number), "the dipole's c and radius must be numbers")
    _require(speed * (speed - 1) > 0 and a > 0, "a dipole needs c > 1 or c < 0, and radius > 0")
    p, ka, J, K = sp.sqrt(1 - 1 / speed), sp.Dummy(), sp.besselj, sp.besselk
    matching = J(2, ka) + ka * J(1, ka) * (K(2, p * a) / (p * a * K(1, p * a))).evalf(30)
    k = sp.nsolve(matching, ka, (3.83, 5.136), solver="anderson", prec=30) / a
    r = sp.sqrt((x - speed * t) ** 2 + y**2)
    # J1(k*r)/r, in a form that is finite at the centre.
    core = k / 2 * (J(0, k * r) + J(2, k * r))
    inside = p**2 / k**2 * a * core / J(1, k * a) - 1 - p**2 / k**2
    return speed * y * sp.Piecewise((inside, r < a), (-a * K(1, p * r) / (r * K(1, p * a)), True))


def _long_wave(c: sp.Expr, rate: sp.Expr, position: sp.Expr) -> sp.Expr:
    return 3 * (c - 1) / 2 / sp.cosh(rate / 2 * (x - position - c * t)) ** 2


def _phase(wave: Sequence[sp.Expr], s: sp.Expr) -> sp.Expr:
    k, p, phase = wave
    return k * (x + p * y - (k**2 + s * p**2) * t) + phase


def _interaction(a: Sequence[sp.Expr], b: Sequence[sp.Expr], s: sp.Expr) -> sp.Expr:
    across = s * (a[1] - b[1]) ** 2
    denominator = sp.expand(3 * (a[0] + b[0]) ** 2 - across)
    _require(denominator != 0, "two of the solitons are in resonance, where their sum is infinite")
    shift = sp.expand(3 * (a[0] - b[0]) ** 2 - across) / denominator
    _require(not shift.is_negative, "two of the solitons give a singular solution")
    return shift


def _parts(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Real and imaginary parts, taking every symbol to be real."""
    expanded = sp.expand(expr)
    return expanded.coeff(sp.I, 0), expanded.coeff(sp.I, 1)


def _from_tau(tau: sp.Expr) -> sp.Expr:
    """2*log(tau)_xx."""
    return 2 * (tau.diff(x, 2) / tau - (tau.diff(x) / tau) ** 2)


def _require(condition: Any, reason: str) -> None:
    """A condition on symbols that is neither true nor false passes."""
    if condition in (False, sp.false):
        raise InputError(f"There is no such solution: {reason}.")
