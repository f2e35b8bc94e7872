"""Columns in, variables out."""

from __future__ import annotations

from typing import Any

from eqdisc.data.variables import Contents, Variable


def from_frame(source: str, frame: Any) -> Contents:
    frame = frame.reset_index(drop=not any(frame.index.names)).select_dtypes("number")
    columns = (Variable.of(str(name), frame[name].to_numpy(), ["row"]) for name in frame)
    return Contents(source, tuple(columns), columns=True)
