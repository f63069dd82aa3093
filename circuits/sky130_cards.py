"""Regenerate the shipped sky130 cards: ``python -m circuits.sky130_cards WHEEL_OR_FOLDER``.

The PDK's library takes seconds to load. Flattened to numbers, one unit device takes milliseconds.
"""

import re
import sys
import tempfile
import textwrap
import zipfile
from pathlib import Path

import numpy as np

from behavioral.cells.process import Process
from behavioral.errors import InputError
from behavioral.files import read_text, write_atomic
from circuits.netlist.definitions import Netlist
from circuits.netlist.device import Device
from circuits.netlist.flatten import Flattener
from circuits.netlist.statements import parse_statements, read_statements
from circuits.ngspice import simulate
from circuits.sky130_mismatch import MODEL_NAMES, SIDE, mismatch_table

_PROCESS = Process.load("sky130")
_FOLDER = _PROCESS.library.parent
_UNIT = re.compile(r"^M1 d g s b (([np]fet_\w+?)_w\d\w*) w=(\S+)u l=(\S+)u", re.MULTILINE)
_NEEDED = re.compile("/continuous/|subvt_mismatch")
_BIN_LIMITS = ("lmin", "lmax", "wmin", "wmax")
# These resistances drop microvolts at our currents, and would add five nodes to each device.
_NO_INNER_NODES = {"rbodymod": 0.0, "rsh": 0.0}
_NOTICE = "* Flattened from SkyWater sky130 (Copyright SkyWater PDK Authors, Apache-2.0).\n"


def regenerate(source: Path) -> float:
    """Write the cards and the mismatch; return the cards' largest relative error in current."""
    with tempfile.TemporaryDirectory() as scratch:
        if source.is_file():
            with zipfile.ZipFile(source) as wheel:
                wheel.extractall(scratch, [n for n in wheel.namelist() if _NEEDED.search(n)])
        root = Path(scratch) if source.is_file() else source.resolve()
        library = next(root.glob("**/continuous/sky130.lib.spice"), None)
        if library is None:
            raise InputError(f"{source} holds no continuous/sky130.lib.spice")
        units = _UNIT.findall(read_text(_FOLDER / "units.cir"))
        for corner in _PROCESS.corners:
            netlist = Netlist(read_statements(library, corner))
            cards = "".join(_card(netlist, *unit) for unit in units)
            write_atomic(_FOLDER / f"{corner}.cards", _NOTICE + cards)
        typical = Netlist(read_statements(library, "tt"))
        devices = {name: _mosfet(typical, name, name, SIDE, SIDE) for name in MODEL_NAMES}
        write_atomic(_FOLDER / "mismatch.toml", mismatch_table(root, devices, typical))
        return max(_worst_error(library, corner, units) for corner in _PROCESS.corners)


def _mosfet(netlist: Netlist, name: str, device: str, width: object, length: object) -> Device:
    instance = f"x1 d g s b sky130_fd_pr__{device} w={width} l={length}"
    netlist.extend(parse_statements(f".subckt {name} d g s b\n{instance}\n.ends", name))
    (mosfet,) = Flattener(netlist).flatten(name)
    return mosfet


def _card(netlist: Netlist, name: str, device: str, width: str, length: str) -> str:
    mosfet = _mosfet(netlist, name, device, width, length)
    assert mosfet.card is not None
    values = {key: float(text) for key, text in (f.split("=") for f in mosfet.card.fields)}
    # The PDK applies the corner's threshold shift to the instance; ours is left to mismatch.
    values["vth0"] += mosfet.parameters["delvto"]
    fields = (f"{k}={v:.9g}" for k, v in (values | _NO_INNER_NODES).items() if k not in _BIN_LIMITS)
    card = f".model {name} {mosfet.card.kind} {' '.join(fields)}"
    return "\n+ ".join(textwrap.wrap(card, 98)) + "\n"


def _worst_error(library: Path, corner: str, units: list[tuple[str, ...]]) -> float:
    """Sweep the gate of each card, and of the PDK's own device, from 1 pA to 100 nA."""

    def currents(header: str, instances: list[str]) -> np.ndarray:
        lines = ["cards", header, "vg gn 0 0", "eg gp 0 gn 0 -1"]
        for index, (instance, (name, *_)) in enumerate(zip(instances, units, strict=True)):
            lines.append(f"vd{index} d{index} 0 {0.45 if name[0] == 'n' else -0.45}")
            lines.append(f"{instance[0]}{index} d{index} g{name[0]} 0 0 {instance[1:]}")
        waves = simulate("\n".join([*lines, ".options bypass=0", ".dc vg 0 0.9 0.02", ".end"]))
        return np.abs([waves[f"i(vd{index})"] for index in range(len(units))])

    ours = currents(
        f'.include "{_FOLDER / corner}.cards"',
        [f"m{n} w={w}u l={long}u" for n, _, w, long in units],
    )
    theirs = currents(
        f'.lib "{library}" {corner}',
        [f"xsky130_fd_pr__{d} w={w} l={long}" for _, d, w, long in units],
    )
    return float(np.abs(ours / theirs - 1)[(theirs > 1e-12) & (theirs < 1e-7)].max())


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(f"The cards' currents are within {regenerate(Path(sys.argv[1])):.2%} of the PDK's.")
