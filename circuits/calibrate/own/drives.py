"""A neuron's spikes under a steady drive from rest, on transistors."""

from typing import NamedTuple

import numpy as np

from behavioral.stimulus import Current, Floats, Stimulus, Voltage
from circuits.calibrate.own.bench import NODE, CellBench, lone_network
from circuits.calibrate.own.player import Beat, Player
from circuits.calibrate.own.scout import Pace
from circuits.ngspice_engine import NgspiceEngine

BRIEF = 4.5
"""Cycles of a drive that is long enough to show a period."""
_ANCHOR_PLACE, _MOST_ANCHOR = 0.55, 0.01


class Drive(NamedTuple):
    stimulus: Stimulus
    duration: float
    interval: float
    spikes: Floats
    energy: float
    """This and the spikes are fastspice's."""


def steady_drive(bench: CellBench, pace: Pace, place: float, cycles: float = BRIEF) -> Drive:
    """At this place in the range of its levels."""
    level, interval = pace.level(place)
    player = Player(bench, pace.pulse_time, [bench.axon or 0])
    player.play([Beat(cycles * interval, level=level)])
    signal = (Voltage if bench.takes_volts else Current)(NODE, [0.0], [level])
    stimulus = Stimulus(currents=[signal] * bench.has_level)
    return Drive(
        stimulus, cycles * interval, interval, np.array(player.rises[0]), sum(player.energies)
    )


def ngspice_over_fastspice(bench: CellBench, pace: Pace) -> float:
    """The ratio of the cell's periods, which fastspice's tables leave a little off 1."""
    drive = steady_drive(bench, pace, _ANCHOR_PLACE)
    engine = NgspiceEngine(None, bench.conditions, cells=[bench.cell])
    run = engine.run(lone_network(bench.cell, bench.knobs), drive.stimulus, drive.duration)
    trains = run.spikes[NODE], drive.spikes
    if (count := min(map(len, trains))) < 2:
        return 1.0
    ratio = np.ptp(trains[0][:count]) / np.ptp(trains[1][:count])
    return float(np.clip(ratio, 1 - _MOST_ANCHOR, 1 + _MOST_ANCHOR))
