"""Parameter expressions, parsed and evaluated here; no text is ever handed to Python."""

import math
import operator
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple, Protocol

from circuits.errors import NetlistError
from circuits.netlist.numbers import UNSIGNED, parse_number


class Call(NamedTuple):
    """A function or an operator, applied."""

    name: str
    arguments: tuple["Expression", ...]


class Voltage(NamedTuple):
    """The voltage of a node against ground."""

    node: str


Expression = float | str | Call | Voltage
"""A string is a parameter's name."""


class Names(Protocol):
    """Where an expression finds its parameters, functions and voltages."""

    def value(self, name: str) -> float: ...

    def call(self, name: str, arguments: list[float]) -> float: ...

    def voltage(self, node: str) -> float: ...


def _power(base: float, exponent: float) -> float:
    """ngspice's ``**`` and ``pwr`` drop the sign of the base; only ``pow`` keeps it."""
    return math.pow(abs(base), exponent)


def nominal(value: float, *_spread: float) -> float:
    """A library's own random draws stay at their mean: mismatch comes from the run's seed."""
    return value


FUNCTIONS: dict[str, Callable[..., float]] = {
    "abs": abs, "acos": math.acos, "acosh": math.acosh, "arctan": math.atan, "asin": math.asin,
    "asinh": math.asinh, "atan": math.atan, "atanh": math.atanh, "ceil": math.ceil,
    "cos": math.cos, "cosh": math.cosh, "exp": math.exp, "floor": math.floor, "int": math.trunc,
    "ln": math.log, "log": math.log, "log10": math.log10, "max": max, "min": min, "nint": round,
    "pow": math.pow, "pwr": _power, "sgn": lambda x: (x > 0) - (x < 0), "sin": math.sin,
    "sinh": math.sinh, "sqr": lambda x: x * x, "sqrt": math.sqrt, "tan": math.tan,
    "tanh": math.tanh, "agauss": nominal, "aunif": nominal, "gauss": nominal, "unif": nominal,
    "limit": nominal,
}  # fmt: skip

CHOICE = "ternary_fcn"
_POWER_LEVEL = 6
BINARY: dict[str, tuple[int, Callable[[float, float], float]]] = {
    "||": (1, lambda a, b: bool(a or b)), "&&": (2, lambda a, b: bool(a and b)),
    "==": (3, operator.eq), "!=": (3, operator.ne),
    "<": (3, operator.lt), "<=": (3, operator.le), ">": (3, operator.gt), ">=": (3, operator.ge),
    "+": (4, operator.add), "-": (4, operator.sub), "*": (5, operator.mul),
    "/": (5, operator.truediv), "%": (5, math.fmod), "\\": (5, lambda a, b: math.trunc(a / b)),
    "**": (_POWER_LEVEL, _power),
}  # fmt: skip
_SPELLINGS = {"=": "==", "<>": "!=", "^": "**"}
_NAME = re.compile(r"[a-z_]\w*")
_NUMBER = re.compile(UNSIGNED)
_VOLTAGE = re.compile(r"v ?\( ?([^\s(),]+) ?(?:, ?([^\s(),]+) ?)?\)")
_TOKEN = re.compile(rf"{_VOLTAGE.pattern}|{UNSIGNED}|{_NAME.pattern}|\*\*|&&|\|\||[<>=!]=|<>|\S")
_BRACKETS = str.maketrans("{}", "()", "'\"")


def evaluate(expression: Expression, names: Names, text: str) -> float:
    """The value of an expression, which errors call `text`."""
    try:
        value = float(_compute(expression, names))
    except NetlistError:
        raise
    except (ArithmeticError, ValueError, TypeError) as error:
        raise NetlistError(f"cannot evaluate {text:.80}: {error}") from None
    if not math.isfinite(value):
        raise NetlistError(f"{text:.80} is not finite")
    return value


def leaves(expression: Expression) -> Iterator[Expression]:
    """Its numbers, names and voltages."""
    if isinstance(expression, Call):
        for argument in expression.arguments:
            yield from leaves(argument)
    else:
        yield expression


def _compute(expression: Expression, names: Names) -> float:
    if isinstance(expression, float):
        return expression
    if isinstance(expression, str):
        return names.value(expression)
    if isinstance(expression, Voltage):
        return names.voltage(expression.node)
    if expression.name == CHOICE:
        test, yes, no = expression.arguments
        return _compute(yes if _compute(test, names) else no, names)
    arguments = [_compute(argument, names) for argument in expression.arguments]
    if expression.name in BINARY:
        return BINARY[expression.name][1](*arguments)
    return names.call(expression.name, arguments)


@lru_cache(maxsize=100_000)
def parse(text: str) -> Expression:
    """A number, a name, ``{expression}`` or ``'expression'``."""
    parser = _Parser(text)
    expression = parser.conditional()
    parser.expect("")
    return expression


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        tokens = [match[0] for match in _TOKEN.finditer(text.translate(_BRACKETS))]
        self._ahead = ["", *(_SPELLINGS.get(token, token) for token in reversed(tokens))]

    def expect(self, token: str) -> None:
        if not self._take(token):
            raise self._unexpected()

    def conditional(self) -> Expression:
        test = self._binary(1)
        if not self._take("?"):
            return test
        yes = self.conditional()
        self.expect(":")
        return Call(CHOICE, (test, yes, self.conditional()))

    def _binary(self, lowest: int, leading: bool = True) -> Expression:
        left = self._operand(leading)
        while self._ahead[-1] in BINARY and BINARY[self._ahead[-1]][0] >= lowest:
            name = self._ahead.pop()
            left = Call(name, (left, self._binary(BINARY[name][0] + 1, leading=False)))
        return left

    def _operand(self, leading: bool) -> Expression:
        if self._take("+"):
            return self._operand(leading)
        if self._take("-"):
            return Call("-", (0.0, self._negated(leading)))
        if self._take("!"):
            return Call("==", (self._operand(leading=False), 0.0))
        if self._take("("):
            inner = self.conditional()
            self.expect(")")
            return inner
        if voltage := _VOLTAGE.fullmatch(self._ahead[-1]):
            self._ahead.pop()
            return Call("-", (Voltage(voltage[1]), Voltage(voltage[2] or "0")))
        if number := _NUMBER.fullmatch(self._ahead[-1]):
            if number[2].startswith("mil"):
                raise NetlistError(f"ngspice reads {number[0]} as mils or as milli: write metres")
            return parse_number(self._ahead.pop())
        if not _NAME.fullmatch(self._ahead[-1]):
            raise self._unexpected()
        name = self._ahead.pop()
        return self._call(name) if self._take("(") else name

    def _negated(self, leading: bool) -> Expression:
        if leading:
            return self._binary(_POWER_LEVEL, leading=False)
        operand = self._operand(leading=False)
        if self._ahead[-1] == "**":
            raise NetlistError(
                f"ngspice loses the sign of a negated power after an operator, in "
                f"{self._text:.80}: add brackets"
            )
        return operand

    def _call(self, name: str) -> Expression:
        if self._take(")"):
            return Call(name, ())
        arguments = [self.conditional()]
        while self._take(","):
            arguments.append(self.conditional())
        self.expect(")")
        return Call(name, tuple(arguments))

    def _take(self, token: str) -> bool:
        found = self._ahead[-1] == token
        if found:
            self._ahead.pop()
        return found

    def _unexpected(self) -> NetlistError:
        found = repr(self._ahead[-1]) if self._ahead[-1] else "end"
        return NetlistError(f"unexpected {found} in the expression {self._text:.80}")
