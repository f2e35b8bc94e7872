"""What a result keeps of the networks: their sizes, errors and a sample of their fit."""

from typing import Any

import numpy as np

from eqdisc.data.observations import Experiment
from eqdisc.pinn.joint import Joint
from eqdisc.pinn.patch import Patch

PREVIEW = 1500


def describe(joint: Joint, experiment: Experiment) -> dict[str, Any]:
    """The run as JSON values. The noise and the preview are those of `experiment`."""
    patches = best.retired + best.patches if (best := joint.best) else joint.patches
    first = [patch for patch in patches if patch.experiment is experiment]
    shown = [patch for patch in first if patch.whole] or first
    closest = min(first, key=lambda patch: patch.check.total, default=None)
    return {
        "device": str(joint.device),
        "steps": joint.steps,
        "noise": {
            name: scatter.noise**0.5 * closest.amplitude(name)
            for name, scatter in closest.check.fields.items()
        }
        if closest
        else {},
        "history": joint.trainer.history,
        "networks": [_network(patch) for patch in patches],
        "preview": {name: _preview(shown, name) for patch in shown[:1] for name in patch.pools},
    }


def _network(patch: Patch) -> dict[str, Any]:
    network = patch.surrogate.network
    return {
        "box": dict(zip(patch.form.axis_names, patch.box.T.tolist(), strict=True)),
        "layers": [network.width] * network.depth,
        "samples": patch.samples,
        "collocation": len(patch.collocation),
        "data_error": patch.check.systematic**0.5,
        "equation_error": patch.check.equation**0.5,
    }


def _preview(patches: list[Patch], field: str) -> dict[str, Any]:
    rows = []
    for patch in patches:
        pool = patch.pools[field]
        index = patch.trained[field][: PREVIEW // len(patches)]
        samples = pool.samples.take(index)
        rows.append(
            np.column_stack([samples.points, samples.values, samples.values - pool.errors[index]])
        )
    *points, data, fit = np.vstack(rows).T.tolist()
    return {
        "points": dict(zip(patches[0].form.axis_names, points, strict=True)),
        "data": data,
        "fit": fit,
    }
