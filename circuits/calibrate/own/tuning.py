"""The last correction of a neuron's model: its sizes, threshold and reset, from whole drives.

A long drive adds up any error in the period, so the period must be right to a part in a thousand.
"""

import re
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from behavioral.batch import Batch
from behavioral.network import Network, Node
from behavioral.numba_engine import NumbaEngine
from behavioral.stimulus import Floats
from circuits.calibrate.own.bench import NODE
from circuits.calibrate.own.drives import BRIEF, Drive, steady_drive
from circuits.calibrate.own.metering import meter
from circuits.calibrate.own.patience import Patience
from circuits.calibrate.own.record import Record
from circuits.calibrate.own.writing import Written
from circuits.ngspice import map_runs

_PLACES = (0.18, 0.3, 0.41, 0.52, 0.63, 0.74, 0.85, 0.97)
_LONG_PLACES, _LONG = _PLACES[3:6:2], 70
"""Where a drive lasts so many cycles, if a node adds spikes up."""
_LATE, _MOST_LATE = 0.01, 3.0
"""Of an interval: the error in a spike's time that counts as much as a size's `_Size.spread`."""
_AHEAD = 20
"""Spikes to which a short drive's last error is carried on."""
_OUTLIER, _NEAR_ENOUGH = 2.0, 1.0
_ROUNDS, _NUDGE, _STEPS = 4, 0.05, np.array([0.15, 0.4, 1.0])
_SECONDS = 6.0
_KNOTS, _TRIM = 8, 0.02
"""Of a trim's curve, and its spread as a share of the node's swing."""


class _Size(NamedTuple):
    name: str
    spread: float
    """How far it may well be off: as a share, or in its own unit if it `is_level`."""
    is_level: bool = False


def tune(written: Written) -> None:
    """Correct the grid's points. If that is not enough, the reset gets curves of the drive."""
    cell, sizes, patience = written.cell, _sizes(written), Patience()
    adds_up = bool(written.reset and written.reset.added)
    drives = map_runs(lambda record: _drives(record, adds_up), cell.records[: cell.grid_size])

    def corrected() -> float:
        model, values = cell.sheet.model(NODE), cell.sheet.values

        def correct(point: int) -> float:
            own = {name: float(each[point]) for name, each in values.items()}
            network = Network([Node(NODE, model=NODE, values=own)], inputs=(), models={NODE: model})
            runs = _Runs(network, own, sizes, drives[point], patience)
            changes, error = runs.best(_SECONDS / cell.grid_size)
            for size, change in zip(sizes, changes, strict=True):
                values[size.name][point] = _moved(size, own[size.name], change)
            return error

        points = [point for point in range(cell.grid_size) if drives[point]]
        return float(np.mean(map_runs(correct, points) or [0]))

    fitted = {name: values.copy() for name, values in cell.sheet.values.items()}
    if corrected() > _NEAR_ENOUGH and written.reset and cell.bench.has_level:
        cell.sheet.values.update(fitted)
        sizes += _add_trims(written)
        corrected()
    if written.reset:
        meter(cell.sheet, drives)


def _drives(record: Record, adds_up: bool) -> list[Drive]:
    bench, pace = record.bench, record.pace
    places = _PLACES[: None if bench.has_level else 1] if len(pace.intervals) else ()
    if not record.hold:  # A continuous spike is slow to run, and has few sizes to tune.
        places = places[::3]
    is_long = {place: adds_up and (place in _LONG_PLACES or len(places) == 1) for place in places}
    drives = (steady_drive(bench, pace, at, _LONG if is_long[at] else BRIEF) for at in places)
    return [drive for drive in drives if len(drive.spikes) > 1]


