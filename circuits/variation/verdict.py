"""Naming the way in which a run differs from what its trial expects."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from behavioral.conditions import SPIKE_WIDTH
from behavioral.recording import Recording
from behavioral.stimulus import Floats
from circuits.variation.trials import Job, Trial

PASSED = "ok"
NOT_SIMULATED = "not simulated"
STUCK_HIGH, FREE_RUNNING, SILENT = "stuck high", "free-running", "silent"
DOUBLE_SPIKE, EXTRA_SPIKE, MISSING_SPIKE = "double spike", "extra spike", "missing spike"
MISTIMED = "mistimed"
OUTCOMES = (
    NOT_SIMULATED, STUCK_HIGH, FREE_RUNNING, SILENT,
    DOUBLE_SPIKE, EXTRA_SPIKE, MISSING_SPIKE, MISTIMED, PASSED,
)  # fmt: skip
"""Worst first: a chip's outcome is the worst that any trial shows."""

_STUCK_AFTER = 40 * SPIKE_WIDTH


def stuck_axon(recording: Recording, axons: Mapping[str, str], supply: float) -> str | None:
    """A node whose axon ends high, long after it rose. `axons` names each one's final voltage."""
    for node, key in axons.items():
        if recording.final.get(key, 0.0) > supply / 2:
            rose = max(recording.spikes[node], default=-math.inf)
            if recording.stop - rose > _STUCK_AFTER:
                return node
    return None


def judge(job: Job, trial: Trial, spikes: Floats, expected: Floats) -> tuple[str, float]:
    """The outcome for one output, and its largest timing shift as a signed share (or NaN)."""
    surplus = len(spikes) - len(expected)
    if abs(surplus) > job.count_tolerance * len(expected):
        if surplus < 0:
            return (MISSING_SPIKE if len(spikes) else SILENT), math.nan
        if trial.is_idle:
            return FREE_RUNNING, math.nan
        doubled = len(expected) and _repeats(spikes, trial) > _repeats(expected, trial)
        return (DOUBLE_SPIKE if doubled else EXTRA_SPIKE), math.nan
    paired = min(len(spikes), len(expected))
    if not paired or math.isnan(expected[0]):
        return PASSED, math.nan
    origin = min(trial.origin, expected[0])
    # Within a few spike widths of the first input, a share of the time would be mere latency.
    scale = np.maximum(expected[:paired] - origin, 10 * SPIKE_WIDTH)
    shifts = (spikes[:paired] - expected[:paired]) / scale
    shift = float(shifts[np.abs(shifts).argmax()])
    return (MISTIMED if abs(shift) > job.timing_tolerance else PASSED), shift


def worst(outcomes: Sequence[tuple[str, str]]) -> tuple[str, str]:
    """The worst of some (outcome, where it showed) pairs."""
    return min([(PASSED, ""), *outcomes], key=lambda pair: OUTCOMES.index(pair[0]))


def _repeats(spikes: Floats, trial: Trial) -> int:
    """How many spikes follow another with no input spike in between."""
    causes = np.searchsorted(trial.input_spikes, spikes)
    return int((np.diff(causes) == 0).sum())
