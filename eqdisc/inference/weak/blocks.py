"""The data as blocks of bounded size, over which every pass of the weak form is a map."""

from __future__ import annotations

import copy
import itertools
import math
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from eqdisc.data.observations import Experiment, Grid, Observations
from eqdisc.errors import EqdiscError, SolverError
from eqdisc.inference.weak.patches import Colour, Patch, highest_orders, make_patches
from eqdisc.inference.weak.signals import measure
from eqdisc.symbolic.form import Form

BLOCK_VALUES = 2_400_000
BLOCK_SIDE = 1_500
"""Operators along an axis are dense matrices, so their cost per point grows with its length."""
HELD_VALUES = 8_000_000
"""Data up to this size stay in memory between passes."""
HELD_BLOCKS = 4
"""Of larger data, so many blocks are held, and set the weights for one pass over them all."""
FEWEST_POINTS = 7

T = TypeVar("T")


def weak_obstacle(form: Form, observations: Observations) -> str | None:
    """Why the weak form does not apply, as a phrase for users; None if it does."""
    for experiment in observations:
        for name in form.fields:
            if name not in experiment.fields:
                return f"{name} is not measured"
            if not isinstance(experiment.fields[name], Grid):
                return f"{name} is measured at scattered points, not on a grid"
        axes = _axes(form, experiment)
        for name, grid in _grids(form, experiment).items():
            for own, x in zip(grid.axes, axes, strict=True):
                spread = len(own) == 1 and name in form.given
                same = len(own) == len(x) and np.allclose(own, x, 0, 1e-9 * np.ptp(x))
                if not (spread or same):
                    return "the fields are measured on different grids"
        for axis, x, order in zip(form.axis_names, axes, highest_orders(form), strict=True):
            if len(x) < (needed := FEWEST_POINTS + order):
                return f"{axis} has {len(x)} points, and the weak form needs {needed}"
    return None


@dataclass(frozen=True)
class Block:
    """A box in one experiment's grid, which is read only when it is needed."""

    form: Form
    axes: tuple[np.ndarray, ...]
    grids: dict[str, Grid]

    @staticmethod
    def cut(form: Form, experiment: Experiment, index: tuple[slice, ...]) -> Block:
        axes = tuple(
            np.asarray(x[i], float) for x, i in zip(_axes(form, experiment), index, strict=True)
        )
        grids = {}
        for name, grid in _grids(form, experiment).items():
            own = tuple(i if n > 1 else slice(1) for i, n in zip(index, grid.shape, strict=True))
            grids[name] = Grid(
                tuple(x if n > 1 else x[:1] for x, n in zip(axes, grid.shape, strict=True)),
                grid.values[own],
                None if grid.sigma is None else grid.sigma[own],
            )
        return Block(form, axes, grids)

    def patches(self) -> list[Patch]:
        signals = {}
        for name, grid in self.grids.items():
            sigma = None if grid.sigma is None else Grid(grid.axes, grid.sigma).block()
            signals[name] = measure(grid.block(), sigma, grid.axes)
        return make_patches(self.axes, signals, self.form)


