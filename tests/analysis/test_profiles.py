import numpy as np
import pytest
import xarray as xr

import eqdisc as ed


def test_the_valley_of_one_wave(one_wave, soliton):
    l1, l2 = np.linspace(-1, 0.5, 7), np.linspace(-1, 2, 13)
    pair = ed.profile(one_wave, {"lambda1": l1, "lambda2": l2}, soliton())
    for name in ("misfit", "distance"):
        np.testing.assert_allclose(pair[name].idxmin("lambda2"), 1 + 2 * l1)
    along = ed.profile(one_wave, {"lambda1": l1}, soliton())
    assert along.distance.max() < 1e-3
    assert along.misfit.max() < 0.05 * pair.misfit.max()


def test_a_combination_rises_by_its_error_bar(one_wave):
    (found,) = one_wave.combinations
    profile = ed.profile(one_wave, found.text)
    expected = abs(profile[found.text] - found.value) / found.stderr
    np.testing.assert_allclose(profile.distance, expected, atol=1e-4)
    assert "misfit" not in profile


def test_a_ratio_has_the_propagated_error(soliton):
    fit = ed.identify([soliton(2), soliton(3, seed=1)], "kdv_bbm", method="weak")
    a, b = fit.values["lambda0"], fit.values["lambda2"]
    gradient = np.array([1 / b, 0, -a / b**2])
    stderr = np.sqrt(gradient @ np.array(fit.stage.covariance.matrix) @ gradient)
    profile = ed.profile(fit, {"lambda0/lambda2": a / b + stderr * np.array([-2, 0, 2])})
    np.testing.assert_allclose(profile.distance, [2, 0, 2], atol=0.05)


def test_a_coefficient_inside_a_term_is_followed_beyond_its_tangent():
    t, x = np.linspace(0, 6, 60), np.linspace(-8, 8, 80)
    u = 4 * np.arctan(0.75 * np.sin(0.8 * t[:, None]) / np.cosh(0.6 * x))
    data = xr.Dataset({"u": (("t", "x"), u)}, {"t": t, "x": x})
    library = ed.Library("u_tt - u_xx + sin(k*u)", start={"k": 0.9})
    fit = ed.identify(data, library, method="weak")
    misfit = ed.profile(fit, {"k": [-1, 0, 1]}, data).misfit
    # The residual is -2*sin(u), -sin(u) and nothing. A tangent would give -2*u*cos(u).
    assert misfit[0] / misfit[1] == pytest.approx(2, rel=0.2)
    assert misfit[2] < 1e-6 * misfit[1]


@pytest.mark.parametrize(
    "along", ["nu", "2", "c", ["lambda0"] * 2, [], {"lambda0": [np.nan]}, {"lambda0": 3}]
)
def test_a_bad_request_is_refused(one_wave, along):
    with pytest.raises(ed.InputError):
        ed.profile(one_wave, along)
