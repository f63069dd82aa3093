"""Monte Carlo measurement of missed packets, false wakes and latency."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from behavioral.engine import Engine
from behavioral.errors import InputError
from behavioral.progress import Progress, no_progress
from wur.channel import Channel
from wur.evaluation.detectors import (
    CHAIN,
    HARD,
    SOFT,
    SPIKING,
    Air,
    Correlator,
    Detector,
    NetworkDetector,
    NoiseLevel,
    SlifChain,
)
from wur.evaluation.performance import Performance, Tally
from wur.receiver import Receiver

MAX_PACKETS, MAX_HOURS, MAX_SAMPLES_PER_SLOT = 10_000_000, 100_000, 1000
SNRS_DB = (*np.arange(8, 16, 0.5).tolist(), *range(16, 24), *range(24, 61, 3))
IDLE_SNR_DB = 15.0
"""Sets the level of a blocker and of traffic, which are relative to a packet, while none comes."""
_SEGMENT_SAMPLES = 1_000_000
_SETTLING_SLOTS = 600
_ENOUGH_EVENTS = 200
_HOURS_FOR_OTHER_LEVELS = 6.0


def evaluate(
    receiver: Receiver,
    engine: Engine,
    channel: Channel | None = None,
    *,
    packets: int = 5000,
    hours: float = 3.0,
    samples_per_slot: int = 8,
    device_noise: bool = False,
    baselines: bool = True,
    snrs_db: Sequence[float] = SNRS_DB,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Performance:
    """Measure an address receiver, and its rivals, at rising SNR until each misses nothing.

    Up to `packets` are sent at each SNR, and false wakes are counted over `hours`. A threshold
    is dropped early once its rate is known well enough.
    """
    if receiver.description.kind != "taps":
        raise InputError("only a receiver from `wur design` can be evaluated against correlators")
    for name, value, low, high in (
        ("packets", packets, 1, MAX_PACKETS),
        ("hours", hours, 1e-3, MAX_HOURS),
        ("samples per slot", samples_per_slot, 8, MAX_SAMPLES_PER_SLOT),
    ):
        if not low <= value <= high:
            raise InputError(f"{name} must be from {low:g} to {high:,}, got {value:g}")
    bench = _Bench(receiver, channel or Channel(), samples_per_slot, seed)
    detectors = _detectors(receiver, engine, device_noise, baselines)
    tallies = [Tally.empty(d.name, d.levels, len(snrs_db)) for d in detectors]
    bench.count_false_wakes(detectors, tallies, hours, progress)
    for row, snr_db in enumerate(snrs_db):
        progress("packets", row, len(snrs_db))
        if not bench.count_misses(detectors, tallies, row, snr_db, packets):
            break
    progress("packets", len(snrs_db), len(snrs_db))
    return Performance(np.array(snrs_db, float), tallies, bench.slot, receiver.encoder.sigmas)


def _detectors(
    receiver: Receiver, engine: Engine, device_noise: bool, baselines: bool
) -> list[Detector]:
    sigmas, pulses, slot = receiver.encoder.sigmas, receiver.pulses, receiver.encoder.window
    others = [round(sigmas + step, 3) for step in (-0.45, -0.3, -0.15, 0.15)]
    levels = sorted([sigmas, *others]) if baselines else [sigmas]
    spiking = NetworkDetector(SPIKING, levels, receiver.network, engine, device_noise)
    if not baselines:
        return [spiking]
    gaps = np.rint(np.diff(pulses[:, 0]) / slot).astype(int).tolist()
    slicing = np.arange(1.5, 7, 0.04).round(2).tolist()
    # One stray spike breaks a chain, so it does best at a much higher level.
    chain_levels = [round(sigmas + step, 3) for step in (-0.45, 0.15, 1.0, 1.4, 1.8, 2.2)]
    return [
        spiking,
        Correlator(SOFT, np.arange(4.5, 14, 0.05).round(2).tolist(), pulses),
        Correlator(HARD, slicing, pulses, votes=len(pulses) // 2 + 1),
        SlifChain(CHAIN, chain_levels, gaps, slot, engine),
    ]


class _Bench:
    """Sends segments of samples to every detector, and keeps their tallies."""

    def __init__(self, receiver: Receiver, channel: Channel, samples: int, seed: int) -> None:
        self.receiver = receiver
        self.slot = receiver.encoder.window
        self.rate = samples / self.slot
        # At no offset at all, so many weak packets would pass for DC and be partly removed.
        self.channel = replace(channel, carrier_offset=channel.carrier_offset or self.rate / 6)
        self.length = float(receiver.pulses[-1, 1]) * (1 + channel.clock_error)
        self.settling = _SETTLING_SLOTS * self.slot
        self.segment = max(_SEGMENT_SAMPLES / self.rate, 4 * self.settling)
        self.random = np.random.default_rng(seed)

    def count_false_wakes(
        self, detectors: list[Detector], tallies: list[Tally], hours: float, progress: Progress
    ) -> None:
        channel = replace(self.channel, snr_db=IDLE_SNR_DB)
        noise = self._noise_level(channel)
        segments = math.ceil(hours * 3600 / self.segment)
        for done in range(segments):
            air = self._air(channel, self.segment, ())
            for detector, tally in zip(detectors, tallies, strict=True):
                active = tally.false_wakes < _ENOUGH_EVENTS
                if not isinstance(detector, Correlator):
                    # Each level costs a run, so only the receiver's own goes the whole way.
                    active &= tally.hours < _HOURS_FOR_OTHER_LEVELS
                    active |= (tally.levels == air.encoder.sigmas) & (tally.name == SPIKING)
                columns = np.flatnonzero(active)
                found = (
                    detector.wakes(air, noise, list(tally.levels[columns])) if len(columns) else []
                )
                for column, wakes in zip(columns, found, strict=True):
                    # Wakes that crowd into a few slots would start a processor only once.
                    apart = np.diff(wakes, prepend=-math.inf) > 10 * self.slot
                    tally.false_wakes[column] += apart.sum()
                    tally.hours[column] += self.segment / 3600
            progress("false wakes", done + 1, segments)

    def count_misses(
        self, detectors: list[Detector], tallies: list[Tally], row: int, snr_db: float, packets: int
    ) -> bool:
        """Fill in one SNR's row. Returns whether any detector was still worth measuring."""
        channel = replace(self.channel, snr_db=snr_db)
        noise = self._noise_level(channel)
        period = 2 * self.length + 20 * self.slot
        sent = 0
        while sent < packets:
            wanted = [
                (detector, tally, columns)
                for detector, tally in zip(detectors, tallies, strict=True)
                if len(columns := tally.unsettled(row, _ENOUGH_EVENTS))
            ]
            if not wanted:
                break
            count = min(packets - sent, int(self.segment / period))
            starts = self.settling + period * np.arange(count)
            starts += self.random.uniform(0, self.slot, count)
            air = self._air(channel, self.settling + period * count, starts)
            for detector, tally, columns in wanted:
                found = detector.wakes(air, noise, list(tally.levels[columns]))
                for column, wakes in zip(columns, found, strict=True):
                    ends = starts + self.length
                    waits = np.append(wakes, math.inf)[wakes.searchsorted(ends - 3 * self.slot)]
                    waits -= ends
                    tally.add_packets(row, int(column), count, waits[waits < self.length / 2])
            sent += count
        return sent > 0

    def _air(self, channel: Channel, duration: float, starts: Sequence[float] | np.ndarray) -> Air:
        seed = int(self.random.integers(2**62))
        capture = channel.receive(self.receiver.pulses, self.rate, duration, seed, starts)
        return Air(capture, self.receiver.encoder, seed)

    def _noise_level(self, channel: Channel) -> NoiseLevel:
        time, power = self._air(replace(channel, traffic_rate=0.0), self.segment, ()).envelope
        settled = power[time > self.settling]
        return NoiseLevel(float(settled.mean()), float(settled.std()))
