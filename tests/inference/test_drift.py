import json

import numpy as np
import pytest

import eqdisc as ed
from eqdisc.data.observations import Experiment, Grid, Observations, Samples
from eqdisc.inference.conservation import conservation_evidence

FAMILY = ed.Library(
    "u_t + a*u*u_x + b*u_xxt + c*u_xxx",
    models={"KdV": {"a": 6, "b": 0, "c": 1}, "BBM": {"a": 6, "b": -1, "c": 0}},
)
TIMES = np.linspace(-0.4, 0.4, 161)


def collision(x, t=TIMES):
    """KdV's exact two-soliton solution, which is 6*sech(x)**2 at t = 0."""
    t, x = np.ix_(t, x)
    top = 3 + 4 * np.cosh(2 * x - 8 * t) + np.cosh(4 * x - 64 * t)
    return 12 * top / (3 * np.cosh(x - 28 * t) + np.cosh(3 * x - 36 * t)) ** 2


def observed(values, *axes, names=("t", "x")):
    return Observations((Experiment(names, {"u": Grid(axes, values)}),))


def kept(evidence, model):
    return [law["kept"] for law in evidence["models"][model]]


def test_data_keep_their_own_laws_and_break_the_others():
    x = np.linspace(-15, 15, 601)
    evidence = conservation_evidence(FAMILY, observed(collision(x), TIMES, x))
    assert [law["verdict"] for law in evidence["models"]["KdV"]] == ["kept"] * 3
    assert kept(evidence, "BBM") == [True, False, False]
    mass, momentum, energy = (law["integral"] for law in evidence["models"]["KdV"])
    # Each soliton 2*k**2*sech(k*x)**2 adds 4*k, 8*k**3/3 and -32*k**5/5, for k = 1 and 2.
    assert mass == pytest.approx([12] * len(mass))
    assert momentum == pytest.approx([24] * len(mass))
    assert energy == pytest.approx([-211.2] * len(mass), rel=1e-4)
    assert "BBM momentum <u**2/2 + u_x**2/2>: broken" in "\n".join(evidence["lines"])
    json.dumps(evidence, allow_nan=False)


def test_a_small_drift_breaks_a_law_only_beside_a_model_that_does_far_better():
    x, t = np.linspace(-20, 10, 901), np.linspace(-0.6, -0.25, 61)
    evidence = conservation_evidence(FAMILY, observed(collision(x, t), t, x))
    assert kept(evidence, "BBM") == [True, False, False]
    assert evidence["models"]["BBM"][2]["drift"] < 0.01
    damped = conservation_evidence(FAMILY, observed(collision(x, t) * (1 - t[:, None] / 300), t, x))
    assert [law["verdict"] for law in damped["models"]["KdV"]] == ["nearly kept"] * 3


def test_flux_through_the_edges_is_counted():
    x = np.linspace(-4, 3, 141)
    evidence = conservation_evidence(FAMILY, observed(collision(x), TIMES, x))
    assert all(law["flux_counted"] and law["drift"] < 1e-3 for law in evidence["models"]["KdV"])
    assert kept(evidence, "KdV") == [True] * 3
    assert kept(evidence, "BBM")[0] is False


def test_the_bias_of_noise_is_removed():
    x, sigma = np.linspace(-15, 15, 601), 0.2
    noisy = collision(x) + np.random.default_rng(0).normal(0, sigma, (len(TIMES), len(x)))
    evidence = conservation_evidence(FAMILY, observed(noisy, TIMES, x), {"u": sigma})
    _, momentum, energy = (np.mean(law["integral"]) for law in evidence["models"]["KdV"])
    # Left in, the bias would be 0.6 and 280.
    assert momentum == pytest.approx(24, abs=0.1)
    assert energy == pytest.approx(-211.2, abs=8)


def spoiled(seed):
    """The collision on a random box and grid, with one of four kinds of noise."""
    rng = np.random.default_rng(seed)
    x = np.linspace(-rng.choice([1, 4, 15]), rng.choice([2, 6, 15]), rng.choice([30, 64, 151, 400]))
    t = TIMES[:: rng.choice([1, 3, 10])]
    u = collision(x, t)
    white = rng.standard_normal(u.shape)
    smooth = np.fft.irfft(np.fft.rfft(white) * np.exp(-np.fft.rfftfreq(len(x)) * 40), len(x))
    shapes = [white, white * u, white * np.linspace(0, 2, len(t))[:, None], 4 * smooth]
    return observed(u + rng.choice([0, 0.003, 0.03, 0.3]) * shapes[seed % 4], t, x)


