"""Fits of many sets of terms on one whitened matrix, and the choice of a set's size."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from eqdisc.inference.weak.residual import WHITE_SLACK
from eqdisc.inference.weak.rows import Rows
from eqdisc.inference.weak.solve import noise_margin

PENALTY = 14.0
"""A term must lower the chi-square by this much. BIC's 5 or so lets false terms in."""
BEAM, NARROW_BEAM, BROAD_SIZES = 120, 15, 4
"""How many sets of one size are extended: at first, and once they have over BROAD_SIZES terms."""
FEW_TERMS = 20
"""Up to this many terms, every addition to a set is fitted and sets of every size are tried."""
FEWEST_ADDED, FRUITLESS = 6, 8
"""Of more terms: how many are tried on each set, and how many sizes past the best are tried."""
EXACT = 1e-6
"""A residual below this share of the known term needs no further term."""

Terms = frozenset[int]


class Subset(NamedTuple):
    """The fit of one set of terms."""

    terms: Terms
    factors: np.ndarray
    chi_square: float
    """In units of the measured white noise. Divide by the noise's level before comparing."""
    share: float
    """The residual beyond the noise and its scatter, as a share of the known term."""


class Subsets:
    """Fits sets of terms, each a group of columns, beside the columns that are always `kept`.

    A set's chi-square is its residual over the noise that its own factors bring. Far from the
    factors that the rows were whitened for, that ratio scatters widely. Given those factors as
    `about`, the noise's part is linearised there: then a false term gains only a chi-square of
    one degree of freedom, and distant sets are judged harshly.
    """

    def __init__(
        self,
        rows: Rows,
        groups: Sequence[Sequence[int]],
        kept: Sequence[int],
        level: float,
        about: np.ndarray | None = None,
    ) -> None:
        self.rows, self.groups, self.kept, self.level = rows, groups, list(kept), level
        self.norms = np.sqrt(np.where(rows.gram.diagonal() > 0, rows.gram.diagonal(), 1.0))
        self.norms[0] = math.sqrt(rows.known)
        outer = np.outer(self.norms, self.norms)
        self.gram, self.noise = rows.gram / outer, rows.noise / outer
        self.bias, self.unit = self.noise, None
        if about is not None:
            theta = about * self.norms / self.norms[0]
            self.unit = theta @ self.noise @ theta
            self.bias = np.zeros_like(self.noise)
            self.bias[0] += self.noise @ theta
            self.bias[:, 0] += self.noise @ theta
            self.bias[0, 0] -= self.unit
        self._signal = self.gram - level * self.bias
        self._firm = self.gram - noise_margin(rows.count) * level * self.noise
        self._doubt = (self._signal - self._firm).diagonal()
        self._members = np.zeros((len(groups), len(self.norms)))
        for member, group in zip(self._members, groups, strict=True):
            member[list(group)] = 1
        self.fits: dict[Terms, Subset | None] = {}

    def found(self) -> list[Subset]:
        """Every set that has been fitted and that the data determine."""
        return [subset for subset in self.fits.values() if subset]

    def most(self, level: float) -> float:
        """The largest chi-square that a true set may have under noise of this level."""
        return noise_margin(self.rows.count / 3) * level * self.rows.count

    def columns(self, terms: Terms) -> list[int]:
        return self.kept + [column for term in sorted(terms) for column in self.groups[term]]

    def fit(self, sets: Iterable[Terms]) -> list[Subset]:
        """The sets that the data determine, best first."""
        wanted, batches = list(dict.fromkeys(sets)), defaultdict(list)
        for terms in wanted:
            if terms not in self.fits:
                self.fits[terms] = None
                columns = self.columns(terms)
                batches[len(columns)].append((terms, columns))
        for batch in batches.values():
            self._fit_batch(*zip(*batch, strict=True))
        found = (self.fits[terms] for terms in wanted)
        return sorted(filter(None, found), key=lambda subset: subset.chi_square)

    def blind_to(self, terms: Terms) -> list[int]:
        """The terms whose coefficient would be open if they joined a set that is determined."""
        others = [term for term in range(len(self.groups)) if term not in terms]
        determined = {subset.terms for subset in self.fit(terms | {term} for term in others)}
        return [t for t in others if terms | {t} not in determined] if self.fit([terms]) else []

    def holding(self, term: int, largest: int) -> list[Subset]:
        """Good sets of up to this size that hold a term."""
        found = beam = self.fit([Terms({term})])
        for _ in range(1, largest):
            sets = [subset.terms for subset in beam[:FEWEST_ADDED]]
            beam = self.fit(t | {new} for t in sets for new in self._additions(t, FEWEST_ADDED))
            found = found + beam
        return found

    def search(self) -> None:
        """Grow sets a term at a time, until two sizes past one that leaves only noise."""
        beam, spare = [Terms()], 3
        self.fit(beam)
        for size in range(1, min(len(self.groups), int(self.rows.count / 3)) + 1):
            width = BEAM if size < BROAD_SIZES else NARROW_BEAM
            each = max(FEWEST_ADDED, 4 * width // len(beam))
            found = self.fit(t | {new} for t in beam for new in self._additions(t, each))
            beam = [s.terms for s in found[:width]]
            if found and found[0].share <= EXACT:
                spare = len(self.choose().terms) + 2 - size
            elif found and size >= FEW_TERMS:
                spare = len(self.choose().terms) + FRUITLESS - size
            if not found or spare <= 0:
                break

    def _additions(self, terms: Terms, most: int) -> list[int]:
        """The terms worth adding to a set. Of many, those that remove most of its residual."""
        others = [term for term in range(len(self.groups)) if term not in terms]
        if len(self.groups) <= FEW_TERMS:
            return others
        own = self.columns(terms)
        weights = np.linalg.lstsq(self._signal[np.ix_(own, own)], self._signal[own], rcond=1e-14)[0]
        explained = weights * self._signal[own]
        pulls = self._signal[0] - self._signal[0, own] @ weights
        sizes = self._signal.diagonal() - explained.sum(axis=0)
        # A column that would be left with little but noise cannot be determined.
        gains = np.where(sizes > self._doubt, pulls**2 / np.maximum(sizes, EXACT**2), -1.0)
        scores = self._members @ gains
        return sorted(others, key=scores.__getitem__, reverse=True)[:most]

    def path(self) -> list[Subset]:
        """The best set of each size, smallest first."""
        best: dict[int, Subset] = {}
        for subset in self.found():
            size = len(subset.terms)
            if size not in best or subset.chi_square < best[size].chi_square:
                best[size] = subset
        return [best[size] for size in sorted(best)]

    def choose(self) -> Subset:
        """The smallest set that no larger one beats."""
        path = self.path()
        return next(
            small
            for i, small in enumerate(path)
            if not any(self._beats(large, small) for large in path[i + 1 :])
        )

    def _beats(self, large: Subset, small: Subset) -> bool:
        extra = len(large.terms) - len(small.terms)
        if small.chi_square - large.chi_square <= PENALTY * extra * self.level:
            return False
        if small.share == 0:
            return self.level * self.noise[0, 0] > EXACT**2
        # Some term can always absorb part of a solver's error. The smaller the residual, the more
        # likely it is that error, and the more of it a term has to remove.
        price = np.interp(math.log10(small.share), [-4, -2.3, -1.5], [30, 5, 1.25])
        return bool(small.share > max(EXACT, large.share * price**extra))

    def _fit_batch(self, sets: Sequence[Terms], columns: Sequence[list[int]]) -> None:
        index = np.array(columns, dtype=int)
        index = np.column_stack([np.zeros(len(index), dtype=int), index])
        square = index[:, :, None], index[:, None, :]
        # A set with an open direction can fit by a relation among its own terms, or by noise.
        firm = self._firm[square]
        good = np.linalg.eigvalsh(firm[:, 1:, 1:]).min(axis=1, initial=1) > EXACT**2
        index, gram, bias = index[good], self.gram[square][good], self.bias[square][good]
        signal = gram - self.level * bias
        theta = np.ones(index.shape)
        theta[:, 1:] = -np.linalg.solve(signal[:, 1:, 1:], signal[:, 1:, :1])[..., 0]
        left, noise = (np.einsum("si,sij,sj->s", theta, m, theta) for m in (gram, bias))
        unit = np.maximum(noise if self.unit is None else self.unit, 1e-300)
        # The Gram matrix cannot show a residual below its own rounding.
        left = np.maximum(left + self.level * (unit - noise), 1e-15 * np.sum(theta**2, axis=1))
        allowed = self.level * WHITE_SLACK * (1 + 3 * math.sqrt(2 / self.rows.count))
        shares = np.sqrt(np.maximum(left - allowed * unit, 0))
        factors = np.zeros((len(index), len(self.norms)))
        np.put_along_axis(factors, index, theta * self.norms[0] / self.norms[index], axis=1)
        determined = (terms for terms, ok in zip(sets, good, strict=True) if ok)
        chi_squares = self.rows.count * left / unit
        for fit in zip(determined, factors, chi_squares.tolist(), shares.tolist(), strict=True):
            self.fits[fit[0]] = Subset(*fit)
