"""The air between a transmitter and a receiver, as complex baseband samples."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import ArrayLike, NDArray

from behavioral.errors import InputError
from behavioral.stimulus import Floats
from wur.captures.capture import CHUNK_SAMPLES, Capture, Chunk

THERMAL_NOISE_DBM_PER_HZ = -173.98
MAX_DURATION_SAMPLES = 10**12
_SCATTERERS = 16
_FOREIGN_PULSES = 25


def pulse_width(pulses: Floats) -> float:
    """The pulse length that Ep/N0 refers to: the packet's median."""
    return float(np.median(np.diff(pulses)))


def link_snr_db(
    transmit_dbm: float, path_loss_db: float, noise_figure_db: float, pulse: float
) -> float:
    """Ep/N0 of a pulse of `pulse` seconds after a path, at 290 K."""
    noise_dbm = THERMAL_NOISE_DBM_PER_HZ + noise_figure_db - 10 * math.log10(pulse)
    return transmit_dbm - path_loss_db - noise_dbm


@dataclass(frozen=True)
class Channel:
    """Impairments. The wanted carrier has unit mean power, and the bandwidth is the sample rate."""

    snr_db: float = math.inf
    """Ep/N0: the energy of the packet's median pulse over the white noise's density."""
    carrier_offset: float = 0.0
    clock_error: float = 0.0
    """0.02 makes every duration in a packet 2% longer."""
    jitter: float = 0.0
    """The standard deviation of each pulse's position, in seconds."""
    rice_factor: float = math.inf
    """Direct over scattered power: 0 is Rayleigh fading, and infinity none."""
    doppler: float = 1.0
    blocker_db: float = -math.inf
    """A continuous wave, relative to the wanted carrier."""
    blocker_offset: float = 1e3
    traffic_rate: float = 0.0
    """Foreign frames a second: 25 pulse-width symbols, each frame with its own word and clock."""
    traffic_db: float = 0.0

    def __post_init__(self) -> None:
        bounds = {
            "snr_db": (-100, math.inf),
            "clock_error": (-0.5, 0.5),
            "jitter": (0, 1),
            "rice_factor": (0, math.inf),
            "blocker_db": (-math.inf, 200),
            "traffic_rate": (0, 1000),
            "traffic_db": (-200, 200),
        }
        for field in fields(self):
            low, high = bounds.get(field.name, (-1e10, 1e10))
            if not low <= (value := getattr(self, field.name)) <= high:
                raise InputError(f"{field.name} must be from {low:g} to {high:g}, got {value:g}")

    def noise_power(self, pulses: Floats, sample_rate: float) -> float:
        """The variance of one complex sample."""
        return pulse_width(pulses) * sample_rate * 10 ** (-self.snr_db / 10)

    def receive(
        self,
        pulses: ArrayLike,
        sample_rate: float,
        duration: float,
        seed: int = 0,
        starts: ArrayLike = (0.0,),
    ) -> Capture:
        """A packet, given as rows of start and end, sent once at each of `starts`.

        The samples are made as they are read, so hours of them take no memory.
        """
        packet = np.asarray(pulses, dtype=float).reshape(-1, 2)
        if not len(packet) or not (np.diff(packet) > 0).all():
            raise InputError("a packet needs pulses, each ending after it starts")
        if not 1 <= duration * sample_rate <= MAX_DURATION_SAMPLES:
            raise InputError(
                f"duration x sample rate must be from 1 to {MAX_DURATION_SAMPLES:.0e} samples"
            )
        total = round(duration * sample_rate)
        random = np.random.default_rng([seed, 0])
        stretched = packet + self.clock_error * (packet - packet[0, 0])
        sent = (np.reshape(starts, (-1, 1, 1)) + stretched).reshape(-1, 2)
        sent += random.normal(0, self.jitter, (len(sent), 1))
        wanted = _Keying(sent, sample_rate)
        foreign = _Keying(self._traffic(duration, random), sample_rate)
        angles, phases = random.uniform(0, 2 * np.pi, (2, _SCATTERERS))
        foreign_offset = random.uniform(-0.4, 0.4) * sample_rate
        deviation = np.float32(math.sqrt(self.noise_power(packet, sample_rate) / 2))

        def read(first: int) -> Iterator[Chunk]:
            for chunk in range(first // CHUNK_SAMPLES, -(-total // CHUNK_SAMPLES)):
                index = chunk * CHUNK_SAMPLES
                count = min(CHUNK_SAMPLES, total - index)
                noise = np.random.Generator(np.random.SFC64([seed, 1, chunk]))
                values = noise.standard_normal(2 * count, dtype=np.float32)
                values *= deviation
                iq = values.view(np.complex64)
                on = wanted.samples_on(index, count)
                time = on / sample_rate
                fading = self._fading(time, angles, phases)
                iq[on - index] += fading * _tone(0.0, self.carrier_offset, time)
                on = foreign.samples_on(index, count)
                iq[on - index] += _tone(self.traffic_db, foreign_offset, on / sample_rate)
                if self.blocker_db > -math.inf:
                    time = (index + np.arange(count)) / sample_rate
                    iq += _tone(self.blocker_db, self.blocker_offset, time)
                yield index, values

        return Capture("channel", sample_rate, total, read)

    def _fading(self, time: Floats, angles: Floats, phases: Floats) -> NDArray | float:
        """Clarke's model: a direct path, and equal scattered ones from random directions."""
        if self.rice_factor == math.inf:
            return 1.0
        scattered = sum(
            np.exp(1j * (2 * np.pi * self.doppler * math.cos(angle) * time + phase))
            for angle, phase in zip(angles, phases, strict=True)
        )
        direct = math.sqrt(self.rice_factor)
        return (direct + scattered / math.sqrt(_SCATTERERS)) / math.sqrt(1 + self.rice_factor)

    def _traffic(self, duration: float, random: np.random.Generator) -> Floats:
        frames = random.poisson(self.traffic_rate * duration)
        starts = random.uniform(0, duration, (frames, 1))
        unit = random.uniform(250e-6, 500e-6, (frames, 1))
        rises = starts + 4 * unit * np.arange(_FOREIGN_PULSES)
        falls = rises + unit * random.choice([1, 3], rises.shape)
        return np.column_stack([rises.ravel(), falls.ravel()])


class _Keying:
    """The samples in which a carrier is on."""

    def __init__(self, pulses: Floats, sample_rate: float) -> None:
        self._rises, self._falls = np.sort(np.ceil(pulses.T * sample_rate - 1e-6).astype(np.int64))
        self._rises[1:] = np.maximum(self._rises[1:], self._falls[:-1])

    def samples_on(self, first: int, count: int) -> NDArray[np.int64]:
        rows = slice(self._falls.searchsorted(first), self._rises.searchsorted(first + count))
        rises = self._rises[rows].clip(first, first + count)
        lengths = self._falls[rows].clip(first, first + count) - rises
        return np.repeat(rises - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())


def _tone(level_db: float, frequency: float, time: Floats) -> NDArray[np.complex128]:
    return np.asarray(10 ** (level_db / 20) * np.exp(2j * np.pi * frequency * time))
