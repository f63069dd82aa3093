"""Networks on fastspice against the same transistors in ngspice."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from behavioral.batch import Batch
from behavioral.calibration import default_calibration
from behavioral.cells.cell import Cell
from behavioral.conditions import Conditions
from behavioral.engine import RunOptions
from behavioral.errors import RunawayError
from behavioral.network import Axon, Network, Node
from behavioral.spikes_file import read_spikes
from behavioral.stimulus import Current, Stimulus
from circuits.calibrate.random_networks import random_case
from circuits.deck import export_deck
from circuits.fastspice import FastspiceEngine
from circuits.fastspice.engine import FastspiceRun
from circuits.ngspice import simulate
from circuits.ngspice_engine import NgspiceEngine
from wur.design import design_receiver

pytestmark = pytest.mark.ngspice

CELLS = Path(__file__).parents[3] / "examples" / "own_cells"
START = Stimulus({"in": [10e-6]})


def delays(*seconds, chained=False):
    sized = default_calibration().timing_knobs
    nodes = [Node(f"d{k}", "delay", values=sized("delay", t)) for k, t in enumerate(seconds)]
    axons = [
        Axon(f"d{k - 1}" if chained and k else "in", node.name, "start")
        for k, node in enumerate(nodes)
    ]
    return Network(nodes, axons, outputs=[nodes[-1].name])


def tight_ngspice(network, stimulus, duration, **setting):
    """With errors far below those that are looked for."""
    deck = export_deck(network, stimulus, duration, as_drawn=False, **setting)
    deck = re.sub(
        r"\.options gmin.*", ".options reltol=1e-6 chgtol=1e-17 vntol=1e-7 bypass=0", deck
    )
    return simulate(re.sub(r"\.tran .*", f".tran 1u {duration} 0 {duration / 2000}", deck))


def times(recording):
    return np.concatenate(list(recording.spikes.values()))


def test_it_converges_on_ngspice_as_its_tolerance_tightens():
    network = delays(1e-3)
    waves = tight_ngspice(network, START, 1.1e-3)
    truth = np.array([waves.crossings("v(out)", 0.45)[0], -0.9 * waves.integral("i(vdd)")])
    errors = []
    for tolerance in (4, 0.25, 0.01):
        run = FastspiceEngine(tolerance=tolerance).run(network, START, 1.1e-3)
        errors.append(np.abs([run.output_spikes[0], run.energy] / truth - 1).max())
    assert errors[0] > 1.5 * errors[1] > 1.5**2 * errors[2]
    assert errors[2] < 3e-4


@pytest.mark.parametrize("seed", [None, 5])
def test_timers_and_energy_of_a_chip_at_another_supply_and_trim(seed):
    network, conditions = delays(100e-6, 1e-3, 8e-3), Conditions(supply=0.96, trim=1.2)
    ours, theirs = (
        engine(conditions=conditions).run(network, START, 10e-3, mismatch_seed=seed)
        for engine in (FastspiceEngine, NgspiceEngine)
    )
    assert len(times(theirs)) == 3
    assert times(ours) - 10e-6 == pytest.approx(times(theirs) - 10e-6, rel=3e-3)
    assert ours.energy == pytest.approx(theirs.energy, rel=0.01)


def test_at_rest_it_draws_ngspices_power_from_ngspices_operating_point():
    network = random_case(2001).network
    ours, theirs = (e().run(network, None, 0.05) for e in (FastspiceEngine, NgspiceEngine))
    assert ours.energy == pytest.approx(theirs.energy, rel=2e-3)
    assert ours.final == pytest.approx(theirs.final, abs=1e-3)


@pytest.mark.parametrize("seed", [2000, 2001, 2002])
def test_a_random_network_fires_ngspices_spikes(seed):
    case = random_case(seed)
    duration = min(case.duration, 8 * case.typical_timer)
    ours, theirs = (
        e().run(case.network, case.stimulus, duration) for e in (FastspiceEngine, NgspiceEngine)
    )
    assert ours.counts == theirs.counts
    assert times(ours) == pytest.approx(times(theirs), abs=0.05 * case.typical_timer)
    assert ours.energy == pytest.approx(theirs.energy, rel=0.01)


@pytest.mark.parametrize(("name", "duration"), [("dpi", 7.5e-3), ("adapting", 5e-3)])
def test_a_users_cell_needs_no_calibration(name, duration):
    network, cell = Network.load(CELLS / f"{name}_network.json"), Cell.load(CELLS / f"{name}.toml")
    stimulus = read_spikes(CELLS / "burst.csv") if network.axons else None
    ours = FastspiceEngine(cells=[cell]).run(network, stimulus, duration, record=["n.mem"])
    theirs = tight_ngspice(network, stimulus, duration, cells=[cell])
    assert len(ours.output_spikes) >= 2
    assert ours.output_spikes == pytest.approx(theirs.crossings("v(out)", 0.45), rel=3e-3)
    membrane = np.interp(ours.times, theirs.time, theirs["v(n.mem)"])
    assert np.median(abs(ours.traces["n.mem"] - membrane)) < 1e-3
    assert ours.energy == pytest.approx(-0.9 * theirs.integral("i(vdd)"), rel=0.01)


def test_cells_disturb_each_other_through_a_bias_with_small_capacitors(tmp_path):
    process = Conditions().process
    shipped = process.bias.cell
    netlist = shipped.with_suffix(".cir").read_text()
    (tmp_path / "bias.cir").write_text(re.sub(r"c=[\d.]+e-12", "c=100e-15", netlist))
    (tmp_path / "arrays.cir").write_text(shipped.with_name("arrays.cir").read_text())
    (tmp_path / "bias.toml").write_text(shipped.read_text())
    light = replace(process, bias=replace(process.bias, cell=tmp_path / "bias.toml"))
    network = delays(1e-3, 1e-3, 1e-3, 1e-3)
    # At the least current, a timer has no capacitor that cancels its kick.
    weak = [replace(n, values={"capacitance": 10e-15, "current": 0.33}) for n in network.nodes[1:]]
    network = replace(network, nodes=[network.nodes[0], *weak])
    axons = [network.axons[0], *(replace(axon, source="other") for axon in network.axons[1:])]
    network = replace(network, axons=axons, inputs=["in", "other"])
    quiet, disturbed = (
        [
            engine(conditions=Conditions(process=light))
            .run(network, stimulus, 1.4e-3)
            .spikes["d0"][0]
            for engine in (FastspiceEngine, NgspiceEngine)
        ]
        for stimulus in (START, START + Stimulus({"other": [200e-6, 600e-6]}))
    )
    assert abs(disturbed[1] / quiet[1] - 1) > 0.02
    assert disturbed[0] == pytest.approx(disturbed[1], rel=3e-3)
    assert disturbed[0] - quiet[0] == pytest.approx(disturbed[1] - quiet[1], rel=0.05)


def evaluations(network, duration):
    run = FastspiceRun(FastspiceEngine(), network, RunOptions(), ())
    assert len(run.advance(duration, START).output_spikes) == 1
    return run.solver.memory.solver["evaluations"][0]


def test_work_follows_events_and_neither_size_nor_idle_time():
    short, long = (evaluations(delays(*[200e-6] * n, chained=True), 0.02) for n in (8, 80))
    assert long < 11 * short
    assert evaluations(delays(*[200e-6] * 8, chained=True), 900.0) < 1.2 * short


def test_a_batch_on_a_cluster_equals_one_on_threads():
    distributed = pytest.importorskip("distributed")
    network, batch = delays(200e-6), Batch(mismatch_seeds=range(3))
    local = FastspiceEngine().run_batch(network, START, 400e-6, batch)
    cluster = distributed.LocalCluster(
        1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client:
        engine = FastspiceEngine(executor=client.get_executor(pure=False))
        remote = engine.run_batch(network, START, 400e-6, batch)
    assert len(set(local.spike_times)) == 3
    assert remote.spike_times.tolist() == local.spike_times.tolist()


def test_a_runaway_is_stopped_long_before_its_end():
    network = Network([Node("n", "neuron")], outputs=["n"])
    stimulus = Stimulus(currents=[Current.constant("n", 1e-9)])
    with pytest.raises(RunawayError, match=r"by 0\.0"):
        FastspiceEngine().run(network, stimulus, 1000.0, max_spikes=20)


def test_a_cold_receiver_has_an_operating_point_in_ngspice_too():
    network, conditions = design_receiver(0, 1e-3).network, Conditions("ss", 0, 0.99)
    engine = NgspiceEngine(conditions=conditions, time_limit=30)
    assert 50e-12 < engine.run(network, None, 1e-4, mismatch_seed=1).energy / 1e-4 < 300e-12


def test_the_supply_is_metered_while_a_membrane_only_drifts():
    """As the membrane leaks away, its inverter's current falls exponentially."""
    network = Network([Node("n", "neuron", values={"capacitance": 20e-15})], inputs=())
    stimulus = Stimulus(currents=[Current("n", [0, 1e-3], [7e-12, 0])])
    ours, theirs = (
        engine.run(network, stimulus, 2.0).energy - engine.run(network, None, 2.0).energy
        for engine in (FastspiceEngine(), NgspiceEngine(max_step=5e-3))
    )
    assert ours == pytest.approx(theirs, rel=0.02, abs=0)
