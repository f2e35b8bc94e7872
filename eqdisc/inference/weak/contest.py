"""Sets of terms, each judged with weights of its own: the best, and those that do as well."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np

from eqdisc.inference.weak.blocks import Blocks
from eqdisc.inference.weak.columns import Columns
from eqdisc.inference.weak.residual import MISFIT, assess
from eqdisc.inference.weak.rows import Rows
from eqdisc.inference.weak.subsets import EXACT, FEW_TERMS, PENALTY, Subset, Subsets, Terms
from eqdisc.inference.weak.system import System, Unfit

TIES = (4.5, 2.6)
"""The chi-squares of two true equations differ by up to this many times the root of the number of
rows: on the usual bumps, and on the wide ones if the points are regular."""
SHORTLIST = 3
"""The most rival sets from each weighting that are refitted with weights of their own."""
DROWNED = 0.1
"""A column whose sum of squares holds this share of noise is poorly seen with those weights."""


class Contest:
    """Each group of columns is a term that may be dropped. The other columns are always kept."""

    def __init__(
        self, blocks: Blocks, columns: Columns, anchor: np.ndarray, groups: Sequence[list[int]]
    ) -> None:
        self.system = System(blocks, columns, anchor, gauge=False)
        self.wide = System(blocks.widened(), columns, anchor, gauge=False)
        self.groups, self.many = groups, len(groups) > FEW_TERMS
        grouped = {column for group in groups for column in group}
        self.kept = [k for k in range(1, len(columns)) if k not in grouped]
        self.own: dict[tuple[Terms, System], tuple[Subset, Subsets]] = {}
        norms = np.linalg.norm(self.wide.plain, axis=0)
        norms[0] = math.sqrt(self.wide.known)
        self.blend = norms[0] / np.where(norms > 0, norms, np.inf)
        """Factors that make each column as large as the known one."""

    def neutral(self) -> tuple[Subset, Subsets]:
        """A first guess, and a search with weights that favour no equation.

        One set's own weights would hide its rivals.
        """
        rows = (self.wide.whiten_sketched if self.many else self.wide.whiten)(self.blend)
        plain = self.subsets(rows, 0.0, self.blend)
        plain.search()
        if not plain.path():
            raise Unfit("the terms that cannot be dropped are not determined")
        corrected = self.subsets(rows, self.refit(plain.choose(), self.wide)[1].level)
        corrected.search()
        if not corrected.path():
            return plain.choose(), plain
        if not self.many:
            return corrected.choose(), corrected
        # Among many terms, some sets always pass by magnifying the noise, and crowd the true one
        # out. The uncorrected fit shuns those, and so does a search about it.
        corrected.fit(subset.terms for subset in plain.found())
        guess = self._best_near(plain.choose())
        if guess.share > MISFIT:
            # The uncorrected fit takes noise for solver error, and so may stop short on its path.
            path = self.subsets(rows, corrected.level)
            if path.fit(subset.terms for subset in plain.path()):
                fuller = self._best_near(path.choose())
                vouched = any(len(fuller.terms ^ subset.terms) <= 2 for subset in plain.path())
                guess = fuller if vouched and fuller.share < guess.share else guess
        return guess, corrected

    def _best_near(self, guess: Subset) -> Subset:
        rows = self.system.whiten_sketched(guess.factors)
        near = self.subsets(rows, assess(rows, guess.factors, 0).level, guess.factors)
        near.search()
        return near.choose() if near.path() else guess

    def hidden_rivals(self, chosen: Subset) -> list[Subset]:
        """Sets that may rival the chosen one by a term that its own weights drown in noise.

        Weights for u_t + c*u_x magnify the noise in u_xxx, so no search with them finds KdV.
        """
        own, found = self.refit(chosen)[1], []
        shares = [own.level * own.noise.diagonal()[group].max(initial=0) for group in self.groups]
        drowned = [t for t, share in enumerate(shares) if share > DROWNED and t not in chosen.terms]
        # Linear terms come first, as their weights suit all of the grid alike.
        responses = self.wide.columns.responses.values()
        varying = {k for weights in responses for k, w in weights.items() if not w.is_number}
        drowned.sort(key=lambda term: (not varying.isdisjoint(self.groups[term]), shares[term]))
        for term in drowned[:SHORTLIST]:
            pool = self._weighted_for(self.groups[term], own.level)
            holding = [
                s for s in pool.holding(term, len(chosen.terms) + 2) if _may_rival(s, chosen)
            ]
            holding.sort(key=lambda s: s.chi_square + PENALTY * own.level * len(s.terms))
            corrected = self.subsets(pool.rows, own.level)
            fits = corrected.fit(subset.terms for subset in holding[:2])
            found += [s for s in fits if s.chi_square <= corrected.most(own.level)]
        # The wide bumps are few, so they weed these out cheaply.
        refits = (self.refit(subset, self.wide) for subset in found)
        return [s for s, pool in refits if s.chi_square <= pool.most(own.level)]

    def _weighted_for(self, group: list[int], level: float) -> Subsets:
        """A fitter with the weights of the known term beside one with as much signal.

        It is uncorrected, so that it shuns the sets that magnify the noise.
        """
        whiten = self.wide.whiten_sparse if self.many else self.wide.whiten
        factors = np.zeros(len(self.blend))
        factors[0], factors[group] = 1, self.blend[group]
        rows = whiten(factors)
        sizes = rows.gram.diagonal()[group]
        signal = np.maximum(sizes - level * rows.noise.diagonal()[group], DROWNED * sizes)
        factors[group] = np.sqrt(rows.known / np.where(signal > 0, signal, np.inf))
        return self.subsets(whiten(factors), 0.0, factors)

    def subsets(self, rows: Rows, level: float, about: np.ndarray | None = None) -> Subsets:
        return Subsets(rows, self.groups, self.kept, level, about)

    def refit(self, subset: Subset, system: System | None = None) -> tuple[Subset, Subsets]:
        """A set's fit under weights of its own, and the fitter of other sets with those weights."""
        key = (subset.terms, system or self.system)
        if key not in self.own:
            fitted, whiten = subset, key[1].whiten_sparse if self.many else key[1].whiten
            for _ in range(3):
                before, rows = fitted.factors, whiten(fitted.factors)
                subsets = self.subsets(rows, assess(rows, before, 0).level)
                left, unit = np.sum((rows.white @ before) ** 2), before @ rows.noise @ before
                fitted = fitted._replace(chi_square=rows.count * left / unit)
                fitted = next(iter(subsets.fit([subset.terms])), fitted)
                change = fitted.factors - before
                if change @ rows.noise @ change < 0.01 * unit:
                    break
            subsets = self.subsets(rows, assess(rows, fitted.factors, 0).level, fitted.factors)
            self.own[key] = next(iter(subsets.fit([subset.terms])), fitted), subsets
        return self.own[key]

    def decide(self, entrants: list[Subset]) -> tuple[Subset, list[Subset]]:
        """The best set and its rivals under noise, each judged with weights of its own.

        A set can pass for a fit by magnifying the noise until its misfit drowns. Wider bumps
        average that noise down, so a close contest is run on them again.
        """
        entrants = list({s.terms: self.refit(s)[0] for s in entrants}.values())
        scores, rounds = np.zeros(len(entrants)), []
        ties = (TIES[0],) * 2 if self.system.blocks.irregular else TIES
        for weight, (system, tie) in enumerate(zip((self.system, self.wide), ties, strict=True), 1):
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


def exact_rivals(chosen: Subset, subsets: Subsets) -> list[Subset]:
    """The rivals where the residual is not noise: those that fit to within solver error."""
    share = chosen.share
    if share > MISFIT:
        return []
    floor = max(EXACT, min(300 * share, 1e-4), min(2 * share, 1.05 * share + 5e-3))
    rivals = (s for s in subsets.found() if _may_rival(s, chosen) and s.share <= floor)
    return _minimal(rivals)[: 2 * SHORTLIST]


def shortlist(chosen: Subset, *pools: Subsets) -> list[Subset]:
    """The sets that may rival the chosen one under noise, from each weighting of the rows."""
    found = []
    for pool in pools:
        most = pool.most(pool.level)
        close = [s for s in pool.found() if _may_rival(s, chosen) and s.chi_square <= most]
        found += _minimal(close)[:SHORTLIST]
    return found
