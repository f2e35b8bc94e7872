"""Figures of the data, a fit of them, and the residual."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from eqdisc.errors import InputError
from eqdisc.inference.fit import Fit
from eqdisc.report.drawing import COLOURS, axes_or_new, evidence, label_axes, pick
from eqdisc.report.typeset import label

PARTS = ("data", "fit", "residual")
MOST_CURVES = 6
"""A coordinate with no more values than this gets a curve for each, and no colour map."""


def plot_field(fit: Fit, part: str = "data", view: int = 0, ax: Axes | None = None) -> Axes:
    """One of an examined fit's views of the data.

    Args:
        fit: From `examine`.
        part: "data"; "fit", the prediction or else the PINN's network; or "residual".
        view: Its place in `fit.evidence["views"]`, which has one or two for each field.
        ax: The axes to draw on; by default those of a new figure.
    """
    record = pick(evidence(fit, "views"), view, "views")
    if part not in parts_of(record, every=True):
        raise InputError(f"This view has {', '.join(parts_of(record, every=True))}, not {part!r}.")
    ax = axes_or_new(ax)
    data = np.array(record["data"], float)
    residual = np.array(record["residual"] or np.nan * data, float)
    values = {"data": data, "fit": data - residual, "residual": residual}[part]
    title = {"fit": record["source"], "residual": f"data − {record['source']}"}.get(part, part)
    places = _places(record)
    if (by := _curves_by(places)) is not None:
        _curves(ax, places, by, data if part == "fit" else None, values)
        along = next(name for name in places if name != by)
        title = f"data (dots) and {title}" if part == "fit" else title
        return label_axes(
            ax, label(along), label(record["field"]) + " (curves offset)" * bool(by), title
        )
    across, up = sorted(places, key=lambda name: name == str(fit.library.time))
    style = _colours(residual if part == "residual" else data, part == "residual")
    shown: Any
    if "axes" in record:
        shown = ax.pcolormesh(places[across], places[up], values, rasterized=True, **style)
    else:
        shown = ax.scatter(places[across], places[up], 12, values, rasterized=True, lw=0, **style)
    shape = np.ptp(places[up]) / (np.ptp(places[across]) or 1)
    if record["at"] and up != str(fit.library.time) and 1 / 3 < shape < 3:
        ax.set_aspect("equal")
    bar = ax.figure.colorbar(shown, cax=ax.inset_axes((1.04, 0, 0.045, 1)))
    bar.ax.tick_params(labelsize=8)
    bar.ax.yaxis.get_offset_text().set(fontsize=8, ha="left")
    bar.ax.ticklabel_format(scilimits=(-3, 4))
    return label_axes(ax, label(across), label(up), title)


def parts_of(record: Mapping[str, Any], every: bool = False) -> tuple[str, ...]:
    """The parts worth a figure each. Curves show the data with their fit."""
    if record["residual"] is None:
        return PARTS[:1]
    return PARTS if every or _curves_by(_places(record)) is None else PARTS[1:]


def _places(record: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Each coordinate at each value of the view."""
    if "points" in record:
        return {name: np.array(x, float) for name, x in record["points"].items()}
    mesh = np.meshgrid(*record["axes"].values(), indexing="ij")
    return dict(zip(record["axes"], mesh, strict=True))


def _curves_by(places: Mapping[str, np.ndarray]) -> str | None:
    """The coordinate that numbers the curves; "" for one curve, and None for a colour map."""
    if len(places) == 1:
        return ""
    counts = {name: len(np.unique(x)) for name, x in places.items()}
    fewest = min(counts, key=lambda name: counts[name])
    return fewest if counts[fewest] <= MOST_CURVES else None


def _curves(
    ax: Axes,
    places: Mapping[str, np.ndarray],
    by: str,
    dots: np.ndarray | None,
    values: np.ndarray,
) -> None:
    """Records one above another."""
    x = next(own for name, own in places.items() if name != by).ravel()
    levels, present = places[by].ravel() if by else 0 * x, values[np.isfinite(values)]
    step = 0.8 * np.ptp(present) if present.size else 1.0
    for number, (level, colour) in enumerate(zip(np.unique(levels), COLOURS, strict=False)):
        own = np.flatnonzero(levels == level)
        own, lift = own[np.argsort(x[own])], number * step
        if dots is not None:
            ax.plot(x[own], dots.ravel()[own] + lift, ".", color="black", ms=1.5)
        curve = values.ravel()[own] + lift
        ax.plot(x[own], curve, color=colour, linewidth=1)
        if by:
            place = x[own[0]], np.nan_to_num(curve[0], nan=lift) + 0.08 * step
            ax.annotate(f"{label(by)} = {level:.4g}", place, c=colour, size=8, parse_math=False)
    ax.margins(y=0.1)


def _colours(values: np.ndarray, about_zero: bool) -> dict[str, Any]:
    """A diverging map for values of both signs. Data and fit share theirs."""
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
    if about_zero or min(-low, high) > 0.3 * max(-low, high):
        most = max(-low, high) or 1
        return {"cmap": "RdBu_r", "norm": Normalize(-most, most)}
    return {"cmap": "viridis", "norm": Normalize(low, high)}
