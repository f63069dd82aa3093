"""Takes each step of a pinned grid for all the wired nodes together."""

from typing import Any

import numpy as np

from behavioral.brian2_engine.library import array_of, brian2
from behavioral.brian2_engine.objects import BrianObjects
from behavioral.brian2_engine.step_guard import inner_group, take_substeps
from behavioral.brian2_engine.text import CROSSED, brian_name
from behavioral.brian2_engine.wired_dynamics import WiredDynamics
from behavioral.errors import SimulationError


class WiredGuard:
    """As `StepGuard`. Brian2's own step would hold the moving inputs still."""

    def __init__(self, objects: BrianObjects) -> None:
        self._objects, clock = objects, objects.clock
        self._inner = {p: inner_group(p) for p in objects.populations if p.model.is_wired}
        self._dynamics = WiredDynamics(list(self._inner.values()), objects.instances.systems)
        self._failed = np.zeros(objects.instances.size, bool)
        self.failures: dict[int, str] = {}
        self.operations = [brian2.NetworkOperation(self._step, clock=clock, when="after_groups")]

    def _step(self) -> None:
        objects, dynamics = self._objects, self._dynamics
        for population, inner in self._inner.items():
            model = population.model
            for name in model.states:
                inner.variables[name][:] = self._array(population, brian_name(name))
            for name in model.inputs:
                terms = objects.steady_terms[population, name]
                steady = dynamics.steady.get((inner, name), inner.variables[name])
                steady[:] = sum(self._array(population, term) for term in terms)
            pauses = model.refractory and model.threshold
            inner.free[:] = self._array(population, "not_refractory") if pauses else True
        dynamics.couple()
        now = float(array_of(objects.clock, "t")[0])
        for member in take_substeps(dynamics, ~self._failed, now, objects.dt):
            self._failed[member] = True
            self.failures[member] = str(SimulationError.diverged(dynamics.name_of(member), now))
        for population, inner in self._inner.items():
            for name in population.model.odes:
                self._array(population, brian_name(name))[:] = inner.variables[name]
            self._array(population, CROSSED)[:] = inner.variables[inner.model.states[-1]] == 0
        for update in objects.moving_sums:
            update.run()

    def _array(self, population: Any, name: str) -> Any:
        return array_of(self._objects.groups[population], name)
