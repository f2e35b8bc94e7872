"""`advise`: which experiment would determine a library's coefficients, and how well."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from eqdisc.analysis.designs import Bench, Design
from eqdisc.analysis.nominal import grid_of, likely_values, measured_speed
from eqdisc.analysis.outlooks import Advice, Outlook
from eqdisc.errors import EqdiscError, InputError
from eqdisc.inference.fit import Fit
from eqdisc.inference.verdict import judge
from eqdisc.inference.weak.fit import fit_weak
from eqdisc.numerics.spectral.box import ByAxis, layout
from eqdisc.numerics.spectral.noise import add_noise
from eqdisc.preparation import prepare
from eqdisc.progress import with_bar
from eqdisc.symbolic.catalogue import as_library
from eqdisc.symbolic.equation import names_of
from eqdisc.symbolic.library import Library
from eqdisc.text import listing
from eqdisc.threads import one_thread

NOISE = 0.01
MOST_EXPERIMENTS = 200
GOOD, FAIR = 2, 10
"""An experiment is rated by its worst error bar, as a multiple of the best experiment's."""
VAGUE = 0.2
"""But an error bar that is worth this share of the known term is poor in any company."""


def advise(
    library: Any,
    truth: str | Mapping[Any, Any] | None = None,
    *,
    noise: float = NOISE,
    domain: ByAxis = None,
    points: ByAxis = None,
    initial: Any = None,
    speed: float | None = None,
    experiments: Mapping[str, Any] | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Advice:
    """Rank experiments by the error bars that they would give.

    Args:
        library: As for `identify`; or a `Fit`, which also supplies the truth, speed and grid.
        truth: The nominal coefficients: a model's name, or values. By default the first model.
        noise: White noise, as a share of each field's standard deviation.
        domain: As for `simulate`.
        points: As for `simulate`.
        initial: The plain experiment's start, which the usual candidates vary.
        speed: Or the speed of its solitary wave.
        experiments: Your own candidates by name, in place of the usual ones. Each is a start, a
            `Design`, or a list of Designs that are fitted together.
        seed: Of the noise.
        progress: Show a progress bar, on a terminal.
    """
    if not (isinstance(noise, Real) and 0 <= float(noise) < math.inf):
        raise InputError(f"Noise is a share of the standard deviation, such as 0.1, not {noise!r}.")
    if initial is not None and speed is not None:
        raise InputError("Give the plain experiment either a start or a speed.")
    if isinstance(fit := library, Fit):
        library = fit.library.keeping(fit.stage.contenders)
        domain, points = grid_of(fit, domain, points)
        truth = likely_values(fit, domain, points) if truth is None else truth
        speed = measured_speed(fit) if speed is None else speed
    axes = [name for by in (domain, points) if isinstance(by, Mapping) for name in names_of(by)]
    family = as_library(library).for_axes(axes)
    tolerance = float(np.clip(noise / 100, 1e-8, 1e-3))
    bench = Bench(family, _nominal(family, truth), domain, points, tolerance)
    equation = family.subs(bench.values)
    times, box = layout(equation.form, domain, points)
    with warnings.catch_warnings(action="ignore"):
        plans = bench.usual(initial, speed) if experiments is None else _own(experiments)
    items = with_bar(plans.items(), "Experiments", len(plans)) if progress else plans.items()
    with one_thread():
        tried = [_try(bench, name, designs, noise, seed) for name, designs in items]
    if all(outlook.rating == "not run" for outlook, _ in tried):
        raise InputError(f"No experiment could be simulated. {tried[0][0].note}")
    sizes = " x ".join(map(str, (len(times), *box.shape)))
    grid = f"a {sizes} grid in ({', '.join([str(family.time), *box.names])})"
    shown = family.subs({n: _short(v) for n, v in bench.values.items()})
    return Advice(_ranked(tried), str(shown).splitlines(), float(noise), grid)


def _try(
    bench: Bench, name: str, designs: Sequence[Design], noise: float, seed: int
) -> tuple[Outlook, np.ndarray | None]:
    """The fit to a simulation with noise, unrated; and the natural size of each coefficient."""
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            runs: list[xr.Dataset] = [bench.run(design) for design in designs]
        data = [add_noise(run, noise, seed + number) for number, run in enumerate(runs)]
        library, observations = prepare(data, bench.family(designs[0].perturbation))
        estimate, probe = fit_weak(library, observations)
    except EqdiscError as error:
        return Outlook(name, "not run", note=str(error)), None
    stage = judge(library, estimate, probe)
    if stage.status == "failed":
        return Outlook(name, "not run", note=stage.sentence), None
    stderr = {
        part: value.stderr
        for n, c in stage.coefficients.items()
        for part, value in c.parts(n).items()
    }
    rejects = [model for model, test in stage.models.items() if test.verdict == "rejected"]
    note = ""
    if loose := [part for part, error in stderr.items() if error is None]:
        found, cause = stage.degeneracy, ""
        if found and found.explains >= len(stage.open_directions):
            cause = f", because {found.cause}"
        note = f"{listing(loose)} would not be determined{cause}."
    elif caught and stage.misfit.relative:
        note = "the grid barely resolves it, which widens its error bars."
    return Outlook(name, "useless" if loose else "", stderr, rejects, note), estimate.scales


def _ranked(tried: list[tuple[Outlook, np.ndarray | None]]) -> list[Outlook]:
    """By the worst error bar, in units that give each term the size of the known one."""
    units = np.median([scales for _, scales in tried if scales is not None], axis=0)

    def key(outlook: Outlook) -> tuple[float, float]:
        if not outlook.stderr:
            return math.inf, math.inf
        errors = np.array([*outlook.stderr.values()], float) / units
        return np.isnan(errors).sum(), np.nan_to_num(errors).max()

    ordered = sorted((outlook for outlook, _ in tried), key=key)

    def rating(outlook: Outlook) -> str:
        worst, best = key(outlook)[1], key(ordered[0])[1]
        if worst > min(FAIR * best, VAGUE):
            return "poor"
        return "good" if worst <= GOOD * best else "fair"

    return [replace(outlook, rating=outlook.rating or rating(outlook)) for outlook in ordered]


def _own(experiments: Any) -> dict[str, Sequence[Design]]:
    if not (isinstance(experiments, Mapping) and 1 <= len(experiments) <= MOST_EXPERIMENTS):
        raise InputError(f"Give experiments as a dict of 1 to {MOST_EXPERIMENTS}, by name.")
    plans: dict[str, Sequence[Design]] = {}
    for name, plan in experiments.items():
        runs = plan if isinstance(plan, list) and plan and isinstance(plan[0], Design) else [plan]
        designs = [run if isinstance(run, Design) else Design(run) for run in runs]
        if len({design.perturbation for design in designs}) > 1:
            raise InputError(f"The runs of {name} are fitted together, so perturb them alike.")
        plans[str(name)] = designs
    return plans


def _nominal(library: Library, truth: str | Mapping[Any, Any] | None) -> dict[str, Any]:
    if not library.coefficients:
        raise InputError("Every coefficient is fixed, so there is nothing to determine.")
    truth = next(iter(library.models), {}) if truth is None else truth
    if not isinstance(truth, str | Mapping):
        raise InputError(f"The truth is a model's name or a dict of values, not {truth!r}.")
    given = library.model_values(truth) if isinstance(truth, str) else truth
    values = library.start | dict(zip(names_of([*given]), given.values(), strict=True))
    if missing := [c.name for c in library.subs({**values}).coefficients]:
        raise InputError(f"Give a nominal value to {listing(missing)}: --truth {missing[0]}=VALUE.")
    return values


def _short(value: Any) -> complex:
    whole = complex(value)
    places = 3 - math.floor(math.log10(abs(whole) or 1))
    number = complex(round(whole.real, places), round(whole.imag, places))
    return number if number.imag else number.real
