"""Korteweg-de Vries against Benjamin-Bona-Mahony: long waves in one dimension."""

import sympy as sp

import eqdisc as ed

t, x = sp.symbols("t x")
u = sp.Function("u")(t, x)
l0, l1, l2 = sp.symbols("lambda0:3")

library = ed.Library(
    u.diff(t) + u.diff(x) + l0 * u * u.diff(x) + l1 * u.diff(x, 2, t) + l2 * u.diff(x, 3),
    models={"KdV": {l0: 2, l1: 0, l2: 1}, "BBM": {l0: 2, l1: -1, l2: 0}},
)
