"""Finding models for a cell, from the simplest on, over the whole grid of its knobs."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from behavioral.calibration.cell_part import CellCalibration
from behavioral.cells.cell import Cell
from behavioral.cells.netlist_hash import netlist_hash
from behavioral.conditions import Conditions
from behavioral.errors import InputError, ModelError, SimulationError
from behavioral.progress import Progress
from circuits.calibrate.own.bench import CellBench
from circuits.calibrate.own.currents import into
from circuits.calibrate.own.drives import ngspice_over_fastspice
from circuits.calibrate.own.forms import form_of
from circuits.calibrate.own.polish import TooRough, polish
from circuits.calibrate.own.record import Record, record
from circuits.calibrate.own.reduction import TOLERANCES, Reduction
from circuits.calibrate.own.samples import Samples, Settled, draw_samples, jittered, main_node
from circuits.calibrate.own.scout import Pace, scout
from circuits.calibrate.own.sheet import total
from circuits.calibrate.own.shifts import Shifts, rounded
from circuits.calibrate.own.slow_nodes import SlowNodes
from circuits.calibrate.own.tuning import tune
from circuits.calibrate.own.writing import Written, write_model
from circuits.ngspice import map_runs

_LEAST_POINTS = {1: 6, 2: 4, 3: 3}
_SAMPLES, _JITTERED, _BORROWED = 420, 200, 80
_SHORT_RUN = 0.25
_SLOW_EDGE = 0.01
"""A spike that falls in more than this share of the shortest interval may be no event at all."""


def knob_grid(cell: Cell) -> dict[str, list[float]]:
    """The knobs' values that are measured. A cubic needs more of them than some declare."""
    least = _LEAST_POINTS.get(len(cell.knobs), 0)
    return {
        name: sorted({*rounded(np.geomspace(knob.min, knob.max, max(knob.points, least)), 12)})
        for name, knob in cell.knobs.items()
    }


def grid_points(grid: Mapping[str, Sequence[float]]) -> list[dict[str, float]]:
    return [dict(zip(grid, point, strict=True)) for point in itertools.product(*grid.values())]


