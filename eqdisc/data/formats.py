"""Files in, variables out. Each format is read by its usual library, imported when needed."""

from __future__ import annotations

import json
import math
import os
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from eqdisc.data import limits
from eqdisc.data.marks import HEADER, check_written
from eqdisc.data.stored import Reopened, Stored
from eqdisc.data.stores import hdf5_datasets, read_hdf5, read_netcdf, read_zarr
from eqdisc.data.variables import NUMERIC, Contents, Variable, arrays, flatten
from eqdisc.errors import DataError
from eqdisc.text import printable


def open_file(path: Path) -> Contents:
    """The variables in a file, whose format its suffix gives."""
    if not os.path.exists(path):
        raise DataError("There is no such file. Check the path.")
    name, reader = _FORMATS.get(path.suffix.lower(), ("a table", _text))
    if path.is_dir() and reader is not read_zarr:
        raise DataError("It is a folder. Name the files in it, or end a Zarr store with .zarr.")
    if path.is_file() and not path.stat().st_size:
        raise DataError("The file is empty.")
    try:
        return reader(path)
    except DataError:
        raise
    except PermissionError:
        raise DataError("You have no permission to read it.") from None
    except ImportError as error:
        raise DataError(f"Reading {name} needs a package that is not installed: {error}") from None
    except Exception as error:  # On a damaged file these libraries raise errors of any type.
        cause = printable(str(error).partition("\n")[0][:160]) or type(error).__name__
        raise DataError(
            f"It cannot be read as {name} ({cause}). The file is truncated or damaged, or its "
            "suffix does not match its format."
        ) from None


def _matlab(path: Path) -> Contents:
    from pymatreader import read_mat
    from scipy.io import whosmat
    from scipy.io.matlab import matfile_version

    if matfile_version(str(path))[0] == 2:
        import h5py

        with h5py.File(path, "r") as file:
            limits.check_memory(sum(dataset.nbytes for dataset in hdf5_datasets(file)))
    else:
        declared = whosmat(str(path))
        limits.check_memory(sum(8 * math.prod(s) for _, s, kind in declared if kind != "sparse"))
    with warnings.catch_warnings(action="ignore"):  # About MATLAB objects, which hold no arrays.
        entries = read_mat(path)
    return _loose(path, {name: item for name, item in entries.items() if name[:2] != "__"})


def _npz(path: Path) -> Contents:
    entries = {}
    with zipfile.ZipFile(path) as archive:
        limits.check_memory(sum(member.file_size for member in archive.infolist()))
        for member in (name for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(member) as file:
                old = np.lib.format.read_magic(file) == (1, 0)
                header = "read_array_header_1_0" if old else "read_array_header_2_0"
                shape, _, dtype = getattr(np.lib.format, header)(file)
                limits.check_memory(math.prod(shape) * dtype.itemsize)
                if not dtype.hasobject:  # Objects are pickled, and unpickling runs code.
                    file.seek(0)
                    entries[member.removesuffix(".npy")] = np.lib.format.read_array(file)
    if not entries:
        raise DataError("It holds no plain arrays, and pickled objects are never loaded.")
    return _loose(path, entries)


def _npy(path: Path) -> Contents:
    array = _open_npy(path)
    if array.dtype.kind not in NUMERIC:
        return _loose(path, {path.stem: array})
    data = Stored.of(array, base=Reopened(_open_npy, (path.resolve(),)))
    return arrays(str(path), [Variable.of(path.stem, data)])


def _open_npy(path: Path) -> np.ndarray:
    return np.lib.format.open_memmap(path, mode="r")


def _loose(path: Path, entries: dict[str, Any]) -> Contents:
    header = json.loads(str(entries.pop(HEADER, "{}")))
    check_written(header.get("format"))
    dims = header.get("dims", {})
    variables = [
        v for name, item in entries.items() if name not in dims for v in flatten(name, item)
    ]
    for name, sizes in dims.items():
        values = np.reshape(entries[name], list(sizes.values()))
        variables.append(Variable.of(name, values, list(sizes), is_axis=name in header["axes"]))
    return arrays(str(path), variables)


def _text(path: Path) -> Contents:
    from eqdisc.data.texts import read_text

    return read_text(path)


def _workbook(path: Path) -> Contents:
    from eqdisc.data.workbooks import read_workbook

    return read_workbook(path)


_FORMATS: dict[str, tuple[str, Callable[[Path], Contents]]] = {
    suffix: (name, reader)
    for name, reader, suffixes in [
        ("HDF5", read_hdf5, ".h5 .hdf5 .hdf .he5"),
        ("netCDF", read_netcdf, ".nc .nc4 .cdf .netcdf"),
        ("Zarr", read_zarr, ".zarr"),
        ("a MATLAB file", _matlab, ".mat"),
        ("a NumPy archive", _npz, ".npz"),
        ("a NumPy array", _npy, ".npy"),
        ("an Excel workbook", _workbook, ".xlsx .xlsm"),
    ]
    for suffix in suffixes.split()
}
