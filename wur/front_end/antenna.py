"""Antenna: plays a recording into a front end, with its pulses at a chosen level."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from behavioral.errors import InputError
from behavioral.front_end import FrontEndModel, watts_of
from behavioral.front_end.model import MAX_LEVEL_DBM
from behavioral.stimulus import Floats
from wur.captures import Capture
from wur.encoder import Encoded
from wur.front_end.equations import Equations, by_input, longest_step, response_time
from wur.receiver import Receiver

MIN_LEVEL_DBM = -200.0
_LEAD = 0.1
"""Seconds before a chosen stretch from which the front end listens."""
_BINS_PER_DB = 20
_PULSES_AT_THE_TOP = 3
_SETTLED_STEPS = 256


def check_level(level_dbm: float) -> None:
    if not MIN_LEVEL_DBM <= level_dbm <= MAX_LEVEL_DBM:
        raise InputError(
            f"the level must be from {MIN_LEVEL_DBM:g} to {MAX_LEVEL_DBM:g} dBm, got {level_dbm:g}"
        )


@dataclass(frozen=True)
class Antenna:
    """It takes the place of a receiver's encoder, for one recording."""

    model: FrontEndModel
    inputs: tuple[str, ...]
    window: float
    """The longest time from an edge on the air to its spike."""
    offset: complex
    """The recorder's DC offset."""
    watts: float
    """For a sample of magnitude 1."""
    seed: int | None = 0

    @classmethod
    def playing(
        cls,
        receiver: Receiver,
        model: FrontEndModel,
        capture: Capture,
        level_dbm: float,
        span: tuple[float, float],
        seed: int | None = 0,
    ) -> "Antenna":
        """The one that brings the strongest pulses in this span to `level_dbm`."""
        check_level(level_dbm)
        if capture.samples is None:
            raise InputError(
                "a level needs the recording's strongest pulses: give a file, not a pipe"
            )
        if capture.sample_rate * receiver.shortest < 2:
            raise InputError(
                f"{capture.name}: {capture.sample_rate:g} samples a second are too few for this "
                f"receiver, which needs {2 / receiver.shortest:.3g}"
            )
        offset, power = _offset_and_power(capture, receiver.shortest, *span)
        window = max(receiver.shortest, 4 * response_time(model))
        return cls(
            model, receiver.encoder.inputs, window, offset, watts_of(level_dbm) / power, seed
        )

    @property
    def latency(self) -> float:
        return self.window

    def step(self, capture: Capture) -> float:
        """A whole number of samples, or a whole share of one."""
        samples = longest_step(self.model) * capture.sample_rate
        return (int(samples) or 1 / math.ceil(1 / samples)) / capture.sample_rate

    def drops(self, capture: Capture, start: float, end: float) -> Iterator[tuple[float, Floats]]:
        """Pieces of the detector's drop at each `step`, with the time of their first.

        They count from the recording's background, to which the front end has long settled.
        """
        rate, step = capture.sample_rate, self.step(capture)
        block, repeats = max(round(step * rate), 1), max(round(1 / (step * rate)), 1)
        background, spare, time = None, np.empty(0), max(start - _LEAD, 0.0)
        for index, iq in _samples(capture, time, end + 2 * self.window):
            each = np.concatenate([spare, self.watts * np.abs(iq - self.offset) ** 2])
            time, whole = (index - len(spare)) / rate, len(each) - len(each) % block
            powers, spare = each[:whole].reshape(-1, block).mean(axis=1), each[whole:]
            drops = self.model.detector.drop(powers).repeat(repeats)
            if len(drops):
                if background is None:
                    background = float(np.median(drops[:_SETTLED_STEPS])) * (not capture.sliced)
                yield time, drops - background
                time += len(drops) * step
        yield time, np.zeros(math.ceil(2 * self.window / step))

    def stream(
        self, capture: Capture, start: float = 0.0, end: float = math.inf, trace: bool = False
    ) -> Iterator[Encoded]:
        """The slicer's spikes, piece by piece. A trace is of the amplifier and its threshold."""
        equations = Equations(self.model, self.step(capture), self.seed)
        for time, drops in self.drops(capture, start, end):
            rises, falls, outputs = equations.advance(drops, trace)
            times = time + equations.step * np.arange(1, len(outputs) + 1)
            stop = time + equations.step * len(drops)
            yield self.encoded(stop, time + rises, time + falls, times, outputs)

    def encoded(
        self, stop: float, rises: Floats, falls: Floats, times: Floats, outputs: Floats
    ) -> Encoded:
        trace = np.array([times, outputs, np.full(len(times), self.model.slicer.threshold)])
        return Encoded(stop, by_input(self.inputs, rises, falls), np.ones(len(rises)), trace)


def _samples(capture: Capture, start: float, end: float) -> Iterator[tuple[int, NDArray]]:
    first, last = int(start * capture.sample_rate), end * capture.sample_rate
    for index, values in capture.read(first):
        if index >= last:
            return
        skipped = max(first - index, 0)
        kept = values[2 * skipped : 2 * math.ceil(min(last - index, len(values)))]
        if len(kept):
            yield index + skipped, kept.astype(np.float64).view(np.complex128)


def _offset_and_power(
    capture: Capture, pulse: float, start: float, end: float
) -> tuple[complex, float]:
    """The power is the median of all that lies within 3 dB of the strongest few pulses."""
    block = max(int(pulse * capture.sample_rate / 2), 1)

    def means(values: NDArray) -> NDArray:
        return np.asarray(
            values[: len(values) - len(values) % block].reshape(-1, block).mean(axis=1)
        )

    offset = 0j
    if not capture.sliced:
        # Around the stretch too, since a frame may be on for most of its own time.
        pieces = (means(iq) for _, iq in _samples(capture, max(start - _LEAD, 0.0), end + _LEAD))
        middles = np.array([(np.median(m.real), np.median(m.imag)) for m in pieces if len(m)])
        offset = complex(*np.median(middles, axis=0)) if len(middles) else 0j
    counts: dict[float, int] = {}
    for _, iq in _samples(capture, start, end):
        powers = means(np.abs(iq - offset) ** 2)
        bins = np.rint(10 * _BINS_PER_DB * np.log10(powers[powers > 0]))
        for level, count in zip(*np.unique(bins, return_counts=True), strict=True):
            counts[level] = counts.get(level, 0) + count
    if not counts:
        raise InputError(f"{capture.name} holds no signal that could be brought to a level")
    levels = np.array(sorted(counts, reverse=True))
    above = np.cumsum([counts[level] for level in levels])
    top = levels[min(int(above.searchsorted(_PULSES_AT_THE_TOP)), len(levels) - 1)]
    middle = levels[above.searchsorted(above[levels >= top - 3 * _BINS_PER_DB][-1] / 2)]
    return offset, float(10 ** (middle / (10 * _BINS_PER_DB)))
