import json

import numpy as np
import openpyxl
import pytest
from click.testing import CliRunner

import eqdisc as ed
from eqdisc.cli.main import main

GRID = {"t": 41, "x": 100, "y": 50}


def test_one_vortex_is_useless_and_the_error_bars_of_two_come_true():
    experiments = {"one": ed.Design(speed=1), "two": "two-vortices"}
    advice = ed.advise("zk_rlw", "ZK", noise=0.1, points=GRID, experiments=experiments)
    assert [(o.name, o.rating) for o in advice.experiments] == [("two", "good"), ("one", "useless")]
    assert advice["one"].stderr["lambda1"] is None
    assert "one traveling wave" in advice["one"].note
    zk = ed.load_library("zk_rlw").model("ZK")
    data = ed.simulate(zk, "two-vortices", points=GRID, tolerance=1e-4)
    fits = [ed.identify(ed.add_noise(data, 0.1, s), "zk_rlw", method="weak") for s in range(1, 9)]
    for name, truth in {"lambda0": 2, "lambda1": 0, "lambda2": 1}.items():
        scatter = np.sqrt(np.mean([(fit.values[name] - truth) ** 2 for fit in fits]))
        assert 0.5 < advice["two"].stderr[name] / scatter < 2


def test_a_degenerate_fit_points_to_advice_on_its_own_wave(one_wave, tmp_path):
    assert "eqdisc advise" in str(one_wave)
    one_wave.save(tmp_path / "fit.json")
    arguments = ["advise", str(tmp_path / "fit.json"), "--json", str(tmp_path / "advice.json")]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0, result.output
    assert "61 x 200 grid" in result.output
    ratings = {
        outlook["name"]: outlook["rating"]
        for outlook in json.loads((tmp_path / "advice.json").read_text())["experiments"]
    }
    useless = {name for name, rating in ratings.items() if rating == "useless"}
    assert useless == {"one wave of speed 2", "a window twice as long"}
    assert len(ratings) == 7 and "not run" not in ratings.values()


def test_error_bars_follow_the_noise():
    def stderr(noise):
        advice = ed.advise("burgers", {"a": 1, "nu": 0.3}, initial="exp(-x^2/4)", noise=noise)
        return advice["the start as given"].stderr["nu"]

    assert stderr(0.04) / stderr(0.01) == pytest.approx(4, rel=0.25)


def test_own_experiments_keep_their_names_as_text(tmp_path):
    experiments = {"=1+1": "exp(-x^2)", "[bold]x": ed.Design(speed=0.5)}
    advice = ed.advise("kdv_bbm", experiments=experiments, points={"t": 31, "x": 256})
    assert advice["[bold]x"].rating == "not run"
    assert "[bold]x" in str(advice)
    advice.to_dataframe().to_excel(tmp_path / "advice.xlsx")
    rows = openpyxl.load_workbook(tmp_path / "advice.xlsx").active.rows
    assert "f" not in {cell.data_type for row in rows for cell in row}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--equation", "u_t = D*u_xx"], "nominal value to D"),
        (["--equation", "u_t = D*u_xx", "--truth", "D=1"], "--initial"),
        (["--library", "kdv_bbm", "--model", "ZK"], "no model named"),
        (["--library", "kdv_bbm", "--noise", "-1"], "Noise is a share"),
        (["--library", "kdv_bbm", "--try", "oval: r=2"], "takes s, c"),
        (["--library", "kdv_bbm", "--try", "exp(-z^2)"], "z has no value"),
        (["none.json"], "Cannot read"),
    ],
)
def test_bad_input(arguments, message):
    result = CliRunner().invoke(main, ["advise", *arguments])
    assert (result.exit_code, message in result.output) == (2, True), result.output
