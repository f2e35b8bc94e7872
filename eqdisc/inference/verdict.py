"""From an estimate to a verdict: what is determined, what is open, and which models stand."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import sympy as sp

from eqdisc.inference import sentences
from eqdisc.inference.estimate import Estimate, Probe
from eqdisc.inference.measuring import SIGMAS, Prober, misfits, usable
from eqdisc.inference.named_models import wald_test
from eqdisc.inference.quantities import Resolution
from eqdisc.inference.resolution import resolve
from eqdisc.inference.screened import Screening
from eqdisc.inference.stage import (
    Cause,
    Coefficient,
    Combination,
    Covariance,
    Misfit,
    ModelTest,
    Stage,
    ValleyPoint,
    Value,
)
from eqdisc.inference.storage import jsonable
from eqdisc.symbolic.degeneracy import combination_text
from eqdisc.symbolic.form import Form
from eqdisc.symbolic.library import Library

UNKNOWN, DROPPED = Value(None, None), Value(0.0, 0.0)
SCREEN_KEYS = ("firmness", "runners_up", "path")


def judge(
    library: Library,
    estimate: Estimate,
    probe: Probe,
    *,
    tolerance: float = 0.02,
    seconds: float = 0.0,
    screening: Screening | None = None,
) -> Stage:
    """Judge an estimate of the library's coefficients.

    With `screening`, the estimate is that of the library with the dropped coefficients at zero.
    `probe` is called only if a direction is open or nearly so, if the screen found rivals, or if a
    named model needs a dropped term.
    """
    names = [symbol.name for symbol in library.coefficients]
    run = {"details": jsonable(estimate.details), "seconds": float(seconds)}
    if not usable(estimate):
        message = estimate.message or "The estimate is not finite."
        return Stage("failed", None, message, _coefficients(library, {}), **run)
    selected = [name for name in names if screening is None or name in screening.selected]
    rivals = list(screening.alternatives) if screening else []
    widest = {*selected, *(name for rival in rivals for name in rival)}

    prober = Prober(probe)
    chosen = resolve(library, _restricted(library, selected), estimate, prober)
    found = _refitted(library, widest, prober) if rivals else chosen
    disputed = _disputed(library, selected, rivals, found)
    values = {s.name: DROPPED for s in library.form.coefficients}
    values |= dict.fromkeys(_real_names(library, widest), UNKNOWN)
    values |= {name: value for name, value in _alone(found).items() if name not in disputed}

    degenerate = bool(rivals or chosen.open.size)
    misfit = _misfit(chosen.refit or estimate, tolerance)
    point = {s.name: 0.0 for s in library.form.coefficients}
    point |= dict(zip(chosen.form.coefficient_names, chosen.point.tolist(), strict=True))
    stage = Stage(
        status=estimate.status,
        verdict="degenerate" if degenerate else "misfit" if misfit.significant else "identified",
        sentence="",
        coefficients=_coefficients(library, values),
        misfit=misfit,
        selected=selected,
        alternatives=[[name for name in names if name in rival] for rival in rivals],
        models={
            name: _test(library, model, widest, found, prober)
            for name, model in library.models.items()
        },
        valley_point=ValleyPoint(point) if degenerate else None,
        notes=[
            *filter(None, [estimate.message]),
            *chosen.notes,
            *_bound_notes(library, values),
            *(screening.notes if screening else ()),
        ],
        screening=jsonable(screening and {key: getattr(screening, key) for key in SCREEN_KEYS}),
        **run,
    )
    if found:
        stage = _with_valley(stage, found, disputed)
    undetermined = [name for name, value in values.items() if value is UNKNOWN]
    return replace(stage, sentence=sentences.verdict_sentence(stage, undetermined))


def _misfit(estimate: Estimate, tolerance: float) -> Misfit:
    size, p = jsonable([float(estimate.misfit), float(estimate.misfit_p)])
    return Misfit(size, misfits(estimate, tolerance), p, tolerance)


def _real_names(library: Library, names: Iterable[str]) -> set[str]:
    return {part for name in names for part in library.notation.real_names(name)}


def _restricted(library: Library, names: Iterable[str]) -> Form:
    """The library's form with every other coefficient at zero."""
    kept = _real_names(library, names)
    zeros = {symbol: 0 for symbol in library.form.coefficients if symbol.name not in kept}
    return library.form.substitute(zeros) if zeros else library.form


def _refitted(library: Library, names: Iterable[str], prober: Prober) -> Resolution | None:
    form = _restricted(library, names)
    estimate = prober.fit(form)
    return None if estimate is None else resolve(library, form, estimate, prober)


