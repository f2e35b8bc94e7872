"""A fitted equation as text and LaTeX, and its numbers as a table."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

import sympy as sp

from eqdisc.inference.rounding import rounded
from eqdisc.inference.stage import Coefficient, Stage, Value
from eqdisc.symbolic import printing
from eqdisc.symbolic.library import Library
from eqdisc.text import inert

if TYPE_CHECKING:
    import pandas as pd


def equation_lines(library: Library, stage: Stage) -> list[str]:
    """The equations with rounded numbers for the determined coefficients, less dropped terms."""
    known = {name: c for name, c in stage.coefficients.items() if c.number is not None}
    dropped = {name: 0 for name in known if name not in stage.selected}
    if library.complex_fields:
        lines = str(library.subs({**dropped})).splitlines()
        numbers = {name: _bracketed(c) for name, c in known.items()}
    else:
        form = library.form.substitute(library.canonical_values(dropped))
        flips = {
            s: -s for s in form.coefficients if s.name in known and (known[s.name].value or 0) < 0
        }
        lines = printing.equation_texts(
            replace(form.substitute(flips), coefficients=form.coefficients)
        )
        numbers = {name: _rounded(c).lstrip("-") for name, c in known.items()}
    return [re.sub(r"\w+\(?", lambda word: numbers.get(word[0], word[0]), line) for line in lines]


def latex(library: Library, stage: Stage) -> str:
    """`equation_lines` in LaTeX; a system is aligned at its equals signs."""
    axes = "|".join(map(re.escape, sorted(library.form.axis_names, key=len, reverse=True)))

    def token(match: re.Match[str]) -> str:
        name = match["name"]
        if name is None:
            power = match["power"]
            return rf"{match['number']} \times 10^{{{int(power)}}}" if power else match["number"]
        if match["call"]:
            return r"\nabla^2 (" if name == "lap" else rf"\operatorname{{{name}}}("
        field, _, suffix = name.rpartition("_")
        if field in library.fields:
            along = " ".join(map(_symbol, re.findall(axes, suffix)))
            base = _symbol(field)
            return f"{{{base}}}_{{{along}}}" if "_" in base else f"{base}_{{{along}}}"
        return "i" if name == "I" else _symbol(name)

    lines = []
    for line in equation_lines(library, stage):
        line = re.sub(r"\*\*(\([^()]*\)|[\w.]+)", r"^{\1}", line)
        line = re.sub(r"\babs\(([^()]*)\)", r"|\1|", line)
        line = re.sub(_TOKEN, token, line)
        lines.append(re.sub(r"(?<=\\nabla\^2 )\(([^()]*)\)", r"\1", line).replace("*", r"\,"))
    if len(lines) == 1:
        return lines[0]
    return r"\begin{aligned}" + r" \\ ".join(lines).replace(" = ", " &= ") + r"\end{aligned}"


_TOKEN = r"(?P<number>\d[\d.]*)(?:e(?P<power>[-+]?\d+))?|(?P<name>\w+)(?P<call>\()?"


def _symbol(name: str) -> str:
    """A name of several letters is set as one word, and not as their product."""
    text = sp.latex(sp.Symbol(name))
    return re.sub(r"^[A-Za-z]{2,}", lambda word: rf"\mathit{{{word[0]}}}", text)


def table(stage: Stage) -> pd.DataFrame:
    """A row for each real number of the result, indexed by name."""
    import pandas as pd

    rows = []
    for name, c in stage.coefficients.items():
        term = f"({c.term})" if c.term.startswith("-") else c.term
        rows += [(n, "coefficient", term, p.value, p.stderr) for n, p in c.parts(name).items()]
    rows += [(c.text, "combination", "", c.value, c.stderr) for c in stage.combinations]
    rows += [(name, "parameter", "", p.value, p.stderr) for name, p in stage.parameters.items()]
    safe = [(inert(name), role, inert(term), *numbers) for name, role, term, *numbers in rows]
    frame = pd.DataFrame(safe, columns=["name", "role", "term", "value", "stderr"])
    return frame.astype({"value": float, "stderr": float}).set_index("name")


def _rounded(part: Coefficient | Value) -> str:
    return rounded(part.value or 0, part.stderr or 0)


def _bracketed(coefficient: Coefficient) -> str:
    if coefficient.imag is None:
        return (
            f"({_rounded(coefficient)})" if (coefficient.value or 0) < 0 else _rounded(coefficient)
        )
    return f"({_rounded(coefficient)} + {_rounded(coefficient.imag)}*I)".replace("+ -", "- ")
