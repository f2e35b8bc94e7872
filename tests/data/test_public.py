"""Files that others wrote, checked against the layouts that their authors describe."""

import numpy as np
import pytest

import eqdisc as ed
from eqdisc.data.request import Wanted

UNIT = {"axes": {"x": "0:1", "t": "0:1"}, "dims": "x,t"}
IMAGES = {"axes": {"x": "0:119", "y": "0:149", "t": "0:24"}, "dims": "x,y,t"}
GAUGES = {"axes": {"x": "3.04,9.44,20.04,26.04,30.44,37.04"}}
WIRE = {
    "fields": {"u": "Tr"},
    "axes": {"t": "tc", "r": "0.7,1.2,1.7,2.2,2.7"},
    "window": {"t": "0:30"},
}

# Files, coordinates, options, then the shape and the last value of each coordinate.
SETS = [
    ("pdefind-burgers/*.mat", "tx", {}, (101, 256), (10, 7.9375)),
    ("pdefind-kdv/*.mat", "tx", {}, (201, 512), (20, 29.883)),
    ("pdefind-ks/*.mat", "tx", {}, (251, 1024), (100, 32 * np.pi)),
    ("pdefind-nls/*.mat", "tx", {}, (501, 512), (np.pi, 4.98)),
    ("pdefind-qho/*.mat", "tx", {}, (401, 512), (10, 7.47)),
    ("pinns-burgers-shock/*.mat", "tx", {}, (100, 256), (0.99, 1)),
    ("pinns-allen-cahn/*.mat", "tx", {}, (201, 512), (1, 0.996)),
    ("pinns-kdv/*.mat", "tx", {}, (201, 512), (1, 0.996)),
    ("pinns-nls/*.mat", "tx", {}, (201, 256), (np.pi / 2, 4.961)),
    ("deephpms-ks/*.mat", "tx", {}, (251, 512), (50, 10)),
    ("kd-chafee-infante/*.npy", "tx", {}, (200, 301), (0.498, 3)),
    ("kd-fisher-nonlinear/*.mat", "tx", {}, (101, 201), (1, 1)),
    ("epde-wave/*.csv", "tx", UNIT, (81, 81), (1, 1)),
    ("epde-kdv-forced/*.csv", "tx", UNIT, (101, 101), (1, 1)),
    ("eqgpt-burgers-2d/*.mat", "txy", {}, (100, 101, 51), (1.98, 1, 1)),
    ("deepxde-reaction/*.npz", "tx", {"fields": {"u": "Ca"}, "dims": "t,x"}, (201, 201), (10, 1)),
    ("pinnacle-burgers-comsol/*.dat", "tx", {}, (11, 101), (1, 1)),
    ("dedalus-taylor-couette/*.h5", "trz", {}, (23, 32, 32), (202, 3.2517, 1.9447)),
    ("iris-netcdf/ostia*", "txy", {}, (54, 432, 18), (356832, 359.17, 4.444)),
    ("iris-netcdf/A1B*", "xyt", {}, (49, 37, 240), (315, 60)),
    ("iris-netcdf/atl*", "xyz", {"fields": {"u": "theta"}}, (8, 6, 40), (355.5, -1.5, 4478)),
    (
        "hammack-segur/Fig2[b-e]*",
        "xt",
        {"axes": {"x": "50,100,150,200", "t": 1}},
        (1275,),
        (200, 236),
    ),
    ("epde-heated-wire/*.dat", "tr", WIRE, (15001, 5), (30, 2.7)),
    ("deepymod-electrophoresis/*.npy", "txy", IMAGES, (25, 120, 150), (24, 119, 149)),
    (
        "deepymod-rc-cable/*V[2-4].csv",
        "tx",
        {"axes": {"x": "2,3,4", "t": 1}},
        (4064, 3),
        (16.256, 4),
    ),
    ("dingemans-flume/*.csv", "tx", GAUGES, (1201, 6), (70, 37.04)),
    ("jin-scratch-assay/*10.csv", "tx", {"fields": {"u": "AvgDens"}}, (5, 38), (48, 1875)),
]


@pytest.mark.parametrize(
    ("pattern", "names", "options", "shape", "ends"), SETS, ids=[s[0] for s in SETS]
)
def test_layout(public_data, pattern, names, options, shape, ends):
    files = sorted(public_data.glob(pattern))
    [experiment] = ed.read(files, wanted=Wanted(["u"], list(names)), **options)
    field = experiment.fields["u"]
    assert field.values.shape == shape
    assert np.iscomplexobj(field.values) == ("nls" in pattern or "qho" in pattern)
    np.testing.assert_allclose(field.box[1, : len(ends)], ends, rtol=1e-3)


def test_two_solvers_of_one_problem_agree(public_data, wave):
    coarse = wave.read(public_data / "pinnacle-burgers-comsol/burgers1d.dat")
    fine = wave.read(public_data / "pinns-burgers-shock/burgers_shock.mat")
    expected = np.interp(coarse.axes[1], fine.axes[1], fine.block()[20])
    np.testing.assert_allclose(coarse.block()[2], expected, atol=0.02)
