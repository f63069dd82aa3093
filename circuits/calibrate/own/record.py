"""The run that a model is fitted to, cut into the stretches between its events."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from behavioral.stimulus import Floats
from circuits.calibrate.own.bench import CellBench
from circuits.calibrate.own.player import STEP, Beat, Player, part_ends
from circuits.calibrate.own.scout import LONGEST_WAIT, PIN_RANGE, Pace

FIRING, MIXED = -2, -3
"""In place of a port: the cell fires or its latch snaps, or several events overlap."""
SHARES = np.unique([0, *np.geomspace(3e-4, 0.1, 14), *np.linspace(0.1, 0.9, 25)])
SHARES = np.append(SHARES, [*(1 - np.geomspace(0.07, 5e-4, 10)), 1])
LAST_CALM = int(np.searchsorted(SHARES, 0.98))
"""From this sample on, a stretch that ends in firing may already be part of it."""


@dataclass(frozen=True, eq=False)
class Record:
    """Each array has one row for each stretch. A stretch starts when its event is over."""

    bench: CellBench
    pace: Pace
    hold: float
    """How long after the cell fires the next stretch starts."""
    times: Floats
    volts: Floats
    """By stretch, sample and net."""
    events: np.ndarray
    """What came before the stretch: a port's number, or `STEP`, `FIRING` or `MIXED`."""
    beats: np.ndarray
    levels: Floats
    weights: Floats
    spans: Floats
    """The time over which an error adds up."""
    running: Floats
    """1 from an input spike until the cell next fires."""
    energies: Floats
    """By beat: during its spike or step, and during its wait."""
    packets: Floats
    """By beat: the charge that its spike sends through the `to_membrane` pin."""

    @cached_property
    def ends_in_firing(self) -> np.ndarray:
        return np.append(self.events[1:] == FIRING, False)

    @cached_property
    def lengths(self) -> Floats:
        return np.asarray(self.times[:, -1] - self.times[:, 0])


def watched_net(bench: CellBench, pace: Pace) -> int | None:
    """The net whose rise is the cell's own event."""
    return pace.latch if bench.axon is None else bench.axon


def training_beats(bench: CellBench, pace: Pace, length: float) -> list[Beat]:
    """Bursts, lone events, long drives and rests. `length` is 1 for a whole run."""
    generator = np.random.default_rng(1)
    if len(pace.intervals) or not bench.ports:
        beats = _level_beats(bench, pace, length, generator)
    else:
        beats = _spike_beats(bench, pace, length, generator)
    place = np.cumsum(generator.normal(0, 0.15, len(beats)))
    pins = PIN_RANGE * bench.supply * np.abs((place + 0.7) % 2 - 1)
    return [beat._replace(pin=pin) for beat, pin in zip(beats, pins.tolist(), strict=True)]


def spread(generator: np.random.Generator, low: float, high: float) -> float:
    """A number between these two, evenly in the logarithm."""
    return float(low * (high / low) ** generator.random())


def _level_beats(
    bench: CellBench, pace: Pace, length: float, generator: np.random.Generator
) -> list[Beat]:
    def drive(place: float, cycles: float) -> list[Beat]:
        level, interval = pace.level(place)
        beat = Beat(cycles * interval, level=level, span=interval)
        if not bench.ports:
            return [beat]
        port, wait = int(generator.integers(len(bench.ports))), beat.wait / 2
        return [beat._replace(wait=wait), beat._replace(wait=wait, port=port)]

    slowest = pace.level(0)[1]
    beats = []
    for part in range(2):
        for number in range(round(32 * length)):
            beats += drive(generator.random(), generator.uniform(0.4, 2.6))
            if number % 6 == 5:
                wait = slowest * spread(generator, 0.3, 10 if pace.can_rest else 3)
                beats.append(Beat(wait, level=pace.quiet, weight=float(bench.has_level)))
        for _ in range(round(8 * length) * (part == 0)):
            beats += drive(0.6, 8)
    # A membrane that is left half full shows its leakage, which sets the power of a long rest.
    for _ in range(round(6 * length) * pace.can_rest):
        beats += [*drive(0.5, generator.uniform(1, 2)), Beat(20 * slowest, level=pace.quiet)]
    return [*beats, Beat((50 if pace.can_rest else 5) * slowest, level=pace.quiet), *drive(0.5, 3)]


