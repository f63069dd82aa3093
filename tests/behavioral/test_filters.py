"""The IST filters, on equations and on transistors."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from behavioral.calibration import default_calibration
from behavioral.conditions import Conditions
from behavioral.ist import design_slif, design_window
from behavioral.network import Axon, Network, Node
from behavioral.numba_engine import NumbaEngine
from behavioral.stimulus import Stimulus
from circuits.ngspice_engine import NgspiceEngine


def answers(engine, network, intervals, rest):
    """Output spikes for each lone pair."""
    starts = rest * (0.1 + np.arange(len(intervals)))
    stimulus = Stimulus({"in": np.append(starts, starts + intervals)})
    spikes = engine.run(network, stimulus, starts[-1] + rest).output_spikes
    return np.histogram(spikes, np.append(starts, np.inf))[0].tolist()


@settings(max_examples=20)
@given(st.floats(100e-6, 10e-3), st.floats(1.05, 2), st.integers(0, 2**32))
def test_every_spike_restarts_the_interval(low, ratio, seed):
    intervals = low * np.random.default_rng(seed).choice([0.2, 0.98, 1.02, 1.03, 2.1], 30)
    times = np.cumsum(intervals)
    network = design_window(low, ratio * low)
    fired = NumbaEngine().run(network, Stimulus({"in": times}), times[-1] + low).output_spikes
    # A timer that a spike restarts in mid-run lasts a little longer.
    edges = np.array([[low], [ratio * low]])
    late = (intervals - edges) / np.maximum(0.026 * edges, 6e-6)
    clear = ((late < -0.1) | (late > 1)).all(axis=0)
    passed = np.isclose(times[:, None], fired, rtol=0, atol=1e-6).any(axis=1)
    inside = (intervals > low) & (intervals < ratio * low)
    assert passed.sum() == len(fired)
    assert (passed == inside)[1:][clear[1:]].all()


@pytest.mark.parametrize("design", [design_window, design_slif])
@pytest.mark.parametrize("seed", range(4))
def test_a_design_can_be_built_as_written_and_has_its_edges(design, seed):
    low, ratio = np.exp(np.random.default_rng(seed).uniform(*np.log([(2e-4, 1.2), (6e-3, 3)])))
    network, high = design(low, ratio * low), ratio * low
    for node in network.nodes:
        assert default_calibration().declarations[node.cell].knob_values(node.values) == node.values
    intervals = [0.99 * low, 1.01 * low, 0.99 * high, 1.01 * high]
    assert answers(NumbaEngine(), network, intervals, 30 * high) == [0, 1, 1, 0]


@pytest.mark.ngspice
@pytest.mark.parametrize("design", [design_window, design_slif])
@pytest.mark.parametrize(("low", "high"), [(100e-6, 180e-6), (12e-3, 20e-3)])
def test_transistors_have_the_designed_edges(design, low, high):
    intervals = [0.96 * low, 1.04 * low, 0.96 * high, 1.04 * high]
    assert answers(NgspiceEngine(), design(low, high), intervals, 6 * high) == [0, 1, 1, 0]


@pytest.mark.ngspice
@pytest.mark.parametrize("conditions", [Conditions("sf", 70, 0.945), Conditions("fs", 70, 0.855)])
def test_the_window_moves_under_15_percent_at_its_worst_corners(conditions):
    low, high = 3.8e-3, 6.5e-3
    intervals = [0.85 * low, 1.15 * low, 0.85 * high, 1.15 * high]
    engine = NgspiceEngine(conditions=conditions)
    assert answers(engine, design_window(low, high), intervals, 3 * high) == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("low", "high", "message"),
    [
        ("1us", "2us", "both edges must lie from"),
        ("1s", "2s", "both edges must lie from"),
        ("2ms", "1ms", "low < high"),
        ("1ms", "1.001ms", "at least 1.02 times"),
    ],
)
def test_a_window_out_of_reach_is_refused(cli, tmp_path, low, high, message):
    result = cli("ist", "design", "--low", low, "--high", high, "--out", tmp_path / "f.json")
    assert result.status != 0
    assert message in result.err
    assert not list(tmp_path.iterdir())


def test_device_noise_jitters_a_timer_by_its_count_of_electrons():
    knobs = default_calibration().timing_knobs("delay", 1e-3)
    network = Network([Node("d", "delay", values=knobs)], [Axon("in", "d", "start")], outputs=["d"])
    starts = 2e-3 * np.arange(4000)
    run = network, Stimulus({"in": starts}), starts[-1] + 2e-3
    assert np.std(NumbaEngine().run(*run).output_spikes - starts) < 1e-12
    jitter = np.std(NumbaEngine().run(*run, device_noise=True).output_spikes - starts) / 1e-3
    electrons = 45e-12 * 1e-3 / 1.602e-19
    assert jitter == pytest.approx(electrons**-0.5, rel=0.06)
