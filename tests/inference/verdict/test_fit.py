import json
from dataclasses import replace

import numpy as np
import openpyxl
import pytest
import sympy as sp

import eqdisc as ed
from eqdisc.inference.estimate import Estimate
from eqdisc.inference.rounding import rounded, with_error
from eqdisc.inference.screened import Screening
from eqdisc.inference.verdict import judge

KDV_BBM = ed.load_library("kdv_bbm")
BURGERS = ed.Library("u_t + a*u*u_x = nu*u_xx")


def stage_of(library, point, stderr, status="converged", **options):
    unit = np.eye(len(point))
    estimate = Estimate(
        np.array(point), unit.sum(0), stderr**2 * unit, unit, 0 * unit, 0, 1, status
    )
    return judge(library, estimate, None, **options)


def fit_of(library, point, stderr, **options):
    return ed.Fit(library, {"weak": stage_of(library, point, stderr, **options)}, {})


@pytest.fixture
def degenerate(judged, data, soliton):
    stage = judged(KDV_BBM, data(soliton(2), noise=1e-3))
    evidence = {"missing_term": {"lines": ["None is missing."], "size": np.array([np.nan, 1])}}
    return ed.Fit(KDV_BBM, {"weak": stage}, {"seed": np.int64(3)}, evidence)


def test_the_json_has_the_documented_shape(degenerate):
    stored = json.loads(json.dumps(degenerate.to_dict(), allow_nan=False))
    assert [stored[k] for k in ("format", "status", "verdict", "primary")] == [
        1,
        "converged",
        "degenerate",
        "weak",
    ]
    assert stored["coefficients"]["lambda1"] == {"term": "u_xxt", "value": None, "stderr": None}
    assert set(stored["combinations"][0]) == {"text", "weights", "value", "stderr"}
    assert stored["models"]["BBM"] == {"verdict": "rejected", "p": 0.0}
    assert stored["valley_point"]["arbitrary"] is True
    assert stored["stages"]["weak"]["covariance"]["names"] == ["lambda0", "lambda2 - c*lambda1"]
    assert (stored["record"], stored["evidence"]["missing_term"]["size"]) == (
        {"seed": 3},
        [None, 1],
    )


def test_no_output_has_a_number_for_an_undetermined_coefficient(degenerate):
    text = str(degenerate)
    assert text.startswith("Verdict: degenerate. lambda2 - c*lambda1 = ")
    assert "lambda1*u_xxt + lambda2*u_xxx = 0" in text
    assert text.count("  not determined  ") == 2
    assert "Missing term\n  None is missing." in text
    assert r"\lambda_{1}\,u_{x x t}" in degenerate.to_latex()
    assert {s.name for s in degenerate.to_sympy().free_symbols} == {"t", "x", "lambda1", "lambda2"}
    assert degenerate.to_dataframe()["value"].isna().tolist() == [False, True, True, False, False]
    assert degenerate.point["lambda2"] - 2 * degenerate.point["lambda1"] == pytest.approx(1, 1e-3)


def test_the_equation_reads_with_rounded_numbers():
    fit = fit_of(BURGERS, [-1.000123, 3.18312e-7], 2e-9)
    assert "u_t - 1.00012*u*u_x - 3.183e-07*u_xx = 0" in str(fit)
    assert fit.to_latex() == r"u_{t} - 1.00012\,u\,u_{x} - 3.183 \times 10^{-7}\,u_{x x} = 0"
    assert fit.equation.form == BURGERS.subs({"a": -1.000123, "nu": 3.18312e-7}).form


def test_dropped_terms_leave_the_equation():
    screening = Screening(["nu"], firmness={"nu": 1e3}, runners_up=[{"terms": ["a"], "score": 12}])
    text = str(fit_of(BURGERS, [-0.5], 0.01, screening=screening))
    assert "u_t + 0.500*u_xx = 0" in text
    assert "dropped 1 of 2  u*u_x" in text
    assert "u*u_x; 12.0 worse in chi-square" in text


def test_a_complex_coefficient_prints_and_stores_both_parts():
    fit = fit_of(ed.Library("u_t = I*a*u_xx"), [2, -1], 0.01)
    assert "(2.000 - 1.000*I)" in str(fit)
    assert fit.to_dict()["coefficients"]["a"]["imag"] == pytest.approx(
        {"value": -1, "stderr": 0.01}
    )
    assert ed.Fit.from_dict(fit.to_dict()).point == {"a": 2 - 1j}


@pytest.mark.parametrize(
    ("value", "stderr", "text"),
    [
        (2.001234, 0.003412, "2.0012 ± 0.0034"),
        (2.001234, 0.00996, "2.001 ± 0.010"),
        (123456.7, 2345, "123500 ± 2300"),
        (-1e-9, 0.5, "0.00 ± 0.50"),
        (6.02214e23, 3e19, "(6.02214 ± 0.00030)e+23"),
        (-2e-5, 3.6e-4, "-0.00002 ± 0.00036"),
        (2, 3.6e-11, "2.000000000000 ± 3.6e-11"),
        (1 / 3, 1e-30, "0.333333333333333 ± 1.0e-30"),
        (0.0, 1e-12, "(0.0 ± 1.0)e-12"),
    ],
)
def test_rounding(value, stderr, text):
    assert with_error(value, stderr) == text


