"""The inverse PINN on exact solutions, through the public call."""

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr

import eqdisc as ed

HEAT = "u_t + v*u_x = D*u_xx"


def on_grid(formula, t=(0, 2), x=(-6, 8), shape=(41, 120)):
    times, places = np.linspace(*t, shape[0]), np.linspace(*x, shape[1])
    fields = formula(times[:, None], places)
    fields = fields if isinstance(fields, dict) else {"u": fields}
    variables = {name: (("t", "x"), values) for name, values in fields.items()}
    return xr.Dataset(variables, {"t": times, "x": places})


def puff(t, x, v=0.8, D=0.3):
    return np.exp(-((x - v * t) ** 2) / (4 * D * (t + 1))) / np.sqrt(t + 1)


def soliton(c):
    return lambda t, x: 1.5 * (c - 1) / np.cosh(np.sqrt(c - 1) / 2 * (x - c * t)) ** 2


def scattered(count, noise, seed):
    rng = np.random.default_rng(seed)
    t, x = rng.uniform(0, 2, count), rng.uniform(-4, 6, count)
    return pd.DataFrame({"t": t, "x": x, "u": puff(t, x) + noise * rng.standard_normal(count)})


def pinn(data, library, **options):
    return ed.identify(data, library, method="pinn", **{"precision": 1e-3} | options)


def assert_holds(fit, truth, within):
    """Each value is near the truth, and its error bar holds the truth."""
    assert (fit.status, fit.verdict) == ("converged", "identified"), fit.sentence
    for name, value in truth.items():
        found = fit.coefficients[name]
        assert found.value == pytest.approx(value, rel=within), name
        assert abs(found.value - value) < 4 * found.stderr, name


@pytest.mark.parametrize(("length", "time", "size"), [(1, 1, 1), (1e-6, 3600, 1e5)])
def test_coefficients_in_any_units(length, time, size):
    data = on_grid(puff)
    data = (size * data).assign_coords(t=time * data.t, x=length * data.x)
    assert_holds(pinn(data, HEAT), {"v": 0.8 * length / time, "D": 0.3 * length**2 / time}, 1e-4)


def test_one_soliton_is_degenerate_and_two_speeds_are_not():
    slow, fast = on_grid(soliton(1.5), x=(-12, 15)), on_grid(soliton(2), x=(-9, 13), shape=(31, 90))
    alone = pinn(fast, "kdv_bbm")
    assert alone.verdict == "degenerate"
    assert alone.coefficients["lambda1"].value is alone.coefficients["lambda2"].value is None
    assert alone.coefficients["lambda0"].value == pytest.approx(2, rel=1e-4)
    assert alone.parameters["c"].value == pytest.approx(2, rel=1e-4)
    [combination] = alone.combinations
    assert (combination.text, combination.value) == ("lambda2 - c*lambda1", pytest.approx(1, 1e-4))
    both = pinn([slow, fast], "kdv_bbm")
    assert_holds(both, {"lambda0": 2, "lambda2": 1}, 1e-3)
    assert {n: m.verdict for n, m in both.models.items()} == {
        "KdV": "consistent",
        "BBM": "rejected",
    }


def test_the_linear_correction_makes_a_few_steps_exact():
    assert_holds(pinn(on_grid(puff), HEAT, steps=2), {"v": 0.8, "D": 0.3}, 1e-6)


@pytest.mark.parametrize("noise", [1e-6, 1e-4])
def test_a_correction_that_fits_faint_noise_closes_no_direction(noise):
    fit = pinn(ed.add_noise(on_grid(soliton(2), x=(-9, 13)), noise, seed=0), "kdv_bbm")
    assert fit.verdict == "degenerate"
    assert fit.combinations[0].value == pytest.approx(1, rel=1e-3)


def test_chaos_is_fitted_in_windows_with_no_false_misfit(public_data):
    path = public_data / "pdefind-ks" / "kuramoto_sivishinky.mat"
    fit = pinn(path, "u_t + a*u*u_x + b*u_xx + c*u_xxxx", precision=1e-2)
    assert_holds(fit, {"a": 1, "b": 1, "c": 1}, 1e-3)


@pytest.fixture(scope="module")
def noisy_cube():
    """Burgers in three dimensions, where a network's first points are too few to tell noise."""
    data = ed.simulate(
        "u_t + u*u_x + 0.5*u*u_y = 0.2*(u_xx + u_yy + u_zz)",
        "sin(x + z)*cos(y) + cos(2*z - y)/2",
        {"t": (0, 1.5)} | dict.fromkeys("xyz", (0, 2 * np.pi)),
        {"t": 21} | dict.fromkeys("xyz", 40),
    )
    noise = np.random.default_rng(1).standard_normal(data.u.shape)
    return data.assign(u=data.u + 0.05 * float(data.u.std()) * noise)


