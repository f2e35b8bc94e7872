"""Text files and workbooks: where the table starts, and which row holds its titles."""

from __future__ import annotations

import csv
import io
import json
import re
import statistics
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eqdisc.data import limits
from eqdisc.data.cells import decimal_mark, is_gap, is_value, number, text_of
from eqdisc.data.names import axis_kind
from eqdisc.data.tables import from_columns
from eqdisc.data.variables import Contents, Variable
from eqdisc.errors import DataError

Row = Sequence[Any]

_SEPARATORS = (",", ";", "\t", "|", " ")
_COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|%|//|!)+")
_DIGIT = re.compile(r"\d")
_DATA_LINE = re.compile(rf"(?!{_COMMENT.pattern}).*?(\d|\b(nan|NaN|NA)\b)")
_UNIT = re.compile(r"[(\[].*[)\]]|[kcmnuµ]?[msKV](/s)?|sec|min|h|°?C|-")
_PREAMBLE_ROWS = 2000


def read_text(path: Path) -> Contents:
    """The table in a text file."""
    limits.check_memory(path.stat().st_size, limits.TABLE_BYTES)
    lines = _lines(path)
    numbers = [at for at, line in enumerate(lines) if _DATA_LINE.match(line)]
    sample = [lines[at] for at in _spread(numbers)]
    separator = max(_SEPARATORS, key=lambda separator: _fitness(sample, separator))
    rows = [_split(line, separator) for line in sample]
    start, titles = _find_titles(
        ([] if _COMMENT.match(line) else _split(line, separator) for line in lines),
        rows,
        lambda at, width: _title_cells(lines[at], separator, width),
    )
    numbers = [at for at in numbers if at >= start]
    cells = (cell for at in _spread(numbers) for cell in _split(lines[at], separator)[:200])
    mark = decimal_mark(cells, "," if separator == ";" else ".")
    width = _check_widths(lines, numbers, separator, len(titles))
    table = io.BytesIO("\n".join(lines[at] for at in numbers).encode())
    unended = numbers[-1] == len(lines) - 1 and is_value(_split(lines[-1], separator)[0])
    del lines[:]  # They take several times the memory of the numbers.
    body = pd.read_csv(
        table,
        sep=r"\s+" if separator == " " else separator,
        names=range(width),
        index_col=False,
        decimal="." if separator == "," else mark,
        skipinitialspace=True,
        low_memory=False,
    )
    if len(body) != len(numbers):
        raise DataError("A quotation mark is left open at the end of a line. Remove or close it.")
    if unended and _stops_short(body):
        raise DataError(
            f"It stops at line {numbers[-1] + 1}, with no line end and part of a block of rows "
            "missing, so it seems truncated. If its last number is whole, add a line end."
        )
    body.index = pd.Index(numbers) + 1
    return from_columns(str(path), *_trimmed(titles, body, rows), mark, "line")


def _stops_short(body: pd.DataFrame) -> bool:
    """Whether some column changes at equal intervals, as in a long table, but for the last."""
    for _, column in body.iloc[:, : limits.AXES].items():
        lengths = np.diff(np.flatnonzero(column != column.shift()), append=len(column))
        if len(lengths) > 2 and np.ptp(lengths[:-1]) == 0 and lengths[-1] < lengths[0]:
            return True
    return False


