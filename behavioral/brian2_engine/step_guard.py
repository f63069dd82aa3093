"""Checks each RK4 step of a pinned grid, and takes those that it does not trust again."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from behavioral.brian2_engine.dynamics import Dynamics
from behavioral.brian2_engine.event_group import EventGroup
from behavioral.brian2_engine.library import array_of, brian2, read
from behavioral.brian2_engine.population import Population
from behavioral.brian2_engine.step_control import StalledError, StepControl
from behavioral.brian2_engine.text import CROSSED
from behavioral.brian2_engine.wired_dynamics import WiredDynamics
from behavioral.errors import SimulationError
from behavioral.model.fixed_step import SUBSTEP_TOLERANCE, TRUSTED, checked_step, substep_model
from behavioral.model.formula import evaluate_lines

_MOST_SUBSTEPS = 5000


class StepGuard:
    """Its `operations` run before and after the state updater of a group of nodes or synapses."""

    def __init__(
        self, population: Population, group: Any, rename: Callable[[str], str], clock: Any
    ) -> None:
        self._population, self._group, self._rename, self._clock = population, group, rename, clock
        self._model = population.model
        self._arrays = {x: array_of(group, rename(x)) for x in self._model.odes}
        self._start: dict[str, Any] = {}
        self._failed = np.zeros(population.size, bool)
        self.failures: dict[int, str] = {}
        """Why each failed member failed."""
        self.operations = [
            brian2.NetworkOperation(self._remember, clock=clock, when="before_groups", order=1),
            brian2.NetworkOperation(self._check, clock=clock, when="after_groups"),
        ]

    def _remember(self) -> None:
        self._start = {name: array.copy() for name, array in self._arrays.items()}

    def _check(self) -> None:
        model, group, size = self._model, self._group, self._population.size
        others = (*model.states[len(model.odes) :], *model.inputs)
        start = self._start | {name: read(group, self._rename(name)) for name in others}
        on_axon = isinstance(group, brian2.Synapses)
        pauses = model.refractory and model.threshold and not on_axon
        free = array_of(group, "not_refractory") if pauses else np.ones(size, bool)
        known = self._population.values | start | {"elapsed": self._clock.dt_, "_free": free}
        trusted = evaluate_lines(checked_step(model), known)[TRUSTED]
        doubted = ~(trusted | self._failed)
        crossed = self._redo(doubted, start, free) if doubted.any() else False
        if not on_axon:
            array_of(group, CROSSED)[:] = crossed

    @cached_property
    def _inner(self) -> EventGroup:
        return inner_group(self._population)

    def _redo(self, doubted: Any, start: dict[str, Any], free: Any) -> Any:
        """Take the step as adaptive substeps, and return where they met the threshold."""
        inner, now = self._inner, float(array_of(self._clock, "t")[0])
        for name, values in start.items():
            inner.variables[name][:] = values
        inner.free[:] = free
        for element in take_substeps(Dynamics(inner), doubted, now, self._clock.dt_):
            self._fail(element, now)
        for name, array in self._arrays.items():
            array[doubted] = inner.variables[name][doubted]
        return inner.variables[inner.model.states[-1]] == 0

    def _fail(self, element: int, now: float) -> None:
        self._failed[element] = True
        kind = "the synapse on {}" if isinstance(self._group, brian2.Synapses) else "node '{}'"
        position, member = divmod(element, self._population.members)
        who = kind.format(self._population.names[position])
        self.failures.setdefault(member, str(SimulationError.diverged(who, now)))


def inner_group(whole: Population) -> EventGroup:
    """A group for the substeps of a population."""
    model = substep_model(whole.model)
    values = whole.values | {model.states[-1]: np.ones(whole.size)}
    population = Population(model, whole.names, whole.members, values)
    return EventGroup(population, False, brian2.Clock(brian2.second))


def take_substeps(
    dynamics: Dynamics | WiredDynamics, chosen: Any, now: float, left: float
) -> Iterator[int]:
    """Take the `chosen` columns of inner groups through the time `left`; yield those that fail."""
    chosen = chosen.copy()
    goings = [group.variables[group.model.states[-1]] for group in dynamics.groups]
    for going in goings:
        going[:] = 1.0
    while left > 0:
        control = StepControl(dynamics, SUBSTEP_TOLERANCE, first_step=left, age=now)
        control.moving[:] = chosen
        try:
            for _ in range(_MOST_SUBSTEPS):
                for group, going in zip(dynamics.groups, goings, strict=True):
                    group.survey()
                    going[np.resize(chosen, len(going)) & group.free & (group.met > 0)] = 0.0
                if left <= 0:
                    return
                step = control.plan(left)
                control.take(step)
                left -= step
            culprit = control.slowest
        except StalledError as stalled:
            culprit = stalled.element
        chosen[culprit] = False
        yield culprit
