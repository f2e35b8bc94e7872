import numpy as np
import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from eqdisc.symbolic.divergence import covariance_symbol, divergence_form, noise_response, unbiased
from eqdisc.symbolic.jets import Jet, jets_in, partial, total_derivative

AXES = sp.symbols("x y", real=True)
x, y = AXES


def u(m=0, n=0, field="u"):
    return Jet(field, (m, n)).symbol


def derived(expr, orders):
    for axis, count in enumerate(orders):
        for _ in range(count):
            expr = total_derivative(sp.expand(expr), axis, AXES)
    return expr


jets = st.builds(u, st.integers(0, 3), st.integers(0, 1), st.sampled_from("uv"))
terms = st.builds(
    lambda factors, extra: sp.Mul(*factors) * extra,
    st.lists(jets, min_size=1, max_size=3),
    st.sampled_from([sp.S.One, x, sp.sin(y) * x**2, sp.exp(u())]),
)


@settings(max_examples=30)
@given(terms)
def test_the_fluxes_add_up_to_the_term(term):
    pieces = divergence_form(term, AXES).items()
    assert sp.expand(sum(derived(flux, orders) for orders, flux in pieces) - term) == 0


@settings(max_examples=15)
@given(terms)
def test_the_noise_response_is_the_linearisation(term):
    moved = sum(term.diff(jet.symbol) * u(*jet.orders, f"d{jet.field}") for jet in jets_in(term))
    pieces = noise_response(term, AXES).items()
    found = sum(derived(weight * u(field=f"d{jet.field}"), jet.orders) for jet, weight in pieces)
    assert sp.expand(found - moved) == 0


@pytest.mark.parametrize(
    ("term", "fluxes"),
    [
        (u() ** 2 * u(1), {(1, 0): u() ** 3 / 3}),
        (u() * u(2), {(2, 0): u() ** 2 / 2, (0, 0): -(u(1) ** 2)}),
        (u() * u(2) + u(1) ** 2, {(2, 0): u() ** 2 / 2}),
        (y * u(1, 2), {(1, 2): y * u(), (1, 1): -2 * u()}),
    ],
)
def test_derivatives_are_moved_as_far_as_they_go(term, fluxes):
    assert divergence_form(term, AXES) == fluxes


@pytest.mark.parametrize("flux", [u() ** 3, u() ** 6, sp.sin(u()), x * u() ** 2])
def test_a_corrected_flux_has_the_right_mean(flux):
    jet = Jet("u", (0, 0))
    nodes, weights = np.polynomial.hermite_e.hermegauss(20)
    corrected = sp.lambdify(u(), unbiased(flux).subs({covariance_symbol(jet, jet): 0.04, x: 2}))
    mean = weights @ corrected(0.7 + 0.2 * nodes) / weights.sum()
    assert mean == pytest.approx(float(flux.subs({u(): 0.7, x: 2})), abs=1e-7)


@settings(max_examples=60)
@given(st.lists(terms, min_size=1, max_size=3), jets, st.sampled_from([1, -2, sp.S.Half]))
def test_the_partial_derivative_is_sympys(summands, jet, power):
    expr = sp.Add(*summands) + summands[0] * jet**power
    assert sp.expand(partial(expr, jet) - expr.diff(jet)) == 0
