"""Cells as users bring them: on real PDKs, with passives, and extracted from a layout."""

import os
from pathlib import Path

import numpy as np
import pytest

from behavioral.cells.cell import Cell
from behavioral.cells.netlist_hash import netlist_hash, same_netlists
from behavioral.conditions import Conditions
from behavioral.errors import NetworkError
from behavioral.network import Axon, Network, Node, Wire
from behavioral.stimulus import Stimulus
from circuits.calibrate.bench import Bench
from circuits.calibrate.logic import measure_buffer
from circuits.cell_circuit import cell_devices
from circuits.circuit import Circuit
from circuits.errors import NetlistError, SpiceError
from circuits.fastspice import FastspiceEngine
from circuits.ngspice_engine import NgspiceEngine

DRAWN = Path(__file__).parents[3] / "examples" / "drawn_cells"
PORTS = {"a": "spike_in", "y": "spike_out", "vdd": "supply", "vss": "ground"}
BUFFER = """\
Xn1 b a vss vss n_logic
Xp1 b a vdd vdd p_logic
Xn2 y b vss vss n_logic
Xp2 y b vdd vdd p_logic
"""
FLOATING = """\
C0 b vss 0.4f $ **FLOATING
C1 y m1_20_n7# 0.1f ; **FLOATING
C2 sub_0/n2 vss 0.2fF
C3 fill<0> VSUBS 0.1f
R2 fill<0> fill.t1 3
R1 y y.t0 12.5
Xdummy vss a_12_n7# vss vss n_logic
"""


@pytest.fixture
def declared(data_folder):
    return lambda name: Cell.load(data_folder / "netlists" / f"{name}.toml")


@pytest.fixture
def buffer_with(tmp_path):
    def make(lines, header=""):
        path = tmp_path / f"own{len(list(tmp_path.iterdir()))}.cir"
        path.write_text(f"{header}\n.subckt own a y vdd vss\n{BUFFER}{lines}\n.ends\n")
        return Cell("own", path, "buffer", PORTS)

    return make


def network_of(cell):
    return Network([Node("b", cell.name)], [Axon("in", "b", "a")], inputs=["in"], outputs=["b"])


def spikes_through(cell, **conditions):
    engine = NgspiceEngine(conditions=Conditions(**conditions), cells=[cell])
    return engine.run(network_of(cell), Stimulus({"in": [1e-4, 3e-4]}), 5e-4).output_spikes


def assert_passes_spikes(cell, **conditions):
    assert spikes_through(cell, **conditions) == pytest.approx([1e-4, 3e-4], abs=3e-6)


@pytest.mark.ngspice
def test_floating_nets_run_in_a_network_and_on_a_bench(buffer_with):
    assert_passes_spikes(buffer_with(FLOATING))
    plain, extracted = (
        measure_buffer(Bench(buffer_with(lines), Conditions()))["e_start"]
        for lines in ("", FLOATING)
    )
    # Only C0 is charged, once: a capacitor to a floating net carries no charge.
    assert extracted - plain == pytest.approx(0.4e-15 * 0.9**2, rel=0.2, abs=0)


@pytest.mark.ngspice
def test_a_floating_net_divides_between_its_capacitors(buffer_with):
    cell = buffer_with("C1 y mid 1f\nC2 mid vss 2f")
    engine, spike = NgspiceEngine(cells=[cell]), Stimulus({"in": [1e-4]})
    middle = engine.run(network_of(cell), spike, 1.04e-4, record=["b.mid"]).traces["b.mid"]
    assert (middle[0], middle[-1]) == pytest.approx((0, 0.3), abs=1e-3)


@pytest.mark.ngspice
def test_a_bench_that_ngspice_cannot_run_names_its_cell(buffer_with):
    with pytest.raises(SpiceError, match=r"cell 'own' \(tt, 27 °C, 0.9 V\): its bench cannot"):
        Bench(buffer_with("V1 vdd vss 0"), Conditions()).run(".op", {})


@pytest.mark.parametrize(
    ("name", "supply", "duration"), [("hillock", 3.3, 3e-4), ("extracted", 1.8, 1e-3)]
)
def test_neurons_from_xschem_and_magic_run_as_they_were_written(sky130, name, supply, duration):
    setting = {
        "conditions": Conditions(supply=supply),
        "cells": [DRAWN / f"{name}.toml"],
    }
    spikes = (
        NgspiceEngine(**setting)
        .run(Network([Node("n", name)], outputs=["n"]), None, duration)
        .output_spikes
    )
    assert len(spikes) >= 5
    assert np.diff(spikes) == pytest.approx(spikes[-1] - spikes[-2], rel=0.01)


