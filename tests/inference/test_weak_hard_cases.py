"""The weak form where gaps, or noise in high derivatives, could lead to a wrong verdict."""

import re

import numpy as np
import pytest

import eqdisc as ed
from eqdisc.inference.weak.signals import measure


@pytest.mark.parametrize(("seed", "level"), [(0, 0.1), (2, 0.1), (4, 0.1), (9, 0.03)])
def test_one_soliton_on_random_axes_has_kdv_as_a_rival(seed, level):
    rng = np.random.default_rng(seed)
    t, x = np.sort(rng.uniform(0, 2, 60)), np.sort(rng.uniform(-5, 5, 80))
    u = 0.75 / np.cosh(np.sqrt(1.5) / 2 * (x - 1.5 * t[:, None] + 1)) ** 2
    u += level * u.std() * rng.normal(size=u.shape)
    fit = ed.identify({"t": t, "x": x, "u": u}, "generic", screen=True, method="weak")
    sets = [set(terms) for terms in (fit.selected, *fit.alternatives)]
    assert fit.verdict == "degenerate"
    assert {"c_ux"} in sets
    assert {"c_u_ux", "c_uxxx"} in sets


@pytest.fixture(scope="module")
def chaos():
    return ed.simulate(
        "u_t + u*u_x + u_xx + u_xxxx",
        "cos(x/8)*(1 + sin(x/8)) + sin(5*x/8)",
        {"t": (0, 80), "x": (0, 16 * np.pi)},
        {"t": 201, "x": 512},
    )


def random_half(data, seed):
    rng = np.random.default_rng(seed)
    kept = {name: np.sort(rng.choice(n, n // 2, replace=False)) for name, n in data.sizes.items()}
    return ed.add_noise(data.isel(kept), 0.01, seed)


@pytest.mark.parametrize("seed", range(4))
def test_gaps_that_span_a_feature_are_no_misfit(chaos, seed):
    library = "u_t + a*u*u_x + b*u_xx + c*u_xxxx"
    fit = ed.identify(random_half(chaos, seed), library, method="weak")
    assert fit.verdict == "identified"
    for found in fit.coefficients.values():
        assert abs(found.value - 1) < 3 * found.stderr < 0.1


def test_such_gaps_hide_no_missing_term(chaos):
    fit = ed.identify(random_half(chaos, 0), "u_t + a*u*u_x + b*u_xx", method="weak")
    assert fit.verdict == "misfit"


def test_white_noise_in_a_small_part_of_the_grid_has_no_colour():
    t, x = np.linspace(0, 5, 100), np.linspace(-25, 25, 256)
    u = 1 / np.cosh(x - t[:, None]) ** 2
    for seed in range(20):
        added = np.random.default_rng(seed).normal(size=u.shape)
        assert measure(u * (1 + 0.1 * added), None, (t, x)).white
    lagging = added + np.roll(added, 1, axis=0)
    assert not measure(u * (1 + 0.1 * lagging), None, (t, x)).white


def test_the_screen_finds_many_high_derivatives_under_noise():
    side = (0, 4 * np.pi)
    data = ed.simulate(
        "u_t = -0.7*u - 2*(u_xx + u_yy) - u_xxxx - 2*u_xxyy - u_yyyy - u^3",
        "sin(x/2)*cos(y) + cos(x + y/2) + sin(1.5*x)/2 + cos(1.5*y + x/2)/2 + cos(y/2)",
        {"t": (0, 2), "x": side, "y": side},
        {"t": 31, "x": 48, "y": 48},
    )
    fit = ed.identify(ed.add_noise(data, 0.03, 4), "generic", screen=True, method="weak")
    truth = {"u": 0.7, "u3": 1, "uxx": 2, "uyy": 2, "uxxxx": 1, "uxxyy": 2, "uyyyy": 1}
    assert fit.verdict == "identified"
    found = {name.removeprefix("c_"): fit.values[name] for name in fit.selected}
    assert found == pytest.approx(truth, rel=0.06)


@pytest.mark.parametrize(
    ("phase", "k", "origin", "value"),
    [
        ("k*x", 5, 0, 5),
        ("k*x", 12, 0, 12),
        ("k*x", 25, 0, 25),
        ("k*x", 7, 100, 7),
        ("2*pi*x/k", 7, 0, 2 * np.pi / 7),
    ],
)
def test_a_frequency_with_a_narrow_minimum_is_found(phase, k, origin, value):
    t, x = np.linspace(0, 1, 50), origin + np.linspace(0, 6, 128)
    decay = np.exp(-0.3 * t[:, None])
    u = decay * np.sin(x) + (1 - decay ** (k * k)) * np.sin(k * x) * 2 / (0.3 * k * k)
    fit = ed.identify({"t": t, "x": x, "u": u}, f"u_t = D*u_xx + A*sin({phase})", method="weak")
    found = [fit.coefficients[name].value for name in "DAk"]
    assert found == pytest.approx([0.3, 2, value], rel=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_a_squared_coefficient_on_one_mode_is_no_misfit(seed):
    t, x = np.linspace(0, 1, 41), np.linspace(0, 3, 64)
    u = np.exp(-0.7 * t[:, None]) * np.sin(2 * x)
    u += 1e-3 * u.std() * np.random.default_rng(seed).normal(size=u.shape)
    fit = ed.identify({"t": t, "x": x, "u": u}, "u_t = s^2*u_xx + r*u", method="weak")
    assert fit.verdict == "degenerate"
    assert "No equation" not in str(fit)
    assert float(re.search(r"r - k2\*s\*\*2 = (\S+)", str(fit))[1]) == pytest.approx(-0.7, abs=1e-3)
