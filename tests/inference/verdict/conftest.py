"""Estimates by plain least squares on exact solutions, with noise added to each derivative."""

from functools import cache

import numpy as np
import pytest
import scipy.stats
import sympy as sp

import eqdisc as ed
from eqdisc.inference.estimate import Estimate
from eqdisc.inference.rank import split_directions
from eqdisc.inference.verdict import judge
from eqdisc.symbolic.evaluate import evaluator
from eqdisc.symbolic.parser import parse_expression

POINTS = 2000


@cache
def derivative(formula, axes, orders):
    symbols = sp.symbols(axes)
    expr = parse_expression(formula).replace(sp.sech, lambda z: 1 / sp.cosh(z))
    return sp.lambdify(symbols, expr.diff(*zip(symbols, orders, strict=True)), cse=True)


class LeastSquares:
    """A probe on experiments that are each a formula, or a dict of them by field."""

    def __init__(self, solutions, noise, seed, stretch):
        self.solutions, self.noise, self.stretch = solutions, noise, stretch
        self.rng, self.values, self.asked = np.random.default_rng(seed), {}, []

    def sample(self, form):
        """Noisy values of the form's symbols, and a second draw of the noise on top of them."""
        for symbol in form.coordinates:
            shape = len(self.solutions), POINTS
            points = self.rng.uniform(*((0, 1) if symbol.name == "t" else (-4, 4)), shape)
            self.values.setdefault(symbol, [points * self.stretch.get(symbol.name, 1)] * 2)
        for jet in (jet for jet in form.jets if jet.symbol not in self.values):
            exact = np.array([self.jet(form, jet, i) for i in range(len(self.solutions))])
            errors = self.noise * (exact.std() or 1) * self.rng.normal(size=(2, *exact.shape))
            self.values[jet.symbol] = exact + errors.cumsum(axis=0)
        return [{s: v[draw].ravel() for s, v in self.values.items()} for draw in (0, 1)]

    def jet(self, form, jet, i):
        name = jet.field.removeprefix("re(").removeprefix("im(").rstrip(")")
        formula = (
            self.solutions[i] if isinstance(self.solutions[i], str) else self.solutions[i][name]
        )
        points = [self.values[symbol][0][i] for symbol in form.coordinates]
        values = derivative(formula, form.axis_names, jet.orders)(*points) + 0 * points[0]
        return values.imag if jet.field.startswith("im(") else values.real

    def __call__(self, form, start=None):
        self.asked.append(form)
        draws = self.sample(form)

        def rows(exprs, draw, point):
            values = draws[draw] | dict(zip(form.coefficients, point, strict=True))
            ones = np.ones(POINTS * len(self.solutions))
            return np.concatenate([ones * value for value in evaluator(exprs, np)(values)])

        point = np.array(start or [0.0] * len(form.coefficients), float)
        known = np.linalg.norm(rows(form.known, 0, point))
        for _ in range(8 if start else 2):
            residual = rows(form.residuals, 0, point)
            columns, noisier = (
                np.reshape(
                    [rows(s, draw, point) for s in zip(*form.sensitivities, strict=True)],
                    (len(point), len(residual)),
                ).T
                for draw in (0, 1)
            )
            scales = known / np.linalg.norm(columns, axis=0)
            information, noise = columns.T @ columns, (noisier - columns).T @ (noisier - columns)
            basis = split_directions(information, 2 * noise, scales).determined
            influence = basis @ np.linalg.pinv(columns @ basis)
            point = point - influence @ residual
        residual = rows(form.residuals, 0, point)
        by_noise = np.sum((rows(form.residuals, 1, point) - residual) ** 2) + (1e-14 * known) ** 2
        ratio = residual @ residual / by_noise
        excess = max(ratio - 1.3, 0) * by_noise
        return Estimate(
            point,
            scales,
            influence * (residual**2 + excess) @ influence.T,
            information,
            2 * noise,
            misfit=np.sqrt(excess) / known,
            misfit_p=scipy.stats.f.sf(ratio, POINTS / 10, POINTS / 10),
        )


@pytest.fixture
def data():
    """Makes a probe from formulas."""

    def make(*solutions, noise=1e-9, seed=0, stretch=None):
        return LeastSquares(solutions, noise, seed, stretch or {})

    return make


@pytest.fixture
def soliton():
    """The soliton of u_t + u_x + 2*u*u_x + u_xxx = 0 that has a speed."""
    return lambda c: f"3*({c} - 1)/2*sech(sqrt({c} - 1)/2*(x - {c}*t))^2"


@pytest.fixture
def judged():
    """Fits a library to a probe's data, and judges the estimate."""

    def run(library, probe, start=None, **options):
        library = ed.Library(library) if isinstance(library, str) else library
        kept = options["screening"].selected if "screening" in options else None
        dropped = {c.name: 0 for c in library.coefficients if kept and c.name not in kept}
        estimate = probe(library.fix(dropped).form if dropped else library.form, start)
        probe.asked.clear()
        return judge(library, estimate, probe, **options)

    return run
