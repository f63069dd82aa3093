"""Receivers from the antenna on: the circuit, its model against transistors, and the commands."""

import json
import math
import re
from dataclasses import replace

import numpy as np
import pytest

import spikesmith as ss
from behavioral.engine import RunOptions
from behavioral.front_end import watts_of
from circuits.circuit import Circuit
from circuits.front_end.baseband import Baseband
from circuits.front_end.bench import Bench
from circuits.front_end.calibration import pump_of
from circuits.front_end.carrier import carrier_run
from circuits.front_end.chip import match_lines
from circuits.front_end.sizing import size_front_end
from circuits.ngspice import simulate
from spikesmith.front_end import chips
from spikesmith.front_end.receiver import front_end_model
from wur.front_end.equations import Equations, longest_step
from wur.front_end.link import Link

pytestmark = pytest.mark.ngspice
CARRIER = 433.92e6


@pytest.fixture(scope="module")
def receiver():
    return ss.add_front_end(ss.design_receiver(0, 1e-3), CARRIER)


@pytest.fixture(scope="module")
def model(receiver):
    return front_end_model(receiver)


@pytest.fixture(scope="module")
def door(captures):
    recording = ss.open_capture(captures / "door_a_1_433.92M_250k.cu8")
    return ss.add_front_end(ss.learn_receiver(recording), CARRIER)


@pytest.fixture
def saved(receiver, tmp_path):
    receiver.save(tmp_path / "r.json")
    return tmp_path / "r.json"


def alone(model, **options):
    """The front end on transistors, with one cell for a network."""
    network = ss.Network([ss.Node("a", "delay")], inputs=["rise"], outputs=["a"])
    return Baseband(Circuit(model.design.before(network)), model, RunOptions(**options))


def test_the_match_takes_all_the_available_power_in_ngspice(model):
    design, detector = model.design, model.detector
    chip = [f"r1 rf 0 {1 / detector.input_conductance}", f"c1 rf 0 {detector.input_capacitance}"]
    sweep = f".ac lin 3 {CARRIER - 10e6} {CARRIER + 10e6}"
    waves = simulate("\n".join(["match", *match_lines(design, "0 ac 1"), *chip, sweep, ".end"]))
    assert abs(2 * waves["v(antenna)"][1] - 1) < 0.01
    powers = np.abs(waves["v(rf)"]) ** 2
    assert powers[2] / powers[1] == pytest.approx(model.selectivity(10e6), rel=1e-3)
    assert (design.quality, design.pad) == (80, 0.8e-12)


def test_the_stacked_pairs_give_what_a_whole_pump_does_under_a_carrier(door):
    model, bench = front_end_model(door), Bench(door.front_end, ss.Conditions())
    _, pump = pump_of(bench, model.amplifier.input_capacitance)
    waves = carrier_run(bench, pump, -21.3, 0.5e-6)
    truth = -waves.integral("v(envelope)", 0.5e-6 - 20 / CARRIER) * CARRIER / 20
    # The manual gives the model's excess under a strong carrier, which grows with the pump.
    assert 0 < 20 * math.log10(model.detector.drop(watts_of(-21.3)) / truth) < 1


@pytest.mark.parametrize("level", [-71, -50, -20])
def test_the_equations_spike_when_the_transistors_do(model, level):
    times = np.append(0, np.add.outer([2e-3, 7e-3, 12e-3], [0, 1e-6, 1e-3, 1.001e-3]))
    drops = np.append(0, np.tile([0, 1, 1, 0], 3)) * model.detector.drop(watts_of(level))
    truth = alone(model).advance(0.03, times, drops, np.empty(0)).edges["rise"]
    steps = np.interp((np.arange(600) + 0.5) * 50e-6, times, drops)
    assert len(truth) == 3
    assert Equations(model, 50e-6, None).advance(steps)[0] == pytest.approx(truth, abs=50e-6)


def test_the_equations_have_the_noise_of_the_transistors(model):
    chip = alone(model, device_noise=True, noise_seed=1)
    truth = chip.advance(1.0, np.zeros(1), np.zeros(1), np.arange(0, 1, 2e-4)).outputs
    outputs = Equations(model, longest_step(model)).advance(np.zeros(200_000), trace=True)[2]
    assert outputs.std() == pytest.approx(truth.std(), rel=0.15)


def test_a_carrier_that_comes_on_is_absorbed_and_pulses_are_heard_over_it(model):
    blocker, both = model.detector.drop(watts_of(-60) * np.array([1, 1.1]))
    drops = np.full(40_000, blocker)
    drops[39_000:39_020] = both
    rises, falls, _ = Equations(model, 50e-6, None).advance(drops)
    assert rises == pytest.approx([0, 1.95], abs=1e-3)
    assert len(falls) == 2


def test_how_the_air_is_cut_into_pieces_changes_nothing(model):
    drops = np.tile(np.repeat([0, 1e-3], [100, 20]), 20)
    whole = Equations(model, 50e-6, 3).advance(drops, trace=True)[2]
    equations = Equations(model, 50e-6, 3)
    pieces = [equations.advance(piece, trace=True)[2] for piece in np.split(drops, [1, 111, 999])]
    assert np.array_equal(whole, np.concatenate(pieces))


