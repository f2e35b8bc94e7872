"""What the weak form's benchmarks share: public data, kinds of noise, and errors.

The folder of public data sets is named by the environment variable EQDISC_DATA.
"""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage, signal

import eqdisc as ed
from eqdisc.data.observations import Grid
from eqdisc.data.request import Wanted

PDEFIND = {
    "pdefind-burgers": {"c_u_ux": 1, "c_uxx": -0.1},
    "pdefind-kdv": {"c_u_ux": 6, "c_uxxx": 1},
    "pdefind-ks": {"c_u_ux": 1, "c_uxx": 1, "c_uxxxx": 1},
}
"""The true terms of each set, in the generic library's names."""


def public(pattern):
    return sorted(Path(os.environ["EQDISC_DATA"]).glob(pattern))


def pdefind(name):
    return ed.read(public(f"{name}/*.mat"), wanted=Wanted(["u"], ["t", "x"]))


def changed(observations, change):
    """One experiment's observations, with change(grid) in place of each grid."""
    [experiment] = observations
    fields = {name: change(grid) for name, grid in experiment.fields.items()}
    return replace(observations, experiments=(replace(experiment, fields=fields),))


def noisy(observations, level, seed, kind="white"):
    """Add noise whose size is a share of each field's standard deviation, or of its local value."""
    rng = np.random.default_rng(seed)

    def add(grid):
        u = grid.block()
        noise = rng.standard_normal(u.shape)
        if kind == "blurred":
            noise = ndimage.gaussian_filter(noise, 1.0, mode="wrap")
        elif kind == "lagging":
            noise = signal.lfilter([1], [1, -0.5], noise, axis=0)
        size = u if kind == "multiplicative" else u.std() / noise.std()
        return Grid(grid.axes, u + level * size * noise)

    return changed(observations, add) if level else observations


def errors(fit, truth):
    """Each coefficient's error and standard error, relative where its truth is not 0."""
    found = [(fit.coefficients[name], true) for name, true in truth.items()]
    pairs = [
        (np.inf, np.inf)
        if c.value is None
        else np.array([c.value + 1j * (c.imag.value if c.imag else 0) - true, c.stderr])
        / (true or 1)
        for c, true in found
    ]
    return np.abs(pairs).T
