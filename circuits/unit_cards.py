"""Writing a PDK's models as numeric cards, each for the one size at which a unit device uses it.

A PDK's library takes seconds to load. Flattened to numbers, one unit device takes milliseconds.
"""

import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from behavioral.files import read_text, write_atomic
from behavioral.stimulus import Floats
from circuits.netlist.definitions import Netlist
from circuits.netlist.device import Device
from circuits.netlist.flatten import Flattener
from circuits.netlist.statements import parse_statements
from circuits.ngspice import simulate

_UNIT = re.compile(r"^M\w+(?: \w+){4} ((\w+?)_w\d\w*) w=(\S+)u l=(\S+)u", re.MULTILINE)
_BIN_LIMITS = ("lmin", "lmax", "wmin", "wmax")
# These resistances drop microvolts at our currents, and would add five nodes to each device.
_NO_INNER_NODES = {"rbodymod": 0.0, "rsh": 0.0}


class Unit(NamedTuple):
    """A card's name, the PDK's device, and its size in µm."""

    card: str
    device: str
    width: str
    length: str


class Pdk(NamedTuple):
    """How a PDK's library is read and its devices are called."""

    header: Callable[[str], str]
    """The lines that load a corner."""
    instance: Callable[[Unit], str]
    """What follows an instance's nodes."""
    notice: str

    def netlist(self, corner: str) -> Netlist:
        return Netlist(parse_statements(self.header(corner), "PDK"))

    def mosfet(self, netlist: Netlist, unit: Unit) -> Device:
        text = f".subckt {unit.card} d g s b\nx1 d g s b {self.instance(unit)}\n.ends"
        netlist.extend(parse_statements(text, unit.card))
        (mosfet,) = Flattener(netlist).flatten(unit.card)
        return mosfet

    def write_cards(self, files: Iterable[Path], corners: Iterable[str]) -> float:
        """Write the cards beside each file of units; return their largest error in current."""
        found = {
            file: [*map(Unit._make, dict.fromkeys(_UNIT.findall(read_text(file))))]
            for file in files
        }
        errors = []
        for corner in corners:
            netlist = self.netlist(corner)
            for file, units in found.items():
                cards = "".join(_card(unit.card, self.mosfet(netlist, unit)) for unit in units)
                write_atomic(file.with_name(f"{corner}.cards"), f"* {self.notice}\n{cards}")
                errors.append(self._error(corner, cards, units))
        return max(errors)

    def _error(self, corner: str, cards: str, units: Sequence[Unit]) -> float:
        """Sweep the gate of each card, and of the PDK's own device, from 1 pA to 100 nA."""
        ours = _currents(cards, [f"m{u.card} w={u.width}u l={u.length}u" for u in units], units)
        theirs = _currents(self.header(corner), [f"x{self.instance(u)}" for u in units], units)
        return float(np.abs(ours / theirs - 1)[(theirs > 1e-12) & (theirs < 1e-7)].max())


def _card(name: str, mosfet: Device) -> str:
    assert mosfet.card is not None
    values = {key: float(text) for key, text in (f.split("=") for f in mosfet.card.fields)}
    # A PDK may apply the corner's threshold shift to the instance; ours is left to mismatch.
    values["vth0"] += mosfet.parameters.get("delvto", 0.0)
    fields = (f"{k}={v:.9g}" for k, v in (values | _NO_INNER_NODES).items() if k not in _BIN_LIMITS)
    card = f".model {name} {mosfet.card.kind} {' '.join(fields)}"
    return "\n+ ".join(textwrap.wrap(card, 98)) + "\n"


def _currents(header: str, instances: Sequence[str], units: Sequence[Unit]) -> Floats:
    lines = ["cards", header, "vg gn 0 0", "eg gp 0 gn 0 -1"]
    for index, (instance, unit) in enumerate(zip(instances, units, strict=True)):
        lines.append(f"vd{index} d{index} 0 {0.45 if unit.card[0] == 'n' else -0.45}")
        lines.append(f"{instance[0]}{index} d{index} g{unit.card[0]} 0 0 {instance[1:]}")
    waves = simulate("\n".join([*lines, ".options bypass=0", ".dc vg 0 0.9 0.02", ".end"]))
    return np.abs([waves[f"i(vd{index})"] for index in range(len(units))])
