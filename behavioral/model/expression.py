"""The expression language of models: a whitelisted subset of Python, as in Brian2."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, reduce
from hashlib import blake2b
from typing import Any

import numpy as np

from behavioral.errors import ModelError
from behavioral.model.curve import CURVE, MAX_CONTROL_VALUES, curve
from behavioral.model.units import UNITS

MAX_EXPRESSION_LENGTH = 20_000
MAX_EXPRESSION_DEPTH = 60

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "exp": np.exp,
    "log": np.log,
    "log1p": np.log1p,
    "expm1": np.expm1,
    "exprel": lambda value: np.where(value == 0, 1.0, np.divide(np.expm1(value), value))[()],
    "sqrt": np.sqrt,
    "abs": np.abs,
    "clip": lambda value, low, high: np.minimum(np.maximum(value, low), high),
    "int": np.trunc,
    "tanh": np.tanh,
    "sin": np.sin,
    "cos": np.cos,
    "sign": np.sign,
    "floor": np.floor,
    CURVE: curve,
}
CONSTANTS = {"inf": math.inf, "pi": math.pi} | {name: unit.scale for name, unit in UNITS.items()}
_ARGUMENT_COUNTS = dict.fromkeys(FUNCTIONS, 1) | {"clip": 3, "randn": 0}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_STRUCTURE = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Name, ast.Load, *_OPERATORS)


@dataclass(frozen=True)
class Statement:
    """``target = value``; ``x += y`` is stored as ``x = x + y``."""

    target: str
    value: ast.expr


@lru_cache(maxsize=4096)
def parse_expression(text: str) -> ast.expr:
    """Parse and vet an expression. The tree is shared: do not change it."""
    body = _parse(" ".join(text.split()))
    if len(body) != 1 or not isinstance(body[0], ast.Expr):
        raise ModelError(f"{text!r:.80} is not one expression")
    return _vetted(body[0].value, text)


@lru_cache(maxsize=4096)
def parse_statements(text: str) -> tuple[Statement, ...]:
    """Parse assignments separated by new lines or semicolons."""
    statements = []
    for node in _parse("\n".join(line.strip() for line in text.splitlines())):
        match node:
            case ast.Assign(targets=[ast.Name(id=target)], value=value):
                statements.append(Statement(target, _vetted(value, text)))
            case ast.AugAssign(target=ast.Name(id=target), op=op, value=value):
                whole = ast.BinOp(ast.Name(target, ast.Load()), op, value)
                statements.append(Statement(target, _vetted(whole, text)))
            case _:
                raise ModelError(f"{text!r:.80}: only assignments such as 'v += w' are allowed")
    return tuple(statements)


def names_in(tree: ast.expr) -> set[str]:
    """The variables that an expression reads, and ``randn`` if it draws noise."""
    return set(_names(tree))


def _names(tree: ast.AST) -> frozenset[str]:
    # Written-out subexpressions share their trees, so each tree keeps its answer.
    if "names_read" not in (known := vars(tree)):
        if isinstance(tree, ast.Name):
            is_variable = tree.id not in FUNCTIONS and tree.id not in CONSTANTS
            known["names_read"] = frozenset([tree.id] * is_variable)
        else:
            known["names_read"] = frozenset().union(*map(_names, ast.iter_child_nodes(tree)))
    names: frozenset[str] = known["names_read"]
    return names


def key_of(tree: ast.AST) -> bytes:
    """Equal for equal expressions, and as quick to find for a large one."""
    if "key" not in (known := vars(tree)):
        label = type(tree).__name__, known.get("id"), known.get("value")
        parts = [repr(label).encode(), *map(key_of, ast.iter_child_nodes(tree))]
        known["key"] = blake2b(b"".join(parts[: 1 if label[1] else None]), digest_size=16).digest()
    key: bytes = known["key"]
    return key


def is_boolean(tree: ast.expr) -> bool:
    """Whether the expression is a condition."""
    negation = isinstance(tree, ast.UnaryOp) and isinstance(tree.op, ast.Not)
    return negation or isinstance(tree, ast.Compare | ast.BoolOp)


def substitute(tree: ast.expr, replacements: Mapping[str, ast.expr]) -> ast.expr:
    """A copy of the tree with names replaced by other trees."""

    copies: dict[int, ast.expr] = {}

    def copy(node: Any) -> Any:
        if isinstance(node, ast.Name):
            return replacements.get(node.id, node)
        if isinstance(node, list):
            return [copy(item) for item in node]
        if not isinstance(node, ast.expr):
            return node
        if id(node) not in copies:
            copies[id(node)] = type(node)(**{n: copy(value) for n, value in ast.iter_fields(node)})
        return copies[id(node)]

    result: ast.expr = copy(tree)
    return result


def evaluate(expression: str | ast.expr, values: Mapping[str, Any]) -> Any:
    """The value of an expression in SI units, for floats or NumPy arrays."""

    def value_of(node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=int(number) | float(number)):
                return float(number)
            case ast.Name(id=name):
                return CONSTANTS[name] if name in CONSTANTS else values[name]
            case ast.BinOp(left=left, op=op, right=right):
                return _OPERATORS[type(op)](value_of(left) * 1.0, value_of(right))
            case ast.UnaryOp(op=op, operand=operand):
                return _OPERATORS[type(op)](value_of(operand) * 1.0)
            case ast.BoolOp(op=op, values=operands):
                return reduce(_OPERATORS[type(op)], map(value_of, operands))
            case ast.Compare(left=left, ops=[op], comparators=[right]):
                return _OPERATORS[type(op)](value_of(left), value_of(right))
            case ast.Call(func=ast.Name(id=name), args=arguments):
                function = FUNCTIONS.get(name) or values[name]
                return function(*(value_of(argument) * 1.0 for argument in arguments))
        raise AssertionError(ast.dump(node))

    with np.errstate(all="ignore"):
        return value_of(parse_expression(expression) if isinstance(expression, str) else expression)


def _parse(text: str) -> list[ast.stmt]:
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise ModelError(f"{text!r:.40}... is longer than {MAX_EXPRESSION_LENGTH} characters")
    try:
        return ast.parse(text).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise ModelError(f"cannot parse {text!r:.80}: {getattr(error, 'msg', error)}") from None


def _vetted(tree: ast.expr, text: str) -> ast.expr:
    pending: list[tuple[ast.AST, int]] = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > MAX_EXPRESSION_DEPTH:
            raise ModelError(f"{text!r:.80} nests deeper than {MAX_EXPRESSION_DEPTH} levels")
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "curve":
            node.func = ast.Name(CURVE, ast.Load())
        if problem := _objection(node):
            raise ModelError(f"{text!r:.80}: {problem}")
        children = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
        pending += [(child, depth + 1) for child in children]
    return tree


def _objection(node: ast.AST) -> str | None:
    match node:
        case ast.Call(func=ast.Name(id=name), args=given, keywords=[]) if name == CURVE:
            fits = 2 <= len(given) - 3 <= MAX_CONTROL_VALUES
            return (
                None if fits else f"curve takes x, low, high and 2 to {MAX_CONTROL_VALUES} values"
            )
        case ast.Call(func=ast.Name(id=name), args=given, keywords=[]) if name in _ARGUMENT_COUNTS:
            wanted = _ARGUMENT_COUNTS[name]
            return None if len(given) == wanted else f"{name} takes {wanted} argument(s)"
        case ast.Call():
            return (
                f"the only functions are {', '.join(name.lstrip('_') for name in _ARGUMENT_COUNTS)}"
            )
        case ast.Name(id=name) if name in _ARGUMENT_COUNTS:
            return f"{name} is a function"
        case ast.Constant(value=int(number) | float(number)):
            return None if abs(number) < 1e308 else "a number is too large"
        case ast.Compare(ops=ops):
            return None if len(ops) == 1 else "write 'a < b and b < c', not 'a < b < c'"
        case ast.BitXor():
            return "write powers with **, not ^"
    return None if isinstance(node, _STRUCTURE) else f"{type(node).__name__} is not allowed"
