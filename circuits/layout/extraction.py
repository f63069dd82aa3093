"""Reading an extracted netlist, and holding it against the circuit that was drawn."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from behavioral.errors import InputError
from behavioral.files import PathLike, read_text
from circuits.layout.files import CIRCUIT, MASKS, MAX_BYTES, has_stamp, layouts_at
from circuits.layout.schematic import STRAPS, Schematic
from circuits.layout.technology import Technology
from circuits.netlist.numbers import parse_number
from circuits.netlist.statements import Statement, parse_statements

Pair = tuple[str, str]


@dataclass(frozen=True, eq=False)
class Extraction:
    """What a layout adds to its schematic, between the circuit's nets."""

    wiring: Mapping[Pair, float]
    """In farads."""
    scales: Mapping[Pair, float]
    """What is drawn between a top and a bottom plate, over what the schematic has there."""

    @property
    def totals(self) -> dict[str, float]:
        """All the wiring on each net."""
        totals: dict[str, float] = defaultdict(float)
        for pair, farads in self.wiring.items():
            for net in pair:
                totals[net] += farads
        return totals


def load_extraction(path: PathLike, schematic: Schematic, technology: Technology) -> Extraction:
    """That of the layout at `path` which was drawn from this circuit.

    Magic runs now if no extracted netlist is stored, or if the masks have changed since.
    """
    digest = schematic.digest
    files = next((f for f in layouts_at(path) if has_stamp(f.netlist, CIRCUIT, digest)), None)
    if files is None:
        raise InputError(
            f"the layout in {path} was drawn from another network, or from other cells: draw it "
            "again with `spikesmith layout NETWORK --out DIR --check`"
        )
    if has_stamp(files.extracted, MASKS, files.masks_digest):
        text, source = read_text(files.extracted, MAX_BYTES), files.extracted
    else:
        from circuits.layout.check import extract
        from circuits.layout.tools import LayoutToolError, find_tools

        try:
            tools = find_tools(technology)
        except LayoutToolError as error:
            raise LayoutToolError(f"{files.gds} has not been extracted, and {error}") from None
        text, source = extract(files, technology, tools), files.gds
    return read_extraction(text, str(source), schematic, technology)


def read_extraction(
    text: str, source: str, schematic: Schematic, technology: Technology
) -> Extraction:
    """It is refused unless its MOSFETs are the schematic's, each on the same nets."""
    nets = {f"{i.name}.{own}": net for i in schematic.instances for own, net in i.nets.items()}
    nets |= {pin.lower(): net for pin, net in schematic.pins.items()}
    nets |= {name: net for net, name in STRAPS.items()}
    wiring: dict[Pair, float] = defaultdict(float)
    plates: dict[Pair, float] = defaultdict(float)
    mosfets: Counter[tuple[object, ...]] = Counter()
    seen: dict[str, str] = {}
    for statement in parse_statements("\n".join(text.splitlines()), source):
        if statement.text.startswith("."):
            continue
        try:
            names, last, sizes = _fields(statement)
            nodes = [_net(name, nets, seen) for name in names]
            if statement.text.startswith("c"):
                one, other = sorted(nodes)
                wiring[one, other] += parse_number(last)
            elif last == technology.capacitor.subckt:
                top, bottom = nodes
                plates[top, bottom] += technology.capacitor.farads(sizes["w"], sizes["l"])
            else:
                mosfets[_mosfet(last, sizes["w"], sizes["l"], *nodes)] += 1
        except (KeyError, TypeError, ValueError):
            raise statement.error(
                f"{statement.text!r:.80} is no device of this circuit: the layout does not match "
                "it, or the file is damaged. `spikesmith layout --check` draws and extracts it anew"
            ) from None

    meant: dict[Pair, float] = defaultdict(float)
    for each in schematic.instances:
        for unit in each.transistors.units:
            subckt = technology.mosfets[unit.kind].subckt
            mosfets[
                _mosfet(subckt, unit.width, unit.length, *(each.nets[n] for n in unit[-4:]))
            ] -= 1
        for _, top, bottom, farads in each.capacitors:
            meant[each.nets[top], each.nets[bottom]] += farads
    strays = [key[-4:] for key, count in mosfets.items() if count] + [*plates.keys() - meant.keys()]
    if strays:
        raise InputError(
            f"{source} does not match its circuit: a device on the nets "
            f"{', '.join(map(str, min(strays)))} is missing, extra or of another size"
        )
    scales = {pair: plates[pair] / farads for pair, farads in meant.items()}
    return Extraction({pair: c for pair, c in sorted(wiring.items()) if pair[0] != pair[1]}, scales)


def _fields(statement: Statement) -> tuple[list[str], str, dict[str, int]]:
    """Its nets, its model or value, and its sizes in nanometres."""
    words = statement.text.split()
    _, *nodes, last = (word for word in words if "=" not in word)
    pairs = (word.split("=") for word in words if word.startswith(("w=", "l=")))
    return nodes, last, {name: round(1000 * float(um)) for name, um in pairs}


def _net(name: str, nets: Mapping[str, str], seen: dict[str, str]) -> str:
    """A net has a label in each cell, and Magic keeps one. Two mean that it is in pieces."""
    if seen.setdefault(nets[name], name) != name:
        raise ValueError(name)
    return nets[name]


def _mosfet(
    subckt: str, width: int, length: int, drain: str, gate: str, source: str, bulk: str
) -> tuple[object, ...]:
    return subckt, width, length, min(drain, source), gate, max(drain, source), bulk
