"""Which nets of a cell are too slow to be taken as settled."""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from behavioral.stimulus import Floats
from circuits.calibrate.own.bench import CellBench
from circuits.calibrate.own.flows import beside_pin, net_currents, steering
from circuits.calibrate.own.record import LAST_CALM, Record, watched_net
from circuits.calibrate.own.samples import Settled, draw_samples, steady_farads

MAX_SLOW_NODES = 6
SWING = 0.15
"""Volts. An error in a voltage counts as its share of this."""
USUAL_CHARGE = 60e-15
"""What a membrane needs to fire, against which a synapse's small charges are judged."""
_SAMPLES, _SMALL = 150, 0.05
_STILL = 2e-4
"""Volts. A net that moves by less stands still."""
_LAG, _MEMORY = 2e-3, 3.0
"""A net that is this many volts from settled may steer a spike's effect by so many tolerances."""
_BRIEF = 0.01
"""Of a stretch's age: long enough for a net behind a closed switch to settle, and no other."""


class SlowNodes:
    """Ranks the nets by how much it spoils the cell's motion to take each one as settled."""

    def __init__(self, records: Sequence[Record], main: int | None, given: Sequence[int]) -> None:
        self._records = records
        # The last of a rise is left to the threshold, which has a term for the trigger's lag.
        self._samples = [draw_samples(each, main, _SAMPLES, LAST_CALM - 4) for each in records]
        self._ranked = list(given)
        bench, watched = records[0].bench, watched_net(records[0].bench, records[0].pace)
        swings = np.max([np.ptp(samples.volts, axis=0) for samples in self._samples], axis=0)
        self._candidates = {net for net in bench.inner if swings[net] > _STILL} - {watched}
        if watched is not None and main is not None and watched not in given:
            # So are the trigger's own small nodes.
            farads = steady_farads(bench.at(self._samples[0].volts).farads)
            self._candidates -= {
                net
                for net in bench.inner
                if farads[net] < _SMALL * farads[main]
                and net in steering(bench, [main, net], [watched])
            }
        self._errors = {len(given): self._error(self._ranked)}

    def within(self, tolerance: float) -> list[int]:
        """The fewest nets that meet the tolerance, or else all that help much."""
        while min(self._errors.values()) > tolerance and len(self._ranked) < MAX_SLOW_NODES:
            left = self._candidates - set(self._ranked)
            if not left:
                break
            errors = {net: self._error([*self._ranked, net]) for net in sorted(left)}
            self._ranked.append(min(errors, key=errors.__getitem__))
            self._errors[len(self._ranked)] = min(errors.values())
        enough = max(tolerance, 1.5 * min(self._errors.values()))
        slow = self._ranked[: min(n for n, error in self._errors.items() if error <= enough)]
        # Where only two nets together help, useless ones may have been ranked before them.
        for net in slow[min(self._errors) : -1]:
            fewer = [other for other in slow if other != net]
            slow = fewer if self._error(fewer) <= enough else slow
        while len(slow) < MAX_SLOW_NODES and self._candidates - set(slow):
            gains = _memories(self._records, slow, sorted(self._candidates - set(slow)))
            if max(gains.values()) < _MEMORY * tolerance:
                break
            slow.append(max(gains, key=gains.__getitem__))
        return slow

    def _error(self, slow: Sequence[int]) -> float:
        squares = []
        for record, samples in zip(self._records, self._samples, strict=True):
            bench, settled = record.bench, Settled(record, slow, samples)
            real = bench.clamp(slow, samples.volts, samples.spans, _BRIEF * samples.ages)
            currents = [settled.gathered(net_currents(bench, s)) for s in (real, settled.clamped)]
            stored = settled.gathered(real.charges - settled.clamped.charges)
            missed = currents[0] - currents[1] + stored / samples.spans[:, None]
            errors = np.minimum(np.abs(missed) * sensitivities(settled, slow, currents[0]), 1)
            # Where settling sets the cell off, the sample is lost, which is no gain.
            each = np.where(settled.weights > 0, np.sum(errors**2, axis=1), 1e-4)
            squares.append(np.average(each, weights=samples.weights))
        return float(np.sqrt(np.mean(squares)))


def _memories(
    records: Sequence[Record], slow: Sequence[int], others: Sequence[int]
) -> dict[int, float]:
    """The error in what input spikes do that each of the `others` would take away.

    A net that holds a weight draws no current that matters between spikes, and still counts.
    """
    gains = dict.fromkeys(others, 0.0)
    for record, port in product(records, range(len(records[0].bench.ports))):
        bench, rows = record.bench, np.flatnonzero(record.events[1:] == port) + 1
        before, packets = record.volts[rows - 1, -1], record.packets[record.beats[rows]]
        effects = np.column_stack(
            [record.volts[rows, 0][:, slow[:1]] / SWING, packets / (np.abs(packets).mean() + 6e-15)]
        )
        # One that has settled by the time of each spike remembers nothing.
        lags = before - bench.clamp(slow, before, np.ones(len(rows))).volts
        known = _left_over(effects, before[:, bench.kept(slow)])
        for net in others:
            if np.nanstd(lags[:, net]) > _LAG:
                left = _left_over(effects, before[:, [*bench.kept(slow), net]])
                gains[net] = max(gains[net], (known - left) * (left < known / 2))
    return gains


def _left_over(effects: Floats, volts: Floats) -> float:
    """Their root mean square after a polynomial of these voltages is taken away."""
    scaled = (volts - volts.mean(axis=0)) / (volts.std(axis=0) + _LAG)
    columns = [np.ones(len(volts)), *(each**power for each in scaled.T for power in range(1, 6))]
    design = np.transpose(columns + [one * other for one, other in combinations(scaled.T, 2)])
    return float(np.sqrt(np.mean((effects - design @ np.linalg.lstsq(design, effects)[0]) ** 2)))


def sensitivities(settled: Settled, slow: Sequence[int], currents: Floats) -> Floats:
    """The error, as a share, that an ampere too much makes at each kept net."""
    by_net = 1 / (SWING * settled.admittances)
    by_net[:, : len(slow)] *= importances(settled.bench, slow, settled.clamped.farads)
    if settled.bench.pin is not None:
        amps = np.abs(currents[:, -1])
        # A current that is small beside the others can still fill a membrane in a long wait.
        mean = np.average(amps, weights=settled.samples.weights)
        least = np.minimum(0.05 * mean, 2 * USUAL_CHARGE / settled.samples.spans)
        by_net[:, -1] = 1 / (amps + least + 1e-15)
    return np.asarray(by_net)


def importances(bench: CellBench, slow: Sequence[int], farads: Floats) -> Floats:
    """A net that holds little charge beside the main one, the first, may be further off.

    That does not hold for one that steers the output.
    """
    own = steady_farads(farads[:, list(slow)])
    beside = beside_pin(bench, slow)
    least = [1.0 if net in beside else 0.15 for net in slow]
    return np.asarray(np.clip(np.sqrt(own / own[:1]), least, 1))
