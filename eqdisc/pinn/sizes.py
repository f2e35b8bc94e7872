"""How wide the inverse PINN's networks are, and how many points they get."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from eqdisc.pinn.options import Training
from eqdisc.pinn.patch import Patch
from eqdisc.pinn.trainer import MOST_ENTRIES

Purpose = Literal["train", "check", "correct"]

WIDTHS = (12, 17, 24)
SKETCH_WIDTH, SKETCH_SAMPLES = 8, 1000
FEWEST_SAMPLES, FEWEST_COLLOCATION, POINTS_A_WEIGHT = 1500, 1200, 1.2
NOISY, DENSE = 6, 2
"""Factors on the data rows where noise must average out, and on all rows for a correction."""
FEWEST_LIGHT, LIGHT = 400, 0.7
"""On clean data, training need only shape the features, which takes few points a weight."""
MOST_DENSITY = 3


def point_counts(patch: Patch, options: Training, purpose: Purpose) -> tuple[int, int]:
    """The data rows of each field, and the collocation points."""
    size = patch.surrogate.network.size
    samples = max(FEWEST_SAMPLES, POINTS_A_WEIGHT * size)
    count = max(FEWEST_COLLOCATION, POINTS_A_WEIGHT * size)
    if not (patch.check.clean and patch.alone.clean):
        samples, count = samples * (NOISY if patch.check.noisy else 1), count * patch.density
    elif purpose == "train":
        samples = count = max(FEWEST_LIGHT, LIGHT * size) * patch.density
    elif purpose == "correct":
        samples, count = DENSE * samples, DENSE * count
    return options.samples or round(samples), options.collocation or round(count)


def room_to_widen(patches: Sequence[Patch], patch: Patch, width: int) -> bool:
    """Whether the most points that the networks may then get stay within the limit on memory."""
    form = patch.form
    rows = POINTS_A_WEIGHT * (NOISY * len(form.fields) + MOST_DENSITY * len(form.residuals))
    entries = 0.0
    for each in patches:
        network = each.surrogate.network
        size = (replace(network, width=width) if each is patch else network).size
        entries += (rows * max(size, FEWEST_SAMPLES) + 3 * size) * size
    return entries < MOST_ENTRIES
