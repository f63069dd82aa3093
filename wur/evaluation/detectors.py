"""The detectors under comparison. All hear the same samples through the same front end."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from behavioral.engine import Engine
from behavioral.ist import design_slif
from behavioral.network import Network
from behavioral.stimulus import Floats, Stimulus
from wur.captures import Capture
from wur.encoder import Encoder
from wur.evaluation.correlators import hard_scores, peaks, soft_scores

SPIKING, SOFT, HARD, CHAIN = "spiking receiver", "soft correlator", "hard correlator", "SLIF chain"
_SLIF_SLOT = 0.5e-3
"""SLIF filters reach only 20 ms, so they are built for this slot and their time rescaled."""
_PROBE_STEP = 1 / 16
_PROBES = np.arange(1, 30, _PROBE_STEP)
_REST = 200
"""Slots: the intervals with which a SLIF filter is probed, and the spacing of those pairs."""


class Air:
    """One stretch of samples, with what the front end makes of it, computed once."""

    def __init__(self, capture: Capture, encoder: Encoder, seed: int = 0) -> None:
        values = np.concatenate([chunk for _, chunk in capture.read(0)])
        self.capture = Capture.from_samples(values.view(np.complex64), capture.sample_rate)
        self.encoder, self.seed = encoder, seed
        self._spikes: dict[float, Mapping[str, Floats]] = {}

    def spikes(self, sigmas: float) -> Mapping[str, Floats]:
        """The encoder's spikes at one slicing level."""
        if sigmas not in self._spikes:
            encoded = replace(self.encoder, sigmas=sigmas).encode(self.capture)
            self._spikes[sigmas] = encoded.spikes
        return self._spikes[sigmas]

    @cached_property
    def envelope(self) -> Floats:
        """Rows of time and envelope power."""
        encoded = self.encoder.encode(self.capture, trace=True)
        self._spikes[self.encoder.sigmas] = encoded.spikes
        return encoded.trace[:2]


@dataclass(frozen=True)
class NoiseLevel:
    """The envelope's mean and deviation without a packet. Only the correlators are told it."""

    mean: float
    deviation: float


class Detector(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def levels(self) -> Sequence[float]:
        """The thresholds at which it is measured, in rising order."""

    def wakes(self, air: Air, noise: NoiseLevel, levels: Sequence[float]) -> list[Floats]:
        """Its wake times at each of these thresholds."""


@dataclass(frozen=True, eq=False)
class NetworkDetector:
    """A network of cells; its threshold is the encoder's slicing level."""

    name: str
    levels: Sequence[float]
    network: Network
    engine: Engine
    device_noise: bool = False

    def wakes(self, air: Air, noise: NoiseLevel, levels: Sequence[float]) -> list[Floats]:
        return [
            self.engine.run(
                self.network,
                Stimulus(air.spikes(level)),
                air.capture.duration,
                keep="outputs",
                device_noise=self.device_noise,
                noise_seed=air.seed,
            ).output_spikes
            for level in levels
        ]


@dataclass(frozen=True, eq=False)
class Correlator:
    """A clocked correlator: soft, or with `votes` a count of sliced pulses."""

    name: str
    levels: Sequence[float]
    pulses: Floats
    votes: int | None = None

    def wakes(self, air: Air, noise: NoiseLevel, levels: Sequence[float]) -> list[Floats]:
        time, power = air.envelope
        tick = time[1] - time[0]
        offsets = np.rint(self.pulses[:, 0] / tick).astype(np.int64)
        envelope = (power - noise.mean) / noise.deviation
        if self.votes is None:
            scores = soft_scores(envelope, offsets)
        else:
            scores = hard_scores(envelope, offsets, self.votes, levels[0])
        hold = round(air.encoder.window / tick)
        found = peaks(scores, levels[0], hold)
        times = time[found + offsets[-1]] + hold * tick
        return [times[scores[found] > level] for level in levels]


@dataclass(frozen=True, eq=False)
class SlifChain:
    """One SLIF filter of cells for each gap. Consecutive intervals must fire them in turn.

    Each filter hears its pair from rest, which favours the chain: left on the air, a SLIF also
    remembers earlier spikes, and then misses most addresses even with no noise.
    """

    name: str
    levels: Sequence[float]
    gaps: Sequence[int]
    slot: float
    engine: Engine

    @cached_property
    def _latencies(self) -> list[Floats]:
        """For each filter and probing interval, the slots from the second spike to its own."""
        return [self._probe(gap) for gap in self.gaps]

    def _probe(self, gap: int) -> Floats:
        reach = max(1.0, 0.12 * gap)
        window = (gap - reach) * _SLIF_SLOT, (gap + reach) * _SLIF_SLOT
        starts = _REST * np.arange(len(_PROBES))
        pairs = Stimulus({"in": np.column_stack([starts, starts + _PROBES]).ravel() * _SLIF_SLOT})
        network = design_slif(*window, self.engine.calibration)
        run = self.engine.run(network, pairs, _REST * len(starts) * _SLIF_SLOT)
        fired = run.output_spikes / _SLIF_SLOT
        pair = (fired // _REST).astype(int)
        latencies = np.full(len(starts), np.nan)
        latencies[pair] = fired - (starts + _PROBES)[pair]
        return latencies

    def wakes(self, air: Air, noise: NoiseLevel, levels: Sequence[float]) -> list[Floats]:
        return [self._wakes(air.spikes(level)["rise"]) for level in levels]

    def _wakes(self, spikes: Floats) -> Floats:
        nearest = np.searchsorted(_PROBES[:-1] + _PROBE_STEP / 2, np.diff(spikes) / self.slot)
        # The index of the interval that each surviving match has reached.
        reached = np.arange(len(nearest) - len(self.gaps) + 1) - 1
        for latencies in self._latencies:
            reached = reached[np.isfinite(latencies[nearest[reached + 1]])] + 1
        return np.asarray(spikes[reached + 1] + self._latencies[-1][nearest[reached]] * self.slot)