def test_a_network_of_two_processes_runs_only_if_asked(gf180):
    cells = {"gf_synapse": Cell.load(DRAWN / "gf_synapse.toml")}
    nodes = [Node("s", "gf_synapse"), Node("n", "neuron")]
    network = Network(nodes, [Axon("in", "s", "pre")], [Wire("s", "n", "mem")])
    with pytest.raises(
        NetworkError, match=r"mixes processes.*'neuron' uses sky130.*--mix-processes"
    ):
        Circuit(network, cells)
    assert Circuit(network, cells, Conditions(mix_processes=True)).transistor_count
    assert Circuit(
        Network(nodes[:1], network.axons), cells, Conditions(supply=3.3)
    ).transistor_count


def test_a_supply_above_a_devices_rating_is_refused(buffer_with):
    cell = buffer_with("")
    with pytest.raises(NetlistError, match=r"cell 'own' cannot run at 3\.3 V.* stands 1\.95 V"):
        Circuit(network_of(cell), {"own": cell}).under(Conditions(supply=3.3))


@pytest.mark.parametrize("corner", ["tt", "ss"])
def test_inputs_have_a_driver_that_stands_a_high_supply(tmp_path, corner):
    (path := tmp_path / "load.cir").write_text(".subckt load a\nC1 a 0 1p\n.ends\n")
    network = Network([Node("b", "load")], [Axon("in", "b", "a")])
    engine = NgspiceEngine(
        None, Conditions(corner, supply=3.3), cells=[Cell("load", path, "", {"a": "spike_in"})]
    )
    energy = engine.run(network, Stimulus({"in": [1e-4]}), 2e-4).energy
    assert 1 < energy / (1e-12 * 3.3**2) < 1.4


def test_a_floating_gate_is_named(buffer_with):
    with pytest.raises(NetlistError, match="nothing sets the voltage of the net 'typo'"):
        cell_devices(buffer_with("X9 y typo vss vss n_logic"))


@pytest.mark.ngspice
@pytest.mark.parametrize(
    "line", ["C1 y vss c='20f*(1+tanh(6*v(y,vss)-2.7))'", "C1 y vss q='20f*tanh(4*v(y,vss))*0.9'"]
)
def test_passives_that_depend_on_voltage_take_their_charge(buffer_with, line):
    cell = buffer_with(line + "\nR1 b vdd r='1t*(1+abs(v(b,vdd)))'")
    assert_passes_spikes(cell)
    plain, loaded = (
        measure_buffer(Bench(own, Conditions()))["e_start"] for own in (buffer_with(""), cell)
    )
    assert loaded - plain == pytest.approx(20e-15 * 0.9**2, rel=0.05, abs=0)


@pytest.mark.ngspice
@pytest.mark.parametrize(
    "lines",
    [
        FLOATING,
        "C1 y vss c='20f*(1+tanh(6*v(y,vss)-2.7))'\nC2 0 b c='2f*(1.1+tanh(v(0,b)))'",
        "R1 y vss r='100meg*(1+abs(v(y,vss)))*(1+1e-4*v(vdd))'",
    ],
)
def test_fastspice_agrees_on_floating_nets_and_varying_passives(buffer_with, lines):
    cell, spikes = buffer_with(lines), Stimulus({"in": [1e-4, 3e-4]})
    ours, theirs = (
        engine(cells=[cell]).run(network_of(cell), spikes, 5e-4)
        for engine in (FastspiceEngine, NgspiceEngine)
    )
    assert ours.output_spikes == pytest.approx(theirs.output_spikes, abs=2e-8)
    assert ours.energy == pytest.approx(theirs.energy, rel=0.03, abs=0)


def test_passives_follow_the_temperature_of_each_chip(buffer_with):
    cell = buffer_with("R1 y vss 1g tc1=0.01\nC1 y vss '1f*(1+temper/100)'")
    hot = Circuit(network_of(cell), {"own": cell}).under(Conditions(temperature=77))
    values = {device.name: device.value for device in hot.devices["b"]}
    assert (values["r1"], values["c1"]) == pytest.approx((1.5e9, 1.77e-15), rel=1e-9, abs=0)


