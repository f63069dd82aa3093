"""`compare`: the pairing of spikes, where two runs part, and the command."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

import spikesmith as ss
from circuits.calibrate.agreement.pairing import pair_up

TRAINS = st.lists(st.integers(0, 60), max_size=12).map(lambda times: np.sort(times) * 1.0)
SPIKES = [1e-3, 2.3e-3, 3e-3]


@given(TRAINS, TRAINS, st.integers(0, 6))
def test_no_pairing_has_more_pairs(ours, theirs, tolerance):
    close = np.abs(ours[:, None] - theirs) <= tolerance
    most = close[linear_sum_assignment(close, maximize=True)].sum()
    pairs, extra, missing = pair_up(ours, theirs, tolerance)
    assert (pairs, len(extra), len(missing)) == (most, len(ours) - most, len(theirs) - most)


def test_the_runs_part_at_the_cause_and_not_at_the_output():
    """More reference current shortens both timers, and the gate then passes another spike."""
    network = ss.design_window(1e-3, 1.7e-3)
    network = replace(network, nodes=network.nodes[::-1])
    fast = ss.make_engine("numba", conditions=ss.Conditions(trim=1.85))
    result = ss.compare(network, ss.Stimulus({"in": SPIKES}), 6e-3, fast, ss.make_engine("numba"))
    node, time, engine, nearest = result.first_difference
    assert (node, engine) == ("early", "numba")
    assert (time, nearest) == pytest.approx((1.54e-3, 2e-3), rel=0.02)
    assert [d.time for d in result.differences if d.node == "out"] == pytest.approx(
        SPIKES[1:], 0.01
    )
    assert result.spikes_matched == 0
    assert result.shown == ["early.x"]
    assert "they part at early" in result.plot().legends[0].get_texts()[-1].get_text()


@pytest.fixture
def job(tmp_path):
    ss.design_slif(1e-3, 1.7e-3).save(tmp_path / "net.json")
    (tmp_path / "in.csv").write_text("time_s\n1e-3\n2.3e-3\n")
    return "compare", tmp_path / "net.json", "--spikes", tmp_path / "in.csv", "--duration", "5ms"


@pytest.mark.ngspice
@pytest.mark.parametrize(
    ("options", "engines", "energy"),
    [
        ([], ["numba", "fastspice"], 0.05),
        (["--against", "ngspice"], ["numba", "ngspice"], 0.05),
        (["--supply", "0.95", "--mismatch-seed", "4"], ["fastspice", "ngspice"], 0.01),
    ],
)
def test_each_engine_is_held_against_the_next(cli, job, tmp_path, options, engines, energy):
    result = cli(*job, *options, "--plot", tmp_path / "a.png", "--json").json
    assert [result["engine"], result["against"]] == engines
    assert (result["spikes_matched"], result["first_difference"]) == (1, None)
    assert list(result["nodes"]) == ["out"]  # A synapse's circuit shows no spike of its own.
    assert abs(result["energy_error"]) < energy
    assert result["trace_rms_error"]["out.v"] < 0.03
    assert (tmp_path / "a.png").stat().st_size


@pytest.mark.ngspice
def test_a_tight_tolerance_shows_the_spikes_that_differ(cli, job):
    text = cli(*job, "--tolerance", "1ns").out
    assert "0 of 1 spikes match within 1 ns" in text
    assert "They first part at node 'out'" in text


@pytest.mark.ngspice
def test_a_users_cell_needs_no_calibration(cli):
    folder = Path(__file__).parents[3] / "examples" / "own_cells"
    arguments = [folder / "dpi_network.json", "--cell", folder / "dpi.toml", "--duration", "7ms"]
    result = cli("compare", *arguments, "--spikes", folder / "burst.csv", "--json").json
    assert (result["engine"], result["against"]) == ("fastspice", "ngspice")
    assert result["nodes"]["n"]["engine"] == result["nodes"]["n"]["against"] > 0


def test_equations_with_no_circuit_are_held_against_brian2():
    model = ss.Model("leaky", "dv/dt = (2 - v)/(5*ms) : 1", threshold="v > 1", reset="v = 0")
    network = ss.Network(
        [ss.Node("n", model="leaky")], outputs=["n"], models={"leaky": model}, dt=1e-4
    )
    result = ss.compare(network, None, 12e-3)
    assert (result.engines[1], result.tally(), result.energy_error) == ("brian2", (3, 3), None)
