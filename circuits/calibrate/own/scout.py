"""Finding what drives a cell, and how fast it moves, with no hint from its designer."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from behavioral.conditions import SPIKE_WIDTH
from behavioral.errors import SimulationError
from behavioral.stimulus import Floats
from circuits.calibrate.own.bench import CellBench
from circuits.calibrate.own.player import STEP_TIME, Beat, Player

LONGEST_WAIT = 20.0
PIN_RANGE = 0.7
"""The share of the supply up to which a synapse's membrane is taken."""
_CURRENTS = (0.0, *np.geomspace(1e-13, 1e-4, 28).tolist())
_VOLTAGE_STEP = 0.04
_SHORTEST_INTERVAL, _LONG_INTERVAL, _RANGE = 30e-6, 20e-3, 60
_MOST_DUTY = 0.12
_SATURATED = 0.8
"""If twice the current leaves this much of the interval, a refractory time has taken over."""
_MOST_EVALUATIONS = 100_000
"""Of each device, in waiting for three spikes."""
_MOST_BURST = 1024
LEAST_MOVE = 2e-3
"""Volts. A cell that a burst moves by less remembers nothing."""


@dataclass(frozen=True)
class Pace:
    """What a scout found. A cell that does not fire has no `intervals`."""

    pulse_time: float = 1.2 * SPIKE_WIDTH
    """How long an input spike takes, with its edges."""
    levels: Floats = field(default_factory=lambda: np.zeros(1))
    """Stimulus levels that make it fire, from slowly to fast."""
    intervals: Floats = field(default_factory=lambda: np.zeros(0))
    weak: float = 0.0
    """The level just below the first of them."""
    quiet: float = 0.0
    """The level at which it rests, if it can."""
    can_rest: bool = True
    width: float = 0.0
    """Of its widest spike."""
    edge: float = 0.0
    """The time that a spike takes to fall."""
    filling: int = 1
    """How many input spikes in a row nearly saturate it."""
    memory: float = 1e-3
    """The time in which it then recovers."""
    latch: int | None = None
    """In a cell with no axon, a net that snaps high some time after an input spike."""

    def level(self, place: float) -> tuple[float, float]:
        """A level from `weak` at 0 to the strongest at 1, and about its interval."""
        if not len(self.intervals):
            return float(np.quantile(self.levels, place)), self.memory
        position, steps = place * len(self.levels), np.arange(len(self.levels) + 1)
        interval = np.exp(np.interp(position, steps[1:], np.log(self.intervals)))
        return float(np.interp(position, steps, [self.weak, *self.levels])), float(interval)

    def place(self, interval: float) -> float:
        """Where `level` gives this interval, or the nearest that it can."""
        places = np.linspace(0, 1, len(self.intervals) + 1)[1:]
        return float(np.interp(-np.log(interval), -np.log(self.intervals), places))


def scout(bench: CellBench) -> Pace:
    """Drive the bench with ever stronger levels, or with ever more spikes."""
    pace = Pace(_pulse_time(bench)) if bench.ports else Pace()
    if bench.axon is not None and (bench.has_level or not bench.ports):
        pace = _scout_levels(bench, pace)
    elif bench.takes_volts:
        pace = replace(pace, levels=_voltages(bench))
    if bench.ports and not len(pace.intervals):
        pace = _scout_spikes(bench, pace)
    return pace


def _pulse_time(bench: CellBench) -> float:
    times = SPIKE_WIDTH * np.geomspace(1.05, 40, 60)
    volts = Player(bench, times[0]).play([Beat(times[-1], 0)], times)[:, bench.spike_pins[0]]
    return float(1.1 * times[np.flatnonzero(volts > 0.02 * bench.supply).max(initial=0)])


def _voltages(bench: CellBench) -> Floats:
    count = min(round(bench.supply / _VOLTAGE_STEP), 60) + 1
    return np.asarray(np.linspace(0, bench.supply, count) - bench.cell.resting_input(bench.knobs))


def _scout_levels(bench: CellBench, pace: Pace) -> Pace:
    tried = (
        _voltages(bench).tolist() if bench.takes_volts else _CURRENTS if bench.has_level else [0]
    )
    rows: list[tuple[float, float, float, float]] = []
    for level in tried:
        rows.append((level, *_firing(bench, pace, level)))
        _, interval, width, _ = rows[-1]
        slowest = max((row[1] for row in rows[:-1] if np.isfinite(row[1])), default=0.0)
        is_too_fast = np.isinf(interval) or interval < _shortest(width, slowest)
        is_too_fast |= len(rows) > 1 and _SATURATED * rows[-2][1] < interval < slowest / 3
        if slowest and is_too_fast and not bench.takes_volts and level > 1e-11:
            break
    table = np.array(rows)
    firing = np.flatnonzero(np.isfinite(table[:, 1]))
    if not len(firing):
        return replace(pace, memory=1.0)
    if bench.takes_volts and table[firing[0], 1] < table[firing[-1], 1]:
        table = table[::-1]  # A lower voltage makes it fire faster.
    levels, intervals, widths, edges = table.T
    usable = _usable(intervals, widths)
    weak = levels[max(usable[0] - 1, 0)]
    silent = np.isinf(intervals[: usable[0]])
    is_quiet_at_rest = not bench.takes_volts or np.isinf(intervals[np.abs(levels).argmin()])
    return replace(
        pace,
        levels=levels[usable],
        intervals=np.minimum.accumulate(intervals[usable]),
        weak=float(weak),
        quiet=0.0 if is_quiet_at_rest else float(levels[max(silent.sum() - 2, 0)]),
        can_rest=bool(silent.any() and bench.has_level),
        width=float(widths[usable].max()),
        edge=float(np.median(edges[usable])),
        memory=float(np.median(intervals[usable])),
    )


