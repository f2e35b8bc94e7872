"""The verdict in words."""

import re
from collections.abc import Sequence

from eqdisc.inference.rounding import briefly, percent, rounded
from eqdisc.inference.stage import Stage
from eqdisc.symbolic.degeneracy import not_determined
from eqdisc.text import listing

MOST_CHARACTERS = 90
"""A longer list of names or combinations is left to the summary's tables."""


def verdict_sentence(stage: Stage, undetermined: Sequence[str]) -> str:
    """What the data determine, what they do not and why, and whether the equation fits."""
    sentences = []
    if stage.alternatives:
        sentences.append(f"{len(stage.alternatives) + 1} sets of terms fit the data equally well.")
    if undetermined:
        sentences += _degenerate(stage, undetermined)
    if stage.misfit.significant:
        sentences.append(
            "No equation of this family explains the data: beyond the noise, the residual is "
            f"{percent(stage.misfit.relative or 0)} of the known term. The numbers are a best fit."
        )
    if sentences:
        return " ".join(sentences)
    if not stage.coefficients:
        return "The equation fits the data."
    if stage.status == "unfinished":
        return "Every coefficient has a value so far, but the fit is unfinished: mind the errors."
    return "The data determine every coefficient, and the equation fits them."


def _degenerate(stage: Stage, undetermined: Sequence[str]) -> list[str]:
    sentence = not_determined(undetermined)
    if len(listing(undetermined)) > MOST_CHARACTERS:
        sentence = f"{len(undetermined)} coefficients are not determined separately"
    if 0 < len(listing([c.text for c in stage.combinations])) <= MOST_CHARACTERS:
        values = listing([f"{c.text} = {briefly(c.value, c.stderr)}" for c in stage.combinations])
        sentence = f"{values}{_with_parameters(stage)}; {sentence}"
    cause, count = stage.degeneracy, len(stage.open_directions)
    if cause is None:
        if not count:
            return [f"{sentence}."]
        return [f"{sentence}.", "No known kind of data explains this; see the open directions."]
    remedy = cause.remedy[0].upper() + cause.remedy[1:] + "," * ("," in cause.remedy)
    if cause.explains < count:
        return [
            f"{sentence}, in part because {cause.cause}.",
            f"That explains {cause.explains} of the {count} open directions.",
            f"{remedy} would help.",
        ]
    effect = "separate them" if len(undetermined) > 1 else "determine it"
    return [f"{sentence}, because {cause.cause}.", f"{remedy} would {effect}."]


def _with_parameters(stage: Stage) -> str:
    """The measured parameters that the combinations hold."""
    words = {word for c in stage.combinations for word in re.findall(r"\w+", c.text)}
    values = [
        f"{name} = {rounded(p.value or 0, p.stderr or 0)}"
        for name, p in stage.parameters.items()
        if name in words
    ]
    return f", with {listing(values)}" if values else ""
