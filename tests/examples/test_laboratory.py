"""The laboratory examples, against theory or an independent fit by forward integration."""

import importlib
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples" / "laboratory"

# Script, folder and options; then each coefficient's reference, and how far off it may be.
CASES = [
    ("hammack_segur", "hammack-segur", {}, {"a": (1, 0.25), "b": (1 / 6, 0.05)}),
    ("heated_wire", "epde-heated-wire", {"width": 6}, {"a": (0.0924, 0.15)}),
    ("rc_cable", "deepymod-rc-cable", {}, {"D": (5.53, 0.2), "k": (0.132, 0.2)}),
    ("scratch_assay", "jin-scratch-assay", {"steps": 36}, {"D": (1060, 0.5), "r": (0.064, 0.25)}),
    (
        "electrophoresis",
        "deepymod-electrophoresis",
        {},
        {"vx": (-2.74, 0.05), "Dx": (10.2, 0.25), "Dy": (8.6, 0.25)},
    ),
]


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)


@pytest.mark.parametrize(("script", "name", "options", "known"), CASES, ids=[c[0] for c in CASES])
def test_result(public_data, script, name, options, known):
    example = importlib.import_module(script)
    data, fit = example.identify(public_data / name, **options)
    for coefficient, (reference, share) in known.items():
        found = fit.coefficients[coefficient]
        assert found.value == pytest.approx(reference, rel=share)
        assert found.value == pytest.approx(reference, abs=3.5 * found.stderr)
    assert all(panel.has_data() for panel in example.plot(data, fit.values).axes)


def run(monkeypatch, *arguments):
    monkeypatch.setattr("sys.argv", ["electrophoresis.py", *map(str, arguments)])
    runpy.run_path(str(EXAMPLES / "electrophoresis.py"), run_name="__main__")


def test_a_script_finds_its_data_and_saves_its_plot(public_data, tmp_path, monkeypatch, capsys):
    run(monkeypatch, "--plot", tmp_path / "plot.png")
    assert "Verdict" in capsys.readouterr().out
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_script_without_data_says_where_to_put_them(tmp_path, monkeypatch, capsys):
    with pytest.raises(SystemExit, match="2"):
        run(monkeypatch, tmp_path / "absent")
    assert "set EQDISC_DATA" in capsys.readouterr().err
