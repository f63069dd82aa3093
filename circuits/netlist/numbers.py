"""Numbers as SPICE reads and writes them."""

import math
import re

from circuits.errors import NetlistError

UNSIGNED = r"((?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?)([a-zµμ]*)"
NUMBER = re.compile(r"([+-]?)" + UNSIGNED)

# "meg" and "mil" come before "m", which is milli in either case.
_SCALES = {
    "meg": 1e6, "mil": 25.4e-6, "t": 1e12, "g": 1e9, "k": 1e3, "m": 1e-3,
    "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15, "af": 1e-18,
}  # fmt: skip


def parse_number(text: str) -> float:
    """The value of ``30f``, ``1meg`` or ``10pF``; letters after the scale are a comment."""
    match = NUMBER.fullmatch(text.lower())
    if match is None:
        raise NetlistError(f"{text!r} is not a number")
    sign, digits, suffix = match.groups()
    scale = next((value for name, value in _SCALES.items() if suffix.startswith(name)), None)
    if scale is None and suffix.startswith("a"):
        raise NetlistError(
            f"{text!r} is amperes to ngspice 39 and attoamperes to ngspice 41: write a bare number"
        )
    return float(sign + digits) * (scale or 1.0)


def format_number(value: float) -> str:
    """A bare number, which every ngspice version reads alike."""
    if not math.isfinite(value):
        raise NetlistError(f"a deck needs finite numbers, got {value}")
    return f"{value:.12g}"