def test_the_data_sheet_meets_the_targets(cli, saved, tmp_path):
    page = tmp_path / "sheet.html"
    options = "--hours", 0.02, "--packets", 600, "--chips", 0, "--report", page, "--json"
    sheet = cli("wur", "evaluate", saved, *options).json
    assert -79 < sheet["sensitivity_dbm"] < -70
    assert sheet["false_wakes_per_hour"] == 0
    assert 300e-12 < sheet["listening_power_w"] < 1e-9
    rows = [row for row in sheet["levels"] if row["level_dbm"] <= -20]
    assert [row["missed"]["count"] for row in rows] == [0] * 6
    assert [row["missed_beside_blocker"]["count"] for row in rows[:3]] == [0] * 3
    assert re.search("simulated.*Mangal and Kinget", page.read_text(encoding="utf-8"), re.DOTALL)


def test_a_chip_is_tried_on_equations_and_whole_on_fastspice(receiver, model, monkeypatch):
    for name, value in {
        "TEMPERATURES": [27],
        "SUPPLY_SHARES": [1],
        "TRANSISTOR_PACKETS": 1,
    }.items():
        monkeypatch.setattr(chips, name, value)
    link = Link(receiver, model, ss.make_engine("numba"))
    (heard,), (deaf,) = (chips.chip_trials(link, limit, [0]) for limit in (-74, -88))
    assert (heard.works, heard.misses, heard.transistor_misses) == (True, 0, 0)
    assert (deaf.works, deaf.misses, deaf.transistor_misses) == (False, chips.PACKETS, 1)


def test_the_exported_deck_is_the_whole_circuit_at_rest(cli, saved, model, tmp_path):
    assert cli("export", saved, "--duration", "1ms", "--out", tmp_path / "r.cir").status == 0
    deck = (tmp_path / "r.cir").read_text(encoding="utf-8")
    assert re.findall(r"^[vieb]\S*", deck, re.MULTILINE) == ["vdd", "vantenna"]
    assert "rantenna air antenna 50" in deck
    waves = simulate(deck)
    assert np.ptp(waves["v(amplified)"]) < 1e-3
    rest = ss.estimate_energy(ss.make_engine("numba"), ss.Network.load(saved), None, 1.0).power
    power = -0.9 * waves.integral("i(vdd)") / 1e-3
    assert power / (rest + sum(model.power.values())) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("name", "level", "count"),
    [("door_a_2", -60, 2), ("door_b", -60, 0), ("door_a_2", -80, 0)],
)
def test_the_door_contact_wakes_its_receiver(cli, door, captures, tmp_path, name, level, count):
    door.save(tmp_path / "door.json")
    recording = captures / f"{name}_433.92M_250k.cu8"
    result = cli("wur", "detect", tmp_path / "door.json", recording, "--level-dbm", level, "--json")
    assert len(result.json["wakes_s"]) == count


def test_the_level_is_that_of_the_pulses_at_any_scale_and_offset(receiver):
    air = ss.Channel(carrier_offset=1e3).receive(receiver.pulses, 8e3, 0.3, starts=[0.1])
    iq = np.concatenate([values for _, values in air.read(0)]).view(np.complex64)
    moved, engine = type(air).from_samples(40 * iq + 127 - 9j, 8e3), ss.make_engine("numba")
    assert [len(ss.listen(receiver, moved, engine, dbm).wakes) for dbm in (-77, -72)] == [0, 1]


def test_what_cannot_be_reached_is_refused_by_name(cli, saved, tmp_path):
    out = tmp_path / "far.json"
    design = "wur", "design", "--address", 0, "--slot", "1ms", "--out", out
    assert "from 100 MHz to 1 GHz" in cli(*design, "--carrier", "2.4GHz").err
    assert not out.exists()
    with pytest.raises(ss.SpikesmithError, match="from 100 µs"):
        size_front_end(CARRIER, 8e-6, times_falls=True)
    air = tmp_path / "air_8k.cu8"
    assert cli(*design).status == cli("wur", "transmit", out, "--out", air).status == 0
    assert "no front end" in cli("wur", "detect", out, air, "--level-dbm", -60).err
    assert "to 0 dBm" in cli("wur", "detect", saved, air, "--level-dbm", 10).err
    assert "need a front end" in cli("wur", "evaluate", out, "--report", tmp_path / "a.html").err


def test_a_file_keeps_its_front_end_and_a_damaged_one_is_named(receiver, saved):
    assert ss.Receiver.load(saved).front_end == receiver.front_end
    assert ss.design_receiver(0, 1e-3).front_end is None
    data = json.loads(saved.read_text(encoding="utf-8"))
    data["metadata"]["front_end"]["detector"]["pairs"] = 1000
    saved.write_text(json.dumps(data), encoding="utf-8")
    with pytest.raises(ss.SpikesmithError, match="pairs must be a whole number from 2 to 64"):
        ss.Receiver.load(saved)
    with pytest.raises(ss.SpikesmithError, match="inductance"):
        replace(receiver.front_end, inductance=0.0)
