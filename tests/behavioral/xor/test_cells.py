from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from behavioral.calibration import default_calibration, remembered_path
from behavioral.conditions import Conditions
from behavioral.energy import estimate_energy
from behavioral.numba_engine import NumbaEngine
from behavioral.stimulus import Stimulus
from behavioral.xor.cell_study import noise_benefit
from behavioral.xor.cells import design_on_cells
from behavioral.xor.task import random_inputs, wanted
from spikesmith.engines import make_engine


@pytest.fixture(scope="module")
def classifier():
    return design_on_cells()


def test_it_is_five_neurons_and_six_saturating_synapses(classifier):
    cells = Counter(node.cell for node in classifier.trial.network.nodes)
    assert cells == {"neuron": 5, "leak": 5, "excitatory": 4, "inhibitory": 2}


@pytest.mark.parametrize(("b", "duration"), [(0.5, 1e-3), (0.3, 20e-3)])
def test_it_passes_98_percent_with_knobs_that_can_be_built(b, duration):
    designed = design_on_cells(b, duration)
    assert designed.score(4000).interval[0] > 0.98
    for node in designed.trial.network.nodes:
        assert default_calibration().declarations[node.cell].knob_values(node.values) == node.values


def test_mismatched_chips_keep_their_boundary(classifier):
    chips, inputs = 60, random_inputs(500, 7)
    pairs, seeds = np.tile(inputs, (chips, 1)), np.repeat(np.arange(chips), len(inputs))
    high = classifier.trial.counts(classifier.trial.batch(pairs, mismatch_seeds=seeds)) > 0
    accuracies = (high == wanted(pairs, classifier.b)).reshape(chips, -1).mean(axis=1)
    assert accuracies.std() > 0.002
    assert np.count_nonzero(accuracies < 0.95) <= 1


def test_it_is_sized_for_the_corner_that_was_calibrated_earlier(classifier, tmp_path, monkeypatch):
    shipped, slow = default_calibration(), Conditions("ss")
    leak = shipped.cells["leak"]
    weaker = {**leak.parameters, "i_syn": [0.7 * amps for amps in leak.parameters["i_syn"]]}
    cells = {**shipped.cells, "leak": replace(leak, parameters=weaker)}
    monkeypatch.setenv("SPIKESMITH_CACHE", str(tmp_path))
    replace(shipped, conditions=slow, cells=cells).save(remembered_path(slow))
    sized = design_on_cells(engine=NumbaEngine(conditions=slow))
    assert sized.trial.input_gain / classifier.trial.input_gain == pytest.approx(0.7, rel=0.05)


def test_noise_helps_only_a_wrong_boundary(classifier):
    wrong, right = (noise_benefit(classifier, NumbaEngine(), 1000, b) for b in (0.3, classifier.b))
    assert wrong.noisy.interval[0] > wrong.quiet.interval[1]
    assert wrong.p_value < 0.001
    assert right.noisy.interval[1] < right.quiet.interval[0]


@pytest.mark.ngspice
def test_transistors_give_the_truth_table_and_the_energy(classifier):
    trial = classifier.trial
    batch = trial.batch([(0.4, 0.4), (0.5, 0.2), (0.3, 0.5), (0.5, 0.6)])
    measured = trial.run(batch, make_engine("ngspice"))
    assert classifier.decide(measured.count("n5")).tolist() == [False, True, True, False]
    stimuli = [batch.stimulus_of(member, Stimulus()) for member in range(batch.size)]
    estimated = [estimate_energy(NumbaEngine(), trial.network, s, trial.duration) for s in stimuli]
    assert np.mean([e.total for e in estimated]) == pytest.approx(measured.energy.mean(), rel=0.05)
