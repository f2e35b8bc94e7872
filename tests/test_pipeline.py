"""`identify` from data to verdict, on exact solutions and by the weak form."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sympy as sp
import xarray as xr

import eqdisc as ed
from eqdisc.preparation import prepare

t, x = np.linspace(0, 1, 31), np.linspace(-2, 4, 48)
T = t[:, None]
HEAT = np.exp(-0.3 * T) * np.sin(x) + np.exp(-1.2 * T) * np.cos(2 * x)
"""Solves u_t = 0.3*u_xx."""
SOURCE = 2.7 * np.sin(3 * x)
FORCED = HEAT + np.sin(3 * x)
"""Solves u_t = 0.3*u_xx + SOURCE."""


def weak(data, library, **options):
    return ed.identify(data, library, method="weak", **options)


def on_grid(**fields):
    return {"t": t, "x": x, **fields}


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("suffix", ["h5", "nc", "npz", "mat", "zarr", "csv", "xlsx"])
def test_each_format_gives_the_same_result(tmp_path, suffix, transposed):
    noisy = HEAT + 0.01 * np.random.default_rng(0).standard_normal(HEAT.shape)
    data = xr.DataArray(noisy, {"t": t, "x": x}, name="u")
    saved, path = data.T if transposed else data, tmp_path / f"heat.{suffix}"
    if suffix == "xlsx":
        saved.to_pandas().to_excel(path)
    else:
        ed.write(saved.to_dataset(), path)
    ours, expected = (weak(d, "u_t = D*u_xx").coefficients["D"] for d in (path, data))
    assert (ours.value, ours.stderr) == pytest.approx((expected.value, expected.stderr), rel=1e-9)
    assert ours.value == pytest.approx(0.3, abs=3 * ours.stderr)


def test_two_solitons_settle_what_each_leaves_open():
    def soliton(c, times, points):
        t, x = np.linspace(0, 3, times), np.linspace(-15, 20, points)
        u = 1.5 * (c - 1) / np.cosh((c - 1) ** 0.5 / 2 * (x - c * t[:, None])) ** 2
        return {"t": t, "x": x, "u": u}

    runs = [soliton(1.5, 41, 128), soliton(2, 33, 160)]
    assert [weak(run, "kdv_bbm").verdict for run in runs] == ["degenerate"] * 2
    fit = weak(runs, "kdv_bbm")
    assert fit.verdict == "identified"
    assert list(fit.values.values()) == pytest.approx([2, 0, 1], abs=1e-5)


@pytest.mark.parametrize(
    ("time", "space", "options"),
    [("tt", "xx", {}), ("Time", "Position (m)", {}), ("s", "x", {"time": "s"})],
)
def test_the_generic_library_takes_the_usual_names(time, space, options):
    data = xr.DataArray(HEAT, {time: t, space: x}, name="usol")
    fit = weak(data, "generic", degree=0, order=1, **options)
    assert list(fit.coefficients) == ["c_1", "c_u", "c_ux"]
    assert fit.library.time.name == options.get("time", "t")


@pytest.mark.parametrize("variable", ["f", "F"])
@pytest.mark.parametrize("source", [SOURCE, SOURCE + 0 * T], ids=["steady", "whole"])
def test_a_measured_source_is_not_taken_for_a_constant(variable, source):
    data = on_grid(u=FORCED, **{variable: source})
    with pytest.raises(ed.DataError, match=f"--field f={variable} "):
        weak(data, "u_t = D*u_xx + f")
    for library in ("u_t = D*u_xx + f", ed.Library("u_t = D*u_xx + f")):
        fit = weak(data, library, fields={"f": variable})
        assert fit.library.given == ("f",)
        assert fit.values == pytest.approx({"D": 0.3}, rel=1e-5)


@pytest.mark.parametrize("suffix", ["nc", "npy"])
def test_a_source_in_its_own_file_is_no_second_experiment(tmp_path, suffix):
    paths = [tmp_path / f"{name}.{suffix}" for name in "uf"]
    for path, values in zip(paths, (FORCED, SOURCE + 0 * T), strict=True):
        field = xr.DataArray(values, {"t": t, "x": x}, name=path.stem)
        ed.write(field.to_dataset(), path) if suffix == "nc" else np.save(path, values)
    with pytest.raises(ed.DataError, match="--field f=f "):
        weak(paths, "u_t = D*u_xx + f", axes={"t": t, "x": x})
    fit = weak(paths, "u_t = D*u_xx + f", axes={"t": t, "x": x}, fields={"f": "f"})
    assert fit.values == pytest.approx({"D": 0.3}, rel=1e-5)


def test_a_coordinate_is_not_taken_for_a_constant():
    with pytest.raises(ed.DataError, match="Write x for it"):
        weak({"t": t, "r": x + 3, "u": HEAT}, "u_t = D*(u_xx + u_x/r)")


def test_namesakes_that_are_no_other_field_do_no_harm():
    table = xr.DataArray(HEAT, {"t": t, "x": x}).to_dataframe("u").reset_index().assign(D=7.0)
    for data in (on_grid(u=HEAT, D=7.0), on_grid(D=HEAT), on_grid(u=HEAT, D=np.arange(5)), table):
        assert weak(data, "u_t = D*u_xx").values == pytest.approx({"D": 0.3}, rel=1e-6)


def test_a_sympy_symbol_is_a_constant_whatever_the_data_hold():
    time, space, D = sp.symbols("t x D")
    u = sp.Function("u")(time, space)
    fit = weak(on_grid(u=HEAT, D=FORCED), u.diff(time) - D * u.diff(space, 2))
    assert fit.values == pytest.approx({"D": 0.3}, rel=1e-6)


@pytest.mark.parametrize(
    ("equations", "fields", "given"),
    [
        ("u_t + a*diff(v*u, x)", {"v": "v"}, ("v",)),
        ("u_xx + u_tt = a*v_x", {}, ("v",)),
        ("u_t = a*v_x; v_t = b*u_x", {}, ()),
        ("u_t = a*v_xx; v = u^3 - b*u_xx", {}, ()),
        ("u_t + a*u*u_x + v_x", {"v": None}, ()),
        ("u_t = a*v_x + w; v_t = b*u_x", {"v": None, "w": "w"}, ("w",)),
    ],
)
def test_a_measured_field_with_no_equation_is_given(equations, fields, given):
    library, _ = prepare(on_grid(u=HEAT, v=FORCED, w=SOURCE), equations, fields=fields)
    assert library.given == given


def test_a_measured_potential_stays_real_beside_a_complex_field():
    ground, first = (x**n * np.exp(-(x**2) / 2 - 1j * (n + 0.5) * T) for n in (0, 1))
    data = on_grid(psi=ground + first, V=x**2 / 2)
    fit = weak(data, "I*u_t + a*u_xx = b*V*u", fields={"V": "V"}, real="a,b")
    assert fit.library.complex_fields == ("u",)
    assert fit.values == pytest.approx({"a": 0.5, "b": 1}, rel=1e-5)
    assert fit.coefficients["a"].imag is None


def test_lap_runs_over_the_axes_of_the_data():
    y = np.linspace(0, 3, 20)
    data = on_grid(y=y, u=(HEAT * np.exp(-0.3 * T))[..., None] * np.cos(y))
    assert weak(data, "u_t = D*lap(u)").values == pytest.approx({"D": 0.3}, rel=1e-5)


def test_each_step_is_announced():
    events = []
    weak(on_grid(u=HEAT), "u_t = D*u_xx", notify=lambda event, _: events.append(event))
    assert events == ["read", "weak"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "sindy"}, "auto, pinn, weak"),
        ({"seed": -1}, "whole number"),
        ({"windows": 2}, "Unknown option 'windows'"),
        ({"method": "weak", "steps": 5}, "option of the PINN"),
        ({"degree": 3}, "generic library only"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(ed.InputError, match=message):
        ed.identify(on_grid(u=HEAT), "u_t = D*u_xx", **options)


def test_the_weak_form_names_the_method_for_scattered_points():
    points = pd.DataFrame(np.random.default_rng(0).random((50, 3)), columns=["t", "x", "u"])
    with pytest.raises(ed.DataError, match="--method pinn"):
        weak(points, "u_t = D*u_xx")


def test_the_generic_library_finds_a_uniform_source():
    fit = weak(on_grid(u=HEAT + 0.8 * T), "generic", screen=True)
    found = {name: value for name, value in fit.values.items() if value}
    assert found == pytest.approx({"c_1": -0.8, "c_uxx": -0.3}, rel=1e-4)


def test_pure_noise_is_not_called_a_steady_state():
    fit = weak(on_grid(u=np.random.default_rng(0).normal(size=HEAT.shape)), "u_t + v*u_x = D*u_xx")
    assert fit.values == {}
    assert "because their terms are lost in the noise" in fit.to_dict()["sentence"]


def test_an_equation_with_an_axis_too_many_is_told_so():
    with pytest.raises(ed.DataError, match="Its axes are t, x, so use an equation without y"):
        weak(on_grid(u=HEAT), "zk_rlw")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("noise", [0.3, 0.6])
def test_a_term_below_its_noise_may_still_imitate_another(noise, seed):
    """One mode about a level of 5 fixes r - 4*D alone, though u_xx is lost in the noise."""
    t, x = np.linspace(0, 2, 60), np.linspace(1.35, 4, 40)
    mode = np.exp(-0.7 * t[:, None]) * np.sin(2 * x)
    u = 5 + mode + noise * mode.std() * np.random.default_rng(seed).normal(size=mode.shape)
    fit = weak({"t": t, "x": x, "u": u}, "u_t = D*u_xx + r*(u - 5)")
    assert (fit.verdict, fit.values) == ("degenerate", {})


def test_the_pinn_starts_without_the_weak_form_and_leaves_the_collector_as_it_was():
    program = """
import gc, sys
import eqdisc as ed
ed.identify
import eqdisc.pinn.inverse
unused = {"eqdisc.inference.weak", "scipy.stats", "scipy.integrate", "scipy.ndimage", "pandas"}
assert not unused & set(sys.modules), unused & set(sys.modules)
assert gc.isenabled()
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
