from dataclasses import replace

import numpy as np
import pytest
import sympy as sp

import eqdisc as ed
from eqdisc.inference.estimate import Estimate
from eqdisc.inference.rank import split_directions
from eqdisc.inference.screened import Screening
from eqdisc.inference.verdict import judge

KDV_BBM = ed.load_library("kdv_bbm")
HEAT = "exp(-x^2/(4*(t + 1)))/sqrt(t + 1)"
SHOCKS = "-2*(exp(x + t) + 2*exp(2*x + 4*t - 3))/(1 + exp(x + t) + exp(2*x + 4*t - 3))"
"""Cole-Hopf: solves u_t + u*u_x = u_xx."""


def verdicts(stage):
    return {name: test.verdict for name, test in stage.models.items()}


def numbers(stage):
    return {name: value for name, (value, _) in stage.determined.items()}


@pytest.mark.parametrize("noise", [1e-9, 1e-3])
@pytest.mark.parametrize("c", [1.5, 2])
def test_one_soliton_is_degenerate(judged, data, soliton, c, noise):
    probe = data(soliton(c), noise=noise)
    stage = judged(KDV_BBM, probe)
    close = {"rel": 0.3 * noise + 1e-8}
    assert (stage.status, stage.verdict) == ("converged", "degenerate")
    truth = {"lambda0": 2, "lambda2 - c*lambda1": 1}
    assert stage.determined.keys() == truth.keys()
    for name, (value, stderr) in stage.determined.items():
        assert abs(value - truth[name]) < 4 * stderr < 4 * noise
    assert stage.coefficients["lambda1"].value is stage.coefficients["lambda2"].stderr is None
    assert stage.parameters["c"].value == pytest.approx(c, **close)
    assert stage.combinations[0].weights == pytest.approx({"lambda1": -c, "lambda2": 1}, **close)
    assert stage.open_directions == [pytest.approx({"lambda1": 1, "lambda2": c}, **close)]
    assert verdicts(stage) == {"KdV": "consistent", "BBM": "rejected"}
    assert "separately, because the data are one traveling wave. A second speed" in stage.sentence
    assert len(probe.asked) == 1


def test_two_speeds_identify_with_no_probing(judged, data, soliton):
    probe = data(soliton(1.5), soliton(2))
    stage = judged(KDV_BBM, probe)
    assert (stage.verdict, stage.valley_point, probe.asked) == ("identified", None, [])
    assert numbers(stage) == pytest.approx({"lambda0": 2, "lambda1": 0, "lambda2": 1}, abs=1e-7)
    assert verdicts(stage) == {"KdV": "consistent", "BBM": "rejected"}


@pytest.mark.parametrize(("speeds", "verdict"), [((2, 2), "degenerate"), ((2, 2.01), "identified")])
def test_a_close_call_is_settled_by_whether_the_data_travel(data, soliton, speeds, verdict):
    probe = data(*map(soliton, speeds), noise=1e-3)
    estimate = probe(KDV_BBM.form)
    least = split_directions(
        estimate.information, estimate.noise_information, estimate.scales
    ).ratios[0]
    close = replace(estimate, noise_information=estimate.noise_information * least / 1.1)
    assert judge(KDV_BBM, close, probe).verdict == verdict


def test_the_combinations_error_bar_and_the_model_test_are_calibrated(judged, data, soliton):
    stages = [judged(KDV_BBM, data(soliton(2), noise=1e-3, seed=seed)) for seed in range(60)]
    scores = [(s.combinations[0].value - 1) / s.combinations[0].stderr for s in stages]
    assert 0.5 < np.std(scores) < 1.3
    assert 0.35 < np.mean([stage.models["KdV"].p for stage in stages]) < 0.7


@pytest.mark.parametrize("length", [1e-6, 1e6])
def test_units_change_nothing(judged, data, length):
    wave = f"1e4*3/2*sech((x/{length} - t)/2)^2"
    library = "u_t + a*u*u_x + b*u_xxt + d*u_xxx"
    stage = judged(library, data(wave, noise=1e-4, stretch={"x": length}))
    assert numbers(stage) == pytest.approx(
        {"a": 2e-4 * length, "d - b*c": length**3}, rel=1e-4, abs=0
    )
    assert stage.open_directions == [pytest.approx({"b": 1, "d": length}, rel=1e-4, abs=0)]


