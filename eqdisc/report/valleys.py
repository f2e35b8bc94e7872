"""Figures of profiles: along one quantity, and over a pair."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator

from eqdisc.analysis.valleys import BAND
from eqdisc.errors import InputError
from eqdisc.inference.fit import Fit
from eqdisc.report.drawing import (
    BLUE,
    GREY,
    RED,
    as_shares,
    axes_or_new,
    evidence,
    label_axes,
    legend,
)
from eqdisc.report.typeset import label

if TYPE_CHECKING:
    import xarray as xr

REJECTED = " (rejected)"
_TEXT: dict[str, Any] = {"fontsize": "small", "parse_math": False}
DISTANCE, MISFIT = "standard errors from the fit", "misfit (share of known term)"


def plot_valley(source: Fit | xr.Dataset, ax: Axes | None = None, *, close: bool = False) -> Axes:
    """The misfit over a pair of coefficients, with the 95% region and the named models.

    Args:
        source: An examined fit, for the pair that its data part least well; or a pair's `profile`.
        ax: The axes to draw on; by default those of a new figure.
        close: Show only the surroundings of the 95% region, where that is an ellipse.
    """
    record = next((r for r in _records(source) if len(r["axes"]) == 2), None)
    if record is None:
        raise InputError("A valley needs a pair of coefficients. For one, use plot_profile.")
    ax = axes_or_new(ax)
    (first, x), (second, y) = record["axes"].items()
    region = np.reshape(record.get("region", []), (-1, 2))
    handles: list[Any] = []
    if close := close and "best" in record:
        x, y = (np.array(record["best"]) + np.outer([-1, 1], np.ptp(region, axis=0))).T
    else:
        _shade(ax, x, y, record)
    if region.size:
        outline = ax.fill(*region.T, color=RED, alpha=0.3, linewidth=0, label="95% region")
        handles += outline if close else []
    if "floor" in record:
        handles += ax.plot(*np.array(record["floor"]).T, color=RED, label="fits equally")
    if "best" in record:
        handles += ax.plot(*record["best"], "o", color=RED, ms=4, zorder=4, label="best fit")
    for names, place in _marks(record):
        ax.plot(*place, "D", color="black", fillstyle="none", ms=8)
        text = names.replace(REJECTED, REJECTED.replace(" ", "\n"))
        ax.annotate(text, place, (-7, 8), textcoords="offset points", ha="center", **_TEXT)
    ax.set(xlim=(min(x), max(x)), ylim=(min(y), max(y)))
    legend(ax, handles, loc="upper left")
    return label_axes(ax, _ticked(ax.xaxis, first), _ticked(ax.yaxis, second))


def plot_profile(
    source: Fit | xr.Dataset, along: str | None = None, ax: Axes | None = None
) -> Axes:
    """The best fit that is left along one quantity. The shading is its 95% interval.

    Args:
        source: An examined fit, or the result of `profile`.
        along: For a fit, one of the quantities that it has a profile of; by default the first.
        ax: The axes to draw on; by default those of a new figure.
    """
    known = {next(iter(r["axes"])): r for r in _records(source) if len(r["axes"]) == 1}
    name = next(iter(known), "") if along is None else along
    if name not in known:
        raise InputError(f"There is no profile along {name!r} alone. ed.profile makes one.")
    ax, record = axes_or_new(ax), known[name]
    x, distance = np.array(record["axes"][name]), np.array(record["distance"], float)
    values = np.array(record.get("misfit", distance**2), float)
    ax.plot(x, values, color=BLUE)
    fine, whole = np.linspace(x.min(), x.max(), 400), ax.get_xaxis_transform()
    inside = np.interp(fine, np.sort(x), distance[np.argsort(x)]) <= BAND
    ax.fill_between(fine, 0, 1, where=inside, color=RED, alpha=0.12, linewidth=0, transform=whole)
    if inside.all():
        top = max(2 * np.nanmax(values), 0.01 if "misfit" in record else 3)
        ax.set_ylim(-0.05 * top, top)
    for number, (names, (place,)) in enumerate(_marks(record)):
        ax.axvline(place, color=GREY, linestyle=":")
        side = "left" if place < x.mean() else "right"
        ax.annotate(
            names,
            (place, 0.9 - 0.09 * number),
            (3 if side == "left" else -3, 0),
            whole,
            "offset points",
            ha=side,
            **_TEXT,
        )
    ax.set_xlim(x.min(), x.max())
    ax.locator_params(axis="y", nbins=5)
    if "misfit" in record:
        as_shares(ax)
    return label_axes(ax, _ticked(ax.xaxis, name), MISFIT if "misfit" in record else "Δχ²")


def _marks(record: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """The named models within the profile. Those at one place share a label."""
    places: dict[tuple[float, ...], list[str]] = {}
    for name, place in record["models"].items():
        if all(min(x) <= p <= max(x) for p, x in zip(place, record["axes"].values(), strict=True)):
            title = name + REJECTED * (name in record["rejected"])
            places.setdefault(tuple(place), []).append(title)
    return [(", ".join(names), place) for place, names in places.items()]


def _ticked(axis: Axis, name: str) -> str:
    """Sets an axis's ticks, and gives its label. A narrow range is counted from a round number."""
    low, high = axis.get_view_interval()
    bins = 5 if high - low > 0.01 else 4
    axis.set_major_locator(ticks := MaxNLocator(bins, steps=[1, 2, 5, 10], min_n_ticks=bins - 2))
    origin = 0.0
    if high - low < 1e-3 * abs(high):
        origin = min(ticks.tick_values(low, high), key=lambda tick: abs(2 * tick - low - high))
        origin = round(origin, 2 - int(np.log10(high - low)))

    def text(tick: float, _: Any) -> str:
        shown = (tick - origin) * (abs(tick - origin) > 1e-3 * (high - low))
        return f"{shown:z.{2 if origin else 6}g}".replace("-", "−")

    axis.set_major_formatter(FuncFormatter(text))
    return label(name) + f" {'−' if origin > 0 else '+'} {abs(origin):.14g}" * bool(origin)


def _shade(ax: Axes, x: Any, y: Any, record: Mapping[str, Any]) -> None:
    values = np.array(record.get("misfit", record["distance"]), float).T
    if not np.isfinite(values).any() or min(values.shape) < 2:
        return
    # Steps of 1, 2, 5 show the floor best. Any lower would fall between the profile's points.
    top = np.nanmax(values) or 1
    steps = np.outer(10.0 ** (np.floor(np.log10(top)) - np.arange(3)[::-1]), [1, 2, 5]).ravel()
    levels = [0, *steps[(steps > top / 30) & (steps < top)]]
    colours = colormaps["Blues"](np.linspace(0, 0.55, len(levels)))
    shades = ax.contourf(x, y, values, levels, colors=colours, extend="max")
    percent = FuncFormatter(lambda share, _: f"{100 * share:g}%")
    bar = ax.figure.colorbar(shades, ax=ax, format=percent if "misfit" in record else "%g")
    bar.set_label(MISFIT if "misfit" in record else DISTANCE, fontsize="small")
    bar.ax.tick_params(labelsize=8)


def _records(source: Fit | xr.Dataset) -> list[dict[str, Any]]:
    if isinstance(source, Fit):
        profiles = evidence(source, "profiles")
        return [*profiles["single"], *filter(None, [profiles.get("pair")])]
    axes = {name: source[name].values for name in source["distance"].dims}
    values = {str(name): own.values for name, own in source.data_vars.items()}
    return [{"axes": axes, "models": {}} | values]