def _lines(path: Path) -> list[str]:
    """The lines of a file. The last is empty if the file ends as it should, with a line end."""
    raw = path.read_bytes()
    text = raw.decode(json.detect_encoding(raw), errors="replace")
    if "\0" in text:
        raise DataError(
            "It is not a text table. If it is HDF5, netCDF, MATLAB, NumPy or Excel, end its name "
            "with .h5, .nc, .mat, .npy, .npz or .xlsx. Save an old .xls workbook as .xlsx, and "
            "unpack a compressed file."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def read_workbook(path: Path) -> Contents:
    """The tables in a workbook. If several sheets have one, its variables are `sheet/name`."""
    with zipfile.ZipFile(path) as archive:
        limits.check_memory(sum(item.file_size for item in archive.infolist()), limits.TABLE_BYTES)
    with warnings.catch_warnings(action="ignore"):  # About styles, which hold no data.
        sheets = pd.read_excel(
            path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    sheets = {name: sheet.mask(sheet == "").dropna(how="all") for name, sheet in sheets.items()}
    counts = {name: sum(sum(map(is_value, row)) > 1 for row in _spread(sheet.to_numpy()))
              for name, sheet in sheets.items()}  # fmt: skip
    names = [name for name in sheets if counts[name] > 2] or [max(counts, key=counts.__getitem__)]
    tables = {name: _sheet(str(path), sheets[name]) for name in names}
    if len(tables) == 1:
        return tables[names[0]]
    variables = (
        _in_sheet(v, name).in_group(name) for name, table in tables.items() for v in table.variables
    )
    return Contents(str(path), tuple(variables))


def _sheet(source: str, sheet: pd.DataFrame) -> Contents:
    sheet = _trimmed([], sheet, [])[1]
    rows = sheet.to_numpy()
    sample = _spread([row for row in _spread(rows, 500) if any(map(is_value, row))])
    start, titles = _find_titles(iter(rows), sample, lambda at, _: list(map(text_of, rows[at])))
    mark = decimal_mark((cell for row in _spread(rows[start:]) for cell in row[:200]), ".")
    body = sheet.iloc[start:].infer_objects()
    return from_columns(source, titles, body.set_axis(body.index + 1), mark, "row")


def _in_sheet(variable: Variable, sheet: str) -> Variable:
    """A sheet's name is that of its matrix."""
    return replace(variable, aliases=(sheet,)) if variable.name == "table" else variable


def _trimmed(
    titles: Sequence[str], body: pd.DataFrame, sample: Sequence[Row]
) -> tuple[Sequence[str], pd.DataFrame]:
    """Without the blank columns at either side. A column of NaN is not blank: it takes up room."""
    written = [at for row in (titles, *sample) for at, cell in enumerate(row) if text_of(cell)]
    written += np.flatnonzero(body.notna().any()).tolist()
    kept = slice(min(written, default=0), max(written, default=0) + 1)
    return titles[kept], body.iloc[:, kept]


def _spread(items: Any, count: int = 60) -> Any:
    """A sample of items from the whole of a sequence."""
    return items[:: len(items) // count + 1]


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = " ".join(line.split()) if line.isascii() else line.strip().replace("\t", " ")
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _fitness(lines: Sequence[str], separator: str) -> tuple[int, bool]:
    """How many digits fall in whole values, and whether the rows are then equally long."""
    rows = [_split(line[:300], separator) for line in lines]
    digits = sum(len(_DIGIT.findall(cell)) for row in rows for cell in row if is_value(cell))
    widths = Counter(line.count("\t") for line in lines)
    padded = separator == "\t" and max(widths.values(), default=0) < 0.9 * len(lines)
    return digits, not padded


def _title_cells(line: str, separator: str, width: int) -> list[str]:
    """A line split as titles, which instruments often separate otherwise than their numbers."""
    comment = _COMMENT.match(line)
    line = re.sub(r'^\s*\w+\s*=\s*(?=")', "", line[comment.end() :] if comment else line)
    own = [cell.strip() for cell in _split(line, separator)]
    splits = [own, _split(line, ","), re.split(r"\s{2,}|\t", line.strip())]
    splits.append(re.split(r"\s+(?![(\[\s])", line.strip()))
    fitting = [split for split in splits if len(split) == width]
    if separator != " " and not comment and len(own) > 1:
        return own
    if fitting:
        return [cell.strip() for cell in fitting[0]]
    return [] if comment or len(own) > width else own


def _find_titles(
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
            titles[0] = f"{below[0]}\\{titles[0]}".rstrip(
                "\\"
            )  # As pandas saves an unstacked table.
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


def _check_widths(lines: Sequence[str], numbers: Sequence[int], separator: str, titles: int) -> int:
    """Refuse lines whose values could land in the wrong column. Returns the most cells in any."""
    if not numbers:
        raise DataError("It holds no rows of numbers.")
    chosen = (lines[at] for at in numbers)
    if separator == " ":
        widths = [len(line.split()) for line in chosen]
    else:
        widths = [line.count(separator) + 1 for line in chosen]
    usual = statistics.median_high(len(_split(lines[at], separator)) for at in _spread(numbers))
    for at in (at for at, width in zip(numbers, widths, strict=True) if width != usual):
        cells = _split(lines[at], separator)
        cut = len(cells) < usual and at == len(lines) - 1
        short = len(cells) < usual and separator == " "
        long = any(map(is_value, cells[max(usual, titles) :]))
        if (cut or short or long) and is_value(cells[0]):
            cause = "The file is truncated." if cut else "Give it one cell for each column."
            raise DataError(f"Line {at + 1} has {len(cells)} cells, and most have {usual}. {cause}")
    return max(*widths, titles, usual)
