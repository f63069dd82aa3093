"""The last correction of a neuron's model: a few of its sizes, from whole steady drives.

A long drive adds up any error in the period, so the period must be right to a part in a thousand.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from behavioral.batch import Batch
from behavioral.network import Network, Node
from behavioral.numba_engine import NumbaEngine
from behavioral.stimulus import Current, Floats, Stimulus, Voltage
from circuits.calibrate.own.bench import NODE, CellBench, lone_network
from circuits.calibrate.own.patience import Patience
from circuits.calibrate.own.player import Beat, Player
from circuits.calibrate.own.scout import Pace
from circuits.calibrate.own.writing import Written
from circuits.ngspice import map_runs
from circuits.ngspice_engine import NgspiceEngine

_PLACES = (0.25, 0.5, 0.7, 0.95)
_BRIEF, _LONG = 4.5, 70
"""Cycles of a drive. It is long where a node adds spikes up."""
_LATE = 0.004
"""Of an interval: the error in a spike's time that counts as much as a size's `_Size.spread`."""
_ANCHOR_PLACE, _MOST_ANCHOR = 0.55, 0.01


class _Size(NamedTuple):
    name: str
    spread: float
    """How far it may well be off: as a share, or in volts if it is `is_level`."""
    is_level: bool = False


def ngspice_over_fastspice(bench: CellBench, pace: Pace) -> float:
    """The ratio of the cell's periods, which fastspice's tables leave a little off 1."""
    level, interval = pace.level(_ANCHOR_PLACE)
    engine = NgspiceEngine(None, bench.conditions, cells=[bench.cell])
    job = lone_network(bench.cell, bench.knobs), _stimulus(bench, level), _BRIEF * interval
    trains = engine.run(*job).spikes[NODE], _spikes(bench, pace, level, job[2])
    if (count := min(map(len, trains))) < 2:
        return 1.0
    ratio = np.ptp(trains[0][:count]) / np.ptp(trains[1][:count])
    return float(np.clip(ratio, 1 - _MOST_ANCHOR, 1 + _MOST_ANCHOR))


def tune(written: Written) -> None:
    """Correct the grid's points."""
    cell, sizes = written.cell, _sizes(written)
    values, model = cell.sheet.values, cell.sheet.model(NODE)
    adds_up = bool(written.reset and written.reset.added)
    engine, spreads = NumbaEngine(threads=1, tolerance=1e-7), np.array([s.spread for s in sizes])
    patience = Patience()
    nudges = 0.1 * np.eye(len(sizes) + 1)[1:] * spreads[:, None]

    def correct(point: int) -> None:
        bench, pace = cell.records[point].bench, cell.records[point].pace
        own = {name: float(each[point]) for name, each in values.items()}
        network = Network([Node(NODE, model=NODE, values=own)], inputs=(), models={NODE: model})
        batch = Batch(
            values={
                f"{NODE}.{s.name}": _moved(s, own[s.name], n)
                for s, n in zip(sizes, nudges, strict=True)
            }
        )
        rows = [np.column_stack([0 * spreads, np.eye(len(sizes))])]
        for place in _PLACES[: None if bench.has_level else 1] if len(pace.intervals) else ():
            level, interval = pace.level(place)
            duration = interval * (_LONG if adds_up and place in _PLACES[1:3] else _BRIEF)
            measured = _spikes(bench, pace, level, duration)
            run = engine.run_batch(
                network,
                _stimulus(bench, level),
                duration,
                batch,
                max_spikes=10_000,
                progress=patience.of_run(),
            )
            members, times = run.spikes_of(NODE)
            trains = [times[members == member] for member in range(batch.size)]
            if count := min(len(measured), *map(len, trains)):
                first, *others = (train[:count] for train in trains)
                late = np.column_stack(
                    [first - measured[:count], *(10 * (t - first) for t in others)]
                )
                rows.append(
                    late
                    / (_LATE * interval * np.sqrt(count * np.arange(1, count + 1) ** 0.5))[:, None]
                )
        table = np.vstack(rows)
        changes = spreads * np.clip(np.linalg.lstsq(table[:, 1:], -table[:, 0])[0], -5, 5)
        for size, change in zip(sizes, changes, strict=True):
            values[size.name][point] = _moved(size, own[size.name], change)

    map_runs(correct, range(cell.grid_size))


def _sizes(written: Written) -> Sequence[_Size]:
    cell, values = written.cell, written.cell.sheet.values
    sizes = [_Size(f"c_{cell.labels[cell.slow[0]]}", 0.003)]
    sizes += [_Size("v_th", 1e-3, is_level=True)] * ("v_th" in values)
    added = written.reset.added if written.reset else ()
    sizes += [_Size(f"reset_{cell.labels[net]}", 0.01) for net in added]
    steered = (flow.name.replace("i_", "i0_", 1) for flow in written.flows if flow.terms)
    return sizes + [_Size(name, 0.01) for name in steered if name in values]


def _moved(size: _Size, value: float, change: Floats) -> Floats:
    return value + change if size.is_level else value * np.exp(change)


def _stimulus(bench: CellBench, level: float) -> Stimulus:
    signal = (Voltage if bench.takes_volts else Current)(NODE, [0.0], [level])
    return Stimulus(currents=[signal] * bench.has_level)


def _spikes(bench: CellBench, pace: Pace, level: float, duration: float) -> Floats:
    player = Player(bench, pace.pulse_time, [bench.axon or 0])
    player.play([Beat(duration, level=level)])
    return np.array(player.rises[0])