def _alone(found: Resolution | None) -> dict[str, Value]:
    """The coefficients that are determined by themselves."""
    if found is None:
        return {}
    rows = zip(found.formulas.exprs, found.values, np.diag(found.covariance), strict=True)
    return {e.name: Value(float(v), float(np.sqrt(var))) for e, v, var in rows if e.is_Symbol}


def _disputed(
    library: Library, selected: list[str], rivals: list, found: Resolution | None
) -> set[str]:
    """The coefficients that some set lacks, or that a rival gives another value."""
    disputed = _real_names(library, (n for rival in rivals for n in {*selected} ^ {*rival}))
    for name, own in _alone(found).items():
        others = (rival[name] for rival in rivals if isinstance(rival, Mapping) and name in rival)
        if any(abs(other - own.value) > SIGMAS * (own.stderr or 0) for other in others):
            disputed.add(name)
    return disputed


def _coefficients(library: Library, values: Mapping[str, Value]) -> dict[str, Coefficient]:
    """The user's coefficients, with the two parts of a complex one together again."""
    coefficients = {}
    for name in (symbol.name for symbol in library.coefficients):
        real, *imag = (values.get(part, UNKNOWN) for part in library.notation.real_names(name))
        coefficients[name] = Coefficient(library.term(name), real.value, real.stderr, *imag)
    return coefficients


def _with_valley(stage: Stage, found: Resolution, disputed: set[str]) -> Stage:
    """Add the combinations, the open directions and their cause."""
    names, exprs = found.form.coefficient_names, found.formulas.exprs
    texts = [
        combination_text(e.xreplace({f: sp.Float(f, 6) for f in e.atoms(sp.Float)})) for e in exprs
    ]
    gradients, covariance = found.formulas.at(found.point)[1], found.covariance

    def by_name(vector: np.ndarray) -> dict[str, float]:
        return {name: float(entry) for name, entry in zip(names, vector, strict=True) if entry}

    shown = [i for i, text in enumerate(texts) if text not in disputed]
    measured = found.measured
    return replace(
        stage,
        combinations=[
            Combination(
                text, by_name(gradients[i]), float(found.values[i]), float(covariance[i, i] ** 0.5)
            )
            for i, text in enumerate(texts)
            if not exprs[i].is_Symbol
        ],
        parameters={
            symbol.name: Value(value, float(stderr))
            for (symbol, value), stderr in zip(
                measured.values.items(), measured.stderr, strict=True
            )
        },
        open_directions=[by_name(v / v[np.flatnonzero(v)[0]]) for v in found.open.T],
        degeneracy=_cause(found),
        covariance=Covariance([texts[i] for i in shown], covariance[np.ix_(shown, shown)].tolist()),
    )


def _cause(found: Resolution) -> Cause | None:
    """The degeneracy that matches, unless it explains less than terms that vanish do."""
    match, count = found.degeneracy, found.open.shape[1]
    if count and np.count_nonzero(found.open) == count and not (match and match.open == count):
        own = "its term is" if count == 1 else "their terms are"
        remedy = f"data in which {own} larger"
        return Cause("vanishing term", f"{own} lost in the noise", remedy, [], count)
    if match is None:
        return None
    return Cause(match.kind, match.cause, match.remedy, [*match.conditions], match.open)


def _test(
    library: Library,
    model: Mapping[str, sp.Expr],
    fitted: set[str],
    found: Resolution | None,
    prober: Prober,
) -> ModelTest:
    """Test a named model, on a fit that holds every term that it needs."""
    for name, value in model.items():
        fixed = library.fixed.get(name, value)
        if not np.isclose(complex(value), complex(fixed), rtol=1e-9, atol=0):
            return ModelTest("rejected", 0.0, f"it needs another {name} than the fixed one")
    needed = {name for name, value in model.items() if value != 0 and name not in library.fixed}
    if not needed <= fitted:
        found = _refitted(library, fitted | needed, prober)
    if found is None:
        return ModelTest("untested", None, "its terms could not be fitted with the selected ones")
    return wald_test(found, library.canonical_values(model))


def _bound_notes(library: Library, values: Mapping[str, Value]) -> Iterable[str]:
    for name, bounds in library.bounds.items():
        own = values.get(name, UNKNOWN)
        for side, bound in zip(("lower", "upper"), bounds, strict=True):
            if own.value is not None and own.stderr and abs(own.value - bound) <= 0.1 * own.stderr:
                yield (
                    f"{name} sits on its {side} bound, {bound:g}. The data may prefer a value "
                    "beyond it, and the error bars do not allow for the bound."
                )
