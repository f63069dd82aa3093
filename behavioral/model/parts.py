"""The parts of a model's text, which its checks and its printed form read."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import ClassVar

from behavioral.errors import ModelError
from behavioral.files import STRICT
from behavioral.model.equations import Declaration, parse_equations
from behavioral.model.expression import (
    is_boolean,
    names_in,
    parse_expression,
    parse_statements,
    substitute,
)
from behavioral.model.units import Dimension

POST = "_post"


@dataclass(frozen=True)
class ModelParts:
    """The fields of a `Model`, not yet checked, and what can be read off them."""

    __pydantic_config__: ClassVar = STRICT
    is_wired: ClassVar[bool] = False

    name: str
    equations: str
    inputs: tuple[str, ...] = ()
    """Plain variables that wires and stimulus currents set. One named ``x_post`` reads the
    variable ``x`` of the node that this one's wire leads to."""
    current_input: str | None = None
    """The input to which stimulus currents and noise add."""
    on_spike: Mapping[str, str] = field(default_factory=dict)
    """Statements per port. ``w`` is the axon's weight, a plain number."""
    threshold: str | None = None
    reset: str = ""
    refractory: str | None = None
    """A time, or a condition: after a spike the node is refractory for as long as that holds."""
    latency: str | None = None
    """Time from the threshold crossing to the spike on the axon."""
    outputs: Mapping[str, str] = field(default_factory=dict)
    """Levels that wires carry. One that moves between events joins both ends into one system."""
    initial: Mapping[str, str] = field(default_factory=dict)
    """Starting state, as expressions of parameters and ``randn()``; 0 if not given."""
    defaults: Mapping[str, float] = field(default_factory=dict)
    advance: Mapping[str, str] = field(default_factory=dict)
    """Optional closed form: every ODE variable after the time ``elapsed``."""
    next_crossing: str | None = None
    """Optional closed form: time until the threshold is met; 1e9 s or more means never."""
    power: str | None = None
    """Watts drawn beyond the static power. Engines ignore it."""
    on_event: str = ""
    """Statements that follow every event at a node: its start, a spike, its reset, the end of its
    refractory time, a change of an input. A pinned grid runs them before every step instead, so
    running them twice must do no more than running them once."""

    @cached_property
    def declarations(self) -> Mapping[str, Declaration]:
        """Every line of the equations, by name."""
        return parse_equations(self.equations)

    @cached_property
    def dimensions(self) -> Mapping[str, Dimension]:
        """The dimension of every variable."""
        return {name: line.dimension for name, line in self.declarations.items()}

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """The ``(constant)`` variables."""
        return self._of_kind("parameter")

    @cached_property
    def odes(self) -> tuple[str, ...]:
        """The variables that have a differential equation."""
        return self._of_kind("ode")

    @cached_property
    def states(self) -> tuple[str, ...]:
        """ODE variables, then plain variables that are not inputs."""
        return self.odes + tuple(n for n in self._of_kind("plain") if n not in self.inputs)

    @cached_property
    def moving(self) -> tuple[str, ...]:
        """The variables that change between events."""
        return self.odes

    @property
    def offered(self) -> list[ast.expr]:
        """What other nodes read of this one between events."""
        return []

    @cached_property
    def moving_outputs(self) -> tuple[str, ...]:
        """The outputs that can change other than by a spike or a reset."""
        loose = {*self.odes, *self.inputs, *(s.target for s in parse_statements(self.on_event))}
        return tuple(n for n, text in self.outputs.items() if names_in(self.expand(text)) & loose)

    @cached_property
    def post_inputs(self) -> tuple[str, ...]:
        """The inputs that read the node that this one's wire leads to."""
        return tuple(n for n in self.inputs if n.endswith(POST) and n != self.current_input)

    @cached_property
    def held(self) -> tuple[str, ...]:
        """The ``(unless refractory)`` variables."""
        return tuple(name for name in self.odes if self.declarations[name].unless_refractory)

    @cached_property
    def subexpressions(self) -> Mapping[str, ast.expr]:
        """Each subexpression with the others written out, dependencies first."""
        trees = {n: self.declarations[n].expression for n in self._of_kind("subexpression")}
        needs = {name: sorted(names_in(tree) & trees.keys()) for name, tree in trees.items()}
        expanded: dict[str, ast.expr] = {}
        sizes: dict[str, int] = {}
        try:
            for name in TopologicalSorter(needs).static_order():
                parts = ast.walk(trees[name])
                sizes[name] = sum(sizes.get(getattr(part, "id", ""), 1) for part in parts)
                if sizes[name] > 20_000:
                    raise ModelError(f"'{name}' has more than 20,000 parts when written out")
                expanded[name] = substitute(trees[name], expanded)
        except CycleError as error:
            raise ModelError(f"circular subexpressions: {' -> '.join(error.args[1])}") from None
        return expanded

    @cached_property
    def refractory_condition(self) -> str | None:
        """`refractory`, if it is a condition."""
        text = self.refractory
        return text if text and is_boolean(parse_expression(text)) else None

    @property
    def refractory_time(self) -> str | None:
        """How long after a spike the node is free again, unless a condition ends that."""
        return "inf*second" if self.refractory_condition else self.refractory

    def expand(self, expression: str | ast.expr) -> ast.expr:
        """An expression in terms of state, inputs and parameters alone."""
        tree = parse_expression(expression) if isinstance(expression, str) else expression
        return substitute(tree, self.subexpressions)

    def derivative(self, variable: str) -> ast.expr:
        """The expanded right side of a variable's differential equation."""
        return self.expand(self.declarations[variable].expression)

    def _of_kind(self, kind: str) -> tuple[str, ...]:
        return tuple(name for name, line in self.declarations.items() if line.kind == kind)
