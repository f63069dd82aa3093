"""The engines by name."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from behavioral.errors import InputError
from spikesmith.clashes import import_ours

if TYPE_CHECKING:
    from behavioral.calibration import Calibration
    from behavioral.cells.cell import Cell
    from behavioral.conditions import Conditions
    from behavioral.engine import Engine
    from behavioral.files import PathLike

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
    cells: "Sequence[Cell | PathLike]" = (),
    layout: "PathLike | None" = None,
) -> "Engine":
    """Build an engine, importing only that one. `transistors` names cosim's SPICE nodes.

    `cells` are your own cells, or their TOML files; on transistors they need no calibration.
    `layout` is the folder of a layout, whose extracted netlist fastspice or ngspice then runs.
    """
    if (name == "cosim") != bool(transistors):
        raise InputError("--engine cosim and --transistors NODE must be given together")
    module, kind = _ENGINES[name]
    options: dict[str, Any] = {"transistors": tuple(transistors)} if transistors else {}
    engine: type[Engine] = getattr(import_ours(module), kind)
    if layout is not None:
        if not engine.solves_circuit:
            raise InputError(f"a layout runs on --engine fastspice or ngspice, not on {name}")
        options["layout"] = layout
    if engine.uses_transistors:
        options["cells"] = cells
    elif cells:
        _check_calibrated(name, cells, calibration)
    return engine(calibration=calibration, conditions=conditions, **options)


def _check_calibrated(
    engine: str, cells: "Sequence[Cell | PathLike]", calibration: "Calibration | None"
) -> None:
    from behavioral.cells.cell import own_cells

    for name, cell in own_cells(cells).items():
        if calibration is None or calibration.declarations.get(name) != cell:
            raise InputError(
                f"{engine} runs equations, and cell '{name}' is not calibrated: use --engine "
                "fastspice or ngspice, or pass the --calibration that `calibrate --cell` wrote"
            )
