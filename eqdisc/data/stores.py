"""HDF5, netCDF and Zarr, whose arrays are read only when and where they are needed."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from eqdisc.data import limits
from eqdisc.data.labelled import from_datasets
from eqdisc.data.marks import ATTRIBUTE, check_written
from eqdisc.data.stored import Reopened, Stored
from eqdisc.data.variables import NUMERIC, Contents, Variable, arrays, flatten


def read_hdf5(path: Path) -> Contents:
    import h5py

    with h5py.File(path, "r") as file:
        check_written(file.attrs.get(ATTRIBUTE))
        datasets = hdf5_datasets(file)
        dims: dict[str, list[str | None]] = {}
        scales: dict[str, tuple[Any, ...]] = {}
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


def hdf5_datasets(file: Any) -> list[Any]:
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
    written = dataset.is_virtual or dataset.id.get_storage_size()
    packing = {key: dataset.attrs[key] for key in _PACKING if key in dataset.attrs}
    return [
        Variable.of(
            name,
            data.map(partial(_unpack, packing)) if packing else data,
            dims if dims and len(dims) == dataset.ndim else None,
            aliases=scale[1:],
            fault="" if written else f"No values were ever written to {name}.",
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
    return np.where(
        np.isin(values, np.concatenate([np.empty(0, values.dtype), *fills])), np.nan, unpacked
    )


# Times stay the numbers that the file holds, in its own unit and whatever its calendar.
_AS_STORED: dict[str, Any] = {
    "decode_times": False,
    "decode_timedelta": False,
    "cache": False,
    "create_default_indexes": False,
}


def read_netcdf(path: Path) -> Contents:
    with path.open("rb") as file:
        classic = file.read(3) == b"CDF"
    import xarray as xr

    if classic:
        groups = {"": xr.open_dataset(path.resolve(), engine="scipy", **_AS_STORED)}
    else:
        groups = xr.open_groups(path.resolve(), engine="h5netcdf", phony_dims="sort", **_AS_STORED)
    for group in groups.values():
        group.close()  # xarray opens the file again when values are read.
        check_written(group.attrs.get(ATTRIBUTE))
    return from_datasets(str(path), groups)


def read_zarr(path: Path) -> Contents:
    import zarr

    root: Any = zarr.open(path.resolve(), mode="r")
    check_written(root.attrs.get(ATTRIBUTE))
    members = [(path.stem, root)] if isinstance(root, zarr.Array) else root.members(max_depth=None)
    found = {name: item for name, item in members if isinstance(item, zarr.Array)}
    if any(
        "_ARRAY_DIMENSIONS" in a.attrs or getattr(a.metadata, "dimension_names", None)
        for a in found.values()
    ):
        import xarray as xr

        groups = xr.open_groups(path.resolve(), engine="zarr", consolidated=False, **_AS_STORED)
        return from_datasets(str(path), groups)
    numeric = {name: array for name, array in found.items() if array.dtype.kind in NUMERIC}
    return arrays(str(path), (Variable.of(n, Stored.of(a, a.chunks)) for n, a in numeric.items()))
