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


def test_a_faint_copy_of_a_term_takes_that_term_with_it():
    """As u_xx = -k**2*u does, where noise could feign as much information as u_xx holds."""
    rng = np.random.default_rng(0)
    live = rng.normal(size=400)
    columns = np.column_stack([-live + 0.2 * rng.normal(size=400), live])
    information = columns.T @ columns
    noise = np.diag([1.2, 0.005] * information.diagonal())
    ((first, second),) = split_directions(information, noise, np.ones(2)).open.T
    assert second / first == pytest.approx(1, abs=0.05)
