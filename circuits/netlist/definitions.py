"""What a netlist defines: subcircuits, models, parameters and functions, in nested blocks."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from circuits.errors import NetlistError
from circuits.netlist.numbers import parse_number
from circuits.netlist.statements import Statement

_ASSIGNED_NAME = re.compile(r"(?<=[\s,(])([a-z_]\w*) ?=(?!=)")
_WORD = re.compile(r"\{[^=]*\}|'[^']*'|\S+")
_FUNCTION = re.compile(r"\.(?:func|param) ([a-z_]\w*) ?\(([\w ,]*)\) ?=?(.+)")
_MODEL = re.compile(r"\.model (\S+) ([a-z]\w*) ?(?:\((.*)\)|(.*))")
_SCALE = re.compile(r" scale ?= ?(\S+)")
_CONDITIONALS = (".if", ".elseif", ".else", ".endif")


def split_fields(text: str) -> tuple[list[str], dict[str, str]]:
    """The leading words of a statement, and the ``name=value`` pairs after them."""
    head, *rest = _ASSIGNED_NAME.split(text.replace(" params:", " "))
    values = [value.strip(" ,") for value in rest[1::2]]
    return _WORD.findall(head), dict(zip(rest[::2], values, strict=True))


@dataclass
class ModelCard:
    """A ``.model``. Its hundreds of values are split only if a device uses it."""

    kind: str
    body: str
    statement: Statement

    @cached_property
    def fields(self) -> tuple[list[str], dict[str, str]]:
        return split_fields(f" {self.body}")


@dataclass
class Block:
    """A ``.subckt``, or the top level of the files."""

    name: str = ""
    ports: tuple[str, ...] = ()
    origin: str = ""
    defaults: dict[str, str] = field(default_factory=dict)
    """The parameters on the ``.subckt`` line."""
    parameters: dict[str, str] = field(default_factory=dict)
    functions: dict[str, tuple[list[str], str]] = field(default_factory=dict)
    models: dict[str, dict[str, ModelCard]] = field(default_factory=dict)
    """By name, then by bin: ``nch.3`` is bin ``3`` of ``nch``."""
    subcircuits: dict[str, "Block"] = field(default_factory=dict)
    body: list[Statement] = field(default_factory=list)
    """Elements, and the conditionals around them."""
    in_metres: bool = False


class Netlist:
    """The definitions in some statements. Whatever else a test bench holds is passed over."""

    def __init__(self, statements: Iterable[Statement]) -> None:
        self.top = Block()
        self.global_nodes: set[str] = set()
        self.scale = 1.0
        """Metres per unit of a MOSFET's dimensions."""
        self._open = [self.top]
        self._open_conditionals = 0
        self.extend(statements)

    def extend(self, statements: Iterable[Statement]) -> None:
        """Add definitions; one with a name already in use replaces the earlier one."""
        for statement in statements:
            try:
                self._add(statement)
            except NetlistError as error:
                raise statement.error(error) from None
        if len(self._open) > 1:
            block = self._open[-1]
            raise NetlistError(f"{block.origin}: .subckt {block.name} has no .ends")

    def mark_in_metres(self) -> None:
        """Exempt the subcircuits read so far from the ``scale`` option of files read later."""
        for block in self.top.subcircuits.values():
            block.in_metres = True

    def subcircuit(self, name: str) -> Block:
        if name.lower() not in self.top.subcircuits:
            known = ", ".join(list(self.top.subcircuits)[-12:]) or "none"
            raise NetlistError(f"the netlist has no .subckt {name} (it has: {known})")
        return self.top.subcircuits[name.lower()]

    def _add(self, statement: Statement) -> None:
        block, text = self._open[-1], statement.text
        keyword = statement.keyword.partition("(")[0]
        if keyword in (".param", ".func", ".model") and self._open_conditionals:
            raise NetlistError(f"{keyword} inside .if is not supported")
        if keyword == ".subckt":
            self._open_subcircuit(statement)
        elif keyword == ".ends":
            if block is self.top:
                raise NetlistError(".ends without a .subckt")
            self._open.pop()
        elif function := _FUNCTION.fullmatch(text):
            block.functions[function[1]] = (function[2].replace(",", " ").split(), function[3])
        elif keyword == ".param":
            block.parameters.update(split_fields(text)[1])
        elif keyword == ".model":
            if not (card := _MODEL.fullmatch(text)):
                raise NetlistError(".model needs a name and a type")
            name, _, bin_name = card[1].partition(".")
            bins = block.models.setdefault(name, {})
            bins[bin_name] = ModelCard(card[2], card[3] or card[4] or "", statement)
        elif keyword == ".global":
            self.global_nodes.update(text.split()[1:])
        elif keyword.startswith(".opt") and (scale := _SCALE.search(text)):
            self.scale = parse_number(scale[1])
        elif keyword in _CONDITIONALS or not keyword.startswith("."):
            self._open_conditionals += (keyword == ".if") - (keyword == ".endif")
            if self._open_conditionals < 0:
                raise NetlistError(".endif without .if")
            block.body.append(statement)

    def _open_subcircuit(self, statement: Statement) -> None:
        words, defaults = split_fields(statement.text)
        if len(words) < 2:
            raise NetlistError(".subckt needs a name")
        block = Block(words[1], tuple(words[2:]), statement.origin, defaults)
        self._open[-1].subcircuits[block.name] = block
        self._open.append(block)
