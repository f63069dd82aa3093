"""Decks, and the engine that runs them."""

import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from behavioral.batch import Batch
from behavioral.calibration import default_calibration
from behavioral.cells.cell import Cell
from behavioral.conditions import SPIKE_WIDTH, Conditions
from behavioral.errors import InputError, UnsupportedError
from behavioral.ist import design_window
from behavioral.network import Axon, Network, Node
from behavioral.recording import Recording
from behavioral.stimulus import Current, Noise, Stimulus
from circuits.circuit import Circuit
from circuits.deck import export_deck
from circuits.errors import NetlistError
from circuits.ngspice import Waveforms, simulate
from circuits.ngspice_engine import NgspiceEngine
from circuits.sources import StimulusWaveforms, spike_corners

PAIR = Stimulus({"in": [0.0, 0.4e-3]})
NEURON = Network([Node("n", "neuron", values={"capacitance": 2e-12})], inputs=(), outputs=["n"])


@pytest.fixture(scope="module")
def window():
    return design_window(0.3e-3, 0.5e-3)


def threshold_shifts(deck):
    return {name: float(volts) for name, volts in re.findall(r"(?m)^(m\S+) .*delvto=(\S+)", deck)}


def read_raw(path):
    header, _, body = path.read_bytes().partition(b"Binary:\n")
    names = re.findall(r"(?m)^\t\d+\t(\S+)", header.decode())
    return Waveforms(dict(zip(names, np.frombuffer(body).reshape(-1, len(names)).T, strict=True)))


def test_a_deck_holds_only_real_devices_and_one_supply(window):
    lines = export_deck(window, PAIR, 1e-3).splitlines()
    assert {line[0] for line in lines if line} == set("*.+mcv")
    sources = [line.split()[:3] for line in lines if line.startswith(("v", "i"))]
    assert sources == [["vdd", "vdd", "0"], ["v.in", "in.start", "0"]]
    assert {".save v(out)", ".save v(vdd)", ".save i(vdd)"} <= set(lines)
    assert not any(line.startswith((".control", ".inc", ".lib")) for line in lines)


def test_conditions_and_mismatch_resize_nothing(window):
    def sizes(deck):
        return re.findall(r"\b[wlm]=\S+", deck)

    def farads(deck):
        return [float(value) for value in re.findall(r"(?m)^c\S+ \S+ \S+ (\S+)", deck)]

    other = export_deck(window, PAIR, 1e-3, None, Conditions("ss", 70, 0.855), mismatch_seed=4)
    assert sizes(other) == sizes(export_deck(window, PAIR, 1e-3))
    assert farads(other) == pytest.approx(farads(export_deck(window, PAIR, 1e-3)), rel=0.02, abs=0)
    assert ".temp 70" in other


def test_a_deck_takes_its_calibrations_conditions_as_the_engine_does(window):
    hot = replace(default_calibration(), conditions=Conditions("ss", 70))
    assert export_deck(window, PAIR, 1e-3, hot) == export_deck(
        window, PAIR, 1e-3, None, NgspiceEngine(hot).conditions
    )
    assert ".temp 27" in export_deck(window, PAIR, 1e-3, hot, Conditions())


def test_mismatch_is_keyed_on_seed_instance_and_device(window):
    larger = replace(window, nodes=[Node("added", "buffer"), *window.nodes])
    first, grown, second = (
        threshold_shifts(export_deck(network, None, 1e-3, mismatch_seed=seed))
        for network, seed in ((window, 1), (larger, 1), (window, 2))
    )
    assert len(set(first.values())) == Circuit(window).transistor_count
    assert first.items() < grown.items()
    assert not first.items() & second.items()


def test_pulses_are_centred_on_their_spikes_and_merge_when_they_overlap():
    times, volts = spike_corners(np.array([1e-4, 2e-4, 2e-4, 2.03e-4]), 1.0)
    wave = Waveforms({"time": np.array(times), "v": np.array(volts)})
    assert wave.crossings("v", 0.5) == pytest.approx([1e-4, 2e-4])
    falls = wave.crossings("v", 0.5, rising=False)
    assert falls - SPIKE_WIDTH == pytest.approx([1e-4, 2.03e-4])


@pytest.mark.parametrize("kind", ["additive", "multiplicative", "ou"])
def test_noise_is_the_same_however_the_run_is_divided(kind):
    noise = Noise("n", 0.5, kind, theta=300, interval=1e-3, start=1e-3)
    middles = np.arange(10) * 1e-3 + 0.7e-3

    def sampled(ends):
        waveforms = StimulusWaveforms(1.0, None, noise_seed=3)
        waveforms.add(Stimulus(currents=[Current.constant("n", 2.0)], noise=[noise]))
        parts = [waveforms.currents(a, b)["n"] for a, b in zip([0, *ends], ends, strict=False)]
        return np.concatenate(
            [np.interp(middles[(middles >= p[0][0]) & (middles < end)], *p)
             for p, end in zip(parts, ends, strict=True)]
        )  # fmt: skip

    whole = sampled([10e-3])
    assert whole[0] == 2.0
    assert len(set(whole)) == 10
    assert sampled([0.5e-3, 3e-3, 4.2e-3, 10e-3]) == pytest.approx(whole)


def test_what_has_no_transistors_is_refused_by_name(window):
    with pytest.raises(UnsupportedError, match="node 'a': the model 'lif'"):
        NgspiceEngine().run(Network([Node("a", model="lif")]), None, 1e-3)
    with pytest.raises(UnsupportedError, match="no device noise"):
        NgspiceEngine().run(window, None, 1e-3, device_noise=True)
    with pytest.raises(InputError, match="node 'early' has x, high"):
        NgspiceEngine().run(window, None, 1e-3, record=["early.nothing"])


