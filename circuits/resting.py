"""A guess at a cell's voltages at rest, from treating its MOSFETs as switches.

Off transistors leak femtoamperes, so from ngspice's own first guess Newton's method often
fails to find the operating point of a cold circuit. From this one it takes a few dozen steps.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from behavioral.conditions import Conditions
from circuits.biases import held_pins
from circuits.netlist.device import Device

_BIAS_ROLES = ("bias_p", "bias_n")
# How a mirror's gate-source voltage falls with temperature.
_VOLTS_PER_KELVIN = {"bias_p": 2.3e-3, "bias_n": 1.3e-3}
_HIGH_AT_REST = ("supply", "level_in", "level_out")


class _Path(NamedTuple):
    """A conducting switch, and the voltages that it can pass."""

    one: str
    other: str
    lowest: float
    highest: float


def resting_voltages(
    devices: Sequence[Device], roles: Mapping[str, str], conditions: Conditions
) -> dict[str, float]:
    """The pins, and each inner node that conducting switches tie to them."""
    if is_reference := "trim" in roles.values():
        roles = {**_mirror_gates(devices), **roles}
    roles, held = {pin: role for pin, role in roles.items() if role != "open"}, held_pins(devices)
    pins = {"0": 0.0} | {pin: _pin_voltage(role, conditions) for pin, role in roles.items()} | held
    on_bias = {pin for pin, role in roles.items() if role in _BIAS_ROLES} | held.keys()
    supply, voltages = conditions.supply, pins
    # Each round settles at least one more stage of logic.
    for _ in devices:
        paths = [ends for d in devices if (ends := _conducts(d, voltages, on_bias, supply))]
        settled = pins | _spread(paths, pins, pins.keys() - on_bias)
        if settled == voltages:
            break
        voltages = settled
    if is_reference:
        # Its series devices are no switches, and a guess of 0 V across one misleads ngspice.
        gates = {device.nodes[1] for device in devices if device.kind == "m"}
        return {net: volts for net, volts in voltages.items() if net in gates}
    return voltages


def _mirror_gates(devices: Sequence[Device]) -> dict[str, str]:
    """The reference's inner mirrors rest about where those that it shares do."""
    diodes = (d for d in devices if d.kind == "m" and d.card and d.nodes[0] == d.nodes[1])
    return {d.nodes[1]: _BIAS_ROLES[d.card.kind == "nmos"] for d in diodes if d.card}


def _pin_voltage(role: str, conditions: Conditions) -> float:
    if role in _BIAS_ROLES:
        bias = conditions.process.bias
        drop = bias.p_drop if role == "bias_p" else bias.n_drop
        drop -= _VOLTS_PER_KELVIN[role] * (conditions.temperature - 27)
        return conditions.supply - drop if role == "bias_p" else drop
    return conditions.supply if role in _HIGH_AT_REST else 0.0


def _conducts(
    device: Device, voltages: Mapping[str, float], on_bias: set[str], supply: float
) -> _Path | None:
    if device.kind in "rv":
        return _Path(device.nodes[0], device.nodes[1], 0.0, supply)
    if device.kind != "m" or device.card is None or device.nodes[1] not in voltages:
        return None
    drain, gate, source, _ = device.nodes
    is_n = device.card.kind == "nmos"
    if gate not in on_bias and (voltages[gate] > supply / 2) != is_n:
        return None
    # An NMOS cannot pull all the way up, nor a PMOS all the way down.
    return _Path(drain, source, *((0.0, 2 * supply / 3) if is_n else (supply / 3, supply)))


def _spread(paths: list[_Path], pins: Mapping[str, float], sources: set[str]) -> dict[str, float]:
    neighbours: dict[str, list[tuple[str, _Path]]] = {}
    for path in paths:
        neighbours.setdefault(path.one, []).append((path.other, path))
        neighbours.setdefault(path.other, []).append((path.one, path))
    reached: dict[str, float] = {}
    waiting = deque((pin, pins[pin]) for pin in sorted(sources))
    while waiting:
        node, volts = waiting.popleft()
        for other, path in neighbours.get(node, ()):
            if other not in pins and other not in reached:
                reached[other] = min(max(volts, path.lowest), path.highest)
                waiting.append((other, reached[other]))
    return reached
