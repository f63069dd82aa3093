"""What an engine can learn from a model's text before running it."""

import ast
import math
from collections.abc import Mapping

from behavioral.model.definition import Model
from behavioral.model.expression import evaluate, names_in, parse_statements, substitute

_SMALL = (1e-4, 1e-16, 1e-4, 1.0)
"""A small voltage, current, time and temperature."""


def can_jump(model: Model) -> bool:
    """Whether the declared `advance` holds at all times, refractory ones included."""
    running = [model.derivative(name) for name in model.odes if name not in model.held]
    follows_held = any(names_in(tree) & {*model.held} for tree in running)
    return bool(model.advance) and not (model.refractory and follows_held)


def has_closed_form(model: Model) -> bool:
    """Whether the model can jump to any later time and name its next crossing."""
    predicts = bool(model.next_crossing) or not watches_odes(model)
    return not model.odes or (can_jump(model) and predicts)


def watches_odes(model: Model) -> bool:
    """Whether the threshold can come to be met with no event at all."""
    return bool(model.threshold and names_in(model.expand(model.threshold)) & {*model.odes})


def is_passive(model: Model) -> bool:
    """Whether a change of input can do nothing until the next spike arrives."""
    watched = names_in(model.expand(model.threshold)) if model.threshold else set()
    return not (model.odes or model.on_event) and watched.isdisjoint(model.inputs)


def negligible(model: Model) -> tuple[float, ...]:
    """For each ODE variable, a size below which its errors are judged as absolute."""
    dimensions = (model.declarations[name].dimension for name in model.odes)
    return tuple(1e-3 * math.prod(map(pow, _SMALL, dimension)) for dimension in dimensions)


def guard_of(model: Model, port: str) -> str | None:
    """An input that, while 0, makes a second spike on `port` change nothing.

    That is so if every assignment then reduces to ``x = x`` or to a constant. The kernel skips
    such axons, which makes a chain of gates cost what its few open gates cost.
    """
    if not is_passive(model):
        return None
    for candidate in model.inputs:
        known: dict[str, ast.expr] = {candidate: ast.Constant(0.0)}
        for statement in parse_statements(model.on_spike[port]):
            known[statement.target] = _fold(model.expand(statement.value), known)
            if len(list(ast.walk(known[statement.target]))) > 1000:
                return None
        if all(_is_settled(name, known[name], model) for name in model.states if name in known):
            return candidate
    return None


def margin_of(condition: ast.expr) -> ast.expr:
    """A continuous expression that is positive where the condition holds, negative elsewhere."""
    match condition:
        case ast.Compare(left=left, ops=[ast.Gt() | ast.GtE()], comparators=[right]):
            return ast.BinOp(left, ast.Sub(), right)
        case ast.Compare(left=left, ops=[ast.Lt() | ast.LtE()], comparators=[right]):
            return ast.BinOp(right, ast.Sub(), left)
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return ast.UnaryOp(ast.USub(), margin_of(operand))
        case ast.BoolOp(op=op, values=[first, *others]):
            margin: ast.expr = margin_of(first)
            top, bottom = ast.Name("inf"), ast.UnaryOp(ast.USub(), ast.Name("inf"))
            for other in map(margin_of, others):
                limits = [bottom, other] if isinstance(op, ast.And) else [other, top]
                margin = ast.Call(ast.Name("clip"), [margin, *limits], [])
            return margin
    return ast.BinOp(condition, ast.Sub(), ast.Constant(0.5))


def _is_settled(name: str, value: ast.expr, model: Model) -> bool:
    unchanged = isinstance(value, ast.Name) and value.id == name
    return unchanged or names_in(value) <= {*model.parameters}


def _fold(tree: ast.expr, known: Mapping[str, ast.expr]) -> ast.expr:
    """Put in the known values, and simplify what a zero absorbs."""
    match tree:
        case ast.BinOp(left=left, op=op, right=right):
            left, right = _fold(left, known), _fold(right, known)
            if isinstance(op, ast.Mult) and (_is_zero(left) or _is_zero(right)):
                return ast.Constant(0.0)
            if isinstance(op, ast.Add | ast.Sub) and _is_zero(right):
                return left
            return ast.BinOp(left, op, right)
        case ast.BoolOp(op=ast.And(), values=parts) if any(
            _is_zero(_fold(p, known)) for p in parts
        ):
            return ast.Constant(0.0)
        case ast.Call(func=function, args=arguments):
            return ast.Call(function, [_fold(argument, known) for argument in arguments], [])
    return substitute(tree, known)


def _is_zero(tree: ast.expr) -> bool:
    return not names_in(tree) and bool(evaluate(tree, {}) == 0)
