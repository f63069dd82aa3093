"""The proportions of an address receiver, and how they change with the slot."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np

from behavioral.stimulus import Floats
from wur.addresses import GAPS


@dataclass(frozen=True)
class Voting:
    """Times are in slots and currents in votes. The defaults are for slots of 1 ms and longer."""

    window: float = 0.95
    """How long a spike votes at a tap in the middle of the packet."""
    flare: float = 2.25
    """How much longer it votes at a tap 40 slots away, where an error of either end's time base
    has moved it further."""
    fade: float = 0.35
    """Noise and other addresses fit a wide window more easily, so its vote falls by this power."""
    margin: float = 0.05
    """The time on either side of a window in which a spike counts neither for nor against."""
    tail: float = 14.0
    """How long a spike older than the whole packet counts against it."""
    stray: float = 0.5
    """What a spike between two taps costs."""
    leak: float = 4.5
    """The votes that the neuron needs before it charges at all."""
    strong: float = 1.25
    """Strong signals lose no pulses, so for a while after two strong ones more votes are needed."""
    strong_within: float = 22.0
    strong_for: float = 45.0
    gap_tolerance: float = 1.2
    """Eight pulses win by themselves if each gap is right to within this factor."""
    crowd_spikes: float = 3.9
    crowd_pace: float = 8.0
    """A burst is dense, and vetoes a wake, once it is `crowd_spikes` ahead of one spike in so many
    slots."""
    sigmas: float = 2.9
    """The encoder's slicing level."""

    def windows(self, gaps: Sequence[int]) -> Floats:
        """How long each pulse of a packet votes, from the first to the last."""
        starts = np.cumsum([0, *gaps])
        middle = (starts[-1] + starts.mean()) / 3
        return np.asarray(self.window + self.flare * np.abs(starts - middle) / 40)

    def votes(self, windows: Floats) -> Floats:
        """What each tap's spike counts for."""
        return np.asarray((windows / windows.mean()) ** -self.fade)

    def gap_limits(self, gaps: Sequence[int]) -> Floats:
        """Rows of the shortest and longest that each gap of a whole packet may be.

        Each other address is shut out, at half the ratio, by the gap in which it differs most.
        """
        limits = np.outer(gaps, [1 / self.gap_tolerance, self.gap_tolerance])
        for other in GAPS:
            ratios = np.divide(other, gaps)
            at = np.abs(np.log(ratios)).argmax()
            border = gaps[at] * math.sqrt(ratios[at])
            if ratios[at] > 1:
                limits[at, 1] = min(limits[at, 1], border)
            elif ratios[at] < 1:
                limits[at, 0] = max(limits[at, 0], border)
        return np.asarray(limits, float)


_FASTEST = Voting(
    window=2.38,
    flare=0.0,
    margin=0.3,
    stray=0.75,
    leak=3.1,
    strong=1.25,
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


_WARIER = {11: 0.25, 27: 0.25, 40: 0.75, 46: 0.75}
"""Another address fits most taps of these once the time base is 3% off, so a strong signal needs
this many more votes."""


def voting_for(slot: float, address: int | None = None) -> Voting:
    """The proportions for a slot of 100 µs or longer."""
    haste = max(0.0, math.log10(1e-3 / slot))
    pairs = zip(astuple(Voting()), astuple(_FASTEST), strict=True)
    voting = Voting(*(round(slow + haste * (fast - slow), 3) for slow, fast in pairs))
    stray = np.interp(math.log(slot), np.log(_STRAY_SLOTS), _STRAYS)
    strong = voting.strong + (0.0 if address is None else _WARIER.get(address, 0.0))
    return replace(voting, stray=round(float(stray), 3), strong=strong)
