"""The value of a resistor or capacitor that depends on voltages or on the temperature."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

from circuits.errors import NetlistError
from circuits.netlist.expression import (
    BINARY,
    FUNCTIONS,
    Call,
    Expression,
    Voltage,
    evaluate,
    leaves,
)
from circuits.netlist.numbers import format_number

ACROSS = "across"
_STEP = 1e-4
# ngspice reads such a value with the parser of its behavioural sources, whose functions differ.
_FUNCTIONS: dict[str, Callable[..., float]] = FUNCTIONS | {
    "pow": FUNCTIONS["pwr"],
    "pwr": lambda base, exponent: math.copysign(abs(base) ** exponent, base),
    "u": lambda x: (x > 0) + (x == 0) / 2,
    "u2": lambda x: min(max(x, 0), 1),
    "uramp": lambda x: max(x, 0),
}


@dataclass(frozen=True)
class Formula:
    """A resistance, or a capacitance dQ/dV, as an expression of numbers and node voltages."""

    expression: Expression

    @cached_property
    def nodes(self) -> tuple[str, ...]:
        """The nodes whose voltages it reads, other than ground."""
        read = {leaf.node for leaf in leaves(self.expression) if isinstance(leaf, Voltage)}
        return tuple(sorted(read - {"0"}))

    def at(self, voltages: Mapping[str, float]) -> float:
        """Its value; a node that is not listed is at 0 V."""
        return evaluate(self.expression, _Voltages(voltages), "its formula")

    def renamed(self, net: Callable[[str], str]) -> "Formula":
        """The same formula on other nodes."""
        return Formula(_substituted(self.expression, lambda node: Voltage(net(node))))

    def across(self, plus: str, minus: str) -> "Formula | None":
        """The same formula of the one node `ACROSS`, if it feels only ``v(plus,minus)``."""
        lifted = [self.at({plus: 0.3 + lift, minus: lift}) for lift in (0.2, 0.4)]
        if {*self.nodes} - {plus, minus} or not ("0" in (plus, minus) or math.isclose(*lifted)):
            return None
        node, sign = (minus, -1.0) if plus == "0" else (plus, 1.0)
        difference = Call("*", (sign, Voltage(ACROSS)))
        return Formula(_substituted(self.expression, lambda n: difference if n == node else 0.0))

    def between(self, plus: str, minus: str) -> "Formula":
        """The opposite of `across`."""
        difference = Call("-", (Voltage(plus), Voltage(minus)))
        return Formula(_substituted(self.expression, lambda _: difference))

    def slope(self, node: str) -> "Formula":
        """Its derivative by one node's voltage."""

        def moved(step: float) -> Expression:
            shifted = Call("+", (Voltage(node), step))
            return _substituted(self.expression, lambda n: shifted if n == node else Voltage(n))

        return Formula(Call("/", (Call("-", (moved(_STEP), moved(-_STEP))), 2 * _STEP)))

    def text(self, net: Callable[[str], str]) -> str:
        """The expression as ngspice reads it, where `net` gives each node's name."""
        return _text(self.expression, net)


@dataclass(frozen=True)
class _Voltages:
    voltages: Mapping[str, float]

    def value(self, name: str) -> float:
        raise NetlistError(f"parameter {name} is undefined")

    def call(self, name: str, arguments: list[float]) -> float:
        if name not in _FUNCTIONS:
            raise NetlistError(f"function {name}() is undefined")
        return _FUNCTIONS[name](*arguments)

    def voltage(self, node: str) -> float:
        return self.voltages.get(node, 0.0)


def _substituted(expression: Expression, voltage: Callable[[str], Expression]) -> Expression:
    if isinstance(expression, Call):
        arguments = tuple(_substituted(argument, voltage) for argument in expression.arguments)
        return Call(expression.name, arguments)
    return voltage(expression.node) if isinstance(expression, Voltage) else expression


def _text(expression: Expression, net: Callable[[str], str]) -> str:
    if isinstance(expression, Voltage):
        return "0" if net(expression.node) == "0" else f"v({net(expression.node)})"
    if not isinstance(expression, Call):
        return f"({format_number(float(expression))})"
    arguments = [_text(argument, net) for argument in expression.arguments]
    if expression.name in BINARY:
        return f"({expression.name.join(arguments)})"
    return f"{expression.name}({','.join(arguments)})"
