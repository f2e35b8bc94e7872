"""The measurements that one network draws on, and what their residuals say of noise."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from eqdisc.data.observations import Samples

HELD_OUT = 8
"""One measurement in so many is never trained on."""
CHECKED = 1500
"""The fewest of those that a check draws, if there are as many."""
NEIGHBOURS = 8


@dataclass(frozen=True)
class Scatter:
    """The mean square of a field's residuals on held-out points."""

    noise: float
    """The part that neighbouring points do not share."""
    systematic: float
    doubt: float = 0.0
    """The standard error of that split."""
    trained: float = 1.0
    """The mean square on the points that were trained on."""
    variance: float = 1.0
    """That of the measurements themselves."""

    @property
    def total(self) -> float:
        return self.noise + self.systematic

    @property
    def slight(self) -> bool:
        """Whether the network's own error is small beside the noise."""
        return self.systematic < min(0.1 * self.noise + 2 * self.doubt, 0.5 * self.noise)

    @property
    def noisy(self) -> bool:
        """Whether noise is what limits the fit: its own error is slight, or is fitted noise."""
        return self.slight or (self.trained < 1.1 * self.noise and self.systematic < 3 * self.noise)


class Pool:
    """Measurements of one field, in random order, with the network's latest errors on them."""

    def __init__(self, samples: Samples, metric: np.ndarray) -> None:
        self.samples = samples
        self.errors = samples.values - np.median(samples.values)
        self.importance = importance(np.abs(self.errors))
        sigma = np.ones(samples.size) if samples.sigma is None else samples.sigma
        self.precision = np.mean(sigma**-2.0) ** -0.5 / sigma
        """Each measurement's weight against the others, from its stated uncertainty."""
        self._held = samples.size // HELD_OUT
        self._tree = KDTree(samples.points / metric, balanced_tree=False, compact_nodes=False)

    @property
    def trainable(self) -> int:
        return self.samples.size - self._held

    def training(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """The indices of up to `count` points to train on, outliers left out."""
        index = self._held + draw(self.importance[self._held :], count, rng)
        return index[~self._outliers(index, self._neighbours(index))]

    def held_out(self, trained: int, rng: np.random.Generator) -> np.ndarray:
        """The indices of held-out points, drawn like a training set of that size."""
        count = max(round(trained / self.trainable * self._held), CHECKED)
        index = draw(self.importance[: self._held], count, rng)
        return index[~self._outliers(index, self._neighbours(index))]

    def scatter(self, trained: np.ndarray, unit: float, rng: np.random.Generator) -> Scatter:
        """The errors of a network that was trained on these points."""
        index = self.held_out(len(trained), rng)
        near = self._neighbours(index)
        kept = ~self._outliers(near[:, 0], near[:, 1:])
        if not kept.any():
            return Scatter(0.0, float(np.mean(self.errors**2)) / unit**2)
        own, other = ((self.errors * self.precision)[i[kept]] / unit for i in (index, near[:, 0]))
        total, shared = np.mean(own**2), own * other
        systematic = float(np.clip(shared.mean(), 0, total))
        return Scatter(
            noise=float(total - systematic),
            systematic=systematic,
            doubt=float(shared.std() / len(own) ** 0.5),
            trained=float(np.mean((self.errors * self.precision)[trained] ** 2) / unit**2),
            variance=float(np.var(self.samples.values[index[kept]] / unit)),
        )

    def _neighbours(self, index: np.ndarray) -> np.ndarray:
        return self._tree.query(self._tree.data[index], NEIGHBOURS + 1)[1][:, 1:]

    def _outliers(self, index: np.ndarray, near: np.ndarray) -> np.ndarray:
        """Errors far beyond both their neighbours' and the bulk's. A hard feature has neither."""
        sizes = np.abs(self.errors * self.precision)
        local = np.median(sizes[near], axis=1)
        return (sizes[index] > 6 * local) & (sizes[index] > 4 * np.quantile(sizes, 0.9))


def importance(*signals: np.ndarray) -> np.ndarray:
    """Weights for drawing points: a fifth uniform, the rest in proportion to the signals."""
    shares = [signal / signal.mean() for signal in signals if signal.mean() > 0]
    return 0.2 + 0.8 * np.mean(shares or [np.ones_like(signals[0])], axis=0)


def draw(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `count` distinct indices, in proportion to the weights (Efraimidis and Spirakis)."""
    if count >= len(weights):
        return np.arange(len(weights))
    return np.argpartition(rng.exponential(size=len(weights)) / weights, count)[:count]