def _spike_beats(
    bench: CellBench, pace: Pace, length: float, generator: np.random.Generator
) -> list[Beat]:
    steady = pace.memory / pace.filling  # At this interval it recovers as fast as it fills.
    beats = [Beat(pace.memory / 10)]
    for burst in range(round(108 * length)):
        if burst % 9 == 1:
            count, mean = round(1.5 * pace.filling) + 4, steady * spread(generator, 0.03, 0.3)
        else:
            count, mean = int(generator.integers(1, 14)), steady * spread(generator, 0.05, 2)
        waits = [max(mean * spread(generator, 0.3, 3), pace.pulse_time) for _ in range(count)]
        longest = (0.3, 1.0, 30.0)[(burst % 9 >= 6) + (burst % 9 == 8)]
        waits[-1] = pace.memory * spread(generator, longest / 15, longest)
        level = pace.level(generator.random())[0]
        beats += [Beat(mean, level=level)] * bench.has_level
        for wait in waits:
            port, weight = int(generator.integers(len(bench.ports))), min(1, 25 / count)
            beats.append(Beat(wait, port, level, weight=weight, span=pace.memory / 4))
        beats[-1] = beats[-1]._replace(weight=3.0)
        if burst % 14 == 4:  # Every run starts from rest, to which a slow weight seldom returns.
            beats[-1] = beats[-1]._replace(wait=LONGEST_WAIT, weight=0.0)
    return beats


def record(bench: CellBench, pace: Pace, length: float = 1.0, hold: float | None = None) -> Record:
    """Play the training run. It is played twice if the cell's own events must be found first."""
    beats, watched = training_beats(bench, pace, length), watched_net(bench, pace)
    ends = part_ends(beats, pace.pulse_time)
    if hold is None:
        hold = 1.1 * pace.width + pace.edge + 2e-7 if pace.latch is None else pace.pulse_time
    starts = [0.0, *ends[:-1, 1].tolist()]
    windows = list(zip(starts, ends[:, 0], (beat.port for beat in beats), strict=True))
    if watched is not None:
        first = Player(bench, pace.pulse_time, [watched])
        first.play(beats)
        windows += [(time, time + hold, FIRING) for time in first.rises[0]]
    stretches, running = [], 0.0
    windows = [*sorted(windows), (float(ends[-1, 1]), np.inf, STEP)]
    over, event = 0.0, STEP
    for number, (start, end, kind) in enumerate(windows):
        if start > over:
            stretches.append((over, start, event, running))
        event = kind if start > over or not number else MIXED
        over, running = max(over, end), {STEP: running, FIRING: 0.0}.get(kind, 1.0)
    first_times, last_times, events, runs = np.array(stretches).T
    times = np.minimum(
        first_times[:, None] + np.outer(last_times - first_times, SHARES), last_times[:, None]
    )
    player = Player(bench, pace.pulse_time)
    volts = player.play(beats, times.ravel()).reshape(*times.shape, -1)
    which = np.asarray(np.searchsorted(ends[:, 1], first_times, side="right"))
    levels, weights, spans = np.array([(b.level, b.weight, b.span) for b in beats])[which].T
    delivered = np.diff([0.0, *player.delivered]) if player.delivered else np.zeros(2 * len(beats))
    return Record(
        *(bench, pace, hold, times, volts, events.astype(int), which, levels, weights),
        spans=np.maximum(spans, last_times - first_times),
        running=runs,
        energies=np.reshape(player.energies, (-1, 2)),
        packets=delivered[::2],
    )
