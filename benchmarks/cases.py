"""Simulated data with known coefficients: the ZK paper's set-ups, and a few more.

Each function returns a `Case`. The default grid is 101 x 200 x 100 in (t, x, y), over t in [0, 5].
Keywords such as `points={"x": 128, "y": 64}` go to the solver.
"""

from functools import partial
from typing import NamedTuple

import xarray as xr

import eqdisc as ed


class Case(NamedTuple):
    library: ed.Library
    data: xr.Dataset
    truth: dict[str, float]


def _case(library, model, make, start, **options):
    truth = {name: float(value) for name, value in library.models[model].items()}
    return Case(library, make(library.model(model), start, **options), truth)


def two_vortices(model="ZK", **options):
    return _case(ed.load_library("zk_rlw"), model, ed.simulate, "two-vortices", **options)


def gaussian(ell=5, **options):
    start = ed.start("gaussian", ell=ell)
    return _case(ed.load_library("zk_rlw"), "ZK", ed.simulate, start, **options)


def oval(s=1.025, **options):
    return _case(ed.load_library("zk_rlw"), "ZK", ed.simulate, ed.start("oval", s=s), **options)


def one_vortex(model="ZK", c=1, **options):
    """The grid's own solitary wave, translated exactly."""
    return _case(ed.load_library("zk_rlw"), model, ed.traveling_wave, c, **options)


def kdv_soliton(c=2, **options):
    return _case(ed.load_library("kdv_bbm"), "KdV", ed.traveling_wave, c, **options)


def shear(kind=1, eps=0.04, **options):
    """A ZK vortex in a zonal flow. As in the paper, the library knows eps."""
    library = ed.load_library(f"zk_rlw_shear{kind}").fix({"eps": eps})
    return _case(library, "ZK", ed.simulate, "zk-vortex", **options)


def drift_wave(**options):
    start = "exp(-x**2/8 - y**2/4)"
    return _case(ed.load_library("geostrophic"), "drift", ed.simulate, start, **options)


CASES = {
    "two_vortices_zk": two_vortices,
    "two_vortices_rlw": partial(two_vortices, "RLW"),
    "gaussian": gaussian,
    "oval": oval,
    **{
        f"vortex_{model.lower()}_c{c}": partial(one_vortex, model, c)
        for model in ("ZK", "RLW")
        for c in (0.5, 1, 2)
    },
    **{f"kdv_soliton_c{c}": partial(kdv_soliton, c) for c in (1.5, 2)},
    "drift_wave": drift_wave,
    "shear1": shear,
    "shear2": partial(shear, 2),
}
