"""`advise`: which experiment would determine a library's coefficients, and how well."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from eqdisc.analysis.designs import Bench, Design
from eqdisc.analysis.members import members
from eqdisc.errors import EqdiscError, InputError
from eqdisc.inference import summary
from eqdisc.inference.exports import inert
from eqdisc.inference.fit import Fit
from eqdisc.inference.rounding import percent
from eqdisc.inference.storage import jsonable
from eqdisc.inference.verdict import judge
from eqdisc.inference.weak.fit import fit_weak
from eqdisc.numerics.spectral.box import ByAxis, layout
from eqdisc.numerics.spectral.noise import add_noise
from eqdisc.preparation import prepare
from eqdisc.progress import with_bar
from eqdisc.symbolic.catalogue import as_library
from eqdisc.symbolic.conditions import TRAVELING
from eqdisc.symbolic.degeneracy import listing
from eqdisc.symbolic.equation import names_of
from eqdisc.symbolic.library import Library

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
NOISE = 0.01
MOST_EXPERIMENTS = 200
GOOD, FAIR = 2, 10
"""An experiment is rated by its worst error bar, as a multiple of the best experiment's."""
VAGUE = 0.2
"""But an error bar that is worth this share of the known term is poor in any company."""
STRIDES = (-1, 1, 0)
"""Where on a valley to look for a nominal equation. The fit's own point may be plain advection."""
MOST_COLUMNS = 6


@dataclass(frozen=True)
class Outlook:
    """What one experiment would give."""

    name: str
    rating: str
    """"good", "fair", "poor"; "useless" if it leaves the fit degenerate; or "not run"."""
    stderr: dict[str, float | None] = field(default_factory=dict)
    """By coefficient; None for one that it would not determine."""
    rejects: list[str] = field(default_factory=list)
    """The named models that it would rule out."""
    note: str = ""


@dataclass(frozen=True, repr=False)
class Advice:
    """Experiments, the best first. `advice[name]` is one of them."""

    experiments: list[Outlook]
    equation: list[str]
    """The one that was taken to be true."""
    noise: float
    grid: str

    def __getitem__(self, key: int | str) -> Outlook:
        if isinstance(key, int):
            return self.experiments[key]
        return {outlook.name: outlook for outlook in self.experiments}[key]

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT} | jsonable(asdict(self))

    def to_dataframe(self) -> pd.DataFrame:
        """A row an experiment, with a column of standard errors for each coefficient."""
        import pandas as pd

        rows = [
            {"experiment": inert(o.name), "rating": o.rating}
            | {inert(name): np.nan if e is None else e for name, e in o.stderr.items()}
            | {"rejects": inert(", ".join(o.rejects)), "note": inert(o.note)}
            for o in self.experiments
        ]
        return pd.DataFrame(rows).set_index("experiment")

    def _sections(self) -> list[summary.Section]:
        best = self.experiments[0]
        title = f"Best: {best.name}."
        if best.rating in ("useless", "not run"):
            title = "None of these experiments would determine every coefficient."
        names = [*best.stderr][:MOST_COLUMNS]
        table = [
            ["experiment", "rating", *names, "rules out" * any(o.rejects for o in self.experiments)]
        ]
        for o in self.experiments:
            errors = [_error(o.stderr[name]) if o.stderr else "" for name in names]
            table.append([o.name, o.rating, *errors, ", ".join(o.rejects)])
        basis = [*self.equation, f"with {percent(self.noise)} noise, on {self.grid}"]
        noted: dict[str, list[str]] = {}
        for o in self.experiments:
            noted.setdefault(o.note, []).append(f'"{o.name}"')
        notes = [[f"With {listing(names)}: {note}"] for note, names in noted.items() if note]
        return [
            summary.Section(title, []),
            summary.Section("Predicted standard errors", table),
            summary.Section("If the truth is", [[line] for line in basis]),
            *[summary.Section("Notes", notes)] * bool(notes),
        ]

    def __repr__(self) -> str:
        return summary.as_text(self._sections())

    def _repr_html_(self) -> str:
        return summary.as_html(self._sections())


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
        library, (domain, points) = _selected(fit), _grid_of(fit, domain, points)
        truth = _likely(fit, domain, points) if truth is None else truth
        speed = _measured_speed(fit) if speed is None else speed
    axes = [name for by in (domain, points) if isinstance(by, Mapping) for name in names_of(by)]
    family = as_library(library).for_axes(axes)
    tolerance = float(np.clip(noise / 100, 1e-8, 1e-3))
    bench = Bench(family, _nominal(family, truth), domain, points, tolerance)
    equation = family.subs(bench.values)
    times, box = layout(equation.form, domain, points)
    with warnings.catch_warnings(action="ignore"):
        plans = bench.usual(initial, speed) if experiments is None else _own(experiments)
    items = with_bar(plans.items(), "Experiments", len(plans)) if progress else plans.items()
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


def _selected(fit: Fit) -> Library:
    """A fit's library, without the terms that the screen dropped from every set."""
    kept = {*fit.selected, *(name for names in fit.alternatives for name in names)}
    return fit.library.fix({name: 0 for name in fit.coefficients if name not in kept})


def _grid_of(fit: Fit, domain: ByAxis, points: ByAxis) -> tuple[ByAxis, ByAxis]:
    """The first experiment's grid as a periodic box, wherever the user gives no other."""
    spans: dict[Any, Any] = {}
    counts: dict[Any, Any] = {}
    for experiment in fit.record.get("data", {}).get("experiments", [])[:1]:
        entry = next(iter(experiment["fields"].values()))
        for name, axis in entry["axes"].items():
            (low, high), count = axis["range"], axis["count"]
            if entry["layout"] == "grid":
                counts[name] = count
                high += (high - low) / max(count - 1, 1) * (name != str(fit.library.time))
            spans[name] = low, high
    return {**spans, **(domain or {})}, {**counts, **(points or {})}


def _likely(fit: Fit, domain: ByAxis, points: ByAxis) -> Mapping[str, Any]:
    """A whole named model that the data allow, or else a well-posed equation that fits them."""
    for name, test in fit.models.items():
        model = fit.library.models[name]
        if test.verdict == "consistent" and model.keys() >= fit.coefficients.keys():
            return model
    times, box = layout(fit.library.subs({**fit.point}).form, domain, points)
    return fit.with_parts(members(fit, box, np.ptp(times), STRIDES)[0].values)


def _measured_speed(fit: Fit) -> float | None:
    cause, speeds = fit.stage.degeneracy, [p.value for p in fit.parameters.values()]
    return float(f"{speeds[0]:.4g}") if cause and cause.kind == TRAVELING and speeds else None


def _short(value: Any) -> complex:
    whole = complex(value)
    places = 3 - math.floor(math.log10(abs(whole) or 1))
    number = complex(round(whole.real, places), round(whole.imag, places))
    return number if number.imag else number.real


def _error(stderr: float | None) -> str:
    return "-" if stderr is None else f"{stderr:.1e}"
