"""Cell: a subcircuit with named ports, design knobs, and the model that stands for it."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Literal

from behavioral.cells.biases import PinBias, read_bias
from behavioral.cells.knobs import Knob, snapped
from behavioral.errors import InputError
from behavioral.files import STRICT, PathLike, read_text, validate
from behavioral.model import Model
from behavioral.model.equations import NAME
from behavioral.model.frozen import FrozenDict

# Found by place and not by import, because users have folders of this name too.
NETLISTS = Path(__file__).resolve().parents[2] / "netlists"
MAX_INPUT_FAN_OUT = 256
MAX_KNOBS = 3
_BOUNDS = ("min", "max", "default")

Role = Literal[
    "spike_in", "spike_out",
    "level_in", "level_out",  # low while a timer runs, so an unwired level_in goes to the supply
    "membrane", "to_membrane",  # a neuron owns a membrane; synapses and leaks attach to it
    "voltage_in", "voltage_out",  # a voltage_in follows its node's stimulus, or one wire
    "supply", "ground", "bias_p", "bias_n", "open",
    "trim",  # one bit of the bias's code, the lowest first
]  # fmt: skip


@dataclass(frozen=True)
class Cell:
    """A cell's declaration. Ours and a user's are the same kind of TOML file."""

    __pydantic_config__: ClassVar = STRICT

    name: str
    netlist: Path
    model: str | Model
    """A model of `behavioral.cells.models` by name, or one written out."""
    ports: Mapping[str, Role]
    """The role of each pin of the subcircuit."""
    subckt: str = ""
    """By default the cell's name."""
    library: Path | None = None
    """The cell's own device models; with sections, the one named after the corner is read."""
    knobs: Mapping[str, Knob] = field(default_factory=dict)
    probes: Mapping[str, str] = field(default_factory=dict)
    """The node inside the subcircuit that each model variable stands for."""
    max_fan_out: int = 16
    mismatch: Mapping[str, float] = field(default_factory=dict)
    """Threshold sigma of a 1 µm² device in volts, by the start of its model's name."""
    fit: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """Bounds of parameters that the calibration fits by simulation."""
    corners: Mapping[str, str] = field(default_factory=dict)
    """The ``.lib`` section of each corner, for a library whose names are not the usual ones."""
    biases: Mapping[str, str] = field(default_factory=dict)
    """Pins that are held at a voltage or fed a current: ``"0.34V"``, ``"10pA"`` or a knob."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "subckt", self.subckt or self.name)
        for name in ("ports", "knobs", "probes", "mismatch", "fit", "corners", "biases"):
            object.__setattr__(self, name, FrozenDict(getattr(self, name)))
        for name in (self.name, *self.knobs):
            if not NAME.fullmatch(name):
                raise InputError(f"{name!r:.60} must be a letter, then letters, digits or _")
        if len(self.knobs) > MAX_KNOBS:
            raise InputError(f"a cell has at most {MAX_KNOBS} knobs, got {len(self.knobs)}")
        self._check_pins()

    def _check_pins(self) -> None:
        for table in (self.ports, self.biases):
            if len({pin.lower() for pin in table}) < len(table):
                raise InputError("a pin is listed twice (case does not count)")
        if len(self.ports_of("voltage_in")) > 1:
            raise InputError("a cell has at most one voltage_in: hold the others in [biases]")
        roles = {pin.lower(): role for pin, role in self.ports.items()}
        for pin, (_, unit) in self.bias_values({}).items():
            role = roles.get(pin.lower())
            if role not in (None, "voltage_in" if unit == "V" else "membrane"):
                raise InputError(
                    f"{pin} has the role {role} and a bias, which would fight: keep one of them"
                )

    @property
    def equations(self) -> Model:
        """The model that stands for this cell."""
        if isinstance(self.model, Model):
            return self.model
        from behavioral.cells.models import CELL_MODELS

        if self.model not in CELL_MODELS:
            raise InputError(
                f"cell '{self.name}': no model {self.model!r:.60}; "
                f"write one out or name one of {', '.join(CELL_MODELS)}"
            )
        return CELL_MODELS[self.model]

    def ports_of(self, *roles: Role) -> tuple[str, ...]:
        """The pins that have one of these roles."""
        return tuple(port for port, role in self.ports.items() if role in roles)

    def knob_values(self, values: Mapping[str, Any], owner: str = "") -> dict[str, Any]:
        """Every knob as it is built, defaults filled in; `owner` names the node in errors."""
        for name in values:
            if name not in self.knobs:
                raise InputError(
                    f"node '{owner or self.name}': cell '{self.name}' has no knob '{name}'; "
                    f"it has {', '.join(self.knobs) or 'none'}"
                )
        chosen = {name: values.get(name, knob.default) for name, knob in self.knobs.items()}
        return snapped(self.knobs, chosen, owner or self.name)

    def bias_values(self, knobs: Mapping[str, Any]) -> dict[str, PinBias]:
        """What each biased pin is given at these knob values."""
        values = self.knob_values(knobs) if self.biases else {}
        return {pin: read_bias(pin, text, self.knobs, values) for pin, text in self.biases.items()}

    def resting_input(self, knobs: Mapping[str, Any]) -> Any:
        """The voltage to which the stimulus of the cell's voltage_in adds: its bias, or else 0."""
        biases = {pin.lower(): bias.value for pin, bias in self.bias_values(knobs).items()}
        return sum((biases.get(pin.lower(), 0.0) for pin in self.ports_of("voltage_in")), 0.0)

    def with_paths_from(self, folder: Path) -> "Cell":
        """The same cell, with relative paths taken from `folder`."""
        library = self.library and (folder / _expanded(self.library)).resolve()
        return replace(self, netlist=(folder / self.netlist).resolve(), library=library)

    @classmethod
    def load(cls, path: PathLike) -> "Cell":
        """Read a TOML declaration. Knob bounds may carry units, such as ``"30fF"``."""
        # Transistors need no model, so only `equations` misses one.
        data = {"model": ""} | read_toml(path)
        if isinstance(knobs := data.get("knobs"), dict):
            data["knobs"] = {name: _in_si(knob, f"{path}: {name}") for name, knob in knobs.items()}
        if isinstance(biases := data.get("biases"), dict):
            # A bare number gets the message that asks for its unit.
            data["biases"] = {pin: str(bias) for pin, bias in biases.items()}
        return validate(data, cls, str(path)).with_paths_from(Path(path).parent)


