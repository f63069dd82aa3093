"""Made-up recordings of made-up remotes and sensors, with the faults of real ones.

A seed draws the coding, the timing, the word, how it is repeated, and what spoils the recording.
At least one whole frame is always there to be seen.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from behavioral.stimulus import Floats
from wur.captures import Capture, pulse_capture

RATE = 250e3
CODINGS = ("width", "width, fixed gap", "position", "position, pairs", "Manchester", "on-off")
LEADS = ("none", "leader", "preamble", "preamble and sync gap", "sync pulses")
_LIST_STEP = 33e-6


class Device(NamedTuple):
    """Durations are in µs: positive with the carrier on, negative with it off."""

    lead: list[int]
    zero: list[int]
    one: list[int]
    trail: list[int]
    bits: int
    repeats: int

    def signed(self, word: np.ndarray) -> list[int]:
        """One frame, and the gap that follows it."""
        symbols = [part for bit in word for part in (self.one if bit else self.zero)]
        return [*self.lead, *symbols, *self.trail]

    def pulses(self, word: np.ndarray, repeats: int, stretch: float) -> Floats:
        """A burst, with each pulse longer by `stretch`, as gain control leaves it."""
        return _keyed(self.signed(word) * repeats, stretch)


@dataclass(frozen=True, eq=False)
class Recording:
    capture: Capture
    device: Device
    word: np.ndarray
    stretch: float
    frames: Floats
    """Rows of start and end: the frames of `word` that are whole and unharmed."""
    traits: tuple[str, ...]


def random_device(random: np.random.Generator) -> tuple[Device, tuple[str, ...]]:
    unit = round(float(np.exp(random.uniform(np.log(160), np.log(800)))))
    long = round(unit * random.uniform(2, 3.3))
    coding, lead = str(random.choice(CODINGS)), str(random.choice(LEADS, p=(0.4, *[0.15] * 4)))
    gap = round(unit * random.uniform(1, 4))
    zero, one = {
        "width": ([unit, -long], [long, -unit]),
        "width, fixed gap": ([unit, -gap // 2 - unit // 2], [long, -gap // 2 - unit // 2]),
        "position": ([unit, -gap], [unit, -round(gap * long / unit)]),
        "position, pairs": ([unit, -unit, unit, -2 * long], [unit, -2 * long, unit, -unit]),
        "Manchester": ([unit, -unit], [-unit, unit]),
        "on-off": ([-2 * unit], [unit, -unit]),
    }[coding]
    period = sum(map(abs, zero + one)) // (4 if coding == "position, pairs" else 2)
    longest = max(2 * unit, *(abs(part) for part in zero + one))
    preamble = [unit, -unit] * int(random.integers(6, 20))
    start = {
        "none": [],
        "leader": [(leader := round(longest * random.uniform(2.5, 6))), -leader // 2],
        "preamble": preamble,
        "preamble and sync gap": [*preamble, -round(longest * random.uniform(1.2, 2.5))],
        "sync pulses": [2 * longest, -2 * longest] * int(random.integers(2, 5)),
    }[lead]
    stop = [unit] if coding.startswith("position") or random.random() < 0.4 else []
    partings = ["long gap", "long gap", "silence"]
    if coding == "on-off":
        # A start and a stop pulse frame its bits, and its own gaps are too long for a short one.
        start, stop, partings = [*start, unit, -unit], [unit], ["silence"]
    elif lead in ("none", "preamble") and coding != "Manchester":
        partings.append("sync gap")
    if lead != "preamble and sync gap" and coding in ("width", "width, fixed gap", "Manchester"):
        partings.append("no gap")
    parting = str(random.choice(partings))
    inner = max(longest, *map(abs, start or [0]))
    pause = {
        "long gap": max(random.uniform(5, 10) * period, 3 * inner),
        "silence": max(random.uniform(20e3, 120e3), 40 * period),
        "sync gap": longest * random.uniform(1.9, 2.6),
        "no gap": 0,
    }[parting]
    trail = [*stop, -round(pause)] if pause else []
    bits = int(random.integers(12 if pause and coding != "on-off" else 24, 49))
    repeats = int(random.integers(1, 8) if pause else random.integers(3, 7))
    return Device(start, zero, one, trail, bits, repeats), (coding, lead, parting)


def random_recording(seed: int) -> Recording:
    """Half are 8-bit IQ samples, and half are lists of durations as a Flipper Zero saves them."""
    random = np.random.default_rng([seed, 7])
    device, traits = random_device(random)
    word = _word(device, random)
    words = [word] * device.repeats
    sliced, faults = bool(random.random() < 0.5), []

    def drawn(fault: str, chance: float, possible: object = True) -> bool:
        if happens := bool(random.random() < chance and possible):
            faults.append(fault)
        return happens

    if drawn("release word", 0.2):
        release = word.copy()
        release[-4:] = ~word[-4:]
        words += [release] * int(random.integers(2, 6))
    stretch = random.uniform(-25e-6, 45e-6)
    signed = [device.signed(each) for each in words]
    start = random.uniform(0.1, 0.3)
    pulses = start + _keyed([part for frame in signed for part in frame], stretch)
    offsets = start + 1e-6 * np.cumsum([0, *(np.abs(frame).sum() for frame in signed)])
    alone = device.pulses(word, 1, stretch)
    frames = offsets[: device.repeats, None] + [alone[0, 0], alone[-1, 1]]
    pulses += random.normal(0, random.uniform(3e-6, 14e-6), pulses.shape)
    first, last = 0.0, pulses[-1, 1] + random.uniform(0.1, 0.3)
    harmed = np.zeros(len(frames), bool)
    spare = 1 if device.trail else 2

    if drawn("cut start", 0.25, (~harmed).sum() > spare):
        first, harmed[0] = random.uniform(*_inside(frames[0])), True
    can_cut = len(words) > device.repeats or (~harmed).sum() > spare
    if drawn("cut end", 0.3, can_cut and (device.trail or not first)):
        last = random.uniform(*_inside(offsets[-2] + np.array([alone[0, 0], alone[-1, 1]])))
        harmed |= frames[:, 1] > last
    if drawn("stretched first pulse", 0.2, not first and (~harmed).sum() > spare):
        pulses[0, 0] -= random.uniform(0.3, 3) * 1e-6 * abs(device.one[0])
        harmed[0] = True
    if drawn("glitch", 0.35):
        # A short one may come anywhere. One that no filter rides over leaves a frame to learn from.
        unit = float(np.diff(alone.ravel()).min())
        wide = (~harmed).sum() > spare and random.random() < 0.6
        length = unit * (random.uniform(0.2, 0.45) if wide else random.uniform(0.05, 0.18))
        pulses, time = _with_glitch(pulses, frames[random.integers(len(frames))], length, random)
        harmed |= wide & (frames[:, 0] < time) & (time < frames[:, 1])
    if sliced:
        noisy = drawn("noise between bursts", 0.7)
        capture = _as_list(pulses, first, last, noisy, random)
    else:
        weak = drawn("weak transmitter", 0.3)
        capture = _as_samples(pulses, first, last, weak, random)
    traits = (*traits, "list" if sliced else "IQ", *faults, *["sent once"] * (device.repeats == 1))
    return Recording(capture, device, word, stretch, frames[~harmed] - first, traits)


def _word(device: Device, random: np.random.Generator) -> np.ndarray:
    """With at least three of each bit. An on-off code keeps its runs of zeros short."""
    while True:
        word = random.random(device.bits) < random.choice([0.3, 0.5, 0.5, 0.7])
        if len(device.zero) == 1:
            word[3::4] = True
        if 3 <= word.sum() <= device.bits - 3:
            return word


def _keyed(signed: list[int], stretch: float) -> Floats:
    times = 1e-6 * np.cumsum([0, *np.abs(signed)])
    edges = np.diff(np.pad(np.array(signed) > 0, 1).astype(int))
    return np.column_stack([times[edges == 1], times[edges == -1] + stretch])


def _inside(span: Floats) -> Floats:
    return np.asarray(span[0] + np.array([0.1, 0.9]) * (span[1] - span[0]))


def _with_glitch(
    pulses: Floats, frame: Floats, length: float, random: np.random.Generator
) -> tuple[Floats, float]:
    """A click in a gap or a dropout in a pulse, in or just beside a frame."""
    edges = pulses.ravel()
    while True:
        time = random.uniform(frame[0] - 3e-3, frame[1] + 3e-3)
        if np.abs(edges - time).min() > length:
            edges = np.sort([*edges, time - length / 2, time + length / 2])
            return edges.reshape(-1, 2), time


def _as_list(
    pulses: Floats, first: float, last: float, noisy: bool, random: np.random.Generator
) -> Capture:
    """Gain control lifts the noise into pulses until the burst, and some time after it."""
    if noisy:
        before = pulses[0, 0] - random.uniform(2.5e-3, 8e-3)
        after = pulses[-1, 1] + random.uniform(0.01, 0.1)
        noise = _sliced_noise(before, random), _sliced_noise(last - after, random) + after
        pulses = np.vstack([before - noise[0][::-1, ::-1], pulses, noise[1]])
    edges = np.concatenate([[first], pulses.ravel().clip(first, last), [last]])
    signed = np.diff(np.rint(edges * 1e6)) * np.resize([-1e-6, 1e-6], len(edges) - 1)
    return pulse_capture(signed[signed != 0])


def _sliced_noise(duration: float, random: np.random.Generator) -> Floats:
    """Pulses from time 0: mostly short, with a long tail, and at times in clumps."""
    count = 2 * max(1, round(duration / 3e-4))
    steps = 2 + np.floor(random.lognormal(random.uniform(0.8, 1.6), 1.1, count))
    if random.random() < 0.5:
        steps[2::2] += (random.random(count // 2 - 1) < 0.07) * random.uniform(250, 500)
    pulses = (np.cumsum(steps) - steps[0]).reshape(-1, 2) * _LIST_STEP
    return np.asarray(pulses[pulses[:, 1] < duration])


def _as_samples(
    pulses: Floats, first: float, last: float, weak: bool, random: np.random.Generator
) -> Capture:
    """At 12 to 32 dB of SNR a sample, with a DC offset, and often clipped."""
    time = np.arange(first, last, 1 / RATE)

    def carrier(keyed: Floats) -> np.ndarray:
        offset = random.choice([-1, 1]) * random.uniform(5e3, 90e3)
        return np.asarray(keyed.ravel().searchsorted(time) % 2 * np.exp(2j * np.pi * offset * time))

    snr_db = random.uniform(22 if weak else 12, 32)
    iq = carrier(pulses)
    if weak:
        other, _ = random_device(random)
        burst = other.pulses(_word(other, random), 12, 0.0)
        burst += pulses[0, 0] - random.uniform(0, 0.08) - burst[0, 0]
        iq += 10 ** (random.uniform(-20, -10) / 20) * carrier(burst)
    values = iq.view(float) + random.normal(0, 10 ** (-snr_db / 20) / 2**0.5, 2 * len(iq))
    gain = random.uniform(40, 110 if weak else 200)
    values = (127.5 + random.uniform(-2, 2) + gain * values).clip(0, 255).round().astype(np.uint8)
    return Capture("made up", RATE, len(iq), lambda at: iter([(at, values[2 * at :])]))
