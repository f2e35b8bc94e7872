"""Which variable is what, and when the reader must stop and ask."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import eqdisc as ed
from eqdisc.data.complexes import split_complex
from eqdisc.data.observations import Samples
from eqdisc.data.request import Wanted


def test_options_then_names_then_a_single_leftover(wave):
    t, x, u = wave.t, wave.x, wave.u
    wave.check({"Time": t[None], "X": x[:, None], "usol": u.T, "nu": 0.1})
    wave.check({"tt": t, "s": x, "U": u, "v": -u})
    wave.check(
        {"t": -t, "clock": t, "x": x, "u": -u, "w": u}, fields={"u": "w"}, axes={"t": "clock"}
    )
    wave.check({"t": t, "x": x, "T": u})
    wave.check({"t": t, "x": x, "y": u, "U": 2.0})
    wave.check({"a": t, "b": x, "u": u.T}, dims="x,t")
    wave.check(wave.arrays(u=np.stack([-u, u], axis=-1)), fields={"u": "u[:,:,1]"})
    wave.check(dict(zip("TXU", [*np.meshgrid(t, x), u.T], strict=True)))
    wave.check({"a/t": -t, "a/x": x, "a/u": -u, "b/t": t, "b/x": x, "b/u": u}, fields={"u": "b/u"})


@pytest.mark.parametrize("name", ["T", "T (K)"])
def test_a_temperature_is_not_taken_for_time(wave, name):
    table = pd.DataFrame(wave.rows(), columns=["time", "x", name])
    wave.check(table)
    wave.check(ed.read(table))


def test_a_square_array_needs_dims(wave):
    square = wave.arrays(x=wave.x[:6], u=wave.u[:, :6].T)
    with pytest.raises(ed.DataError, match="--dims t,x, --dims x,t"):
        wave.read(square)
    np.testing.assert_array_equal(wave.read(square, dims="x,t").block(), wave.u[:, :6])


def refusals(wave):
    t, x, u = wave.t, wave.x, wave.u
    cube = u[..., None] * [1, 2, 3]
    rows = pd.DataFrame(wave.rows(), columns=list("txu"))
    return [
        ({"t": t, "x": x, "a": u, "b": -u}, {}, "--field u=a, --field u=b"),
        ({"t": t, "p": x, "q": 2 * x, "u": u}, {}, "--axis x=p, --axis x=q"),
        (wave.arrays(y=2 * x), {}, "--axis y=none"),
        (wave.arrays(), {"fields": {"u": "usol"}}, r"no variable 'usol'. It holds u \(6, 9\)"),
        (wave.arrays(), {"fields": {"w": "u"}}, "the equation's fields are u"),
        (wave.arrays(), {"dims": "x,t"}, "does not suit"),
        ({"x": x, "u": u}, {}, "No variable gives the axis t"),
        ({"x": x, "z": t, "u": u}, {}, "No variable gives the axis t"),
        (wave.arrays(x=x[1:]), {}, "does not fit"),
        (wave.arrays(u=cube, w=np.arange(3)), {}, r"axis \(w\) that the equation does not use"),
        (wave.arrays(u=u * np.nan), {}, "missing"),
        (wave.arrays(c=3), {"fields": {"u": "c"}}, "single number"),
        (wave.arrays(u=u * 0 + 3), {}, "constant"),
        (wave.arrays(t=t[:1], u=u[:1]), {}, "single value of t"),
        (rows[:9], {}, "single value of t"),
        (wave.arrays(), {"window": {"t": (0, 0.1)}}, "single value of t"),
        (wave.arrays(), {"window": {"t": (7, 8)}}, "holds no data"),
        (wave.arrays(x=np.abs(x)), {}, "Duplicate coordinates: x = 0.25"),
        (pd.concat([rows, rows[:1]]), {}, "Duplicate coordinates: t = 0, x = -1"),
        (wave.arrays(x=np.where(x > 0.8, np.nan, x)), {}, "coordinate x is missing"),
        (rows, {"axes": {"x": "0:1"}}, "too few axes"),
        (wave.arrays(), {"sigma": 0}, "above 0"),
        (wave.arrays(mask=u > 0), {}, "--missing mask"),
    ]


def test_refusals_name_the_cause(wave):
    for source, options, cause in refusals(wave):
        with pytest.raises(ed.DataError, match=cause):
            wave.read(source, **options)


def test_an_unused_column_of_coordinates_is_an_error():
    points = pd.DataFrame(np.random.default_rng(0).random((50, 4)), columns=list("txyu"))
    wanted = Wanted(["u"], ["t", "x"])
    for source in (points, ed.read(points)):
        with pytest.raises(ed.DataError, match="vary along y"):
            ed.read(source, wanted=wanted)
    [flat] = ed.read(points, wanted=wanted, axes={"y": None})
    [full] = ed.read(points, wanted=Wanted(["u"], ["x", "t"], "t", ["z", "y"]))
    assert (flat.coordinates, full.coordinates) == (("t", "x"), ("x", "t", "y"))


def test_descending_and_unsorted_axes(wave):
    order = np.random.default_rng(0).permutation(9)
    wave.check({"t": wave.t[::-1], "x": wave.x[order], "u": wave.u[::-1, order]})


@pytest.mark.parametrize(
    "rounded",
    [np.float32, lambda x: x.round(4), lambda x: np.array([float(f"{v:g}") for v in x])],
)
def test_rounded_axes_become_even_again(wave, rounded):
    x = np.linspace(0, 32 * np.pi, 500)
    axis = wave.read(wave.arrays(x=rounded(x), u=np.sin(x + wave.t[:, None]))).axes[1]
    assert np.ptp(np.diff(axis)) < 1e-12
    assert np.abs(axis - x).max() <= np.abs(rounded(x) - x).max()


def test_slightly_uneven_axes_stay_as_they_are(wave):
    x = wave.x + 1e-5 * np.random.default_rng(0).random(9)
    np.testing.assert_array_equal(wave.read(wave.arrays(x=x)).axes[1], x)


def test_points_make_a_grid_only_if_they_fill_one(wave):
    table = pd.DataFrame(wave.rows(), columns=list("txu"))
    table.loc[::2, "x"] += 1e-15
    holes = wave.read(table.drop([3, 20])).block()
    assert np.flatnonzero(np.isnan(holes)).tolist() == [3, 20]
    few = wave.read(table.iloc[[0, 0, 10, 20, 30, 40, 53]])
    assert isinstance(few, Samples)
    assert few.size == 6
    np.testing.assert_allclose(few.values, np.sin(few.points @ [-2, 1]), atol=1e-14)


def test_sensors_with_two_coordinates(wave):
    places = {"x": ("station", wave.x), "y": ("station", wave.x**2), "time": wave.t}
    data = xr.Dataset({"u": (("time", "station"), wave.u)}, places)
    samples = ed.read(data, wanted=wave.wanted).experiments[0].fields["u"]
    np.testing.assert_allclose(samples.points[:, 2], samples.points[:, 1] ** 2)
    np.testing.assert_allclose(samples.values, np.sin(samples.points @ [-2, 1, 0]), atol=1e-14)


def test_a_source_for_each_sensor_or_snapshot(wave):
    gauges = [pd.DataFrame({"time": wave.t, "level": u}) for u in wave.u.T]
    wave.check(gauges[::-1], axes={"x": wave.x[::-1]})
    wave.check([{"x": wave.x, "u": u} for u in wave.u], axes={"t": list(wave.t)})
    assert len(ed.read([wave.u] * 6, axes={"t": wave.t, "x": wave.x}, wanted=wave.wanted)) == 6


def test_marks_of_missing_values(wave):
    lost = wave.u > 0.5
    for changes, missing in [
        ({"u": np.where(lost, -999, wave.u)}, -999),
        ({"mask": lost.T}, "mask"),
        ({"ok": ~lost}, "~ok"),
        ({"u": np.ma.array(wave.u, mask=lost)}, None),
        ({"u": np.where(lost, np.inf, wave.u)}, None),
    ]:
        grid = wave.read(wave.arrays(**changes), missing=missing)
        np.testing.assert_array_equal(grid.block(), np.where(lost, np.nan, wave.u))


def test_sigma_follows_the_values_through_window_and_stride(wave):
    data = wave.arrays(err=(2 + wave.u).T)
    options = {"window": {"t": "0.25:"}, "stride": {"x": 2}}
    for grid in (
        wave.read(data, sigma="err", **options),
        wave.read(ed.read(data, sigma="err"), **options),
    ):
        np.testing.assert_array_equal(grid.block(), wave.u[1:, ::2])
        np.testing.assert_array_equal(grid.sigma, 2 + wave.u[1:, ::2])
    assert (wave.read(data, sigma={"u": 0.1}).sigma == np.full((6, 9), 0.1)).all()


def test_given_fields_are_repeated_along_the_axes_that_they_lack(wave):
    wanted = Wanted(["u"], ["t", "x"], given=["V"])
    data = {"t": wave.t, "x": wave.x, "usol": wave.u.T, "V": wave.x**2}
    for source in (data, ed.read(data)):
        [experiment] = ed.read(source, wanted=wanted)
        np.testing.assert_array_equal(experiment.fields["V"].block(), [wave.x**2] * 6)
    square = {"t": wave.t, "x": wave.x[:6], "u": wave.u[:, :6], "V": wave.t}
    with pytest.raises(ed.DataError, match=r"'V\(t\)', 'V\(x\)'"):
        ed.read(square, wanted=wanted, dims="t,x")
    [experiment] = ed.read(square, wanted=wanted, dims="t,x", fields={"V": "V(t)"})
    np.testing.assert_array_equal(experiment.fields["V"].block().T, [wave.t] * 6)


def test_a_field_may_be_absent_only_if_the_user_says_so(wave):
    wanted = Wanted(["u", "v"], ["t", "x"])
    with pytest.raises(ed.DataError, match="--hidden v"):
        ed.read(wave.arrays(), wanted=wanted)
    [experiment] = ed.read(ed.read(wave.arrays(), fields={"v": None}), wanted=wanted)
    assert (list(experiment.fields), experiment.hidden) == (["u"], ("v",))


def test_complex_fields(wave):
    assert wave.read(wave.arrays(u=wave.u + 1e-9j)).values.dtype == float
    psi = np.where(wave.u > 0.9, np.nan, np.exp(1j * wave.u))
    [parts] = split_complex(ed.read(wave.arrays(u=psi, v=wave.u)), ["u", "v"])
    expected = np.where(wave.u > 0.9, np.nan, np.sin(wave.u))
    np.testing.assert_allclose(parts.fields["im(u)"].block(), expected)
    np.testing.assert_array_equal(parts.fields["re(v)"].block(), wave.u)
    assert not parts.fields["im(v)"].block().any()


def test_description(wave):
    data = {"tt": wave.t, "x": wave.x**3, "usol": np.where(wave.x > 0.9, np.nan, wave.u).T}
    observations = ed.read(ed.read(data), wanted=wave.wanted)
    assert str(observations).splitlines()[1:] == [
        "  field u from usol: 6 x 9 grid in (t, x), 11.1% missing",
        "  axis  t from tt: 0 to 1.25, 6 values",
        "  axis  x: -1 to 1, 9 values, uneven",
    ]
    record = json.loads(json.dumps(observations.to_dict()))
    assert record["experiments"][0]["fields"]["u"]["shape"] == [6, 9]


def test_swapped_names_survive_a_second_reading(wave):
    data = {"x": wave.t, "t": wave.x, "v": wave.u, "u": -wave.u}
    wave.check(ed.read(data, fields={"u": "v", "v": "u"}, axes={"t": "x", "x": "t"}))
