"""A pulse diffuses and leaks along a ladder of resistors and capacitors.

Data: Both, Tod and Kusters, arXiv:2105.00400, from github.com/PhIMaL/DeePyMoD at 5fad44f
(paper/Cable_equation/data/data_15_10), with the files data_V2.csv to data_V13.csv in one folder.
"""

import numpy as np
from common import march, run
from matplotlib.figure import Figure

import eqdisc as ed

CABLE = "V_t = D*V_xx - k*V"
NODES = list(range(2, 14))


def identify(folder, method="weak", **options):
    files = [folder / f"data_V{node}.csv" for node in NODES]
    data = ed.read(files, fields={"V": 2}, axes={"t": 1, "x": NODES})
    return data.experiments[0].fields["V"], ed.identify(data, CABLE, method=method, **options)


def plot(grid, values):
    """Some nodes' records, and the fitted equation between the two end nodes."""
    times, volts = grid.axes[0], grid.block()

    def rate(t, inside):
        first, last = (np.interp(t, times, volts[:, end]) for end in (0, -1))
        return values["D"] * np.diff(np.r_[first, inside, last], 2) - values["k"] * inside

    solved = march(rate, volts[:100, 1:-1].mean(axis=0), times)
    figure = Figure(layout="constrained")
    panel = figure.subplots(subplot_kw={"xlabel": "t (the oscilloscope's unit)", "ylabel": "V"})
    for node in (2, 4, 6, 8, 10, 13):
        panel.plot(times, volts[:, node - 2], linewidth=0.5, label=f"node {node}")
    panel.plot(times, solved[:, 1:8:2], "k", linewidth=1)[0].set_label("fitted equation")
    figure.legend(loc="outside right center")
    return figure


if __name__ == "__main__":
    run("deepymod-rc-cable", identify, plot)
