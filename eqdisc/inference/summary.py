"""A fit for people to read, in a terminal or a notebook."""

from __future__ import annotations

import html
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from eqdisc.inference.exports import equation_lines
from eqdisc.inference.rounding import percent, with_error
from eqdisc.inference.stage import ModelTest, Stage, Value

if TYPE_CHECKING:
    from eqdisc.inference.fit import Fit

Row = Sequence[str]
MOST_RUNNERS_UP = 3


class Section(NamedTuple):
    """Rows of plain text under a title."""

    title: str
    rows: Sequence[Row]


def sections(fit: Fit) -> list[Section]:
    """The summary. The first section is the verdict, in its title alone."""
    stage = fit.stage
    body = [
        Section("Equation", [[line] for line in equation_lines(fit.library, stage)]),
        Section("Names", list(_names(fit))),
    ]
    if stage.status == "failed":
        others = [[f"{n}: {s.sentence}"] for n, s in fit.stages.items() if s is not stage]
        body.append(Section("Also failed", others))
    else:
        body += [*_findings(stage), *_evidence(fit), *_run(fit)]
    return [Section(headline(stage), []), *(section for section in body if section.rows)]


def headline(stage: Stage) -> str:
    """The verdict and its sentence."""
    if stage.status == "failed":
        return f"The fit failed, so there is no verdict. {stage.sentence}"
    early = " (unfinished: the best fit so far)" * (stage.status == "unfinished")
    return f"Verdict: {stage.verdict}{early}. {stage.sentence}"


def as_text(summary: Sequence[Section]) -> str:
    """Plain text, with the cells of each section in columns."""
    blocks = []
    for title, rows in summary:
        cells = [[_printable(cell) for cell in row] for row in rows]
        widths = [
            max((len(r[i]) for r in cells if len(r) > max(i, 1)), default=0) for i in range(4)
        ]
        lines = ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
        blocks.append("\n".join([_printable(title), *lines]))
    return "\n\n".join(blocks)


def as_html(summary: Sequence[Section]) -> str:
    """A fragment of HTML in which all text is escaped."""
    blocks = []
    for title, rows in summary:
        cells = ((f'<td style="text-align:left">{html.escape(c)}</td>' for c in r) for r in rows)
        table = "".join(f"<tr>{''.join(row)}</tr>" for row in cells)
        blocks.append(f"<p><strong>{html.escape(title)}</strong></p>")
        blocks += [f"<table>{table}</table>"] * bool(rows)
    return "<div>" + "\n".join(blocks) + "</div>"


def _printable(text: str) -> str:
    """Text with no control character left to act on a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _names(fit: Fit) -> Iterator[Row]:
    for role, names in fit.library.roles().items():
        yield role, ", ".join(names)
    if fixed := fit.library.fixed:
        numbers = {name: complex(v) if not v.is_real else float(v) for name, v in fixed.items()}
        yield "fixed", ", ".join(f"{name} = {number:.10g}" for name, number in numbers.items())


def _findings(stage: Stage) -> Iterator[Section]:
    yield Section("Coefficients (value ± standard error, term)", list(_coefficients(stage)))
    yield Section(
        "Determined in their place",
        [(c.text, with_error(c.value, c.stderr)) for c in stage.combinations],
    )
    yield Section("Measured in the data", [(n, _value(p)) for n, p in stage.parameters.items()])
    if not stage.degeneracy or stage.degeneracy.explains < len(stage.open_directions):
        yield Section("Open directions", [[_direction(d)] for d in stage.open_directions])
    if stage.alternatives:
        sets = [stage.selected, *stage.alternatives]
        yield Section("Sets of terms that fit equally", [[_terms(stage, names)] for names in sets])
    runners_up = (stage.screening or {}).get("runners_up", [])[:MOST_RUNNERS_UP]
    yield Section(
        "Runners-up (how much worse, terms)",
        [(_score(r.get("score")), _terms(stage, r["terms"])) for r in runners_up],
    )
    yield Section("Models", [(name, _model(test)) for name, test in stage.models.items()])


def _coefficients(stage: Stage) -> Iterator[Row]:
    firmness = (stage.screening or {}).get("firmness", {})
    dropped = [n for n, c in stage.coefficients.items() if n not in stage.selected and c.value == 0]
    for name, c in stage.coefficients.items():
        firmly = [f"firmness {_score(firmness[name])}"] if name in firmness else []
        if name not in dropped:
            yield from ((n, _value(part), c.term, *firmly) for n, part in c.parts(name).items())
    if dropped:
        yield [f"dropped by the screen: {', '.join(dropped)}"]


def _evidence(fit: Fit) -> Iterator[Section]:
    for name, section in fit.evidence.items():
        lines = section.get("lines", []) if isinstance(section, dict) else []
        yield Section(name.replace("_", " ").capitalize(), [[str(line)] for line in lines])


def _run(fit: Fit) -> Iterator[Section]:
    misfit, rows = fit.stage.misfit, []
    if misfit.relative == 0:
        rows.append(("misfit", "none beyond the noise"))
    elif misfit.relative is not None:
        size = f"{percent(misfit.relative)} of the known term beyond the noise"
        rows.append(("misfit", f"{size}; {'' if misfit.significant else 'not '}significant"))
    for name, stage in fit.stages.items():
        outcome = f"failed: {stage.sentence}"
        if stage.status != "failed":
            outcome = f"{stage.status} in {stage.seconds:.1f} s, {stage.verdict}"
        rows.append(
            (
                name,
                outcome
                + "; gives the numbers above" * (stage is fit.stage and len(fit.stages) > 1),
            )
        )
    yield Section("Fit", rows)
    yield Section("Notes", [[note] for note in (*fit.disagreements, *fit.stage.notes)])


def _direction(steps: dict[str, float]) -> str:
    names, ratio = " : ".join(steps), " : ".join(f"{step:.4g}" for step in steps.values())
    return f"{names} may change in the ratio {ratio}" if len(steps) > 1 else f"{names} is free"


def _value(part: Value) -> str:
    return "not determined" if part.value is None else with_error(part.value, part.stderr or 0)


def _score(score: float | None) -> str:
    return "unbounded" if score is None else f"{score:.3g}"


def _terms(stage: Stage, names: Sequence[str]) -> str:
    return ", ".join(stage.coefficients[name].term for name in names) or "the known terms alone"


def _model(test: ModelTest) -> str:
    if test.reason or test.p is None:
        return f"{test.verdict}: {test.reason}"
    return f"{test.verdict} ({'p < 1e-12' if test.p < 1e-12 else f'p = {test.p:.2g}'})"
