"""Drawing a network, saving its layout, and checking a saved one."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from behavioral.cells.process import Process, default_process
from behavioral.conditions import Conditions
from behavioral.errors import InputError, UnsupportedError
from behavioral.files import PathLike, write_atomic
from behavioral.files.folder import output_folder
from behavioral.network import Network
from behavioral.plotting import save_figure
from behavioral.progress import Progress, no_progress
from circuits.circuit import Circuit
from circuits.layout.check import LayoutCheck, check_files
from circuits.layout.chip import Chip, draw_chip
from circuits.layout.files import LayoutFiles, layouts_at
from circuits.layout.gds import write_gds
from circuits.layout.picture import plot_chip
from circuits.layout.schematic import schematic_of
from circuits.layout.spice import chip_netlist
from circuits.layout.technology import NANOMETRE, technology_of
from circuits.layout.tools import Tools, find_tools

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_MOSFETS = 100_000


@dataclass(frozen=True, eq=False)
class Layout:
    """A network as the masks of a chip. Lengths are in metres."""

    name: str
    chip: Chip

    @property
    def width(self) -> float:
        return self.chip.width * NANOMETRE

    @property
    def height(self) -> float:
        return self.chip.height * NANOMETRE

    @property
    def area(self) -> float:
        """Of the outline around everything."""
        return self.width * self.height

    @property
    def pins(self) -> tuple[str, ...]:
        return tuple(self.chip.schematic.pins)

    @property
    def mosfets(self) -> int:
        """Every unit counts."""
        return sum(len(each.transistors.units) for each in self.chip.schematic.instances)

    @property
    def overloads(self) -> Mapping[str, float]:
        """The farads of wiring on a net that its capacitor could not give up."""
        return self.chip.overloads

    def plot(self) -> "Figure":
        return plot_chip(self.chip, self.name)

    def save(self, folder: PathLike) -> LayoutFiles:
        """Write NAME.gds, NAME.spice and NAME.png. A file that was edited since is set aside."""
        files = LayoutFiles(Path(folder) / f"{self.name}.gds")
        with output_folder(folder, self.name) as staging:
            self._write(LayoutFiles(staging / files.gds.name))
        return files

    def save_checked(self, folder: PathLike, progress: Progress = no_progress) -> LayoutCheck:
        """`save`, with the reports and the extracted netlist of `check_layout`."""
        technology = self.chip.technology
        tools: Tools = find_tools(technology)
        with output_folder(folder, self.name) as staging:
            self._write(files := LayoutFiles(staging / f"{self.name}.gds"))
            return check_files(files, technology, tools, progress)

    def _write(self, files: LayoutFiles) -> None:
        write_gds(self.chip, files.cell_name, files.gds)
        write_atomic(files.netlist, chip_netlist(self.chip, files.cell_name))
        save_figure(self.plot(), files.picture)

    def as_dict(self) -> dict[str, object]:
        return {
            "area_m2": self.area,
            "width_m": self.width,
            "height_m": self.height,
            "mosfets": self.mosfets,
            "pins": self.pins,
            "overloads_f": self.overloads,
        }


def draw_layout(
    network: Network,
    name: str = "network",
    process: Process | None = None,
    progress: Progress = no_progress,
) -> Layout:
    """Place and wire a network of shipped cells. `name` names its files and its top cell."""
    if not name or Path(name).name != name:
        raise InputError(f"a layout's name must be a plain file name, not {name!r:.60}")
    for node in network.nodes:
        if node.cell is None:
            raise UnsupportedError(
                f"node '{node.name}' cannot be drawn: it is the model '{node.model}', and only "
                "cells have a circuit"
            )
    technology = technology_of(process := process or default_process())
    schematic = schematic_of(Circuit(network, conditions=Conditions(process=process)), technology)
    if (count := sum(len(each.transistors.units) for each in schematic.instances)) > MAX_MOSFETS:
        raise InputError(f"a layout holds at most {MAX_MOSFETS:,} MOSFETs, but this has {count:,}")
    return Layout(name, draw_chip(schematic, technology, progress))


def check_layout(
    path: PathLike, process: Process | None = None, progress: Progress = no_progress
) -> LayoutCheck:
    """Run the rules, LVS and extraction on a saved layout: its GDS file, or its folder.

    The reports and the extracted netlist are written beside it.
    """
    technology = technology_of(process or default_process())
    files, *others = layouts_at(path)
    if others:
        raise InputError(f"{path} holds {len(others) + 1} layouts: name the GDS file of one")
    return check_files(files, technology, find_tools(technology), progress)
