"""The rules that every engine keeps on a pinned time grid."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from behavioral.batch import BatchRecording, Integers
from behavioral.errors import InputError, RunawayError, SimulationError
from behavioral.network import Network
from behavioral.recording import Recording
from behavioral.stimulus import Floats

MAX_STEPS = 10**11
MIDDLE = 0.5 + 1e-6
"""A step takes the noise that holds at its middle, or just after, so that rounding ties none."""
_NEVER = 1e15
"""More steps than any run takes."""
_RUNAWAY = "runaway: "


def whole_steps(times: Any, dt: float) -> Integers:
    """The steps that have ended by each time."""
    return np.floor(np.asarray(times) / dt + 1e-6).astype(np.int64)


def nearest_steps(times: Any, dt: float) -> Integers:
    """Times or delays as the nearest whole numbers of steps."""
    return np.asarray(np.rint(np.minimum(times, _NEVER * dt) / dt), dtype=np.int64)


def step_count(duration: float, dt: float) -> int:
    """The whole steps in a duration, if a run may take so many."""
    if duration / dt > MAX_STEPS:
        raise InputError(
            f"{duration:g} s is more than the limit of {MAX_STEPS:,} steps of {dt:g} s"
        )
    return int(whole_steps(duration, dt))


def runaway(max_spikes: int, time: float) -> str:
    """Why a member that fired too much has failed."""
    return f"{_RUNAWAY}more than max_spikes = {max_spikes:,} spikes by {time:g} s"


def diverged(network: Network, final: Mapping[str, Floats]) -> dict[int, str]:
    """The members whose state is lost, and why. Only a rule can set a state to infinity."""
    failures: dict[int, str] = {}
    for key, values in final.items():
        node, _, variable = key.partition(".")
        lost = ~np.isfinite(values) if variable in network.model_of(node).odes else np.isnan(values)
        for member in np.flatnonzero(lost).tolist():
            failures.setdefault(member, f"{key} is not finite: check its parameters and dt")
    return failures


def only_member(result: BatchRecording, start: float) -> Recording:
    """A batch of one as the stretch of a run from `start`; its failure is raised."""
    for reason in result.failures.values():
        raise (RunawayError if reason.startswith(_RUNAWAY) else SimulationError)(reason)
    return replace(result[0], start=start)
