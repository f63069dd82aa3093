"""The default search: grow a network from nothing, under an objective that keeps shifting.

Plain accuracy has wide traps: OR gets three quarters of XOR right and no small change improves
it. So each epoch draws a new trial and a new price for surplus spikes against missing ones. When
surplus is dear, networks that fire seldom but rightly win, and those can be added to one another.
"""

from dataclasses import replace
from functools import lru_cache
from math import ceil
from typing import Any

import numpy as np

from behavioral.evolve.genome import Genome
from behavioral.evolve.island import Champion, Island, Point, Problem, Stream, random_stream
from behavioral.evolve.scoring import TRIAL_INTERVALS
from behavioral.evolve.simulation import new_race, new_tally, simulate
from behavioral.evolve.tasks import Task, Trial
from behavioral.jit.array_kernel import ArrayKernel
from behavioral.jit.generator import BitSource

_EXCESS_COSTS = (2.0, 3.0, 1.5, 1.0)
# Prices are in missing spikes. Those of spikes rise once the task is solved.
_TIE_BREAK = 0.001
_TRIMMING_SPIKE_COSTS = (0.003, 0.01, 0.03, 0.1, 0.3)
_AXON_COST = 0.8
_SHORTEST_TRIAL, _LONGEST_TRIAL = 192, 4000
_ERRORS_PER_TRIAL = 16
_EPOCH_EVALUATIONS = 1000
_PATIENCE = 30  # epochs without progress before a restart
_SCREENING_INTERVALS, _VALIDATION_INTERVALS = 1200, 20_000
_SCREENING_SLACK = 0.001
_START_LENGTH, _INTERVALS_PER_START = 8, 64
_AXONS_PER_NEURON = 4

_climb = ArrayKernel("from behavioral.evolve.climbing import climb as function", allocates=True)


def advance_sparse(problem: Problem, island: Island, budget: int) -> Island:
    """Run epochs until the budget is spent or the island first solves the task."""
    start, was_solved = island.evaluations, island.solved
    curve = []
    while island.evaluations - start < budget and island.solved == was_solved:
        before = island.champion
        island = _epoch(problem, island, start + budget - island.evaluations)
        if island.champion is not None and island.champion is not before:
            spent = island.evaluations - start
            curve.append(Point(spent, island.champion.accuracy, island.champion.spikes))
    return replace(island, curve=tuple(curve))


def measured_again(problem: Problem, island: Island) -> Island:
    """The island without what it measured on another substrate."""
    champion = island.champion
    if champion is not None:
        champion, _ = _measure(problem, champion.genome, _VALIDATION_INTERVALS)
    return Island(island.index, island.population, island.epoch, island.evaluations, champion)


def _epoch(problem: Problem, island: Island, budget: int) -> Island:
    rng = random_stream(problem.seed, Stream.SEARCH, island.index, island.epoch)
    genome, spent = _improved(problem, island, rng, min(budget, _EPOCH_EVALUATIONS))
    found, intervals = _measure(problem, genome, _SCREENING_INTERVALS)
    champion = island.champion
    if champion is None or found.accuracy + _SCREENING_SLACK >= min(
        champion.accuracy, problem.goal
    ):
        found, more = _measure(problem, genome, _VALIDATION_INTERVALS)
        intervals += more
        champion = found if champion is None or found.rank > champion.rank else champion
    island = replace(
        island,
        population=(genome,),
        epoch=island.epoch + 1,
        evaluations=island.evaluations + spent + ceil(intervals / TRIAL_INTERVALS),
        champion=champion,
        error_rate=1 - found.accuracy,
    )
    cost = island.error_rate + _TIE_BREAK * found.spikes / TRIAL_INTERVALS
    if cost < 0.9 * island.record:
        return replace(island, record=cost, stalled=0)
    if island.stalled < _PATIENCE:
        return replace(island, stalled=island.stalled + 1)
    return Island(island.index, (), island.epoch, island.evaluations, champion)


def _improved(
    problem: Problem, island: Island, rng: np.random.Generator, budget: int
) -> tuple[Genome, int]:
    layout = problem.layout
    # The fewer errors remain, the longer a trial must be to show them.
    intervals = np.clip(
        _ERRORS_PER_TRIAL / (island.error_rate + 1e-9), _SHORTEST_TRIAL, _LONGEST_TRIAL
    )
    trial = _trial(problem.task, rng, int(intervals))
    excess_cost = float(rng.choice(_EXCESS_COSTS)) if island.epoch else _EXCESS_COSTS[0]
    spike_cost = float(rng.choice(_TRIMMING_SPIKE_COSTS)) if island.solved else _TIE_BREAK
    parent = island.population[0].array if island.population else np.empty((0, 4))
    axons = np.concatenate([parent, np.zeros((_AXONS_PER_NEURON * layout.neurons, 4))])
    out = np.empty(2, np.int64)
    _climb(
        BitSource.of(rng),
        problem.substrate.physics(rng),
        axons,
        len(parent),
        layout.neurons,
        new_race(trial, layout.neurons, excess_cost, spike_cost),
        new_tally(trial),
        _AXON_COST,
        budget,
        not island.solved,
        out,
    )
    count, spent = out.tolist()
    return Genome.from_array(layout, axons[:count]), spent


def _measure(problem: Problem, genome: Genome, intervals: int) -> tuple[Champion, int]:
    """Score a genome on the seed's validation trial, and say how long that trial was."""
    trial, physics = _validation(problem, intervals)
    outcome = simulate(physics, genome.array, genome.layout.neurons, trial)
    accuracy = outcome.correct / max(1, trial.slots)
    spikes = outcome.spikes * TRIAL_INTERVALS / len(trial.inputs)
    solved = accuracy >= problem.goal
    return Champion(genome, accuracy, spikes, solved), len(trial.inputs)


@lru_cache(maxsize=4)
def _validation(problem: Problem, intervals: int) -> tuple[Trial, Any]:
    rng = random_stream(problem.seed, Stream.VALIDATION)
    return _trial(problem.task, rng, intervals), problem.substrate.physics(rng)


def _trial(task: Task, rng: np.random.Generator, intervals: int) -> Trial:
    """A long stream, then short ones: a network may err only while it settles from rest."""
    starts = [task.draw(rng, _START_LENGTH) for _ in range(intervals // _INTERVALS_PER_START)]
    return Trial.join([task.draw(rng, intervals), *starts])
