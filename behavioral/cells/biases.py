"""The ``[biases]`` of a declaration: a voltage, a current, or a knob that gives one."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from behavioral.cells.knobs import Knob
from behavioral.errors import InputError

_UNITS = ("V", "A")


class PinBias(NamedTuple):
    """What a pin is given."""

    value: Any
    """Volts, or amperes into the pin; an array where the knobs are arrays."""
    unit: str


def read_bias(pin: str, text: str, knobs: Mapping[str, Knob], values: Mapping[str, Any]) -> PinBias:
    """A bias such as ``0.34V``, ``-10pA``, ``weight`` or ``-weight``, at these knob values."""
    if knob := knobs.get(name := knob_name(text)):
        if knob.unit not in _UNITS:
            raise InputError(f'the knob {name} biases {pin}, so it needs unit = "V" or unit = "A"')
        return PinBias(-values[name] if text.strip().startswith("-") else values[name], knob.unit)
    from behavioral.quantities import parse_quantity

    try:
        if (unit := text.strip()[-1:]) in _UNITS:
            return PinBias(parse_quantity(text, unit), unit)
    except InputError:
        pass
    raise InputError(
        f'the bias of {pin} must be a voltage such as "0.34V", a current such as "10pA", or a '
        f"knob (it has {', '.join(knobs) or 'none'}), but is {text!r:.60}"
    )


def knob_name(text: str) -> str:
    """The knob that a bias names, if it names one."""
    return text.strip().removeprefix("-")