FRONT = "(1 + exp((x - (1/2 + 5/sqrt(6))*t)/sqrt(6)))^(-2)"
KINK = "4*atan(exp(5*(x - 3*t/5)/4))"
CASES = {
    "front": ("u_t + v*u_x = D*u_xx + r*u*(1 - u)", FRONT, {"v": 0.5, "D": 1, "r": 1}),
    "kink": ("u_tt - a*u_xx + b*sin(u)", KINK, {"a": 1, "b": 1}),
    "steady": ("u_t + a*u*u_x = nu*u_xx", "-tanh(x/2)", {"a": 1, "nu": 1}),
    "nearly steady": ("u_t + a*u*u_x = nu*u_xx", "-tanh(x/2)*(1 + t/10^9)", {"a": 1, "nu": 1}),
    "mode": ("u_t = a*u_xx + b*u_xxxx", "exp(-t/2)*sin(x)", {"a": 0.7, "b": 0.2}),
    "plane": ("u_t = a*u_xx + b*u_yy", "exp(-(x + y/2)^2/(5*t + 5))/sqrt(t + 1)", {"a": 1, "b": 1}),
    "uniform": ("u_t = a*u_xx + b*u_yy", HEAT, {"a": 1, "b": 7}),
    "radial": (
        "u_t = a*(u_xx + u_yy) + b*J(u, lap(u))",
        "exp(-((x - 1)^2 + y^2)/(4*(t + 1)))/(t + 1)",
        {"a": 1, "b": 3},
    ),
    "repeated": ("u_t + a*u*u_x + b*diff(u^2, x) = nu*u_xx", SHOCKS, {"a": 3, "b": -1, "nu": 1}),
    "profile": (
        "u_t + a*u*u_x + d*u_xxx + t*(e*u_x + f*u*u_x + g*u_xxx)",
        "3/2*sech((x - t)/2)^2",
        {"a": 2, "d": 1, "e": 0, "f": 0, "g": 0},
    ),
}


@pytest.mark.parametrize("noise", [1e-11, 1e-3])
@pytest.mark.parametrize(
    ("case", "kind", "expected"),
    [
        ("front", "traveling wave", {"D/(v - c)": -(6**0.5) / 5, "r/(v - c)": -(6**0.5) / 5}),
        ("kink", "traveling wave", {"b/(c**2 - a)": -25 / 16}),
        ("steady", "steady state", {"a/nu": 1}),
        ("nearly steady", "steady state", {"a/nu": 1}),
        ("mode", "Fourier mode", {"a - b*k2": 0.5}),
        ("plane", "plane wave", {"a + b*s**2": 1.25}),
        ("uniform", "plane wave", {"a": 1}),
        ("radial", "radial symmetry", {"a": 1}),
        ("repeated", "library", {"a + 2*b": 1, "nu": 1}),
        ("profile", "profile equation", {"a": 2, "d": 1, "e - g*p2": 0, "f - g*p1": 0}),
    ],
)
def test_each_kind_is_named(judged, data, case, kind, expected, noise):
    text, solution, truth = CASES[case]
    name = next(iter(truth))
    models = {"true": truth, "false": truth | {name: 1.2 * truth[name]}}
    stage = judged(ed.Library(text, models=models), data(solution, noise=noise))
    assert (stage.verdict, stage.degeneracy.kind) == ("degenerate", kind)
    assert numbers(stage) == pytest.approx(expected, abs=noise + 1e-7)
    assert verdicts(stage) == {"true": "consistent", "false": "rejected"}
    assert not stage.misfit.significant


def test_the_valley_point_lies_on_the_valley_when_the_scale_is_lost(judged, data):
    point = judged(CASES["front"][0], data(FRONT)).valley_point.values
    assert point["D"] / (point["v"] - 0.5 - 5 / 6**0.5) == pytest.approx(-(6**0.5) / 5)
    assert abs(point["D"]) > 0.1


def test_a_product_is_tested_as_a_product(judged, data):
    models = {"far": {"a": 100, "b": 0.01}, "half": {"a": 7}, "zero": {"a": 0}}
    stage = judged(ed.Library("u_t + a*b*u*u_x = u_xx", models=models), data(SHOCKS), [1, 2])
    assert numbers(stage) == pytest.approx({"a*b": 1})
    assert verdicts(stage) == {"far": "consistent", "half": "consistent", "zero": "rejected"}


