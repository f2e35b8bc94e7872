"""Large stores stay on disk, and give what NumPy gives."""

import pickle

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import eqdisc as ed
from eqdisc.data import limits, stored
from eqdisc.data.complexes import split_complex
from eqdisc.data.request import Wanted
from eqdisc.data.stored import Stored


@given(st.permutations(range(3)), st.slices(5), st.slices(5), st.permutations(range(5)))
def test_views_agree_with_numpy(order, first, second, shuffled):
    array = np.arange(5 * 6 * 7).reshape(5, 6, 7)
    view = Stored.of(array).transpose(order).take(np.array(shuffled), 1)[first, second, -2]
    expected = array.transpose(order).take(shuffled, 1)[first, second, -2]
    np.testing.assert_array_equal(view, expected)
    np.testing.assert_array_equal(view[np.nonzero(expected)], expected[np.nonzero(expected)])


@pytest.mark.parametrize("suffix", [".h5", ".nc", ".zarr"])
def test_large_fields_are_read_in_parts(tmp_path, monkeypatch, suffix):
    rng = np.random.default_rng(0)
    u = rng.random((40, 30)) + 1j * rng.random((40, 30))
    coordinates = {"x": -np.arange(40.0), "t": rng.permutation(30) / 2}
    data = xr.Dataset({"u": (("x", "t"), u), "V": ("x", rng.random(40))}, coordinates)
    data.u.encoding["chunks"] = (8, 8)
    ed.write(data, tmp_path / f"a{suffix}")

    def fields():
        wanted = Wanted(["u"], ["t", "x"], given=["V"])
        observations = ed.read(tmp_path / f"a{suffix}", wanted=wanted, sigma=0.1)
        again = ed.read(observations, wanted=wanted)
        return split_complex(again, ["u"]).experiments[0].fields

    loaded = fields()
    monkeypatch.setattr(limits, "LOADED_VALUES", 100)
    monkeypatch.setattr(stored, "_TILE_VALUES", 64)
    lazy = pickle.loads(pickle.dumps(fields()))
    box, index = np.array([[2, -30], [9, -4]]), (slice(1, 9), slice(None, None, 3))
    for name, grid in lazy.items():
        part, expected = grid.within(box), loaded[name].within(box)
        assert isinstance(part.values, Stored)
        np.testing.assert_array_equal(part.block(index), expected.block(index))
        drawn, same = (each.sample(50, np.random.default_rng(1)) for each in (part, expected))
        np.testing.assert_array_equal(drawn.values, same.values)
        np.testing.assert_array_equal(drawn.sigma, same.sigma)
