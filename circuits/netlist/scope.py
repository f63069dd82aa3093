"""Where a subcircuit instance finds its parameters and functions."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from circuits.errors import NetlistError
from circuits.netlist.definitions import Block, Definition, Guard
from circuits.netlist.expression import (
    FUNCTIONS,
    Call,
    Expression,
    Voltage,
    evaluate,
    nominal,
    parse,
)

MAX_FUNCTION_CALLS = 200_000
MAX_FORMULA_TERMS = 10_000
TEMPERATURE = "temper"


class Scope:
    """One instance of a block. As in ngspice, a name that it lacks is sought in its caller.

    A value that is given as text replaces the block's own definition, and is evaluated here.
    """

    def __init__(
        self,
        block: Block,
        given: Mapping[str, float | str] | None = None,
        caller: "Scope | None" = None,
    ) -> None:
        self.block = block
        self._caller = caller
        self._root: Scope = caller._root if caller else self
        self._given = given or {}
        self._evaluating: list[str] = []
        self._calls = 0
        self._warm_reads = 0
        self._warm: set[str] = {TEMPERATURE}
        self.values: dict[str, float] = {}
        """Every parameter that has been read through this scope."""

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope._caller

    def evaluate(self, text: str) -> float:
        return evaluate(parse(text), self, text)

    def holds(self, guard: Guard) -> bool:
        """Whether the ``.if`` branches around a statement are taken."""
        return all(bool(self.evaluate(test)) == wanted for test, wanted in guard)

    def value(self, name: str) -> float:
        # In "w={w}" the right-hand w is the caller's.
        if self._evaluating[-1:] == [name] and self._caller is not None:
            return self._caller.value(name)
        if name in self._evaluating:
            raise NetlistError(f"parameter {name} is defined by itself")
        if name not in self.values:
            before = self._root._warm_reads
            self.values[name] = self._look_up(name)
            if self._root._warm_reads > before:
                self._warm.add(name)
        self._root._warm_reads += name in self._warm
        return self.values[name]

    def _look_up(self, name: str) -> float:
        source = self._given.get(name)
        if source is None and name in self.block.parameters:
            source = self._chosen(self.block.parameters[name], f"parameter {name}")
        if source is None:
            if self._caller is None:
                raise NetlistError(f"parameter {name} is undefined")
            return self._caller.value(name)
        if not isinstance(source, str):
            return source
        self._evaluating.append(name)
        try:
            return self.evaluate(source)
        finally:
            self._evaluating.pop()

    def _chosen(self, definition: Definition, what: str) -> str:
        if not self.holds(definition.guard):
            raise definition.statement.error(
                f"ngspice would take {what} from here, although its .if branch is not taken"
            )
        return definition.text

    def call(self, name: str, arguments: list[float]) -> float:
        if function := self._function(name):
            self._root._calls += 1
            if self._root._calls > MAX_FUNCTION_CALLS:
                raise NetlistError(f"more than {MAX_FUNCTION_CALLS:,} calls of .func")
            given = dict(zip(function[0], arguments, strict=True))
            return Scope(Block(), given, self).evaluate(function[1])
        if name not in FUNCTIONS:
            raise NetlistError(f"function {name}() is undefined")
        return FUNCTIONS[name](*arguments)

    def _function(self, name: str) -> tuple[tuple[str, ...], str] | None:
        for scope in self.outwards():
            if function := scope.block.functions.get(name):
                return function.arguments, scope._chosen(function, f"function {name}()")
        return None

    def voltage(self, node: str) -> float:
        raise NetlistError(f"only the value of a resistor or capacitor may depend on v({node})")

    def varying(self, text: str, node: Callable[[str], str]) -> Expression | None:
        """`text` with parameters and functions filled in, if it reads a voltage or ``temper``."""
        before, terms, voltages = self._root._warm_reads, 0, 0

        def fill(part: Expression, bound: Mapping[str, Callable[[], Expression]]) -> Expression:
            nonlocal terms, voltages
            if (terms := terms + 1) > MAX_FORMULA_TERMS:
                raise NetlistError(f"{text:.80} has more than {MAX_FORMULA_TERMS:,} terms")
            if isinstance(part, str):
                return bound[part]() if part in bound else self.value(part)
            if isinstance(part, Voltage):
                voltages += 1
                return Voltage(node(part.node))
            if not isinstance(part, Call):
                return part
            arguments = [partial(fill, argument, bound) for argument in part.arguments]
            if function := self._function(part.name):
                if len(function[0]) != len(arguments):
                    raise NetlistError(f"{part.name}() takes {len(function[0])} arguments")
                return fill(parse(function[1]), dict(zip(function[0], arguments, strict=True)))
            if arguments and FUNCTIONS.get(part.name) is nominal:
                return arguments[0]()
            return Call(part.name, tuple(argument() for argument in arguments))

        filled = fill(parse(text), {})
        return filled if voltages or self._root._warm_reads > before else None
