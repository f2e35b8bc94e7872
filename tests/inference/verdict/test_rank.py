import numpy as np
import pytest

from eqdisc.inference.rank import split_directions


def test_a_term_that_is_only_noise_is_open_by_itself():
    rng = np.random.default_rng(0)
    live = rng.normal(size=(50, 2))
    columns = np.column_stack([live, 1e-12 * (live[:, 0] + rng.normal(size=50))])
    information = columns.T @ columns
    noise = 9 * information[2, 2] * np.eye(3)
    directions = split_directions(information, noise, 1 / np.sqrt(np.diag(information)))
    assert directions.open[:2, 0] == pytest.approx([0, 0], abs=1e-15)
    assert directions.determined.shape == (3, 2)


def test_no_coefficients():
    assert split_directions(np.zeros((0, 0)), np.zeros((0, 0)), np.zeros(0)).open.shape == (0, 0)


def test_a_coefficient_that_has_run_off_is_open():
    directions = split_directions(np.diag([1e-309, 2]), np.zeros((2, 2)), np.array([np.inf, 1]))
    assert abs(directions.open.T) == pytest.approx(np.array([[1, 0]]))
