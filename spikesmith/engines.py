"""The engines by name."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from behavioral.errors import InputError
from spikesmith.clashes import import_ours

if TYPE_CHECKING:
    from behavioral.calibration import Calibration
    from behavioral.conditions import Conditions
    from behavioral.engine import Engine

EngineName = Literal["numba", "brian2", "fastspice", "ngspice", "cosim"]

_ENGINES = {
    "numba": ("behavioral.numba_engine", "NumbaEngine"),
    "brian2": ("behavioral.brian2_engine", "Brian2Engine"),
    "fastspice": ("circuits.fastspice", "FastspiceEngine"),
    "ngspice": ("circuits.ngspice_engine", "NgspiceEngine"),
    "cosim": ("circuits.cosim", "CosimEngine"),
}


def make_engine(
    name: EngineName,
    calibration: "Calibration | None" = None,
    conditions: "Conditions | None" = None,
    transistors: Sequence[str] = (),
) -> "Engine":
    """Build an engine, importing only that one. `transistors` names cosim's SPICE nodes."""
    if (name == "cosim") != bool(transistors):
        raise InputError("--engine cosim and --transistors NODE must be given together")
    module, kind = _ENGINES[name]
    options = {"transistors": tuple(transistors)} if transistors else {}
    engine: type[Engine] = getattr(import_ours(module), kind)
    return engine(calibration=calibration, conditions=conditions, **options)
