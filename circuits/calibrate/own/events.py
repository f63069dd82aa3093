"""What an input spike, or the cell's own firing, does to its states: a map that is measured."""

from collections.abc import Sequence

import numpy as np

from behavioral.stimulus import Floats
from circuits.calibrate.own.curves import Axis, Fitter, with_gaps, written_sum
from circuits.calibrate.own.reduction import Reduction
from circuits.calibrate.own.sheet import Scope, rms, stacked, stacked_weights


class Jumps:
    """Events of one kind. `scope` has the model's variables just before each."""

    def __init__(
        self, cell: Reduction, name: str, scope: Scope, weights: Floats, axes: Sequence[Axis]
    ) -> None:
        self._cell, self._name, self._weights = cell, name, weights
        self._fitter, self._axes = Fitter(scope, weights.shape, _leads(cell, weights)), axes
        self._reckoning: list[str] = []
        self._setting: list[str] = []
        self._concluding: list[str] = []
        self.added: list[int] = []
        """The slow nets to which the event adds, where it sets or leaves the others."""
        self.sets: list[int] = []
        self.is_steady = True
        """Whether what it adds to the main node is always the same."""

    @property
    def statements(self) -> list[str]:
        return self._reckoning + self._setting + self._concluding

    def fit_states(
        self, before: Floats, after: Floats, share: str, sets_main: bool = False
    ) -> None:
        """Each state is set or added to, whichever varies less. `share` scales what is added."""
        cell, weights, leads = self._cell, self._weights, self._fitter.leads
        changes = after - before
        tolerances = cell.volt_tolerance / cell.importances
        for k, (net, state) in enumerate(zip(cell.slow, cell.states, strict=True)):
            is_set = (sets_main and not k) or self._varies(after[..., k]) < self._varies(
                changes[..., k]
            )
            if not is_set and (not share or not k):
                # Small steps add up, so each must be right in proportion. An input's charge goes
                # on to the main node from wherever it lands.
                steps = np.sqrt(np.sum((weights * changes[..., k]) ** 2, axis=1, keepdims=True))
                closer = np.clip(
                    3 * cell.tolerance * steps / cell.volt_tolerance, 0.15 if share else 0.03, 1
                )
                tolerances[:, slice(None) if share else slice(k, k + 1)] *= closer
            scaled, label = weights / tolerances[:, k, None], f"{self._name}_{cell.labels[net]}"
            if is_set:
                fit = self._fitter.fit(after[..., k], scaled, self._axes)
                self._assign(
                    state, "=", f"{written_sum(cell.sheet, label, fit)}*volt", bool(fit.terms)
                )
                self.sets.append(net)
            elif rms((changes[..., k] * scaled)[leads]) > 0.3:
                text, is_steady = self.amount(label, "volt", changes[..., k], scaled)
                self._assign(state, "+=", share + text, not is_steady)
                self.added.append(net)
                self.is_steady &= is_steady or bool(k)

    def amount(self, name: str, unit: str, target: Floats, weights: Floats) -> tuple[str, bool]:
        """A size, which knobs scale, times a shape. Also whether that shape is flat."""
        sizes = np.sqrt(np.sum((self._weights * target) ** 2, axis=1, keepdims=True))
        sizes = self._cell.rough(sizes[:, 0], sizes[:, 0] > 0)[:, None]
        fit = self._fitter.fit(target / sizes, weights * sizes, self._axes)
        sheet = self._cell.sheet
        size = sheet.parameter(name, unit, sizes[:, 0])
        return f"{size}*{written_sum(sheet, name, fit)}", not fit.terms

    def shape(self, name: str, target: Floats, weights: Floats) -> tuple[str, Floats]:
        """A plain number as text, and its values at the events."""
        fit = self._fitter.fit(target, weights, self._axes)
        return written_sum(self._cell.sheet, name, fit), self._fitter.value(fit)

    def conclude(self, statement: str) -> None:
        """Add a statement that reads the states as they have become."""
        self._concluding.append(statement)

    def reckon(self, statement: str) -> None:
        """Add a statement that reads the states as they were."""
        self._reckoning.append(statement)

    def _assign(self, state: str, operator: str, text: str, reads_states: bool) -> None:
        if reads_states and len(self._cell.states) > 1:
            self.reckon(f"for_{state} = {text}")
            text = f"for_{state}"
        self._setting.append(f"{state} {operator} {text}")

    def _varies(self, values: Floats) -> float:
        mean = np.sum(self._weights**2 * values, axis=1, keepdims=True)
        return rms(((values - mean) * self._weights)[self._fitter.leads])


def _leads(cell: Reduction, weights: Floats) -> list[int]:
    """The leading points, unless the event happens at none of them."""
    happens = np.asarray(weights.any(axis=1))
    return [lead for lead in cell.leads if happens[lead]] or [int(happens.argmax())]


class Arrivals:
    """The input spikes at one port, with the whole cell's voltages before and after each."""

    def __init__(self, cell: Reduction, port: int) -> None:
        self.rows = [np.flatnonzero(record.events[1:] == port) + 1 for record in cell.records]
        pairs = list(zip(cell.records, self.rows, strict=True))
        self.volts = [
            [r.volts[rows - 1, -1] for r, rows in pairs],
            [r.volts[rows, 0] for r, rows in pairs],
        ]
        self.before, self.after = map(cell.states_at, self.volts)
        self.weights = stacked_weights([record.weights[rows].clip(max=1) for record, rows in pairs])
        self.packets = stacked([record.packets[record.beats[rows]] for record, rows in pairs])
        self.energies = stacked([record.energies[record.beats[rows], 0] for record, rows in pairs])
        running = stacked([record.running[rows - 1] for record, rows in pairs])
        variables = cell.variables(self.before, stacked(self.volts[0]), running)
        scope = cell.sheet.scope(variables)
        self.then = cell.sheet.scope(
            cell.variables(self.after, stacked(self.volts[1]), 1 + 0 * running)
        )
        """The model's variables after each spike."""
        axes = cell.axes([*cell.states, *(cell.names[net] for net in cell.inputs)], scope)
        self.jumps = Jumps(
            cell, f"on_{cell.bench.ports[port]}", scope, self.weights, with_gaps(axes, scope)
        )
