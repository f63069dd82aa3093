"""The ideal sources on a cell's bias pins, whose power the supply pays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from behavioral.cells.cell import Cell
from circuits.errors import NetlistError
from circuits.netlist.device import Device
from circuits.netlist.numbers import format_number


@dataclass(frozen=True)
class BiasSource(Device):
    """Holds its first node at `value` volts (kind ``v``), or feeds it `value` amperes (``i``).

    A current comes from the supply, or if negative goes to ground. A voltage is made from the
    supply without loss, so the supply gives just the power that the pin takes.
    """

    supply: float = 1.0

    def ends(self, net: str) -> tuple[str, str]:
        """From where to where a current flows, if its pin is on `net`."""
        return ("vdd", net) if (self.value or 0.0) > 0 else (net, "0")

    def line(self, instance: str, nodes: Mapping[str, str], threshold_shift: float = 0.0) -> str:
        name, value = f"{self.kind}.{instance}.{self.name}", self.value or 0.0
        net = nodes.get(self.nodes[0], f"{instance}.{self.nodes[0]}")
        if self.kind == "i":
            return f"{name} {' '.join(self.ends(net))} {format_number(abs(value))}"
        share = format_number(-value / self.supply)
        return f"{name} {net} 0 {format_number(value)}\nf{name} vdd 0 {name} {share}"


def bias_sources(
    cell: Cell, knobs: Mapping[str, float], devices: Sequence[Device], supply: float
) -> tuple[BiasSource, ...]:
    """A source for each bias but that of a voltage input, which its stimulus holds."""
    sources = []
    for pin, (value, unit) in cell.bias_values(knobs).items():
        node, kind = pin.lower(), "v" if unit == "V" else "i"
        if node not in map(str.lower, cell.ports_of("voltage_in")):
            if kind == "i" and _only_gives_current(cell, node, devices):
                value = -abs(value)
            sources.append(BiasSource((f"{kind}bias_{node}",), (node, "0"), value, supply=supply))
    return tuple(sources)


def held_pins(devices: Sequence[Device]) -> dict[str, float]:
    """The voltage of each node that a bias holds."""
    held = (d for d in devices if isinstance(d, BiasSource) and d.kind == "v")
    return {source.nodes[0]: source.value or 0.0 for source in held}


def _only_gives_current(cell: Cell, node: str, devices: Sequence[Device]) -> bool:
    """Whether the node is the input of a PMOS mirror, into which no current can flow."""
    paths = [
        device
        for device in devices
        if device.kind != "c" and node in device.nodes[:: 2 if device.kind == "m" else 1]
    ]
    if node in map(str.lower, cell.ports_of("membrane")):
        return False
    if not paths:
        raise NetlistError(
            f"cell '{cell.name}': the current into '{node}' has nowhere to flow, since only "
            "gates and capacitors are on that pin; give its bias in volts"
        )
    pmos = [device for device in devices if device.card and device.card.kind == "pmos"]
    is_mirror = any(device.nodes[1] == node for device in pmos)
    return is_mirror and all(device in pmos for device in paths)
