"""What an engine can learn from a model's text before running it."""

import ast
from collections.abc import Mapping

from behavioral.model.definition import Model
from behavioral.model.expression import evaluate, names_in, parse_statements, substitute
from behavioral.model.formula import filled

_CERTAIN = 1e300
"""The margin of a comparison that only an event can change."""


def can_jump(model: Model) -> bool:
    """Whether the declared `advance` holds at all times, refractory ones included."""
    running = [model.derivative(name) for name in model.odes if name not in model.held]
    follows_held = any(names_in(tree) & {*model.held} for tree in running)
    return bool(model.advance) and not (model.refractory and follows_held)


def has_closed_form(model: Model) -> bool:
    """Whether the model can jump to any later time and name its next crossing."""
    moving = [moves(condition, model) for condition in conditions_of(model)]
    predicts = not any(moving[1:] if model.next_crossing else moving)
    return not model.is_wired and (not model.odes or (can_jump(model) and predicts))


def moves(tree: ast.expr, model: Model) -> bool:
    """Whether an expanded expression can change with no event at all."""
    return not names_in(tree).isdisjoint(model.moving)


def conditions_of(model: Model) -> list[ast.expr]:
    """What a node waits for: its threshold, and then the end of any refractory condition."""
    if not model.threshold:
        return []
    release = [f"not ({model.refractory_condition})"] if model.refractory_condition else []
    return [model.expand(text) for text in (model.threshold, *release)]


def watches_odes(model: Model) -> bool:
    """Whether what the node waits for can come with no event at all."""
    return any(moves(condition, model) for condition in conditions_of(model))


def is_passive(model: Model) -> bool:
    """Whether a change of input can do nothing until the next spike arrives."""
    watched = set().union(*map(names_in, conditions_of(model)))
    acts = model.odes or model.on_event or model.is_wired
    return not acts and watched.isdisjoint(model.inputs)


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


def margin_of(condition: ast.expr, model: Model) -> ast.expr:
    """A continuous expression that is positive where the condition holds, negative elsewhere."""
    if not moves(condition, model):
        return filled(f"(2*int(holds) - 1)*{_CERTAIN}", holds=condition)
    match condition:
        case ast.Compare(left=left, ops=[ast.Gt() | ast.GtE()], comparators=[right]):
            return ast.BinOp(left, ast.Sub(), right)
        case ast.Compare(left=left, ops=[ast.Lt() | ast.LtE()], comparators=[right]):
            return ast.BinOp(right, ast.Sub(), left)
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return ast.UnaryOp(ast.USub(), margin_of(operand, model))
        case ast.BoolOp(op=op, values=[first, *others]):
            margin: ast.expr = margin_of(first, model)
            top, bottom = ast.Name("inf"), ast.UnaryOp(ast.USub(), ast.Name("inf"))
            for other in (margin_of(each, model) for each in others):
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
