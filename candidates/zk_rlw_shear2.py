"""ZK against RLW in a linearly sheared zonal flow, u0 = -1 + eps*y."""

import sympy as sp

import eqdisc as ed

t, x, y = sp.symbols("t x y")
u = sp.Function("u")(t, x, y)
l0, l1, l2 = sp.symbols("lambda0:3")
eps = sp.Symbol("eps")
lap = u.diff(x, 2) + u.diff(y, 2)
shear = y**2 * u.diff(x) - 2 * y * lap.diff(x)

library = ed.Library(
    u.diff(t) + l0 * u * u.diff(x) + l1 * lap.diff(t) + l2 * lap.diff(x) + eps * shear,
    models={"ZK": {l0: 2, l1: 0, l2: 1}, "RLW": {l0: 1, l1: -1, l2: 0}},
)
