"""A neuron's figures of merit: its f-I curve, energy per spike and static power."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from behavioral.cells.cell import NETLISTS, Cell, shipped_cells
from behavioral.conditions import Conditions
from behavioral.errors import CalibrationError, InputError, UnsupportedError
from behavioral.progress import Progress, no_progress
from behavioral.stimulus import Floats
from circuits.calibrate.bench import Bench
from circuits.calibrate.neuron import current_step, current_steps
from circuits.calibrate.own.bench import CellBench
from circuits.calibrate.own.settling import settled_rate
from circuits.ngspice import map_runs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SOMA = NETLISTS / "soma" / "soma.toml"
SOMA_SUPPLY = 0.2
_CURRENTS = (1e-12, 2e-12, 5e-12, 1e-11, 2e-11, 5e-11, 1e-10, 2e-10, 5e-10, 1e-9)


@dataclass(frozen=True)
class FiringCurve:
    """One entry per input current; NaN where the neuron is silent or sticks high.

    Energy and power are the supply's integral over a cycle: they include the input current,
    the static power and, if the cell uses it, the whole shared bias.
    """

    currents: Floats
    rates: Floats
    powers: Floats
    static_power: float
    bias_power: float
    settled_rates: Floats
    """On fastspice, once the cell has stopped adapting. `rates` are of the first cycles."""

    @property
    def energies(self) -> Floats:
        """Joules per spike."""
        return self.powers / self.rates

    def plot(self) -> "Figure":
        """Rate, energy per spike and power against the input current."""
        from behavioral.plotting import label_axis, new_figure

        figure, panels = new_figure(1, 3, size=(10, 3.2))
        columns = [
            (self.rates, "Rate", "Hz"),
            (self.energies, "Energy per spike", "J"),
            (self.powers, "Power", "W"),
        ]
        for axes, (values, label, unit) in zip(panels, columns, strict=True):
            axes.plot(self.currents, values, "o-")
            axes.set(xscale="log", ylim=(0, None))
            label_axis(axes.xaxis, "Input current", "A")
            label_axis(axes.yaxis, label, unit)
        panels[0].plot(self.currents, self.settled_rates, "x--", label="settled")
        panels[0].legend()
        return figure


def find_neuron(name: str) -> Cell:
    """A shipped cell, the soma, or else the declaration in the file of that name."""
    if name in shipped_cells():
        return shipped_cells()[name]
    path = SOMA if name == "soma" else Path(name)
    if not path.suffix and not path.exists():
        raise InputError(f"the cell must be neuron, soma or a TOML file, got {name!r:.60}")
    return Cell.load(path)


def firing_curve(
    cell: Cell,
    conditions: Conditions,
    knobs: Mapping[str, float] | None = None,
    currents: Sequence[float] | Floats = (),
    progress: Progress = no_progress,
) -> FiringCurve:
    """Drive a neuron cell with constant currents in ngspice; by default 1 pA to 1 nA."""
    currents = [float(current) for current in currents] or _CURRENTS
    for name, value in (*(knobs or {}).items(), ("current", min(currents))):
        if not value > 0:
            raise InputError(f"{name} must be above 0, got {value:g}")
    bench = Bench(cell, conditions, knobs or {})
    (scout,) = current_steps(bench, [1e-3])
    bias = float(-bench.supply * scout.waves["i(vbias)"][0])
    static = bench.static_power(scout.waves)

    def measure(current: float) -> tuple[float, float]:
        try:
            step = current_step(bench, current, scout.interval * scout.current / current)
        except CalibrationError:
            return np.nan, np.nan
        charge = -step.waves.integral("i(vdd)", *step.spikes[1:3])
        return 1 / step.interval, bench.supply * charge / step.interval + bias

    rates, powers = np.array(map_runs(measure, currents, progress=progress, label=cell.name)).T
    try:
        tabled = CellBench(cell, conditions, cell.knob_values(knobs or {}), progress)
        settled = [settled_rate(tabled, *pair) for pair in zip(currents, rates, strict=True)]
    except UnsupportedError:  # fastspice cannot table every kind of model.
        settled = [np.nan] * len(rates)
    return FiringCurve(np.array(currents), rates, powers, static, bias, np.array(settled))
