"""Tables in Excel workbooks."""

from __future__ import annotations

import warnings
import zipfile
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from eqdisc.data import limits
from eqdisc.data.cells import decimal_mark, is_value, text_of
from eqdisc.data.tables import from_columns
from eqdisc.data.titles import find_titles, sample_of, trimmed
from eqdisc.data.variables import Contents, Variable


def read_workbook(path: Path) -> Contents:
    """The tables in a workbook. If several sheets have one, its variables are `sheet/name`."""
    with zipfile.ZipFile(path) as archive:
        limits.check_memory(sum(item.file_size for item in archive.infolist()), limits.TABLE_BYTES)
    # The warnings are about merged cells.
    with warnings.catch_warnings(action="ignore"), pd.ExcelFile(path, engine="calamine") as file:
        sheets = pd.read_excel(file, sheet_name=None, header=None, dtype=object, na_filter=False)
        for name, sheet in sheets.items():
            _fill_merged(sheet, file.book, name)
    sheets = {name: sheet.mask(sheet == "").dropna(how="all") for name, sheet in sheets.items()}
    counts = {name: _numeric_rows(sheet) for name, sheet in sheets.items()}
    names = [name for name in sheets if counts[name] > 2] or [max(counts, key=counts.__getitem__)]
    tables = {name: _sheet(str(path), sheets[name]) for name in names}
    if len(tables) == 1:
        return tables[names[0]]
    variables = (
        _in_sheet(v, name).in_group(name) for name, table in tables.items() for v in table.variables
    )
    return Contents(str(path), tuple(variables))


def _fill_merged(sheet: pd.DataFrame, book: Any, name: str) -> None:
    """Give each row the value that is merged down its column, as pandas writes an index."""
    if not ((sheet == "").mean() > 0.25).any():  # Asking for the ranges parses the sheet again.
        return
    for (top, left), (bottom, right) in book.get_sheet_by_name(name).merged_cell_ranges or ():
        inside = top < sheet.shape[0] and left < sheet.shape[1]
        if inside and left == right and is_value(cell := sheet.iat[top, left]):
            sheet.iloc[top : bottom + 1, left] = cell


def _numeric_rows(sheet: pd.DataFrame) -> int:
    """How many of a sample of the rows hold two values or more."""
    return sum(len([*islice(filter(is_value, row), 2)]) > 1 for row in sample_of(sheet.to_numpy()))


def _sheet(source: str, sheet: pd.DataFrame) -> Contents:
    sheet = trimmed([], sheet, [])[1]
    rows = sheet.to_numpy()
    sample = sample_of([row for row in sample_of(rows, 500) if any(map(is_value, row))])
    start, titles = find_titles(iter(rows), sample, lambda at, _: list(map(text_of, rows[at])))
    mark = decimal_mark((cell for row in sample_of(rows[start:]) for cell in row[:200]), ".")
    body = sheet.iloc[start:].infer_objects()
    return from_columns(source, titles, body.set_axis(body.index + 1), mark, "row")


def _in_sheet(variable: Variable, sheet: str) -> Variable:
    """A sheet's name is that of its matrix."""
    return replace(variable, aliases=(sheet,)) if variable.name == "table" else variable