def test_a_rotating_soliton_of_a_complex_equation(judged, data):
    stage = judged("I*u_t + a*u_xx + b*abs(u)^2*u + g*u", data("sech(x)*exp(I*t)"))
    assert stage.verdict == "degenerate"
    assert "rotating phase" in stage.sentence
    assert all(c.value is None and c.imag.value is None for c in stage.coefficients.values())


def test_a_complex_coefficient_is_folded_back(judged, data):
    library = ed.Library("u_t = I*a*u_xx", models={"right": {"a": 2 - 1j}, "real": {"a": 2}})
    stage = judged(library, data("exp(I*x - (1 + 2*I)*t) + exp(2*I*x - 4*(1 + 2*I)*t)"))
    assert stage.coefficients["a"].number == pytest.approx(2 - 1j)
    assert verdicts(stage) == {"right": "consistent", "real": "rejected"}


@pytest.mark.parametrize("unit", [1, 1e-12])
def test_an_unmatched_direction_is_given_in_numbers(judged, data, unit):
    library = f"u_t = a*u_xx + b*(x*u_x + u)/(t + 1)/{unit} + d*u*u_x"
    stage = judged(library, data(HEAT, noise=1e-3))
    assert (stage.verdict, stage.degeneracy) == ("degenerate", None)
    assert stage.open_directions == [pytest.approx({"a": 1, "b": unit / 2}, rel=1e-3, abs=0)]
    assert stage.combinations[0].value == pytest.approx(-unit / 2, rel=1e-3, abs=0)
    assert stage.coefficients["a"].value is stage.coefficients["b"].value is None
    assert stage.coefficients["d"].value == pytest.approx(0, abs=1e-3)


def test_a_cause_that_explains_some_directions_says_how_many(judged, data):
    library = "u_t + a*u*u_x + b*u_xxt + d*u_xxx + e*u + f*u_xx + g*u^2"
    stage = judged(library, data("3/2*sech((x - t)/2)^2"))
    assert "That explains 1 of the 2 open directions" in stage.sentence
    assert [name for name, c in stage.coefficients.items() if c.value is not None] == ["a"]


def test_a_wave_that_is_only_roughly_rigid_is_not_blamed_for_another_direction(judged, data):
    library = "u_t + a*u_xxt + b*u_xxx + u*u_x + d*x^2*u + e*abs(x^2)*u*sign(u)"
    waves = ("3*sech((x - t)/2)^2", "3*1.01*sech(sqrt(1.01)*(x - 1.01*t)/2)^2")
    stage = judged(library, data(*waves))
    assert stage.degeneracy is None
    assert stage.coefficients["b"].value == pytest.approx(1, abs=1e-5)


def test_a_probe_that_fails_leaves_the_direction_in_numbers(data, soliton):
    estimate = data(soliton(2))(KDV_BBM.form)
    stage = judge(KDV_BBM, estimate, lambda form: Estimate.failure(len(form.coefficients), "no"))
    assert stage.open_directions == [pytest.approx({"lambda1": 1, "lambda2": 2})]
    assert stage.coefficients["lambda0"].value == pytest.approx(2)
    assert verdicts(stage) == {"KdV": "consistent", "BBM": "rejected"}


def test_a_coefficient_inside_a_vanishing_term_gets_no_number():
    library = ed.Library("u_t = a*u_xx + b*sin(k*u)")
    unit = np.eye(3)
    estimate = Estimate(np.array([1, 1e-4, 2]), np.ones(3), 1e-6 * unit, unit, 1e-6 * unit, 0, 1)
    stage = judge(library, estimate, lambda form: Estimate.failure(len(form.coefficients), "no"))
    assert (stage.verdict, stage.open_directions) == ("degenerate", [{"k": 1}])
    assert set(stage.determined) == {"a", "b"}


def test_partial_models_and_fixed_coefficients(judged, data, soliton):
    models = {
        "any dispersion": {"lambda0": 2},
        "mixed": {"lambda1": 5},
        "far along the valley": {"lambda1": 50, "lambda2": 101},
        "off the valley": {"lambda1": 50, "lambda2": 100},
        "weak": {"lambda0": 1, "lambda1": 0},
    }
    library, probe = KDV_BBM.replace(models=models), data(soliton(2), noise=1e-4)
    assert [*verdicts(judged(library, probe)).values()] == ["consistent"] * 3 + ["rejected"] * 2
    stage = judged(KDV_BBM.fix({"lambda1": 0}), probe)
    assert stage.verdict == "identified"
    assert verdicts(stage) == {"KdV": "consistent", "BBM": "rejected"}
    assert "lambda1" in stage.models["BBM"].reason