class Finder:
    """Measures the cell once at each grid point, and once for each shifted device."""

    def __init__(self, cell: Cell, conditions: Conditions, shifts: Shifts, progress: Progress):
        if unknown := cell.ports_of("level_in", "level_out", "voltage_out"):
            raise InputError(
                f"cell '{cell.name}': no model can be found for its {cell.ports[unknown[0]]} port "
                f"{unknown[0]}; name a shipped model, or write a [model] table"
            )
        if len(cell.ports_of("spike_out", "to_membrane")) != 1:
            raise InputError(f"cell '{cell.name}' needs one spike_out or one to_membrane port")
        self._cell, self._conditions, self._progress = cell, conditions, progress
        self._grid, self._shifts = knob_grid(cell), shifts
        self._benches = [CellBench(cell, conditions, k, progress) for k in grid_points(self._grid)]
        self._usual = CellBench(cell, conditions, cell.knob_values({}), progress)
        if any(bench.nets != self._usual.nets for bench in self._benches):
            raise InputError(
                f"cell '{cell.name}': its knobs add or remove nets, which no found model follows"
            )
        label = f"scouting {cell.name}"
        *self._paces, self._usual_pace = map_runs(
            scout, [*self._benches, self._usual], progress=progress, label=label
        )
        sizes = [len(points) for points in self._grid.values()]
        self._places = np.array(list(itertools.product(*map(range, sizes))))
        corners = itertools.product(*((0, size - 1) for size in sizes))
        leads = [tuple(size // 2 for size in sizes), *corners]
        self._leads = list(dict.fromkeys(self._places.tolist().index(list(at)) for at in leads))

    def models(self) -> Iterator[CellCalibration]:
        """Each is closer to the circuit than the one before, or takes its spike another way."""
        pace = self._paces[self._leads[0]]
        is_slow = len(pace.intervals) and pace.edge > _SLOW_EDGE * pace.intervals[-1]
        ways = [self._models(continuous) for continuous in [False, True][: 1 + bool(is_slow)]]
        while ways:
            if model := next(way := ways.pop(0), None):
                yield model
                ways.append(way)

    def _models(self, is_continuous: bool) -> Iterator[CellCalibration]:
        records = self._records(is_continuous)
        bench, leads = self._usual, [records[lead] for lead in self._leads]
        firing = [each for each in records if each.ends_in_firing.any()]
        if bench.axon is not None and not firing:
            raise bench.error(
                f"it never spikes: its output does not rise through {bench.supply / 2:g} V, "
                "whatever its input"
            )
        main = main_node(leads[0] if leads[0] in firing or not firing else firing[0])
        given = [net for net in (main, bench.axon if is_continuous else None) if net is not None]
        slow_nodes = SlowNodes([leads[0], *leads[1:][:: max(len(leads) - 2, 1)]], main, given)
        drawn = [draw_samples(each, main, _SAMPLES) for each in records]
        # One curve costs little, and its error would add up over every cycle of a neuron.
        for tolerance in TOLERANCES if bench.inner else TOLERANCES[-1:]:
            self._progress(f"fitting {self._cell.name}", 0, 0)
            slow = slow_nodes.within(tolerance)
            moved = [*slow, *(net for net in (bench.pin, bench.voltage_in) if net is not None)]

            def settled(point: int, slow: list[int] = slow, moved: list[int] = moved) -> Settled:
                own = drawn[point]
                if point >= len(self._benches):
                    own = own.take(slice(_SAMPLES // 2))
                samples = own + jittered(own.take(slice(_JITTERED)), moved)
                return Settled(records[point], slow, self._with_neighbours(samples, point, drawn))

            points = map_runs(settled, range(len(records)))
            with suppress(TooRough, ModelError, SimulationError, np.linalg.LinAlgError):
                yield from self._entries(
                    Reduction(points, slow, self._leads, tolerance, len(self._benches))
                )

    def anchored(self, entry: CellCalibration) -> CellCalibration:
        """The chosen model of a neuron, with ngspice's period in place of fastspice's."""
        if not len(self._usual_pace.intervals) or "running" in entry.cell.equations.declarations:
            return entry
        slowness = ngspice_over_fastspice(self._usual, self._usual_pace)
        main = next(name for name in entry.parameters if name.startswith("c_"))
        farads = rounded(slowness * np.array(entry.parameters[main]), 7)
        return replace(entry, parameters={**entry.parameters, main: farads})

    def _records(self, is_continuous: bool) -> list[Record]:
        """Those of the grid, a short one at the default knobs, and the same with each shift."""
        pace = self._usual_pace
        wider = replace(pace, width=1.3 * pace.width)
        jobs = [(bench, pace, 1.0) for bench, pace in zip(self._benches, self._paces, strict=True)]
        jobs += [(bench, wider, _SHORT_RUN) for bench in self._shifts.benches(self._usual)]

        def run(job: tuple[CellBench, Pace, float]) -> Record:
            return record(*job, hold=0.0 if is_continuous else None)

        return map_runs(run, jobs, progress=self._progress, label=f"driving {self._cell.name}")

    def _with_neighbours(self, samples: Samples, point: int, drawn: Sequence[Samples]) -> Samples:
        """Between grid points a model is a blend, so each must hold where its neighbours go."""
        if point >= len(self._benches):
            return samples
        bench = self._benches[point]
        neighbours = np.flatnonzero(np.abs(self._places - self._places[point]).sum(axis=1) == 1)
        for other in neighbours:
            lent = drawn[other].take(slice(_BORROWED // len(neighbours)))
            lent.volts[:, bench.rails] = samples.volts[0, bench.rails]
            samples += replace(lent, weights=lent.weights / 4)
        return samples

    def _entries(self, reduction: Reduction) -> Iterator[CellCalibration]:
        """The same equations with values corrected on whole runs, and with those first fitted."""
        written = write_model(reduction)
        fitted = self._entry(written)
        if reduction.is_polished:
            polish(reduction, total(into(self._usual.pin or 0, written.flows), "0*amp"))
            yield self._entry(written)
        elif len(self._usual_pace.intervals) and not reduction.is_timed:
            with suppress(SimulationError):
                tune(written)
                fitted = self._entry(written)
        yield fitted

    def _entry(self, written: Written) -> CellCalibration:
        reduction, sheet, size = written.cell, written.cell.sheet, len(self._benches)
        form, bench = form_of(written), self._usual
        own = [net for net in reduction.slow if net not in bench.shared]
        probes = {reduction.names[net]: bench.node_name(net) for net in own}
        shifted = {name: values[size:] for name, values in sheet.values.items()}
        return CellCalibration(
            cell=replace(self._cell, model=sheet.model(self._cell.name), probes=probes),
            netlist_hash=netlist_hash(self._cell, self._conditions.process),
            grid=self._grid,
            parameters={name: rounded(values[:size], 7) for name, values in sheet.values.items()},
            sigmas=self._shifts.sigmas(grid_points(self._grid)),
            sensitivities=self._shifts.sensitivities(shifted, sheet.linear),
            linear=sheet.linear,
            form=form,
        )
