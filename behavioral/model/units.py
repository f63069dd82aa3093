"""The unit names that a model's text may use."""

from typing import NamedTuple

Dimension = tuple[float, ...]
"""Exponents of volt, amp, second and kelvin."""

DIMENSIONLESS: Dimension = (0, 0, 0, 0)
TIME: Dimension = (0, 0, 1, 0)
POWER: Dimension = (1, 1, 0, 0)

BASE_UNITS: dict[str, Dimension] = {
    "volt": (1, 0, 0, 0),
    "amp": (0, 1, 0, 0),
    "second": TIME,
    "kelvin": (0, 0, 0, 1),
    "farad": (-1, 1, 1, 0),
    "siemens": (-1, 1, 0, 0),
    "ohm": (1, -1, 0, 0),
    "coulomb": (0, 1, 1, 0),
    "watt": POWER,
    "joule": (1, 1, 1, 0),
    "hertz": (0, 0, -1, 0),
    "Hz": (0, 0, -1, 0),
}
_SYMBOLS = {"V": "volt", "A": "amp", "s": "second", "F": "farad", "S": "siemens", "W": "watt"}
_PREFIXES = {"m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15}


class Unit(NamedTuple):
    """A unit's size in SI, and the unprefixed unit of the same dimension."""

    scale: float
    base: str


UNITS = (
    {name: Unit(1.0, name) for name in BASE_UNITS}
    | {
        prefix + symbol: Unit(scale, base)
        for symbol, base in _SYMBOLS.items()
        for prefix, scale in _PREFIXES.items()
    }
    | {"kHz": Unit(1e3, "Hz"), "MHz": Unit(1e6, "Hz"), "Mohm": Unit(1e6, "ohm")}
)
