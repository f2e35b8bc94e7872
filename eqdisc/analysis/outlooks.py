"""`Advice`: what each experiment would give, to read and export."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from eqdisc.inference.layout import Section, as_html, as_text
from eqdisc.inference.rounding import percent
from eqdisc.inference.storage import jsonable
from eqdisc.text import inert, listing

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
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

    def _sections(self) -> list[Section]:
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
            Section(title, []),
            Section("Predicted standard errors", table),
            Section("If the truth is", [[line] for line in basis]),
            *[Section("Notes", notes)] * bool(notes),
        ]

    def __repr__(self) -> str:
        return as_text(self._sections())

    def _repr_html_(self) -> str:
        return as_html(self._sections())


def _error(stderr: float | None) -> str:
    return "-" if stderr is None else f"{stderr:.1e}"
