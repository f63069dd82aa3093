"""Formula: a list of assignments that an engine compiles, or evaluates on arrays."""

import ast
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from behavioral.model.expression import evaluate, key_of, names_in, parse_expression, substitute


class Formula:
    """Its own names start with an underscore, which no name of a model does."""

    def __init__(self) -> None:
        self.lines: dict[str, ast.expr] = {}
        self._names: dict[bytes, str] = {}

    def let(self, template: str | ast.expr, **parts: ast.expr) -> ast.expr:
        """A name for an expression, in which `parts` replace names. Equal ones share a name."""
        tree = filled(template, **parts) if isinstance(template, str) else template
        if isinstance(tree, ast.Name | ast.Constant):
            return tree
        name = self._names.setdefault(key_of(tree), f"_part_{len(self._names)}")
        self.lines.setdefault(name, tree)
        return ast.Name(name)

    def needed_for(self, *results: str) -> dict[str, ast.expr]:
        """The assignments that these names rest on, in order."""
        needed = set(results)
        for name, tree in reversed(self.lines.items()):
            if name in needed:
                needed |= names_in(tree)
        return {name: tree for name, tree in self.lines.items() if name in needed}


def filled(template: str, **parts: ast.expr) -> ast.expr:
    """An expression with other expressions in the place of its names."""
    return substitute(parse_expression(template), parts)


def without_repeats(
    lines: Mapping[str, ast.expr], constants: Collection[str] = ()
) -> dict[str, ast.expr]:
    """The assignments, with a line of its own for each repeated part that is not constant."""
    uses: Counter[bytes] = Counter()
    waiting: list[ast.AST] = list(lines.values())
    while waiting:
        uses[key := key_of(tree := waiting.pop())] += 1
        waiting += ast.iter_child_nodes(tree) if uses[key] == 1 else ()
    result: dict[str, ast.expr] = {}
    names: dict[bytes, ast.expr] = {}

    def visit(node: Any) -> Any:
        if isinstance(node, list):
            return [visit(item) for item in node]
        if not isinstance(node, ast.expr) or isinstance(node, ast.Name):
            return node
        if names_in(node).issubset(constants):
            return node
        if key_of(node) in names:
            return names[key_of(node)]
        copy = type(node)(**{name: visit(value) for name, value in ast.iter_fields(node)})
        if uses[key_of(node)] == 1:
            return copy
        result[name := f"_shared_{len(names)}"] = copy
        return names.setdefault(key_of(node), ast.Name(name))

    for target, tree in lines.items():
        result[target] = visit(tree)
    return result


def evaluate_lines(lines: Mapping[str, ast.expr], values: Mapping[str, Any]) -> dict[str, Any]:
    """The values, and those of the assignments."""
    known = dict(values)
    for name, tree in lines.items():
        known[name] = evaluate(tree, known)
    return known
