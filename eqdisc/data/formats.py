"""Files in, variables out. Each format is read by its usual library, imported when needed."""

from __future__ import annotations

import json
import math
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from eqdisc.data import limits
from eqdisc.data.labelled import from_datasets, seconds
from eqdisc.data.names import printable
from eqdisc.data.stored import Reopened, Stored
from eqdisc.data.variables import NUMERIC, Contents, Variable, arrays
from eqdisc.errors import DataError

HEADER = "eqdisc"
"""The entry in which `write` names the axes, in formats that cannot do so themselves."""
FORMAT = 1


def open_file(path: Path) -> Contents:
    """The variables in a file, whose format its suffix gives."""
    if not path.exists():
        raise DataError("There is no such file. Check the path.")
    name, reader = _FORMATS.get(path.suffix.lower(), ("a table", _text))
    if path.is_dir() and reader is not _zarr:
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


def _hdf5(path: Path) -> Contents:
    import h5py

    with h5py.File(path, "r") as file:
        datasets = _datasets(file)
        dims: dict[str, list[str | None]] = {}
        scales: dict[str, tuple[str, ...]] = {}
        for dataset in datasets:
            for dim in dataset.dims:
                attached = [scale.name for scale in dim.values()] if len(dim) else []
                label = dim.label or (attached[0].rpartition("/")[2] if attached else None)
                dims.setdefault(dataset.name, []).append(label)
                for scale in attached:
                    scales.setdefault(scale, (label, label) if scale == attached[0] else (label,))
        variables = []
        for dataset in datasets:
            # netCDF marks an axis that has no coordinate with a scale full of zeros.
            if _text_of(dataset.attrs.get("NAME", "")).startswith("This is a netCDF dimension"):
                continue
            scale = scales.get(dataset.name, ())
            variables += _hdf5_variables(path, dataset, scale[:1] or dims.get(dataset.name), scale)
        return arrays(str(path), variables)


def _datasets(file: Any) -> list[Any]:
    import h5py

    found: list[Any] = []
    file.visititems(lambda _, item: found.append(item) if isinstance(item, h5py.Dataset) else None)
    return [dataset for dataset in found if dataset.shape is not None]


def _hdf5_variables(path: Path, dataset: Any, dims: Any, scale: tuple[str, ...]) -> list[Variable]:
    name = dataset.name.lstrip("/")
    if dataset.dtype.names:
        limits.check_memory(dataset.nbytes)
        return list(flatten(name, dataset[()]))
    if dataset.dtype.kind not in NUMERIC:
        return []
    data = Stored.of(dataset, dataset.chunks, Reopened(_open_hdf5, (path.resolve(), name)))
    packing = {key: dataset.attrs[key] for key in _PACKING if key in dataset.attrs}
    return [
        Variable.of(
            name,
            data.map(partial(_unpack, packing)) if packing else data,
            dims if dims and len(dims) == dataset.ndim else None,
            aliases=scale[1:],
            is_axis=bool(scale) or dataset.is_scale,
            unit=_text_of(dataset.attrs.get("units", "")),
        )
    ]


def _open_hdf5(path: Path, name: str) -> Any:
    import h5py

    return h5py.File(path, "r")[name]


def _text_of(attribute: Any) -> str:
    return attribute.decode(errors="replace") if isinstance(attribute, bytes) else str(attribute)


_PACKING = ("_FillValue", "missing_value", "scale_factor", "add_offset")


def _unpack(packing: Mapping[str, Any], values: np.ndarray) -> np.ndarray:
    """Fill values and packing, which the CF conventions define and plain HDF5 files borrow."""
    fills = [np.ravel(packing[key]).astype(values.dtype) for key in _PACKING[:2] if key in packing]
    scale = np.float64(np.ravel(packing.get("scale_factor", 1))[0])
    unpacked = values * scale + np.ravel(packing.get("add_offset", 0))[0]
    return np.where(np.isin(values, np.concatenate(fills or [[]])), np.nan, unpacked)


