"""Where a grid's systems of wired nodes lie in a block's memory."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from behavioral.engine.systems import System
from behavioral.model.expression import names_in, parse_expression, parse_statements
from behavioral.model.fixed_step import SUBSTEP_TOLERANCE, substep_model
from behavioral.model.wired import WiredModel
from behavioral.numba_engine.events.programs import address_of, integrator_address
from behavioral.numba_engine.grid import tables as t
from behavioral.numba_engine.grid.model_code import ModelCode
from behavioral.numba_engine.systems.plan import plan_of
from behavioral.stimulus import Floats


class SystemPlaces:
    """Each lane has its own copy of each system. They take up the memory from `first` to `end`."""

    def __init__(
        self,
        systems: Sequence[System],
        locate: Callable[[str], tuple[int, ModelCode]],
        probed: Sequence[tuple[str, str]],
        lanes: int,
        first: int,
    ) -> None:
        self._plans, self.end = [], first
        copies: list[tuple[int, ...]] = []
        members: list[tuple[int, ...]] = []
        seen = set(probed)
        for names, models, links in systems:
            plan = plan_of(tuple(map(substep_model, models)), links, SUBSTEP_TOLERANCE)
            shows = any(
                name in _read_by_rules(model) or (node, name) in seen
                for node, model in zip(names, models, strict=True)
                for name in model.moving_inputs
            )
            restless = shows or any(m.on_event or m.refractory_condition for m in models)
            span = len(members), len(members) + len(names)
            for name, row, program in zip(names, plan.rows, plan.programs, strict=True):
                members.append(_member(*locate(name), row, dict(program.slots)))
            for lane in range(lanes):
                self._plans.append((self.end, plan))
                pace = self.end + len(plan.block)
                copies.append((self.end + 1, plan.order, pace, lane, *span, shows, restless))
                self.end = pace + t.PACE.itemsize // 8 + plan.order
        self._tables = np.array(copies, t.SYSTEM_COPY), np.array(members, t.SYSTEM_MEMBER)
        self._record = np.array(
            [(*(table.ctypes.data for table in self._tables), len(copies))], t.SYSTEMS
        )

    def start(self, memory: Floats) -> None:
        """Write them into the memory of blocks."""
        if not self._plans:
            return
        memory[:, t.INTEGRATOR] = integrator_address()
        memory[:, t.SYSTEM_STEPPER] = address_of("grid.system_kernel", "step_systems")
        memory[:, t.SYSTEM_TABLES] = self._record.ctypes.data
        for first, plan in self._plans:
            memory[:, first : first + len(plan.block)] = plan.block


def _member(at: int, code: ModelCode, row: int, slots: dict[str, int]) -> tuple[Any, ...]:
    model = code.model
    counts = len(model.odes), len(model.states), len(model.inputs), len(model.parameters)
    moving = model.moving[len(model.odes) :]
    constants = code.offset(model.parameters[0]) if model.parameters else 0
    totals = code.offset(f"_moving_{moving[0]}") if moving else 0
    inputs = (slots[f"moving {moving[0]}"] if moving else 0, len(moving))
    outcome = code.offset("_crossed_at"), code.offset("_failed_at")
    return at, row, *counts, constants, totals, *inputs, slots["the freedom"], *outcome


def _read_by_rules(model: WiredModel) -> set[str]:
    rules = (*model.on_spike.values(), model.reset, model.on_event)
    trees = [statement.value for rule in rules for statement in parse_statements(rule)]
    trees += [
        parse_expression(text) for text in (model.threshold, model.refractory_condition) if text
    ]
    return set().union(*(names_in(model.expand(each)) for each in trees))
