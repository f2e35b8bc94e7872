"""Conservation as evidence: which of each named model's laws the data keep."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from eqdisc.data.complexes import split_complex
from eqdisc.data.observations import Observations
from eqdisc.errors import InputError
from eqdisc.inference.drift import (
    BROKEN,
    KEPT,
    NEARLY,
    UNCHECKED,
    Drift,
    measure_drifts,
    shared_grids,
)
from eqdisc.symbolic.conservation.algebra import Algebra
from eqdisc.symbolic.conservation.laws import Law, derive, model_form
from eqdisc.symbolic.conservation.multipliers import plan
from eqdisc.symbolic.form import Form
from eqdisc.symbolic.library import Library
from eqdisc.symbolic.lowering import Notation
from eqdisc.symbolic.printing import grouped_text

SEARCH_PRODUCTS = 2_000


def conservation_evidence(
    library: Library, observations: Observations, noise: Mapping[str, float] | None = None
) -> dict[str, Any]:
    """Each named model's laws, measured in each gridded experiment, as JSON values.

    "models" maps a model to a list of records: the law's "name" and "density", the "experiment"'s
    number, "kept" (None if not checked) and the fields of `Drift`. "lines" says it in words. The
    result is empty without models, time or a grid. `noise` is each field's standard deviation,
    which is estimated where it is left out.
    """
    form, experiments = library.form, split_complex(observations, library.complex_fields)
    gridded = {i: e for i, e in enumerate(experiments) if shared_grids(e, form)}
    if form.time_axis is None or not gridded:
        return {}
    laws = [
        (model, law)
        for model in library.models
        for law in _known_laws(model_form(library, model), library.notation)
    ]
    if not laws:
        return {}
    models: dict[str, list[dict[str, Any]]] = {model: [] for model in library.models}
    lines = []
    for number, experiment in gridded.items():
        with np.errstate(all="ignore"):
            drifts = measure_drifts(experiment, form, [law for _, law in laws], noise or {})
        drifts = _sharpened([model for model, _ in laws], drifts)
        for (model, law), drift in zip(laws, drifts, strict=True):
            density = grouped_text(law.jet_density, law.form)
            kept = None if drift.verdict == UNCHECKED else drift.verdict != BROKEN
            about = {"name": law.name, "density": density, "experiment": number, "kept": kept}
            models[model].append(about | vars(drift))
            where = f" in experiment {number + 1}" * (len(experiments) > 1)
            lines.append(f"{model} {law.name} <{density}>{where}: {drift}")
    return {"models": models, "lines": [*lines, "A drift is a share of the integral of |density|."]}


def _sharpened(models: Sequence[str], drifts: Sequence[Drift]) -> list[Drift]:
    """A small drift is no solver's error if the data keep a rival's laws, as many, far better."""
    by_model = {m: [d for n, d in zip(models, drifts, strict=True) if n == m] for m in models}

    def outdone(model: str, drift: Drift) -> bool:
        size = drift.drift or 0.0
        return size > 10 * drift.explained and any(
            len(rival) >= len(by_model[model])
            and all(d.verdict == KEPT and 100 * (d.drift or 0.0) < size for d in rival)
            for rival in by_model.values()
        )

    return [
        replace(drift, verdict=BROKEN)
        if drift.verdict == NEARLY and outdone(model, drift)
        else drift
        for model, drift in zip(models, drifts, strict=True)
    ]


@lru_cache(maxsize=32)
def _known_laws(form: Form, notation: Notation) -> list[Law]:
    """The laws that hold no unknown coefficient, from a small search. Repeated fits share them."""
    algebra = Algebra(form, notation)
    try:
        search = plan(algebra, None, None, 0, SEARCH_PRODUCTS)
    except InputError:
        return []
    unknown = form.coefficients
    return [law for law in derive(algebra, search) if not law.jet_density.has(*unknown)]
