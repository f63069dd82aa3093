from dataclasses import replace

import numpy as np
import pytest

from behavioral.brian2_engine import Brian2Engine
from behavioral.evolve.dense import fully_connected
from behavioral.evolve.genome import LENGTH, WEIGHT, Genome, Layout
from behavioral.evolve.ideal import Ideal, IdealPhysics
from behavioral.evolve.result import run_network
from behavioral.evolve.simulation import simulate
from behavioral.evolve.tasks import RuleTask, Trial
from behavioral.numba_engine import NumbaEngine

IN0, IN1, IN2, OUT0, OUT1, OUT2, HIDDEN = range(7)
IDENTITY = RuleTask("identity")


def first_output(axons, bits):
    trial = IDENTITY.trial(np.array([list(map(int, row)) for row in bits.split()], np.int8))
    return simulate(IdealPhysics(), np.array(axons, float), 8, trial).counts[:, 0].tolist()


@pytest.mark.parametrize(
    ("axons", "bits", "counts"),
    [
        pytest.param([(IN0, OUT0, 0.2, 0.5)], "100 000 100", [1, 0, 1], id="fires at threshold"),
        pytest.param([(IN0, OUT0, 0.11, 0.5)], "100 000 100 100", [0, 0, 1, 0], id="never leaks"),
        pytest.param([(IN0, OUT0, 0.19, 0.5)], "100 100 100", [0, 1, 0], id="resets to zero"),
        pytest.param([(IN0, OUT0, 1, 1)], "100 000", [1, 0], id="boundary is the earlier interval"),
        pytest.param([(IN0, OUT0, 1, 0)], "000 100", [0, 1], id="no length is the same interval"),
        pytest.param([(IN0, HIDDEN, 1, 1), (HIDDEN, OUT0, 1, 1)], "100 000", [0, 1], id="relay"),
        pytest.param(
            [(IN0, OUT0, -1, 0.5), (IN1, OUT0, 0.21, 0.5)], "100 010 010", [0, 0, 1], id="floor"
        ),
        pytest.param([(IN0, OUT0, 1, 0.5), (IN1, OUT0, 1, 0.59)], "110", [1], id="refractory"),
        pytest.param([(IN0, OUT0, 1, 0.5), (IN1, OUT0, 1, 0.6)], "110", [2], id="recovered"),
        pytest.param([(IN0, OUT0, 1, 0.5), (IN1, OUT0, -0.9, 0.5)], "110", [0], id="ties add up"),
    ],
)
def test_neuron_follows_its_description(axons, bits, counts):
    assert first_output(axons, bits) == counts


def random_genome(seed):
    rng, layout = np.random.default_rng(seed), Layout(hidden=4)
    axons = fully_connected(layout)
    axons[:, WEIGHT] = rng.normal(0.03, 0.16, len(axons))
    axons[:, LENGTH] = rng.uniform(0.05, 1, len(axons))
    return Genome.from_array(layout, axons[rng.random(len(axons)) < 0.6]), rng


@pytest.mark.parametrize(
    ("engine", "seed", "intervals"),
    [
        *((NumbaEngine, seed, 100) for seed in range(8)),
        (Brian2Engine, 1, 12),
        (Brian2Engine, 2, 12),
    ],
)
def test_kernel_gives_the_spike_times_of_the_common_engines(engine, seed, intervals):
    genome, rng = random_genome(seed)
    trial, neurons = IDENTITY.draw(rng, intervals), genome.layout.neurons
    ours = simulate(
        IdealPhysics(), genome.array, neurons, trial, cut_off=False, raster_spikes=10**5
    )
    theirs = run_network(Ideal().network(genome), genome, 0.1, trial.inputs, engine())
    assert ours.spikes > trial.inputs.sum() + intervals / 2
    assert np.array_equal(ours.counts, theirs.counts)
    times, fired = ours.raster.T
    for index, name in enumerate(genome.layout.names):
        assert 0.1 * times[fired == index] == pytest.approx(theirs.spikes[name], abs=1e-7)


def test_kernel_agrees_with_brian2_on_its_clock():
    genome, rng = random_genome(1)
    on_grid = tuple((*axon[:3], round(axon[3], 2)) for axon in genome.axons)
    genome, trial = replace(genome, axons=on_grid), IDENTITY.draw(rng, 20)
    ours = simulate(IdealPhysics(), genome.array, genome.layout.neurons, trial, cut_off=False)
    theirs = run_network(Ideal(dt=1e-3).network(genome), genome, 0.1, trial.inputs, Brian2Engine())
    assert ours.counts.sum() > 10
    assert np.array_equal(ours.counts, theirs.counts)
    assert ours.spikes == sum(map(len, theirs.spikes.values()))


def test_endless_firing_is_cut_off_and_scored():
    layout = Layout(hidden=16)
    axons = fully_connected(layout)
    axons[:, WEIGHT:] = 1.0, 0.1
    trial = IDENTITY.trial(np.ones((400, 3), np.int8))
    cut = simulate(IdealPhysics(), axons, layout.neurons, trial)
    assert len(cut.counts) < 3
    assert cut.correct == 0
    uncut = simulate(IdealPhysics(), axons, layout.neurons, trial, cut_off=False)
    assert (uncut.counts == 10).all()  # as fast as the refractory period allows


def test_a_restart_forgets_charge_and_spikes_in_flight():
    genome, rng = random_genome(2)
    parts = [IDENTITY.draw(rng, 7) for _ in range(10)]

    def counts(trial):
        return simulate(IdealPhysics(), genome.array, 10, trial, cut_off=False).counts

    joined = Trial.join(parts)
    assert np.array_equal(counts(joined), np.concatenate([counts(part) for part in parts]))
    assert not np.array_equal(counts(joined), counts(joined._replace(restarts=())))
