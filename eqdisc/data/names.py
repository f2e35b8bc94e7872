"""How names in a file are compared with the names in an equation."""

import math
import re
from collections.abc import Iterable, Sequence

_ALIASES = {
    "t": "time times tt sim_time timestamp datetime date",
    "x": "xx xs position positions pos distance lon longitude",
    "y": "yy ys lat latitude",
    "z": "zz zs depth",
    "r": "rr radius",
    "tau": "",
}
_AXIS_OF = {name: axis for axis, names in _ALIASES.items() for name in (axis, *names.split())}
_BRACKETED_UNIT = re.compile(r"(?<=\S)\s*[(\[]([^()\[\]]*)[)\]]$")
_AXIS_SUFFIX = re.compile(
    r"(?<=\w)(?:[_ /]+(?:[kcmnuµ]?[ms]|sec|min|h|hr|hours|days|px|star|axis|span)"
    r"|[-_ ]?(?:vec|grid|vals|values|coords?|coordinates?))$"
)

EXACT, ANY_CASE, ALIAS, DOUBTFUL = 4, 3, 2, 1


def bare(label: str) -> str:
    """A label in lower case, without its unit: "Time (s)" gives "time"."""
    return _BRACKETED_UNIT.sub("", label.strip()).casefold()


def axis_kind(label: str) -> str | None:
    """The usual coordinate that a label stands for, if any: "Time (s)" gives "t"."""
    name = bare(label)
    return _AXIS_OF.get(name) or _AXIS_OF.get(_AXIS_SUFFIX.sub("", name))


def likeness(name: str, labels: Iterable[str], *, axis: bool = False) -> int:
    """How well the best label matches a name; 0 if none does. Only axes have aliases."""
    return max((_likeness(name, label, axis) for label in labels), default=0)


def _likeness(name: str, label: str, axis: bool) -> int:
    if name == label:
        return EXACT
    if axis and label.startswith("T") and bare(label) == "t" and axis_kind(name) == "t":
        return DOUBTFUL  # As often a temperature as a time.
    if name.casefold() in (label.casefold(), bare(label)):
        return ANY_CASE
    return ALIAS if axis and axis_kind(name) and axis_kind(name) == axis_kind(label) else 0


def usual_order(names: Iterable[str]) -> list[str]:
    """Time, x, y and z, then the other names alphabetically."""
    rank = {"t": 0, "x": 1, "y": 2, "z": 3}
    return sorted(names, key=lambda name: (rank.get(axis_kind(name) or "", len(rank)), name))


def usual_names(labels: Sequence[str], chosen: Sequence[str]) -> list[str]:
    """For each coordinate, the chosen name that it matches, else its usual name, else its own."""
    names = []
    for label in labels:
        own = max(chosen, key=lambda name: likeness(name, [label], axis=True))
        names.append(own if likeness(own, [label], axis=True) else axis_kind(label) or label)
    return names if len(set(names)) == len(names) else list(labels)


def span(low: float, high: float) -> str:
    """A range, with digits enough to show its width when it lies far from zero."""
    if low == high:
        return f"{low:.6g}"
    shared = math.floor(math.log10(max(abs(low), abs(high)) / abs(high - low) or 1))
    digits = min(max(6, shared + 5), 17)
    return f"{low:.{digits}g} to {high:.{digits}g}"
