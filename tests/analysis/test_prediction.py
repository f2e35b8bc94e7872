from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import eqdisc as ed
from eqdisc.analysis.forecasts import choose_solver
from eqdisc.inference.estimate import Estimate
from eqdisc.inference.verdict import judge

HEAT = "u_t = D*u_xx"


def dataset(u, **axes):
    return xr.Dataset({"u": (tuple(axes), u)}, axes)


def fit_of(library, point, stderr):
    """A fit with chosen numbers."""
    library, unit = ed.Library(library), np.eye(len(point))
    estimate = Estimate(np.array(point), unit.sum(0), stderr**2 * unit, unit, 0 * unit, 0, 1)
    return ed.Fit(library, {"weak": judge(library, estimate, None)}, {})


def decaying(x, t=np.linspace(0, 2, 41)):  # noqa: B008
    """Two modes of u_t = 0.3*u_xx."""
    times = t[:, None]
    return dataset(
        np.exp(-0.3 * times) * np.sin(x) + np.exp(-1.2 * times) * np.cos(2 * x), t=t, x=x
    )


@pytest.mark.parametrize("endpoint", [False, True])
def test_the_true_equation_predicts_periodic_data(endpoint):
    uneven = np.linspace(0, 1.4, 30) ** 2
    data = decaying(np.linspace(0, 2 * np.pi, 64, endpoint=endpoint), uneven)
    (check,) = ed.predict(fit_of(HEAT, [0.3], 1e-9), data).checks
    assert (check.method, check.outcome) == ("spectral", "follows")
    assert check.runs[0].error < 1e-6


def test_a_wrong_equation_misses_by_the_exact_amount():
    x = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    data = decaying(x)
    wrong = decaying(x, data.t.values * 2).u.values
    prediction = ed.predict(fit_of(HEAT, [0.6], 1e-3), data)
    exact = np.sqrt(np.mean((wrong - data.u.values)[1:] ** 2)) / data.u.values.std()
    assert prediction.checks[0].runs[0].error == pytest.approx(exact, rel=1e-4)
    assert "departs from the data" in str(prediction)


def test_noise_and_gaps_leave_only_the_noise():
    data = ed.add_noise(decaying(np.linspace(0, 2 * np.pi, 128, endpoint=False)), 0.1)
    data.u.values[np.random.default_rng(0).random(data.u.shape) < 0.05] = np.nan
    (check,) = ed.predict(fit_of(HEAT, [0.3], 1e-3), data).checks
    assert check.outcome == "follows"
    assert (check.runs[0].error, check.noise) == pytest.approx((0.1, 0.1), rel=0.1)


def test_a_second_time_derivative_starts_from_the_first_frames():
    t, x = np.linspace(0, 3, 61), np.linspace(0, 2 * np.pi, 48, endpoint=False)
    data = dataset(np.exp(np.sin(x - 2 * t[:, None])), t=t, x=x)
    assert ed.predict(fit_of("u_tt = s*u_xx", [4], 1e-9), data).checks[0].runs[0].error < 1e-3


def test_a_complex_field_is_predicted_whole():
    t, x = np.linspace(0, 2, 41), np.linspace(-20, 20, 200)
    data = dataset(np.exp(0.5j * t[:, None]) / np.cosh(x), t=t, x=x)
    fit = fit_of("u_t = I*a*u_xx + I*abs(u)^2*u", [0.5, 0], 1e-9)
    (check,) = ed.predict(fit, data).checks
    assert check.runs[0].error < 1e-4
    assert [view["field"] for view in check.views] == ["re(u)", "im(u)"]


def test_a_coefficient_is_zeroed_only_if_the_data_allow_it():
    data = decaying(np.linspace(0, 2 * np.pi, 64, endpoint=False))
    backward = "u_t = 0.3*u_xx + b*u_xxxx"
    prediction = ed.predict(fit_of(backward, [0.01], 0.01), data)
    assert prediction.checks[0].runs[0].error < 1e-6
    assert "b was set to zero" in str(prediction)
    assert ed.predict(fit_of(backward, [-0.001], 0.01), data).checks[0].runs[0].zeroed == []
    assert "ill-posed" in ed.predict(fit_of(backward, [1], 0.01), data).checks[0].reason


def test_two_far_apart_members_predict_one_wave_but_not_another(one_wave, soliton):
    (check,) = ed.predict(one_wave, soliton()).checks
    first, second = (run.values for run in check.runs)
    assert abs(first["lambda2"] - second["lambda2"]) > 1
    for run in check.runs:
        assert run.values["lambda2"] - 2 * run.values["lambda1"] == pytest.approx(1, abs=0.01)
        assert run.error == pytest.approx(0.02, rel=0.15)
    assert ed.predict(one_wave, soliton(3)).checks[0].outcome == "departs"


