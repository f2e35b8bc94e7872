"""What the pre-screen hands to the verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Screening:
    """The terms that the screen kept, and their rivals. Terms go by their coefficient's name."""

    selected: Sequence[str]
    alternatives: Sequence[Sequence[str] | Mapping[str, float]] = ()
    """Rival sets that fit as well: names, or values by name. Any makes the verdict degenerate."""
    firmness: Mapping[str, float] = field(default_factory=dict)
    """For each kept term, how much the criterion would worsen without it."""
    runners_up: Sequence[Mapping[str, Any]] = ()
    """The next best sets, best first: {"terms": names, "score": how much worse than the chosen}."""
    path: Sequence[Mapping[str, Any]] = ()
    """The best set of each size, as JSON values: {"terms": names, "score": ..., ...}."""
    notes: Sequence[str] = ()
    """Sentences to print with the result."""
