"""How far a model would drift from a measured run, and how each fitted value changes that.

The distance obeys linear equations, driven by what the model's rates and jumps get wrong along the
run. Arrays of distances have a last axis: what is there now, and then what each value adds.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from behavioral.model.expression import evaluate, parse_statements
from behavioral.stimulus import Floats
from circuits.calibrate.own.curves import Fitter, Piece
from circuits.calibrate.own.flows import net_currents
from circuits.calibrate.own.record import SHARES
from circuits.calibrate.own.reduction import Reduction
from circuits.calibrate.own.sheet import Scope
from circuits.calibrate.own.slow_nodes import USUAL_CHARGE

_USED = SHARES.searchsorted([0, 1e-3, 4e-3, 0.01, 0.025, 0.06, 0.13, 0.26, 0.46, 0.73, 1])
_SEEN = (4, 6, 8, 10)
"""Of the samples that are used, those at which the run is judged."""
_NUDGE, _LARGEST_STEP = 1e-6, 0.01
_CURRENT_TOLERANCE, _VOLT_TOLERANCE = 1e-3, 1.5e-3
_OUTLIER = 100.0
"""In tolerances. Larger errors count only as their logarithm."""


class _Linear(NamedTuple):
    """Some quantities by stretch and sample, and their derivatives by the states and pieces.

    The values are those that the tangent gives at the measured states.
    """

    values: Floats
    by_state: Floats
    by_piece: Floats
    columns: Sequence[Floats]
    """What each fitted value multiplies in its piece."""

    def drive(self, measured: Floats, sample: int, rows: slice) -> Floats:
        """How far some of the quantities are from those measured."""
        gains = self.by_piece[:, sample, rows]
        each = (gains[..., k, None] * own[:, sample, None] for k, own in enumerate(self.columns))
        return np.concatenate([(self.values - measured)[:, sample, rows, None], *each], axis=-1)


class Drift:
    """One point's run. Its `pieces` are those of the currents, and then those of the jumps."""

    def __init__(self, cell: Reduction, output: str, point: int) -> None:
        self._cell, self._point, self._record = cell, point, cell.records[point]
        record, settled, count = self._record, cell.points[point], len(cell.slow)
        self._flowing, self._jumping = (
            [piece for piece in cell.sheet.pieces if piece.parameters[0].startswith(starts)]
            for starts in (("i0_", "g_"), "on_")
        )
        self.pieces = self._flowing + self._jumping
        self._volts, times = record.volts[:, _USED], record.times[:, _USED]
        self._steps, ages = np.diff(times), (times - times[:, :1]).ravel() + 1e-7
        real = record.bench.clamp(cell.slow, self._volts.reshape(times.size, -1), ages, ages / 100)
        charges, amps = (
            settled.gathered(each).reshape(*times.shape, -1)
            for each in (real.charges, -net_currents(record.bench, real))
        )
        self._states = cell.to_states(charges, point)
        self._offsets = np.zeros(self._states.shape)
        """From the measured states to those at which the model is linearised."""
        rates = amps[..., :count] @ cell.elastances[point].T
        self._measured = np.concatenate([rates, self._volts[..., cell.slow], amps[..., -1:]], -1)
        voltages = [cell.names[net] for net in cell.slow]
        self._texts = [*(cell.sheet.rates[name] for name in cell.states), *voltages, output]
        seen = np.abs(amps[:, _SEEN, -1:])
        least = np.minimum(0.2 * np.mean(seen), 2 * USUAL_CHARGE / record.lengths[:, None, None])
        by_current = 1 / (_CURRENT_TOLERANCE * (seen + least + 1e-15))
        # A node that hardly moves must not drift either, or the others' slopes by it would matter.
        swings = np.ptp(self._volts[..., cell.slow], axis=(0, 1))
        by_volts = np.maximum(cell.importances[point] / _VOLT_TOLERANCE, 100 / swings) + 0 * seen
        usual = record.lengths[record.weights > 0].mean()
        counts = record.weights * np.clip(record.lengths / usual, 1, 10)
        self._shares = np.sqrt(counts / counts.sum() / len(_SEEN))[:, None, None]
        self._weights = self._shares * np.concatenate([by_volts, by_current], axis=-1)
        for _ in range(3):
            self._approach_true_voltages()

    @np.errstate(all="ignore")
    def squared_error(self) -> Floats:
        """In tolerances, as a quadratic form of 1 and the changes of the fitted values."""
        count = self._states.shape[-1]
        own, seen = slice(count), slice(count, None)
        flow = self._linearised(
            (slice(None),), lambda scope: [evaluate(t, scope) for t in self._texts], self._flowing
        )
        jacobians = (flow.by_state[:, 1:, own] + flow.by_state[:, :-1, own]) / 2
        gains = step_gains(jacobians, self._steps)
        carries = np.eye(count) + gains @ jacobians
        # Within a stretch: what it adds by itself, and what becomes of the distance at its start.
        before = flow.drive(self._measured, 0, own)
        added, kept = [0 * before], [np.eye(count) + 0 * before[..., :1]]
        for step in range(self._steps.shape[1]):
            after = flow.drive(self._measured, step + 1, own)
            added.append(carries[:, step] @ added[-1] + gains[:, step] / 2 @ (before + after))
            kept.append(carries[:, step] @ kept[-1])
            before = after
        width = before.shape[-1]
        jump_carries, starts = self._jumps(width)
        starts[1:, :, :width] += jump_carries[1:] @ added[-1][:-1]
        for stretch, carry in enumerate(jump_carries[1:] @ kept[-1][:-1], start=1):
            starts[stretch] += carry @ starts[stretch - 1]
        square, error = np.zeros((starts.shape[-1],) * 2), 0.0
        for place, at in enumerate(_SEEN):
            weights = self._weights[:, place, :, None]
            by_state = weights * flow.by_state[:, at, seen]
            misses = by_state @ kept[at] @ starts
            misses[..., :width] += by_state @ added[at] + weights * flow.drive(
                self._measured, at, seen
            )
            # Just after a spike a stiff node can be far from linear, and must not rule the rest.
            limits = _OUTLIER * self._shares[:, 0] + 1e-9
            excess = (misses[..., 0] / limits) ** 2
            error += np.sum(limits**2 * np.log1p(excess))
            misses = (misses / np.sqrt(1 + excess)[..., None]).reshape(-1, len(square))
            square += misses.T @ misses
        square[0, 0] = error
        return square

    def _approach_true_voltages(self) -> None:
        """There the model has about the true currents. A stiff one is far from linear elsewhere."""
        cell, every = self._cell, (slice(None),)
        volts = self._linearised(every, lambda scope: [scope[cell.names[n]] for n in cell.slow], [])
        wanted = (
            self._volts[..., cell.slow]
            - volts.values
            - (volts.by_state @ self._offsets[..., None])[..., 0]
        )
        normal = volts.by_state.mT @ volts.by_state + 1e-3 * np.eye(len(cell.slow))
        step = np.linalg.solve(normal, volts.by_state.mT @ wanted[..., None])[..., 0]
        self._offsets += np.clip(step, -_LARGEST_STEP, _LARGEST_STEP)

    def _jumps(self, width: int) -> tuple[Floats, Floats]:
        """For the event before each stretch: how it carries a distance, and what it adds."""
        cell, (stretches, _, count) = self._cell, self._states.shape
        carries = np.tile(np.eye(count), (stretches, 1, 1))
        adds = np.zeros((stretches, count, width + sum(len(p.parameters) for p in self._jumping)))
        for number, port in enumerate(cell.bench.ports):
            rows = np.flatnonzero(self._record.events[1:] == number)
            rule = partial(_after, cell.sheet.fields["on_spike"][port], cell.states)
            jump = self._linearised((rows, slice(-1, None)), rule, self._jumping)
            carries[rows + 1] = jump.by_state[:, 0]
            drive = jump.drive(self._states[rows + 1, :1], 0, slice(None))
            adds[rows + 1, :, 0], adds[rows + 1, :, width:] = drive[..., 0], drive[..., 1:]
        return carries, adds

    def _linearised(
        self,
        samples: tuple[slice | np.ndarray, ...],
        read: Callable[[Scope], Sequence[Floats]],
        pieces: Sequence[Piece],
    ) -> _Linear:
        cell, states = self._cell, (self._states + self._offsets)[samples]
        shape, variables = (
            states.shape[:-1],
            cell.variables(states, self._volts[samples], 0 * states[..., 0]),
        )
        scope = cell.sheet.scope(variables | {"age": 1.0, "packet": 0.0}, self._point)

        def values_in(scope: Scope) -> Floats:
            return np.stack([np.broadcast_to(each, shape) for each in read(scope)], axis=-1)

        values = values_in(scope)
        nudged = {name: scope[name] + _NUDGE for name in cell.states}
        for name in (piece.parameters[0] for piece in pieces):
            nudged[name] = scope[name] + _NUDGE * (1 if name in cell.sheet.linear else scope[name])
        changes = [values_in(scope.changed(*pair)) - values for pair in nudged.items()]
        slopes, fitter = np.stack(changes, axis=-1) / _NUDGE, Fitter(scope, shape, [])
        columns = [fitter.design(piece.fit.terms) for piece in pieces]
        by_state, by_piece = np.split(slopes, [len(cell.states)], axis=-1)
        values -= (by_state @ self._offsets[samples][..., None])[..., 0]
        return _Linear(values, by_state, by_piece, columns)


def _after(rule: str, states: Sequence[str], scope: Scope) -> list[Floats]:
    scope = scope.changed("fresh", 1.0)
    for statement in parse_statements(rule):
        if statement.target not in ("packet", "carried", "beside", "toll"):
            scope[statement.target] = evaluate(statement.value, scope)
    return [scope[name] for name in states]


def step_gains(jacobians: Floats, steps: Floats) -> Floats:
    """What a steady drive adds over each step: a Padé form of (exp(hJ) - 1)/J that damps."""
    steps, one = steps[..., None, None], np.eye(jacobians.shape[-1])
    z = np.clip(np.nan_to_num(jacobians * steps), -1e6, 1e6)
    return np.asarray(steps * np.linalg.solve(one - 2 * z / 3 + z @ z / 6, one - z / 6))
