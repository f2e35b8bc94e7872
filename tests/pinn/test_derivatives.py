"""The hand-written derivatives and Jacobians, against torch's autograd."""

import numpy as np
import pytest
import sympy as sp
import torch

import eqdisc as ed
from eqdisc.pinn.losses import Block, Loss
from eqdisc.pinn.network import Network
from eqdisc.pinn.normal import Normal
from eqdisc.pinn.residuals import Compiled
from eqdisc.pinn.surrogate import Surrogate

CPU = torch.device("cpu")
SYSTEM = ed.Library(
    ["u_t + a*u*v_x + b*lap(u_xt) + y*sin(k*v)", "v_tt + a*b*J(u, lap(v)) + sqrt(2)*sech(u)"]
)


def make_network(activation="tanh", seed=0):
    network = Network(
        ("u", "v"),
        centre=np.array([1.0, -2.0, 0.5]),
        length=np.array([2.0, 0.7, 3.0]),
        offset=np.array([0.3, -1.0]),
        amplitude=np.array([2.0, 0.4]),
        depth=2,
        width=5,
        activation=activation,
    )
    return network, network.random_weights(np.random.default_rng(seed), CPU)


def points(count, seed=1):
    return np.random.default_rng(seed).uniform(-2, 2, (count, 3))


def by_autograd(network, weights, where, coefficients):
    """SYSTEM's residuals, written out by hand on a plain forward pass."""
    inputs = torch.tensor(where, requires_grad=True)
    hidden = (inputs - torch.tensor(network.centre)) / torch.tensor(network.length)
    *layers, last = network.layers(weights)
    for layer in layers:
        hidden = getattr(torch, network.activation)(hidden @ layer[:-1] + layer[-1])
    output = hidden @ last[:-1] + last[-1]
    u, v = (output * torch.tensor(network.amplitude) + torch.tensor(network.offset)).T

    def d(f, axes):
        for axis in axes:
            f = torch.autograd.grad(f.sum(), inputs, create_graph=True)[0][:, "txy".index(axis)]
        return f

    a, b, k = coefficients
    lap = d(v, "xx") + d(v, "yy")
    first = d(u, "t") + a * u * d(v, "x") + b * (d(u, "xxxt") + d(u, "xyyt"))
    second = d(v, "tt") + a * b * (d(u, "x") * d(lap, "y") - d(u, "y") * d(lap, "x"))
    return torch.stack([first + inputs[:, 2] * torch.sin(k * v), second + 2**0.5 / torch.cosh(u)])


def make_loss(networks, where, group=1):
    compiled = Compiled(SYSTEM.form, SYSTEM.form.residuals)
    weight = np.linspace(0.5, 2, 2 * len(where)).reshape(2, -1)
    parts = [
        [Block(n, compiled, where, CPU, weight=weight, target=0.1, group=group)] for n in networks
    ]
    scales = torch.tensor([0.5, 2.0, 1.5], dtype=torch.float64)
    return Loss(parts, scales, torch.stack([-100 * scales, 100 * scales])), torch.tensor(weight)


COEFFICIENTS = torch.tensor([0.7, -1.3, 2.1], dtype=torch.float64)


@pytest.mark.parametrize("activation", ["tanh", "sin"])
@pytest.mark.parametrize("group", [1, 3])
def test_rows_jacobian_and_gradient_match_autograd(activation, group):
    network, weights = make_network(activation)
    where = points(6)
    loss, weight = make_loss([network], where, group)
    vector = loss.pack([weights], COEFFICIENTS)

    def rows(vector):
        [own], coefficients = loss.unpack(vector)
        values = by_autograd(network, own, where, coefficients)
        return ((values - 0.1) * weight).reshape(-1, group).sum(1)

    [jacobian] = loss.buffers()
    [found] = loss.linearise(vector, [jacobian])
    torch.testing.assert_close(found, rows(vector).detach(), rtol=1e-10, atol=1e-12)
    expected = torch.autograd.functional.jacobian(rows, vector)
    torch.testing.assert_close(jacobian, expected, rtol=1e-9, atol=1e-11)
    total, gradient = loss.gradient(vector)
    torch.testing.assert_close(total, found @ found)
    torch.testing.assert_close(gradient, 2 * found @ expected)


def test_elimination_by_network_solves_the_whole_normal_equations():
    (first, w1), (second, w2) = make_network(seed=2), make_network(seed=3)
    loss, _ = make_loss([first, second], points(40))
    jacobians = loss.buffers()
    rows = loss.linearise(loss.pack([w1, w2], COEFFICIENTS), jacobians)
    own = torch.block_diag(*(j[:, :-3] for j in jacobians))
    whole = torch.hstack([own, torch.vstack([j[:, -3:] for j in jacobians])])
    normal = Normal(jacobians, 3)
    gradient = normal.transposed(rows)
    torch.testing.assert_close(gradient, torch.cat(rows) @ whole)
    matrix = whole.T @ whole + 0.3 * torch.eye(whole.shape[1], dtype=torch.float64)
    step = normal.factor(0.3).solve(gradient, torch.tensor([True, True, False]))
    torch.testing.assert_close(step[:-1], torch.linalg.solve(matrix[:-1, :-1], gradient[:-1]))
    assert step[-1] == 0


def test_widening_keeps_the_function():
    network, weights = make_network()
    wider = Surrogate(*network.widened(weights, 9, np.random.default_rng(0)))
    arguments = (SYSTEM.form, SYSTEM.form.residuals, points(10), COEFFICIENTS.numpy())
    assert wider.network.size > network.size
    np.testing.assert_allclose(
        wider.evaluate(*arguments), Surrogate(network, weights).evaluate(*arguments), rtol=1e-12
    )


def test_constant_expressions_have_a_value_at_each_point():
    values = Surrogate(*make_network()).evaluate(SYSTEM.form, [sp.pi], points(4))
    np.testing.assert_allclose(values, np.full((1, 4), np.pi))
