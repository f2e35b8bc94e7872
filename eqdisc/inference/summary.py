"""A fit for people to read, in a terminal or a notebook."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from eqdisc.inference.exports import equation_lines
from eqdisc.inference.layout import Row, Section
from eqdisc.inference.rounding import BRIEF, percent, with_error
from eqdisc.inference.stage import ModelTest, Stage, Value

if TYPE_CHECKING:
    from eqdisc.inference.fit import Fit

MOST_RUNNERS_UP = 3
MOST_NAMES = 8
FIRM = 100
"""A set of terms that scores this much worse than the chosen one is no contender."""
ADVICE = "eqdisc advise FIT.json, or ed.advise(fit), ranks the experiments that would settle it."


def sections(fit: Fit) -> list[Section]:
    """The summary. The first section is the verdict, in its title alone."""
    stage = fit.stage
    body = [
        Section("Equation", [[line] for line in equation_lines(fit.library, stage)]),
        Section("Names", list(roles(fit))),
    ]
    if stage.status == "failed":
        others = [[f"{n}: {s.sentence}"] for n, s in fit.stages.items() if s is not stage]
        body.append(Section("Also failed", others))
    else:
        body += [
            *_findings(stage),
            *_evidence(fit),
            Section("Fit", run_rows(fit)),
            Section("Notes", [[note] for note in (*fit.disagreements, *stage.notes)]),
            Section("Next", [[ADVICE]] * (stage.verdict == "degenerate")),
        ]
    return [Section(headline(stage), []), *(section for section in body if section.rows)]


def headline(stage: Stage) -> str:
    """The verdict and its sentence."""
    if stage.status == "failed":
        return f"The fit failed, so there is no verdict. {stage.sentence}"
    early = " (unfinished: the best fit so far)" * (stage.status == "unfinished")
    return f"Verdict: {stage.verdict}{early}. {stage.sentence}"


def roles(fit: Fit) -> Iterator[Row]:
    """The names in the equation by their role, and the values of the fixed ones."""
    for role, names in fit.library.roles().items():
        if fit.stage.screening and len(names) > MOST_NAMES:
            names = [*names[:3], f"and {len(names) - 3} more"]
        yield role, ", ".join(names)
    if fixed := fit.library.fixed:
        yield "fixed", ", ".join(assignments(fixed, 10))


def assignments(values: Mapping[str, Any], digits: int = BRIEF) -> list[str]:
    """Exact values as `name = number`."""
    numbers = {name: float(v) if v.is_real else complex(v) for name, v in values.items()}
    return [f"{name} = " + f"{n:.{digits}g}".replace("j", "*I") for name, n in numbers.items()]


def _findings(stage: Stage) -> Iterator[Section]:
    yield Section("Coefficients (value ± standard error, term)", list(coefficient_rows(stage)))
    yield Section(
        "Determined in their place",
        [(c.text, with_error(c.value, c.stderr)) for c in stage.combinations],
    )
    yield Section("Measured in the data", [(n, _value(p)) for n, p in stage.parameters.items()])
    if not stage.degeneracy or stage.degeneracy.explains < len(stage.open_directions):
        yield Section("Open directions", [[direction_text(d)] for d in stage.open_directions])
    if stage.alternatives:
        sets = [stage.selected, *stage.alternatives]
        yield Section("Sets of terms that fit equally", [[_terms(stage, names)] for names in sets])
    yield Section("Screen", list(screen_rows(stage)))
    yield Section("Models", [(name, model_text(test)) for name, test in stage.models.items()])


def screen_rows(stage: Stage) -> Iterator[Row]:
    """What the screen dropped, and the choices that were close."""
    if not stage.screening:
        return
    if names := dropped(stage):
        yield f"dropped {len(names)} of {len(stage.coefficients)}", _terms(stage, names)
    scores = stage.screening.get("firmness", {})
    for name, score in scores.items():
        if score is not None and score < FIRM and name in stage.coefficients:
            yield "kept narrowly", f"{_terms(stage, [name])}, by {score:.1f} in chi-square"
    others = stage.screening.get("runners_up", [])
    close = [r for r in others if r.get("score") is not None and r["score"] < FIRM]
    for other in close[:MOST_RUNNERS_UP]:
        yield (
            "runner-up",
            f"{_terms(stage, other['terms'])}; {other['score']:.1f} worse in chi-square",
        )
    if others and not close:
        yield "runner-up", "no other set of terms comes close"


def dropped(stage: Stage) -> list[str]:
    return [n for n, c in stage.coefficients.items() if n not in stage.selected and c.value == 0]


def coefficient_rows(stage: Stage) -> Iterator[Row]:
    """The name, value and term of each coefficient that the screen did not drop."""
    gone = dropped(stage)
    for name, c in stage.coefficients.items():
        if name not in gone:
            yield from ((n, _value(part), c.term) for n, part in c.parts(name).items())


def _evidence(fit: Fit) -> Iterator[Section]:
    for name, section in fit.evidence.items():
        if name == "conservation" and "models" in section:
            yield Section("Conserved integrals, by model", list(_laws(section["models"])))
        elif isinstance(section, dict):
            lines = section.get("lines", [])
            yield Section(name.replace("_", " ").capitalize(), [[str(line)] for line in lines])


def _laws(models: dict[str, list[dict[str, Any]]]) -> Iterator[Row]:
    """A row a model, with each law under its worst verdict in any experiment."""
    order = ["broken", "nearly kept", "kept", "not checked"]
    for model, records in models.items():
        worst: dict[str, dict[str, Any]] = {}
        for record in sorted(
            records, key=lambda r: (order.index(r["verdict"]), -(r["drift"] or 0))
        ):
            worst.setdefault(record["name"], record)
        groups = []
        for verdict in order:
            laws = [worst[name] for name in dict.fromkeys(r["name"] for r in records)]
            laws = [law for law in laws if law["verdict"] == verdict]
            names = [
                law["name"] + (f" (drifts {percent(law['drift'])})" if verdict in order[:2] else "")
                for law in laws
            ]
            if laws:
                why = f" ({laws[0]['reason']})" if laws[0]["reason"] else ""
                groups.append(f"{verdict}: {', '.join(names)}{why}")
        if groups:
            yield model, "; ".join(groups)


def run_rows(fit: Fit) -> list[Row]:
    """The misfit, and how each stage ended."""
    misfit = fit.stage.misfit
    rows: list[Row] = []
    if misfit.relative == 0:
        rows.append(("misfit", "none beyond the noise"))
    elif misfit.relative is not None:
        size = f"{percent(misfit.relative)} of the known term, beyond the noise"
        rows.append(("misfit", f"{size}; {'' if misfit.significant else 'not '}significant"))
    for name, stage in fit.stages.items():
        outcome = (
            f"{stage.status} in {stage.seconds:.{1 + (stage.seconds < 1)}f} s, {stage.verdict}"
        )
        if stage.status == "failed":
            outcome = f"failed: {stage.sentence}"
        leads = stage is fit.stage and len(fit.stages) > 1
        rows.append((name, outcome + "; gives the numbers above" * leads))
    return rows


def direction_text(steps: dict[str, float]) -> str:
    names, ratio = " : ".join(steps), " : ".join(f"{step:.4g}" for step in steps.values())
    return f"{names} may change in the ratio {ratio}" if len(steps) > 1 else f"{names} is free"


def _value(part: Value) -> str:
    return "not determined" if part.value is None else with_error(part.value, part.stderr or 0)


def _terms(stage: Stage, names: Sequence[str]) -> str:
    return ", ".join(stage.coefficients[name].term for name in names) or "the known terms alone"


def model_text(test: ModelTest) -> str:
    if test.reason or test.p is None:
        return f"{test.verdict}: {test.reason}"
    return f"{test.verdict} ({'p < 1e-12' if test.p < 1e-12 else f'p = {test.p:.2g}'})"
