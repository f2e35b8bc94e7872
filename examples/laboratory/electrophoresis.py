"""A spot of dye drifts and diffuses through a gel. Lengths are in pixels, and times in frames.

Data: Both, Choudhury, Sens and Kusters, J. Comput. Phys. (2021), from
github.com/PhIMaL/DeePyMoD at 5fad44f (paper/Advection_diffusion/Old/Paper).
"""

import numpy as np
import xarray as xr
from common import run
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter

import eqdisc as ed

DRIFT = ed.Library("u_t + vx*u_x + vy*u_y = Dx*u_xx + Dy*u_yy")
ENTERED = 14  # From this frame on, nearly all of the spot is in the picture.


def identify(folder, method="weak", **options):
    images = np.load(folder / "data_paper.npy")
    u = xr.DataArray(images, dict(zip("xyt", map(np.arange, images.shape), strict=True)))
    u = u.coarsen(x=3, y=3).mean()  # Less noise in the plot, and a smaller forward solve.
    return u, ed.identify(u, DRIFT, method=method, **options)


def plot(u, values):
    """Some frames, with the contours that the fitted equation predicts from an earlier one."""
    start = u.sel(t=ENTERED).pad(x=20, y=20, mode="linear_ramp", end_values=float(u.median()))
    x, y = (u[axis].item(0) + 3.0 * (np.arange(start.sizes[axis]) - 20) for axis in "xy")
    domain = {"t": (ENTERED, 24), "x": (x[0], x[-1] + 3), "y": (y[0], y[-1] + 3)}
    smooth = gaussian_filter(start.values, 1.3, mode="wrap")
    points = {"t": 3, "x": len(x), "y": len(y)}
    solved = ed.simulate(DRIFT.subs(values), smooth, domain=domain, points=points)["u"]
    figure = Figure(figsize=(10, 5), layout="constrained")
    figure.suptitle(f"Measured (black), and predicted from frame {ENTERED} (red)")
    for panel, t in zip(figure.subplots(1, 3, sharey=True), solved.t.values, strict=True):
        measured = u.sel(t=round(t))
        for frame, colour in ((measured, "black"), (solved.sel(t=t), "red")):
            panel.contour(frame.x, frame.y, frame.T, [20, 40, 60, 80], colors=colour, linewidths=1)
        panel.set(title=f"frame {t:g}", xlabel="x", xlim=(0, 119), ylim=(0, 149), aspect=1)
    figure.axes[0].set(ylabel="y")
    return figure


if __name__ == "__main__":
    run("deepymod-electrophoresis", identify, plot)
