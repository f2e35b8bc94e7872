"""Which values are each coordinate of a field, and along which of its axes they lie."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from eqdisc.data.coordinates import Coordinate, Place, one_value, spread
from eqdisc.data.matching import several
from eqdisc.data.names import DOUBTFUL, axis_kind, bare, likeness, usual_order
from eqdisc.data.request import OptionsNeeded, Request, Span
from eqdisc.data.variables import Contents, Variable, best, compact
from eqdisc.errors import DataError
from eqdisc.text import listed


class Placer:
    """Finds the coordinates of one field among the variables that are not fields."""

    def __init__(
        self, contents: Contents, request: Request, field: Variable, taken: Sequence[Variable]
    ) -> None:
        self.contents, self.request, self.field = contents, request, field
        left_out = [name for name, option in request.axes.items() if option is None]
        self.others = [
            v
            for v in contents.variables
            if v not in taken and not any(likeness(n, v.labels, axis=True) for n in left_out)
        ]
        self.fitting = [v for v in self.others if v.ndim and v.places(field)]
        self.sources: dict[str, Variable | Span] = {}
        self.positions: dict[str, int] = {}

    def coordinates(self, names: Sequence[str] | None = None) -> dict[str, Coordinate]:
        """The coordinates in their final order: `names`, or else those that the request implies."""
        wanted = self.request.wanted
        if names is not None:
            required, optional = list(names), []
        elif wanted:
            required, optional = list(wanted.coordinates), wanted.all_coordinates
        else:
            required, optional = self._own_names()
        order = list(dict.fromkeys([*required, *optional]))
        self._read_dims(order)
        required += [
            n for n in order if n in self.positions or self.request.axes.get(n) is not None
        ]
        self._by_option_and_name(order, required)
        missing = [name for name in order if name in required and name not in self.sources]
        for name in missing:
            self.sources[name] = self._leftover(name, missing)
        self._drop_spare(required)
        self._check_count()
        places = self._assign()
        found = {name: self._coordinate(name, places[name]) for name in order if name in places}
        for name in [name for name, coordinate in found.items() if not coordinate.place]:
            if name in required:
                raise one_value(name)
            del found[name]
        if not found:
            raise one_value(listed(places))
        self._check_unused()
        return found if wanted or names else {name: found[name] for name in usual_order(found)}

    def _own_names(self) -> tuple[list[str], list[str]]:
        """With no equation to go by, the coordinates keep the names that they have in the data."""
        options = {name: value for name, value in self.request.axes.items() if value is not None}
        texts = [value for value in options.values() if isinstance(value, str)]
        required = [*options, *(d for d in self._dims if d not in options and d not in texts)]
        used = [self.contents.find(text, self.field) for text in texts]
        named = [v for v in self.fitting if v.kind and v not in used]
        optional = []
        for kind in sorted({v.kind or "" for v in named} - set(map(axis_kind, required))):
            used.append(best(kind, named, axis=True, near=self.field)[0])
            optional.append(next(label for label in used[-1].labels if axis_kind(label)))
        if len(required) + len(optional) < self.field.ndim or any(self.field.dims):
            covered = {at for v in used for place in v.places(self.field) for at in place}
            spare = [v for v in self.fitting if v.ndim == 1 and v not in used]
            for at in set(range(self.field.ndim)) - covered - set(range(len(self._dims))):
                vectors = [v for v in spare if (at,) in v.places(self.field)]
                vectors = [v for v in vectors if v.is_scale] or vectors
                room = self.field.ndim - len(required) - len(optional)
                if 0 < len(vectors) <= room:
                    optional += [v.labels[0] for v in vectors if v.labels[0] not in required]
            optional += [v.labels[0] for v in spare if v.is_axis and self.contents.columns]
        return required, optional

    @property
    def _dims(self) -> tuple[str, ...]:
        """The order that the user gave, unless this field is a list of points."""
        return self.request.dims if self.field.ndim > 1 else ()

    def _read_dims(self, names: Sequence[str]) -> None:
        if self._dims and len(self._dims) != self.field.ndim:
            raise DataError(
                f"--dims names {len(self._dims)} axes, but {self.field} has {self.field.ndim}."
            )
        for at, dim in enumerate(self._dims):
            by_option = [name for name in names if str(self.request.axes.get(name)) == dim]
            name = max(by_option or names, key=lambda name: likeness(name, [dim], axis=True))
            if not (by_option or likeness(name, [dim], axis=True)):
                raise DataError(f"--dims names {dim}, but the coordinates are {listed(names)}.")
            self.positions[name] = at

    def _by_option_and_name(self, names: Sequence[str], required: Sequence[str]) -> None:
        for name in names:
            option = self.request.axes.get(name)
            if isinstance(option, str):
                self.sources[name] = self.contents.find(option, self.field)
            elif isinstance(option, np.ndarray):
                self.sources[name] = Variable.of("the values given", option)
            elif option is not None:
                self.sources[name] = option
        exact_first = sorted(names, key=lambda n: not any(n in v.labels for v in self.fitting))
        for name in (name for name in exact_first if name not in self.sources):
            found = best(name, self._unused(self.fitting), axis=True, near=self.field)
            if len(found) > 1:
                raise OptionsNeeded(several(f"axis {name}", "--axis", name, found))
            if not found and name in required:
                # A namesake of the wrong size is a fault to report, not a reason to look further.
                found = best(name, self._unused(self.others), axis=True)
            if found:
                self.sources[name] = found[0]

    def _unused(self, variables: Sequence[Variable]) -> list[Variable]:
        return [v for v in variables if v not in self.sources.values()]

    def _places(self, name: str, source: Variable | Span) -> list[Place]:
        """Where a source can lie, given the lengths, the names of the axes and `--dims`."""
        field = self.field
        if isinstance(source, Span):
            places: list[Place] = [(at,) for at in range(field.ndim)]
        elif source.ndim:
            places = source.places(field)
        else:
            raise one_value(name)
        if not places:
            raise DataError(
                f"The axis {name} from {source} does not fit the field {field}. "
                f"{self.contents.inventory} Add --axis {name}=NAME or --axis {name}=FIRST:LAST."
            )
        if len(places[0]) > 1:
            return places
        if name in self.positions:
            if (self.positions[name],) not in places:
                raise DataError(
                    f"--dims {','.join(self._dims)} does not suit {field}: {name}, from {source}, "
                    f"lies along axis {places[0][0] + 1}. Correct --dims or leave it out."
                )
            return [(self.positions[name],)]
        hints: list[Place] = [
            (at,) for at, dim in enumerate(field.dims) if likeness(name, [dim or ""], axis=True)
        ]
        hints += [p for v in best(name, self.fitting, axis=True) for p in v.places(field)]
        return [place for place in places if place in hints] or places

    def _assignments(self, sources: Mapping[str, Variable | Span]) -> list[dict[str, Place]]:
        """Each way to place the sources that leaves no axis of the field without a coordinate."""
        choices = itertools.product(*(self._places(*item) for item in sources.items()))
        return [
            dict(zip(sources, places, strict=True))
            for places in choices
            if len(set().union(*places)) == self.field.ndim
        ]

    def _leftover(self, name: str, missing: Sequence[str]) -> Variable:
        pool = [v for v in self._unused(self.fitting) if v.ndim == 1 and self._may_be(name, v)]
        if name in self.positions:
            pool = [v for v in pool if (self.positions[name],) in v.places(self.field)]
        else:
            places = [self._places(*item) for item in self.sources.items()]
            full = {options[0] for options in places if len(options) == 1 and self.field.ndim > 1}
            pool = [v for v in pool if not full.issuperset(v.places(self.field))]
        pool = [v for v in pool if v.is_scale] or pool
        if len(pool) == 1 and (len(missing) == 1 or name in self.positions):
            return pool[0]
        if len(pool) >= len(missing):
            raise OptionsNeeded(several(f"axis {name}", "--axis", name, pool))
        ranges = " ".join(f"--axis {name}=FIRST:LAST" for name in missing)
        order = "" if self._dims or len(missing) == 1 else f" --dims {','.join(missing)} (in order)"
        remedy = f"Add --axis {name}=NAME, or {ranges}{order}."
        if 1 < self.field.ndim == len(self.sources):
            remedy = f"Its axes are {listed(self.sources)}, so use an equation without {name}."
        raise OptionsNeeded(
            f"No variable gives the axis {listed(missing)} of {self.field}. "
            f"{self.contents.inventory} {remedy}"
        )

    def _may_be(self, name: str, variable: Variable) -> bool:
        """Shape alone never makes time of a space axis, or the reverse."""
        wanted = self.request.wanted
        kind = axis_kind(name) or ("t" if wanted and name == wanted.time else None)
        kinds = {kind, variable.kind}
        return not ("t" in kinds and kinds & {"x", "y", "z", "r"})

    def _drop_spare(self, required: Sequence[str]) -> None:
        """Drop optional coordinates that only label an axis which has its own coordinate."""
        vectors = {n: v for n, v in self.sources.items() if isinstance(v, Variable)}
        scaled = {v.dims[0] for v in vectors.values() if v.is_scale}
        for name, variable in vectors.items():
            if name not in required and not variable.is_scale and scaled.issuperset(variable.dims):
                del self.sources[name]

    def _check_count(self) -> None:
        """Coordinates share an axis only where it lists points or sensors, and that is stated."""
        field, sources = self.field, self.sources
        if len(sources) <= field.ndim:
            return
        if any(isinstance(source, Span) for source in sources.values()):
            raise DataError(
                f"{field} has too few axes for {listed(sources)}, so a range cannot be one of "
                "them. Name the variable of each coordinate with --axis."
            )
        vectors = {n: v for n, v in sources.items() if isinstance(v, Variable)}
        name = list(sources)[-1]
        if name not in self.request.axes and field.ndim > 1 and not any(field.dims):
            raise OptionsNeeded(
                f"{listed(self.sources)} all fit {self.field}, which has {self.field.ndim} axes. "
                f"Add --axis {name}=none to leave {name} out, or --axis {name}="
                f"{vectors[name].name} if the data come from sensors at those positions."
            )

    def _assign(self) -> dict[str, Place]:
        ways = self._assignments(self.sources)
        if len(ways) == 1:
            return ways[0]
        if not ways:
            raise self._unused_axis()
        orders = (",".join(sorted(way, key=way.__getitem__)) for way in ways)
        raise OptionsNeeded(
            f"The order of the axes of {self.field} is open. "
            f"Add one of: {listed(f'--dims {order}' for order in orders)}."
        )

    def _unused_axis(self) -> DataError:
        field = self.field
        if not self.request.wanted:
            return OptionsNeeded(
                f"Not every axis of {field} has a coordinate. {self.contents.inventory} Name each "
                "with --axis t=NAME or --axis t=FIRST:LAST, and give their order as in --dims x,t."
            )
        used = {at for item in self.sources.items() for p in self._places(*item) for at in p}
        spare = [v for v in self._unused(self.fitting) if v.ndim == 1]
        names = [field.dims[at] for at in range(field.ndim) if at not in used and field.dims[at]]
        names = names or [v.name for v in spare if v.places(field)[0][0] not in used or v.kind]
        return DataError(
            f"{field} has an axis{f' ({listed(names)})' if names else ''} that the equation does "
            f"not use: its coordinates are {listed(self.sources)}. Use that axis in the equation, "
            "name it with --axis, or take a slice, as in "
            f"--field 'u={field.name}[{':,' * (field.ndim - 1)}0]'."
        )

    def _check_unused(self) -> None:
        """A list of points shows its axes only by the names of its columns."""
        if self.field.ndim > 1 or not self.request.wanted:
            return
        kinds = {v.kind for v in self.sources.values() if isinstance(v, Variable)}
        for v in self._unused(self.fitting):
            named = bare(v.labels[0]) in ("x", "y", "z", "t", "time") and v.kind not in kinds
            named = named and likeness("t", v.labels, axis=True) != DOUBTFUL
            if (
                (named or (v.is_axis and not self.contents.columns and v.aliases))
                and not v.fault
                and compact(v.load()).size > 1
            ):
                raise DataError(
                    f"The data vary along {v.labels[0]}, an axis that the equation does not use. "
                    f"Use it in the equation, or add --axis {v.labels[0]}=none if it is no axis."
                )

    def _coordinate(self, name: str, place: Place) -> Coordinate:
        source = self.sources[name]
        if isinstance(source, Span):
            values = np.linspace(source.first, source.last, self.field.shape[place[0]])
            return Coordinate(spread(values, place, self.field.ndim), "the range given")
        values = source.load()
        if values.dtype.kind == "c" and values.imag.any():
            raise DataError(f"The axis {name}, from {source.name}, is complex. It must be real.")
        values = compact(spread(values.real.astype(float), place, self.field.ndim))
        return Coordinate(values, source.origin or source.name, source.unit)