class Blocks:
    """All the blocks of some observations. With an executor, its workers read and reduce them."""

    def __init__(self, form: Form, observations: Observations, executor: Executor | None) -> None:
        self.executor = executor
        self.widenings, self.colour, self.faint_sigma = 0, Colour(), 0.0
        self.blocks = [
            Block.cut(form, experiment, index)
            for experiment in observations
            for index in _tiles([len(x) for x in _axes(form, experiment)], len(form.fields))
        ]
        self.streamed: list[Block] = []
        """The blocks that are read once, and not held."""
        size = sum(grid.size for e in observations for grid in _grids(form, e).values())
        if size > HELD_VALUES and (count := len(self.blocks)) > HELD_BLOCKS:
            # Steps of the golden ratio do not keep to one place along any axis of the tiling.
            held = {int((0.5 + 0.618 * step) % 1 * count) for step in range(HELD_BLOCKS)}
            self.streamed = [block for i, block in enumerate(self.blocks) if i not in held]
            self.blocks = [self.blocks[i] for i in sorted(held)]
        self._held: list[Patch] | None = None

    def sample(self) -> list[Patch]:
        """Patches in memory: all of them, or an even sample if the rest are streamed."""
        if self._held is None:
            patches = [patch for block in self.blocks for patch in block.patches()]
            self.faint_sigma = max(patch.faint_sigma or patch.sigma / 30 for patch in patches)
            self._held = [patch.levelled(self.faint_sigma) for patch in patches]
        return self._held

    def coloured(self, find: Callable[[Patch], Colour]) -> Blocks:
        """The same blocks with the colour of their noise known. Streamed ones share the median."""
        known = copy.copy(self)
        known._held = [replace(patch, colour=find(patch)) for patch in self.sample()]
        found = sorted(patch.colour for patch in known._held if patch.colour.blurs)
        known.colour = found[len(found) // 2] if found else Colour()
        return known

    @property
    def white(self) -> bool:
        """Whether there is no sign of correlation in the noise."""
        return all(signal.white for patch in self.sample() for signal in patch.signals.values())

    @property
    def irregular(self) -> bool:
        """Whether there is noise on irregular points, where narrow bumps magnify it."""
        return any(patch.irregular and not patch.faint_sigma for patch in self.sample())

    @property
    def bump_count(self) -> int:
        """That of the patches in memory."""
        return sum(math.prod(patch.shape) for patch in self.sample())

    def widened(self) -> Blocks:
        """The same blocks with wider bumps."""
        wider = copy.copy(self)
        wider._held = [patch.widened() for patch in self.sample()]
        wider.widenings += 1
        return wider

    def stream(self, function: Callable[[Patch], T]) -> list[T]:
        """A function of every patch that is not held, in a fixed order."""
        work = partial(_map_block, function, self.widenings, self.colour, self.faint_sigma)
        if self.executor is None:
            return [result for block in self.streamed for result in work(block)]
        futures = [self.executor.submit(work, block) for block in self.streamed]
        try:
            return [result for future in futures for result in future.result()]
        except (EqdiscError, np.linalg.LinAlgError):
            raise
        except Exception as error:
            raise SolverError(
                f"The workers could not read a block ({type(error).__name__}: {error}). Each needs "
                "eqdisc, the data at the same path, and about 1 GB for each of its threads."
            ) from None
        finally:
            for future in futures:
                future.cancel()


def _map_block(
    function: Callable[[Patch], T], widenings: int, colour: Colour, sigma: float, block: Block
) -> list[T]:
    patches = [replace(patch, colour=colour).levelled(sigma) for patch in block.patches()]
    for _ in range(widenings):
        patches = [patch.widened() for patch in patches]
    return [function(patch) for patch in patches]


def _tiles(shape: list[int], fields: int) -> Iterator[tuple[slice, ...]]:
    counts = [math.ceil(n / BLOCK_SIDE) for n in shape]
    while True:
        sides = [n / count for n, count in zip(shape, counts, strict=True)]
        if math.prod(sides) * math.sqrt(fields) <= BLOCK_VALUES:
            break
        counts[int(np.argmax(sides))] += 1
    cuts = (
        np.linspace(0, n, c + 1, dtype=int).tolist() for n, c in zip(shape, counts, strict=True)
    )
    return itertools.product(*([slice(*ends) for ends in itertools.pairwise(c)] for c in cuts))


def _grids(form: Form, experiment: Experiment) -> dict[str, Grid]:
    fields = {name: experiment.fields[name] for name in form.fields}
    return {name: grid for name, grid in fields.items() if isinstance(grid, Grid)}


def _axes(form: Form, experiment: Experiment) -> tuple[np.ndarray, ...]:
    return _grids(form, experiment)[form.unknown_fields[0]].axes
