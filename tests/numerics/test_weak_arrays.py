import numpy as np
import pytest
from scipy.integrate import quad

from eqdisc.numerics.weak.bumps import Bumps
from eqdisc.numerics.weak.gaps import differences, fill
from eqdisc.numerics.weak.integrals import along, contract, contract_each, contract_sum
from eqdisc.numerics.weak.stencils import Band, Smoother, blur

EVEN = np.linspace(0, 6, 90)
UNEVEN = EVEN + np.random.default_rng(0).uniform(-0.02, 0.02, 90)


@pytest.mark.parametrize("x", [EVEN, UNEVEN], ids=["even", "uneven"])
@pytest.mark.parametrize("order", [0, 1, 4])
def test_bumps_integrate_a_derivative(x, order):
    bumps = Bumps(x, 6, 4)
    for row, (low, high) in zip(bumps.matrix(order), bumps.supports, strict=True):
        middle, half = (x[high] + x[low]) / 2, (x[high] - x[low]) / 2

        def integrand(s, middle=middle, half=half):
            return (1 - s**2) ** 9 * np.sin(middle + half * s + order * np.pi / 2)

        exact = quad(integrand, -1, 1)[0] * np.sqrt(high - low)
        assert row @ np.sin(x) == pytest.approx(exact, abs=1e-7)


@pytest.mark.parametrize("x", [EVEN, UNEVEN], ids=["even", "uneven"])
def test_local_polynomials_differentiate_up_to_the_ends(x):
    second = Smoother(x, 15, 10).matrix(2) @ np.sin(x)
    np.testing.assert_allclose(second, -np.sin(x), atol=1e-7)


def test_contraction_takes_constant_axes():
    rng = np.random.default_rng(0)
    matrices = [rng.normal(size=(2, n)) for n in (3, 4, 5)]
    values = rng.normal(size=(3, 1, 5))
    exact = np.einsum("ai,bj,ck,ijk->abc", *matrices, np.broadcast_to(values, (3, 4, 5)))
    np.testing.assert_allclose(contract(matrices, values), exact)


def test_a_blur_has_the_variance_asked_for():
    kernel = blur(np.eye(41)[20:21], 2.5)[0]
    assert [kernel.sum(), kernel @ (np.arange(41) - 20) ** 2] == pytest.approx([1, 2.5])


def test_differences_across_gaps_keep_the_size_of_the_noise():
    rng = np.random.default_rng(0)
    values = 100 * np.sin(UNEVEN) + rng.normal(size=(200, 90))
    values[rng.random(values.shape) < 0.3] = np.nan
    assert np.nanstd(differences(values, UNEVEN, 1, 8)) == pytest.approx(1, rel=0.03)


def test_small_gaps_are_filled_and_large_ones_left():
    exact = np.sin(EVEN[:, None] + UNEVEN)
    values = np.where(np.random.default_rng(0).random(exact.shape) < 0.2, np.nan, exact)
    values[30:50, 30:50] = np.nan
    filled = fill(values, [EVEN, UNEVEN], {0: 4, 1: 4})
    holes = np.isnan(filled.values)
    assert holes[32:48, 32:48].all()
    assert holes.sum() < 480
    np.testing.assert_allclose(filled.values[~holes], exact[~holes], atol=1e-5)
    assert np.nansum(filled.share * values) == pytest.approx(np.nansum(filled.values))


@pytest.mark.parametrize("axis", range(3))
def test_a_band_in_strips_is_its_dense_matrix(axis):
    rng = np.random.default_rng(0)
    band = Band(rng.normal(size=(130, 7)), np.sort(rng.integers(0, 294, 130)))
    values = np.moveaxis(rng.normal(size=(300, 2, 3)), 0, axis)
    np.testing.assert_allclose(band.along(values, axis), along(band.dense(300), values, axis))


def test_shared_contractions_are_the_separate_ones():
    rng = np.random.default_rng(0)
    matrices, wanted = rng.normal(size=(3, 2, 4, 4)), [(0, 1, 1), (1, 0, 1), (0, 0, 1), (0, 0, 0)]
    fields = {keys: rng.normal(size=(4, 4, 4)) for keys in wanted}

    def matrix(axis, key):
        return matrices[axis, key]

    def alone(keys, values):
        return contract(matrices[range(3), keys], values)

    each = dict(contract_each(matrix, fields[0, 0, 0], wanted, [2, 0, 1]))
    for keys in wanted:
        np.testing.assert_allclose(each[keys], alone(keys, fields[0, 0, 0]))
    total = contract_sum(matrix, fields.get, wanted, [1, 2, 0])
    np.testing.assert_allclose(total, sum(alone(*pair) for pair in fields.items()))
