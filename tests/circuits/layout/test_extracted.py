"""The extracted circuit against its schematic."""

import re
from dataclasses import replace

import pytest

import spikesmith as ss
from circuits.calibrate.agreement.ladder import ground_truth
from circuits.circuit import Circuit
from circuits.front_end.chip import whole_chip
from circuits.layout.extracted import ExtractedCircuit
from circuits.layout.wiring import estimate

pytestmark = pytest.mark.ngspice
START, DURATION = 1e-4, 6e-3
TIMERS = "brief", "slow", "window"


def times(engine, network, **options):
    run = engine.run(network, ss.Stimulus({"in": [START]}), DURATION, keep="all", **options)
    return {name: run.spikes[name][0] - START for name in (*TIMERS, "sum")}, run.energy


def both(checked, network, conditions=None, **options):
    engines = (ss.make_engine("fastspice", None, conditions, layout=f) for f in (None, checked[0]))
    return [times(engine, network, **options) for engine in engines]


def test_timers_keep_their_time(checked, radio):
    (meant, least), (drawn, energy) = both(checked, radio)
    assert drawn == pytest.approx(meant, rel=0.03)
    assert least < energy < 1.25 * least


def test_a_seed_a_trim_and_a_corner_are_the_same_chip_as_in_the_schematic(checked, radio):
    conditions = ss.Conditions(capacitors="low", trim=1.2)
    (meant, _), (drawn, _) = both(checked, radio, conditions, mismatch_seed=3)
    nominal, _ = times(ss.make_engine("fastspice"), radio)
    assert drawn["slow"] == pytest.approx(meant["slow"], rel=0.005)
    assert drawn["slow"] < 0.9 * nominal["slow"]


def test_fastspice_with_few_couplings_follows_ngspice_with_all(checked, radio):
    whole = ExtractedCircuit(Circuit(radio), checked[0], weak=0.0)
    thinned = ss.make_engine("fastspice", layout=checked[0])
    assert len(whole.flat.devices) > len(thinned.circuit(radio).flat.devices) + 300
    truth, _ = times(ss.make_engine("ngspice").pinned(whole), radio)
    assert times(thinned, radio)[0] == pytest.approx(truth, rel=0.01)


def test_the_estimate_of_the_wiring_is_near_magics(checked, radio, radio_layout, technology):
    totals = ss.make_engine("fastspice", layout=checked[0]).circuit(radio).extraction.totals
    estimated = estimate(radio_layout.chip.features, technology)
    for net in ("brief.xramp.y", "slow.xramp.x", "push.xramp.x", "brief.done", "sum.mem"):
        assert estimated[net] == pytest.approx(totals[net], rel=0.15, abs=0)


def test_the_front_end_gets_its_wiring_and_a_short_wire_to_the_slicer(checked, radio, radio_layout):
    circuit = ss.make_engine("fastspice", layout=checked[0]).circuit(radio)
    chip = circuit.with_wiring(whole_chip(circuit))
    wiring = sum(d.value for d in chip.devices if d.kind == "c" and "amplified" in d.nodes)
    assert wiring == pytest.approx(circuit.extraction.totals["amplified"], rel=1e-6, abs=0)
    assert 3e-15 < wiring < 12e-15
    # The slicer's first stage swings as it trips, and would pull its own input back.
    coupled = circuit.extraction.wiring.items()
    pairs = [farads for pair, farads in coupled if {*pair} == {"amplified", "_slicer.under"}]
    assert "_slicer.under" in circuit.extraction.totals
    assert sum(pairs) < 0.1e-15
    assert "rf" in radio_layout.pins
    assert "in" not in radio_layout.pins


def test_the_bias_keeps_all_its_capacitance_though_it_is_spread(checked, radio, radio_layout):
    scales = ss.make_engine("fastspice", layout=checked[0]).circuit(radio).extraction.scales
    assert radio_layout.chip.pieces
    assert [scales["bp", "vdd"], scales["bn", "0"]] == pytest.approx([1, 1], abs=0.002)


def test_the_extracted_junctions_are_the_schematics(checked):
    """The engines take each MOSFET from the schematic, which is right only if this holds."""
    pattern = r"fet\S* ad=(\S+) pd=(\S+) as=(\S+) ps=(\S+) w=(\S+)"
    found = {*re.findall(pattern, (checked[0] / "chip.extracted.spice").read_text())}
    assert len(found) > 5
    for *junctions, width in (map(float, each) for each in found):
        assert junctions == pytest.approx([0.29 * width, 2 * (width + 0.29)] * 2)


def test_commands_take_a_layout(cli, checked, radio, tmp_path):
    radio.save(network := tmp_path / "chip.json")
    (tmp_path / "in.csv").write_text(f"time_s\n{START}\n")
    job = network, "--spikes", tmp_path / "in.csv", "--duration", DURATION, "--json"
    layout = "--layout", checked[0]
    schematic = cli("run", *job, "--engine", "fastspice").json["energy_j"]
    extracted = cli("run", *job, *layout).json["energy_j"]
    assert extracted > 1.01 * schematic
    compared = cli("compare", *job, *layout).json
    assert compared["spikes_matched"] == 1
    assert compared["energy_error"] == pytest.approx(schematic / extracted - 1, abs=0.002)
    assert "fastspice or ngspice" in cli("run", *job, *layout, "--engine", "numba").err


def test_variation_and_its_replays_run_the_layout(cli, tools, logic, drawn, tmp_path):
    ss.check_layout(drawn)
    logic.save(network := tmp_path / "logic.json")
    (tmp_path / "in.csv").write_text("time_s,input\n1e-5,b\n")
    job = "variation", network, "--spikes", tmp_path / "in.csv", "--duration", "50us", "--json"
    job += "--only", "mismatch", "--samples", 2, "--replays", 0, "--workers", 1, "--layout", drawn
    assert cli(*job).json["mismatch"]["failing"] == []
    # With a nanofarad on the output's wire no spike gets out, which only the layout can know.
    extracted = drawn / "logic.extracted.spice"
    extracted.write_text(extracted.read_text().replace(".ends", "C999 second vss 1n\n.ends"))
    assert "no expected output spike" in cli(*job).err
    assert ground_truth(ss.make_engine("fastspice", layout=drawn)).layout == drawn


def test_the_layout_of_another_network_is_refused(checked, radio):
    nodes = [
        replace(n, values={**n.values, "capacitance": 1.3e-12}) if n.name == "slow" else n
        for n in radio.nodes
    ]
    with pytest.raises(ss.SpikesmithError, match="drawn from another network"):
        ss.make_engine("fastspice", layout=checked[0]).circuit(replace(radio, nodes=nodes))


def test_masks_that_were_never_checked_are_extracted_on_demand(tools, logic, drawn, monkeypatch):
    engine = ss.make_engine("fastspice", layout=drawn)
    assert engine.circuit(logic).extraction.totals["a.out"] > 1e-15
    monkeypatch.delenv("PDK_ROOT")
    with pytest.raises(ss.SpikesmithError, match="has not been extracted"):
        engine.circuit(logic)