def test_an_overfitted_network_is_not_taken_for_noise(noisy_cube):
    fit = pinn(noisy_cube, "u_t + a*u*u_x + b*u*u_y = D*(u_xx + u_yy + u_zz)")
    assert_holds(fit, {"a": 1, "b": 0.5, "D": 0.2}, 0.03)


def test_a_misfit_shows_in_noisy_windows(noisy_cube):
    fit = pinn(noisy_cube, "u_t + a*u*u_x + b*u*u_y = D*(u_xx + u_yy + 0.3*u_zz)")
    assert fit.verdict == "misfit"


def test_training_goes_on_while_the_coefficients_creep_beneath_the_noise():
    zk = ed.load_library("zk_rlw").model("ZK")
    table = ed.simulate(zk, ed.start("gaussian", ell=5)).to_dataframe().reset_index()
    rng = np.random.default_rng(4)
    chance = 0.75 * table.u.abs() / table.u.abs().sum() + 0.25 / len(table)
    rows = table.iloc[rng.choice(len(table), 2500, replace=False, p=chance)]
    rows = rows.assign(u=rows.u + 0.1 * table.u.std() * rng.standard_normal(len(rows)))
    fit = pinn(rows, "zk_rlw", seed=4)
    assert list(fit.values.values()) == pytest.approx([2, 0, 1], abs=0.06)


def test_a_second_opinion_on_an_exact_weak_fit_stops_sooner():
    data = ed.simulate(
        "u_t + u*u_x = 0.05*u_xx", "sin(x) + cos(2*x)", {"x": (0, 2 * np.pi)}, {"x": 512}
    )
    brief = ed.identify(data, "burgers")
    full = ed.identify(data, "burgers", precision=2e-5)
    rough, close = (fit.stages["pinn"].coefficients["nu"] for fit in (brief, full))
    assert (brief.primary, brief.disagreements) == ("weak", [])
    assert rough.value == pytest.approx(0.05, rel=2e-3)
    assert close.stderr < rough.stderr / 3


def test_networks_do_not_widen_past_the_limit_on_memory(monkeypatch):
    def widths():
        fit = pinn(scattered(300, 1e-3, seed=0), "u_t = D*u_xx", depth=2, precision=1e-9)
        return {network["layers"][0] for network in fit.stage.details["networks"]}

    assert max(widths()) > 12
    for module in ("sizes", "trainer"):
        monkeypatch.setattr(f"eqdisc.pinn.{module}.MOST_ENTRIES", 3_000_000)
    assert widths() == {12}


def test_noisy_scattered_points_and_the_same_seed():
    data = scattered(1500, 0.02, seed=0)
    first, again, other = (pinn(data, HEAT, seed=seed) for seed in (3, 3, 4))
    assert_holds(first, {"v": 0.8, "D": 0.3}, 0.05)
    assert first.coefficients == again.coefficients != other.coefficients
    assert first.stage.details["noise"]["u"] == pytest.approx(0.02, rel=0.2)


def test_noise_on_a_large_grid_is_not_taken_for_a_hard_field():
    library = ed.load_library("zk_rlw")
    data = ed.simulate(library.model("ZK"), "two-vortices", points={"t": 41}, tolerance=1e-5)
    fit = pinn(ed.add_noise(data, 0.1, seed=0), library)
    assert len(fit.stage.details["networks"]) == 1
    assert_holds(fit, {"lambda0": 2, "lambda2": 1}, 0.05)


def test_wild_outliers_do_no_harm():
    data = scattered(4000, 0.002, seed=1)
    data.loc[::100, "u"] += np.random.default_rng(2).choice([-5, 5], 40)
    assert_holds(pinn(data, HEAT), {"v": 0.8, "D": 0.3}, 0.005)


def test_known_uncertainties_weigh_the_points():
    data = scattered(3000, 0, seed=1).assign(error=np.resize([1e-3, 0.1], 3000))
    data["u"] += data.error * np.random.default_rng(2).standard_normal(3000)
    assert_holds(pinn(data, HEAT, sigma="error"), {"v": 0.8, "D": 0.3}, 0.003)


def test_a_coefficient_inside_a_function():
    data = on_grid(
        lambda t, x: 4 / 30 * np.arctan(np.sin(0.6 * t) / np.cosh(0.8 * x) / 0.75), t=(0, 6)
    )
    fit = pinn(data, "u_tt - a*u_xx + b*sin(k*u)")
    assert fit.verdict == "identified"
    a, b, k = (fit.coefficients[name].value for name in "abk")
    assert (a, abs(k), b * k) == pytest.approx((1, 30, 1), rel=1e-3)


def test_a_field_that_was_never_measured():
    data = on_grid(lambda t, x: np.exp(-((x - 2 * t) ** 2)) + np.exp(-((x + 2 * t - 3) ** 2)))
    fit = pinn(data, ["u_t + w_x", "w_t + s*u_x"], fields={"w": None})
    assert_holds(fit, {"s": 4}, 1e-3)


