"""Tables in text files: which lines hold numbers, and what parts their cells."""

from __future__ import annotations

import csv
import io
import json
import re
import statistics
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from eqdisc.data import limits
from eqdisc.data.cells import decimal_mark, is_value
from eqdisc.data.lines import Lines
from eqdisc.data.tables import from_columns
from eqdisc.data.titles import find_titles, sample_of, trimmed
from eqdisc.data.variables import Contents
from eqdisc.errors import DataError

_SEPARATORS = (",", ";", "\t", "|", " ")
_COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|%|//|!)+")
_DIGIT = re.compile(r"\d")
_DATA_LINE = re.compile(rf"(?!{_COMMENT.pattern}).*?(\d|\b(nan|NaN|NA)\b)")


def read_text(path: Path) -> Contents:
    """The table in a text file."""
    limits.check_memory(path.stat().st_size, limits.TABLE_BYTES)
    lines = _lines(path)
    numbers = _data_lines(lines)
    sample = [lines[at] for at in sample_of(numbers)]
    separator = max(_SEPARATORS, key=lambda separator: _fitness(sample, separator))
    rows = [_split(line, separator) for line in sample]
    start, titles = find_titles(
        ([] if _COMMENT.match(line) else _split(line, separator) for line in lines),
        rows,
        lambda at, width: _title_cells(lines[at], separator, width),
    )
    numbers = numbers[numbers >= start]
    cells = (cell for at in sample_of(numbers) for cell in _split(lines[at], separator)[:200])
    mark = decimal_mark(cells, "," if separator == ";" else ".")
    width = _check_widths(lines, numbers, separator, len(titles))
    table = io.BytesIO(lines.joined(numbers))
    unended = numbers[-1] == len(lines) - 1 and is_value(_split(lines[-1], separator)[0])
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
    body.index = pd.Index(numbers + 1)
    return from_columns(str(path), *trimmed(titles, body, rows), mark, "line")


def _stops_short(body: pd.DataFrame) -> bool:
    """Whether some column changes at equal intervals, as in a long table, but for the last."""
    for _, column in body.iloc[:, : limits.AXES].items():
        lengths = np.diff(np.flatnonzero(column != column.shift()), append=len(column))
        if len(lengths) > 2 and np.ptp(lengths[:-1]) == 0 and lengths[-1] < lengths[0]:
            return True
    return False


def _lines(path: Path) -> Lines:
    with path.open("rb") as file:
        text = path.read_text(json.detect_encoding(file.read(4)), errors="replace")
    if "\0" in text:
        raise DataError(
            "It is not a text table. If it is HDF5, netCDF, MATLAB, NumPy or Excel, end its name "
            "with .h5, .nc, .mat, .npy, .npz or .xlsx. Save an old .xls workbook as .xlsx, and "
            "unpack a compressed file."
        )
    return Lines(text)


def _data_lines(lines: Lines) -> np.ndarray:
    """The indices of the lines that may hold data."""
    found = lines.start_with_number()
    found[~found] = [bool(_DATA_LINE.match(lines[at])) for at in np.flatnonzero(~found).tolist()]
    return np.flatnonzero(found)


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


def _check_widths(lines: Lines, numbers: np.ndarray, separator: str, titles: int) -> int:
    """Refuse lines whose values could land in the wrong column. Returns the most cells in any."""
    if not numbers.size:
        raise DataError("It holds no rows of numbers.")
    widths = lines.widths(separator)[numbers]
    usual = statistics.median_high(len(_split(lines[at], separator)) for at in sample_of(numbers))
    for at in numbers[widths != usual].tolist():
        cells = _split(lines[at], separator)
        cut = len(cells) < usual and at == len(lines) - 1
        short = len(cells) < usual and separator == " "
        long = any(map(is_value, cells[max(usual, titles) :]))
        if (cut or short or long) and is_value(cells[0]):
            cause = "The file is truncated." if cut else "Give it one cell for each column."
            raise DataError(f"Line {at + 1} has {len(cells)} cells, and most have {usual}. {cause}")
    return max(int(widths.max()), titles, usual)
