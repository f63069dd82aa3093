"""The declarations of a model, in Brian2's notation."""

import ast
import keyword
import re
from dataclasses import dataclass
from typing import Literal

from behavioral.errors import ModelError
from behavioral.model.dimensions import dimension_of
from behavioral.model.expression import CONSTANTS, FUNCTIONS, names_in, parse_expression
from behavioral.model.units import BASE_UNITS, Dimension

NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,127}")
MAX_DECLARATIONS = 1000

_RESERVED = {*FUNCTIONS, *CONSTANTS, *keyword.kwlist, "randn", "w", "elapsed", "t", "dt", "xi"}
_LEFT_SIDE = re.compile(r"d(?P<ode>\w+) ?/ ?dt|(?P<name>\w+)")
_FLAG = re.compile(r"\((unless refractory|constant)\)$")

Kind = Literal["ode", "subexpression", "plain", "parameter"]


@dataclass(frozen=True)
class Declaration:
    """One line of the equations. `text` is an ODE's or a subexpression's right side."""

    name: str
    kind: Kind
    unit: str
    dimension: Dimension
    text: str = ""
    unless_refractory: bool = False

    @property
    def expression(self) -> ast.expr:
        """The right side, parsed."""
        return parse_expression(self.text)

    def __str__(self) -> str:
        left = f"d{self.name}/dt" if self.kind == "ode" else self.name
        flag = " (unless refractory)" * self.unless_refractory + " (constant)" * (
            self.kind == "parameter"
        )
        return f"{left}{self.text and f' = {self.text}'} : {self.unit}{flag}"


def check_variable_name(name: str) -> None:
    """Raise unless a model may call a variable so."""
    if not NAME.fullmatch(name):
        raise ModelError(f"{name!r:.40} is not a name: use a letter, then letters, digits or _")
    if name in _RESERVED:
        raise ModelError(f"'{name}' is reserved (a unit, a function or a built-in name)")


def parse_equations(text: str) -> dict[str, Declaration]:
    """Declarations by name. One may span lines; it ends at the line with its ``: unit``."""
    declarations: dict[str, Declaration] = {}
    words: list[str] = []
    for line in text.splitlines():
        code = line.partition("#")[0]
        words += code.split()
        if ":" in code:
            declaration = _parse_declaration(" ".join(words))
            if declaration.name in declarations:
                raise ModelError(f"'{declaration.name}' is declared twice")
            if len(declarations) == MAX_DECLARATIONS:
                raise ModelError(f"more than {MAX_DECLARATIONS} declarations")
            declarations[declaration.name] = declaration
            words = []
    if words:
        raise ModelError(f"{' '.join(words)!r:.80} lacks its ': unit'")
    return declarations


def _parse_declaration(line: str) -> Declaration:
    definition, _, unit = line.partition(":")
    left, equals, right = (part.strip() for part in definition.partition("="))
    match = _LEFT_SIDE.fullmatch(left)
    if not match or (match["ode"] and not equals):
        raise ModelError(
            f"{line!r:.80} is none of 'dx/dt = ... : unit', 'x = ... : unit' and 'x : unit'"
        )
    name = match["ode"] or match["name"]
    check_variable_name(name)
    flag = found[1] if (found := _FLAG.search(unit)) else ""
    unit = _FLAG.sub("", unit).strip()
    kind: Kind = "ode" if match["ode"] else "subexpression" if equals else "plain"
    if (kind, flag) == ("plain", "constant"):
        kind = "parameter"
    elif flag and (kind, flag) != ("ode", "unless refractory"):
        raise ModelError(f"'{name}' cannot be ({flag})")
    if equals:
        parse_expression(right)
    return Declaration(name, kind, unit, _unit_dimension(unit), right, flag == "unless refractory")


def _unit_dimension(unit: str) -> Dimension:
    tree = parse_expression(unit)
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    if names_in(tree) or not used <= BASE_UNITS.keys():
        raise ModelError(f"unit {unit!r:.40} must be 1 or made of {', '.join(BASE_UNITS)}")
    return dimension_of(tree, {})
