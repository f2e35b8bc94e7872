"""A store that is read in blocks gives one answer, wherever the blocks are read."""

import json
import os
from concurrent.futures import Future

import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner

import eqdisc as ed
from eqdisc.cli.main import main
from eqdisc.inference.weak import blocks

EQUATION = "u_t + a*u_x + b*u_xxx"


@pytest.fixture
def waves(monkeypatch):
    """Data that count as too large to hold."""
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 5000)
    monkeypatch.setattr(blocks, "HELD_VALUES", 5000)
    t, x = 0.1 * np.arange(140), 0.1 * np.arange(280)
    u = sum(np.cos(k * x - (k - 0.2 * k**3) * t[:, None]) for k in (0.7, 1.3, 2.9))
    u += 0.01 * np.random.default_rng(0).standard_normal(u.shape)
    return xr.Dataset({"u": (("t", "x"), u)}, {"t": t, "x": x})


def test_a_cluster_gives_the_same_answer_though_a_worker_dies(waves, tmp_path):
    distributed = pytest.importorskip("distributed")
    mark, saved = tmp_path / "died", tmp_path / "fit.json"

    class Crash(distributed.WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if finish == "memory" and not mark.exists():
                mark.touch()
                os._exit(1)

    alone = ed.identify(waves, EQUATION, method="weak").values
    assert alone == pytest.approx({"a": 1, "b": 0.2}, rel=1e-3)
    waves.to_zarr(tmp_path / "u.zarr", consolidated=False)
    for name in ("u.nc", "u.h5"):
        waves.to_netcdf(tmp_path / name, engine="h5netcdf")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        cluster.get_client() as client,
    ):
        for name in ("u.nc", "u.h5"):
            fit = ed.identify(tmp_path / name, EQUATION, method="weak", executor=client)
            assert fit.values == pytest.approx(alone, rel=1e-12)
        client.register_plugin(Crash())
        command = ["identify", str(tmp_path / "u.zarr"), "--equation", EQUATION, "--method", "weak"]
        command += ["--cluster", cluster.scheduler_address, "--json", str(saved)]
        assert CliRunner().invoke(main, command).exit_code == 0
    assert mark.exists()
    found = {name: c["value"] for name, c in json.loads(saved.read_text())["coefficients"].items()}
    assert found == pytest.approx(alone, rel=1e-12)


def test_useless_workers_are_named(waves):
    class Broken:
        def submit(self, *_):
            future = Future()
            future.set_exception(ModuleNotFoundError("No module named 'eqdisc'"))
            return future

    with pytest.raises(ed.SolverError, match=r"No module named.*Each needs eqdisc"):
        ed.identify(waves, EQUATION, method="weak", executor=Broken())
    with pytest.raises(ed.InputError, match="Dask client or address"):
        ed.identify(waves, EQUATION, method="weak", executor=4)
