"""Heat spreads from a wire into glycerol, whose diffusivity is a = 0.0924 mm²/s.

Data: NSS Lab, ITMO University (Maslyaev, Hvatov and collaborators), from
github.com/ITMO-NSS-team/EPDE at 68bdc87 (projects/cylinder/data/Diffusion).
"""

import numpy as np
import pandas as pd
import xarray as xr
from common import march, run
from matplotlib.figure import Figure

import eqdisc as ed

HEAT = ed.Library("u_t = a*(u_rr + u_r/r)", coords="t,r")
RADII = [0.7, 1.2, 1.7, 2.2, 2.7]
TIMES = np.arange(0.1, 30, 0.2)  # The wire is on for 30 s.


def warming(file):
    """The rise over the run's own starting temperature, in means of 100 readings."""
    table = pd.read_csv(file, sep=r"\s+", skiprows=2, names=["ts", "tc", "Tr", "Tm"])
    rise = table.Tr - table.Tr[table.tc < 0].mean()
    return np.interp(TIMES, table.tc, rise.rolling(100, center=True).mean())


def identify(folder, **options):
    records = [warming(folder / f"06V_{10 * r:02.0f}mm_u.dat") for r in RADII]
    u = xr.DataArray(records, {"r": RADII, "t": TIMES})
    return u, ed.identify(u, HEAT, **options)


def plot(u, values):
    """Each record, and the fitted equation between the innermost and the outermost."""
    r, step = np.linspace(RADII[0], RADII[-1], 41, retstep=True)

    def rate(t, inside):
        inner, outer = (np.interp(t, TIMES, record) for record in u.values[[0, -1]])
        flux = (r[1:] - step / 2) * np.diff(np.r_[inner, inside, outer]) / step
        return values["a"] * np.diff(flux) / step / r[1:-1]

    solved = march(rate, np.zeros(39), TIMES)
    figure = Figure(layout="constrained")
    panel = figure.subplots(subplot_kw={"xlabel": "t (s)", "ylabel": "warming (K)"})
    for radius, record in zip(RADII, u, strict=True):
        panel.plot(TIMES, record, ".", markersize=4, label=f"r = {radius} mm")
    panel.plot(TIMES, solved[:, 9::10], "k", linewidth=1)[0].set_label("fitted equation")
    panel.legend()
    return figure


if __name__ == "__main__":
    run("epde-heated-wire", identify, plot)
