"""`identify`: from data and a library to coefficients and a verdict."""

from __future__ import annotations

import inspect
import time as clock
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from numbers import Integral, Real
from typing import Any

from eqdisc import __version__
from eqdisc.clusters import executor_of
from eqdisc.data.reading import read
from eqdisc.errors import InputError
from eqdisc.inference.drift import conservation_evidence
from eqdisc.inference.estimate import Estimate, Probe
from eqdisc.inference.fit import Fit
from eqdisc.inference.stage import Stage
from eqdisc.inference.storage import jsonable
from eqdisc.inference.verdict import judge
from eqdisc.inference.weak.blocks import weak_obstacle
from eqdisc.inference.weak.fit import fit_weak
from eqdisc.inference.weak.missing import missing_term
from eqdisc.inference.weak.screening import screen as screen_terms
from eqdisc.pinn.options import Training
from eqdisc.preparation import prepare

METHODS = ("auto", "pinn", "weak")
_READING = [name for name in inspect.signature(read).parameters if name not in ("source", "wanted")]
_DECLARING = ["fix", "coords", "time", "real", "degree", "order"]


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
    _check(method, seed, tolerance, options)
    training = Training(**_pick(options, Training.names()))
    library, observations = prepare(data, library, **_pick(options, _READING + _DECLARING))
    notify("read", observations)

    screening, kept = None, library
    if screen:
        screening = screen_terms(library, observations, optimizers=optimizers, seed=seed)
        dropped = [c.name for c in library.coefficients if c.name not in screening.selected]
        kept = library.replace(
            fixed=library.fixed | dict.fromkeys(dropped, 0),
            bounds={name: bounds for name, bounds in library.bounds.items() if name not in dropped},
        )

    stages: dict[str, Stage] = {}

    def run(name: str, estimator: Callable[[], tuple[Estimate, Probe]]) -> Estimate:
        began = clock.perf_counter()
        estimate, probe = estimator()
        seconds = clock.perf_counter() - began
        stages[name] = judge(
            library, estimate, probe, tolerance=tolerance, seconds=seconds, screening=screening
        )
        notify(name, stages[name])
        return estimate

    evidence, start, noise = {}, None, None
    if method == "weak" or (method == "auto" and not weak_obstacle(kept.form, observations)):
        with nullcontext() if executor is None else executor_of(executor) as workers:
            weak = run("weak", lambda: fit_weak(kept, observations, executor=workers))
        if weak.status != "failed":
            start, noise = weak.point, weak.details["noise"]
            if stages["weak"].misfit.significant:
                evidence["missing_term"] = missing_term(kept, observations, weak)
    if method != "weak":
        # The PINN deals with Ctrl-C itself, but not while torch is still loading.
        with suppress(KeyboardInterrupt) if stages else nullcontext():
            from eqdisc.pinn.inverse import fit_pinn

            run("pinn", lambda: fit_pinn(kept, observations, training, seed, start))
    evidence["conservation"] = conservation_evidence(library, observations, noise)

    settings = {"method": method, "screen": screen, "tolerance": tolerance}
    record = {
        "data": observations.to_dict(),
        "options": settings | _recordable(options),
        "seed": int(seed),
        "version": __version__,
    }
    return Fit(library, stages, record, {name: part for name, part in evidence.items() if part})


def _check(method: str, seed: int, tolerance: float, options: Mapping[str, Any]) -> None:
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}.")
    if not (isinstance(seed, Integral) and seed >= 0):
        raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}.")
    if not (isinstance(tolerance, Real) and tolerance >= 0):
        raise InputError(f"tolerance must be a share such as 0.02, not {tolerance!r}.")
    known = [*_READING, *_DECLARING, *Training.names()]
    if unknown := sorted(options.keys() - known):
        raise InputError(f"Unknown option {unknown[0]!r}. The options are {', '.join(known)}.")
    if method == "weak" and (unused := sorted(_pick(options, Training.names()))):
        raise InputError(f"{unused[0]} is an option of the PINN, which method weak does not run.")


def _pick(options: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in names}


def _recordable(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options as JSON values. The library's own record covers those that declare it."""
    kept = {name: value for name, value in options.items() if name not in [*_DECLARING, "monitor"]}
    if not isinstance(laws := kept.get("conserve", ""), str):
        kept["conserve"] = [getattr(law, "name", law) for law in laws]
    return jsonable(kept)
