"""The detectors under comparison. All hear the same samples through the same front end."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from behavioral.calibration import Calibration
from behavioral.engine import Engine
from behavioral.ist import design_slif
from behavioral.network import Network
from behavioral.stimulus import Floats, Stimulus
from wur.builder import Builder
from wur.captures import Capture
from wur.encoder import Encoder
from wur.evaluation.correlators import hard_scores, peaks, soft_scores

SPIKING, SOFT, HARD, CHAIN = "spiking receiver", "soft correlator", "hard correlator", "SLIF chain"
CHAIN_SLOT = 0.5e-3
"""SLIF filters reach only 20 ms, so their chain is built for this slot and its time rescaled."""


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
    time_scale: float = 1.0

    def wakes(self, air: Air, noise: NoiseLevel, levels: Sequence[float]) -> list[Floats]:
        return [
            self.engine.run(
                self.network,
                Stimulus({n: air.spikes(level)[n] * self.time_scale for n in self.network.inputs}),
                air.capture.duration * self.time_scale,
                keep="outputs",
                device_noise=self.device_noise,
                noise_seed=air.seed,
            ).output_spikes
            / self.time_scale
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


def slif_chain(gaps: Sequence[int], calibration: Calibration | None = None) -> Network:
    """One SLIF filter for each gap, all on the air; each must fire soon after the one before."""
    cells = Builder(calibration)
    passed = ""
    for number, gap in enumerate(gaps, 1):
        reach = max(1.0, 0.12 * gap)
        slif = design_slif((gap - reach) * CHAIN_SLOT, (gap + reach) * CHAIN_SLOT, calibration)
        names = {"in": "rise"} | {node.name: f"{node.name}{number}" for node in slif.nodes}
        cells.nodes += [replace(node, name=names[node.name]) for node in slif.nodes]
        cells.axons += [replace(a, source="rise", target=names[a.target]) for a in slif.axons]
        cells.wires += [
            replace(wire, source=names[wire.source], target=names[wire.target])
            for wire in slif.wires
        ]
        fired = names[slif.outputs[0]]
        if passed:
            # A SLIF fires up to one more interval after the spike that ends its own.
            allow = cells.timed(f"allow{number}", "timer", passed, 2 * (gap + reach) * CHAIN_SLOT)
            fired = cells.gate(f"stage{number}", fired, allow)
        passed = fired
    return cells.network(("rise",), passed)
