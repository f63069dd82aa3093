"""Listening to a recording of which nothing is known, through filters of every length at once."""

import math
from dataclasses import dataclass, replace

import numpy as np

from behavioral.progress import Progress
from behavioral.stimulus import Floats
from wur.captures import Capture
from wur.encoder import Encoded, Encoder
from wur.encoder.slicer import Slicer
from wur.learning.pulse_timing import Flags

PULSES_SEARCHED, LISTED_PULSES_SEARCHED = 20_000, 100_000
"""A list of durations is allowed more, because most of them may be noise."""
EXACT_WINDOW = 20e-6
"""Through this filter, a list of durations is heard as it stands."""
_WINDOWS = 10e-6 * 2.0 ** np.arange(10)
WEAK = 0.3
"""A pulse below this share of the power of its strong neighbours is another transmitter's."""
_NEIGHBOURS, NEAR = 24, 0.05
"""In pulses and in seconds."""
_FEWEST_PEERS, _LONG = 3, 2e-3
"""A strong pulse is a transmitter's if it has so many like it nearby, or lasts so many seconds."""


@dataclass(frozen=True, eq=False)
class Heard:
    """The pulses that one length of filter finds from `start` to `end` of a recording."""

    window: float
    pulses: Floats
    heights: Floats
    start: float
    end: float
    sliced: bool

    @property
    def exact(self) -> bool:
        return self.sliced and self.window == EXACT_WINDOW

    @property
    def takes_slow_codes(self) -> bool:
        """Whether no longer filter would hear a code of long symbols better."""
        return self.exact or bool(self.window == _WINDOWS[-1])

    def without(self, edges: Flags) -> "Heard":
        """Without these rises and falls, which come in adjacent pairs."""
        pulses = self.pulses.ravel()[~edges].reshape(-1, 2)
        return replace(self, pulses=pulses, heights=self.heights[~edges[::2]])


def listen(capture: Capture, start: float, end: float, progress: Progress) -> list[Heard]:
    """One pass over the recording. Each filter stops once it has found its limit of pulses."""
    rate = capture.sample_rate
    start, end = max(0.0, start), min(end, capture.duration)
    shortest = EXACT_WINDOW if capture.sliced else 2 / rate
    encoders = [Encoder(float(window)) for window in _WINDOWS if window >= shortest]
    slicers = {encoder: Slicer(encoder, capture) for encoder in encoders}
    parts: dict[Encoder, list[Encoded]] = {encoder: [] for encoder in encoders}
    found = dict.fromkeys(encoders, 0)
    for index, values in capture.read(int(start * rate)):
        if index > end * rate or not slicers:
            break
        for encoder, slicer in list(slicers.items()):
            parts[encoder].append(part := slicer.push(index, values))
            found[encoder] += len(part.heights)
            exact = capture.sliced and encoder.window == EXACT_WINDOW
            if found[encoder] > (LISTED_PULSES_SEARCHED if exact else PULSES_SEARCHED):
                del slicers[encoder]
        progress("listening", index / rate - start, end - start if end < math.inf else 0)
    heard = []
    for encoder in encoders:
        last = parts[encoder][-1].stop if parts[encoder] else end
        parts[encoder] += [slicers[encoder].flush()] if encoder in slicers else []
        encoded = Encoded.join(parts[encoder])
        falls = encoded.spikes["fall"]
        pulses = np.column_stack([encoded.spikes["rise"][: len(falls)], falls]) - encoder.latency
        heights = encoded.heights[: len(falls)]
        strong = ~_weak(pulses, heights, encoder.window)
        heard.append(
            Heard(encoder.window, pulses[strong], heights[strong], start, last, capture.sliced)
        )
    return heard


def _weak(pulses: Floats, heights: Floats, window: float) -> Flags:
    """Which pulses lie near a far stronger transmitter. A lone click hides nothing."""
    rises = pulses[:, 0]
    peers = np.zeros(len(pulses), np.intp)
    for step in range(1, min(_NEIGHBOURS, len(pulses))):
        near = rises[step:] - rises[:-step] < NEAR
        peers[:-step] += near & (2 * heights[step:] > heights[:-step])
        peers[step:] += near & (2 * heights[:-step] > heights[step:])
    solid = (peers >= _FEWEST_PEERS) | (np.diff(pulses).ravel() > max(_LONG, 4 * window))
    bounds = np.column_stack(
        [pulses[:, 1].searchsorted(rises - NEAR), rises.searchsorted(rises + NEAR)]
    )
    strongest = np.maximum.reduceat(np.append(heights * solid, 0.0), bounds.ravel())[::2]
    return np.asarray(heights < WEAK * strongest)
