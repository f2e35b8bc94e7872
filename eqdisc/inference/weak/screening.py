"""The pre-screen: the fewest terms that leave only noise, and any rivals that do as well."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from eqdisc.data.observations import Observations
from eqdisc.inference.rank import split_directions
from eqdisc.inference.screened import Screening
from eqdisc.inference.weak.blocks import Blocks
from eqdisc.inference.weak.columns import Columns
from eqdisc.inference.weak.fit import System, Unfit, fit_library, open_blocks, with_colour
from eqdisc.inference.weak.proposals import default_optimizers, propose
from eqdisc.inference.weak.residual import assess
from eqdisc.inference.weak.solve import noise_margin
from eqdisc.inference.weak.subsets import EXACT, PENALTY, Subset, Subsets, Terms
from eqdisc.inference.weak.whiten import Rows
from eqdisc.symbolic.library import Library

SEARCHED_WHOLE = 20
"""Up to this many terms our own search misses nothing that PySINDy's optimisers would propose."""
ROUNDS = 6
MISFIT = 0.02
"""A set that leaves more than this share of the known term does not fit, so it has no rivals."""
TIES = (4.5, 2.6)
"""The chi-squares of two true equations differ by up to this many times the root of the number of
rows: on the usual bumps, and on the wide ones."""
SHORTLIST = 3
"""The most rival sets from each weighting that are refitted with weights of their own."""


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
        self.anchor = anchor
        self.open_systems(blocks, columns)
        self.groups = _droppable(library, columns)
        grouped = {column for group in self.groups.values() for column in group}
        self.kept = [k for k in range(1, len(columns)) if k not in grouped]

    def open_systems(self, blocks: Blocks, columns: Columns) -> None:
        self.system = System(blocks, columns, self.anchor)
        self.wide = System(blocks.widened(), columns, self.anchor)
        self.own: dict[tuple[Terms, System], tuple[Subset, Subsets]] = {}

    def run(self, optimizers: Sequence[Any], seed: int) -> Screening:
        if len(self.groups) > SEARCHED_WHOLE:
            optimizers = [*default_optimizers(), *optimizers]
        neutral = self.neutral()
        blocks, columns = self.system.blocks, self.system.columns
        if neutral.level > 1 and not blocks.white:
            factors = self.refit(neutral.choose())[0].factors
            self.open_systems(with_colour(blocks, columns, self.anchor, factors), columns)
            neutral = self.neutral()
        chosen, seen = neutral.choose(), set()
        while True:
            seen.add(chosen.terms)
            subsets = self.refit(chosen)[1]
            subsets.search()
            subsets.fit(self.terms_of(p) for p in propose(subsets.rows.white, optimizers, seed))
            best = subsets.choose() if subsets.path() else chosen
            if best.share > 0 or subsets.level * subsets.noise[0, 0] < EXACT**2:
                chosen, rivals = best, _exact_rivals(best, subsets)
            else:
                chosen, rivals = self.contest([chosen, best, *_shortlist(best, subsets, neutral)])
            if chosen.terms in seen or len(seen) == ROUNDS:
                cancel = subsets.gram[0, 0] < 0.5 and chosen.share <= MISFIT
                if not (chosen.terms or self.kept or cancel):
                    raise Unfit("no term explains any part of the known one")
                return self.report(chosen, rivals, subsets)

    def neutral(self) -> Subsets:
        """A search with weights that favour no equation, as one set's own would hide its rivals."""
        norms = np.linalg.norm(self.wide.plain, axis=0)
        norms[0] = math.sqrt(self.wide.known)
        blend = norms[0] / np.where(norms > 0, norms, np.inf)
        rows = self.wide.whiten(blend)
        plain = self.subsets(rows, 0.0, blend)
        plain.search()
        if not plain.path():
            raise Unfit("the terms that cannot be dropped are not determined")
        corrected = self.subsets(rows, self.refit(plain.choose(), self.wide)[1].level)
        corrected.search()
        return corrected if corrected.path() else plain

    def subsets(self, rows: Rows, level: float, about: np.ndarray | None = None) -> Subsets:
        return Subsets(rows, list(self.groups.values()), self.kept, level, about)

    def refit(self, subset: Subset, system: System | None = None) -> tuple[Subset, Subsets]:
        """A set's fit under weights of its own, and the fitter of other sets with those weights."""
        key = (subset.terms, system or self.system)
        if key not in self.own:
            fitted = subset
            for _ in range(3):
                before, rows = fitted.factors, key[1].whiten(fitted.factors)
                subsets = self.subsets(rows, assess(rows, before, 0).level)
                left, unit = np.sum((rows.white @ before) ** 2), before @ rows.noise @ before
                fitted = replace(fitted, chi_square=rows.count * left / unit)
                fitted = next(iter(subsets.fit([subset.terms])), fitted)
                change = fitted.factors - before
                if change @ rows.noise @ change < 0.01 * unit:
                    break
            subsets = self.subsets(rows, assess(rows, fitted.factors, 0).level, fitted.factors)
            self.own[key] = next(iter(subsets.fit([subset.terms])), fitted), subsets
        return self.own[key]

    def contest(self, entrants: list[Subset]) -> tuple[Subset, list[Subset]]:
        """The best set and its rivals under noise, each judged with weights of its own.

        A set can pass for a fit by magnifying the noise until its misfit drowns. Wider bumps
        average that noise down, so a close contest is run on them again.
        """
        entrants = list({s.terms: self.refit(s)[0] for s in entrants}.values())
        scores, rounds = np.zeros(len(entrants)), []
        for weight, (system, tie) in enumerate(zip((self.system, self.wide), TIES, strict=True), 1):
            residuals = self.residuals(entrants, system)
            sizes = np.array([len(s.terms) for s in entrants])
            scores += weight * (np.sum(residuals**2, axis=1) + PENALTY * sizes)
            best = int(np.argmin(scores))
            rounds.append((residuals, tie * math.sqrt(np.count_nonzero(residuals[best]))))
            tied = np.all([_ties(r, sizes, best, most) for r, most in rounds], axis=0)
            # A set that ties with the winner but is smaller may yet win on the wide bumps.
            stay = tied | (sizes < sizes[best]) & (scores - scores[best] < 2 * rounds[0][1])
            winner = entrants[best]
            rivals = [s for s in compress(entrants, tied) if _may_rival(s, winner)]
            entrants, scores = list(compress(entrants, stay)), scores[stay]
            rounds = [(r[stay], most) for r, most in rounds]
            if not any(_may_rival(s, winner) for s in entrants):
                break
        return winner, _minimal(rivals)

    def residuals(self, entrants: list[Subset], system: System) -> np.ndarray:
        """Each set's whitened residual, in units of the noise, scaled to a common count of rows."""
        fits = [self.refit(subset, system) for subset in entrants]
        level = min(subsets.level for _, subsets in fits)
        count = np.mean([subsets.rows.count for _, subsets in fits])
        residuals = []
        for fitted, subsets in fits:
            residual = subsets.rows.white @ fitted.factors
            square = fitted.chi_square / level * count / subsets.rows.count
            residuals.append(residual * math.sqrt(square / (residual @ residual)))
        return np.array(residuals)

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
        return replace(
            Screening(self.names(chosen.terms | undecided)),
            alternatives=[self.values(rival) for rival in rivals],
            firmness=firmness,
            runners_up=[entry(subset) for subset in others[:3]],
            path=[entry(subset) | {"misfit": float(subset.share)} for subset in subsets.path()],
            notes=self.notes(chosen.terms | undecided, subsets),
        )

    def notes(self, terms: Terms, subsets: Subsets) -> list[str]:
        """The dropped terms whose coefficient would be open if they were put back."""
        dropped = [term for term in range(len(self.groups)) if term not in terms]
        determined = {subset.terms for subset in subsets.fit(terms | {term} for term in dropped)}
        blind = [list(self.groups)[term] for term in dropped if terms | {term} not in determined]
        if not blind or not subsets.fit([terms]):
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


