"""Derive sky130's mismatch below threshold, as one shift of a MOSFET's threshold.

The continuous models vary only ``vth0``. The PDK's ``subvt_mismatch`` files also vary ``voff``,
``nfactor`` and ``toxe``, which below threshold more than doubles the spread of the current.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from behavioral.errors import InputError
from circuits.netlist.definitions import Netlist
from circuits.netlist.device import Device
from circuits.netlist.scope import Scope
from circuits.netlist.statements import read_statements
from circuits.ngspice import simulate

SIDE = 4.0
"""Width and length in µm of the device that is measured: a mirror's."""
CURRENT = 45e-12
MODEL_NAMES = {
    "nfet_01v8": "nshort",
    "nfet_01v8_lvt": "nlowvt",
    "pfet_01v8": "pshort",
    "pfet_01v8_hvt": "phighvt",
    "pfet_01v8_lvt": "plowvt",
}
"""Each device, and how the names of its continuous models start."""
_THICK_OXIDE = {
    "nfet_05v0_nvt": ("nfet_01v8_nat", "nhvnative"),
    "nfet_03v3_nvt": ("nfet_01v8_nat", "ntvnative"),
    "nfet_g5v0d10v5": ("nfet_g5v0d10v5", "nhv"),
    "pfet_g5v0d10v5": ("pfet_g5v0d10v5", "phv"),
}
"""These get the spread of ``vth0`` alone: whose figure that is, and how their models start."""
_PARAMETERS = ("vth0", "voff", "nfactor", "toxe")


def mismatch_table(root: Path, devices: Mapping[str, Device], typical: Netlist) -> str:
    """The text of ``mismatch.toml``, from the PDK under `root` and its devices at `SIDE`."""
    rows = ["# Threshold sigma in volts at 1 µm², by the start of a model's name."]
    for name, device in devices.items():
        sigma = equivalent_sigma(device, _slopes(root, name))
        aliases = (name, f"sky130_fd_pr__{name}", MODEL_NAMES[name])
        rows += ["", *(f"{alias} = {sigma:.3g}" for alias in aliases)]
    for name, (like, model) in _THICK_OXIDE.items():
        sigma = Scope(typical.top).value(f"sw_mm_vth0_sky130_fd_pr__{like}")
        rows += [
            "",
            *(f"{alias} = {sigma:.3g}" for alias in (name, f"sky130_fd_pr__{name}", model)),
        ]
    return "\n".join([*rows, ""])


def equivalent_sigma(device: Device, slopes: Mapping[str, float]) -> float:
    """The threshold sigma at 1 µm² that spreads `CURRENT` as the independent `slopes` do."""
    assert device.card is not None
    side = (device.parameters["w"] * device.parameters["l"]) ** 0.5 * 1e6
    fields = dict(field.split("=") for field in device.card.fields)
    cards = [device.card]
    for name, slope in slopes.items():
        value = float(fields[name])
        # The PDK gives the oxide's spread as a share of its thickness.
        changed = fields | {name: repr(value + slope / side * (value if name == "toxe" else 1))}
        cards.append(replace(device.card, fields=tuple(map("=".join, changed.items()))))
    sign = 1 if device.card.kind == "nmos" else -1
    lines = ["mismatch", "vg g 0 0", *dict.fromkeys(card.text for card in cards)]
    for index, card in enumerate(cards):
        copy = replace(device, card=card, nodes=("d", "g", "0", "0"))
        lines += [f"v{index} d{index} 0 {sign * 0.45}"]
        lines += [copy.line(f"n{index}", {"d": f"d{index}", "g": "g"})]
    waves = simulate("\n".join([*lines, ".options bypass=0", f".dc vg 0 {sign} {sign * 0.005}"]))
    nominal, *varied = np.log(np.abs([waves[f"i(v{index})"] for index in range(len(cards))]))
    at = np.abs(nominal - np.log(CURRENT)).argmin()
    changes = {
        name: current[at] - nominal[at] for name, current in zip(slopes, varied, strict=True)
    }
    return float(slopes["vth0"] * np.linalg.norm([*changes.values()]) / abs(changes["vth0"]))


def _slopes(root: Path, device: str) -> dict[str, float]:
    """Each parameter's sigma at 1 µm². The numbered slopes are for the smallest sizes."""
    name = f"sky130_fd_pr__{device}__subvt_mismatch.corner.spice"
    file = next(root.glob(f"**/{name}"), None)
    if file is None:
        raise InputError(f"{root} holds no {name}")
    scope = Scope(Netlist(read_statements(file)).top)
    return {key: scope.value(f"sky130_fd_pr__{device}__{key}_slope") for key in _PARAMETERS}
