"""A Model's text as Brian2 takes it: the same, but for names that Brian2 has reserved."""

import ast
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from behavioral.brian2_engine.library import brian2, is_default_unit, runge_kutta_code
from behavioral.jit.source import Rename
from behavioral.model import Model
from behavioral.model.analysis import can_jump
from behavioral.model.curve import CURVE, written_out
from behavioral.model.dimensions import describe, dimension_of
from behavioral.model.expression import CONSTANTS, is_boolean, parse_expression, parse_statements
from behavioral.model.units import UNITS

OWN = "spikesmith_"
"""The prefix of the variables that the engine adds."""

CROSSED = f"{OWN}crossed"
"""On a grid, 1 if the threshold was met within this step, though maybe not at its end."""

NAMESPACE = {
    name: unit.scale * getattr(brian2, unit.base)
    for name, unit in UNITS.items()
    if not is_default_unit(name)
}
"""The units that Brian2 lacks."""

_TAKEN = {
    *("i", "j", "N", "lastspike", "not_refractory", "lastupdate", "delay"),
    *("source", "target", "start", "stop", "order", "when", "events", "equations", "variables"),
    *dir(brian2.NeuronGroup),
}


@cache
def brian_name(name: str) -> str:
    """The name of a model's variable inside Brian2."""
    try:
        brian2.Equations.check_identifier(name)
    except (SyntaxError, ValueError):
        return f"var_{name}_0"
    return f"var_{name}_0" if name in _TAKEN or name.endswith(("_pre", "_post")) else name


def expression_text(expression: str | ast.expr, rename: Rename = brian_name) -> str:
    """An expression in which numbers are floats and conditions are never mixed with them."""
    tree = parse_expression(expression) if isinstance(expression, str) else expression
    return ast.unparse(_as_number(tree, rename))


def condition_text(text: str) -> str:
    """A threshold."""
    return ast.unparse(_as_condition(parse_expression(text), brian_name))


def statements_text(text: str, rename: Rename = brian_name, guarded: tuple[str, ...] = ()) -> str:
    """A rule. The `guarded` variables keep their value while the neuron is refractory."""
    lines: list[str] = []
    for statement in parse_statements(text):
        target, operator, tree = rename(statement.target), "=", statement.value
        match tree:
            # Brian2 vectorises a synapse's `+=`, but would loop over `x = x + y` in Python.
            case ast.BinOp(left=ast.Name(id=name), op=ast.Add(), right=right):
                if name == statement.target and name not in guarded:
                    operator, tree = "+=", right
        value = expression_text(tree, rename)
        while "randn()" in value.replace("randn()", "", 1):  # Brian2 allows one to a line.
            draw = f"{OWN}draw_{len(lines)}"
            lines.append(f"{draw} = randn()")
            value = value.replace("randn()", draw, 1)
        if statement.target in guarded:
            value = f"int(not_refractory)*({value}) + int(not not_refractory)*{target}"
        lines.append(f"{target} {operator} {value}")
    return "\n".join(lines)


def equations_text(
    model: Model,
    rename: Rename = brian_name,
    sums: Mapping[str, str] | None = None,
    ode_flag: str | None = None,
) -> str:
    """The declarations.

    `sums` turns inputs into subexpressions. On a synapse, `ode_flag` is "clock-driven", or ""
    to declare the ODE variables as plain ones that the rule will advance.
    """
    lines = []
    for name, line in model.declarations.items():
        left, unit = rename(name), describe(line.dimension)
        if line.kind == "ode" and ode_flag != "":
            flag = ode_flag or ("unless refractory" if name in held_in(model) else "")
            right = expression_text(line.text, rename)
            lines.append(f"d{left}/dt = {right} : {unit}" + (f" ({flag})" if flag else ""))
        elif line.kind == "subexpression":
            lines.append(f"{left} = {expression_text(line.text, rename)} : {unit}")
        elif sums and name in sums:
            lines.append(f"{left} = {sums[name]} : {unit}")
        else:
            lines.append(f"{left} : {unit}" + (" (constant)" if line.kind == "parameter" else ""))
    return "\n".join(lines) + "\n"


def takes_runge_kutta(model: Model, closed_forms: bool) -> bool:
    """Whether `state_updater` integrates a node's equations."""
    return bool(model.odes) and not (closed_forms and can_jump(model))


def held_in(model: Model) -> tuple[str, ...]:
    """The variables that are ever held."""
    return model.held if model.refractory and model.threshold else ()


def unit_of(model: Model, expression: str) -> str:
    """The unit in which to declare a variable that holds the expression."""
    return describe(dimension_of(parse_expression(expression), model.dimensions))


def advance_text(model: Model, elapsed: str, rename: Rename = brian_name) -> str:
    """The model's closed form, as statements."""

    def renamed(name: str) -> str:
        return elapsed if name == "elapsed" else rename(name)

    news = [f"{OWN}new_{n} = {expression_text(text, renamed)}" for n, text in model.advance.items()]
    return "\n".join([*news, *(f"{rename(name)} = {OWN}new_{name}" for name in model.advance)])


def state_updater(model: Model, step: str, closed_forms: bool) -> Callable[..., str]:
    """A Brian2 integration method whose step is the variable `step`: the closed form, or RK4."""

    def method(equations: Any, variables: Any = None, method_options: Any = None) -> str:
        if closed_forms and can_jump(model):
            return advance_text(model, step)
        return runge_kutta_code(equations, variables, step)

    return method


def _as_number(tree: ast.expr, rename: Rename) -> ast.expr:
    if is_boolean(tree):
        return ast.Call(ast.Name("int"), [_as_condition(tree, rename)], [])
    match tree:
        case ast.Constant(value=int(number) | float(number)):
            return ast.Constant(float(number))
        case ast.Name(id=name) if name not in CONSTANTS:
            return ast.Name(rename(name))
        case ast.UnaryOp(op=op, operand=operand):
            return ast.UnaryOp(op, _as_number(operand, rename))
        case ast.BinOp(left=left, op=op, right=right):
            return ast.BinOp(_as_number(left, rename), op, _as_number(right, rename))
        case ast.Call(func=ast.Name(id="int"), args=[argument]) if is_boolean(argument):
            return _as_number(argument, rename)
        case ast.Call(func=ast.Name(id=name), args=arguments) if name == CURVE:
            return _as_number(ast.parse(written_out(arguments), mode="eval").body, rename)
        case ast.Call(func=function, args=arguments):
            return ast.Call(function, [_as_number(argument, rename) for argument in arguments], [])
    return tree


def _as_condition(tree: ast.expr, rename: Rename) -> ast.expr:
    match tree:
        case ast.Compare(left=left, ops=ops, comparators=[right]):
            return ast.Compare(_as_number(left, rename), ops, [_as_number(right, rename)])
        case ast.BoolOp(op=op, values=operands):
            return ast.BoolOp(op, [_as_condition(operand, rename) for operand in operands])
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return ast.UnaryOp(ast.Not(), _as_condition(operand, rename))
    return ast.Compare(_as_number(tree, rename), [ast.NotEq()], [ast.Constant(0.0)])
