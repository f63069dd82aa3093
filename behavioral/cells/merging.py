"""Input spikes that overlap, and so reach buffers and gates as one."""

from dataclasses import replace

import numpy as np

from behavioral.batch import Batch
from behavioral.conditions import SPIKE_WIDTH
from behavioral.network import Network
from behavioral.stimulus import Floats, Stimulus

MERGED_INPUTS = "merged_inputs"
"""In a network's metadata: for an input, the added input that carries the starts of its pulses."""
PULSE_WIDTH = 1.04 * SPIKE_WIDTH
"""An input spike with its edges."""


def pulse_starts(spikes: Floats) -> Floats:
    """The sorted spikes that come after the pulse before them has ended."""
    return spikes[np.diff(spikes, prepend=-np.inf) > PULSE_WIDTH]


def with_pulse_starts(
    network: Network, stimulus: Stimulus, recent: dict[str, Floats] | None = None, now: float = 0.0
) -> Stimulus:
    """The stimulus with spikes for the network's added inputs.

    A run that is given its spikes in parts passes the same `recent` each time, which is updated.
    """
    recent = {} if recent is None else recent
    added = {}
    for name, edges in network.metadata.get(MERGED_INPUTS, {}).items():
        if len(spikes := stimulus.spikes.get(name, np.empty(0))):
            known = recent.get(name, np.empty(0))
            known = known[known >= now - PULSE_WIDTH]
            starts = pulse_starts(spikes)
            first, last = np.searchsorted(known, [starts - PULSE_WIDTH, starts + PULSE_WIDTH])
            added[edges] = starts[first == last]
            recent[name] = np.sort(np.append(known, spikes), kind="stable")
    if not added:
        return stimulus
    return Stimulus({**stimulus.spikes, **added}, stimulus.currents, stimulus.noise)


def batch_with_pulse_starts(
    network: Network, stimulus: Stimulus, batch: Batch
) -> tuple[Stimulus, Batch]:
    """The same for a batch, whose members' own spikes may overlap the shared ones."""
    if MERGED_INPUTS not in network.metadata:
        return stimulus, batch
    shared: dict[str, Floats] = {}
    stimulus = with_pulse_starts(network, stimulus, shared)
    stimuli = [with_pulse_starts(network, own, dict(shared)) for own in batch.stimuli]
    return stimulus, replace(batch, stimuli=stimuli) if stimuli else batch
