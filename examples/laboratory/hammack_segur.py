"""Water waves in a tank obey the KdV equation, with a = 1 and b = 1/6 in theory.

Data: Hammack and Segur, J. Fluid Mech. 84 (1978), figure 2, from
github.com/WaterWavesModels/WaterWaves1D.jl (examples/notebooks/Hammack-Segur).
"""

import numpy as np
from common import run
from matplotlib.figure import Figure

import eqdisc as ed

# The wave evolves with the distance X along the tank. tau is time in the frame of the long waves.
KDV = ed.Library("f_X = a*f*f_tau + b*f_tautautau", coords="X,tau", time="X")
GAUGES = {"b": 50, "c": 100, "d": 150, "e": 200}
LEADING_WAVES = 45  # Later ones are too short for a long-wave equation.


def identify(folder, **options):
    files = [folder / f"Fig2{gauge}Fixed.out" for gauge in GAUGES]
    axes = {"X": list(GAUGES.values()), "tau": 1}
    fit = ed.identify(files, KDV, axes=axes, window={"tau": (None, LEADING_WAVES)}, **options)
    return [np.loadtxt(file).T for file in files], fit


def plot(records, values):
    """Each gauge, and what the fitted equation makes of the first one's record."""
    tau = np.linspace(-100, 400, 1024, endpoint=False)
    start = np.interp(tau, *records[0], left=0, right=0)
    smooth = np.fft.irfft(np.fft.rfft(start) * np.exp(-((np.arange(513) / 200) ** 8)))
    domain, points = {"X": (50, 200), "tau": (-100, 400)}, {"X": 4, "tau": 1024}
    solved = ed.simulate(KDV.subs(values), smooth, domain=domain, points=points, tolerance=1e-5)
    figure = Figure(figsize=(7, 7), layout="constrained")
    panels = figure.subplots(4, sharex=True, sharey=True)
    for panel, record, X in zip(panels, records, GAUGES.values(), strict=True):
        panel.plot(*record, "k.", markersize=4, label="measured")
        panel.plot(tau, solved["f"].sel(X=X), label="fitted equation, from X = 50")
        panel.axvspan(LEADING_WAVES, 80, color="0.92", label="not fitted")
        panel.set(ylabel=f"f at X = {X}", xlim=(-12, 80))
    panels[-1].set(xlabel="τ")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


if __name__ == "__main__":
    run("hammack-segur", identify, plot)
