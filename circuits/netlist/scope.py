"""Where a subcircuit instance finds its parameters, models and subcircuits."""

from collections.abc import Iterator, Mapping

from circuits.errors import NetlistError
from circuits.netlist.definitions import Block
from circuits.netlist.expression import FUNCTIONS, evaluate

MAX_FUNCTION_CALLS = 200_000


class Scope:
    """One instance of a block. As in ngspice, a name that it lacks is sought in its caller."""

    def __init__(
        self, block: Block, given: Mapping[str, float] | None = None, caller: "Scope | None" = None
    ) -> None:
        self.block = block
        self._caller = caller
        self._root: Scope = caller._root if caller else self
        self._values = dict(given or {})
        self._evaluating: set[str] = set()
        self._calls = 0
        self.used: set[str] = set()

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope._caller

    def evaluate(self, text: str) -> float:
        return evaluate(text, self)

    def value(self, name: str) -> float:
        for scope in self.outwards():
            if name in scope._values:
                scope.used.add(name)
                return scope._values[name]
            text = scope.block.parameters.get(name, scope.block.defaults.get(name))
            # In "w={w}" the right-hand w is the caller's.
            if text is not None and name not in scope._evaluating:
                scope._evaluating.add(name)
                scope._values[name] = scope.evaluate(text)
                return scope._values[name]
        looped = any(name in scope._evaluating for scope in self.outwards())
        raise NetlistError(f"parameter {name} is {'defined by itself' if looped else 'undefined'}")

    def call(self, name: str, arguments: list[float]) -> float:
        for scope in self.outwards():
            if name in scope.block.functions:
                names, text = scope.block.functions[name]
                self._root._calls += 1
                if self._root._calls > MAX_FUNCTION_CALLS:
                    raise NetlistError(f"more than {MAX_FUNCTION_CALLS:,} calls of .func")
                return Scope(Block(), dict(zip(names, arguments, strict=True)), self).evaluate(text)
        if name not in FUNCTIONS:
            raise NetlistError(f"function {name}() is undefined")
        return FUNCTIONS[name](*arguments)
