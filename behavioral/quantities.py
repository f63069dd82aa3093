"""Text such as `2ms` to and from plain SI floats."""

import math
import re

from quantiphy import Quantity

from behavioral.errors import InputError

# Narrower than what quantiphy takes: it drops commas and reads `h` as Planck's constant.
_QUANTITY = re.compile(r"([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?) ?([^\s0-9,._]*)")
_PREFIXES = "TGMkKmuµμnpfa"
_OTHER_UNITS = {
    "s": {"sec": 1.0, "min": 60.0, "h": 3600.0},
    "Hz": {"S/s": 1.0, "sps": 1.0, "Sps": 1.0},
}


def parse_quantity(text: str, unit: str) -> float:
    """The SI value of `text`, which is a bare number or carries `unit`: `2ms`, `0.002`, `250k`."""
    match = _QUANTITY.fullmatch(text.strip())
    if match:
        number, suffix = match.groups()
        for name, scale in {unit: 1.0, "": 1.0, **_OTHER_UNITS.get(unit, {})}.items():
            prefix = suffix.removesuffix(name)
            if suffix.endswith(name) and len(prefix) <= 1 and prefix in _PREFIXES:
                value = _scaled(number, prefix) * scale
                if math.isfinite(value):
                    return value
    raise InputError(f"expected a number in {unit}, such as 2.5m{unit} or 0.0025, but got {text!r}")


def _scaled(number: str, prefix: str) -> float:
    if not prefix or "e" in number.lower():
        return float(number) * float(Quantity("1" + prefix))
    return float(Quantity(number + prefix))


def format_quantity(value: float, unit: str, digits: int = 3) -> str:
    """`value` with an SI prefix and `digits` significant digits: `2.5 ms`."""
    text: str = Quantity(float(value), unit).render(prec=digits - 1)
    return text.replace(" u", " µ")
