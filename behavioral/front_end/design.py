"""FrontEnd: the design values of the circuit between an antenna and a network's inputs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, ClassVar

import numpy as np

from behavioral.cells.cell import NETLISTS, Cell
from behavioral.errors import InputError
from behavioral.files import STRICT, to_plain, validate
from behavioral.model.frozen import FrozenDict
from behavioral.network import Network
from behavioral.quantities import format_quantity

ANTENNA_OHMS = 50.0
CARRIERS = 100e6, 1e9
QUALITY = 80.0
"""Of the matching inductor."""
PAD = 0.8e-12
"""The capacitance of the pad and the board."""
_KEY = "front_end"


def watts_of(dbm: Any) -> Any:
    return 1e-3 * 10 ** (dbm / 10)


def dbm_of(watts: Any) -> Any:
    return 10 * np.log10(watts) + 30


@cache
def front_end_cells() -> Mapping[str, Cell]:
    """The detector, the amplifier, the slicer, and the cell that makes a spike of an edge."""
    cells = map(Cell.load, sorted((NETLISTS / "front_end").glob("*.toml")))
    return FrozenDict({cell.name: cell for cell in cells})


def check_carrier(carrier: float) -> None:
    if not CARRIERS[0] <= carrier <= CARRIERS[1]:
        low, high, given = (format_quantity(f, "Hz", 6) for f in (*CARRIERS, carrier))
        raise InputError(
            f"a front end reaches carriers from {low} to {high}, not {given}: below, the inductor "
            "would resonate by itself, and above, the transistors' models do not hold"
        )


@dataclass(frozen=True)
class FrontEnd:
    """It is stored in the metadata of its network, and holds nothing that is measured."""

    __pydantic_config__: ClassVar = STRICT

    carrier: float
    inductance: float
    """Off the chip, from the antenna to the pad."""
    shunt: float
    """The capacitor off the chip, from the antenna to ground."""
    detector: Mapping[str, int]
    """The knobs of each cell, which count whole units."""
    amplifier: Mapping[str, int]
    slicer: Mapping[str, int]
    quality: float = QUALITY
    pad: float = PAD
    format_version: int = 1

    def __post_init__(self) -> None:
        if self.format_version != 1:
            raise InputError(f"format_version is {self.format_version}; this release reads 1")
        check_carrier(self.carrier)
        for name in ("inductance", "shunt", "quality", "pad"):
            if not 0 < getattr(self, name) < math.inf:
                raise InputError(f"{name} must be above 0, got {getattr(self, name):g}")
        for name in ("detector", "amplifier", "slicer"):
            cell = front_end_cells()[name]
            values = cell.knob_values(getattr(self, name))
            for key, knob in cell.knobs.items():
                if not knob.min <= values[key] <= knob.max or values[key] % 1:
                    raise InputError(
                        f"the {name}'s {key} must be a whole number from {knob.min:g} to "
                        f"{knob.max:g}, got {values[key]:g}"
                    )
            object.__setattr__(self, name, FrozenDict({k: int(v) for k, v in values.items()}))

    @classmethod
    def of(cls, network: Network, source: str = "the network") -> "FrontEnd | None":
        """The front end that a network's metadata describes, if it has one."""
        if _KEY not in network.metadata:
            return None
        return validate(network.metadata[_KEY], cls, f"{source}: metadata.{_KEY}")

    def before(self, network: Network) -> Network:
        """The network, with this front end on its inputs."""
        return replace(network, metadata={**network.metadata, _KEY: to_plain(self)})

    @property
    def loss(self) -> float:
        """The inductor's series resistance."""
        return 2 * math.pi * self.carrier * self.inductance / self.quality

    def transfer(self, admittance: Any, offset: float = 0.0) -> Any:
        """The pad's squared amplitude for each available watt, with this admittance on the chip.

        `offset` is the distance from the carrier, in hertz.
        """
        s = 2j * math.pi * (self.carrier + offset)
        divider = 1 + s * self.shunt * ANTENNA_OHMS
        series = ANTENNA_OHMS / divider + s * self.inductance + self.loss
        return 8 * ANTENNA_OHMS / abs(divider * (1 + series * (admittance + s * self.pad))) ** 2
