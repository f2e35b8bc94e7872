"""The equations that are timed, and their inputs. No default of eqdisc was chosen on them."""

import math
from typing import NamedTuple

from speed.processes import log

GRIDS = {
    1: {"small": (51, 128), "usual": (201, 512), "10x": (643, 1600), "100x": (2010, 5120)},
    2: {"small": (21, 32), "usual": (51, 96), "10x": (109, 208)},
    3: {"small": (13, 16), "usual": (25, 40), "10x": (43, 72)},
}
"""By space dimensions and size: the points in time, and along each space axis."""
SIZES = ("small", "usual", "10x")


class Problem(NamedTuple):
    equation: str
    truth: dict[str, float]
    terms: dict[str, float]
    """The same equation in the generic library's names."""
    initial: dict[str, str]
    axes: str
    end: float
    length: float = 2 * math.pi

    @property
    def domain(self):
        return {"t": (0, self.end)} | dict.fromkeys(self.axes, (0, self.length))

    def points(self, size):
        times, places = GRIDS[len(self.axes)][size]
        return {"t": times} | dict.fromkeys(self.axes, places)

    def values(self, size):
        return len(self.initial) * math.prod(self.points(size).values())

    def simulate(self, points, **options):
        import eqdisc as ed

        equation = ed.Library(self.equation).subs(self.truth)
        return ed.simulate(equation, self.initial, self.domain, points, **options)


PROBLEMS = {
    "Gardner, 1-D": Problem(
        "u_t + a*u*u_x + b*u^2*u_x + c*u_xxx",
        {"a": 1, "b": 0.8, "c": 0.1},
        {"c_u_ux": 1, "c_u2_ux": 0.8, "c_uxxx": 0.1},
        {"u": "cos(x) + sin(2*x)/3"},
        "x",
        2,
    ),
    "Fisher, 2-D": Problem(
        "u_t + a*u_x = D*(u_xx + u_yy) + r*u - s*u^2",
        {"a": 0.5, "D": 0.1, "r": 1, "s": 0.8},
        {"c_ux": 0.5, "c_uxx": -0.1, "c_uyy": -0.1, "c_u": -1, "c_u2": 0.8},
        {"u": "exp(1.5*sin(x)*cos(y) + cos(x + 2*y))/8"},
        "xy",
        2,
    ),
    "Nagumo, 3-D": Problem(
        "u_t = D*(u_xx + u_yy + u_zz) - a*u + b*u^2 - c*u^3",
        {"D": 0.15, "a": 0.3, "b": 1.3, "c": 1},
        {"c_uxx": -0.15, "c_uyy": -0.15, "c_uzz": -0.15, "c_u": 0.3, "c_u2": -1.3, "c_u3": 1},
        {"u": "0.4 + sin(x)*cos(y)/2 + cos(y + z)/3 + sin(2*z - x)/4 + cos(2*y)/5"},
        "xyz",
        2,
    ),
    "Brusselator, 1-D": Problem(
        "u_t = D*u_xx + a - b*u + c*u^2*v; v_t = E*v_xx + f*u - g*u^2*v",
        {"D": 0.05, "a": 1, "b": 3.5, "c": 1, "E": 0.2, "f": 2.5, "g": 1},
        {"cu_uxx": -0.05, "cu_1": -1, "cu_u": 3.5, "cu_u2_v": -1}
        | {"cv_vxx": -0.2, "cv_u": -2.5, "cv_u2_v": 1},
        {"u": "1 + sin(x)/2 + cos(3*x)/4", "v": "2.5 + cos(2*x)"},
        "x",
        8,
    ),
}
SCALAR = list(PROBLEMS)[:3]


def write_input(name, size, noise, path):
    import eqdisc as ed

    data = PROBLEMS[name].simulate(PROBLEMS[name].points(size))
    ed.write(ed.add_noise(data, noise, 0), path)


def log_error(values, exact):
    """In a job: log the relative L2 error."""
    import numpy as np

    log(error=np.linalg.norm(np.ravel(values) - np.ravel(exact)) / np.linalg.norm(exact))


def flags(option, settings):
    """Repeated options for the command line. A pair becomes LOW:HIGH."""
    texts = {k: ":".join(map(str, v)) if isinstance(v, tuple) else v for k, v in settings.items()}
    return [word for name, text in texts.items() for word in (option, f"{name}={text}")]
