"""What a netlist defines: subcircuits, models, parameters and functions, in nested blocks."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from circuits.errors import NetlistError
from circuits.netlist.options import Options
from circuits.netlist.statements import Statement

_GROUP = r"""\{(?:[^{}]|\{[^{}]*\})*+\}|'[^']*'|"[^"]*\""""
_GROUP_OR_ASSIGNED_NAME = re.compile(rf"{_GROUP}|(?<=[\s,(])([a-z_]\w*) ?=(?!=)")
_WORD = re.compile(rf"(?:{_GROUP}|[^\s(),])+")
_FUNCTION = re.compile(r"\.(?:func|param) ([a-z_]\w*) ?\(([\w ,]*)\) ?=?(.+)")
_MODEL = re.compile(r"\.model (\S+) ([a-z]\w*) ?(?:\((.*)\)|(.*))")
_CONDITIONALS = (".if", ".elseif", ".else", ".endif")
# These only ask for output, or are the run's to choose.
_PASSED_OVER = (
    ".save", ".probe", ".print", ".plot", ".meas", ".measure", ".four", ".width", ".title",
    ".temp", ".op", ".dc", ".ac", ".tran", ".noise",
)  # fmt: skip

Guard = tuple[tuple[str, bool], ...]
"""The tests of the ``.if`` branches around a statement, and the result that each must have."""


def split_fields(text: str) -> tuple[list[str], dict[str, str]]:
    """The leading words of a statement, and the ``name=value`` pairs after them."""
    text = text.replace(" params:", " ")
    names = [match for match in _GROUP_OR_ASSIGNED_NAME.finditer(text) if match[1]]
    head, *ends = [*(name.start() for name in names), len(text)]
    pairs = zip(names, ends, strict=True)
    return _WORD.findall(text[:head]), {n[1]: text[n.end() : end].strip(" ,") for n, end in pairs}


class Definition(NamedTuple):
    """A parameter's value, or a function's body."""

    text: str
    statement: Statement
    guard: Guard = ()
    arguments: tuple[str, ...] = ()


@dataclass(eq=False)
class Element:
    """A device or a subcircuit instance. Its line is split only if the circuit uses it."""

    statement: Statement
    guard: Guard

    @cached_property
    def fields(self) -> tuple[list[str], dict[str, str]]:
        return split_fields(self.statement.text)


@dataclass(eq=False)
class ModelCard:
    """A ``.model``. Its hundreds of values are split only if a device uses it."""

    name: str
    kind: str
    body: str
    statement: Statement
    guard: Guard

    @cached_property
    def fields(self) -> tuple[list[str], dict[str, str]]:
        return split_fields(f" {self.body}")


@dataclass(eq=False)
class Block:
    """A ``.subckt``, or the top level of the files."""

    name: str = ""
    ports: tuple[str, ...] = ()
    origin: str = ""
    parent: "Block | None" = None
    guard: Guard = ()
    parameters: dict[str, Definition] = field(default_factory=dict)
    """Those of the ``.subckt`` line and of ``.param`` lines; an instance may set either."""
    functions: dict[str, Definition] = field(default_factory=dict)
    models: dict[str, list[ModelCard]] = field(default_factory=dict)
    """In the order listed, by name without the bin: ``nch.3`` is a bin of ``nch``."""
    subcircuits: dict[str, "Block"] = field(default_factory=dict)
    body: list[Element] = field(default_factory=list)
    is_unit: bool = False
    """A unit device of the process, to which the options of a cell's own files do not apply."""

    def outwards(self) -> Iterator["Block"]:
        """The blocks in which it is written, where ngspice seeks its models and subcircuits."""
        block: Block | None = self
        while block is not None:
            yield block
            block = block.parent

    def find_subcircuit(self, name: str) -> "Block | None":
        return next((b.subcircuits[name] for b in self.outwards() if name in b.subcircuits), None)


