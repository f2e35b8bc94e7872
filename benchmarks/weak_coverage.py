"""How often the weak form's 95% intervals hold the truth, on converged simulations.

Run: python benchmarks/weak_coverage.py [--seeds N]
"""

import argparse

import numpy as np
from tables import heading, row
from weak_cases import errors, noisy

import eqdisc as ed
from eqdisc.preparation import prepare

TURN = (0, 2 * np.pi)
LINE = {"t": 101, "x": 256}
EQUATIONS = {
    "Burgers": (
        "u_t + a*u*u_x = b*u_xx",
        {"a": 1, "b": 0.1},
        "sin(x) + cos(2*x)/2",
        {"t": (0, 2), "x": TURN},
        LINE,
    ),
    "KdV": (
        "u_t + a*u*u_x + b*u_xxx",
        {"a": 6, "b": 1},
        "sech((x + 8)/1.5)**2 + sech((x - 2)/2.5)**2/3",
        {"t": (0, 5), "x": (-25, 25)},
        LINE,
    ),
    "Kuramoto-Sivashinsky": (
        "u_t + a*u*u_x + b*u_xx + c*u_xxxx",
        {"a": 1, "b": 1, "c": 1},
        "cos(x/8)*(1 + sin(x/8)) + sin(5*x/8)",
        {"t": (0, 30), "x": (0, 16 * np.pi)},
        LINE,
    ),
    "Allen-Cahn": (
        "u_t = a*u_xx + b*u - c*u**3",
        {"a": 0.02, "b": 1, "c": 1},
        "sin(x)/3 + cos(3*x)/2",
        {"t": (0, 3), "x": TURN},
        LINE,
    ),
    "BBM": (
        "u_t + a*u*u_x = b*u_xxt",
        {"a": 1, "b": 1},
        "3*exp(-(x + 8)**2/12)",
        {"t": (0, 12), "x": (-25, 25)},
        LINE,
    ),
    "Kardar-Parisi-Zhang": (
        "u_t = a*u_xx + b*u_x**2",
        {"a": 0.2, "b": 0.5},
        "sin(x) + cos(2*x)/2",
        {"t": (0, 2), "x": TURN},
        LINE,
    ),
    "Burgers, 2-D": (
        "u_t + a*u*u_x + b*u*u_y = c*(u_xx + u_yy)",
        {"a": 1, "b": 0.5, "c": 0.2},
        "sin(x)*cos(y) + cos(x + 2*y)/2",
        {"t": (0, 1.5), "x": TURN, "y": TURN},
        {"t": 41, "x": 64, "y": 64},
    ),
}
NOISES = {
    "1%": (0.01, "white"),
    "10%": (0.1, "white"),
    "50%": (0.5, "white"),
    "10% blurred": (0.1, "blurred"),
    "10% lagging": (0.1, "lagging"),
    "10% multiplicative": (0.1, "multiplicative"),
}


def simulated(text, truth, start, domain, points):
    data = ed.simulate(
        ed.Library(text).subs(truth), start, domain=domain, points=points, tolerance=1e-10
    )
    return prepare(data, text)


def main(seeds):
    heading("Share held", "Clean (worst stderr)", *NOISES)
    held = {name: [] for name in ("clean", *NOISES)}
    misfits = dict.fromkeys(held, 0)
    for name, case in EQUATIONS.items():
        (library, clean), truth = simulated(*case), case[1]
        cells = []
        for column, (level, kind) in {"clean": (0, ""), **NOISES}.items():
            own = []
            for seed in range(seeds if level else 1):
                fit = ed.identify(noisy(clean, level, seed, kind), library, method="weak")
                error, stderr = errors(fit, truth)
                own += list((error <= 1.96 * stderr)[np.isfinite(error)])
                misfits[column] += fit.verdict == "misfit"
            held[column] += own
            share = f"{np.mean(own):.0%}" if own else "degenerate"
            cells.append(share if level else f"{share} ({stderr.max():.0e})")
        row(name, *cells)
    row("All (intervals)", *(f"{np.mean(own):.1%} ({len(own)})" for own in held.values()))
    row("Runs called `misfit`", *misfits.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    main(parser.parse_args().seeds)
