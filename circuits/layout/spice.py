"""A chip's hierarchical netlist, in the PDK's device names and with the sizes that were drawn."""

import textwrap
from collections import Counter
from collections.abc import Iterator

from circuits.layout.chip import Chip, Master
from circuits.layout.files import CIRCUIT, stamp
from circuits.layout.schematic import STRAPS
from circuits.layout.technology import Technology


def chip_netlist(chip: Chip, name: str) -> str:
    lines = [
        f"* {name}, drawn by Spikesmith. Sizes are in micrometres, as the PDK's models take them."
    ]
    lines.append(stamp(CIRCUIT, chip.schematic.digest))
    for master in chip.masters:
        lines += ["", _wrapped(".subckt", f"{name}_{master.name}", *master.cell.ports)]
        lines += [*_devices(master, chip.technology), ".ends"]
    names = {**STRAPS, **{net: pin for pin, net in chip.schematic.pins.items()}}
    lines += ["", _wrapped(".subckt", name, *chip.schematic.pins)]
    for instance, master, _, _ in chip.cells:
        nets = [names.get(net := instance.nets[port], net) for port in master.cell.ports]
        lines.append(_wrapped(f"X{instance.name}", *nets, f"{name}_{master.name}"))
    for number, ((_, top, bottom, _), _, plate) in enumerate(chip.pieces, 1):
        size = plate[2] - plate[0], plate[3] - plate[1]
        lines.append(_capacitor(f"X_spread.{number}", top, bottom, *size, chip.technology))
    return "\n".join([*lines, ".ends", ""])


def _capacitor(
    name: str, top: str, bottom: str, width: int, length: int, technology: Technology
) -> str:
    size = f"w={width / 1000:.3f} l={length / 1000:.3f}"
    return f"{name} {top} {bottom} {technology.capacitor.subckt} {size}"


def _wrapped(*words: str) -> str:
    options = {"break_long_words": False, "break_on_hyphens": False}
    return textwrap.fill(" ".join(words), 100, subsequent_indent="+ ", **options)  # type: ignore[arg-type]


def _devices(master: Master, technology: Technology) -> Iterator[str]:
    """One line for each unit and each plate, as an extractor finds them."""
    counts: Counter[str] = Counter()

    def named(path: str) -> str:
        stem = "_".join(part.removeprefix("x") or part for part in path.split(".")[:-1] or [path])
        counts[stem] += 1
        return f"X{stem}.{counts[stem]}"

    junction = technology.rules.junction / 1000
    for unit in master.example.transistors.units:
        width, nodes = unit.width / 1000, f"{unit.drain} {unit.gate} {unit.source} {unit.bulk}"
        area, perimeter = width * junction, 2 * (width + junction)
        yield (
            f"{named(unit.name)} {nodes} {technology.mosfets[unit.kind].subckt} w={width:g} "
            f"l={unit.length / 1000:g} ad={area:g} as={area:g} pd={perimeter:g} ps={perimeter:g}"
        )
    for site, across, up, is_mim in master.plates:
        name, top, bottom, _ = master.example.capacitors[site.capacitor]
        if is_mim:
            yield _capacitor(named(name), top, bottom, across, up, technology)
        else:
            yield f"* {name} is made of the wiring on {top}."