def own_cells(declarations: Iterable[Cell | PathLike]) -> dict[str, Cell]:
    """A user's cells by name, each given as it is or by its TOML file."""
    cells: dict[str, Cell] = {}
    for declaration in [declarations] if isinstance(declarations, str) else declarations:
        cell = declaration if isinstance(declaration, Cell) else Cell.load(declaration)
        if cell.name == "bias":
            raise InputError("the bias belongs to the process: declare a Process to change it")
        if cells.setdefault(cell.name, cell) != cell:
            raise InputError(f"two different cells are named '{cell.name}'")
    return cells


def read_toml(path: PathLike) -> dict[str, Any]:
    """The tables of a declaration."""
    try:
        return tomllib.loads(read_text(path, 1_000_000))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None


def _expanded(path: Path) -> Path:
    """A PDK is somewhere else on each machine, so its path may start with ~ or $VARIABLE."""
    return Path(os.path.expandvars(os.path.expanduser(path)))  # noqa: PTH111


def _in_si(knob: Any, source: str) -> Any:
    if not isinstance(knob, dict):
        return knob
    texts = {key: text for key, text in knob.items() if key in _BOUNDS and isinstance(text, str)}
    if not texts:
        return knob
    from behavioral.quantities import parse_quantity

    try:
        unit = str(knob.get("unit", ""))
        return knob | {key: parse_quantity(text, unit) for key, text in texts.items()}
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


@cache
def shipped_cells() -> Mapping[str, Cell]:
    """The cells in `netlists`, by name, with the `bias` and `input_driver` that decks add."""
    cells = map(Cell.load, sorted((NETLISTS / "cells").glob("*.toml")))
    return FrozenDict({cell.name: cell for cell in cells})
