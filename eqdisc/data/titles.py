"""Where a table starts, and which row holds its titles."""

from __future__ import annotations

import re
import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from eqdisc.data.cells import decimal_mark, is_gap, is_value, number, text_of
from eqdisc.data.names import axis_kind
from eqdisc.errors import DataError

Row = Sequence[Any]

_UNIT = re.compile(r"[(\[].*[)\]]|[kcmnuµ]?[msKV](/s)?|sec|min|h|°?C|-")
_PREAMBLE_ROWS = 2000


def find_titles(
    rows: Iterable[Row], sample: Sequence[Row], title_cells: Callable[[int, int], list[str]]
) -> tuple[int, list[str]]:
    """The index of the first row of data, and the titles of the columns if there are any."""
    counts = [sum(map(is_value, row[:50])) for row in sample]
    if not any(counts):
        raise DataError("It holds no rows of numbers.")
    usual = statistics.median_high(count for count in counts if count)
    typical = [row for row, count in zip(sample, counts, strict=True) if count >= usual]
    width = statistics.median_high(map(len, typical))
    votes = Counter(at for row in typical for at, cell in enumerate(row[:50]) if is_value(cell))
    numeric = [at for at, count in votes.items() if 2 * count >= len(typical)] or list(votes)
    head: list[Row] = []
    for row in islice(rows, _PREAMBLE_ROWS):
        head.append(row)
        cells = [row[at] for at in numeric if at < len(row)]
        values = sum(map(is_value, cells))
        if 2 * values > len(numeric) and values + sum(map(is_gap, cells)) == len(cells):
            break
    else:
        raise DataError(f"No row of numbers comes in its first {_PREAMBLE_ROWS} lines.")
    first = len(head) - 1
    candidates = {at: title_cells(at, width) for at in range(first)}
    filled = max(sum(not is_gap(cell) for cell in row) for row in typical)
    candidates = {at: c for at, c in candidates.items() if 2 * len(set(c) - {""}) > filled}
    if candidates:
        at = max(candidates, key=lambda at: (*_title_score(candidates[at], width), at))
        titles = _aligned(candidates[at], width)
        if not _title_score(titles, width)[0] and 2 * sum(map(is_value, titles)) > len(titles):
            return (at + 1, titles) if _are_positions(titles) else (at, [])
        below = [text_of(cell) for cell in head[at + 1]]
        if below and axis_kind(below[0]) and not any(below[1:]) and titles[0] != below[0]:
            # As pandas saves an unstacked table.
            titles[0] = f"{below[0]}\\{titles[0]}".rstrip("\\")
        return at + 1, titles
    cells = [text_of(cell) for cell in head[first]]
    if len(cells) > 2 and cells == [str(count) for count in range(len(cells))]:
        return first + 1, []  # The column counts that pandas writes.
    corner = min(numeric)
    if len(cells) > 2 and (not cells[corner] or len(cells) == width - 1) and _are_positions(cells):
        return first + 1, _aligned(cells, width)
    # Rows with gaps may come before the first full one.
    while first and len(head[first - 1]) == width and _holds_data(head[first - 1]):
        first -= 1
    return first, []


def _holds_data(row: Row) -> bool:
    return any(map(text_of, row)) and all(is_value(cell) or is_gap(cell) for cell in row)


def _title_score(cells: Sequence[str], width: int) -> tuple[bool, int, int]:
    names = [cell for cell in cells if cell]
    has_axis = any(axis_kind(part) for name in names[:50] for part in re.split(r"[\\/|]", name))
    units = sum(bool(_UNIT.fullmatch(name)) for name in names[:50])
    return has_axis, min(len(names), width), -units


def _are_positions(cells: Sequence[str]) -> bool:
    """Whether numbers run one way, as titles do, and a first row of data seldom does."""
    mark = decimal_mark(cells, ".", strict=False)
    steps = np.diff(
        [value for cell in cells if is_value(cell) and (value := number(cell, mark)) is not None]
    )
    return bool((steps > 0).all() or (steps < 0).all())


def _aligned(titles: list[str], width: int) -> list[str]:
    """R, and wide tables between spaces, have no title over the first column."""
    return ["", *titles] if len(titles) == width - 1 else titles


def trimmed(
    titles: Sequence[str], body: pd.DataFrame, sample: Sequence[Row]
) -> tuple[Sequence[str], pd.DataFrame]:
    """Without the blank columns at either side. A column of NaN is not blank: it takes up room."""
    written = set(np.flatnonzero(body.notna().any()).tolist())
    for row in (titles, *sample):
        written |= {at for at, cell in enumerate(row) if at not in written and text_of(cell)}
    kept = slice(min(written, default=0), max(written, default=0) + 1)
    return titles[kept], body.iloc[:, kept]


def sample_of(items: Any, count: int = 60) -> Any:
    """A sample of items from the whole of a sequence."""
    return items[:: len(items) // count + 1]
