"""`identify`: from data and a library to coefficients and a verdict.

Each step imports its own modules, so that a run loads only what it uses.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from typing import Any

from eqdisc.clusters import executor_of
from eqdisc.data.observations import Observations
from eqdisc.inference.estimate import Estimate, Probe
from eqdisc.inference.fit import Fit
from eqdisc.inference.screened import Screening
from eqdisc.inference.stage import Stage
from eqdisc.inference.verdict import judge
from eqdisc.loading import loading
from eqdisc.preparation import prepare
from eqdisc.settings import Settings
from eqdisc.symbolic.library import Library
from eqdisc.threads import one_thread

Timed = tuple[Estimate, Probe, float]
"""An estimator's result, and the seconds that it took."""


def identify(
    data: Any,
    library: Any,
    *,
    method: str = "auto",
    screen: bool = False,
    seed: int = 0,
    tolerance: float = 0.02,
    optimizers: Sequence[Any] = (),
    executor: Any = None,
    notify: Callable[[str, Any], None] = lambda event, result: None,
    **options: Any,
) -> Fit:
    """Fit a library's coefficients to data, and say what the data leave open.

    Args:
        data: A path, an xarray object, a DataFrame, Observations, or a list of these.
        library: A `Library`, a built-in's name, a .py file, text, or "generic".
        method: "weak", "pinn", or "auto": the weak form where it applies, then the PINN.
        screen: First drop the terms that the data do not need.
        seed: The same seed gives the same answer.
        tolerance: A residual below this share of the known term is no misfit.
        optimizers: Sparse optimisers, such as PySINDy's, whose proposals the screen should weigh.
        executor: A Dask client or scheduler address, or any `concurrent.futures` executor, whose
            workers read the blocks of a store too large for memory.
        notify: Called with ("read", Observations), then with each stage's name and result.
        **options: Those of `read`; those of `Training`, for the PINN; `fix`, a dict of known
            coefficients; `coords`, `time` and `real`, for text; `degree` and `order`, for
            "generic".
    """
    settings = Settings(method, screen, seed, tolerance, options)
    library, observations = prepare(data, library, **settings.preparing())
    notify("read", observations)

    stages: dict[str, Stage] = {}

    def judged(name: str, estimate: Estimate, probe: Probe, seconds: float) -> Estimate:
        stages[name] = judge(
            library, estimate, probe, tolerance=tolerance, seconds=seconds, screening=screening
        )
        notify(name, stages[name])
        return estimate

    with one_thread():
        screening = _screen(library, observations, optimizers, seed) if screen else None
        kept, weak = library.keeping(screening.selected) if screening else library, None
        if method == "weak" or (method == "auto" and _weak_form_applies(kept, observations)):
            estimate = judged("weak", *_weak_form(kept, observations, executor))
            weak = None if estimate.status == "failed" else estimate
    if method != "weak":
        # The PINN deals with Ctrl-C itself, but not while torch is still loading.
        with suppress(KeyboardInterrupt) if stages else nullcontext():
            judged("pinn", *_pinn(kept, observations, settings, weak))

    evidence = {}
    with one_thread():
        if weak and stages["weak"].misfit.significant:
            evidence["missing_term"] = _missing_term(kept, observations, weak)
        if library.models:
            evidence["conservation"] = _conservation(library, observations, weak)
    found = {name: section for name, section in evidence.items() if section}
    return Fit(library, stages, settings.record(observations), found)


def _screen(
    library: Library, observations: Observations, optimizers: Sequence[Any], seed: int
) -> Screening:
    from eqdisc.inference.weak.screening import screen

    return screen(library, observations, optimizers=optimizers, seed=seed)


def _weak_form_applies(library: Library, observations: Observations) -> bool:
    from eqdisc.inference.weak.blocks import weak_obstacle

    return not weak_obstacle(library.form, observations)


def _weak_form(library: Library, observations: Observations, executor: Any) -> Timed:
    from eqdisc.inference.weak.fit import fit_weak

    with nullcontext() if executor is None else executor_of(executor) as workers:
        began = time.perf_counter()
        return *fit_weak(library, observations, executor=workers), time.perf_counter() - began


def _pinn(
    library: Library, observations: Observations, settings: Settings, weak: Estimate | None
) -> Timed:
    with loading("torch"):
        from eqdisc.pinn.inverse import fit_pinn

    began, start = time.perf_counter(), weak.point if weak else None
    found = fit_pinn(library, observations, settings.training(weak), settings.seed, start)
    return *found, time.perf_counter() - began


def _missing_term(library: Library, observations: Observations, weak: Estimate) -> Any:
    from eqdisc.inference.weak.missing import missing_term

    return missing_term(library, observations, weak)


def _conservation(library: Library, observations: Observations, weak: Estimate | None) -> Any:
    from eqdisc.inference.conservation import conservation_evidence

    return conservation_evidence(library, observations, weak.details["noise"] if weak else None)
