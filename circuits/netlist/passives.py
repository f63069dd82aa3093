"""The resistance or capacitance that ngspice gives an element, as a number where it is one."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from circuits.errors import NetlistError
from circuits.netlist.expression import Call
from circuits.netlist.formula import ACROSS, Formula

LINEAR_WITHIN = 2e-3
"""A value that moves less than this between the rails is taken for a constant."""
PARAMETERS = ("m", "l", "w", "tc1", "tc2", "tce", "temp", "dtemp", "scale")
_NOMINAL_TEMPERATURE = 27.0
_LEAST_RESISTANCE = 1e-3
_DEFAULT_SIDE = 10e-6
_VACUUM_PERMITTIVITY, _OXIDE_PERMITTIVITY = 8.854214871e-12, 3.453133e-11
_MAX_PROBED_NODES = 5
_MODEL_ALIASES = {
    "r": {"res": "r", "dw": "narrow", "dlr": "short", "w": "defw", "tc1r": "tc1", "tc2r": "tc2"},
    "c": {"cap": "c", "cox": "cj", "capsw": "cjsw", "w": "defw", "l": "defl"},
}


def fixed_value(
    kind: str,
    value: float | None,
    own: Mapping[str, float],
    card: Mapping[str, float],
    temperature: Callable[[], float],
    nominal_temperature: float | None,
) -> float:
    """The value at a temperature, from the element's line or else from its model and size."""
    model = {_MODEL_ALIASES[kind].get(name, name): number for name, number in card.items()}
    if value is None:
        value = _resistance(own, model) if kind == "r" else _capacitance(own, model)
    if kind == "r" and value == 0:
        value = _LEAST_RESISTANCE
    value *= own.get("scale", 1.0)
    if not {"tc1", "tc2", "tce"} & {*model, *own}:
        return value
    nominal = _NOMINAL_TEMPERATURE if nominal_temperature is None else nominal_temperature
    rise = own.get("temp", temperature() + own.get("dtemp", 0.0)) - model.get("tnom", nominal)
    return value * _warming({**model, **own}, rise)


def varying_value(
    kind: str,
    ends: tuple[str, ...],
    law: Formula,
    own: Mapping[str, float],
    temperature: float,
    supply: float,
) -> tuple[float, Formula | None]:
    """The value with no voltage on it, and its law unless that is flat between the rails."""
    # ngspice makes a behavioural source of such an element. That drops its model and `dtemp`,
    # and divides a capacitor by the temperature's factor.
    coefficients = {name: own.get(name, 0.0) for name in ("tc1", "tc2")}
    factor = _warming(coefficients, temperature - _NOMINAL_TEMPERATURE)
    law = Formula(Call("*" if kind == "r" else "/", (law.expression, factor)))
    value = law.at({})
    if len(law.nodes) > _MAX_PROBED_NODES:
        return value, law
    levels = itertools.product([supply * step / 4 for step in range(5)], repeat=len(law.nodes))
    points = [dict(zip(law.nodes, voltages, strict=True)) for voltages in levels]
    true = [law.at(point) for point in points]

    def fits(values: Iterable[float]) -> bool:
        return all(map(partial(math.isclose, rel_tol=LINEAR_WITHIN), values, true))

    if fits(itertools.repeat(value)):
        return value, None
    # A PDK's resistor also feels its substrate, but hardly.
    own_ends = law.renamed(lambda node: node if node in ends else "0")
    return value, own_ends if fits(map(own_ends.at, points)) else law


def capacitance_of(charge: Formula, plus: str, minus: str) -> Formula:
    """The capacitance of a charge that depends on the voltage across it."""
    if (own := charge.across(plus, minus)) is None:
        raise NetlistError(f"its charge may depend only on v({plus},{minus})")
    return own.slope(ACROSS).between(plus, minus)


def _warming(values: Mapping[str, float], rise: float) -> float:
    if "tce" in values:
        return float(1.01 ** (values["tce"] * rise))
    return 1 + values.get("tc1", 0.0) * rise + values.get("tc2", 0.0) * rise**2


def _resistance(own: Mapping[str, float], model: Mapping[str, float]) -> float:
    length = own.get("l", model.get("l", _DEFAULT_SIDE))
    width = own.get("w", model.get("defw", _DEFAULT_SIDE))
    if length * width * model.get("rsh", 0.0) > 0:
        squares = (length - 2 * model.get("short", 0.0)) / (width - 2 * model.get("narrow", 0.0))
        return model["rsh"] * squares
    if "r" not in model:
        raise NetlistError("a resistor needs a value, or a model with r or rsh")
    return model["r"]


def _capacitance(own: Mapping[str, float], model: Mapping[str, float]) -> float:
    if "c" in model:
        return model["c"]
    per_area = model.get("cj", 0.0)
    if "cj" not in model and model.get("thick", 0.0) > 0:
        permittivity = model["di"] * _VACUUM_PERMITTIVITY if "di" in model else _OXIDE_PERMITTIVITY
        per_area = permittivity / model["thick"]
    trim = 2 * model.get("del", 0.0)
    width = own.get("w", model.get("defw", _DEFAULT_SIDE)) - model.get("narrow", trim)
    length = own.get("l", model.get("defl", 0.0)) - model.get("short", trim)
    return per_area * width * length + 2 * model.get("cjsw", 0.0) * (width + length)
