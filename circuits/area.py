"""The silicon that a circuit's devices take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from behavioral.cells.cell import Cell, own_cells
from behavioral.conditions import Conditions
from behavioral.files import PathLike
from behavioral.network import Network
from behavioral.quantities import format_quantity
from circuits.circuit import Circuit
from circuits.flat import FlatCircuit
from circuits.front_end.chip import whole_chip

_PARASITIC = ("cwire", "cplate")


@dataclass(frozen=True)
class Area:
    """In m². It is the devices alone: a layout adds spacing, wells and wires."""

    transistors: float
    """Gates, sources and drains."""
    capacitors: float
    mosfets: int
    """Each unit of a parallel or series array counts."""
    capacitance: float
    """Of the drawn capacitors, in farads."""

    @property
    def total(self) -> float:
        return self.transistors + self.capacitors

    @classmethod
    def of(cls, circuit: FlatCircuit) -> "Area":
        """The area of any flat circuit."""
        transistors = mosfets = capacitance = 0.0
        for device in (device for part in circuit.parts for device in part.devices):
            size = device.parameters.get
            if device.kind == "m":
                gate = size("w", 0.0) * size("l", 0.0)
                transistors += size("m", 1.0) * (gate + size("ad", 0.0) + size("as", 0.0))
                mosfets += size("m", 1.0)
            elif device.kind == "c" and not device.path[-1].startswith(_PARASITIC):
                capacitance += size("m", 1.0) * (device.value or 0.0)
        density = circuit.conditions.process.capacitors.density
        return cls(transistors, capacitance / density, round(mosfets), capacitance)

    def as_dict(self) -> dict[str, float]:
        return {
            "area_m2": self.total,
            "transistor_area_m2": self.transistors,
            "capacitor_area_m2": self.capacitors,
            "mosfets": self.mosfets,
            "capacitance_f": self.capacitance,
        }

    def __str__(self) -> str:
        return (
            f"{format_area(self.total)}: {format_area(self.transistors)} in {self.mosfets:,} "
            f"MOSFETs, and {format_area(self.capacitors)} in "
            f"{format_quantity(self.capacitance, 'F')} of capacitors"
        )


def estimate_area(
    network: Network, conditions: Conditions | None = None, cells: Sequence[Cell | PathLike] = ()
) -> Area:
    """The area of a network's cells, with their bias, their input drivers and any front end.

    `conditions` names the process, and `cells` the declarations of your own cells.
    """
    typical = replace(conditions or Conditions(), capacitors="typical")
    return Area.of(whole_chip(Circuit(network, own_cells(cells), typical)))


def format_area(area: float) -> str:
    """In µm², to three significant digits."""
    return f"{float(f'{area * 1e12:.3g}'):,.10g} µm²"
