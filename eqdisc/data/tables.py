"""Titled columns in, variables out: a long table's columns, or a wide table's matrix and axes."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from eqdisc.data import limits
from eqdisc.data.cells import column_values, decimal_mark, is_gap, number, text_of
from eqdisc.data.names import axis_kind
from eqdisc.data.variables import Contents, Variable
from eqdisc.errors import DataError
from eqdisc.text import printable

# "0.5", "x = 0.5 m", or COMSOL's "u (1) @ t=0.5".
_POSITION = re.compile(
    r"(?:(?P<field>[^@]*?)\s*@\s*)?(?:(?P<axis>[^\W\d]\w*)\s*=\s*)?"
    r"(?P<number>[-+−]?[\d.,][\d.,\u00a0\u202f]*(?:[eE][-+]?\d+)?)\s*[(\[]?(?P<unit>[^\W\d]{0,3})[)\]]?"
)
_SUMMARY = re.compile(r"(total|sum|mean|average|min|max|std)\b", re.IGNORECASE)


def from_frame(source: str, frame: pd.DataFrame | pd.Series) -> Contents:
    """The variables of a DataFrame. Its index is a coordinate if it is more than a row count."""
    frame = frame.to_frame(frame.name or "u") if isinstance(frame, pd.Series) else frame
    labels = frame.columns.get_level_values(-1)
    counted = isinstance(labels, pd.RangeIndex) and labels.name is None
    titles = ["" if counted else text_of(label) for label in labels]
    index = frame.index.to_frame(index=False)
    body = frame.reset_index(drop=True)
    named = [name for name in frame.index.names if name is not None and name not in titles]
    if named or (frame.index.nlevels == 1 and frame.index.dtype.kind in "fmM"):
        index = index[named] if named else index
        titles = [*(map(str, named) if named else [""]), *titles]
        body = pd.concat([index, body], axis=1)
    mark = decimal_mark(body.iloc[:: len(body) // 50 + 1, :50].to_numpy().ravel(), ".")
    return from_columns(source, titles, body, mark, "row", text_of(labels.name))


def from_columns(
    source: str, titles: Sequence[str], body: pd.DataFrame, mark: str, row: str, across: str = ""
) -> Contents:
    """The variables of a table whose index numbers its rows, each of which is called a `row`.

    `across` names the coordinate that the titles give, where the table says so.
    """
    limits.check(body.shape[1], limits.VARIABLES, "columns", "Save it as a long table or as HDF5.")
    if len(body) and body.shape[1] and _SUMMARY.match(text_of(body.iat[-1, 0])):
        body = body.iloc[:-1]
    parsed = [column_values(column, mark) for _, column in body.items()]
    used = np.any([~np.isnan(values) for values, _, _ in parsed], axis=0)
    if not used.any():
        raise DataError("It holds no rows of numbers.")
    titled = any(titles)
    if not titled:  # In a bare matrix, a row of NaN takes up room.
        used |= ~np.any([junk for _, junk, _ in parsed], axis=0)
    titles = [*titles, *[""] * (len(parsed) - len(titles))]
    columns = []
    for at, (values, junk, unit) in enumerate(parsed):
        if titled and not titles[at] and np.isnan(values).all():
            continue  # A margin, or a note beside the table.
        count = at + 1
        name, fault = titles[at] or str(count), ""
        if titles.count(name) > 1:
            name = f"{name}#{count}"
        if (junk & used).any():
            first = (junk & used).argmax()
            fault = (
                f"{row.capitalize()} {body.index[first]} has {text_of(body.iat[first, at])[:40]!r} "
                f"in the column {printable(name)}, which is not a number or a date like "
                "2024-01-31. Correct it, or leave it empty."
            )
            if np.isnan(values).all() and not axis_kind(name):
                continue
        aliases = (titles[at], str(count)) if titles[at] else ()
        columns.append(
            Variable.of(name, values[used], ["row"], aliases=aliases, unit=unit, fault=fault)
        )
    wide = _wide(columns, mark, across)
    return Contents(source, tuple(wide or _long(columns, titled)), columns=not wide)


def _long(columns: list[Variable], titled: bool) -> list[Variable]:
    """Drop an untitled row count. Leading columns that span a grid are its coordinates."""
    if titled and len(columns) > 2 and not columns[0].aliases:
        columns = columns[1:]
    rows, sizes = columns[0].data.size, []
    for column in columns[: min(limits.AXES, len(columns) - 1)] if titled else ():
        sizes.append(len(np.unique(np.asarray(column.data))))
        if math.prod(sizes) >= rows:
            break
    if math.prod(sizes) == rows and len(sizes) > max(1, sum(bool(c.kind) for c in columns)):
        return [replace(c, is_axis=at < len(sizes)) for at, c in enumerate(columns)]
    return columns


def _wide(columns: Sequence[Variable], mark: str, across: str) -> list[Variable]:
    """If titles give positions: a matrix for each field, those positions, and the other columns."""
    titled = {c: _POSITION.fullmatch(c.aliases[0]) for c in columns if c.aliases}
    matches = {column: match for column, match in titled.items() if match}
    kinds = {(match["axis"], match["unit"]) for match in matches.values()}
    if len(matches) < 2 or len(kinds) > 1 or not columns[0].ndim:
        return []
    axis, unit = kinds.pop()
    mark = decimal_mark((match["number"] for match in matches.values()), mark, strict=False)
    others = [column for column in columns if column not in matches]
    corner = re.split(r"\s*[\\/|]\s*", others[0].name) if others else []
    if len(corner) == 2 and all(map(axis_kind, corner)):
        others[0], across = replace(others[0], name=corner[0], aliases=()), corner[1]
    if others and not others[0].aliases and others[0].name.isdecimal():
        others[0] = replace(others[0], name="rows", aliases=("rows", others[0].name))
    stray = next((_stray(column) for column in others[1:] if _stray(column)), "")
    groups: dict[str, dict[Variable, Any]] = defaultdict(dict)
    for column, match in matches.items():
        groups[match["field"] or "table"][column] = number(match["number"], mark)
    variables = []
    for field, group in groups.items():
        if None in group.values():
            return []
        dim = f"{field}/column"
        fault = next((column.fault for column in group if column.fault), stray)
        matrix = np.stack([np.asarray(column.data) for column in group], axis=1)
        name = axis or across or "columns"
        variables += [
            Variable.of(field, matrix, ["row", dim], fault=fault),
            Variable.of(
                name if len(groups) == 1 else f"{field}/{name}",
                np.array(list(group.values())),
                [dim],
                aliases=(name,),
                is_axis=True,
                unit=unit,
            ),
        ]
    return [*variables, *others]


def _stray(column: Variable) -> str:
    """The fault, if a column of a wide table seems to be a sensor whose position is unreadable."""
    title = column.aliases[0] if column.aliases else ""
    if column.kind or np.isnan(np.asarray(column.data)).all():
        return ""
    if is_gap(title) or re.search(r"(?<![\w.])\d|^inf", title, re.IGNORECASE):
        count = (column.aliases or column.labels)[-1]
        return f"The title {title!r} of column {count} is not a position like the others."
    return ""
