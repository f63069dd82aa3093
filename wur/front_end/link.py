"""Link: packets and noise through a front end's equations and a receiver's network."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from behavioral.engine import Engine
from behavioral.front_end import FrontEndModel, watts_of
from behavioral.stimulus import Floats, Stimulus
from wur.captures.capture import CHUNK_SAMPLES
from wur.channel import Channel
from wur.front_end.equations import Equations, by_input, longest_step, response_time
from wur.receiver import Receiver

_SEGMENT_STEPS = 4_000_000


class Idle(NamedTuple):
    """What noise alone did."""

    hours: float
    wakes: int
    spikes: int
    sample: Stimulus
    """The spikes of its first `sample_duration` seconds."""
    sample_duration: float


@dataclass(eq=False)
class Link:
    """One chip. The channel's own noise is not used: the front end's is far above it."""

    receiver: Receiver
    model: FrontEndModel
    engine: Engine
    channel: Channel = Channel()  # noqa: RUF009
    mismatch_seed: int | None = None
    device_noise: bool = False
    """Of the network. The front end always has its own."""
    seed: int = 0

    def __post_init__(self) -> None:
        self.step = min(longest_step(self.model), self.receiver.shortest / 8)
        self._random = np.random.default_rng(self.seed)

    @property
    def length(self) -> float:
        return float(self.receiver.pulses[-1, 1]) * (1 + self.channel.clock_error)

    def starts(self, count: int, length: float | None = None) -> tuple[Floats, float]:
        """When to send packets, far enough apart to be heard alone, and when that is over."""
        pause = self.receiver.description.settle + 20 * self.receiver.shortest
        period = 2 * (length or self.length) + pause
        starts = pause + period * np.arange(count)
        return starts + self._random.uniform(
            0, self.receiver.shortest, count
        ), pause + period * count

    def send(self, level_dbm: float, count: int) -> Floats:
        """For each packet, the time from its end to its wake, or NaN if it was missed."""
        waits = []
        most = max(int(_SEGMENT_STEPS * self.step / self.starts(1)[1]), 1)
        for sent in range(0, count, most):
            starts, duration = self.starts(min(count - sent, most))
            drops = self.drops(level_dbm, self.receiver.pulses, starts, duration)
            waits.append(self.waits(starts, self.wakes(self.spikes(drops), duration)))
        return np.concatenate(waits)

    def waits(self, starts: Floats, wakes: Floats) -> Floats:
        """A chain may wake as its last pulse starts, and taps when only five have come."""
        description, ends = self.receiver.description, starts + self.length
        early = np.diff(self.receiver.pulses[-1])[0] + 2 * self.receiver.shortest
        waits = np.append(wakes, math.inf)[wakes.searchsorted(ends - early)] - ends
        latest = description.settle + 4 * response_time(self.model) + 0.05 * self.length
        return np.where(waits < latest, waits, np.nan)

    def wakes_on(self, level_dbm: float, packets: Iterable[Floats], repeats: int) -> int:
        """How often other packets wake it, if each is sent so many times."""
        sent = [packet for packet in packets for _ in range(repeats)]
        starts, duration = self.starts(len(sent), max(float(packet[-1, 1]) for packet in sent))
        pulses = np.vstack([start + packet for start, packet in zip(starts, sent, strict=True)])
        duration *= 1 + max(self.channel.clock_error, 0.0)
        drops = self.drops(level_dbm, pulses, np.zeros(1), duration)
        return len(self.wakes(self.spikes(drops), duration))

    def idle(self, hours: float, level_dbm: float) -> Iterator[Idle]:
        """The count so far, after each segment. The channel's traffic is set against the level."""
        segments = math.ceil(hours * 3600 / (_SEGMENT_STEPS * self.step))
        duration, total = hours * 3600 / segments, None
        for done in range(1, segments + 1):
            spikes = self.spikes(self.drops(level_dbm, self.receiver.pulses, np.empty(0), duration))
            wakes = self.wakes(spikes, duration)
            total = total or Idle(0.0, 0, 0, spikes, duration)
            total = total._replace(
                hours=done * duration / 3600,
                # Wakes that crowd together would start a processor only once.
                wakes=total.wakes
                + int((np.diff(wakes, prepend=-math.inf) > self.length / 8).sum()),
                spikes=total.spikes + len(spikes.spikes["rise"]),
            )
            yield total

    def drops(
        self, level_dbm: float, pulses: Floats, starts: Floats, duration: float
    ) -> Iterator[Floats]:
        """The detector's drop at each step, less that of a blocker, to which it has settled."""
        channel, watts, drop = self.channel, watts_of(level_dbm), self.model.detector.drop
        blocker = watts * 10 ** (channel.blocker_db / 10)
        blocker *= self.model.selectivity(channel.blocker_offset)
        background, steps = drop(blocker), round(duration / self.step)
        # A beat that is too quick for the steps is too quick for the pump, and powers add.
        is_quick = abs(channel.blocker_offset - channel.carrier_offset) * self.step > 0.25
        is_apart = is_quick or not blocker
        if is_apart and not len(starts) and not channel.traffic_rate:
            for first in range(0, steps, CHUNK_SAMPLES):
                yield np.zeros(min(CHUNK_SAMPLES, steps - first))
            return
        air = replace(channel, snr_db=math.inf, **({"blocker_db": -math.inf} if is_apart else {}))
        watts *= self.model.selectivity(channel.carrier_offset)
        for _, values in air.receive(pulses, 1 / self.step, duration, self._draw(), starts).read(0):
            magnitudes = np.abs(values.view(np.complex64))
            on, drops = np.flatnonzero(magnitudes), np.zeros(len(magnitudes))
            power = watts * magnitudes[on].astype(float) ** 2
            drops[on] = drop(power + blocker * is_quick) - background
            yield drops

    def spikes(self, drops: Iterable[Floats]) -> Stimulus:
        equations, time = Equations(self.model, self.step, self._draw()), 0.0
        rises, falls = [], []
        for piece in drops:
            up, down, _ = equations.advance(piece)
            rises.append(time + up)
            falls.append(time + down)
            time += len(piece) * self.step
        inputs = self.receiver.encoder.inputs
        return Stimulus(by_input(inputs, np.concatenate(rises), np.concatenate(falls)))

    def wakes(self, spikes: Stimulus, duration: float) -> Floats:
        return self.engine.run(
            self.receiver.network,
            spikes,
            duration,
            keep="outputs",
            mismatch_seed=self.mismatch_seed,
            device_noise=self.device_noise,
            noise_seed=self._draw(),
        ).output_spikes

    def _draw(self) -> int:
        return int(self._random.integers(2**62))
