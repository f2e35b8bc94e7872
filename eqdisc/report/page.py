"""The report: one HTML page that needs no network and runs no script."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import jinja2
import matplotlib
from matplotlib.axes import Axes

from eqdisc import files
from eqdisc.analysis.examination import examine
from eqdisc.analysis.rereading import recorded_options
from eqdisc.data.names import span
from eqdisc.inference import exports, rounding, summary
from eqdisc.inference.fit import Fit
from eqdisc.report import curves, fields, typeset, valleys

MOST_CHARACTERS = 300
"""Of an option's value on the page. The saved fit has it whole."""
MOST_MODELS = 6
_SVG: Any = {"svg.fonttype": "none", "svg.hashsalt": "eqdisc"}


class Picture(NamedTuple):
    """A figure as the address of an image, and what it shows."""

    source: str
    text: str


def write_report(fit: Fit, path: files.PathLike, data: Any = None, **reading: Any) -> None:
    """Write a fit as one self-contained HTML page.

    Args:
        fit: From `identify` or `examine`, or loaded.
        path: The page. An old file is replaced whole or not at all.
        data: The data that were fitted, for the prediction and the pictures of the fields. A fit
            that has been examined holds those already.
        **reading: Options of `read`, over those that the fit recorded.
    """
    files.check_writable(path)
    files.write_text(path, render(examine(fit, data, **reading)))


def render(fit: Fit) -> str:
    """The page, from what the fit holds."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("eqdisc.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "formula": partial(typeset.formula, library=fit.library),
        "number": typeset.number,
        "label": typeset.label,
        "percent": rounding.percent,
    }
    return pages.get_template("page.html").render(
        fit=fit,
        stage=fit.stage,
        summary=summary,
        span=span,
        with_error=rounding.with_error,
        equations=exports.equation_lines(fit.library, fit.stage),
        pictures=_pictures(fit) if fit.status != "failed" else {},
        views=list(_views(fit)),
        training=[_picture(curves.plot_training, "Training error by step", fit)]
        if curves.training_history(fit)
        else [],
        call=_call(fit),
    )


def _pictures(fit: Fit) -> dict[str, list[Picture]]:
    profiles = fit.evidence.get("profiles", {})
    checks = fit.evidence.get("prediction", {}).get("checks", [])
    laws = fit.evidence.get("conservation", {}).get("models", {})
    pair = profiles.get("pair", {})
    both = " and ".join(pair.get("axes", []))
    drawn = {(model, law["experiment"]): 0 for model in laws for law in laws[model] if law["times"]}
    several = len(fit.record.get("data", {}).get("experiments", [])) > 1

    def of(experiment: int) -> str:
        return f", experiment {experiment + 1}" * several

    return {
        "valley": [
            _picture(valleys.plot_valley, text, fit, close=close)
            for close, text in ((False, f"The valley in {both}"), (True, "Close to the best fit"))
            if pair and ("best" in pair or not close)
        ],
        "profiles": [
            _picture(valleys.plot_profile, f"Along {name}", fit, name)
            for record in profiles.get("single", [])
            for name in record["axes"]
        ],
        "prediction": [
            _picture(curves.plot_prediction, f"Error against time{of(number)}", fit, number)
            for number, check in enumerate(checks)
            if check["runs"]
        ],
        "conservation": [
            _picture(curves.plot_conservation, f"Laws of {model}{of(number)}", fit, model, number)
            for model, number in sorted(drawn, key=lambda key: key[1])[:MOST_MODELS]
        ],
        "screen": [_picture(curves.plot_screen, "The best set of each size", fit)]
        if (fit.stage.screening or {}).get("path")
        else [],
    }


def _views(fit: Fit) -> Iterator[tuple[Mapping[str, Any], list[Picture]]]:
    for number, view in enumerate(fit.evidence.get("views", [])):
        parts = fields.parts_of(view)
        yield (
            view,
            [_picture(fields.plot_field, f"{view['field']}: {p}", fit, p, number) for p in parts],
        )


def _picture(plot: Callable[..., Axes], text: str, *arguments: Any, **options: Any) -> Picture:
    """The browser sets the figure's text, so a letter that matplotlib's font lacks does no harm."""
    image = io.BytesIO()
    with matplotlib.rc_context(_SVG), warnings.catch_warnings(action="ignore"):
        ax: Any = plot(*arguments, **options)
        trim = None if ax.get_aspect() == "auto" else "tight"
        unsigned = {"Date": None, "Creator": None}
        ax.figure.savefig(image, format="svg", dpi=130, bbox_inches=trim, metadata=unsigned)
    return Picture("data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode(), text)


def _call(fit: Fit) -> str:
    """The Python that repeats the fit."""
    options = recorded_options(fit) | {"seed": fit.record.get("seed", 0)}
    texts = {name: repr(value) for name, value in options.items()}
    arguments = (f"{n}={t if len(t) <= MOST_CHARACTERS else '...'}" for n, t in texts.items())
    return (
        'library = ed.Fit.load("fit.json").library\n'
        f"fit = ed.identify(data, library, {', '.join(arguments)})"
    )
