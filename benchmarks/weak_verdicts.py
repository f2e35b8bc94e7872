"""How often the weak form's verdict is right. Run: python benchmarks/weak_verdicts.py [--seeds N]

One traveling wave must be `degenerate`, a wrong library a `misfit`, and a right one not. The vortex
is time-stepped, so that it holds solver error. Its grid has 17 x 50 x 36 points in a box drawn
close around it, unless --full asks for 101 x 200 x 100. Clean data are the same for every seed.
"""

import argparse

import cases
from tables import heading, row
from weak_cases import noisy, pdefind

import eqdisc as ed
from eqdisc.preparation import prepare

LEVELS = (0, 0.01, 0.1, 0.5)
SMALL = {
    "domain": {"t": (0, 5), "x": (-8, 13), "y": (-7.5, 7.5)},
    "points": {"t": 17, "x": 50, "y": 36},
}


def count(name, library, data, counted, seeds, **options):
    library, clean = prepare(data, library)
    cells = []
    for level in LEVELS:
        runs = range(seeds if level else 1)
        sets = (noisy(clean, level, seed) for seed in runs)
        verdicts = [ed.identify(s, library, method="weak", **options).verdict for s in sets]
        cells.append(f"{verdicts.count(counted)}/{len(runs)}")
    row(name, f"`{counted}`", *cells)


def main(seeds, grid):
    heading("Data, library", "Verdict counted", *(f"{level:.0%} noise" for level in LEVELS))
    library, shifted, _ = cases.one_vortex(**grid)
    vortex = ed.simulate(library.model("ZK"), shifted.u[0].values, **grid)
    count("One vortex, `zk_rlw`", library, vortex, "degenerate", seeds)
    count("One vortex, `zk_rlw`, screened", library, vortex, "degenerate", seeds, screen=True)
    count(
        "pdefind-burgers, its own terms",
        "u_t + a*u*u_x = b*u_xx",
        pdefind("pdefind-burgers"),
        "misfit",
        seeds,
    )
    count(
        "pdefind-kdv, its own terms",
        "u_t + a*u*u_x + b*u_xxx",
        pdefind("pdefind-kdv"),
        "misfit",
        seeds,
    )
    count("pdefind-ks, `burgers`", "burgers", pdefind("pdefind-ks"), "misfit", max(1, seeds // 50))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--full", action="store_true")
    arguments = parser.parse_args()
    main(arguments.seeds, {} if arguments.full else SMALL)
