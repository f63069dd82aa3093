"""Formula: a list of assignments that an engine compiles, or evaluates on arrays."""

import ast
from collections.abc import Mapping
from typing import Any

from behavioral.model.expression import evaluate, names_in, parse_expression, substitute


class Formula:
    """Its own names start with an underscore, which no name of a model does."""

    def __init__(self) -> None:
        self.lines: dict[str, ast.expr] = {}
        self._names: dict[str, str] = {}

    def let(self, template: str | ast.expr, **parts: ast.expr) -> ast.expr:
        """A name for an expression, in which `parts` replace names. Equal ones share a name."""
        tree = filled(template, **parts) if isinstance(template, str) else template
        if isinstance(tree, ast.Name | ast.Constant):
            return tree
        name = self._names.setdefault(ast.dump(tree), f"_part_{len(self._names)}")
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


def evaluate_lines(lines: Mapping[str, ast.expr], values: Mapping[str, Any]) -> dict[str, Any]:
    """The values, and those of the assignments."""
    known = dict(values)
    for name, tree in lines.items():
        known[name] = evaluate(tree, known)
    return known
