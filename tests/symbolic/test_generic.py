import pytest

import eqdisc as ed
from eqdisc.symbolic.generic import generic_library


def terms(library):
    return {symbol.name: library.term(symbol.name) for symbol in library.coefficients}


def test_one_field_on_a_line_has_sixteen_terms():
    found = terms(generic_library(["u"], ["t", "x"]))
    assert len(found) == 16
    assert found["c_1"] == "1"
    assert found["c_u2_uxx"] == "u**2*u_xx"
    assert found["c_u3"] == "u**3"


def test_a_system_has_each_term_once_in_each_equation():
    found = terms(generic_library(["a", "b"], ["x", "tau"], "tau", degree=1, order=1))
    assert len(found) == 2 * (1 + 5 + 6)
    assert found["cb_a_b"] == "a*b"
    assert all(name.isidentifier() for name in found)


def test_complex_fields_get_powers_of_their_modulus():
    found = terms(generic_library(["u"], ["t", "x"], order=0, complex=True))
    assert set(found) == {"c_u", "c_absu2_u"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"time": "s"}, "time axis"), ({"degree": -1}, "negative"), ({"degree": 60}, "too large")],
)
def test_refusals(options, cause):
    with pytest.raises(ed.EquationError, match=cause):
        generic_library(["u"], ["t", "x", "y"], **options)
