import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from behavioral.errors import InputError
from behavioral.slif.curve import ist_curve
from behavioral.slif.inverse import slif_for_window
from behavioral.slif.neuron import Slif
from behavioral.slif.paper import MILLISECOND, REFERENCE
from behavioral.slif.response import Response

OPTIONS = ("--c-m", "--g-l", "--tau-s", "--g-max", "--v-rest", "--e-s")
decades = st.floats(-4, 4).map(lambda power: 10**power)


def test_command_matches_the_reference_peaks(cli, data_folder):
    rows = np.loadtxt(data_folder / "slif" / "slif_peaks.csv", delimiter=",", skiprows=1)
    for block in rows.reshape(-1, 10, 8):
        options = [f"{name}={value}" for name, value in zip(OPTIONS, block[0], strict=False)]
        result = cli("ist", "curve", *options, *(f"--ist={ist}" for ist in block[:, 6]), "--json")
        assert result.json["peak_v"] == pytest.approx(block[:, 7], abs=1e-9)
        # The generator puts its fifth interval, to four digits, at the peak of a lone spike.
        assert result.json["favourite_ist_s"] == pytest.approx(block[4, 6], rel=1e-3)


@given(leak=decades, drive=decades, when=st.floats(0.01, 30))
def test_response_follows_the_equation_over_eight_decades(leak, drive, when):
    response = Response(leak, drive)
    peak_time, peak = response.peak()
    solution = solve_ivp(
        lambda x, u: -leak * u + drive * np.exp(-x) * (1 - u),
        (0, max(when, 1) * peak_time),
        [0.0],
        method="LSODA",
        rtol=1e-11,
        atol=1e-12 * peak,
        dense_output=True,
    )
    assert response.level(when * peak_time) == pytest.approx(
        solution.sol(when * peak_time)[0], abs=1e-8 * peak
    )
    assert peak == pytest.approx(solution.sol(peak_time)[0], rel=1e-8)
    assert solution.y.max() <= peak * (1 + 1e-8)


@pytest.mark.parametrize("neuron", [MILLISECOND, REFERENCE])
def test_timewidth_is_the_range_within_a_tenth_of_a_millivolt_of_the_top(neuron):
    shape = neuron.selectivity()
    ists = np.linspace(0, 8 * shape.favourite_ist, 4001)
    peaks = ist_curve(neuron, ists).peaks
    passing = ists[peaks >= peaks.max() - 1e-4]
    assert (shape.low, shape.high) == pytest.approx((passing[0], passing[-1]), abs=ists[1])
    assert shape.favourite_ist == pytest.approx(ists[peaks.argmax()], abs=ists[1])


def test_timewidth_is_null_when_the_curve_is_flatter_than_the_margin(cli):
    result = cli("ist", "curve", "--c-m=31aF", "--g-l=3nS", "--tau-s=1ms", "--ist=1us", "--json")
    assert result.json["amplitude_v"] < 1e-4
    assert result.json["timewidth_s"] is None


@pytest.mark.parametrize(("ist", "width"), [(3e-3, 1.5e-3), (5e-6, 1e-6), (20e-3, 100e-3)])
def test_inverse_has_the_wanted_window(ist, width):
    design = slif_for_window(ist, width)
    ists = np.linspace(0, ist + 2 * width, 4001)
    peaks = design.neuron.peak(ists)
    passing = ists[peaks >= design.threshold]
    assert np.ptp(passing) == pytest.approx(width, abs=2 * ists[1])
    assert ists[peaks.argmax()] == pytest.approx(ist, abs=ists[1])
    gaps = peaks.max() - design.threshold, design.threshold - peaks[0]
    assert design.margin == pytest.approx(min(gaps), rel=1e-3)


def test_no_neuron_with_as_narrow_a_window_has_a_larger_margin():
    margin = slif_for_window(3e-3, 1.5e-3).margin
    c_m, g_l = 10 ** np.random.default_rng(0).uniform((-15, -12), (-11, -8), (2000, 2)).T
    rivals = Slif(c_m, g_l, 1e-3).selectivity(margin).relative_width
    assert 0.5 * (1 - 1e-4) < np.nanmin(rivals) < 0.51


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"c_m": 0.0}, "c_m"), ({"e_s": -0.07}, "above v_rest"), ({"c_m": 3.0}, "check the units")],
)
def test_unusable_parameters_are_named(change, cause):
    with pytest.raises(InputError, match=cause):
        Slif(**MILLISECOND.values() | change)
