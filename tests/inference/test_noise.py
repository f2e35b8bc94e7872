import numpy as np
import pytest

from eqdisc.data.observations import Grid
from eqdisc.inference.noise import noise_level

T, X = np.linspace(0, 1, 120), np.linspace(0, 6, 200)
SHARP = np.tanh(40 * (X - 3)) * np.cos(T[:, None])


@pytest.mark.parametrize("damage", ["none", "missing", "outliers"])
def test_the_level_is_found_beside_a_sharp_front(damage):
    rng = np.random.default_rng(0)
    values = SHARP + 0.01 * rng.normal(size=SHARP.shape)
    draw = rng.random(SHARP.shape)
    if damage == "missing":
        values[draw < 0.4] = np.nan
    if damage == "outliers":
        values += (draw < 0.01) * rng.normal(0, 5, SHARP.shape)
    assert noise_level(Grid((T, X), values)) == pytest.approx(0.01, rel=0.04)


def test_clean_data_have_none():
    assert noise_level(Grid((T, X), SHARP)) < 1e-12


def test_copies_along_an_axis_do_not_hide_noise():
    profile = np.random.default_rng(0).normal(size=200)
    assert noise_level(Grid((T, X), np.tile(profile, (120, 1)))) == pytest.approx(1, rel=0.25)
