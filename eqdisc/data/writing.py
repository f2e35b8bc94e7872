"""`write`: an xarray Dataset in, a file that `read` needs no options for out."""

from __future__ import annotations

import json
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from eqdisc.data.marks import ATTRIBUTE, FORMAT, HEADER
from eqdisc.errors import InputError
from eqdisc.files import PathLike, atomic, check_writable
from eqdisc.text import listed

if TYPE_CHECKING:
    import xarray as xr


def write(dataset: xr.Dataset | xr.DataArray, path: PathLike) -> None:
    """Save a dataset atomically, as .h5, .nc, .npz, .mat, .zarr or .csv by the path's suffix."""
    import xarray as xr

    check_output(path)
    if isinstance(dataset, xr.DataArray):
        dataset = dataset.to_dataset(name=dataset.name or "u")
    if not isinstance(dataset, xr.Dataset):
        raise InputError(f"Cannot write a {type(dataset).__name__}. Give an xarray Dataset.")
    with atomic(path) as scratch:
        try:
            _WRITERS[Path(path).suffix.lower()](dataset.assign_attrs({ATTRIBUTE: FORMAT}), scratch)
        except (TypeError, ValueError, ImportError) as error:
            raise InputError(f"Cannot write {path}: {error}") from None


def check_output(path: PathLike) -> None:
    """Refuse a path that `write` would refuse, before the work that fills it."""
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise InputError(f"Cannot write {path}: end the name with one of {listed(_WRITERS)}.")
    if suffix == ".zarr" and Path(path).exists():
        raise InputError(f"Cannot write {path}: it exists. Remove it, or choose another name.")
    check_writable(path)


def _hdf5(dataset: xr.Dataset, path: Path) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        file.attrs.update(dataset.attrs)
        for name, variable in dataset.variables.items():
            file.create_dataset(name, data=variable.values).attrs.update(variable.attrs)
            if name in dataset.dims:
                file[name].make_scale(name)
        for name, variable in dataset.variables.items():
            for dim, label in zip(file[name].dims, variable.dims, strict=True):
                dim.label = label
                if label != name and label in dataset.coords:
                    dim.attach_scale(file[label])


def _netcdf(dataset: xr.Dataset, path: Path) -> None:
    # netCDF has no complex type; h5netcdf stores one if it may leave the standard.
    has_complex = any(variable.dtype.kind == "c" for variable in dataset.variables.values())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "You are writing invalid netcdf")
        dataset.to_netcdf(path, engine="h5netcdf", invalid_netcdf=has_complex)


def _entries(dataset: xr.Dataset) -> dict[str, Any]:
    """The arrays, with a header that names their axes."""
    header = {
        "format": FORMAT,
        "axes": list(dataset.coords),
        "dims": {name: dict(variable.sizes) for name, variable in dataset.variables.items()},
        "attributes": dataset.attrs,
    }
    entries = {str(name): variable.values for name, variable in dataset.variables.items()}
    return {**entries, HEADER: json.dumps(header, default=str)}


def _npz(dataset: xr.Dataset, path: Path) -> None:
    with path.open("wb") as file:
        np.savez(file, **_entries(dataset))


def _matlab(dataset: xr.Dataset, path: Path) -> None:
    from scipy.io import savemat

    savemat(str(path), _entries(dataset), appendmat=False)


def _zarr(dataset: xr.Dataset, path: Path) -> None:
    dataset.to_zarr(path, consolidated=False)


def _csv(dataset: xr.Dataset, path: Path) -> None:
    dataset.to_dataframe().to_csv(path)


_WRITERS = {
    ".h5": _hdf5,
    ".hdf5": _hdf5,
    ".nc": _netcdf,
    ".npz": _npz,
    ".mat": _matlab,
    ".zarr": _zarr,
    ".csv": _csv,
}
