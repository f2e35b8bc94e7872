"""How often the weak form's verdict is right. Run: python benchmarks/weak_verdicts.py [--seeds N]

One traveling wave must be `degenerate`, and a wrong library a `misfit`. The vortices are on a grid
of 41 x 128 x 64 points, unless --full asks for 101 x 200 x 100.
"""

import argparse

import cases
from weak_cases import heading, noisy, pdefind, row

import eqdisc as ed
from eqdisc.preparation import prepare

LEVELS = (0, 0.01, 0.1, 0.5)


def count(name, library, data, wanted, seeds, **options):
    library, clean = prepare(data, library)
    cells = []
    for level in LEVELS:
        runs = range(seeds if level else 1)
        sets = (noisy(clean, level, seed) for seed in runs)
        verdicts = [ed.identify(s, library, method="weak", **options).verdict for s in sets]
        cells.append(f"{verdicts.count(wanted)}/{len(runs)}")
    row(name, f"`{wanted}`", *cells)


def main(seeds, points):
    heading("Data", "Verdict", *(f"{level:.0%} noise" for level in LEVELS))
    library, shifted, _ = cases.one_vortex(points=points)
    stepped = ed.simulate(library.model("ZK"), shifted.u[0].values, points=points)
    count("One vortex, shifted", library, shifted, "degenerate", seeds)
    count("One vortex, time-stepped, screened", library, stepped, "degenerate", seeds, screen=True)
    soliton = cases.kdv_soliton().data
    count("One soliton, generic, screened", "generic", soliton, "degenerate", seeds, screen=True)
    count("pdefind-burgers, `burgers`", "burgers", pdefind("pdefind-burgers"), "identified", seeds)
    count("pdefind-ks, `burgers`", "burgers", pdefind("pdefind-ks"), "misfit", max(1, seeds // 20))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--full", action="store_true")
    arguments = parser.parse_args()
    main(arguments.seeds, {} if arguments.full else {"t": 41, "x": 128, "y": 64})
