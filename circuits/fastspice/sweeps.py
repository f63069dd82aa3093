"""Measuring devices' terminal currents and charges in ngspice, on a grid of voltages.

One transient visits every point of the grid, for two backward-Euler steps each. The second step
carries only the direct current, and the rest of the first is the charge that moved. This needs
nothing of a model but its terminals, so overlap and junction charges come with it.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from behavioral.stimulus import Floats
from circuits.errors import SpiceError
from circuits.netlist.device import Card, Device
from circuits.ngspice import simulate

_STEP = 1e-3
"""Seconds. Round-off in a longer step hides the charge, and in a shorter one the leakage."""
_LEAD_IN = 2
"""Points that pass while ngspice's first steps grow to their full length."""
# ngspice reports the iterate before its last, so the two must agree far below any leakage.
_OPTIONS = (
    ".options method=gear maxord=1 trtol=1e12 chgtol=1 bypass=0 itl4=200 reltol=1e-9 abstol=1e-24"
)
# A MOSFET's own series resistances drop microvolts, and their round-off would drown its leakage.
_INNER_NETWORKS = ("rbodymod", "rgatemod", "trnqsmod", "rdsmod", "rsh", "rd", "rs", "rdc", "rsc")


def polarity(device: Device) -> int:
    """-1 for a PMOS, whose tables hold the negatives of its voltages, currents and charges."""
    return -1 if device.card and device.card.kind == "pmos" else 1


def bare(device: Device) -> Device:
    """A MOSFET without inner nodes; any other device as it is."""
    if device.kind != "m" or device.card is None:
        return device
    card = device.card
    fields = tuple(f for f in card.fields if f.partition("=")[0] not in _INNER_NETWORKS)
    parameters = {k: v for k, v in device.parameters.items() if k not in _INNER_NETWORKS}
    return replace(device, card=Card(card.model, card.kind, fields), parameters=parameters)


def device_lines(device: Device, number: int, nets: Sequence[str]) -> list[str]:
    """A device and its card in a bench of many."""
    law = device.law and device.law.between(*nets)
    line = replace(device, path=(device.kind,), nodes=tuple(nets), law=law)
    text = line.line(str(number), {net: net for net in nets})
    return [text, *([device.card.text] if device.card else [])]


def sweep(
    devices: Sequence[Device], shape: Sequence[int], voltages: Sequence[str], temperature: float
) -> tuple[Floats, Floats]:
    """The currents and charges into all but the last terminal: (device, *shape, terminal).

    `voltages` gives each terminal's as an expression, in which ``{0}``, ``{1}`` and so on stand
    for the indices of a point. Charges count from the first point.
    """
    count, points = len(voltages) - 1, math.prod(shape)
    visit = f"(max(floor(time*{0.5 / _STEP})-{_LEAD_IN},0)+0.5)"
    turns = [f"floor({visit}/{math.prod(shape[axis + 1 :])})" for axis in range(len(shape))]
    indices = [turns[0], *(f"({turns[k]}-{shape[k]}*{turns[k - 1]})" for k in range(1, len(shape)))]
    lines = []
    for pin, voltage in enumerate(voltages):
        lines += [f"b{pin} n{pin} 0 v={voltage.format(*indices)}", f"e{pin} p{pin} 0 n{pin} 0 -1"]
    for number, device in enumerate(devices):
        side = "n" if polarity(device) > 0 else "p"
        nets = [f"t{number}_{pin}" for pin in range(count)]
        lines += device_lines(device, number, [*nets, f"{side}{count}"])
        for pin, net in enumerate(nets):
            lines += [f"v{net} {side}{pin} {net} 0", f".save i(v{net})"]
    stop = (2 * (points + _LEAD_IN) - 0.1) * _STEP
    analysis = [f".temp {temperature}", _OPTIONS, f".tran {_STEP} {stop:.12g} 0 {_STEP}"]
    waves = simulate("\n".join(["sweep", *dict.fromkeys(lines), *analysis]))

    point = np.maximum(np.floor(waves.time * (0.5 / _STEP)).astype(int) - _LEAD_IN, 0)
    visits = np.bincount(point, minlength=points)
    if visits.min() < 2:
        raise SpiceError("ngspice did not take the steps that measure a device's tables")
    last, steps = np.cumsum(visits) - 1, np.diff(waves.time, prepend=0.0)
    currents, charges = np.empty((2, len(devices), points, count))
    for number, pin in np.ndindex(len(devices), count):
        amps = polarity(devices[number]) * waves[f"i(vt{number}_{pin})"]
        currents[number, :, pin] = amps[last]
        charges[number, :, pin] = np.cumsum((amps - amps[last][point]) * steps)[last]
    whole = (len(devices), *shape, count)
    return currents.reshape(whole), charges.reshape(whole)
