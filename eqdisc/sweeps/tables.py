"""A sweep's runs as a table, and its summary by case."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from eqdisc.errors import InputError
from eqdisc.sweeps.plans import Case, flat
from eqdisc.sweeps.store import Record

_OWN_COLUMNS = ("case", "seed", "status", "error")


def table(cases: Sequence[Case], runs: Sequence[tuple[int, int, Record]]) -> pd.DataFrame:
    """A row for each (case number, seed, record). The settings that vary come before `seed`."""
    settings = [{key: _cell(value) for key, value in flat(case).items()} for case in cases]
    keys = dict.fromkeys(key for case in settings for key in case)
    varied = [k for k in keys if k == "name" or len({repr(case.get(k)) for case in settings}) > 1]
    titles = {key: f"{key}_setting" if key in _OWN_COLUMNS else key for key in varied}
    rows = []
    for number, seed, record in runs:
        own = {title: settings[number].get(key) for key, title in titles.items()}
        row = {"case": number, **own, "seed": seed}
        result = flat(record["result"]).items()
        rows.append(
            row | {f"{k}_result" if k in row else k: np.nan if v is None else v for k, v in result}
        )
    frame = pd.DataFrame(rows)
    frame["error"] = frame.pop("error") if "error" in frame else np.nan
    frame.attrs["seconds"] = [record.get("seconds") for _, _, record in runs]
    return frame


def sweep_summary(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each case of a sweep's table.

    Each number has its `_mean` and `_std` over the runs that gave one, and `rmse` is pooled over
    them. Text, such as the verdict, is counted.
    """
    columns = list(getattr(runs, "columns", ()))
    if not {"case", "seed", "status"} <= {*columns}:
        raise InputError("Give the table that `sweep` returned, with its case, seed and status.")
    settings, results = columns[: columns.index("seed")], columns[columns.index("seed") + 1 :]
    rows = []
    for _, group in runs.groupby("case", sort=False):
        row = {key: group[key].iloc[0] for key in settings}
        row |= {"runs": len(group), "failed": int((group.status == "failed").sum())}
        for key in results:
            if key not in ("status", "error", "warning") and not key.endswith("_stderr"):
                row |= _statistics(key, group[key].dropna().infer_objects(), len(group))
        rows.append(row)
    return pd.DataFrame(rows)


def _statistics(key: str, values: pd.Series, runs: int) -> dict[str, Any]:
    if key == "rmse":
        return {key: (values**2).mean() ** 0.5}
    if pd.api.types.is_numeric_dtype(values):
        return {f"{key}_mean": values.mean(), f"{key}_std": values.std()}
    counts = values.map(_cell).value_counts()
    texts = [text if count == runs else f"{text} ({count})" for text, count in counts.items()]
    return {key: ", ".join(map(str, texts)) or None}


def _cell(value: Any) -> Any:
    """A setting that can be compared and grouped by."""
    if isinstance(value, dict) and "expressions" in value:
        return "; ".join(value["text"])
    return json.dumps(value) if isinstance(value, list | dict) else value
