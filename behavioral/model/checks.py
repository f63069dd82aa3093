"""The consistency rules of a Model: names, what each part may read, and dimensions."""

import ast
import math
from collections.abc import Collection, Iterable, Mapping

from behavioral.errors import ModelError
from behavioral.model.dimensions import dimension_of, product, require
from behavioral.model.equations import NAME, check_variable_name
from behavioral.model.expression import names_in, parse_expression, parse_statements
from behavioral.model.parts import ModelParts
from behavioral.model.units import DIMENSIONLESS, POWER, TIME, Dimension


def check_model(model: ModelParts) -> None:
    """Raise a ModelError that names the first part at fault."""
    for name in (model.name, *model.on_spike, *model.outputs):
        if not NAME.fullmatch(name):
            raise ModelError(f"{name!r:.40} is not a name: use a letter, then letters, digits or _")
    _check_references(model)
    checker = _Checker(model)
    for name, line in model.declarations.items():
        if line.kind == "ode":
            checker.expression(f"d{name}/dt", line.text, product(line.dimension, TIME, -1))
        elif line.kind == "subexpression":
            checker.expression(name, line.text, line.dimension)
    for port, text in model.on_spike.items():
        checker.statements(f"on_spike[{port}]", text, {"w": DIMENSIONLESS})
    checker.statements("reset", model.reset, {})
    checker.statements("on_event", model.on_event, {})
    checker.expression("threshold", model.threshold, DIMENSIONLESS)
    if model.threshold and not _is_condition(parse_expression(model.threshold)):
        raise ModelError("threshold must be a condition, such as 'v > v_th'")
    checker.expression("refractory", model.refractory_time, TIME, only=model.parameters)
    if condition := model.refractory_condition:
        checker.expression("refractory", condition, DIMENSIONLESS)
        if not _is_condition(parse_expression(condition)):
            raise ModelError("refractory must be a time, or a condition such as 'v > -20*mV'")
    checker.expression("latency", model.latency, TIME, only=model.parameters)
    checker.expression("next_crossing", model.next_crossing, TIME)
    checker.expression("power", model.power, POWER)
    for name, text in model.outputs.items():
        checker.expression(f"outputs[{name}]", text, None)
    for name, text in model.initial.items():
        allowed, noise = (*model.parameters, "randn"), {"randn": DIMENSIONLESS}
        checker.expression(f"initial[{name}]", text, checker.known[name], allowed, noise)
    for name, text in model.advance.items():
        checker.expression(f"advance[{name}]", text, checker.known[name], extra={"elapsed": TIME})


def _check_references(model: ModelParts) -> None:
    plain = [name for name, line in model.declarations.items() if line.kind == "plain"]
    _require_among("inputs", model.inputs, plain, "declared as 'x : unit'")
    _require_among("current_input", filter(None, [model.current_input]), model.inputs, "an input")
    _require_among("initial", model.initial, model.states, "a state variable")
    _require_among("defaults", model.defaults, model.parameters, "a (constant) parameter")
    _require_among("advance", model.advance, model.odes, "a variable with an ODE")
    if model.advance:
        _require_among("advance", model.odes, model.advance, "given, though it has an ODE")
    if len(set(model.inputs)) != len(model.inputs):
        raise ModelError("inputs: a name is listed twice")
    if model.next_crossing and not (model.threshold and (model.advance or not model.odes)):
        raise ModelError("next_crossing needs a threshold and an advance")
    for name, value in model.defaults.items():
        if not math.isfinite(value):
            raise ModelError(f"defaults: {name} must be finite, got {value}")


def _require_among(part: str, names: Iterable[str], allowed: Collection[str], what: str) -> None:
    for name in names:
        if name not in allowed:
            raise ModelError(f"{part}: {name!r:.40} is not {what}")


def _is_condition(tree: ast.expr) -> bool:
    match tree:
        case ast.BoolOp(values=operands):
            return all(map(_is_condition, operands))
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return _is_condition(operand)
    return isinstance(tree, ast.Compare)


class _Checker:
    def __init__(self, model: ModelParts) -> None:
        self.model = model
        self.known = model.dimensions

    def expression(
        self,
        part: str,
        text: str | None,
        wanted: Dimension | None,
        only: Collection[str] | None = None,
        extra: Mapping[str, Dimension] | None = None,
    ) -> None:
        if text is None:
            return
        known = {**self.known, **(extra or {})}
        tree = parse_expression(text)
        _require_among(part, sorted(names_in(tree)), known, "declared")
        if only is not None:
            read = sorted(names_in(self.model.expand(tree)))
            allowed = f"only {', '.join(only)}" if only else "no variable"
            _require_among(part, read, only, f"allowed here, where {allowed} may be read")
        self._dimension(part, tree, wanted, known)

    def statements(self, part: str, text: str, extra: Mapping[str, Dimension]) -> None:
        known = {**self.known, **extra}
        for statement in parse_statements(text):
            target = statement.target
            _require_among(part, sorted(names_in(statement.value) - {"randn"}), known, "declared")
            if target in self.known and target not in self.model.states:
                raise ModelError(f"{part}: '{target}' is not a state variable, so cannot be set")
            if target not in known:
                check_variable_name(target)
            known[target] = self._dimension(part, statement.value, known.get(target), known)

    @staticmethod
    def _dimension(
        part: str, tree: ast.expr, wanted: Dimension | None, known: Mapping[str, Dimension]
    ) -> Dimension:
        try:
            return dimension_of(tree, known) if wanted is None else require(tree, wanted, known)
        except ModelError as error:
            raise ModelError(f"{part}: {error}") from None
