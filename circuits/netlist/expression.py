"""Parameter expressions, parsed and evaluated here; no text is ever handed to Python."""

import math
import operator
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Protocol

from circuits.errors import NetlistError
from circuits.netlist.numbers import UNSIGNED, parse_number


class Names(Protocol):
    """Where an expression finds its parameters and functions."""

    def value(self, name: str) -> float: ...

    def call(self, name: str, arguments: list[float]) -> float: ...


Expression = Callable[[Names], float]


def _nominal(value: float, *_spread: float) -> float:
    return value


def _power(base: float, exponent: float) -> float:
    """ngspice's ``**`` and ``pwr`` drop the sign of the base; only ``pow`` keeps it."""
    return math.pow(abs(base), exponent)


FUNCTIONS: dict[str, Callable[..., float]] = {
    "abs": abs, "acos": math.acos, "asin": math.asin, "atan": math.atan, "ceil": math.ceil,
    "cos": math.cos, "cosh": math.cosh, "exp": math.exp, "floor": math.floor, "int": math.trunc,
    "ln": math.log, "log": math.log, "log10": math.log10, "max": max, "min": min, "nint": round,
    "pow": math.pow, "pwr": _power, "sgn": lambda x: (x > 0) - (x < 0), "sin": math.sin,
    "sinh": math.sinh, "sqr": lambda x: x * x, "sqrt": math.sqrt, "tan": math.tan,
    "tanh": math.tanh, "ternary_fcn": lambda test, yes, no: yes if test else no,
    # A library's own random draws stay at their mean: mismatch comes from the run's seed.
    "agauss": _nominal, "aunif": _nominal, "gauss": _nominal, "unif": _nominal, "limit": _nominal,
}  # fmt: skip

_POWER_LEVEL = 6
_BINARY: dict[str, tuple[int, Callable[[float, float], float]]] = {
    "||": (1, lambda a, b: bool(a or b)), "&&": (2, lambda a, b: bool(a and b)),
    "==": (3, operator.eq), "!=": (3, operator.ne), "<>": (3, operator.ne),
    "<": (3, operator.lt), "<=": (3, operator.le), ">": (3, operator.gt), ">=": (3, operator.ge),
    "+": (4, operator.add), "-": (4, operator.sub),
    "*": (5, operator.mul), "/": (5, operator.truediv), "%": (5, math.fmod),
    "**": (_POWER_LEVEL, _power), "^": (_POWER_LEVEL, _power),
}  # fmt: skip
_NAME = re.compile(r"[a-z_]\w*")
_TOKEN = re.compile(rf"{UNSIGNED}|{_NAME.pattern}|\*\*|&&|\|\||[<>=!]=|<>|\S")
_BRACKETS = str.maketrans("{}", "()", "'\"")


def evaluate(text: str, names: Names) -> float:
    """The value of a number, a name, ``{expression}`` or ``'expression'``."""
    try:
        value = float(_parse(text)(names))
    except NetlistError:
        raise
    except (ArithmeticError, ValueError, TypeError) as error:
        raise NetlistError(f"cannot evaluate {text:.80}: {error}") from None
    if not math.isfinite(value):
        raise NetlistError(f"{text:.80} is not finite")
    return value


@lru_cache(maxsize=100_000)
def _parse(text: str) -> Expression:
    parser = _Parser(text)
    expression = parser.conditional()
    parser.expect("")
    return expression


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        tokens = [match[0] for match in _TOKEN.finditer(text.translate(_BRACKETS))]
        self._ahead = ["", *reversed(tokens)]

    def expect(self, token: str) -> None:
        if not self._take(token):
            raise self._unexpected()

    def conditional(self) -> Expression:
        test = self._binary(1)
        if not self._take("?"):
            return test
        yes = self.conditional()
        self.expect(":")
        no = self.conditional()
        return lambda names: yes(names) if test(names) else no(names)

    def _binary(self, lowest: int) -> Expression:
        left = self._operand()
        while self._ahead[-1] in _BINARY and _BINARY[self._ahead[-1]][0] >= lowest:
            level, function = _BINARY[self._ahead.pop()]
            left = _apply(function, left, self._binary(level + 1))
        return left

    def _operand(self) -> Expression:
        if self._take("+"):
            return self._binary(_POWER_LEVEL)
        if self._take("-"):
            return _apply(operator.neg, self._binary(_POWER_LEVEL))
        if self._take("!"):
            return _apply(operator.not_, self._operand())
        if self._take("("):
            inner = self.conditional()
            self.expect(")")
            return inner
        if re.fullmatch(UNSIGNED, self._ahead[-1]):
            number = parse_number(self._ahead.pop())
            return lambda names: number
        if not _NAME.fullmatch(self._ahead[-1]):
            raise self._unexpected()
        name = self._ahead.pop()
        if not self._take("("):
            return lambda names: names.value(name)
        arguments = [self.conditional()]
        while self._take(","):
            arguments.append(self.conditional())
        self.expect(")")
        return lambda names: names.call(name, [argument(names) for argument in arguments])

    def _take(self, token: str) -> bool:
        found = self._ahead[-1] == token
        if found:
            self._ahead.pop()
        return found

    def _unexpected(self) -> NetlistError:
        found = repr(self._ahead[-1]) if self._ahead[-1] else "end"
        return NetlistError(f"unexpected {found} in the expression {self._text:.80}")


def _apply(function: Callable[..., float], *operands: Expression) -> Expression:
    return lambda names: function(*[operand(names) for operand in operands])
