"""An experiment's runs as a Markdown table beside the paper's figures, and the tracks as a plot."""

import math

import pandas as pd
from matplotlib.figure import Figure

import eqdisc as ed

DIGITS = {"lambda0": ".6f", "lambda2 - c*lambda1": ".6f", "paper": "g", "gain": ",.0f"}
DIGITS |= dict.fromkeys(("x", "y", "amplitude", "dx/dt"), "z.2f") | {"point_rmse": ".3f"}
HEADINGS = {
    "case": "Case",
    "paper": "Paper",
    "verdict": "PINN verdict",
    "rmse": "PINN RMSE",
    "gain": "Paper / PINN",
    "weak_verdict": "Weak verdict",
    "weak_rmse": "Weak RMSE",
    "solve_error": "Solution error",
    "estimate": "Its estimate",
    "all_terms": "Weak verdict, all terms",
    "point": "Raw point",
    "point_rmse": "Its RMSE",
    "field_error": "Field error",
    "drift": "Momentum drift",
}


def table(experiment, runs):
    """Over seeds, the PINN's RMSE is pooled and other numbers are means."""
    unfinished = runs.status == "unfinished"
    if unfinished.any():
        runs = runs.assign(verdict=runs.verdict.mask(unfinished, runs.verdict + "*"))
    summary = ed.sweep_summary(runs).rename(columns=lambda name: name.removesuffix("_mean"))
    summary["case"] = [row.label for row in experiment.rows]
    summary["paper"] = [row.paper for row in experiment.rows]
    summary["gain"] = pd.to_numeric(summary.paper, errors="coerce") / summary.get("rmse", math.nan)
    shown = summary.reindex(columns=["case", "paper", *experiment.columns])
    shown = shown.dropna(axis="columns", how="all")
    lines = [[HEADINGS.get(name, name) for name in shown], ["---"] * shown.shape[1]]
    lines += [[_cell(*item) for item in row.items()] for row in shown.to_dict("records")]
    text = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return text + ("\n\n\\* Out of steps while still improving." if unfinished.any() else "")


def _cell(name, value):
    if pd.isna(value):
        return ""
    return value if isinstance(value, str) else format(value, DIGITS.get(name, ".1e"))


def plot_tracks(experiment, runs, path):
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    plane, speed, height = figure.subplots(1, 3)
    for _, run in runs[runs.status != "failed"].iterrows():
        t, x = run["path.t"], pd.Series(run["path.x"])
        plane.plot(x - x[0], run["path.y"], label=experiment.rows[run["case"]].label)
        speed.plot(t, run["path.dx/dt"])
        height.plot(t, run["path.amplitude"])
    plane.set(xlabel="x from the start", ylabel="y")
    speed.set(xlabel="t", ylabel="dx/dt")
    height.set(xlabel="t", ylabel="amplitude")
    figure.legend(loc="outside right center")
    figure.savefig(path, dpi=150)
