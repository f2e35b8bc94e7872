"""Finished runs on disk: a JSON file each, named by a hash of all that decides its result."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from eqdisc import __version__
from eqdisc.errors import InputError
from eqdisc.files import PathLike, check_format, check_writable, read_json, write_text
from eqdisc.sweeps.plans import Case

FORMAT = 1
Record = dict[str, Any]


class Store:
    """With no folder, it keeps nothing."""

    def __init__(self, folder: PathLike | None) -> None:
        self._folder = None if folder is None else Path(folder)
        if self._folder:
            try:
                self._folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"Cannot keep runs in {folder}: {error.strerror}.") from None
            check_writable(self._folder / "run.json")

    def finished(self, key: str) -> Record | None:
        """The stored run, unless it is missing or damaged, or it failed."""
        if not self._folder:
            return None
        path = self._folder / f"{key}.json"
        try:
            record = read_json(path, "a stored run")
        except InputError:
            return None
        match record:
            case {"format": int(number)} if number > FORMAT:
                check_format(number, FORMAT, path)
            case {"format": int(), "version": str(), "result": {"status": status}}:
                return None if status == "failed" else record
        return None

    def keep(self, key: str, record: Record) -> None:
        if self._folder:
            stamp = {"format": FORMAT, "version": __version__}
            write_text(self._folder / f"{key}.json", json.dumps(stamp | record))


def case_key(case: Case, code: Any) -> str:
    """Changes with the case, its data and library files, and the user's code that runs it.

    It is a part of the format: computed otherwise, it would lose every stored run.
    """
    files = [stamp for key in ("data", "library") for stamp in _file_stamps(case.get(key))]
    settings = json.loads(json.dumps(case), object_hook=_without_spelling)
    text = json.dumps([settings, files, code], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _without_spelling(table: dict[str, Any]) -> dict[str, Any]:
    """A stored equation, less the text that a later version may print otherwise."""
    return {k: v for k, v in table.items() if k != "text" or "expressions" not in table}


def _file_stamps(value: Any) -> Iterator[list[int]]:
    """The size and time of each file that a value names. A Zarr store is a folder of them."""
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, str):
            path = Path(os.path.expanduser(item))
            inside = sorted(path.rglob("*")) if path.suffix == ".zarr" else [path]
            for stat in map(os.stat, filter(os.path.isfile, inside)):
                yield [stat.st_size, stat.st_mtime_ns]
