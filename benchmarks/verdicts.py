"""How often one noisy wave is named for what it is, and how often its error bars hold."""

import numpy as np
import xarray as xr

import eqdisc as ed

SEEDS = 100
t, x = np.linspace(0, 3, 61)[:, None], np.linspace(-12, 18, 160)
FRONT_SPEED = 0.5 + 5 / 6**0.5
WAVES = {
    "KdV soliton": (
        ed.load_library("kdv_bbm"),
        1.5 / np.cosh((x - 2 * t) / 2) ** 2,
        "KdV",
        {"lambda0": 2, "lambda2 - c*lambda1": 1},
    ),
    "Fisher front": (
        ed.Library(
            "u_t + v*u_x = D*u_xx + r*u*(1 - u)", models={"true": {"v": 0.5, "D": 1, "r": 1}}
        ),
        (1 + np.exp((x - FRONT_SPEED * t) / 6**0.5)) ** -2,
        "true",
        dict.fromkeys(["D/(v - c)", "r/(v - c)"], 1 / (0.5 - FRONT_SPEED)),
    ),
}


def row(name, noise):
    library, u, model, truth = WAVES[name]
    named, held, rejected = 0, [], 0
    for seed in range(SEEDS):
        noisy = u + noise * u.std() * np.random.default_rng(seed).normal(size=u.shape)
        data = xr.Dataset({"u": (("t", "x"), noisy)}, {"t": t[:, 0], "x": x})
        fit = ed.identify(data, library, method="weak")
        found = fit.stage.determined
        rejected += fit.models[model].verdict == "rejected"
        if found.keys() == truth.keys():
            named += 1
            held += [abs(v - truth[key]) <= 1.96 * stderr for key, (v, stderr) in found.items()]
    return f"| {name} | {noise:.0%} | {named} | {np.mean(held):.0%} | {rejected} |"


if __name__ == "__main__":
    print(f"| Data | Noise | Named, of {SEEDS} | 95% intervals that hold | True model rejected |")
    print("|---|---|---|---|---|")
    for name in WAVES:
        for noise in (0.01, 0.1):
            print(row(name, noise), flush=True)
