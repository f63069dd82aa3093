"""Process: the unit devices, corners, mismatch, supply range and bias of one technology."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import ClassVar

from behavioral.cells.cell import NETLISTS, Cell, read_toml
from behavioral.errors import InputError
from behavioral.files import STRICT, PathLike, validate
from behavioral.model.frozen import FrozenDict

TYPICAL = "tt"
CAPACITOR_CORNERS = ("typical", "low", "high")
LAST_CODE = 255
_DECLARATION = "process.toml"


@dataclass(frozen=True)
class Bias:
    """The cell that makes the one reference current, and how its trim code sets that current."""

    __pydantic_config__: ClassVar = STRICT

    cell: Path = NETLISTS / "cells" / "bias.toml"
    """Its declaration; by default that of the shipped one, which takes the process's units."""
    p_drop: float = 0.5
    """Roughly a PMOS mirror's source-gate voltage at 27 °C, as a first guess for the solver."""
    n_drop: float = 0.3
    steps: int = 355
    """The steps of resistance in its resistor. The code says how many of them are shorted."""
    untrimmed_code: int = 165
    """The code that is right for the nominal chip."""
    resistor: str = ""
    """The start of the name of the resistor's model, if that is a string of MOSFETs."""

    def __post_init__(self) -> None:
        if not 0 <= self.untrimmed_code <= LAST_CODE < self.steps:
            raise InputError(f"a bias needs 0 <= untrimmed_code <= {LAST_CODE} < steps")

    def factor(self, code: int) -> float:
        """The current with this code, over the untrimmed one."""
        return (self.steps - self.untrimmed_code) / (self.steps - code)

    def nearest_code(self, factor: float) -> int:
        """The code that comes nearest to this factor on the untrimmed current."""
        return min(
            max(round(self.steps - (self.steps - self.untrimmed_code) / factor), 0), LAST_CODE
        )


@dataclass(frozen=True)
class Capacitors:
    """The process's drawn capacitor: the element ``Cmim`` of its unit ``capacitor``."""

    __pydantic_config__: ClassVar = STRICT

    density: float = 2e-3
    """In F/m²."""
    mismatch: float = 0.0
    """The relative sigma of 1 µm²."""
    corners: Mapping[str, str] = field(default_factory=dict)
    """The library's section for ``typical``, ``low`` and ``high``, read beside the corner's."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "corners", FrozenDict(self.corners))
        if not self.density > 0 or not self.mismatch >= 0:
            raise InputError("capacitors need a density above 0, and a mismatch of at least 0")
        if self.corners and self.corners.keys() != {*CAPACITOR_CORNERS}:
            raise InputError(f"the capacitors' corners must be {', '.join(CAPACITOR_CORNERS)}")

    def sigma(self, capacitance: float) -> float:
        """The relative sigma of a drawn capacitor."""
        return float(self.mismatch * 1e-6 / (capacitance / self.density) ** 0.5)


@dataclass(frozen=True)
class Process:
    """A technology, as declared in a ``process.toml``. `Conditions` says which one a run uses."""

    __pydantic_config__: ClassVar = STRICT

    name: str
    library: Path
    """The subcircuits that cells are drawn with, and their models."""
    corners: Mapping[str, str]
    """The library's section for each corner."""
    supply_range: tuple[float, float]
    bias: Bias = Bias()
    supply: float = 0.9
    """The nominal supply, at which a chip is trimmed."""
    capacitors: Capacitors = Capacitors()
    mismatch: Mapping[str, float] = field(default_factory=dict)
    """Threshold sigma of a 1 µm² device in volts, by the start of its model's name."""
    fixed_sizes: bool = False
    """Each model holds only at the size that the library's own subcircuit gives it."""
    notice: str = ""
    """The credit that every exported deck carries."""
    ratings: Mapping[str, float] = field(default_factory=dict)
    """The most volts that a MOSFET stands, by the start of its model's name."""
    input_drivers: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """Netlists, relative to `library`, that replace the input driver's in a range of supplies."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "input_drivers", FrozenDict(self.input_drivers))
        for name in ("corners", "mismatch", "ratings"):
            lowered = {key.lower(): value for key, value in getattr(self, name).items()}
            object.__setattr__(self, name, FrozenDict(lowered))
        if TYPICAL not in self.corners:
            raise InputError(f"corners must name the section of {TYPICAL}, the typical corner")
        if not 0 < self.supply_range[0] <= self.supply_range[1]:
            raise InputError("supply_range needs two voltages above 0, the lower one first")
        if not self.supply_range[0] <= self.supply <= self.supply_range[1]:
            raise InputError(f"supply, the nominal one, is {self.supply:g} V: outside supply_range")
        if not self.name or not (self.name + self.notice).isprintable():
            raise InputError("name and notice must each be one line, and name not an empty one")

    def __hash__(self) -> int:
        return hash((self.name, self.library))

    @classmethod
    def load(cls, source: PathLike) -> "Process":
        """A shipped process by its name, or a TOML declaration by its path."""
        if (name := str(source).lower()) in shipped_process_names():
            return _shipped(name)
        if not Path(source).exists():
            known = ", ".join(shipped_process_names())
            raise InputError(f"{source} is neither a file nor a shipped process ({known})")
        folder, data = Path(source).parent, read_toml(source)
        if isinstance(data.get("mismatch"), str):
            data["mismatch"] = read_toml(folder / data["mismatch"])
        if isinstance(data.get("bias"), dict) and "reference_current" in data["bias"]:
            raise InputError(
                f"{source}: the bias now makes its own current from the unit n_resistor: remove "
                "reference_current, and add the units that docs/processes.md lists"
            )
        return validate(data, cls, str(source)).with_paths(lambda path: (folder / path).resolve())

    def with_paths(self, change: Callable[[Path], Path]) -> "Process":
        """The same process, with each of its files somewhere else."""
        bias = replace(self.bias, cell=change(self.bias.cell))
        return replace(self, library=change(self.library), bias=bias)

    @property
    def bias_cell(self) -> Cell:
        return _bias_cell(self.bias.cell)

    def threshold_sigma(self, cell: Cell, device_model: str, area: float) -> float:
        """Sigma of a MOSFET's threshold in volts; `area` is W·L·m in m²."""
        coefficients = {**self.mismatch, **{name.lower(): a for name, a in cell.mismatch.items()}}
        names = [name for name in coefficients if device_model.lower().startswith(name)]
        if not names:
            raise InputError(
                f"cell '{cell.name}': mismatch needs a coefficient for the model '{device_model}'; "
                "add it to the declaration's [mismatch] table, in volts for 1 µm²"
            )
        return float(coefficients[max(names, key=len)] * 1e-6 / area**0.5)


@cache
def shipped_process_names() -> tuple[str, ...]:
    """The folders of `netlists` that declare a process."""
    return tuple(sorted(path.parent.name for path in NETLISTS.glob(f"*/{_DECLARATION}")))


@cache
def default_process() -> Process:
    """The process that the shipped calibration is for."""
    return _shipped(read_toml(NETLISTS / "default.toml")["process"])


@cache
def _shipped(name: str) -> Process:
    return Process.load(NETLISTS / name / _DECLARATION)


@cache
def _bias_cell(declaration: Path) -> Cell:
    return Cell.load(declaration)
