"""Pairing the spikes of two runs."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from behavioral.conditions import SPIKE_WIDTH
from behavioral.network import Network
from behavioral.stimulus import Floats

_SHARE = 0.05
_LATENCY = 10 * SPIKE_WIDTH


class Pairing(NamedTuple):
    """Two trains of one node."""

    pairs: int
    extra: Floats
    """The spikes that only the engine under test gives."""
    missing: Floats
    """Those that only the reference gives."""

    @property
    def total(self) -> int:
        """The length of the longer train."""
        return self.pairs + max(len(self.extra), len(self.missing))

    @property
    def first_difference(self) -> float:
        return float(min((*self.extra[:1], *self.missing[:1]), default=np.inf))


def pair_up(tested: Floats, reference: Floats, tolerance: float) -> Pairing:
    """As many pairs as there can be, each of two spikes at most `tolerance` seconds apart."""
    ours, theirs = tested.tolist(), reference.tolist()
    our_pairs, their_pairs = [], []
    mine = other = 0
    while mine < len(ours) and other < len(theirs):
        gap = ours[mine] - theirs[other]
        if abs(gap) <= tolerance:
            our_pairs.append(mine)
            their_pairs.append(other)
        mine += gap <= tolerance
        other += gap >= -tolerance
    return Pairing(len(our_pairs), np.delete(tested, our_pairs), np.delete(reference, their_pairs))


def usual_tolerance(network: Network, *runs: Mapping[str, Floats]) -> float:
    """5% of the median time that a node waits to spike, such as a timer's duration.

    A wait starts at the node's last spike, or at the last to reach it. Gates, which answer at
    once, are left out. Each of `runs` holds the spikes of the nodes and of the inputs.
    """
    sources = defaultdict(list)
    for axon in network.axons:
        sources[axon.target].append(axon.source)
    waits = [np.empty(0)]
    for spikes in runs:
        for name in network.node_index:
            causes = [spikes.get(source, ()) for source in (name, *sources[name])]
            starts = np.sort(np.concatenate(causes))
            latest = starts.searchsorted(spikes[name]) - 1
            waits.append((spikes[name] - starts[latest])[latest >= 0])
    every = np.concatenate(waits)
    timed = every[every > _LATENCY]
    return max(_SHARE * float(np.median(timed)) if len(timed) else 0.0, SPIKE_WIDTH)
