"""Cells move and divide to close a scratch, roughly as the Fisher-KPP equation says.

Data: Jin, Shah, Penington, McCue, Chopin and Simpson, J. Theor. Biol. 390 (2016), from
github.com/DanielVandH/EquationLearning.jl (VandenHeuvel2022_PaperCode/data).
"""

import numpy as np
from common import march, run
from matplotlib.figure import Figure

import eqdisc as ed

FISHER = "u_t = D*u_xx + r*u*(1 - u/K)"
CAPACITY = 1.7e-3  # Cells per µm².


def identify(folder, seeded=20, **options):
    """`seeded` is the thousands of cells that the well started with: 10, 12, ... or 20."""
    data = ed.read(folder / f"CellDensity_{seeded}.csv", fields={"u": "AvgDens"})
    # A network of the usual width has more weights than there are measurements, which are 190.
    fit = ed.identify(data, FISHER, fix={"K": CAPACITY}, width=6, **options)
    return data.experiments[0].fields["u"], fit


def plot(grid, values):
    """Each profile, and what the fitted equation makes of the first, with no flux at the ends."""
    (times, x), density = grid.axes, grid.block() / CAPACITY

    def rate(t, u):
        u_xx = np.diff(np.pad(u, 1, "edge"), 2) / (x[1] - x[0]) ** 2
        return values["D"] * u_xx + values["r"] * u * (1 - u)

    figure = Figure(layout="constrained")
    labels = {"xlabel": "x (µm)", "ylabel": "u / K", "title": "Measured (dots) and fitted (lines)"}
    panel = figure.subplots(subplot_kw=labels)
    for t, measured, solved in zip(times, density, march(rate, density[0], times), strict=True):
        [dots] = panel.plot(x, measured, ".", label=f"{t:g} h")
        panel.plot(x, solved, color=dots.get_color())
    figure.legend(loc="outside right center")
    return figure


if __name__ == "__main__":
    run("jin-scratch-assay", identify, plot)
