"""One model as rows of memory and the lines of code that act on them."""

import ast
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from behavioral.jit.source import condition_source, python_source
from behavioral.jit.streams import starting_normals
from behavioral.model import Model
from behavioral.model.analysis import can_jump, conditions_of
from behavioral.model.expression import (
    evaluate,
    names_in,
    parse_expression,
    parse_statements,
)
from behavioral.model.fixed_step import (
    SUBSTEP_TOLERANCE,
    TRUSTED,
    checked_step,
    has_exact_step,
    substep_model,
)
from behavioral.numba_engine.events.programs import integrator_address, program_of
from behavioral.numba_engine.grid import tables as t
from behavioral.numba_engine.grid.propagator import LinearSystem

_LOCAL = re.compile(r"\bx_(\w+)")
_OUTCOME = "_crossed_at", "_failed_at"
"""The last step in whose substeps the threshold was met, and the one in which they failed."""


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


class ModelCode:
    """The lines work on the element at ``memory[at]``. Rows that we add start with ``_``."""

    def __init__(self, model: Model, preamble: list[float], *, on_axon: bool) -> None:
        """Any room for substeps is appended to `preamble`, the start of a block's memory."""
        self.model, self._preamble = model, preamble
        self._substeps: list[str] = []
        self._before: list[str] = []
        self._first, self._stride = (
            (t.SYNAPSE_VARIABLES, 1) if on_axon else (t.NODE_VARIABLES, t.TILE)
        )
        self.rows = [*model.states, *model.inputs]
        self._formulas: dict[str, ast.expr] = {}
        self._increments: dict[str, tuple[Collection[str], str, str]] = {}
        exact = model.odes and (has_exact_step(model) or can_jump(model))
        self._linear = LinearSystem.of(model) if exact else None
        self.moving_inputs = model.moving[len(model.odes) :]
        if model.is_wired:
            self.rows += [*_OUTCOME, *(f"_moving_{name}" for name in self.moving_inputs)]
        self._step = self._catch_up_lines() if on_axon else self._step_lines()
        self.rows += [*model.parameters, *(f"_level_{name}" for name in model.outputs)]

    @property
    def size(self) -> int:
        """The memory of one tile of nodes, or of one synapse."""
        return self._first + len(self.rows) * self._stride

    @property
    def is_checked(self) -> bool:
        """Whether a step can be doubted."""
        return bool(self._substeps)

    @property
    def has_substeps(self) -> bool:
        """Whether a step can fail, which the row ``_failed_at`` then records."""
        return self.is_checked or self.model.is_wired

    def offset(self, row: str) -> int:
        return self._first + self.rows.index(row) * self._stride

    def starting_rows(self, parameters: Mapping[str, Any], keys: Any, dt: float) -> dict[int, Any]:
        """What each row that does not start at 0 holds, by offset."""
        model, known = self.model, {**parameters, "elapsed": dt, "randn": starting_normals(keys)}
        rows = dict(parameters)
        rows |= {name: evaluate(model.expand(text), known) for name, text in model.initial.items()}
        rows |= {name: evaluate(formula, known) for name, formula in self._formulas.items()}
        if self._linear:
            helds = {held for held, _, _ in self._increments.values()}
            steps = {held: self._linear.holding(held).increments(known, dt) for held in helds}
            rows |= {row: steps[held][x, term] for row, (held, x, term) in self._increments.items()}
        return {t.KEY: keys} | {self.offset(name): values for name, values in rows.items()}

    def integrate(self) -> tuple[list[str], list[str]]:
        """The loads of the constants, and the lines that take one step and set `crossed`.

        A model that `is_checked` sets `doubt` too, and `redo` must then follow.
        """
        if self.model.is_wired:  # Its system has taken the step.
            return [], self._in_memory([self._free(), self._crossed(within_step=True)], ())
        rule, written = self._rule(self.model.on_event, self.model.held)
        lines = [self._free(), *self._release(), *rule, *self._step, self._crossed()]
        lines = self._in_memory(lines, [*self.model.odes, *self._before, *written])
        constants = {*self.model.parameters, *self._formulas, *self._increments}
        loads = [line for line in lines if line.startswith(tuple(f"x_{n} = " for n in constants))]
        return loads, [line for line in lines if line not in loads]

    def prepare(self) -> list[str]:
        """What a wired node does before its system takes a step."""
        rule, written = self._rule(self.model.on_event, self.model.held)
        lines = [*self._release(), *rule] * self.model.is_wired
        return lines and self._in_memory([self._free(), *lines], written)

    def redo(self) -> list[str]:
        """Take a doubted step as substeps, and set `crossed`."""
        held_until = f"memory[at + u({t.HELD_UNTIL})]"
        lines = [
            self._free(),
            f"if {held_until} < math.inf:",
            *indented(self._substeps),
            f"    if x__failed_at: {held_until}, free = math.inf, False",
            self._crossed(within_step=True),
        ]
        return self._in_memory(lines, [*self.model.odes, *_OUTCOME])

    def receive(self, port: str) -> list[str]:
        """Apply a spike of weight `x_w`, and set `crossed`."""
        lines, written = self._rule(self.model.on_spike[port], self.model.held)
        return self._in_memory([self._free(), *lines, self._crossed(self.has_substeps)], written)

    def reset(self) -> list[str]:
        return self._in_memory(*self._rule(self.model.reset))

    def publish(self) -> list[str]:
        levels = {f"_level_{name}": text for name, text in self.model.outputs.items()}
        lines = [
            f"x_{row} = {self._source(self.model.expand(text))}" for row, text in levels.items()
        ]
        return self._in_memory(lines, levels)

    def transmit(self) -> list[str]:
        """Bring a synapse forward by `steps`, and pass the weight `x_w` through its rule."""
        lines, written = self._rule(*self.model.on_spike.values())
        written += [*self.model.odes, *_OUTCOME]
        return self._in_memory(["free = True", *self._step, *lines], written)

    def _catch_up_lines(self) -> list[str]:
        if self.model.advance or not self.model.odes:
            return [f"x_elapsed = steps * memory[{t.DT}]", *self._closed_form(constant_step=False)]
        step = self._step_lines()
        if self.is_checked:
            step += ["if doubt and not x__failed_at:", *indented(self._substeps)]
        loop = "for back in range(int(steps) - 1, -1, -1):"
        return ["last = now", loop, "    now = last - back", *indented(step)]

    def _step_lines(self) -> list[str]:
        if self.model.is_wired:
            return []
        if self._linear:
            return self._exact_step(self._linear)
        if can_jump(self.model):
            return self._closed_form(constant_step=True)
        return self._runge_kutta_step() if self.model.odes else []

    def _exact_step(self, system: LinearSystem) -> list[str]:
        def stepped(variable: str, held: Collection[str]) -> str:
            products = []
            for term in system.holding(held).reach(variable):
                row = self._new_row()
                self._increments[row] = held, variable, term
                products.append(f"x_{row} * {self._source(parse_expression(term))}")
            return f"x_{variable} + ({' + '.join(products)})"

        held, values = tuple(self.model.held), {}
        for variable in self.model.odes:
            values[variable] = stepped(variable, ())
            if variable not in held and set(held).intersection(system.reach(variable)):
                values[variable] += f" if free else {stepped(variable, held)}"
        return self._assign_together(values)

    def _closed_form(self, *, constant_step: bool) -> list[str]:
        return self._assign_together(
            {
                name: self._source(self._hoisted(self.model.expand(text), constant_step))
                for name, text in self.model.advance.items()
            }
        )

    def _runge_kutta_step(self) -> list[str]:
        # Keeping the old state costs less than a store that depends on the doubt.
        self._before = [f"_before_{x}" for x in self.model.odes]
        self.rows += [*_OUTCOME, *self._before]
        self._substeps = self._substep_lines()
        lines = ["x__free = 1.0 * free"]
        for name, tree in checked_step(self.model).items():
            lines.append(f"x_{name} = {self._source(self._hoisted(tree, True))}")
        lines.append(f"doubt = x_{TRUSTED} == 0.0")
        return lines + [f"x__before_{x}, x_{x} = x_{x}, x__new_{x}" for x in self.model.odes]

    def _substep_lines(self) -> list[str]:
        model, preamble = self.model, self._preamble
        program = program_of(substep_model(model))
        row, slots = len(preamble), program.slots
        preamble += [0.0] * len(slots) + program.work_area(SUBSTEP_TOLERANCE)
        preamble[t.INTEGRATOR] = integrator_address()
        going = f"memory[{row + slots[program.model.states[-1]]}]"
        given = (*model.states[len(model.odes) :], *model.inputs, *model.parameters)
        areas = ", ".join(f"floats_at(memory.ctypes.data, {k})" for k in (0, row, row + len(slots)))
        return [
            *(f"memory[{row + slots[name]}] = x__before_{name}" for name in model.odes),
            *(f"memory[{row + slots[name]}] = x_{name}" for name in given),
            f"{going} = 1.0",
            f"x__failed_at = 0.0 if take_substeps({areas}, now, np.int64(free)) else now",
            f"x__crossed_at = 0.0 if {going} else now",
            *(f"x_{name} = memory[{row + slots[name]}]" for name in model.odes),
        ]

    def _assign_together(self, values: Mapping[str, str]) -> list[str]:
        held = self.model.held
        lines = [f"new_{name} = {value}" for name, value in values.items()]
        guards = {name: f" if free else x_{name}" if name in held else "" for name in values}
        return lines + [f"x_{name} = new_{name}{guard}" for name, guard in guards.items()]

    def _hoisted(self, tree: ast.expr, constant_step: bool) -> ast.expr:
        """The tree with what never changes, divisions included, moved into rows."""
        constants = {*self.model.parameters, *(["elapsed"] if constant_step else [])}

        def visit(node: Any) -> Any:
            if isinstance(node, list):
                return [visit(item) for item in node]
            if not isinstance(node, ast.expr) or not names_in(node):
                return node
            if names_in(node) <= constants:
                is_row = isinstance(node, ast.Name) and node.id != "elapsed"
                return node if is_row else ast.Name(self._row_of(node))
            match node:
                case ast.BinOp(left=left, op=ast.Div(), right=right) if (
                    names_in(right) <= constants
                ):
                    inverse = ast.BinOp(ast.Constant(1), ast.Div(), right)
                    return ast.BinOp(visit(left), ast.Mult(), visit(inverse))
            return type(node)(**{name: visit(value) for name, value in ast.iter_fields(node)})

        result: ast.expr = visit(tree)
        return result

    def _row_of(self, formula: ast.expr) -> str:
        for row, known in self._formulas.items():
            if ast.dump(known) == ast.dump(formula):
                return row
        self._formulas[row := self._new_row()] = formula
        return row

    def _new_row(self) -> str:
        self.rows.append(f"_{len(self.rows)}")
        return self.rows[-1]

    def _rule(self, text: str, held: Collection[str] = ()) -> tuple[list[str], list[str]]:
        statements, lines = parse_statements(text), []
        for statement in statements:
            target, value = f"x_{statement.target}", self.model.expand(statement.value)
            guard = f" if free else {target}" if statement.target in held else ""
            lines.append(f"{target} = {self._source(value)}{guard}")
        return lines, [statement.target for statement in statements]

    def _free(self) -> str:
        return f"free = now > memory[at + u({t.HELD_UNTIL})]"

    def _release(self) -> list[str]:
        """A refractory condition ends at the first step that starts without it, as in Brian2."""
        lines, held_until = [], f"memory[at + u({t.HELD_UNTIL})]"
        for release in conditions_of(self.model)[1:]:
            over = condition_source(release, self._rename)
            lines.append(f"free |= ({held_until} < math.inf) & {over}")
            lines.append(f"{held_until} = 0.0 if free else {held_until}")
        return lines

    def _crossed(self, within_step: bool = False) -> str:
        if self.model.threshold is None:
            return "crossed = False"
        condition = condition_source(self.model.expand(self.model.threshold), self._rename)
        return f"crossed = free & ({condition}{' | (x__crossed_at == now)' * within_step})"

    def _source(self, tree: ast.expr) -> str:
        return python_source(tree, self._rename)

    def _rename(self, name: str) -> str:
        if name == "randn":
            return f"next_normal(memory, at, at + u({self._stride}))"
        return f"(x_{name} + x__moving_{name})" if name in self.moving_inputs else f"x_{name}"

    def _in_memory(self, lines: list[str], written: Iterable[str]) -> list[str]:
        """The lines between the loads and the stores that they need."""
        used, written = set(_LOCAL.findall("\n".join(lines))), set(written)
        place = {row: f"memory[at + u({self.offset(row)})]" for row in self.rows}
        loads = [f"x_{row} = {place[row]}" for row in self.rows if row in used]
        return [*loads, *lines, *(f"{place[row]} = x_{row}" for row in self.rows if row in written)]