class _Runs:
    """One point's model under its drives. A *change* moves each size by so many of its spreads."""

    def __init__(
        self,
        network: Network,
        values: Mapping[str, float],
        sizes: Sequence[_Size],
        drives: Sequence[Drive],
        patience: Patience,
    ) -> None:
        self._network, self._values, self._sizes, self._drives = network, values, sizes, drives
        self._engine, self._patience = NumbaEngine(threads=1, tolerance=1e-6), patience

    def best(self, seconds: float) -> tuple[Floats, float]:
        """The change, by Gauss-Newton steps that must each help, and the error that is left.

        No further step is begun after so much CPU time.
        """
        ones = np.eye(len(self._sizes))
        change, slopes = 0 * ones[0], None
        errors = [each[0] for each in self._errors(change[None])]
        deadline = time.thread_time() + seconds
        for _ in range(_ROUNDS):
            if is_fresh := slopes is None:
                nudged = self._errors(change + _NUDGE * ones)
                slopes = [(n - e).T / _NUDGE for n, e in zip(nudged, errors, strict=True)]
            assert slopes is not None
            weights = [(1 + each @ each / _OUTLIER**2) ** -0.25 for each in errors]
            design = np.vstack([ones, *(w * s for w, s in zip(weights, slopes, strict=True))])
            wanted = np.hstack([change, *(w * e for w, e in zip(weights, errors, strict=True))])
            step = np.linalg.lstsq(design, -wanted)[0]
            tried = change + np.outer(_STEPS, step / max(np.abs(step).max() / 4, 1))
            found = self._errors(tried)
            costs, before = _cost(tried, found), _cost(change, errors)
            if costs[best := costs.argmin()] < before:
                change, errors = tried[best], [each[best] for each in found]
            is_done = before - costs[best] < 1 and (is_fresh or _STEPS[best] == 1)
            if is_done or time.thread_time() > deadline:
                break
            slopes = slopes if _STEPS[best] == 1 else None
        return change, float(np.quantile([np.linalg.norm(each) for each in errors], 0.75))

    def _errors(self, changes: Floats) -> list[Floats]:
        """For each drive and each change, how late the spikes are."""
        moved = {
            f"{NODE}.{size.name}": _moved(size, self._values[size.name], column)
            for size, column in zip(self._sizes, changes.T, strict=True)
        }
        errors = []
        for stimulus, duration, interval, spikes, _ in self._drives:
            members, times = self._engine.run_batch(
                *(self._network, stimulus, max(duration, spikes[-1] + interval / 2)),
                Batch(values=moved),
                max_spikes=100 * len(spikes) * len(changes),
                progress=self._patience.of_run(),
            ).spikes_of(NODE)
            trains = [times[members == member][: len(spikes)] for member in range(len(changes))]
            errors.append(np.array([_lateness(train, spikes, interval) for train in trains]))
        return errors


def _lateness(train: Floats, measured: Floats, interval: float) -> Floats:
    """A spike that is missing is as late as the one before it, and then some."""
    late = (train - measured[: len(train)]) / interval
    late = np.append(late, [late[-1] + 0.1 if len(late) else 1.0] * (len(measured) - len(late)))
    ahead = late[-1] + max(_AHEAD - len(late), 0) * (late[-1] - late[-2])
    return np.append(late / np.sqrt(len(late)), ahead).clip(-_MOST_LATE, _MOST_LATE) / _LATE


def _cost(changes: Floats, errors: Sequence[Floats]) -> Floats:
    """A drive that no change can mend must not spoil the others."""
    each = (np.sqrt(1 + np.sum(own**2, axis=-1) / _OUTLIER**2) for own in errors)
    return np.asarray(np.sum(changes**2, axis=-1) + 2 * _OUTLIER**2 * sum(each))


def _sizes(written: Written) -> list[_Size]:
    cell, reset = written.cell, written.reset
    sizes = [_Size(f"c_{cell.labels[cell.slow[0]]}", 0.003), _Size("t_refractory", 0.05)]
    sizes += [_Size(n, 2e-3, True) for n in cell.sheet.values if re.match("v_(th$|over)", n)]
    if reset:
        sizes += [_Size(f"reset_{cell.labels[net]}", 0.01) for net in reset.added]
        sizes += [_Size(f"reset_{cell.labels[net]}_0", 1e-3, True) for net in reset.sets[:1]]
    sizes += [_Size(f.name.replace("i_", "i0_", 1), 0.01) for f in written.flows if f.terms]
    return [size for size in sizes if size.name in cell.sheet.values]


def _add_trims(written: Written) -> list[_Size]:
    """For the main node, and for another that a spike throws far, which may hold it back."""
    cell, sheet, sizes = written.cell, written.cell.sheet, []
    record = cell.records[int(cell.fires.argmax())]
    rows = np.flatnonzero(record.ends_in_firing)
    jumps = np.median(np.abs(record.volts[rows + 1, 0] - record.volts[rows, -4]), axis=0)[cell.slow]
    thrown = {0, int(jumps.argmax())}
    shares = np.concatenate(
        [
            r.pace.levels / top
            for r, top in zip(cell.records, sheet.values["strongest"], strict=True)
        ]
    )
    place, low, high = "v_in/strongest", shares.min(), shares.max()
    if not cell.bench.takes_volts:
        place = "(clip((i_in + mem_current)/strongest, 0, inf))**0.33"
        low, high = np.cbrt([max(low, 0), high])
    for k in sorted(thrown):
        names = [f"trim_{cell.labels[cell.slow[k]]}_{n}" for n in range(_KNOTS)]
        sizes += [_Size(sheet.parameter(n, "volt", 0, True), _TRIM * jumps[k], True) for n in names]
        span = f"{low:.2f}, {high + 0.01:.2f}"
        curve = f"curve(clip({place}, {span}), {span}, {', '.join(names)})"
        sheet.fields["reset"] += f"\n{cell.states[k]} += {curve}"
    return sizes


def _moved(size: _Size, value: float, spreads: Floats) -> Floats:
    change = size.spread * spreads
    return value + change if size.is_level else value * np.exp(change)