# Times stay the numbers that the file holds, in its own unit and whatever its calendar.
_AS_STORED: dict[str, Any] = {"decode_times": False, "decode_timedelta": False, "cache": False}


def _netcdf(path: Path) -> Contents:
    import xarray as xr

    with path.open("rb") as file:
        classic = file.read(3) == b"CDF"
    if classic:
        groups = {"": xr.open_dataset(path.resolve(), engine="scipy", **_AS_STORED)}
    else:
        groups = xr.open_groups(path.resolve(), engine="h5netcdf", phony_dims="sort", **_AS_STORED)
    for group in groups.values():
        group.close()  # xarray opens the file again when values are read.
    return from_datasets(str(path), groups)


def _zarr(path: Path) -> Contents:
    import xarray as xr

    groups = xr.open_groups(path.resolve(), engine="zarr", consolidated=False, **_AS_STORED)
    return from_datasets(str(path), groups)


def _matlab(path: Path) -> Contents:
    from pymatreader import read_mat
    from scipy.io import whosmat
    from scipy.io.matlab import matfile_version

    if matfile_version(str(path))[0] == 2:
        import h5py

        with h5py.File(path, "r") as file:
            limits.check_memory(sum(dataset.nbytes for dataset in _datasets(file)))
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
    if header.get("format", FORMAT) > FORMAT:
        raise DataError("A newer eqdisc wrote it. Upgrade to read it.")
    dims = header.get("dims", {})
    variables = [
        v for name, item in entries.items() if name not in dims for v in flatten(name, item)
    ]
    for name, sizes in dims.items():
        values = np.reshape(entries[name], list(sizes.values()))
        variables.append(Variable.of(name, values, list(sizes), is_axis=name in header["axes"]))
    return arrays(str(path), variables)


def flatten(name: str, item: Any) -> Iterator[Variable]:
    """The arrays in structs, records and cells. Cells of one shape make one array."""
    if isinstance(item, np.ndarray) and item.dtype.names:
        item = {key: item[key] for key in item.dtype.names}
        if [key[0] for key in item] == ["r", "i"] and set(item) <= {"r", "i", "real", "imag"}:
            real, imaginary = item.values()
            item = real + 1j * imaginary
    if isinstance(item, np.ndarray) and item.dtype.hasobject:
        item = item.tolist()
    if isinstance(item, Mapping):
        for key, part in item.items():
            yield from flatten(f"{name}/{key}", part)
    elif isinstance(item, list):
        cells = [v for at, part in enumerate(item, 1) for v in flatten(f"{name}/{at}", part)]
        plain = [v.name for v in cells] == [f"{name}/{at + 1}" for at in range(len(item))]
        if plain and len({v.shape for v in cells}) == 1:
            yield Variable.of(name, np.stack([np.asarray(v.data) for v in cells]))
        else:
            yield from cells
    else:
        values = np.asarray(item)
        if values.dtype.kind in "mM":
            values, unit = seconds(values)
            yield Variable.of(name, values, unit=unit)
        elif values.dtype.kind in NUMERIC:
            yield Variable.of(name, values)


def _text(path: Path) -> Contents:
    from eqdisc.data.sheets import read_text

    return read_text(path)


def _workbook(path: Path) -> Contents:
    from eqdisc.data.sheets import read_workbook

    return read_workbook(path)


_FORMATS: dict[str, tuple[str, Callable[[Path], Contents]]] = {
    suffix: (name, reader)
    for name, reader, suffixes in [
        ("HDF5", _hdf5, ".h5 .hdf5 .hdf .he5"),
        ("netCDF", _netcdf, ".nc .nc4 .cdf .netcdf"),
        ("Zarr", _zarr, ".zarr"),
        ("a MATLAB file", _matlab, ".mat"),
        ("a NumPy archive", _npz, ".npz"),
        ("a NumPy array", _npy, ".npy"),
        ("an Excel workbook", _workbook, ".xlsx .xlsm"),
    ]
    for suffix in suffixes.split()
}
