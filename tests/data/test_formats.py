"""Every format gives the same values, and every broken file a message."""

import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from scipy.io import savemat

import eqdisc as ed

WRITTEN = [".h5", ".nc", ".npz", ".mat", ".zarr", ".csv"]


def dataset(wave):
    return xr.Dataset({"u": (("t", "x"), wave.u)}, {"t": wave.t, "x": wave.x})


def save_hdf5(path, arrays, **options):
    with h5py.File(path, "w", **options) as file:
        file.update(arrays)


def save_matlab_73(path, arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in arrays.items():
            file[name] = np.atleast_2d(values).T
            file[name].attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def save_zarr(path, arrays):
    group = zarr.open_group(path, mode="w")
    for name, values in arrays.items():
        group[name] = values


SAVERS = {
    "plain.h5": save_hdf5,
    "nested.h5": lambda path, arrays: save_hdf5(path, {f"a/{k}/{k}": v for k, v in arrays.items()}),
    "plain.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "plain.zarr": save_zarr,
    "v4.mat": lambda path, arrays: savemat(path, arrays, format="4"),
    "v7.mat": lambda path, arrays: savemat(path, arrays, do_compression=True, oned_as="column"),
    "struct.mat": lambda path, arrays: savemat(path, {"run": arrays, "note": "text"}),
    "v73.mat": save_matlab_73,
}


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("name", SAVERS)
def test_unlabelled_arrays_in_either_order(wave, tmp_path, name, transposed):
    SAVERS[name](tmp_path / name, wave.arrays(u=wave.u.T if transposed else wave.u))
    wave.check(tmp_path / name)
    wave.check(ed.read(tmp_path / name))


@pytest.mark.parametrize("suffix", WRITTEN)
def test_written_square_complex_grid_reads_back_without_options(tmp_path, suffix):
    a, b = np.arange(4.0), np.arange(4.0) / 2
    psi = np.exp(1j * a[:, None]) + b
    data = xr.Dataset({"psi": (("b", "a"), psi.T), "w": (("a", "b"), psi.real)}, {"a": a, "b": b})
    ed.write(data, tmp_path / f"out{suffix}")
    [experiment] = ed.read(tmp_path / f"out{suffix}")
    assert experiment.coordinates == ("a", "b")
    np.testing.assert_allclose(experiment.fields["psi"].block(), psi, atol=1e-15)
    np.testing.assert_allclose(experiment.fields["w"].block(), psi.real, atol=1e-15)


def test_failed_write_keeps_the_old_file(wave, tmp_path):
    path = tmp_path / "out.h5"
    ed.write(dataset(wave), path)
    with pytest.raises(ed.InputError, match="Cannot write"):
        ed.write(dataset(wave).assign_attrs(bad={"a": None}), path)
    with pytest.raises(ed.InputError, match=r"\.npz"):
        ed.write(dataset(wave), tmp_path / "out.xyz")
    wave.check(path)
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_can_be_overwritten_after_it_was_read(wave, tmp_path):
    save_hdf5(tmp_path / "a.h5", wave.arrays())
    grid = wave.read(tmp_path / "a.h5")
    save_hdf5(tmp_path / "a.h5", wave.arrays(u=-wave.u))
    np.testing.assert_array_equal(grid.block(), wave.u)


def test_objects_in_memory(wave):
    data = dataset(wave)
    table = data.to_dataframe()
    for source in (data, data.u.T, table, table.reset_index()[::-1], table.u, data.u.to_pandas()):
        wave.check(source)
    wave.check(data.chunk(t=2))
    wave.check(data.u.to_pandas().T)
    wave.check(wave.u.T, axes={"t": wave.t, "x": (-1, 1)})


def test_matlab_cell_of_snapshots(wave, tmp_path):
    cell = np.empty(len(wave.t), object)
    cell[:] = list(wave.u)
    savemat(tmp_path / "cell.mat", wave.arrays(u=cell))
    wave.check(tmp_path / "cell.mat")


@pytest.mark.parametrize(
    ("name", "engine"), [("a.nc", "scipy"), ("a.nc", "h5netcdf"), ("a.h5", "h5netcdf")]
)
def test_packing_and_fill_values(wave, tmp_path, name, engine):
    data = dataset(wave).copy(deep=True)
    data.u[2, 3] = np.nan
    data.t.attrs["units"] = "hours since 2000-01-01"
    packing = {"dtype": "int16", "scale_factor": 1e-4, "add_offset": 0.5, "_FillValue": -32000}
    data.to_netcdf(tmp_path / name, engine=engine, encoding={"u": packing})
    grid = wave.read(tmp_path / name)
    np.testing.assert_allclose(grid.block(), data.u, atol=1e-4)
    np.testing.assert_array_equal(grid.axes[0], wave.t)
    with xr.open_dataset(tmp_path / name, engine=engine) as decoded:
        np.testing.assert_allclose(wave.read(decoded).axes[0], wave.t)


def test_dates_count_in_seconds(wave):
    dates = pd.Timestamp("2024-03-01") + pd.to_timedelta(wave.t, "s")
    data = dataset(wave).assign_coords(t=dates)
    wave.check(data)
    wave.check(data.to_dataframe().reset_index())


def test_coordinates_in_their_own_files(wave, tmp_path):
    for name, values in wave.arrays(other=wave.u + 1).items():
        np.save(tmp_path / f"run_{name}.npy", values)
    u, t, x, other = (tmp_path / f"run_{name}.npy" for name in ("u", "t", "x", "other"))
    np.savetxt(tmp_path / "grid.txt", wave.x)
    wave.check([x, u, t])
    wave.check(u, axes={"t": t, "x": tmp_path / "grid.txt"})
    np.save(tmp_path / "second.npy", wave.u + 1)
    both = ed.read([other, tmp_path / "second.npy"], axes={"t": t, "x": x}, wanted=wave.wanted)
    assert len(both) == 2


def test_runs_in_folders_are_experiments(wave, tmp_path):
    for run in (1, 2):
        (tmp_path / f"run{run}").mkdir()
        for name, values in wave.arrays(t=run * wave.t).items():
            np.save(tmp_path / f"run{run}" / f"{name}.npy", values)
    runs = ed.read(sorted(tmp_path.glob("*/*.npy")), wanted=wave.wanted)
    assert [run.box[1, 0] for run in runs] == [1.25, 2.5]


def test_a_file_for_each_field(wave, tmp_path):
    ed.write(dataset(wave), tmp_path / "a.nc")
    np.savez(tmp_path / "b.npz", t=2 * wave.t, x=wave.x, v=-wave.u.T)
    wanted = type(wave.wanted)(["u", "v"], ["t", "x"])
    [experiment] = ed.read([tmp_path / "a.nc", tmp_path / "b.npz"], wanted=wanted)
    np.testing.assert_array_equal(experiment.fields["v"].block(), -wave.u)
    assert [field.box[1, 0] for field in experiment.fields.values()] == [1.25, 2.5]


@pytest.mark.parametrize("suffix", [".h5", ".nc", ".npz", ".mat", ".npy", ".xlsx"])
def test_truncated_empty_and_misnamed_files(wave, tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    if suffix == ".npy":
        np.save(path, wave.u)
    elif suffix == ".xlsx":
        dataset(wave).to_dataframe().to_excel(path)
    else:
        ed.write(dataset(wave), path)
    whole = path.read_bytes()
    for content, cause in [
        (whole[: len(whole) // 2], "truncated"),
        (b"t,x\n1,2\n" * 40, "suffix"),
        (b"", "empty"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ed.DataError, match=rf"a\{suffix}: .*{cause}"):
            ed.read(path)
    (tmp_path / "b.csv").write_bytes(whole)
    with pytest.raises(ed.DataError, match="not a text table"):
        ed.read(tmp_path / "b.csv")


def test_pickles_are_not_loaded(tmp_path):
    np.savez(tmp_path / "a.npz", u=np.array({"a": 1}))
    with pytest.raises(ed.DataError, match="pickled"):
        ed.read(tmp_path / "a.npz")


def test_declared_sizes_are_refused_before_loading(wave, tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("u.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, header)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("u", (10**6, 10**6), float, chunks=(8, 8))[0, 0] = 1
    for name in ("a.npz", "a.h5"):
        with pytest.raises(ed.DataError, match="limit"):
            wave.read(tmp_path / name, axes={"t": "0:1", "x": "0:1"}, dims="t,x")


def test_matlab_files_load_no_other_format_library(wave, tmp_path):
    savemat(tmp_path / "a.mat", wave.arrays())
    code = "import sys, eqdisc; eqdisc.read('a.mat'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert not {"xarray", "pandas", "h5py", "sympy"} & set(modules.split())