def _ties(residuals: np.ndarray, sizes: np.ndarray, best: int, most: float) -> np.ndarray:
    """Which sets fit as well as the best. Residuals that are alike differ little by chance."""
    squares = np.sum(residuals**2, axis=1) + PENALTY / 2 * sizes
    scatter = 2 * np.linalg.norm(residuals - residuals[best], axis=1)
    return squares - squares[best] <= np.minimum(
        np.where(sizes > sizes[best], 2, 3) * scatter, most
    )


def _may_rival(subset: Subset, chosen: Subset) -> bool:
    """Whether a set lacks one of the chosen terms, and has at most two terms more."""
    return len(subset.terms) <= len(chosen.terms) + 2 and not subset.terms >= chosen.terms


def _minimal(subsets: Iterable[Subset]) -> list[Subset]:
    """The sets that hold none of the others, smallest first."""
    kept: list[Subset] = []
    for subset in sorted(subsets, key=lambda s: (len(s.terms), s.chi_square)):
        if not any(subset.terms >= other.terms for other in kept):
            kept.append(subset)
    return kept


def _exact_rivals(chosen: Subset, subsets: Subsets) -> list[Subset]:
    """The rivals where the residual is not noise: those that fit to within solver error."""
    share = chosen.share
    if share > MISFIT:
        return []
    floor = max(EXACT, min(300 * share, 1e-4), min(2 * share, 1.05 * share + 5e-3))
    rivals = (s for s in subsets.found() if _may_rival(s, chosen) and s.share <= floor)
    return _minimal(rivals)[: 2 * SHORTLIST]


def _shortlist(chosen: Subset, *pools: Subsets) -> list[Subset]:
    """The sets that may rival the chosen one under noise, from each weighting of the rows."""
    found = []
    for pool in pools:
        most = noise_margin(pool.rows.count / 3) * pool.level * pool.rows.count
        close = [s for s in pool.found() if _may_rival(s, chosen) and s.chi_square <= most]
        found += _minimal(close)[:SHORTLIST]
    return found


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
