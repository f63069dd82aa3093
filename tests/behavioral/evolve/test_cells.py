import json

import numpy as np
import pytest

from behavioral.batch import Batch
from behavioral.calibration import default_calibration
from behavioral.errors import InputError
from behavioral.evolve.assessment import assess
from behavioral.evolve.bits import bit_stimulus
from behavioral.evolve.cell_physics import synapse_size
from behavioral.evolve.cells import Cells
from behavioral.evolve.genome import Genome, Layout
from behavioral.evolve.result import Evolved, run_network
from behavioral.evolve.simulation import simulate
from behavioral.evolve.task_file import StreamTask
from behavioral.evolve.tasks import RuleTask
from behavioral.evolve.training import train
from behavioral.numba_engine import NumbaEngine


@pytest.fixture(scope="module")
def xor():
    return train("xor", substrate=Cells(), trimming=3000, evaluations=60_000)


@pytest.mark.parametrize("interval", [1e-3, 15e-3])
def test_the_screening_kernel_follows_the_calibrated_cells(interval):
    cells, layout, rng = Cells(interval), Layout(hidden=2), np.random.default_rng(0)
    pairs = [(0, 6), (1, 6), (2, 7), (6, 7), (6, 3), (0, 3), (7, 4), (1, 4), (2, 5), (3, 5), (5, 5)]
    agreement, fired = [], 0
    for _ in range(10):
        axons = tuple((*pair, rng.uniform(-0.4, 1), rng.random()) for pair in pairs)
        genome, trial = Genome(layout, axons), RuleTask("identity").draw(rng, 200)
        ours = simulate(cells.physics(None), genome.array, layout.neurons, trial, cut_off=False)
        theirs = run_network(cells.network(genome), genome, interval, trial.inputs)
        agreement.append(np.mean(ours.counts == theirs.counts))
        fired += theirs.counts.sum()
    assert fired > 1000
    assert np.mean(agreement) > 0.98


@pytest.mark.parametrize("interval", [0.5e-3, 1e-3, 15e-3])
def test_the_synapses_that_are_built_are_those_that_the_kernel_ran(interval):
    cells, calibration, rng = Cells(interval), default_calibration(), np.random.default_rng(0)
    physics = cells.physics(None)
    for weight, length in [(1, 0), (-1, 1), (0, 0), *rng.uniform((-1, 0), 1, (20, 2)).tolist()]:
        network = cells.network(Genome(Layout(1, 1, 0), ((0, 1, weight, length),)))
        for node in network.nodes:
            assert calibration.declarations[node.cell].knob_values(node.values) == node.values
        _, leak, synapse = (calibration.parameters(n.cell, **n.values) for n in network.nodes)
        duration, units = synapse_size(physics, weight, length)
        unit = (physics.excitatory if weight > 0 else physics.inhibitory).unit
        assert synapse["duration"] / interval == pytest.approx(duration, rel=0.02)
        assert synapse["i_syn"] / leak["i_syn"] == pytest.approx(units * unit, rel=0.02)


def test_the_fitness_sees_the_calibrated_mismatch():
    """A weight that just fails to fire the nominal neuron fires it on some chips."""
    cells, layout, chips = Cells(mismatch=1.0), Layout(hidden=0), 2000
    genome = Genome(layout, ((0, 3, 0.75, 0.5),))
    bits = np.zeros((8, 3), np.int8)
    bits[0, 0] = 1
    trial = RuleTask("identity").trial(np.tile(bits, (chips, 1)))
    physics = cells.physics(np.random.default_rng(0))
    ours = simulate(physics, genome.array, layout.neurons, trial).counts.sum() / chips
    network, batch = cells.network(genome), Batch(mismatch_seeds=np.arange(chips))
    theirs = NumbaEngine().run_batch(network, *bit_stimulus(network, bits, cells.interval), batch)
    assert 0.03 < ours < 0.4
    assert ours == pytest.approx(theirs.count("out0").mean(), abs=0.06)


def test_xor_on_cells_has_no_ideal_delay_and_survives_mismatch(xor):
    assert all(node.cell for node in xor.network.nodes)
    assert not any(axon.delay for axon in xor.network.axons)
    assert xor.record.solved_after
    assert xor.record.held_out.value >= 0.999
    found = assess(xor, NumbaEngine(), intervals=300, chips=60)
    assert found.working_chips.value >= 0.98
    assert found.plot().axes


def test_a_network_of_release_0_2_still_works(data_folder):
    stored = Evolved.load(data_folder / "formats" / "evolved_cells_v1.json")
    assert assess(stored, NumbaEngine(), intervals=300).accuracy.value == 1


def test_a_checkpoint_from_other_cells_keeps_its_networks_and_not_its_scores(data_folder, tmp_path):
    saved = json.loads((data_folder / "formats" / "evolve_cells_checkpoint_v1.json").read_text())
    state = tmp_path / "state.json"
    state.write_text(json.dumps(saved))
    with pytest.raises(InputError, match="this checkpoint has substrate"):
        train("xor", substrate=Cells(mismatch=1.0), checkpoint=state)
    kept = train("xor", substrate=Cells(), checkpoint=state, evaluations=1).record
    assert kept.evaluations == 37_828
    assert kept.held_out.value == 1

    for island in saved["search"]["islands"]:
        del island["champion"]["genome"]["axons"][1:]
    state.write_text(json.dumps(saved))
    broken = train("xor", substrate=Cells(), checkpoint=state, evaluations=1).record
    assert broken.solved_after is None


def test_yield_is_judged_against_the_nominal_chip(xor):
    """On a task that it gets only partly right, a network's chips still behave like it."""
    trial = RuleTask("xor").draw(np.random.default_rng(1), 800)
    targets = trial.targets.copy()
    targets[::10, 0] ^= 1
    task = StreamTask("flawed", trial.inputs, targets)
    for seed in (None, 3):
        found = assess(xor, NumbaEngine(), task=task, chips=20, mismatch_seed=seed)
        assert found.working_accuracy == pytest.approx(0.89, abs=0.006)
        assert found.working_chips.count >= 16


@pytest.mark.ngspice
def test_xor_holds_on_transistors(xor):
    from circuits.ngspice_engine import NgspiceEngine

    transistors = assess(xor, NgspiceEngine(), intervals=12)
    assert transistors.accuracy.value == 1
    equations = assess(xor, NumbaEngine(), intervals=12)
    assert equations.energy_per_bit == pytest.approx(transistors.energy_per_bit, rel=0.05, abs=0)


@pytest.mark.ngspice
def test_a_mixed_run_is_scored_and_reports_no_energy(xor):
    from circuits.cosim import CosimEngine

    mixed = assess(xor, CosimEngine(transistors=["out0"]), intervals=4)
    assert (mixed.accuracy.value, mixed.energy_per_bit) == (1, None)
