"""What the search for a model measures on cells that are unlike the shipped ones."""

from pathlib import Path

import numpy as np
import pytest

from behavioral.cells.cell import Cell
from behavioral.conditions import Conditions
from circuits.calibrate.own.bench import CellBench
from circuits.calibrate.own.flows import flows, net_currents
from circuits.calibrate.own.record import record
from circuits.calibrate.own.scout import scout

pytestmark = pytest.mark.ngspice

NETLIST = """
.subckt hillock mem out vdd
Cmem mem 0 100f
Cfeedback fired mem 20f
Xn1 below mem 0 0 n_matched
Xp1 below mem vdd vdd p_weak
Xn2 fired below 0 0 n_logic
Xp2 fired below vdd vdd p_logic
Xreset mem fired drain 0 n_matched
Rreset drain 0 100meg
Rdrive fired out 10meg
Rlift vdd out {lift}
.ends
.subckt held pre post vdd
Xset gate pre vdd 0 n_logic
Cgate gate 0 300f
Rgate gate 0 5g
Xout post gate vdd vdd p_logic
.ends
"""


def bench_of(folder, name, ports, supply=0.9, lift="1t"):
    (folder / "cell.cir").write_text(NETLIST.format(lift=lift))
    (folder / "cell.toml").write_text(f'name = "{name}"\nnetlist = "cell.cir"\nports = {ports}')
    return CellBench(Cell.load(folder / "cell.toml"), Conditions(supply=supply), {})


def test_a_spike_that_stays_above_ground_is_as_wide_as_one_that_reaches_it(tmp_path):
    ports = '{ mem = "membrane", out = "spike_out", vdd = "supply" }'
    full, lifted = (scout(bench_of(tmp_path, "hillock", ports, lift=r)) for r in ("1t", "40meg"))
    assert 0 < full.width < full.intervals[-1]
    assert lifted.width == pytest.approx(full.width, rel=0.2)


def test_leakage_that_a_gate_induces_is_a_flow_which_that_gate_steers(tmp_path):
    ports = '{ pre = "spike_in", post = "to_membrane", vdd = "supply" }'
    bench = bench_of(tmp_path, "held", ports, supply=1.8)
    (gate,) = bench.inner
    volts = np.tile(bench.rest, (2, 1))
    volts[:, bench.pin], volts[:, gate] = 0.0, [1.8, 1.65]
    clamped = bench.at(volts)
    entering = {
        route: amps * (1 if route.end == bench.pin else -1)
        for route, amps in flows(bench, [gate], clamped).items()
        if bench.pin in route[:2]
    }
    (induced,) = (route for route in entering if route.is_induced)
    assert induced.steering == {gate}
    assert entering[induced][0] > 2 * entering[induced][1] > 0
    drawn = net_currents(bench, clamped)[:, bench.pin]
    assert sum(entering.values()) == pytest.approx(-drawn, rel=1e-3, abs=0)


def test_a_weight_that_recovers_slowly_is_met_at_rest_by_several_spikes():
    cell = Cell.load(Path(__file__).parents[3] / "examples/textbook_cells/depressing.toml")
    bench = CellBench(cell, Conditions(), {})
    (weight,) = (net for net in bench.inner if bench.node_name(net) == "w")
    run = record(bench, scout(bench))
    met = run.volts[:-1, -1, weight][run.events[1:] == 0]
    assert np.sum(np.abs(met - bench.rest[weight]) < 0.02) >= 5
