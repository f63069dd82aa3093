"""The proportions of an address receiver, and how they change with the slot."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np

from behavioral.stimulus import Floats


@dataclass(frozen=True)
class Voting:
    """Times are in slots and currents in votes. The defaults are for slots of 1 ms and longer."""

    window: float = 1.3
    """How long a spike votes at a tap in the middle of the packet."""
    flare: float = 1.08
    """How much longer it votes at a tap 40 slots away, where clock error has moved it further.
    Noise and other addresses fit a wide window more easily; untrimmed chips miss a narrow one."""
    margin: float = 0.55
    """The share of a window, on either side of it, where a spike counts neither for nor against."""
    tail: float = 14.0
    """How long a spike older than the whole packet counts against it."""
    stray: float = 0.49
    """What a spike between two taps costs."""
    leak: float = 4.1
    """The votes that the neuron needs before it charges at all."""
    strong: float = 0.5
    """Strong signals lose no pulses, so for a while after two strong ones more votes are needed."""
    strong_for: float = 55.0
    crowded: float = 2.3
    """The further votes that are needed while the line holds part of a dense burst."""
    crowd_spikes: float = 3.9
    crowd_pace: float = 8.0
    """A burst is dense once it is `crowd_spikes` ahead of one spike in so many slots."""
    sigmas: float = 2.9
    """The encoder's slicing level."""

    def windows(self, gaps: Sequence[int]) -> Floats:
        """How long each pulse of a packet votes, from the first to the last."""
        starts = np.cumsum([0, *gaps])
        middle = (starts[-1] + starts.mean()) / 3
        return np.asarray(self.window + self.flare * ((starts - middle) / 40) ** 2)


_FASTEST = Voting(
    window=2.38,
    flare=0.0,
    margin=0.25,
    stray=0.75,
    leak=2.97,
    strong=0.8,
    crowd_spikes=3.4,
    crowd_pace=10.1,
    sigmas=3.3,
)
"""For 100 µs. A short window brings the neuron little charge, so it widens and the leak eases.
An hour holds more slots in which to wake falsely, so the slicing level rises. Real remotes'
pulses are then a few slots long, and make sparser bursts."""


_STRAY_SLOTS = 100e-6, 250e-6, 1e-3
_STRAYS = _FASTEST.stray, 0.92, Voting().stray
"""Near 250 µs, real sensors' bursts fit five or six taps, so a spike between taps costs more."""


def voting_for(slot: float) -> Voting:
    """The proportions for a slot of 100 µs or longer."""
    haste = max(0.0, math.log10(1e-3 / slot))
    pairs = zip(astuple(Voting()), astuple(_FASTEST), strict=True)
    voting = Voting(*(round(slow + haste * (fast - slow), 3) for slow, fast in pairs))
    stray = np.interp(math.log(slot), np.log(_STRAY_SLOTS), _STRAYS)
    return replace(voting, stray=round(float(stray), 3))