@pytest.mark.parametrize("seed", range(40))
def test_a_law_that_the_data_obey_is_never_called_broken(seed):
    assert False not in kept(conservation_evidence(FAMILY, spoiled(seed)), "KdV")


def test_heat_that_leaks_through_cold_walls_breaks_no_law():
    library = ed.Library("u_t = D*u_xx", models={"heat": {"D": 1}, "slow": {"D": 0.5}})
    t, x = np.linspace(0, 1, 41), np.linspace(0, np.pi, 80)
    u = np.outer(np.exp(-t), np.sin(x)) + np.random.default_rng(0).normal(0, 0.003, (41, 80))
    evidence = conservation_evidence(library, observed(u, t, x))
    assert (kept(evidence, "heat"), kept(evidence, "slow")) == ([True], [False])


def test_units_and_the_order_of_axes_do_not_matter():
    x = np.linspace(-4, 3, 141)
    scaled = FAMILY.replace(models={"KdV": {"a": 6 * 3600 / 10, "b": 0, "c": 3600 * 10**9}})
    other = observed(1e4 * collision(x).T, 1e3 * x, TIMES / 3600, names=("x", "t"))
    drifts = [
        [law["drift"] for law in conservation_evidence(*pair)["models"]["KdV"]]
        for pair in [(FAMILY, observed(collision(x), TIMES, x)), (scaled, other)]
    ]
    assert drifts[1] == pytest.approx(drifts[0], rel=1e-3)


def test_complex_fields_and_second_time_derivatives():
    t, x = np.linspace(0, 2, 81), np.linspace(-15, 15, 301)
    models = {"right": {"g": 2}, "wrong": {"g": 1}}
    library = ed.Library("I*u_t + u_xx + g*abs(u)^2*u", models=models)
    phase = 8 * t[:, None] / 4
    top = (np.cosh(3 * x / 2) + 3 * np.exp(1j * phase) * np.cosh(x / 2)) * np.exp(1j * phase / 8)
    breather = 2 * top / (np.cosh(2 * x) + 4 * np.cosh(x) + 3 * np.cos(phase))
    evidence = conservation_evidence(library, observed(breather, t, x))
    assert (kept(evidence, "right"), kept(evidence, "wrong")) == ([True] * 3, [True, True, False])
    library = ed.Library("u_tt - u_xx + g*sin(u)/2", models=models)
    breather = 4 * np.arctan(0.75 * np.outer(np.sin(0.8 * t), 1 / np.cosh(0.6 * x)))
    evidence = conservation_evidence(library, observed(breather, t, x))
    assert (kept(evidence, "right"), kept(evidence, "wrong")) == ([True, True], [True, False])


def test_where_it_does_not_apply():
    x = np.linspace(-15, 15, 101)
    grid, holed = observed(collision(x), TIMES, x), collision(x)
    holed[:, 5] = np.nan
    scattered = Experiment(("t", "x"), {"u": Samples(np.eye(2), np.ones(2))})
    steady = ed.Library("u_xx + a*u_yy", models={"Laplace": {"a": 1}})
    assert conservation_evidence(FAMILY, Observations((scattered,))) == {}
    assert conservation_evidence(FAMILY.replace(models={}), grid) == {}
    assert conservation_evidence(steady, observed(collision(x), TIMES, x, names=("x", "y"))) == {}
    for data, reason in [
        (observed(holed, TIMES, x), "missing"),
        (observed(collision(x**3 / 200), TIMES, x**3 / 200), "uneven"),
        (observed(collision(x)[:3], TIMES[:3], x), "too few"),
    ]:
        evidence = conservation_evidence(FAMILY, data)
        assert kept(evidence, "KdV") == [None] * 3
        assert reason in evidence["lines"][0]
        json.dumps(evidence, allow_nan=False)