class Netlist:
    """The definitions in some statements. Whatever else a test bench holds is passed over."""

    def __init__(self, statements: Iterable[Statement] = ()) -> None:
        self.top = Block()
        self.global_nodes: set[str] = set()
        self.options = Options()
        self.instances: list[tuple[Block, Element]] = []
        """Every subcircuit instance in the order written, with the block that holds it."""
        self._open = [self.top]
        self._conditionals: dict[Block, list[Guard]] = defaultdict(list)
        self.extend(statements)

    def extend(self, statements: Iterable[Statement]) -> None:
        """Add a file's definitions, which replace those of earlier calls.

        Within a call ngspice's rules hold: the first subcircuit or model of a name counts, and
        the last parameter or function.
        """
        top = self.top
        subcircuits, models = top.subcircuits, top.models
        top.subcircuits, top.models = {}, {}
        for statement in statements:
            try:
                self._add(statement)
            except NetlistError as error:
                raise statement.error(error) from None
        if len(self._open) > 1:
            block = self._open[-1]
            raise NetlistError(f"{block.origin}: .subckt {block.name} has no .ends")
        self._check_branches_end(top)
        top.subcircuits, top.models = subcircuits | top.subcircuits, models | top.models

    def mark_units(self) -> None:
        """Take the subcircuits read so far for the process's unit devices."""
        for block in self.top.subcircuits.values():
            block.is_unit = True

    def name_top_level(self, name: str) -> None:
        """Take the top level for the subcircuit `name`, if that is missing and it holds no source.

        Magic writes a layout that has no ports in this way.
        """
        top, name = self.top, name.lower()
        kinds = {element.statement.keyword[0] for element in top.body}
        if name not in top.subcircuits and kinds & {*"mx"} and not kinds & {*"vi"}:
            top.subcircuits[name] = Block(
                name, (), top.body[0].statement.origin, top, body=top.body
            )

    def subcircuit(self, name: str) -> Block:
        if name.lower() not in self.top.subcircuits:
            known = ", ".join(list(self.top.subcircuits)[-12:]) or "none"
            raise NetlistError(f"the netlist has no .subckt {name} (it has: {known})")
        return self.top.subcircuits[name.lower()]

    def _add(self, statement: Statement) -> None:
        block, text = self._open[-1], statement.text
        keyword = statement.keyword.partition("(")[0]
        guard = sum(self._conditionals[block], ())
        if keyword in _CONDITIONALS:
            self._branch(keyword, text.removeprefix(keyword).strip())
        elif keyword in (".subckt", ".macro"):
            self._open_subcircuit(statement, guard)
        elif keyword in (".ends", ".eom"):
            if block is self.top:
                raise NetlistError(".ends without a .subckt")
            self._check_branches_end(self._open.pop())
        elif function := _FUNCTION.fullmatch(text):
            arguments = tuple(function[2].replace(",", " ").split())
            block.functions[function[1]] = Definition(function[3], statement, guard, arguments)
        elif keyword in (".param", ".params"):
            for name, value in split_fields(text)[1].items():
                block.parameters[name] = Definition(value, statement, guard)
        elif keyword == ".model":
            if not (match := _MODEL.fullmatch(text)):
                raise NetlistError(".model needs a name and a type")
            card = ModelCard(match[1], match[2], match[3] or match[4] or "", statement, guard)
            block.models.setdefault(without_bin(card.name), []).append(card)
        elif keyword == ".global":
            self.global_nodes.update(text.split()[1:])
        elif keyword.startswith(".opt"):
            if guard:
                raise NetlistError(f"{keyword} inside .if is not supported")
            self.options.read(*split_fields(text))
        elif keyword not in _PASSED_OVER:
            block.body.append(Element(statement, guard))
            if keyword.startswith("x"):
                self.instances.append((block, block.body[-1]))

    def _branch(self, keyword: str, test: str) -> None:
        conditionals = self._conditionals[self._open[-1]]
        failed: Guard = ()
        if keyword != ".if":
            if not conditionals:
                raise NetlistError(f"{keyword} without .if")
            failed = tuple((earlier, False) for earlier, _ in conditionals.pop())
        if keyword != ".endif":
            conditionals.append(failed if keyword == ".else" else (*failed, (test, True)))

    def _check_branches_end(self, block: Block) -> None:
        if unclosed := self._conditionals[block]:
            raise NetlistError(f"the .if {unclosed[0][0][0]:.80} has no .endif")

    def _open_subcircuit(self, statement: Statement, guard: Guard) -> None:
        words, defaults = split_fields(statement.text)
        if len(words) < 2:
            raise NetlistError(".subckt needs a name")
        parent = self._open[-1]
        parameters = {name: Definition(text, statement) for name, text in defaults.items()}
        block = Block(words[1], tuple(words[2:]), statement.origin, parent, guard, parameters)
        parent.subcircuits.setdefault(block.name, block)
        self._open.append(block)


def without_bin(model: str) -> str:
    """A model's name, less the number of a bin."""
    return re.sub(r"\.\d+$", "", model)
