"""The two published algorithms, which perturb every axon of a fully connected network."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from behavioral.evolve.genome import LENGTH, WEIGHT, Axons, Genome, Layout
from behavioral.evolve.island import Champion, Island, Point, Problem, Stream, random_stream
from behavioral.evolve.scoring import TRIAL_INTERVALS
from behavioral.evolve.simulation import simulate_each

POPULATION = 20
PARENTS = 5
SIGMA = 0.01
SOLVED_ACCURACY = 0.99

Population = NDArray[np.float64]
Breed = Callable[[np.random.Generator, Population, NDArray[np.float64]], Population]
"""Makes a generation from the last one, sorted fittest first, and its accuracies."""


def fully_connected(layout: Layout) -> Axons:
    """The published starting point: every weight 0.01, every length 1, and no self-loops."""
    sources, targets = np.nonzero(~np.eye(layout.neurons, dtype=bool))
    return np.column_stack([sources, targets, np.full(len(sources), 0.01), np.ones(len(sources))])


def perturbed(rng: np.random.Generator, population: Population) -> Population:
    children = population.copy()
    genes = children[..., WEIGHT : LENGTH + 1]
    genes += SIGMA * rng.standard_normal(genes.shape)
    np.clip(genes, (-1.0, 0.0), 1.0, out=genes)
    return children


def breed_genetic(
    rng: np.random.Generator, ranked: Population, accuracies: NDArray[np.float64]
) -> Population:
    """The fittest unchanged, and noisy copies of the best five."""
    return np.concatenate([ranked[:1], perturbed(rng, ranked[np.arange(POPULATION - 1) % PARENTS])])


def breed_mean(
    rng: np.random.Generator, ranked: Population, accuracies: NDArray[np.float64]
) -> Population:
    """Noisy copies of the fitness-weighted mean of the better half, with no elite."""
    half = POPULATION // 2
    shares = accuracies[:half] + 1e-12  # a generation may be cut off before it scores at all
    mean = ranked[0].copy()
    mean[:, WEIGHT:] = np.average(ranked[:half, :, WEIGHT:], axis=0, weights=shares)
    return perturbed(rng, np.repeat(mean[None], POPULATION, axis=0))


def advance_dense(breed: Breed, problem: Problem, island: Island, budget: int) -> Island:
    """Run generations, each on a fresh trial, until the budget ends or the goal is reached."""
    layout, physics = problem.layout, problem.substrate.physics(None)
    if island.population:
        population = np.array([genome.array for genome in island.population])
    else:
        population = np.repeat(fully_connected(layout)[None], POPULATION, axis=0)
    champion, curve = island.champion, []
    for generation in range(max(1, budget // POPULATION)):
        rng = random_stream(problem.seed, Stream.SEARCH, island.index, island.epoch + generation)
        trial = problem.task.draw(rng, TRIAL_INTERVALS)
        outcomes = simulate_each(physics, list(population), layout.neurons, trial)
        accuracies = np.array([outcome.correct for outcome in outcomes]) / max(1, trial.slots)
        order = np.argsort(-accuracies, kind="stable")
        accuracy = float(accuracies[order[0]])
        spikes = outcomes[order[0]].spikes * TRIAL_INTERVALS / len(trial.inputs)
        curve.append(Point(POPULATION * (generation + 1), accuracy, spikes))
        if champion is None or accuracy > champion.accuracy:
            genome = Genome.from_array(layout, population[order[0]])
            champion = Champion(genome, accuracy, spikes, accuracy >= problem.goal)
        population = breed(rng, population[order], accuracies[order])
        if champion.solved:
            break
    return replace(
        island,
        population=tuple(Genome.from_array(layout, axons) for axons in population),
        epoch=island.epoch + len(curve),
        evaluations=island.evaluations + POPULATION * len(curve),
        champion=champion,
        curve=tuple(curve),
    )