@pytest.mark.parametrize(
    ("ports", "cause"),
    [
        ({"a": "spike_in", "y": "spike_out", "vdd": "supply", "b": "bias_p"}, "has no port 'b'"),
        ({"a": "spike_in", "y": "spike_out"}, "node 'vdd', which needs a role"),
    ],
)
def test_a_declaration_must_match_its_subcircuit(tmp_path, ports, cause):
    (tmp_path / "own.cir").write_text(".subckt own a y vdd\nx1 y a vdd vdd p_logic\n.ends\n")
    cell = Cell("own", tmp_path / "own.cir", "buffer", ports)
    with pytest.raises(NetlistError, match=cause):
        Circuit(Network([Node("n", "own")]), {"own": cell})


@pytest.mark.ngspice
def test_the_engine_runs_the_exported_deck_within_a_tight_run(window):
    recording = NgspiceEngine().run(window, PAIR, 1.1e-3, mismatch_seed=1, record=["late.high"])
    deck = export_deck(window, PAIR, 1.1e-3, mismatch_seed=1, as_drawn=False)
    tight = ".options reltol=2e-5 chgtol=1e-17 vntol=1e-7 bypass=0"
    waves = simulate(re.sub(r"\.options .*", tight, deck))
    assert recording.output_spikes == pytest.approx([0.4e-3], abs=1e-6)
    expiry = waves.crossings("v(late.idle)", 0.45)
    assert recording.spikes["late"] - 0.4e-3 == pytest.approx(expiry - 0.4e-3, rel=3e-3)
    assert recording.energy / (-0.9 * waves.integral("i(vdd)")) == pytest.approx(1, rel=5e-3)
    assert recording.traces["late.high"].mean() == pytest.approx(expiry[0] / 1.1e-3, abs=5e-3)


@pytest.mark.ngspice
@pytest.mark.skipif(not shutil.which("ngspice"), reason="needs the ngspice program")
def test_the_ngspice_program_runs_an_exported_deck(window, tmp_path):
    (tmp_path / "deck.cir").write_text(export_deck(window, PAIR, 1e-3))
    (tmp_path / ".spiceinit").write_text("set num_threads=1\n")
    command = ["ngspice", "-b", "-r", "out.raw", "deck.cir"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    waves = read_raw(tmp_path / "out.raw")
    assert waves.crossings("v(out)", 0.45) == pytest.approx([0.4e-3], abs=1e-6)
    assert waves.time[-1] == pytest.approx(1e-3)


@pytest.mark.ngspice
def test_a_pause_in_the_middle_of_a_spike_changes_nothing(window):
    whole = NgspiceEngine().run(window, PAIR, 1e-3)
    with NgspiceEngine().start(window) as run:
        parts = [run.advance(0.402e-3, PAIR), run.advance(0.402e-3), run.advance(1e-3)]
    joined = Recording.join(parts)
    for name, times in whole.spikes.items():
        assert joined.spikes[name] == pytest.approx(times, abs=1e-6)
    assert joined.energy / whole.energy == pytest.approx(1, rel=5e-3)


@pytest.mark.ngspice
def test_currents_and_noise_charge_the_membrane_from_the_supply():
    noise = Noise("n", 50e-12, interval=1e-3, normals=[[1.0, -1.0, 3.0]])
    driven = Stimulus(currents=[Current.constant("n", 100e-12, 0.0, 2e-3)], noise=[noise])
    rest, run = (NgspiceEngine().run(NEURON, each, 4e-3) for each in (None, driven))
    charge = 100e-12 * 2e-3 + 50e-12 * 3e-3
    assert abs(rest.final["n.v"]) < 5e-3
    assert run.final["n.v"] == pytest.approx(charge / 2e-12, rel=0.1)
    assert (run.energy - rest.energy) / (0.9 * charge) == pytest.approx(1, rel=0.1)


@pytest.mark.ngspice
def test_loops_start_at_rest_whatever_their_nodes_are_called():
    names = ["t", "temper", "gnd", "time", "vdd", "all", "const", "out"]
    axons = [Axon(a, b, "start") for a, b in zip(names, [*names[1:], "t"], strict=True)]
    ring = Network([Node(name, "buffer") for name in names], axons, outputs=["t"])
    final = NgspiceEngine().run(ring, None, 1e-4).final
    assert [final[f"{name}.out"] for name in names] == pytest.approx([0] * len(names), abs=1e-3)


@pytest.mark.ngspice
@pytest.mark.parametrize("corner", list(Conditions().process.corners))
@pytest.mark.parametrize("guesses", [True, False])
def test_a_cold_circuit_starts_settled(window, corner, guesses):
    deck = export_deck(window, None, 1e-3, None, Conditions(corner, 0, 0.855))
    waves = simulate(deck if guesses else re.sub(r"\.nodeset.*", "", deck))
    first, last = waves["i(vdd)"][[0, -1]]
    assert [first / last, waves.integral("i(vdd)") / 1e-3 / last] == pytest.approx([1, 1], rel=0.01)


@pytest.mark.ngspice
def test_a_batch_runs_each_member_and_reports_those_that_fail(window):
    batch = Batch(values={"early.capacitance": [30e-15, 60e-15]})
    runs = NgspiceEngine().run_batch(window, Stimulus({"in": [0]}), 3e-3, batch)
    assert 1.5 < runs[1].spikes["early"][0] / runs[0].spikes["early"][0] < 2
    hurried = NgspiceEngine(time_limit=1e-9).run_batch(window, PAIR, 1e-3, Batch(size=1))
    assert "time limit" in hurried.failures[0]
