"""Where calibrations are kept, and the command that makes one."""

import re
from pathlib import Path

from behavioral.cells.cell import NETLISTS
from behavioral.cells.process import Process, default_process, shipped_process_names
from behavioral.conditions import Conditions
from behavioral.jit.cache import cache_folder

DEFAULT_CALIBRATION = NETLISTS / "calibration.json"


def ships(process: Process) -> bool:
    return process.name in shipped_process_names() and process == Process.load(process.name)


def remembered_path(conditions: Conditions) -> Path:
    """Where `calibrate` leaves its result, so that later runs find it unasked."""
    name = f"{conditions.corner}_{conditions.temperature:g}C_{conditions.supply:g}V.json"
    if conditions.capacitors != "typical":
        name = f"{conditions.capacitors}_{name}"
    if conditions.process != default_process():
        name = re.sub(r"\W", "_", conditions.process.name) + f"_{name}"
    return cache_folder() / "calibrations" / name


def recalibration(conditions: Conditions) -> str:
    """The command that calibrates for these conditions."""
    capacitors = f" --capacitors {conditions.capacitors}" * (conditions.capacitors != "typical")
    name = conditions.process.name if ships(conditions.process) else "YOUR_PROCESS.toml"
    process = f" --process {name}" * (conditions.process != default_process())
    return (
        f"spikesmith calibrate{process} --corner {conditions.corner}{capacitors} --temperature="
        f"{conditions.temperature:g} --supply {conditions.supply:g} --out FILE"
    )