def test_chaos_does_not_count_against_the_true_equation():
    grid = {"t": (0, 150), "x": (0, 50)}, {"t": 151, "x": 96}
    start = "cos(2*pi*x/50)*(1 + sin(6*pi*x/50 + 1))"
    data = ed.add_noise(
        ed.simulate("u_t + u*u_x + u_xx + u_xxxx", start, *grid, tolerance=1e-5), 0.05
    )
    prediction = ed.predict(fit_of("u_t + u*u_x + a*u_xx + u_xxxx", [1], 1e-3), data)
    assert prediction.checks[0].runs[0].error > 0.3
    assert "about as far as noise allows" in prediction.lines[0]


def test_a_few_records_at_their_own_points_are_predicted():
    rng = np.random.default_rng(0)
    t, x = np.repeat([0, 2, 4.0], 200), rng.uniform(-12, 12, 600)
    table = pd.DataFrame({"t": t, "x": x, "u": 1.5 / np.cosh((x - 2 * t) / 2) ** 2})
    (check,) = ed.predict(fit_of("u_t + u_x + a*u*u_x + u_xxx", [2], 1e-3), table).checks
    assert check.method == "padded"
    assert check.runs[0].error < 0.01


def test_open_edges_go_to_the_pinn():
    (check,) = ed.predict(fit_of(HEAT, [0.3], 1e-6), decaying(np.linspace(0, 2, 40))).checks
    assert (check.method, check.outcome) == ("pinn", "follows")
    assert check.runs[0].error < 0.005


def test_noise_does_not_pass_fixed_ends_for_periodic_ones():
    t, x = np.linspace(0, 0.5, 41), np.linspace(0, np.pi, 150)
    data = ed.add_noise(dataset(np.exp(-0.3 * t[:, None]) * np.sin(x), t=t, x=x), 0.1)
    (experiment,) = ed.read(data)
    assert choose_solver(fit_of(HEAT, [0.3], 1e-3), experiment, {"u": 0.03}).method == "pinn"


def test_it_says_why_there_is_no_prediction():
    t, x = np.random.default_rng(0).random((2, 300))
    scattered = pd.DataFrame({"t": t, "x": x, "u": t * x})
    assert "no first frame" in str(ed.predict(fit_of(HEAT, [1], 0.1), scattered))
    steady = decaying(np.linspace(0, 2, 40)).rename(t="y")
    assert "does not evolve" in str(ed.predict(fit_of("u_xx + k*u_yy", [1], 0.1), steady))


def test_examining_reads_as_the_fit_did_and_refuses_other_data(soliton, tmp_path):
    np.save(tmp_path / "u.npy", soliton().u.values)
    reading = {"axes": {"t": (0, 3), "x": (-20, 28)}, "dims": "t,x", "stride": {"x": 2}}
    fit = ed.identify(tmp_path / "u.npy", "kdv_bbm", method="weak", **reading)
    loaded = ed.Fit.from_dict(fit.to_dict())
    examined = ed.examine(loaded, tmp_path / "u.npy")
    assert "Both follow the data" in str(examined)
    assert np.shape(examined.evidence["views"][0]["data"]) == (61, 100)
    assert ed.examine(examined).evidence == examined.evidence
    with pytest.raises(ed.DataError, match="not the fitted data"):
        ed.examine(loaded, tmp_path / "u.npy", stride=1)
    failed = replace(fit, stages={"weak": judge(fit.library, Estimate.failure(3, "No."), None)})
    with pytest.raises(ed.InputError, match="failed"):
        ed.predict(failed, tmp_path / "u.npy")


@pytest.mark.parametrize("shift", range(0, 16, 2))
def test_a_narrow_peak_on_the_edge_leaves_data_periodic(shift):
    t, x = np.linspace(0, 0.2, 41), np.arange(96.0)
    away, spread = (x - shift + 48) % 96 - 48, 8 + 4 * t[:, None]
    data = ed.add_noise(dataset(np.exp(-(away**2) / spread) / spread**0.5, t=t, x=x), 0.02)
    (experiment,) = ed.read(data)
    noise = {"u": 0.02 * float(data.u.std())}
    assert choose_solver(fit_of(HEAT, [1.0], 1e-3), experiment, noise).method == "spectral"
