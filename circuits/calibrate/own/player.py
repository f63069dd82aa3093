"""Playing a stimulus to a bench, one beat at a time."""

import copy
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from behavioral.conditions import SPIKE_WIDTH
from behavioral.stimulus import Floats
from circuits.calibrate.own.bench import CellBench
from circuits.fastspice.clamp import drawn_from
from circuits.ngspice.messages import Corners
from circuits.ngspice.worker import check_cancelled
from circuits.sources import CURRENT_EDGE, SPIKE_EDGE

STEP = -1
"""In place of a port: the beat sets a new level."""
STEP_TIME = 1.5 * CURRENT_EDGE
_NO_TIMES = np.empty(0)


class Beat(NamedTuple):
    """An input spike or a step of the level, and the wait after it."""

    wait: float
    port: int = STEP
    level: float = 0.0
    """The stimulus current or voltage from this beat on."""
    pin: float = 0.0
    """The voltage to which a `to_membrane` pin moves during the wait."""
    weight: float = 1.0
    """How much the beat counts in a fit."""
    span: float = 0.0
    """The time over which errors add up, if that is longer than the wait."""


class Player:
    """A transient from rest. Each beat has two parts: its spike or step, and its wait."""

    def __init__(self, bench: CellBench, pulse_time: float, watched: Sequence[int] = ()) -> None:
        self.bench, self.pulse_time, self.now = bench, pulse_time, 0.0
        self._solver = bench.solver.copy()
        self._watched = [bench.nets[net] for net in watched]
        self._pin = 0 if bench.pin is None else bench.prepared.layout.index[bench.nets[bench.pin]]
        self.rises: list[list[float]] = [[] for _ in watched]
        self.energies: list[float] = []
        self.delivered: list[float] = []
        """Through the `to_membrane` pin, by the end of each part."""

    def copy(self) -> Self:
        other = copy.copy(self)
        other._solver, other.rises = self._solver.copy(), [list(times) for times in self.rises]
        other.energies, other.delivered = list(self.energies), list(self.delivered)
        return other

    @property
    def volts(self) -> Floats:
        return np.array([self._solver.voltage(net) for net in self.bench.nets])

    @property
    def evaluations(self) -> int:
        """How often the solver has evaluated a device."""
        return int(self._solver.memory.solver["evaluations"][0])

    def play(self, beats: Sequence[Beat], times: Floats = _NO_TIMES) -> Floats:
        """Returns every net's voltage at the sorted `times`, which do not change the solution."""
        bench, samples, done = self.bench, [np.zeros((0, len(self.bench.nets)))], 0
        ends = part_ends(beats, self.pulse_time, self.now)
        for beat, (middle, end) in zip(beats, ends.tolist(), strict=True):
            check_cancelled()
            ramp = {} if bench.pin is None else {bench.nets[bench.pin]: ([end], [beat.pin])}
            for until, sources in ((middle, self._sources(beat)), (end, ramp)):
                last = times.searchsorted(until, side="right")
                traced = bench.nets if last > done else ()
                run = self._solver.advance(until, sources, self._watched, traced, times[done:last])
                if traced:
                    samples.append(np.array(list(run.traces.values())).T)
                if traced and sources is ramp and ramp:  # A source's trace shows only its start.
                    pin = samples[-1][:, bench.pin]
                    pin[:] = np.interp(times[done:last], [middle, end], [pin[0], beat.pin])
                for rises, new in zip(self.rises, run.rises.values(), strict=True):
                    rises += new.tolist()
                self.energies.append(run.energy)
                if bench.pin is not None:
                    self.delivered.append(-drawn_from(self._solver, self._pin))
                self.now, done = until, last
        return np.concatenate(samples)

    def _sources(self, beat: Beat) -> dict[str, Corners]:
        bench = self.bench
        if beat.port != STEP:
            net = bench.circuit.input_source(f"in_{bench.ports[beat.port]}")[1].split()[0]
            offsets = SPIKE_EDGE, SPIKE_WIDTH, SPIKE_WIDTH + SPIKE_EDGE
            return {net: ([self.now + t for t in offsets], [bench.supply, bench.supply, 0.0])}
        if not bench.has_level:
            return {}
        source, volts = bench.level_source(beat.level)
        return {source: ([self.now + CURRENT_EDGE], [volts])}


def part_ends(beats: Sequence[Beat], pulse_time: float, start: float = 0.0) -> Floats:
    """For each beat, when its spike or step is over, and when its wait is."""
    lengths = [(STEP_TIME if beat.port == STEP else pulse_time, beat.wait) for beat in beats]
    return np.asarray(start + np.cumsum(lengths).reshape(-1, 2))
