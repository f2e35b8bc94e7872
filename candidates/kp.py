"""Kadomtsev-Petviashvili: long waves that vary slowly across their path. KP-I has s < 0."""

import sympy as sp

import eqdisc as ed

t, x, y = sp.symbols("t x y")
u = sp.Function("u")(t, x, y)
a, b, s = sp.symbols("a b s")

library = ed.Library(
    (u.diff(t) + a * u * u.diff(x) + b * u.diff(x, 3)).diff(x) + s * u.diff(y, 2),
    models={"KP-I": {a: 6, b: 1, s: -3}, "KP-II": {a: 6, b: 1, s: 3}},
)
