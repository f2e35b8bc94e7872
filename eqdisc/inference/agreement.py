"""Whether the stages of a fit agree, and which of them gives its numbers."""

from collections.abc import Mapping
from itertools import combinations
from math import hypot
from statistics import median

from eqdisc.inference.measuring import SIGMAS, SIGNIFICANT
from eqdisc.inference.stage import Stage

CLEARLY = 2
"""A stage is clearly more precise when its error bars are typically this many times smaller."""
CLOSER = 10
"""A stage that misses the data beyond their noise leads only if it misses by so many times less."""


def leading(stages: Mapping[str, Stage]) -> str:
    """The weak form where it applies, unless the PINN agrees and is clearly more precise."""
    fitted = [name for name, stage in stages.items() if stage.status != "failed"]
    if not fitted:
        return list(stages)[-1]
    first = "weak" if "weak" in fitted else fitted[0]
    return next((name for name in fitted if _improves(stages[name], stages[first])), first)


def disagreements(stages: Mapping[str, Stage]) -> list[str]:
    """Where stages that finished differ beyond their errors."""
    finished = [(name, stage) for name, stage in stages.items() if stage.status == "converged"]
    return [
        f"The {one} and {other} stages disagree: {difference}."
        for (one, first), (other, second) in combinations(finished, 2)
        for difference in _differences(first, second)
    ]


def _differences(first: Stage, second: Stage) -> list[str]:
    ours, theirs = first.determined, second.determined
    sigmas = {
        name: abs(ours[name][0] - theirs[name][0]) / hypot(ours[name][1], theirs[name][1])
        for name in ours
        if name in theirs
    }
    found = [f"{n} differs by {z:.2g} standard errors" for n, z in sigmas.items() if z > SIGMAS]
    if first.verdict != second.verdict:
        found.append(f"their verdicts are {first.verdict} and {second.verdict}")
    return found


def _improves(stage: Stage, on: Stage) -> bool:
    ours, theirs = stage.determined, on.determined
    if stage.status != "converged" or not ours or set(ours) != set(theirs):
        return False
    closer = CLOSER * (stage.misfit.relative or 0) <= (on.misfit.relative or 0)
    if (stage.misfit.p or 0) < SIGNIFICANT and not closer:
        # A network takes up much of a systematic error, so its error bars then flatter it.
        return False
    gain = median(theirs[name][1] / ours[name][1] for name in ours)
    return gain >= CLEARLY and not _differences(stage, on)
