"""What the laboratory examples share: the command line, and a forward solve for the plots."""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp

import eqdisc as ed


def run(name, identify, plot):
    """Fit the data set in the folder `name`, print the result, and save its plot."""
    parser = argparse.ArgumentParser(description=sys.modules[identify.__module__].__doc__)
    parser.add_argument("folder", nargs="?", help=f"the data; by default $EQDISC_DATA/{name}")
    parser.add_argument("--plot", default=f"{name}.png", help="by default %(default)s")
    arguments = parser.parse_args()
    folder = Path(arguments.folder or Path(os.environ.get("EQDISC_DATA", "."), name))
    if not folder.is_dir():
        parser.error(f"There is no folder {folder}. Name the data's folder, or set EQDISC_DATA.")
    try:
        data, fit = identify(folder)
        print(fit)
        if fit.verdict not in ("identified", "misfit"):
            sys.exit("There is no plot, since the fit does not give every coefficient.")
        plot(data, fit.values).savefig(arguments.plot, dpi=120)
    except (ed.EqdiscError, OSError) as error:
        parser.error(str(error))
    print(f"\nThe plot is in {arguments.plot}.")


def march(rate, start, times):
    """The method of lines: u(t) at some times, a row for each, from u' = rate(t, u)."""
    span, limit = (times[0], times[-1]), np.ptp(times) / 200
    return solve_ivp(rate, span, start, "LSODA", times, rtol=1e-6, max_step=limit).y.T
