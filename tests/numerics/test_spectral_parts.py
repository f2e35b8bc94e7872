"""The solver's formulas against SciPy, and its rewritten terms against plain derivatives."""

import numpy as np
import pytest
import scipy.linalg
import sympy as sp

import eqdisc as ed
from eqdisc.numerics.spectral.adams import MAX_ORDER, Adams
from eqdisc.numerics.spectral.box import Box
from eqdisc.numerics.spectral.exponentials import phi_functions
from eqdisc.numerics.spectral.terms import Remainder


@pytest.mark.parametrize(
    "z",
    [[[0]], [[1e-7]], [[-0.9]], [[-4e3]], [[70j]], [[0, 1], [0, 0]], [[0, 0.1], [-900, -1]]],
)
def test_phi_functions_are_the_first_row_of_a_larger_exponential(z):
    z, count = np.array(z) * 1.0, MAX_ORDER + 1
    size = len(z)
    chain = np.eye(size * (count + 1), k=size, dtype=z.dtype)
    chain[:size, :size] = z
    truth = scipy.linalg.expm(chain)[:size].reshape(size, -1, size).swapaxes(0, 1)
    radius = abs(np.linalg.eigvals(z)).max(keepdims=True)
    found = phi_functions(z[..., None], radius, count)[..., 0]
    for own, true in zip(found, truth, strict=True):
        assert abs(own - true).max() <= 1e-11 * abs(true).max()


@pytest.mark.parametrize("order", range(1, MAX_ORDER + 1))
def test_a_step_is_exact_for_a_polynomial_of_its_order_however_spaced(order):
    rng = np.random.default_rng(order)
    rate, gaps = -2 + 5j, rng.uniform(0.03, 0.1, 20)
    state = np.polynomial.Polynomial(rng.standard_normal(order + 1))
    forcing = state.deriv() - rate * state
    adams, times = Adams(np.full((1, 1, 1), rate), np.full(1, abs(rate))), np.cumsum(gaps)
    for time, gap in zip(times, gaps, strict=True):
        adams.record(np.full((1, 1), forcing(time)), gap)
    predicted, expected = adams.predict(np.full((1, 1), state(time)), 0.08, order)
    corrected = predicted + adams.correction(forcing(time + 0.08) - expected)
    assert corrected.item() == pytest.approx(state(time + 0.08), rel=1e-12)


@pytest.mark.parametrize(
    ("terms", "transforms"),
    [
        ("u*u_x + sin(y)*lap(u_x) + cos(y)*u_x", 3),
        ("u*u_x + sin(x)*u_xx", 4),
        ("u*u_x + J(u, lap(u))", 5),
        ("lap(u^3)", 2),
        ("u*u_y + sin(u)*u_x + cos(x)*u_xy", 5),
    ],
)
def test_terms_keep_their_value_and_take_few_transforms(terms, transforms, monkeypatch):
    form = ed.Equation(terms, coords=["t", "x", "y"]).form
    _, x, y = form.coordinates
    field = sp.sin(x + 2 * y) / 3 + sp.cos(x) / 2
    jets = {jet.symbol: field.diff((x, jet.orders[1]), (y, jet.orders[2])) for jet in form.jets}
    box = Box(("x", "y"), ((0, 2 * np.pi, 48), (0, 2 * np.pi, 45)))
    values, truth = sp.lambdify((x, y), [field, form.residuals[0].xreplace(jets)])(*box.mesh)
    remainder, spectrum = Remainder(form.residuals, form, box), box.forward(values)

    calls = []
    for name in ("rfft", "irfft"):
        real = getattr(np.fft, name)
        monkeypatch.setattr(np.fft, name, lambda *a, real=real: calls.append(1) or real(*a))
    pieces = remainder({form.value("u"): spectrum}, 0)
    assert len(calls) == transforms
    total = sum(box.derivative(o) * p for (_, o), p in zip(remainder.pieces, pieces, strict=True))
    assert abs(box.inverse(total) - truth).max() < 1e-10
