import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

from behavioral.model.papers import SLIF
from behavioral.numba_engine.grid.propagator import LinearSystem, exponential_integral
from behavioral.xor.models import EXPONENTIAL_LIF


@given(st.integers(0, 2**32), st.integers(1, 4), st.floats(-4, 1))
def test_the_integral_matches_scipy(seed, size, log_duration):
    matrix, duration = np.random.default_rng(seed).normal(size=(size, size)), 10**log_duration
    augmented = np.block([[matrix, np.eye(size)], [np.zeros((size, 2 * size))]])
    expected = expm(augmented * duration)[:size, size:]
    error = exponential_integral(matrix, duration) - expected
    assert np.abs(error).max() < 1e-11 * np.abs(expected).max()


@pytest.mark.parametrize("gap", [0, 1e-14, 1e-11])
def test_equal_time_constants_are_no_special_case(gap):
    values = {**EXPONENTIAL_LIF.defaults, "tau_syn": 10e-3 * (1 + gap)}
    increments = LinearSystem.of(EXPONENTIAL_LIF).increments(values, 1e-4)
    assert increments["v", "i_syn"] == pytest.approx(1e-4 / 10e-12 * np.exp(-0.01), rel=1e-12)


def test_a_conductance_is_not_linear():
    assert LinearSystem.of(SLIF) is None