def test_a_shipped_card_at_another_size_is_refused(declared, buffer_with):
    assert cell_devices(declared("sz"))
    with pytest.raises(NetlistError, match="nfet_01v8_w1_l1 holds only for one finger of w=1e-06"):
        cell_devices(declared("sz"), {"wn": 0.42e-6, "ln": 8e-6})
    with pytest.raises(NetlistError, match=r"n_logic has no parameter w \(it has: mult\)"):
        cell_devices(buffer_with("X9 y b vss vss n_logic w=2u"))


def test_copies_of_a_unit_multiply(buffer_with):
    devices = cell_devices(buffer_with("X9 y b vss vss n_logic mult=2 m=3"))
    assert sorted(device.parameters["m"] for device in devices) == [1, 1, 1, 1, 6]


def test_a_change_behind_a_variable_changes_the_hash(buffer_with, tmp_path, monkeypatch):
    cell, library = buffer_with("R1 y vss {r}", ".include $OWN_MODELS/r.inc"), tmp_path / "r.inc"
    monkeypatch.delenv("OWN_MODELS", raising=False)
    elsewhere = netlist_hash(cell)
    monkeypatch.setenv("OWN_MODELS", str(tmp_path))
    hashes = []
    for ohms in (1, 2):
        library.write_text(f".param r={ohms}")
        os.utime(library, (ohms, ohms))
        hashes.append(netlist_hash(cell))
        assert next(d.value for d in cell_devices(cell) if d.kind == "r") == ohms
    assert not same_netlists(*hashes)
    assert all(same_netlists(elsewhere, own) for own in hashes)


def mosfet(cell, corner, name):
    return next(d for d in cell_devices(cell, {}, Conditions(corner)) if d.path[0] == name)


def test_gf180_reads_its_slow_section(gf180, declared):
    slow, typical = (mosfet(declared("gf_typical"), c, "m1").card.values for c in ("ss", "tt"))
    # The size lies where four bins meet. ngspice takes the first, whose vth0 these are.
    assert (slow["vth0"], typical["vth0"]) == pytest.approx((0.781, 0.708), abs=1e-3)


def test_sky130_reads_the_slow_twin_of_a_mismatch_section(sky130, declared):
    slow, typical = (mosfet(declared("sky_ttmm"), corner, "xm0") for corner in ("ss", "tt"))
    assert slow == mosfet(declared("sky_pex"), "ss", "xm0")
    assert slow.parameters["delvto"] > typical.parameters["delvto"] + 0.01


@pytest.mark.ngspice
def test_gf180s_capacitor(gf180, declared):
    cell = declared("gf_mim")
    (capacitor,) = (device for device in cell_devices(cell) if device.kind == "c")
    assert (capacitor.value, capacitor.law) == (pytest.approx(54.5e-15, rel=2e-3, abs=0), None)
    assert_passes_spikes(cell, supply=1.5)


@pytest.mark.ngspice
def test_sky130s_resistor_and_an_extracted_netlist(sky130, declared):
    devices = cell_devices(declared("sky_res"))
    assert sum(d.value for d in devices if d.kind == "r") == pytest.approx(368.6e3, rel=2e-3)
    assert_passes_spikes(declared("sky_pex"))


@pytest.mark.ngspice
def test_gf180s_devices_agree_with_ngspice(gf180, both_ways, tmp_path):
    sections = ("typical", "res_typical", "mimcap_typical", "moscap_typical")
    lines = [f'.include "{gf180}/design.ngspice"', ".param sw_stat_global=0 sw_stat_mismatch=0"]
    lines += [f'.lib "{gf180}/sm141064.ngspice" {section}' for section in sections]
    instances = [
        "a a 0 0 nmos_3p3 w=2u l=0.5u nf=2",
        "0 0 a a pmos_3p3 w=1.2u l=1.2u",
        "a 0 0 nplus_u r_length=20u r_width=2u",
        "a 0 0 nwell r_length=20u r_width=2u",
        "a 0 mim_2p0ff c_length=5u c_width=5u",
        "a 0 nmoscap_3p3 c_length=5u c_width=5u",
    ]
    lines += [f".subckt c{k} a\nx1 {instance}\n.ends" for k, instance in enumerate(instances)]
    path, names = tmp_path / "gf.cir", [f"c{k}" for k in range(len(instances))]
    path.write_text("\n".join(["* devices", *lines, ""]))
    theirs = both_ways.direct(path, names, 70)
    assert both_ways.flattened(path, names, 70) == pytest.approx(theirs, rel=1e-3, abs=1e-20)
