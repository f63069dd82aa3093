"""A process's masks, rules and devices, from the ``layout.toml`` beside its library."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import ClassVar, Literal

from behavioral.cells.cell import read_toml
from behavioral.cells.process import Process
from behavioral.errors import UnsupportedError
from behavioral.files import STRICT, validate

NANOMETRE = 1e-9
_DECLARATION = "layout.toml"


class _Table:
    __pydantic_config__: ClassVar = STRICT


@dataclass(frozen=True)
class MosfetKind(_Table):
    subckt: str
    """Its name in the PDK."""
    masks: tuple[str, ...]


@dataclass(frozen=True)
class Mask(_Table):
    around: Literal["diffusion", "gate"]
    by: int


@dataclass(frozen=True)
class Taps(_Table):
    substrate: str
    """The implant of a tap on the substrate."""
    well: str
    reach: int
    """How far a transistor may lie from its tap."""


@dataclass(frozen=True)
class Rules(_Table):
    """Lengths in nanometres."""

    grid: int
    pitch: int
    contact: int
    contact_enclosure: int
    contact_to_gate: int
    gate_contact_enclosure: int
    gate_contact_to_diffusion: int
    cut_enclosure: int
    least_width: int
    junction: int
    diffusion_space: int
    poly_overhang: int
    diffusion_to_tap: int
    tap_enclosure: int
    well_enclosure: int
    well_overhang: int
    well_space: int
    wire: int
    strap: int
    via1: int
    pad1: tuple[int, int]
    via2: int
    pad2: tuple[int, int]
    via3: int
    pad3: int
    island: int
    channel: int

    def centre(self, index: int) -> int:
        """Where a column or a row of the routing grid lies."""
        return index * self.pitch + self.pitch // 2

    def pitches(self, length: float) -> int:
        """How many columns or rows cover a length."""
        return int(-(-length // self.pitch))

    def snapped(self, length: float) -> int:
        return round(length / self.grid) * self.grid


@dataclass(frozen=True)
class CapacitorKind(_Table):
    subckt: str
    density: float
    bloat: int
    least: int
    aspect: int
    enclosure: int
    clearance: int
    metal_density: float
    metal_bloat: int
    terminal: float

    def farads(self, width: float, length: float) -> float:
        return self.density * (width + self.bloat) * (length + self.bloat) * NANOMETRE**2

    def length(self, farads: float, width: float) -> float:
        return farads / self.density / NANOMETRE**2 / (width + self.bloat) - self.bloat

    def metal_farads(self, side: float) -> float:
        """Of a square of two bare metals."""
        return self.metal_density * side * (side + 2 * self.metal_bloat) * NANOMETRE**2

    def metal_side(self, farads: float) -> float:
        area = max(farads, 0.0) / self.metal_density / NANOMETRE**2
        return float((area + self.metal_bloat**2) ** 0.5 - self.metal_bloat)

    def side(self, farads: float) -> float:
        """Of a square plate."""
        return float((max(farads, 0.0) / self.density) ** 0.5 / NANOMETRE - self.bloat)


@dataclass(frozen=True)
class Follower(_Table):
    share: float
    lateness: float
    own: float


@dataclass(frozen=True)
class Magic(_Table):
    technology: str
    rules: str
    install: str


@dataclass(frozen=True, eq=False)
class Technology(_Table):
    layers: Mapping[str, tuple[int, int]]
    purposes: Mapping[Literal["label", "pin"], int]
    mosfets: Mapping[str, MosfetKind]
    masks: Mapping[str, Mask]
    taps: Taps
    rules: Rules
    capacitor: CapacitorKind
    follower: Follower
    magic: Magic
    wiring: Mapping[str, float]


def technology_of(process: Process) -> Technology:
    path = process.library.parent / _DECLARATION
    if not path.is_file():
        raise UnsupportedError(
            f"the process {process.name} cannot be drawn: it has no {_DECLARATION} with its masks "
            "and rules. Of the shipped processes, only the default one has a layout"
        )
    return _read(path)


@cache
def _read(path: Path) -> Technology:
    return validate(read_toml(path), Technology, str(path))
