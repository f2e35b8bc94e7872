"""`eqdisc inspect`, and the data options that it shares with other commands."""

import shlex

import numpy as np
from click.testing import CliRunner

from eqdisc.cli.main import main


def inspect(*words):
    return CliRunner().invoke(main, ["inspect", *map(str, words)])


def test_shows_the_contents_and_a_command(wave, tmp_path):
    np.savez(tmp_path / "my run.npz", tt=wave.t, x=wave.x, usol=wave.u.T)
    lines = inspect(tmp_path / "my run.npz").stdout.splitlines()
    assert lines[1].split()[:3] == ["usol", "(9,", "6)"]
    command = ["eqdisc", "identify", str(tmp_path / "my run.npz"), "--equation", "u_t = a*u_xx"]
    assert shlex.split(lines[-1]) == command


def test_an_ambiguous_file_gets_the_options_that_settle_it(wave, tmp_path):
    np.savez(tmp_path / "a.npz", **wave.arrays(x=wave.t, u=wave.u[:, :6]))
    result = inspect(tmp_path / "a.npz")
    assert result.exit_code == 0
    assert "--dims t,x, --dims x,t" in result.stdout


def test_options(wave, tmp_path):
    np.save(tmp_path / "a.npy", np.where(wave.x == -1, 0, wave.u))
    options = "--axis t=0:5 --axis x=0:2*pi --dims t,x --window t=:3 --stride x=2 --sigma 0.1"
    output = inspect(tmp_path / "a.npy", *options.split(), "--missing", 0, "--hidden", "v").stdout
    assert "4 x 5 grid in (t, x), with sigma, 35% missing" in output
    assert "0 to 6.28319, 5 values" in output
    assert "field v: not measured" in output


def test_bad_input_exits_with_2(wave, tmp_path):
    np.savez(tmp_path / "flat.npz", **wave.arrays(u=0 * wave.u))
    for name, cause in [("none.h5", "no such file"), ("flat.npz", "constant"), (".", "folder")]:
        result = inspect(tmp_path / name)
        assert result.exit_code == 2
        assert cause in result.stderr


def test_an_axis_far_from_zero_shows_its_width(wave, tmp_path):
    np.savez(tmp_path / "run.npz", t=1.7e9 + 60 * np.arange(6), x=wave.x, u=wave.u)
    assert inspect(tmp_path / "run.npz").stdout.count("1700000000 to 1700000300") == 2
