import numpy as np
import pytest

import eqdisc as ed
from eqdisc.data.request import Wanted


class Wave:
    """u = sin(x - 2t) on a small grid, and a check that a source reads as that."""

    t = np.linspace(0, 1.25, 6)
    x = np.linspace(-1, 1, 9)
    u = np.sin(x - 2 * t[:, None])
    wanted = Wanted(["u"], ["t", "x"], "t", ["y", "z"])

    def arrays(self, **changes):
        return {"t": self.t, "x": self.x, "u": self.u} | changes

    def rows(self):
        return [(t, x, np.sin(x - 2 * t)) for t in self.t.tolist() for x in self.x.tolist()]

    def read(self, source, **options):
        [experiment] = ed.read(source, wanted=self.wanted, **options)
        assert experiment.coordinates == ("t", "x")
        return experiment.fields["u"]

    def check(self, source, tolerance=1e-14, **options):
        grid = self.read(source, **options)
        np.testing.assert_allclose(grid.axes[0], self.t, atol=1e-14)
        np.testing.assert_allclose(grid.axes[1], self.x, atol=1e-14)
        np.testing.assert_allclose(grid.block(), self.u, atol=tolerance, rtol=0)


@pytest.fixture
def wave():
    return Wave()
