"""The reference, its trim, and the drawn capacitors, on transistors."""

import re

import numpy as np
import pytest

from behavioral.calibration import default_calibration, to_models
from behavioral.conditions import Conditions
from behavioral.network import Axon, Network, Node, Wire
from behavioral.stimulus import Current, Stimulus
from circuits.circuit import Circuit
from circuits.deck import export_deck
from circuits.fastspice import FastspiceEngine
from circuits.ngspice import simulate
from circuits.ngspice_engine import NgspiceEngine
from circuits.trim import trim_code

pytestmark = pytest.mark.ngspice
TIME = 2e-3
START = Stimulus({"in": [0.0]})


def delay(seconds=TIME):
    node = Node("out", "delay", values=default_calibration().timing_knobs("delay", seconds))
    return Network([node], [Axon("in", "out", "start")], outputs=["out"])


def time_of(conditions, seed=None):
    run = NgspiceEngine(conditions=conditions).run(delay(), START, 2 * TIME, mismatch_seed=seed)
    return run.output_spikes[0]


@pytest.mark.parametrize(
    ("corner", "capacitors", "temperature", "supply"),
    [("ss", "high", 0, 0.99), ("ff", "low", 70, 0.81), ("sf", "low", 0, 0.81)],
)
def test_one_trim_holds_the_time(corner, capacitors, temperature, supply):
    at_test = Conditions(corner, capacitors=capacitors)
    in_use = Conditions(corner, temperature, supply, capacitors=capacitors)
    assert trim_code(in_use) == trim_code(at_test)
    assert time_of(at_test) == pytest.approx(TIME, rel=0.01)
    assert time_of(in_use) == pytest.approx(TIME, rel=0.04)


def test_untrimmed_chips_show_their_corners():
    assert time_of(Conditions(trim=1, capacitors="high")) / TIME == pytest.approx(1.13, abs=0.02)
    assert time_of(Conditions(trim=1.25)) / TIME == pytest.approx(0.8, abs=0.015)


@pytest.mark.parametrize("trim", [None, 1.0])
def test_a_seed_is_the_same_chip_on_equations(trim):
    conditions, seeds = Conditions(trim=trim), range(4)
    true = [time_of(conditions, seed) for seed in seeds]
    nodes = (to_models(delay(), None, conditions, seed).node("out") for seed in seeds)
    assert [node.values["duration"] for node in nodes] == pytest.approx(true, rel=0.015)
    assert np.ptp(true) > 0.04 * TIME


@pytest.mark.parametrize("weight", [0.25, 0.7, 1.41, 5.0])
def test_a_string_carries_its_weight_and_has_its_mismatch_on_both_rungs(weight):
    nodes = [Node("n", "neuron", values={"capacitance": 1e-12 * weight})]
    nodes.append(Node("leak", "leak", values={"weight": weight}))
    network = Network(nodes, wires=[Wire("leak", "n", "mem")], outputs=["n"])
    push = Stimulus(currents=[Current.constant("n", 100e-12 * weight)])
    for seed in (None, 1, 2):
        run = FastspiceEngine().run(
            network, push, 4e-3, record=["n.v"], sample_interval=1e-3, mismatch_seed=seed
        )
        values = {n.name: n.values for n in to_models(network, mismatch_seed=seed).nodes}
        farads = values["n"]["c_mem"] + values["leak"]["c_load"]
        sunk = 100e-12 * weight - farads * np.diff(run.traces["n.v"])[-1] / 1e-3
        assert sunk == pytest.approx(values["leak"]["i_syn"], rel=0.025)
    nominal = default_calibration().parameters
    assert nominal("leak", weight=weight)["i_syn"] / nominal("leak")["i_syn"] == pytest.approx(
        weight, rel=0.02
    )


def test_a_deck_holds_nothing_ideal_but_its_supply_and_inputs():
    lines = export_deck(delay(), START, 1e-3, mismatch_seed=1).splitlines()
    elements = [line for line in lines if line[:1].isalpha()]
    assert [line.split()[0] for line in elements if line[0] not in "mc"] == ["vdd", "v.in"]
    assert {float(m) % 1 for line in elements for m in re.findall(r" m=(\S+)", line)} == {0.0}
    assert all("delvto" in line for line in elements if line[0] == "m")


def test_merging_the_resistor_leaves_the_hot_chip_as_it_is():
    circuit = Circuit(delay(), conditions=Conditions("ff", 70), mismatch_seed=3)
    assert len(circuit.flat.merged.devices) < len(circuit.flat.devices) - 400
    merged, drawn = (
        simulate(circuit.deck(["vin in.start 0 0"], [], ".op", as_drawn))["i(vdd)"][0]
        for as_drawn in (False, True)
    )
    assert merged == pytest.approx(drawn, rel=1.5e-3, abs=0)


@pytest.mark.parametrize(
    ("conditions", "ramp"), [(Conditions("ss", 0, 0.81), 1.0), (Conditions("ff", 70, 0.99), 1e-4)]
)
def test_it_starts_by_itself_from_a_ramp(conditions, ramp):
    deck = export_deck(delay(), None, 1e-4, None, conditions, mismatch_seed=5)
    at_rest = simulate(deck)["i(vdd)"][0]
    deck = re.sub(r"\.nodeset.*\n", "", deck)
    deck = re.sub(r"vdd vdd 0 .*", f"vdd vdd 0 pwl(0 0 {ramp} {conditions.supply})", deck)
    started = simulate(re.sub(r"\.tran .*", ".tran 0.02 3", deck))["i(vdd)"][-1]
    assert started == pytest.approx(at_rest, rel=0.02, abs=0)
    assert -at_rest > 100e-12


def test_drawn_capacitors_have_the_pdks_mismatch():
    flat = Circuit(delay()).flat
    (ramp,) = (n for n, d in enumerate(flat.devices) if d.name == "out.xramp.xx.cmim")
    square_microns = flat.devices[ramp].value / 2e-15
    shifts = flat.shifts(np.arange(2000))[:, ramp]
    assert shifts.std() == pytest.approx(0.0047 / square_microns**0.5, rel=0.06)
    drawn = re.search(
        r"xramp\.xx\.cmim \S+ 0 (\S+)", export_deck(delay(), None, 1, mismatch_seed=7)
    )
    assert float(drawn[1]) == pytest.approx(
        flat.devices[ramp].value * (1 + shifts[7]), rel=1e-6, abs=0
    )
