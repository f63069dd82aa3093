"""TransistorLink: packets through a whole chip on fastspice, with device noise."""

import numpy as np

from behavioral.engine import RunOptions
from behavioral.front_end import watts_of
from behavioral.stimulus import Floats
from circuits.circuit import Circuit
from circuits.front_end.baseband import Baseband, Heard
from wur.front_end.link import Link

_EDGE = 1e-6
_PAUSE = 50
"""Between packets, in units of the shortest pulse."""


class TransistorLink:
    """The chip of `link`, as `circuit` has it. Each call goes on from the last."""

    def __init__(self, link: Link, circuit: Circuit) -> None:
        options = RunOptions(device_noise=True, noise_seed=link.seed)
        self._link, self._chip = link, Baseband(circuit, link.model, options)
        self.period = link.length + _PAUSE * link.receiver.shortest
        self.now = 0.0

    def idle(self, duration: float, samples: int = 0) -> Heard:
        """Listen to noise alone, and sample the amplifier's output so often."""
        start, self.now = self.now, self.now + duration
        times = np.linspace(start, self.now, samples, endpoint=False)
        return self._chip.advance(self.now, np.zeros(1), np.zeros(1), times)

    def send(self, level_dbm: float, count: int) -> tuple[Floats, Heard]:
        """When each packet started, and what the chip did."""
        receiver, drop = self._link.receiver, self._link.model.detector.drop(watts_of(level_dbm))
        starts = self.now + receiver.shortest + self.period * np.arange(count)
        pulses = (starts[:, None, None] + receiver.pulses).reshape(-1, 2)
        corners = keyed(pulses, float(drop), self.now)
        self.now += self.period * count
        return starts, self._chip.advance(self.now, *corners, np.empty(0))

    def missed(self, level_dbm: float, count: int) -> int:
        starts, heard = self.send(level_dbm, count)
        return int(np.isnan(self._link.waits(starts, heard.recording.output_spikes)).sum())


def keyed(pulses: Floats, drop: float, start: float) -> tuple[Floats, Floats]:
    """The corners of the detector's source, for these pulses."""
    times = (pulses[:, [0, 0, 1, 1]] + [0, _EDGE, 0, _EDGE]).ravel()
    return np.append(start, times), np.append(0.0, np.tile([0, drop, drop, 0], len(pulses)))
