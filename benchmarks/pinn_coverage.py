"""How often the PINN's 95% intervals hold the truth, on 2,500 noisy scattered points.

    python benchmarks/pinn_coverage.py [CASE ...] [--seeds N]

The noise is 10% of std(u). Three quarters of the points are drawn in proportion to |u|.
"""

import argparse
from collections import Counter

import numpy as np
from cases import CASES

import eqdisc as ed

POINTS, NOISE = 2500, 0.1


def measured(data, seed):
    rng = np.random.default_rng(seed)
    table = data.to_dataframe().reset_index()
    chance = 0.75 * table.u.abs() / table.u.abs().sum() + 0.25 / len(table)
    rows = table.iloc[rng.choice(len(table), POINTS, replace=False, p=chance)]
    return rows.assign(u=rows.u + NOISE * table.u.std() * rng.standard_normal(POINTS))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["two_vortices_zk", "gaussian", "oval"])
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    print("| Data | Verdicts | Intervals | Held | Median stderr | Median error |")
    print("|---|---|---|---|---|---|")
    for name in arguments.cases:
        library, data, truth = CASES[name]()
        verdicts, pairs = Counter(), []
        for seed in range(arguments.seeds):
            fit = ed.identify(measured(data, seed), library, method="pinn", seed=seed)
            verdicts[fit.verdict] += 1
            found = ((truth[key], c) for key, c in fit.coefficients.items() if c.value is not None)
            pairs += [(abs(c.value - true), c.stderr) for true, c in found]
        errors, stderrs = np.array(pairs).T
        print(
            f"| {name} | {', '.join(f'{n} {verdict}' for verdict, n in verdicts.items())} "
            f"| {len(pairs)} | {np.mean(errors <= 1.96 * stderrs):.0%} "
            f"| {np.median(stderrs):.3f} | {np.median(errors):.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
