"""The pre-screen: the fewest terms that leave only noise, and any rivals that do as well."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from eqdisc.data.observations import Observations
from eqdisc.inference.rank import split_directions
from eqdisc.inference.screened import Screening
from eqdisc.inference.weak.blocks import Blocks
from eqdisc.inference.weak.columns import Columns
from eqdisc.inference.weak.contest import Contest, exact_rivals, shortlist
from eqdisc.inference.weak.fit import fit_library, open_blocks, with_colour
from eqdisc.inference.weak.proposals import default_proposals, propose
from eqdisc.inference.weak.residual import MISFIT
from eqdisc.inference.weak.subsets import EXACT, PENALTY, Subset, Subsets, Terms
from eqdisc.inference.weak.system import Unfit
from eqdisc.symbolic.library import Library

ROUNDS = 6


def screen(
    library: Library, observations: Observations, *, optimizers: Sequence[Any] = (), seed: int = 0
) -> Screening:
    """Choose the terms that the data need.

    `optimizers` are PySINDy's, or anything with `fit(X, y)` and `coef_`. The sets that they propose
    compete with those of our own search.
    """
    blocks = open_blocks(library.form, observations)
    names = [symbol.name for symbol in library.coefficients]
    try:
        with np.errstate(all="ignore"):
            blocks = blocks.widened() if blocks.irregular else blocks
            return _Screen(library, blocks).run(optimizers, seed)
    except (Unfit, np.linalg.LinAlgError) as error:
        return Screening(names, notes=[f"No term was dropped: {error}."])


class _Screen:
    """Whitening depends on the equation, so choosing a set and whitening for it alternate."""

    def __init__(self, library: Library, blocks: Blocks) -> None:
        self.library, columns = library, Columns.of(library.form)
        anchor, self.open = np.zeros(len(library.form.coefficients)), set()
        if library.models or columns.anchors:
            whole = fit_library(library, blocks)
            if whole.status == "failed":
                raise Unfit("the whole library could not be fitted")
            anchor = whole.point
            if library.models:
                split = split_directions(whole.information, whole.noise_information, whole.scales)
                moved = np.linalg.norm(split.open / whole.scales[:, None], axis=1) > 0.03
                self.open = set(np.array(library.form.coefficient_names)[moved])
        self.groups = _droppable(library, columns)
        groups = list(self.groups.values())
        self.contest = Contest(blocks, columns, anchor, groups)
        self.guess, self.neutral = self.contest.neutral()
        if self.neutral.level > 1 and not blocks.white:
            factors = self.contest.refit(self.guess)[0].factors
            blocks = with_colour(blocks, columns, anchor, factors)
            self.contest = Contest(blocks, columns, anchor, groups)
            self.guess, self.neutral = self.contest.neutral()

    def run(self, optimizers: Sequence[Any], seed: int) -> Screening:
        contest, chosen, seen = self.contest, self.guess, set()
        rivals: list[Subset] = []
        while True:
            seen.add(chosen.terms)
            subsets = contest.refit(chosen)[1]
            subsets.search()
            if contest.many:
                subsets.fit(map(self.terms_of, default_proposals(subsets.rows.white, seed)))
            subsets.fit(map(self.terms_of, propose(subsets.rows.white, optimizers, seed)))
            best = subsets.choose() if subsets.path() else chosen
            # Once sets have tied at the level of the noise, the residual is no solver error.
            tied = bool(rivals) and chosen.share == 0
            if (best.share > 0 and not tied) or subsets.level * subsets.noise[0, 0] < EXACT**2:
                chosen, rivals = best, exact_rivals(best, subsets)
            else:
                entrants = [chosen, best, *shortlist(best, subsets, self.neutral)]
                chosen, rivals = contest.decide(entrants + contest.hidden_rivals(best))
            if chosen.terms in seen or len(seen) == ROUNDS:
                cancel = subsets.gram[0, 0] < 0.5 and chosen.share <= MISFIT
                if not (chosen.terms or contest.kept or cancel):
                    raise Unfit("no term explains any part of the known one")
                return self.report(chosen, rivals, subsets)

    def report(self, chosen: Subset, rivals: list[Subset], subsets: Subsets) -> Screening:
        chosen = subsets.fits.get(chosen.terms) or chosen
        # With the scatter of the residual as the unit, scores mean the same on clean data.
        unit = max(subsets.level, chosen.chi_square / subsets.rows.count)

        def score(subset: Subset) -> float:
            extra = len(subset.terms) - len(chosen.terms)
            return float((subset.chi_square - chosen.chi_square) / unit + PENALTY * extra)

        def entry(subset: Subset) -> dict[str, Any]:
            return {"terms": self.names(subset.terms), "score": score(subset)}

        others = [s for s in subsets.found() if not s.terms >= chosen.terms]
        others.sort(key=score)
        droppable = list(self.groups)
        firmness = {
            droppable[term]: score(best)
            for term in sorted(chosen.terms)
            if (best := next((s for s in others if term not in s.terms), None))
        }
        undecided = {i for i, n in enumerate(droppable) if self.open & set(self.real_names(n))}
        return Screening(
            self.names(chosen.terms | undecided),
            alternatives=[self.values(rival) for rival in rivals],
            firmness=firmness,
            runners_up=[entry(subset) for subset in others[:3]],
            path=[entry(subset) | {"misfit": float(subset.share)} for subset in subsets.path()],
            notes=self.notes(chosen.terms | undecided, subsets),
        )

    def notes(self, terms: Terms, subsets: Subsets) -> list[str]:
        """The dropped terms whose coefficient would be open if they were put back."""
        if not (blind := [list(self.groups)[term] for term in subsets.blind_to(terms)]):
            return []
        return [f"Dropped as not needed, though the data cannot rule them out: {', '.join(blind)}."]

    def terms_of(self, columns: frozenset[int]) -> Terms:
        return Terms(i for i, group in enumerate(self.groups.values()) if columns & set(group))

    def real_names(self, name: str) -> tuple[str, ...]:
        return self.library.notation.real_names(name)

    def names(self, terms: Terms) -> list[str]:
        """The coefficients that a set keeps, in the library's order."""
        dropped = {name for i, name in enumerate(self.groups) if i not in terms}
        return [c.name for c in self.library.coefficients if c.name not in dropped]

    def values(self, subset: Subset) -> list[str] | dict[str, float]:
        """A set's coefficients by name, with their values where each is one real factor."""
        names = self.names(subset.terms)
        if any(len(self.groups.get(name, ())) != 1 for name in names):
            return names
        return {name: float(subset.factors[self.groups[name][0]]) for name in names}


def _droppable(library: Library, columns: Columns) -> dict[str, list[int]]:
    """The columns that vanish with each coefficient that may be zero and is a plain factor."""
    tangled = {columns.form.coefficient_names[i] for i in columns.nonlinear}
    places = {factor.name: k for k, factor in enumerate(columns.factors) if factor.is_Symbol}
    groups = {}
    for symbol in library.coefficients:
        parts = library.notation.real_names(symbol.name)
        low, high = library.bounds.get(symbol.name, (0, 0))
        if low <= 0 <= high and tangled.isdisjoint(parts):
            groups[symbol.name] = [places[part] for part in parts if part in places]
    return groups
