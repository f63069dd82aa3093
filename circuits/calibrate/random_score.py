"""How well the equations agree with the transistors over many random networks."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from behavioral.energy import estimate_energy
from behavioral.engine import Engine
from behavioral.progress import Progress, no_progress
from behavioral.rates import binomial_interval
from behavioral.recording import Recording
from circuits.calibrate.agreement import Agreement
from circuits.calibrate.random_networks import KINDS, RandomCase, random_case

MATCH_TOLERANCE = 0.05
"""Of the network's typical timer."""
_RESAMPLES = 2000


class NetworkScore(NamedTuple):
    """One network's neurons and gates. `spikes` counts the longer train of each."""

    kind: str
    matched: int
    spikes: int
    miscounted: int
    energy_error: float


def score_network(case: RandomCase, engine: Engine, measured: Recording) -> NetworkScore:
    """Run a case on an engine, and hold it against its run on transistors."""
    if engine.solves_circuit:
        recording = engine.run(case.network, case.stimulus, case.duration)
        energy = recording.energy
    else:
        budget = estimate_energy(engine, case.network, case.stimulus, case.duration)
        recording, energy = budget.recording, budget.total
    tolerance, outputs = MATCH_TOLERANCE * case.typical_timer, case.network.outputs
    agreement = Agreement(recording, measured, energy, tolerance=tolerance)
    miscounted = sum(abs(recording.counts[n] - measured.counts[n]) for n in outputs)
    matched, spikes = agreement.tally(outputs)
    return NetworkScore(case.kind, matched, spikes, miscounted, agreement.energy_error or 0.0)


def score_seeds(
    seeds: Sequence[int], engine: Engine, transistors: Engine, progress: Progress = no_progress
) -> list[NetworkScore]:
    """Run each seed's network on both engines."""
    scores = []
    for case in map(random_case, seeds):
        measured = transistors.run(case.network, case.stimulus, case.duration)
        scores.append(score_network(case, engine, measured))
        progress("random networks", len(scores), len(seeds))
    return scores


def summarise_kinds(scores: Sequence[NetworkScore]) -> dict[str, Any]:
    """The figures over all networks, and under ``kinds`` those of each kind."""
    by_kind = {kind: [score for score in scores if score.kind == kind] for kind in KINDS}
    return _summary(scores) | {"kinds": {k: _summary(own) for k, own in by_kind.items() if own}}


def _summary(scores: Sequence[NetworkScore]) -> dict[str, Any]:
    matched, spikes, miscounted = np.array([score[1:4] for score in scores]).T
    energies = np.abs([score.energy_error for score in scores])
    return {
        "networks": len(scores),
        "spikes": int(spikes.sum()),
        "spikes_matched": round(matched.sum() / spikes.sum(), 5) if spikes.any() else None,
        "spikes_matched_interval_95": _rounded(matched_interval(matched, spikes)),
        "spike_count_error": round(miscounted.sum() / max(spikes.sum(), 1), 5),
        "energy_error": round(float(energies.max()), 5),
        "median_energy_error": round(float(np.median(energies)), 5),
    }


def matched_interval(matched: np.ndarray, spikes: np.ndarray) -> tuple[float, float]:
    """One wrong spike shifts those after it, so whole networks are resampled.

    That alone would claim certainty where all match, so the binomial interval is the least width.
    """
    low, high = binomial_interval(int(matched.sum()), int(spikes.sum()))
    draws = np.random.default_rng(0).integers(len(spikes), size=(_RESAMPLES, len(spikes)))
    missed = (spikes - matched)[draws].sum(axis=1) / np.maximum(spikes[draws].sum(axis=1), 1)
    lowest, highest = np.percentile(1 - missed, [2.5, 97.5])
    return min(low, lowest), max(high, highest)


def _rounded(values: Iterable[float]) -> list[float]:
    return [round(float(value), 4) for value in values]
