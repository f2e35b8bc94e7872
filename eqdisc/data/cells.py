"""The cells of a table: numbers as people write them, dates, gaps and text."""

from __future__ import annotations

import datetime as dt
import math
import re
import warnings
from collections.abc import Hashable, Iterable
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from eqdisc.data.variables import seconds
from eqdisc.errors import DataError

_GAP = re.compile(r"|nan|na|n/a|n\.a\.|null|none|missing|[-–—.?]+|#[a-z/0]+[!?]?", re.IGNORECASE)
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/. ])(\d\d?|[A-Z][a-z]{2,8})\3\d{4})"
    r"([ T]\d\d?:\d\d(:\d\d(\.\d+)?)? ?(Z|[AP]M|[-+]\d\d:?\d\d)?)?"
)
_CLOCK = re.compile(r"\d+:\d\d:\d\d(\.\d+)?")
_FORTRAN = re.compile(r"(?<=[\d.])[dD](?=[-+]?\d+$)")
_TYPOGRAPHY = str.maketrans("−–", "--", "\u00a0\u202f\u2009'’")
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}({re.escape(other)}\d{{3}})+({re.escape(mark)}\d*)?")
    for mark, other in (".,", ",.")
}


def text_of(cell: Any) -> str:
    """A cell as text. An empty one gives ""."""
    return str(cell).strip() if isinstance(cell, str) or not pd.isna(cell) else ""


def number(cell: Any, mark: str) -> Any:
    """A cell's number, given the decimal mark. NaN for a gap, and None for anything else."""
    if isinstance(cell, Number):
        return cell
    text = text_of(cell)
    if _GAP.fullmatch(text):
        return np.nan
    text, other = text.translate(_TYPOGRAPHY), "," if mark == "." else "."
    if other in text:
        if not _GROUPED[mark].fullmatch(text):
            return None
        text = text.replace(other, "")
    text = _FORTRAN.sub("e", text.replace(",", "."))
    try:
        return (
            complex(text[:-1] + "j" if text[-1:] == "i" else text) if _has_i(text) else float(text)
        )
    except ValueError:
        return None


def _has_i(text: str) -> bool:
    return bool(re.search(r"[\d.][ij]\)?$", text))


def is_gap(cell: Any) -> bool:
    return bool(_GAP.fullmatch(text_of(cell)))


def is_value(cell: Any) -> bool:
    """Whether a cell holds a number, with either decimal mark, or a time."""
    if isinstance(cell, float):
        return not math.isnan(cell)
    if is_gap(cell):
        return False
    return number(cell, ".") is not None or number(cell, ",") is not None or _is_time(cell)


def _is_time(cell: Any) -> bool:
    text = text_of(cell)
    return isinstance(cell, dt.timedelta) or bool(_DATE.fullmatch(text) or _CLOCK.fullmatch(text))


def decimal_mark(cells: Iterable[Any], usual: str, *, strict: bool = True) -> str:
    """The decimal mark that the cells show. In 1,234 or 1.234 only a `usual` mark is one."""
    votes, doubtful = {".": 0, ",": 0}, []
    for text in (cell for cell in cells if isinstance(cell, str) and not is_gap(cell)):
        readings = {mark: number(text, mark) for mark in votes}
        possible = [mark for mark, value in readings.items() if value is not None]
        if len(possible) == 1:
            votes[possible[0]] += 1
        elif readings["."] != readings[","] and usual not in text:
            doubtful.append(text.strip())
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    if doubtful and strict:
        raise DataError(
            f"{doubtful[0]} could be {number(doubtful[0], '.'):g} or {number(doubtful[0], ','):g}, "
            "and no other cell shows the decimal mark. Save the table with commas between the "
            "columns, decimal points, and no marks between thousands."
        )
    return usual


def column_values(column: pd.Series, mark: str) -> tuple[np.ndarray, np.ndarray, str]:
    """A column's numbers, which of its cells hold other text, and its unit if it holds times."""
    junk = np.zeros(len(column), bool)
    if column.dtype.kind in "mM":
        naive = column.dt.tz_convert(None) if getattr(column.dtype, "tz", None) else column
        values, unit = seconds(naive.to_numpy())
        return values, junk, unit
    if column.dtype.kind in "biufc":
        return column.to_numpy(complex if column.dtype.kind == "c" else float), junk, ""
    if column.dtype == object:
        column = column.map(lambda cell: cell if isinstance(cell, Hashable) else str(cell))
        truths = column.map(type).eq(bool)
        if truths.any() and (column.notna() & ~truths).any():  # Python would take TRUE for 1.
            column = column.mask(truths, column[truths].map(str))
    codes, distinct = pd.factorize(column)
    if 2 * sum(map(_is_time, distinct[:20])) > len(distinct[:20]):
        texts = column.map(text_of)
        if any(_DATE.fullmatch(text_of(cell)) for cell in distinct[:20]):
            times = _dates(texts.where(texts.map(_DATE.fullmatch).notna()))
        else:
            times = _past_midnight(pd.to_timedelta(texts, errors="coerce"))
        values, _, unit = column_values(times, mark)
        return values, np.isnan(values) & ~texts.map(is_gap).to_numpy(bool), unit
    mark = decimal_mark(distinct[:: len(distinct) // 20 + 1], mark, strict=False)
    numbers = [*(number(cell, mark) for cell in distinct), np.nan]  # The code of a gap is -1.
    values = np.array([np.nan if value is None else value for value in numbers])
    values = values.astype(complex if values.dtype.kind == "c" else float)
    return values[codes], np.array([value is None for value in numbers])[codes], ""


def _past_midnight(times: pd.Series) -> pd.Series:
    """Times of day, with the days added that put them in the order in which they first appear."""
    day = pd.Timedelta(days=1)
    codes, distinct = pd.factorize(times)
    days = np.asarray(distinct / day)
    unwrapped = np.unwrap(days, period=1)
    if _in_order(days) or days.max() >= 1 or not _in_order(unwrapped):
        return times
    added = np.rint(unwrapped - days).astype(int)
    return times + pd.to_timedelta((added - added.min())[codes], unit="D")


def _in_order(values: np.ndarray) -> bool:
    return len(np.unique(np.sign(np.diff(values)))) < 2


def _dates(texts: pd.Series) -> pd.Series:
    """Dates, with day and month in the order that fits. If both fit, the doubtful ones are NaT."""
    if re.match(r"\d{4}", texts.dropna().iloc[0]):
        return pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
    with warnings.catch_warnings(action="ignore"):  # That the first date rules an order out.
        one, other = (
            pd.to_datetime(texts, dayfirst=first, errors="coerce", utc=True)
            for first in (True, False)
        )
    if one.count() == other.count():
        return one.where(one == other)
    return max(one, other, key=pd.Series.count)
