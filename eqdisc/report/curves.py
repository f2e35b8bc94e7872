"""Figures over time or over steps: prediction, conservation, the screen and training."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullFormatter

from eqdisc.errors import InputError
from eqdisc.inference.fit import Fit
from eqdisc.report.drawing import (
    BLUE,
    COLOURS,
    RED,
    as_shares,
    axes_or_new,
    evidence,
    label_axes,
    legend,
    pick,
)
from eqdisc.report.typeset import label


def plot_prediction(fit: Fit, experiment: int = 0, ax: Axes | None = None) -> Axes:
    """The prediction's error against time, beside what noise explains."""
    check = pick(evidence(fit, "prediction")["checks"], experiment, "predictions")
    if not check["runs"]:
        raise InputError(f"No prediction was made: {check['reason']}.")
    ax, times, handles = axes_or_new(ax), check["times"], []
    dots = "o" if len(times) < 15 else ""
    for number, (run, colour) in enumerate(zip(check["runs"], COLOURS, strict=False), 1):
        name = f"equation {number}" if len(check["runs"]) > 1 else "prediction"
        errors = np.array(run["errors"], float)[1:]
        style = dots + ("-" if number == 1 else "--")
        handles += ax.plot(times[1 : len(errors) + 1], errors, style, color=colour, label=name)
    expected = np.array(check["expected"], float)
    highest = max(np.nanmax(np.array(run["errors"], float)) for run in check["runs"])
    handles += ax.plot(times[: len(expected)], expected, ":", color="black", label="from noise")
    highest = max(highest, np.nanmax(expected))
    if highest > 100 * np.nanmedian(errors) > 0:
        ax.set_yscale("log")
    else:
        ax.set_ylim(0, 1.4 * highest or 1)
        as_shares(ax)
    legend(ax, handles)
    return label_axes(ax, label(str(fit.library.time)), "error (share of the spread)")


def plot_conservation(
    fit: Fit, model: str | None = None, experiment: int = 0, ax: Axes | None = None
) -> Axes:
    """How a named model's conserved integrals change in the data; by default the first model's."""
    models = evidence(fit, "conservation")["models"]
    model = next(iter(models)) if model is None else model
    if model not in models:
        raise InputError(f"There is no model {model!r}. Choose from {', '.join(models)}.")
    ax, handles = axes_or_new(ax), []
    laws = [law for law in models[model] if law["experiment"] == experiment and law["times"]]
    for law, colour in zip(laws, COLOURS, strict=False):
        series = np.array(law["integral"], float)
        # The drift is the series' range, as a share of the integral of |density|.
        change = (series - np.median(series[:5])) * law["drift"] / (np.ptp(series) or 1)
        name = f"{law['name']}: {law['verdict']}"
        handles += ax.plot(law["times"], change, color=colour, linewidth=1, label=name)
    low, high = ax.get_ylim()
    most = max(-low, high, 1e-6)
    ax.set_ylim(-1.1 * most, (1.1 + 0.4 * len(handles)) * most)
    ax.ticklabel_format(axis="y", scilimits=(-3, 4))
    legend(ax, handles, loc="upper left")
    return label_axes(ax, label(str(fit.library.time)), "relative change", model)


def plot_screen(fit: Fit, ax: Axes | None = None) -> Axes:
    """The misfit of the best set of terms of each size, with the chosen set marked."""
    path = (fit.stage.screening or {}).get("path")
    if not path:
        raise InputError("This fit was not screened. Use screen=True, or --screen.")
    ax = axes_or_new(ax)
    sizes = [len(step["terms"]) for step in path]
    scores = np.array([step["score"] for step in path], float)
    ax.plot(sizes, scores, "o-", color=BLUE, ms=4)
    chosen = ax.plot(len(fit.selected), 0, "o", color=RED, ms=10, fillstyle="none", label="chosen")
    ax.set_yscale("symlog", linthresh=10)
    ax.locator_params(axis="y", numticks=6)
    ax.set_ylim(bottom=min(np.nanmin(scores), 0) - 8)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(ax, chosen)
    return label_axes(ax, "number of terms", "score, over the chosen set's")


def plot_training(fit: Fit, ax: Axes | None = None) -> Axes:
    """The PINN's error after each optimiser step."""
    history = training_history(fit)
    if not history:
        raise InputError("This fit has no PINN stage that took a step.")
    ax = axes_or_new(ax)
    ax.semilogy(np.arange(len(history)) + 1, np.sqrt(np.array(history, float)), color=BLUE)
    ax.yaxis.set_minor_formatter(NullFormatter())
    return label_axes(ax, "step", "relative error (rms)")


def training_history(fit: Fit) -> Sequence[float]:
    return fit.stages["pinn"].details.get("history", []) if "pinn" in fit.stages else []
