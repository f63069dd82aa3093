"""The inner loop of the sparse search: mutate, and race the child against its parent."""

from typing import Any

import numpy as np

from behavioral.evolve.genome import Axons
from behavioral.evolve.mutation import add_clearing, copy_row, mutate, prune
from behavioral.evolve.scoring import TRIAL_INTERVALS, Race, Tally
from behavioral.evolve.tasks import UNSCORED
from behavioral.evolve.trial_kernel import run_kernel
from behavioral.jit.generator import BitSource, uniform
from behavioral.jit.native import allocating

_ANOTHER_MUTATION = 0.3
_CLEARING = 0.5
_MOST_REDRAWS = 20


@allocating
def _same(first: Axons, second: Axons, count: int) -> bool:
    for row in range(count):
        for column in range(4):
            if first[row, column] != second[row, column]:
                return False
    return True


@allocating
def climb(
    rng: BitSource,
    physics: Any,
    parent: Axons,
    count: int,
    neurons: int,
    race: Race,
    tally: Tally,
    axon_cost: float,
    budget: int,
    stop_when_perfect: bool,
    out: Any,
) -> None:
    """Improve the first `count` rows of `parent` in place; write their count and the evaluations.

    A child that is as good replaces its parent, so the search drifts across plateaus.
    """
    intervals, inputs = race.inputs.shape
    outputs = race.targets.shape[1]
    child, child_count = parent.copy(), count
    blame = np.ones(outputs, np.int64)
    best, evaluations = np.inf, 0
    while True:
        completed, _ = run_kernel(physics, child[:child_count], neurons, race, tally)
        evaluations += min(completed, intervals - 1) // TRIAL_INTERVALS + 1
        cost = tally.cost[-1] + axon_cost * child_count
        if completed == intervals and cost <= best:
            best, count = cost, child_count
            for row in range(count):
                copy_row(child, row, parent, row)
            for interval in range(intervals):
                # A child may trail by one error and by half a standard deviation.
                so_far = tally.cost[interval]
                slack = 1.1 * race.excess_cost + 0.5 * np.sqrt(so_far * race.excess_cost)
                race.allowed[interval] = min(best, so_far + slack)
            errors = 0
            for output in range(outputs):
                for interval in range(intervals):
                    target = race.targets[interval, output]
                    errors += target != UNSCORED and target != tally.counts[interval, output]
                blame[output] = errors + output + 1
            if errors == 0 and stop_when_perfect:
                break
        if evaluations >= budget:
            break

        for _ in range(_MOST_REDRAWS):
            for row in range(count):
                copy_row(parent, row, child, row)
            child_count, more = count, True
            while more:
                child_count = mutate(rng, child, child_count, inputs, neurons, blame)
                more = uniform(rng) < _ANOTHER_MUTATION
            if physics.self_loops and uniform(rng) < _CLEARING:
                child_count = add_clearing(rng, child, count, child_count)
            child_count = prune(child, child_count, inputs, outputs, neurons, physics.self_loops)
            if child_count != count or not _same(parent, child, count):
                break
    out[0], out[1] = count, evaluations
