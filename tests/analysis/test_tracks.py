import numpy as np
import pytest
import xarray as xr

import eqdisc as ed

T = np.linspace(0, 10, 21)
PATHS = [(3, 2.03 + 1.1 * T, 0.4 + 0.1 * T), (-1, -5 - 0.3 * T, -4.17 + 0 * T)]


def blobs(noise=0.0):
    """A crest that leaves the box and a trough, on a background."""
    x, y = np.linspace(-10, 10, 100, endpoint=False), np.linspace(-8, 8, 64, endpoint=False)
    u = 7 + noise * np.random.default_rng(0).normal(size=(len(T), len(x), len(y)))
    for height, xs, ys in PATHS:
        dx = (x[:, None] - xs[:, None, None] + 10) % 20 - 10
        u += height * np.exp(-(dx**2 + (y - ys[:, None, None]) ** 2) / 2)
    return xr.Dataset({"u": (("t", "x", "y"), u)}, {"t": T, "x": x, "y": y})


@pytest.mark.parametrize(("noise", "error"), [(0, 1e-4), (0.05, 0.15)])
def test_centres_are_found_between_grid_points_and_across_the_edge(noise, error):
    tracks = ed.vortex_tracks(blobs(noise).transpose("y", "t", "x"), 2)
    for vortex, (height, xs, ys) in enumerate(PATHS):
        track = tracks[tracks.vortex == vortex]
        assert abs(track.x.values - xs).max() < error
        assert abs(track.y.values - ys).max() < error
        assert abs(track.amplitude.values - height).max() < error


def test_a_soliton_has_its_speed_in_any_units():
    data = ed.traveling_wave(ed.load_library("kdv_bbm").model("KdV"), 2)
    tracks = ed.vortex_tracks((1e-9 * data).assign_coords(x=1e3 * data.x))
    assert tracks["dx/dt"].values == pytest.approx(2e3, rel=1e-4)


def test_a_vortex_that_dies_away_has_no_position():
    data = blobs()
    data["u"][5:] = 7.0
    track = ed.vortex_tracks(data)
    assert track.x[:5].notna().all() and track.x[5:].isna().all()


def test_unsuitable_data_are_refused():
    with pytest.raises(ed.DataError, match="holds 2 vortices"):
        ed.vortex_tracks(blobs(), 3)
    with pytest.raises(ed.DataError, match="field="):
        ed.vortex_tracks(blobs().assign(v=lambda d: d.u))
    with pytest.raises(ed.DataError, match="evenly spaced"):
        ed.vortex_tracks(blobs().drop_isel(x=3))