def test_misfit_must_pass_both_the_noise_and_the_tolerance(judged, data):
    stage = judged("u_t + a*u*u_x", data(SHOCKS))
    assert (stage.verdict, stage.misfit.significant) == ("misfit", True)
    assert stage.coefficients["a"].value is not None
    assert judged("u_t + a*u*u_x", data(SHOCKS), tolerance=0.9).verdict == "identified"
    assert (
        judged("u_t + a*u*u_x = u_xx", data(SHOCKS, noise=0.1), tolerance=0).verdict == "identified"
    )


def test_an_equation_with_no_coefficient_is_checked(judged, data):
    assert judged("u_t + u*u_x = u_xx", data(SHOCKS)).verdict == "identified"
    assert judged("u_t + u*u_x = 2*u_xx", data(SHOCKS)).verdict == "misfit"


def test_failed_and_unfinished_runs(data, soliton):
    probe = data(soliton(1.5), soliton(2))
    good = probe(KDV_BBM.form)
    for bad in (Estimate.failure(3, "No fit."), replace(good, point=good.point * np.nan)):
        stage = judge(KDV_BBM, bad, probe)
        assert (stage.status, stage.verdict, stage.determined) == ("failed", None, {})
    stage = judge(KDV_BBM, replace(good, status="unfinished", message="Interrupted."), probe)
    assert (stage.status, stage.verdict, stage.notes) == (
        "unfinished",
        "identified",
        ["Interrupted."],
    )


def test_a_coefficient_on_its_bound_is_noted(data):
    library = ed.Library("u_t + a*u*u_x = nu*u_xx", bounds={"a": (0, 1), "nu": (0, None)})
    probe = data(SHOCKS)
    estimate = replace(probe(library.form), point=np.array([1.0, 1.0]))
    [note] = judge(library, estimate, probe).notes
    assert note.startswith("a sits on its upper bound")


def test_dropped_terms_are_zero_and_models_that_need_them_are_still_tested(judged, data, soliton):
    models = KDV_BBM.models | {
        "nearly KdV": {"lambda1": sp.Rational(1, 10**7)},
        "mixed": {"lambda1": 1},
    }
    screening = Screening(["lambda0", "lambda2"], firmness={"lambda0": np.inf}, notes=["Noted."])
    probe = data(soliton(1.5), soliton(2), noise=1e-3)
    stage = judged(KDV_BBM.replace(models=models), probe, screening=screening)
    assert (stage.verdict, stage.selected) == ("identified", ["lambda0", "lambda2"])
    assert (stage.coefficients["lambda1"].value, stage.notes) == (0, ["Noted."])
    assert [*verdicts(stage).values()] == ["consistent", "rejected", "consistent", "rejected"]


@pytest.mark.parametrize("rival", [["lambda0", "lambda1"], {"lambda0": 2, "lambda1": -0.5}])
def test_rivals_make_a_screened_fit_degenerate(judged, data, soliton, rival):
    screening = Screening(["lambda0", "lambda2"], [rival])
    stage = judged(KDV_BBM, data(soliton(2)), screening=screening)
    assert (stage.verdict, stage.alternatives) == ("degenerate", [["lambda0", "lambda1"]])
    assert numbers(stage) == pytest.approx({"lambda0": 2, "lambda2 - c*lambda1": 1})
    assert stage.coefficients["lambda1"].value is None
    assert verdicts(stage) == {"KdV": "consistent", "BBM": "rejected"}


def test_a_shared_term_that_rivals_disagree_on_gets_no_number(judged, data, soliton):
    library = "u_t + v*u_x + a*u*u_x + b*u_xxx + e*u"
    stage = judged(library, data(soliton(2)), screening=Screening(["v"], [["v", "a", "b"]]))
    assert {n: c.value for n, c in stage.coefficients.items()} == {
        "a": None,
        "b": None,
        "e": 0,
        "v": None,
    }
    assert numbers(stage) == pytest.approx({"a/(v - c)": -2, "b/(v - c)": -1})