@pytest.mark.parametrize(
    ("value", "stderr", "text"),
    [
        (1.2e-10, 1.3e-9, "1e-10"),
        (-3.4e-10, 2e-9, "-3e-10"),
        (1e-12, 1.3e-9, "0"),
        (9.996e-10, 2e-11, "1.000e-09"),
        (3.18312e-7, 1e-20, "3.18312e-07"),
        (2.4e6, 3e7, "2e+06"),
    ],
)
def test_a_rounded_number_has_one_digit_before_its_point(value, stderr, text):
    assert rounded(value, stderr) == text


def test_a_failed_fit_shows_no_numbers():
    stage = judge(BURGERS, Estimate.failure(2, "The network missed the data."), None)
    fit = ed.Fit(BURGERS, {"pinn": stage}, {}, {"extra": {"lines": ["drift 12"]}})
    assert (fit.status, fit.to_dict()["verdict"]) == ("failed", None)
    assert not any(c.isdigit() for c in str(fit).replace("= 0", ""))
    with pytest.raises(ed.InputError, match="failed"):
        _ = fit.point


@pytest.mark.parametrize(
    ("a", "stderr", "status", "primary", "flags"),
    [
        (1.01, 0.001, "converged", "pinn", 0),
        (1.01, 0.008, "converged", "weak", 0),
        (1.2, 0.001, "converged", "weak", 1),
        (1.01, 0.001, "unfinished", "weak", 0),
        (1.2, 0.001, "failed", "weak", 0),
    ],
)
def test_the_primary_stage(a, stderr, status, primary, flags):
    stages = {
        "weak": stage_of(BURGERS, [1, 1], 0.01),
        "pinn": stage_of(BURGERS, [a, 1], stderr, status),
    }
    fit = ed.Fit(BURGERS, stages, {})
    assert (fit.primary, fit.status, len(fit.disagreements)) == (primary, "converged", flags)
    assert str(fit).count("disagree") == flags


@pytest.mark.parametrize(("weak_misfit", "primary"), [(0, "weak"), (3e-3, "weak"), (0.015, "pinn")])
def test_a_pinn_with_a_misfit_leads_only_if_it_is_far_closer(weak_misfit, primary):
    def missing(stderr, relative):
        stage = stage_of(BURGERS, [1, 1], stderr)
        return replace(stage, misfit=replace(stage.misfit, relative=relative, p=0.0))

    stages = {"weak": missing(0.01, weak_misfit), "pinn": missing(0.001, 1e-3)}
    assert ed.Fit(BURGERS, stages, {}).primary == primary


def test_the_pinn_leads_when_the_weak_form_fails():
    stages = {"weak": stage_of(BURGERS, [1, 1], 1, "failed"), "pinn": stage_of(BURGERS, [1, 1], 1)}
    assert ed.Fit(BURGERS, stages, {}).primary == "pinn"


def test_names_stay_text(tmp_path):
    t, x = sp.symbols("t x")
    u = sp.Function("u")(t, x)
    models = {"<script>alert(1)</script>": {}, "\x1b[2J[bold]x": {}}
    fit = fit_of(ed.Library(u.diff(t) - sp.Symbol("=1+1") * u, models=models), [1], 0.1)
    assert "<script>" not in fit._repr_html_()
    assert "&lt;script&gt;alert(1)" in fit._repr_html_()
    assert r"\x1b[2J[bold]x" in str(fit)
    fit.to_dataframe().to_excel(tmp_path / "fit.xlsx")
    rows = openpyxl.load_workbook(tmp_path / "fit.xlsx").active.rows
    assert "f" not in {cell.data_type for row in rows for cell in row}


def test_a_saved_fit_loads_whole(degenerate, tmp_path):
    degenerate.save(tmp_path / "fit.json")
    loaded = ed.Fit.load(tmp_path / "fit.json")
    assert loaded.to_dict() == degenerate.to_dict()
    assert (str(loaded), loaded.stages) == (str(degenerate), degenerate.stages)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:-50], "does not hold whole JSON"),
        (lambda text: "[1]", "no format number"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "Upgrade eqdisc"),
        (lambda text: text.replace('"library"', '"other"'), "'library' is missing"),
        (lambda text: text.replace('"value": null', '"value": "1"'), "lambda1.value holds"),
        (lambda text: text.replace('"term"', '"other"'), "damaged"),
        (lambda text: text.replace('"Mul"', '"exec"'), "damaged"),
        (lambda text: text.replace('"lambda1": {', '"other": {'), "damaged"),
    ],
)
def test_a_spoilt_file_gets_a_clear_error(degenerate, tmp_path, spoil, message):
    path = tmp_path / "fit.json"
    degenerate.save(path)
    path.write_text(spoil(path.read_text()))
    with pytest.raises(ed.InputError, match=message):
        ed.Fit.load(path)


def test_missing_files_and_folders(degenerate, tmp_path):
    with pytest.raises(ed.InputError, match="Cannot read"):
        ed.Fit.load(tmp_path / "none.json")
    with pytest.raises(ed.InputError, match="create the folder"):
        replace(degenerate, evidence={}).save(tmp_path / "none" / "fit.json")
