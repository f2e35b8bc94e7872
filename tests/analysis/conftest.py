import numpy as np
import pytest
import xarray as xr

import eqdisc as ed


@pytest.fixture(scope="session")
def soliton():
    """KdV's exact soliton, with noise."""

    def make(c=2, noise=0.02, seed=0):
        t, x = np.linspace(0, 3, 61), np.linspace(-20, 28, 200)
        u = 1.5 * (c - 1) / np.cosh(np.sqrt(c - 1) / 2 * (x - c * t[:, None])) ** 2
        return ed.add_noise(xr.Dataset({"u": (("t", "x"), u)}, {"t": t, "x": x}), noise, seed)

    return make


@pytest.fixture(scope="session")
def one_wave(soliton):
    return ed.identify(soliton(), "kdv_bbm", method="weak")