@pytest.mark.parametrize(
    "equations", [["u_t + K*w_x", "w_t + s*u_x"], ["u_t + u_x + sin(K*w)", "w_t + s*u_x"]]
)
def test_coefficients_that_a_hidden_fields_size_makes_up_for_are_refused(equations):
    with pytest.raises(ed.InputError, match=r"determine K and s: w is not measured.*--fix K=1"):
        pinn(on_grid(puff), equations, fields={"w": None})


def test_a_complex_field():
    data = on_grid(lambda t, x: np.exp(-(x**2) / (2 + 2j * t)) / np.sqrt(1 + 1j * t))
    found = pinn(data, "u_t = a*u_xx").coefficients["a"]
    assert (found.value, found.imag.value) == pytest.approx((0, 0.5), abs=1e-4)


def test_bounds_hold():
    fit = pinn(on_grid(puff), ed.Library(HEAT, bounds={"D": (0, 0.25)}), steps=18)
    assert fit.coefficients["D"].value == 0.25


def test_a_wrong_family_is_a_misfit():
    assert pinn(on_grid(puff), "u_t + v*u_x", steps=36).verdict == "misfit"


def test_a_misfit_is_not_understated_by_the_network_bending_to_it():
    def parts(t, x):
        waves = [np.exp(-(0.1 + 0.3 * k**2) * t + 1j * k * (x - 0.8 * t)) / k for k in (1, 2)]
        factors = [(1, -(0.1 + 0.3 * k**2) - 0.8j * k, 1j * k, -(k**2)) for k in (1, 2)]
        return np.einsum("kd,kp->dp", factors, waves).real

    t, x = np.random.default_rng(0).uniform([0, 0], [2, 6], (2500, 2)).T
    u, u_t, *terms = parts(t, x)
    least = (np.linalg.lstsq(np.transpose(terms), u_t)[1][0] / (u_t @ u_t)) ** 0.5
    fit = pinn(pd.DataFrame({"t": t, "x": x, "u": u}), HEAT, steps=36)
    assert fit.verdict == "misfit"
    assert fit.stage.misfit.relative == pytest.approx(least, rel=0.3)


def test_of_two_fields_that_a_few_sensors_cannot_tell_apart_the_smoother_is_fitted():
    def modes(t, x):
        return np.exp(0.2 * t) * np.sin(x) + np.exp(-0.7 * t) * np.sin(2 * x)

    data = on_grid(modes, x=(0.3, 3), shape=(200, 4))
    assert_holds(pinn(data, "u_t = D*u_xx + r*u"), {"D": 0.3, "r": 0.5}, 1e-3)


def test_data_with_no_field_in_them_fail():
    fit = pinn(on_grid(lambda t, x: np.random.default_rng(0).normal(size=(41, 120))), HEAT, steps=6)
    assert (fit.status, fit.verdict) == ("failed", None)
    assert fit.coefficients["D"].value is None


def test_too_few_points_are_refused():
    with pytest.raises(ed.DataError, match=r"at least 32 measurements .* u has 7"):
        pinn(scattered(7, 0, seed=0), HEAT)


def test_an_interrupt_keeps_the_best_fit_so_far():
    seen = []

    def monitor(coefficients):
        seen.append(coefficients)
        if len(seen) == 9:
            raise KeyboardInterrupt

    fit = pinn(on_grid(puff), HEAT, monitor=monitor)
    assert fit.status == "unfinished"
    assert fit.coefficients["D"].value == pytest.approx(0.3, rel=1e-3)


@pytest.mark.parametrize("optimizer", ["lbfgs", "adam"])
def test_other_optimisers_and_sizes(optimizer):
    sizes = {"depth": 2, "width": 12, "samples": 400, "collocation": 300, "steps": 18}
    fit = pinn(on_grid(puff), HEAT, optimizer=optimizer, activation="sin", **sizes)
    [network] = fit.stage.details["networks"]
    assert (network["layers"], network["collocation"]) == ([12, 12], 300)
    assert fit.point["v"] == pytest.approx(0.8, rel=0.05)


def test_the_conservation_penalty_counts_the_flux_through_the_boundary():
    # Half of the puff leaves this box, so a penalty on the plain integral would bias the fit.
    fit = pinn(on_grid(puff, x=(-3, 1.5)), HEAT, conserve="mass", ramp="constant")
    assert_holds(fit, {"v": 0.8, "D": 0.3}, 1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "abacus"}, "device 'abacus'"),
        ({"monitor": 3}, "monitor must be a function"),
        ({"width": 0}, "width must be"),
        ({"optimizer": "sgd"}, "optimizer must be"),
        ({"width": 500}, "the limit is 4 GB"),
        ({"conserve": "charm"}, "No law is named"),
        ({"layers": 3}, "Unknown option 'layers'"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ed.InputError, match=message):
        pinn(on_grid(puff), HEAT, **options)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_agrees_with_the_cpu():
    cpu, cuda = (pinn(on_grid(puff), HEAT, device=device) for device in ("cpu", "cuda"))
    assert cuda.values == pytest.approx(cpu.values, rel=1e-5)
