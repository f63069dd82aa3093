"""The other cells in a user's calibration, and those that a trial may wire to the user's cell."""

from dataclasses import replace

from behavioral.calibration import Calibration, known_calibration
from behavioral.calibration.cell_part import CellCalibration
from behavioral.cells.cell import NETLISTS, Cell, shipped_cells
from behavioral.cells.netlist_hash import netlist_hash
from behavioral.conditions import Conditions
from behavioral.progress import Progress
from circuits.calibrate.characterise import characterise
from circuits.cell_circuit import cell_devices
from circuits.ngspice import ngspice_version
from circuits.ratings import processes_of
from circuits.trim import trim_code

PLAIN_MEMBRANE = "plain_membrane"
_ALWAYS = ("bias", "input_driver", "timer")


def with_needed_cells(
    cell: Cell, conditions: Conditions, base: Calibration | None, progress: Progress
) -> Calibration:
    """`base`, or what is known for these conditions, with the shipped cells that the cell needs."""
    base = (base or known_calibration(conditions)).up_to_date
    if base.conditions != conditions or base.trim_code is None:
        own = {name: entry for name, entry in base.cells.items() if name not in shipped_cells()}
        kept = own if base.conditions == conditions else {}
        code = conditions.process.bias.untrimmed_code
        base = Calibration(conditions, kept, None, code, str(ngspice_version()))
    has_levels = cell.ports_of("level_in")
    needs = {
        "bias": cell.ports_of("bias_p", "bias_n") or has_levels,
        "input_driver": cell.ports_of("spike_in") or has_levels,
        "timer": has_levels,
    }
    declared = {**shipped_cells(), "bias": conditions.process.bias_cell}
    added = {
        name: characterise(declared[name], conditions, progress)
        for name, is_needed in needs.items()
        if is_needed and name not in base.cells
    }
    if "bias" in added:
        base = replace(base, trim_code=trim_code(conditions))
    return replace(base, cells={**base.cells, **added})


def processes(cell: Cell, conditions: Conditions) -> tuple[str, ...]:
    return processes_of(cell_devices(cell, {}, conditions), conditions.process)


def partners(cell: Cell, calibration: Calibration, alone: bool = False) -> Calibration:
    """The cells that could share its chip, or with `alone` none, and a plain membrane."""
    conditions = calibration.conditions
    own = set(processes(cell, conditions))
    cells = {
        name: entry
        for name, entry in calibration.cells.items()
        if name in _ALWAYS
        or (
            not (alone or name == cell.name or entry.misses or not entry.cell.netlist.is_file())
            and len(own | set(calibration.processes_of(name))) <= 1
        )
    }
    membrane = Cell.load(NETLISTS / "membrane" / "membrane.toml")
    ends = [membrane.knobs["capacitance"].min, membrane.knobs["capacitance"].max]
    cells[PLAIN_MEMBRANE] = CellCalibration(
        membrane,
        netlist_hash(membrane, conditions.process),
        {"capacitance": ends},
        {"c": ends, "v_dd": [conditions.supply] * 2},
    )
    return replace(calibration, cells=cells, conditions=replace(conditions, mix_processes=True))


def neuron_among(cells: Calibration) -> Cell:
    """What a synapse feeds: the shipped neuron, the user's latest, or else the plain membrane."""
    neurons = [
        cell
        for cell in cells.declarations.values()
        if cell.ports_of("membrane")
        and cell.ports_of("spike_out")
        and not cell.ports_of("voltage_in")
    ]
    others = [*neurons[::-1], cells.declarations[PLAIN_MEMBRANE]]
    return cells.declarations.get("neuron", others[0]) if neurons else others[0]


def with_entry(calibration: Calibration, entry: CellCalibration) -> Calibration:
    return replace(calibration, cells={**calibration.cells, entry.cell.name: entry})
