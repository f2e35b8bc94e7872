"""What the figures share. None of them touches pyplot or its settings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from eqdisc.errors import InputError
from eqdisc.inference.fit import Fit

SIZE = (3.7, 2.9)
BLUE, RED, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#6b7280"
COLOURS = (BLUE, RED, GREEN, "#cc79a7", "#e69f00", "#56b4e9")
"""Okabe and Ito's, which colour-blind readers can tell apart."""


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is None:
        ax = Figure(SIZE, layout="constrained").add_subplot()
        ax.tick_params(labelsize=9)
        # Labels of five digits and more would run into each other.
        ax.ticklabel_format(axis="x", scilimits=(-3, 4))
    return ax


def label_axes(ax: Axes, x: str, y: str, title: str = "") -> Axes:
    """Users' names are shown as they are, though they hold a dollar sign."""
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    ax.set_title(title, parse_math=False, fontsize="medium")
    return ax


def as_shares(ax: Axes) -> None:
    """Percentages on the vertical axis, unless they would need an exponent."""
    if ax.get_ylim()[1] > 1e-4:
        ax.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:z.5g}%"))


def legend(ax: Axes, handles: Sequence[Any], **options: Any) -> None:
    if handles:
        labels = [handle.get_label() for handle in handles]
        box = ax.legend(handles, labels, fontsize="small", edgecolor="none", **options)
        for text in box.get_texts():
            text.set_parse_math(False)


def evidence(fit: Fit, name: str) -> Any:
    if not fit.evidence.get(name):
        raise InputError(
            f"This fit holds no {name} to draw. Where they apply, ed.examine(fit, data) adds a "
            "prediction, profiles and views."
        )
    return fit.evidence[name]


def pick(items: Sequence[Any], index: int, what: str) -> Any:
    if not -len(items) <= index < len(items):
        raise InputError(f"This fit has {len(items)} {what}, counted from 0; there is no {index}.")
    return items[index]
