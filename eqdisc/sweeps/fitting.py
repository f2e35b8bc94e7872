"""A sweep's usual run: simulate or read data, degrade them, and identify the equation."""

from __future__ import annotations

import json
import math
import warnings
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from eqdisc.data.complexes import join_complex
from eqdisc.data.observations import Grid, Observations, Samples
from eqdisc.errors import InputError
from eqdisc.numerics.spectral.noise import noisy
from eqdisc.numerics.spectral.simulation import simulate
from eqdisc.numerics.spectral.solitary import traveling_wave
from eqdisc.numerics.spectral.starts import start
from eqdisc.pipeline import identify
from eqdisc.preparation import prepare
from eqdisc.sweeps.plans import Case
from eqdisc.symbolic.catalogue import as_library
from eqdisc.symbolic.equation import Equation, require
from eqdisc.symbolic.library import Library
from eqdisc.text import did_you_mean

_SOURCES = ("data", "start", "speed")
_GRID = ("domain", "points")
_SETTINGS = (
    *("name", "library", "fix", "model", "truth", *_SOURCES, "read"),
    *("equation", "parameters", *_GRID, "tolerance"),
    *("window", "stride", "noise", "samples", "method", "options"),
)
_TABLES = ("fix", "truth", "read", "parameters", *_GRID, "window", "options")


def check(case: Case) -> None:
    """Refuse a mistyped case before any run starts."""
    for key, value in case.items():
        if key not in _SETTINGS:
            raise InputError(
                f"A case has no setting {key!r}. {did_you_mean(key, _SETTINGS)}"
                f"The settings are {', '.join(_SETTINGS)}."
            )
        if key in _TABLES and not isinstance(value, dict):
            raise InputError(f"A case's {key} gives values by name, not {value!r}.")
    if "library" not in case or sum(key in case for key in _SOURCES) != 1:
        raise InputError("Each case needs a library, and one of data, start and speed.")
    if "parameters" in case and "start" not in case:
        raise InputError("A case's parameters are those of a named start. Give the start too.")
    if not (isinstance(samples := case.get("samples", 1), int) and samples > 0):
        raise InputError(f"A case's samples is a whole number from 1, not {samples!r}.")


def fit_case(case: Case, seed: int) -> dict[str, Any]:
    """One run's row, with the whole fit under `details`."""
    library, truth = _declared(case["library"]), _truth(case)
    source = case["data"] if "data" in case else simulate_case(case)
    chosen = {key: case[key] for key in ("fix", "window", "stride") if key in case}
    library, data = prepare(source, library, **case.get("read", {}) | chosen)
    for name in case.get("truth", {}):
        require(name, [*(c.name for c in library.coefficients), *library.fixed], "coefficient")
    # Both parts of a complex field are sampled at the same points.
    data = _degraded(join_complex(data, library.complex_fields), case, seed)
    options = {"method": case.get("method", "auto")} | case.get("options", {})
    fit = identify(data, library, seed=seed, **options).to_dict()
    return _row(fit, truth) | {"details": fit}


def _declared(source: Any) -> Any:
    """A library or equation that was given as an object. A name or text stays as it is."""
    if isinstance(source, dict):
        return (Library if "models" in source else Equation).from_dict(source)
    return source


def _truth(case: Case) -> dict[str, Any]:
    truth = case.get("truth", {})
    if "model" in case:
        return as_library(_declared(case["library"])).model_values(case["model"]) | truth
    return truth


def simulate_case(case: Case) -> Any:
    """The clean Dataset of a case that has a start or a speed. It is shared: copy it to edit it."""
    family = as_library(_declared(case.get("equation", case["library"])))
    family = family.for_axes([axis for key in _GRID for axis in case.get(key, {})])
    own = {symbol.name for symbol in family.coefficients}
    values = _truth(case) | case.get("fix", {})
    equation = family.subs({name: value for name, value in values.items() if name in own})
    settings = {
        k: case[k] for k in ("start", "parameters", "speed", "tolerance", *_GRID) if k in case
    }
    data, caught = _solved(json.dumps([equation.to_dict(), settings]))
    for message in caught:
        warnings.warn(message, stacklevel=1)
    return data


@lru_cache(maxsize=1)
def _solved(description: str) -> tuple[Any, list[str]]:
    """The seeds of a case follow each other, and share one simulation and its warnings."""
    stored, settings = json.loads(description)
    equation = Equation.from_dict(stored)
    grid = {key: settings.get(key) for key in _GRID}
    with warnings.catch_warnings(record=True) as caught:
        if "speed" in settings:
            data = traveling_wave(equation, settings["speed"], **grid)
        else:
            initial = settings["start"]
            if "parameters" in settings:
                initial = start(initial, **settings["parameters"])
            data = simulate(equation, initial, **grid, tolerance=settings.get("tolerance"))
    return data, [str(warning.message) for warning in caught]


def _degraded(data: Observations, case: Case, seed: int) -> Observations:
    # A stream apart from the one that `identify` draws from the same seed.
    rng = np.random.default_rng([seed, 1])

    def degraded(field: Grid | Samples) -> Grid | Samples:
        if "samples" in case:
            field = field.sample(case["samples"], rng)
        if case.get("noise"):
            field = replace(field, values=noisy(np.asarray(field.values), case["noise"], rng))
        return field

    return Observations(
        tuple(replace(e, fields={n: degraded(f) for n, f in e.fields.items()}) for e in data)
    )


def _row(fit: dict[str, Any], truth: dict[str, Any]) -> dict[str, Any]:
    """The RMSE is left empty unless the data determine every coefficient whose truth is known."""
    row = {"status": fit["status"], "verdict": fit["verdict"]}
    if fit["status"] == "failed":
        return row | {"error": "The data could not be fitted; the stored run has the details."}
    errors = []
    for name, entry in fit["coefficients"].items():
        halves = {name: entry} | ({f"{name}_imag": entry["imag"]} if entry.get("imag") else {})
        for label, part in halves.items():
            row |= {label: part["value"], f"{label}_stderr": part["stderr"]}
        if name in truth:
            values = [
                math.nan if part["value"] is None else part["value"] for part in halves.values()
            ]
            errors.append(abs(complex(*values) - complex(truth[name])))
    if errors:
        rmse = math.sqrt(sum(error**2 for error in errors) / len(errors))
        row["rmse"] = None if math.isnan(rmse) else rmse
    row |= {combination["text"]: combination["value"] for combination in fit["combinations"]}
    return row | {name: test["verdict"] for name, test in fit["models"].items()}
