"""Dynamics: the equations of a group of independent elements, as step control needs them."""

import ast
from typing import Any

import numpy as np

from behavioral.brian2_engine.event_group import EventGroup
from behavioral.model.expression import evaluate
from behavioral.model.features import ROUGH, memory_of, roughness
from behavioral.model.formula import evaluate_lines
from behavioral.model.scales import scale_of
from behavioral.stimulus import Floats


class Dynamics:
    """A state has a row for each ODE variable, and a column for each element."""

    def __init__(self, group: EventGroup) -> None:
        self.group, model = group, group.model
        self.groups, self.watched = [group], group.watched
        self._arrays = [group.variables[name] for name in model.odes]
        self._slopes = {name: model.derivative(name) for name in model.odes}
        self._scales = [scale_of(model, name, ast.Name("_peak")) for name in model.odes]
        self.roughness, self.memory = roughness(model), np.array(memory_of(model))[:, None]
        self.has_features = bool(self.roughness)
        self.shape = len(model.odes), group.population.size

    def name_of(self, element: int) -> str:
        """An element, for a message."""
        return f"node '{self.group.population.names[element]}'"

    def state(self) -> Floats:
        return np.array(self._arrays).reshape(self.shape)

    def restore(self, state: Floats) -> None:
        for array, values in zip(self._arrays, state, strict=True):
            array[:] = values

    def after(self, state: Floats, step: float) -> Floats:
        """One step of RK4."""
        self.restore(state)
        self.group.integrate(step)
        return self.state()

    def slopes(self, state: Floats) -> Floats:
        values, group = self.values_at(state), self.group
        runs = {name: group.free | (name not in group.model.held) for name in self._slopes}
        return np.array(
            [np.where(runs[n], evaluate(f, values), 0.0) for n, f in self._slopes.items()]
        )

    def scales(self, state: Floats, peaks: Floats) -> Floats:
        values, pairs = self.values_at(state), zip(self._scales, peaks, strict=True)
        found = [evaluate(scale, values | {"_peak": peak}) for scale, peak in pairs]
        return np.array(found).reshape(self.shape)

    def rough(self, start: Floats, end: Floats, scale: Floats, step: float) -> Any:
        """The elements for which the step may hide a feature."""
        hull = {
            "start": start,
            "scale": scale,
            "early": self.slopes(start),
            "late": self.slopes(end),
        }
        odes = self.group.model.odes
        known = {
            f"_{role}_{x}": row for role in hull for x, row in zip(odes, hull[role], strict=True)
        }
        return evaluate_lines(self.roughness, self.values_at(end) | known | {"_step": step})[ROUGH]

    def margins(self, state: Floats) -> Floats:
        """How far each element is beyond what it waits for."""
        group = self.group
        self.restore(state)
        group.survey()
        waiting = group.release_margin if group.model.refractory_condition else -np.inf
        return np.where(group.free, group.margin, waiting)

    def values_at(self, state: Floats) -> dict[str, Any]:
        group = self.group
        odes = dict(zip(group.model.odes, state, strict=True))
        return group.population.values | group.variables | odes