def _shortest(width: Any, slowest: float) -> Any:
    """The shortest interval that is fitted. A cell that is never slow may have a wide spike."""
    roomy = np.maximum(_SHORTEST_INTERVAL, width / _MOST_DUTY)
    return np.maximum(np.minimum(roomy, slowest / 4), 1.5 * width)


def _usable(intervals: Floats, widths: Floats) -> np.ndarray:
    """The steps at which the rate follows the level, and the spike is a small part of a cycle."""
    steps = np.flatnonzero(np.isfinite(intervals))
    steps = steps[steps <= intervals.argmin()]
    roomy = intervals[steps] >= _shortest(widths[steps], intervals[steps[0]])
    steps = steps[: max(roomy.sum(), 3)]
    longest = max(_LONG_INTERVAL, _RANGE * intervals[steps[-1]])
    steps = steps[intervals[steps] <= longest]
    # A cell that fires by itself hardly feels the weakest levels.
    unmoved = intervals[steps] > 0.9 * intervals[steps[0]]
    return steps[max(unmoved.sum() - 1, 0) :]


def _firing(bench: CellBench, pace: Pace, level: float) -> tuple[float, float, float]:
    """The second interval under a steady level, and the width and the fall time of a spike."""
    assert bench.axon is not None
    player, wait = Player(bench, pace.pulse_time, [bench.axon]), 1e-6
    (rises,) = player.rises
    try:
        while len(rises) < 3 and wait < LONGEST_WAIT:
            player.play([Beat(wait, level=level)])
            if player.evaluations > _MOST_EVALUATIONS * len(bench.devices):
                break  # It swings inside, and never at its axon.
            wait = 1.1 * (rises[1] - rises[0]) if len(rises) == 2 and wait < 1e-5 else 2 * wait
        if len(rises) < 3:
            return np.inf, 0.0, 0.0
        interval = rises[2] - rises[1]
        ages = interval * np.geomspace(1e-6, 1, 400)
        again = Player(bench, pace.pulse_time)
        axon = again.play([Beat(rises[1] + interval, level=level)], rises[0] + ages)[:, bench.axon]
    except SimulationError:  # So strong a current drives the membrane past the supply.
        return np.inf, 0.0, 0.0
    # Not every axon swings from rail to rail.
    peak = axon.max()
    after_peak = ages >= ages[(axon >= min(0.75 * bench.supply, 0.99 * peak)).argmax()]
    low = max(axon[after_peak].min(), 0.0)
    falls = [ages[(after_peak & (axon < low + s * (peak - low))).argmax()] for s in (0.7, 0.1)]
    return interval, float(falls[1]), float(max(falls[1] - falls[0], 0.0))


def _scout_spikes(bench: CellBench, pace: Pace) -> Pace:
    pin = PIN_RANGE * bench.supply / 3
    farads = bench.at(bench.rest[None]).farads[0, bench.inner]
    player = Player(bench, pace.pulse_time, bench.inner)
    player.play([Beat(1e-3, pin=pin)])
    start = player.volts[bench.inner]
    counts, moves = [0], [0 * start]
    while counts[-1] < _MOST_BURST:
        count = max(counts[-1] // 2, 1)
        player.play([Beat(2 * pace.pulse_time, 0, pin=pin)] * count)
        counts.append(counts[-1] + count)
        moves.append(player.volts[bench.inner] - start)
        if (
            len(counts) > 4
            and farads @ (moves[-1] - moves[-3]) ** 2 <= 0.01 * farads @ moves[-1] ** 2
        ):
            break
    if not bench.inner:
        return pace
    main = int((farads * moves[-1] ** 2).argmax())
    shares = np.array(moves)[:, main] / (moves[-1][main] or 1.0)
    filling = np.interp(0.8, np.maximum.accumulate(shares), counts)
    ages, end, before = np.geomspace(1e-6, LONGEST_WAIT, 150), player.now, player.copy()
    rest = [Beat(LONGEST_WAIT, pin=pin)]
    left = (player.play(rest, end + ages)[:, bench.inner[main]] - start[main]) / moves[-1][main]
    memory = float(ages[(left < 0.3).argmax()] if left.min() < 0.3 else LONGEST_WAIT / 10)
    if abs(moves[-1][main]) > LEAST_MOVE and memory > 4 * pace.pulse_time:
        pace = replace(pace, filling=int(np.ceil(filling)), memory=memory)
    # Of the nets that rise by themselves, the one with the sharpest edge marks the event.
    edges = {}
    for net, rises in zip(bench.inner, player.rises, strict=True):
        if late := [time for time in rises if time > end + STEP_TIME]:
            around = end + (late[0] - end) * np.array([0.995, 1.005, *np.geomspace(1.0001, 3, 200)])
            volts = before.copy().play(rest, np.sort(around))[np.argsort(np.argsort(around)), net]
            edges[net] = volts[1] - volts[0]
            if net == bench.axon:
                low = (volts[2:] < 0.1 * bench.supply).argmax()
                pace = replace(pace, width=float(around[2 + low] - late[0]))
    sharp = {net: rise for net, rise in edges.items() if rise > 0.3 * bench.supply}
    if bench.axon is None and sharp:
        return replace(pace, latch=max(sharp, key=sharp.__getitem__))
    return pace
