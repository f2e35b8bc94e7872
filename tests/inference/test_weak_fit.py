"""The weak form against exact solutions."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import ndimage

import eqdisc as ed
from eqdisc.data.observations import Experiment, Grid, Observations, Samples
from eqdisc.inference.rank import split_directions
from eqdisc.inference.weak import blocks, patches
from eqdisc.inference.weak.fit import fit_weak
from eqdisc.inference.weak.missing import missing_term
from eqdisc.inference.weak.screening import screen
from eqdisc.symbolic.generic import generic_library

T, X = np.linspace(0, 2, 60), np.linspace(-5, 5, 110)
BURGERS, TRUTH = ed.Library("u_t + a*u*u_x = b*u_xx"), [1, 0.5]
KDV = ed.Library("u_t + a*u*u_x + b*u_xxx + c*u_xxt")
GENERIC = generic_library(["u"], ["t", "x"])


def cole_hopf(t, x):
    """A solution of w_t = w_xx/2, and its slope."""
    left, right = np.exp(2 * t - 2 * x - 3), np.exp(4.5 * t + 3 * x - 7)
    return 1 + left + right, 3 * right - 2 * left


def fronts(t=T, x=X):
    value, slope = cole_hopf(t[:, None], x)
    return -slope / value


def soliton(c=1.5):
    return c / 2 / np.cosh(np.sqrt(c) / 2 * (X - c * T[:, None] + 1)) ** 2


def experiment(u, t=T, x=X, sigma=None, **others):
    return Experiment(("t", "x"), {"u": Grid((t, x), u, sigma), **others})


def observed(*args, **options):
    return Observations((experiment(*args, **options),))


def noise(seed=0, shape=(60, 110)):
    return np.random.default_rng(seed).standard_normal(shape)


def open_count(estimate):
    split = split_directions(estimate.information, estimate.noise_information, estimate.scales)
    return split.open.shape[1]


def check(library, data, truth, accuracy):
    """The truth lies within the error bars, and they are no wider than `accuracy`."""
    estimate = fit_weak(library, data)[0]
    stderr = np.sqrt(estimate.covariance.diagonal())
    assert (estimate.status, open_count(estimate)) == ("converged", 0)
    assert np.all(np.abs(estimate.point - truth) <= 3.5 * stderr)
    assert np.all(stderr <= accuracy * np.where(truth, np.abs(truth), 1))
    assert estimate.misfit < 0.02
    return estimate


def test_clean_data():
    check(BURGERS, observed(fronts()), TRUTH, 1e-6)


@pytest.mark.parametrize("kind", ["white", "blurred", "multiplicative"])
def test_error_bars_match_the_scatter(kind):
    scores = []
    for seed in range(20):
        added = {
            "white": 0.4 * noise(seed),
            "blurred": 0.3 * ndimage.gaussian_filter(noise(seed), 1, mode="wrap"),
            "multiplicative": 0.1 * fronts() * noise(seed),
        }[kind]
        estimate = fit_weak(BURGERS, observed(fronts() + added))[0]
        scores += list((estimate.point - TRUTH) / np.sqrt(estimate.covariance.diagonal()))
    assert 0.65 < np.sqrt(np.mean(np.square(scores))) < 1.35


def test_units_change_nothing():
    u = fronts() + 0.1 * noise()
    plain = fit_weak(BURGERS, observed(u))[0]
    scaled = fit_weak(BURGERS, observed(1e3 * u, 1e-3 * T, 1e4 * X))[0]
    np.testing.assert_allclose(scaled.point / [1e4, 1e11], plain.point, rtol=1e-7)
    assert plain.details["noise"]["u"] == pytest.approx(0.1, rel=0.05)


@pytest.mark.parametrize(("level", "accuracy"), [(0, 1e-6), (0.05, 0.02)])
def test_a_term_that_cannot_be_integrated_by_parts(level, accuracy):
    u = np.log(cole_hopf(T[:, None], X)[0]) + level * noise()
    check(ed.Library("u_t = a*u_xx + b*u_x**2"), observed(u), [0.5, 0.5], accuracy)


def test_coordinates_given_fields_and_poles():
    x = np.linspace(0, 6, 110)
    u = np.exp(-(x**2) / (4 * T[:, None] + 2)) / (T[:, None] + 0.5)
    check(ed.Library("u_t = a*u_xx + b*u_x/x"), observed(u, x=x), [1, 1], 1e-5)
    u = np.exp(-(X**2) / 2 - T[:, None]) * (1 + X * np.exp(-2 * T[:, None]))
    data = observed(u, V=Grid((T[:1], X), X[None] ** 2))
    check(ed.Library("u_t = a*u_xx - b*V*u", given=["V"]), data, [1, 1], 1e-6)


@pytest.mark.parametrize("size", [1, -1e5])
def test_ratios_of_coefficients_in_any_units(size):
    start = np.exp(-(X**2) / 8)
    u = size * 3 / (1 + (3 / start - 1) * np.exp(-2 * T[:, None]))
    library = ed.Library("u_t = r*u*(1 - u/K)", coords="t,x")
    check(library, observed(u), [3 * size, 2], 1e-6)


def test_a_coefficient_inside_a_function():
    u = 2 / 300 * np.arctan(np.sinh(X) * np.exp(1.5 * T[:, None]))
    library = ed.Library("u_t = b*sin(k*u)", coords="t,x")
    check(library, observed(u + 1e-4 * noise()), [0.005, 300], 0.01)


def test_bounds_hold():
    library = BURGERS.replace(bounds={"b": (0.6, None)})
    assert fit_weak(library, observed(fronts()))[0].point[1] == 0.6


def test_a_complex_field_as_a_system():
    t = T[:, None] / 3
    u = 4 * np.exp(0.5j * t) * (np.cosh(3 * X) + 3 * np.exp(4j * t) * np.cosh(X))
    u /= np.cosh(4 * X) + 4 * np.cosh(2 * X) + 3 * np.cos(4 * t)
    u = u + 0.02 * (noise(1) + 1j * noise(2))
    grids = {"re(u)": Grid((t[:, 0], X), u.real), "im(u)": Grid((t[:, 0], X), u.imag)}
    data = Observations((Experiment(("t", "x"), grids),))
    check(ed.Library("I*u_t + a*u_xx + b*abs(u)^2*u"), data, [0.5, 0, 1, 0], 0.01)


@pytest.mark.parametrize("damage", ["random", "block", "outliers", "sigma", "uneven"])
def test_imperfect_data(damage):
    rng = np.random.default_rng(1)
    x = np.sort(X + rng.uniform(-0.04, 0.04, 110)) if damage == "uneven" else X
    sigma = np.where(X > 0, 0.2, 0.002) + 0 * T[:, None] if damage == "sigma" else None
    u, draw = fronts(x=x) + (0.01 if sigma is None else sigma) * noise(), rng.random((60, 110))
    if damage == "random":
        u[draw < 0.3] = np.nan
    if damage == "block":
        u[20:35, 40:60] = np.nan
    if damage == "outliers":
        u += (draw < 0.01) * 10 * noise(5)
    check(BURGERS, observed(u, x=x, sigma=sigma), TRUTH, 0.01)


@pytest.mark.parametrize("level", [0, 0.002, 0.1])
def test_one_wave_leaves_a_direction_open(level):
    assert open_count(fit_weak(KDV, observed(soliton() + level * noise()))[0]) == 1


def test_solver_error_is_not_information():
    bent = soliton() * (1 + 1e-5 * np.sin(3 * T[:, None]) * np.cos(X))
    assert open_count(fit_weak(KDV, observed(bent))[0]) == 1


def test_two_waves_on_their_own_grids_close_it():
    second = experiment(soliton(2.5)[::2, 10:], T[::2], X[10:])
    check(KDV, Observations((experiment(soliton()), second)), [6, 1, 0], 1e-5)


def test_a_cleaner_experiment_does_not_silence_another():
    second = experiment(soliton(2.5) + 1e-6 * noise())
    exact = experiment(soliton() + 1e-8 * np.cos(X) * T[:, None] ** 2 * soliton())
    check(KDV, Observations((exact, second)), [6, 1, 0], 1e-4)


def test_the_probe_measures_a_speed():
    probe = fit_weak(KDV, observed(soliton()))[1]
    assert probe(ed.Library("u_t + c*u_x").form).point == pytest.approx([1.5], rel=1e-8)


def test_pure_noise_determines_nothing():
    assert open_count(fit_weak(BURGERS, observed(noise()))[0]) == 2
    crowded = fit_weak(GENERIC, observed(noise()))[0]
    assert open_count(crowded) > 10
    assert np.abs(crowded.point / crowded.scales).max() < 10
    assert len(screen(GENERIC, observed(noise())).selected) == 16


@pytest.mark.parametrize("level", [0, 0.05])
def test_a_missing_term_is_a_misfit_and_is_named(level):
    library, data = ed.Library("u_t + a*u*u_x"), observed(fronts() + level * noise())
    estimate = fit_weak(library, data)[0]
    assert estimate.misfit > 0.1
    assert estimate.misfit_p < 1e-6
    found = missing_term(library, data, estimate)
    assert (found["term"], found["value"]) == ("u_xx", pytest.approx(-0.5, rel=0.03))


@pytest.mark.parametrize("level", [0, 0.01])
def test_known_terms_that_cancel_are_no_misfit(level):
    data = {"t": T, "x": X, "u": fronts() + level * noise()}
    exact = "u_t + u*u_x = 0.5*u_xx"
    assert ed.identify(data, exact, method="weak").verdict == "identified"
    fit = ed.identify(data, exact + " + a*u_xxx", method="weak")
    assert fit.verdict == "identified"
    assert abs(fit.values["a"]) < 3.5 * fit.coefficients["a"].stderr < 1e-6 + level
    fit = ed.identify(data, exact + " + a*u_xxx + b*u", method="weak", screen=True)
    assert (fit.verdict, fit.selected) == ("identified", [])


@pytest.mark.parametrize("origin", [0, 1000])
def test_a_misfit_is_a_share_of_the_known_terms_before_they_cancel(origin):
    u = np.exp(T[:, None]) * np.sin(X)
    library = ed.Library(f"(x - {origin})*u_t = 1.1*(x - {origin})*u", coords="t,x")
    estimate = fit_weak(library, observed(u, x=X + origin))[0]
    assert estimate.misfit == pytest.approx(0.1 / np.hypot(1, 1.1), rel=0.02)


@pytest.mark.parametrize(("leak", "verdict"), [(0, "identified"), (0.3, "misfit")])
def test_a_constraint_in_a_system(leak, verdict):
    t, x, y = np.ix_(T[::3], X[::3], X[::4])
    u, v = np.exp(-t) * np.sin(x) * np.cos(y), -(1 + leak) * np.exp(-t) * np.cos(x) * np.sin(y)
    axes = tuple(axis.ravel() for axis in (t, x, y))
    data = Observations((Experiment(("t", "x", "y"), {"u": Grid(axes, u), "v": Grid(axes, v)}),))
    fit = ed.identify(data, ed.Library(["u_t = nu*lap(u)", "u_x + v_y"]), method="weak")
    assert fit.verdict == verdict
    assert leak or fit.values["nu"] == pytest.approx(0.5, rel=1e-6)


@pytest.mark.parametrize("blur", [0, 1])
def test_a_smooth_misfit_does_not_drown_in_the_noise(blur):
    clock = T + 0.28 * np.sin(np.pi * T / 2)
    added = ndimage.gaussian_filter(noise(), blur, mode="wrap")
    estimate = fit_weak(BURGERS, observed(fronts(clock) + 0.2 * added))[0]
    assert estimate.misfit_p < 1e-3
    # Both coefficients vary by 44%, and by about half of that where the test functions lie.
    assert 0.1 < estimate.misfit < 0.3
    assert np.all(np.sqrt(estimate.covariance.diagonal()) > 0.03 * np.array(TRUTH))


def test_a_clean_experiment_does_not_turn_the_noise_of_another_into_misfit():
    data = Observations((experiment(fronts() + 0.05 * noise()), experiment(fronts())))
    check(BURGERS, data, TRUTH, 1e-3)


def test_experiments_that_disagree_widen_the_error_bars():
    runs = (
        experiment(np.exp(-d * T[:, None]) * np.sin(X) + 0.002 * noise(n))
        for n, d in enumerate((0.3, 0.35))
    )
    estimate = fit_weak(ed.Library("u_t = D*u_xx"), Observations(tuple(runs)))[0]
    assert 0.0125 < np.sqrt(estimate.covariance[0, 0]) < 0.05


def test_rounding_beside_an_offset_is_not_information():
    u = 300 + np.exp(-0.7 * T[:, None]) * np.sin(2 * X)
    assert open_count(fit_weak(ed.Library("u_t = D*u_xx - h*(u - u0)"), observed(u))[0]) == 1


@pytest.mark.parametrize("frequency", [1.7, 4.4, 9.5])
def test_a_frequency_is_not_taken_for_its_alias(frequency):
    u = np.sin(frequency * T[:, None]) + np.exp(-T[:, None]) * np.sin(X)
    estimate = fit_weak(ed.Library("u_t = D*u_xx + F*cos(w*t)"), observed(u))[0]
    assert np.abs(estimate.point) == pytest.approx([1, frequency, frequency], rel=1e-6)


def test_streaming_gives_the_answer_of_memory(monkeypatch):
    t, x = np.linspace(0, 2, 120), np.linspace(-5, 5, 240)
    data = observed(fronts(t, x) + 0.01 * noise(0, (120, 240)), t, x)
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 5000)
    held = check(BURGERS, data, TRUTH, 0.002)
    monkeypatch.setattr(blocks, "HELD_VALUES", 5000)
    streamed = check(BURGERS, data, TRUTH, 0.002)
    np.testing.assert_allclose(streamed.point, held.point, rtol=1e-5)
    with ThreadPoolExecutor(2) as workers:
        assert np.array_equal(fit_weak(BURGERS, data, executor=workers)[0].point, streamed.point)


def test_obstacles_are_named():
    scattered = Experiment(("t", "x"), {"u": Samples(np.zeros((3, 2)), np.zeros(3))})
    assert "scattered" in blocks.weak_obstacle(BURGERS.form, Observations((scattered,)))
    assert "v is not" in blocks.weak_obstacle(ed.Library("u_t = a*v_x").form, observed(fronts()))
    with pytest.raises(ed.DataError, match="t has 5 points"):
        fit_weak(BURGERS, observed(fronts()[:5], T[:5]))
    assert (
        fit_weak(BURGERS, observed(np.where(noise() > 2, fronts(), np.nan)))[0].status == "failed"
    )


@pytest.mark.parametrize("level", [0, 0.05])
def test_the_screen_finds_the_terms(level):
    found = screen(GENERIC, observed(fronts() + level * noise()))
    assert (found.selected, found.alternatives) == (["c_u_ux", "c_uxx"], [])
    assert min(found.firmness.values()) > 50


@pytest.mark.parametrize("level", [0, 0.005])
def test_the_screen_lists_the_rivals_of_one_wave(level):
    found = screen(GENERIC, observed(soliton() + level * noise()))
    sets = [set(terms) for terms in (found.selected, *found.alternatives)]
    assert {"c_ux"} in sets
    assert {"c_u_ux", "c_uxxx"} in sets


def test_the_screen_weighs_other_optimisers_and_leaves_global_state_alone():
    import pysindy

    before = np.random.get_state()[1].copy()  # noqa: NPY002
    ensemble = pysindy.EnsembleOptimizer(pysindy.STLSQ(), bagging=True, n_models=3, n_subset=100)
    library = generic_library(["u"], ["t", "x"], degree=4)
    found = screen(library, observed(fronts() + 0.01 * noise()), optimizers=[ensemble])
    assert found.selected == ["c_u_ux", "c_uxx"]
    assert np.array_equal(before, np.random.get_state()[1])  # noqa: NPY002
    with pytest.raises(ed.InputError, match="fit"):
        screen(GENERIC, observed(fronts()), optimizers=["STLSQ"])


def test_correlated_noise_in_a_squared_derivative_gives_no_false_confidence():
    exact, library = np.log(cole_hopf(T[:, None], X)[0]), ed.Library("u_t = a*u_xx + b*u_x**2")
    for seed in range(4):
        u = exact + 0.3 * ndimage.gaussian_filter(noise(seed), 1, mode="wrap")
        check(library, observed(u), [0.5, 0.5], 0.2)


def damped_waves(seed, level):
    """u_tt + 0.3*u_t = 1.5*u_xx - 2*u, at random times and places."""
    rng = np.random.default_rng(seed)
    t, x = np.sort(rng.uniform(0, 6, 60)), np.sort(rng.uniform(0, 2 * np.pi, 80))
    rates = {k: np.sqrt(1.5 * k**2 + 2 - 0.15**2) for k in (1, 2, 3)}
    waves = (np.outer(np.cos(rate * t + k), np.cos(k * x + k)) / k for k, rate in rates.items())
    u = np.exp(-0.15 * t)[:, None] * sum(waves)
    return observed(u + level * u.std() * rng.standard_normal(u.shape), t, x)


@pytest.mark.parametrize("seed", range(3))
def test_random_axes_cost_little_precision_and_hide_no_misfit(seed):
    data = damped_waves(seed, 0.02)
    check(ed.Library("u_tt + a*u_t = b*u_xx - c*u"), data, [0.3, 1.5, 2], 0.015)
    undamped = fit_weak(ed.Library("u_tt = b*u_xx - c*u"), damped_waves(seed, 0.1))[0]
    assert undamped.misfit > 0.02
    assert undamped.misfit_p < 1e-3


def test_a_high_derivative_of_a_finely_sampled_field_keeps_its_precision(monkeypatch):
    t, x = np.linspace(0, 1, 60), np.linspace(0, 2 * np.pi, 400)
    u = sum(np.exp(-0.1 * k**4 * t)[:, None] * np.cos(k * (x - t[:, None]) + k) for k in (1, 2))
    library, data = (
        ed.Library("u_t + a*u_x + b*u_xxxx"),
        observed(u + 0.02 * noise(0, u.shape), t, x),
    )
    overlapping = check(library, data, [1, 0.1], 0.01)
    monkeypatch.setattr(patches, "RIPPLE", np.inf)
    assert overlapping.covariance[1, 1] < fit_weak(library, data)[0].covariance[1, 1] / 2


@pytest.mark.parametrize("seed", [2, 4])
def test_among_many_terms_none_wins_by_magnifying_the_noise(seed):
    turn = (0, 2 * np.pi)
    data = ed.simulate(
        "u_t + u*u_x + u*u_y/2 = 0.2*(u_xx + u_yy)",
        "sin(x)*cos(y) + cos(x + 2*y)/2",
        {"t": (0, 1.5), "x": turn, "y": turn},
        {"t": 21, "x": 40, "y": 40},
    )
    data["u"] += 0.1 * data.u.values.std() * noise(seed, data.u.shape)
    found = screen(generic_library(["u"], ["t", "x", "y"]), ed.read(data))
    assert (found.selected, found.alternatives) == (["c_u_ux", "c_u_uy", "c_uxx", "c_uyy"], [])


def test_the_screen_of_a_system():
    data = ed.simulate(
        "u_t = 0.05*u_xx + 1 - 3.5*u + u^2*v; v_t = 0.2*v_xx + 2.5*u - u^2*v",
        {"u": "1 + sin(x)/2 + cos(3*x)/4", "v": "2.5 + cos(2*x)"},
        {"t": (0, 8), "x": (0, 2 * np.pi)},
        {"t": 101, "x": 160},
    )
    found = screen(generic_library(["u", "v"], ["t", "x"]), ed.read(ed.add_noise(data, 0.01, 0)))
    assert found.selected == ["cu_1", "cu_u", "cu_u2_v", "cu_uxx", "cv_u", "cv_u2_v", "cv_vxx"]


def test_bumps_too_wide_for_the_features_are_not_preferred():
    rng = np.random.default_rng(0)
    t, x = (np.sort(rng.uniform(0, end, n)) for end, n in ((10, 150), (60, 400)))
    waves = (np.cos(k * (x - t[:, None]) + 0.1 * k**3 * t[:, None] + k) for k in (0.7, 1.3, 2.3))
    data = observed(sum(waves) + 1e-3 * noise(0, (150, 400)), t, x)
    check(ed.Library("u_t + a*u_x + b*u_xxx"), data, [1, 0.1], 1e-3)
