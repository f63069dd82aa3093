"""A search of the paper's five-neuron circuit for the best accuracy at a given boundary."""

import math

import numpy as np

from behavioral.engine import Engine
from behavioral.errors import InputError
from behavioral.progress import Progress, no_progress
from behavioral.stimulus import Floats
from behavioral.xor.circuit import PICOAMP, Circuit
from behavioral.xor.classifier import (
    TRAINING,
    Classifier,
    check_boundary,
    right_answers_by_threshold,
)
from behavioral.xor.task import random_inputs, wanted

_GENES = 9
_POPULATION = 14
_INPUTS_PER_GENERATION = 512
_INPUTS_FOR_FREEZING = 4096
_GENE_LIMIT = 3.0


def search_circuit(
    b: float = 0.36,
    seed: int = 0,
    generations: int = 60,
    duration: float = 0.5,
    engine: Engine | None = None,
    progress: Progress = no_progress,
) -> Classifier:
    """Run CMA-ES from the paper's circuit, on fresh training inputs in each generation."""
    from cmaes import CMA

    check_boundary(b)
    if generations < 1:
        raise InputError(f"generations must be at least 1, got {generations}")
    bounds = np.tile([-_GENE_LIMIT, _GENE_LIMIT], (_GENES, 1))
    optimiser = CMA(np.zeros(_GENES), 0.5, bounds, seed=seed % 2**32, population_size=_POPULATION)

    def errors(genes: Floats, inputs: Floats) -> int:
        counts = circuit_of(genes, duration).trial().counts(inputs, engine)
        return len(inputs) - int(right_answers_by_threshold(counts, wanted(inputs, b)).max())

    for generation in range(generations):
        inputs = random_inputs(_INPUTS_PER_GENERATION, (TRAINING, seed, generation + 1))
        population = [optimiser.ask() for _ in range(_POPULATION)]
        optimiser.tell([(genes, errors(genes, inputs)) for genes in population])
        progress("searching", generation + 1, generations)
    inputs = random_inputs(_INPUTS_FOR_FREEZING, (TRAINING, seed, 0))
    best = min([optimiser.mean, *population], key=lambda genes: errors(genes, inputs))
    trial = circuit_of(best, duration).trial()
    return Classifier.fit(trial, b, inputs, trial.counts(inputs, engine))


def circuit_of(genes: Floats, duration: float) -> Circuit:
    """The task is symmetric, so the circuit is too. Genes of 0 give the paper's gains."""
    excite, inhibit, output, gain, tau_syn, tau_psc = map(math.exp, genes[:6])
    first, hidden, last = (genes[6:] * (0.5, 1.5, 1.5) + (0, -1.5, 0)) * PICOAMP
    return Circuit(
        weights=(excite, -inhibit, -inhibit, excite, output, output),
        biases=(first, first, hidden, hidden, last),
        input_gain=6 * PICOAMP * gain**0.25,
        weight_gain=111 * PICOAMP,
        tau_syn=1e-3 * tau_syn,
        tau_psc=3e-3 * tau_psc,
        duration=duration,
    )
