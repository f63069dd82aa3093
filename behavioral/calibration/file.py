"""Calibration: the measured parameters of each cell's model."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from behavioral.calibration.cell_part import BIAS_PREFIX, CellCalibration
from behavioral.calibration.places import (
    DEFAULT_CALIBRATION,
    recalibration,
    remembered_path,
    ships,
)
from behavioral.calibration.storage import (
    FORMAT_VERSION,
    is_earlier,
    located,
    portable,
    with_process,
)
from behavioral.calibration.upgrade import upgraded
from behavioral.cells.cell import NETLISTS, Cell, shipped_cells
from behavioral.cells.netlist_hash import netlist_hash, same_netlists
from behavioral.cells.process import Process, default_process
from behavioral.cells.wiring import check_one_process, check_wiring
from behavioral.conditions import Conditions
from behavioral.errors import CalibrationError, InputError
from behavioral.files import (
    STRICT,
    PathLike,
    to_plain,
    validate_versioned,
    write_atomic,
)
from behavioral.network import Network
from behavioral.stimulus import Floats

_TIMER_CURRENTS = (1.0, 2.0, 4.0, 8.0)
_LINEAR_CAPACITANCE = 24e-15
"""Below this, junctions are so much of a timer's capacitance that its ramp bends."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """What ngspice measured of each cell under one set of conditions."""

    __pydantic_config__: ClassVar = STRICT

    conditions: Conditions
    cells: Mapping[str, CellCalibration]
    process: Process | None = None
    """The process as it was when the cells were measured; by default that of the conditions."""
    trim_code: int | None = None
    """The code of the chip that was measured. Earlier releases had an ideal reference."""
    ngspice_version: str = ""
    paper_level: Mapping[str, Any] = field(default_factory=dict)
    """The paper's LIF and SLIF equations, fitted to the single-SLIF circuit."""
    held_out: Mapping[str, Any] = field(default_factory=dict)
    """Errors on knob values and spike trains that the fit never saw."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "process", self.process or self.conditions.process)

    @cached_property
    def declarations(self) -> Mapping[str, Cell]:
        """The calibrated cells, by name."""
        own = {name: calibrated.cell for name, calibrated in self.cells.items()}
        return own if self.trim_code is not None else own | self._redrawn

    @cached_property
    def _redrawn(self) -> dict[str, Cell]:
        """Today's declaration of each shipped cell in the file."""
        shipped = shipped_cells().items()
        netlists = {name: entry.cell.netlist for name, entry in self.cells.items()}
        return {name: cell for name, cell in shipped if netlists.get(name) == cell.netlist}

    @cached_property
    def up_to_date(self) -> "Calibration":
        """What runs use. An earlier release's shipped cells give way to today's, if those have
        been calibrated under the same conditions."""
        if self.trim_code is not None or not self._redrawn:
            return self
        shipped = known_calibration(self.conditions)
        if shipped.conditions != self.conditions:
            return self
        own = {name: entry for name, entry in self.cells.items() if name not in self._redrawn}
        # A user's cell was measured beside another bias, and in format 1 with too little mismatch.
        is_true = bool(self.process and self.process.mismatch)
        outdated = any(
            device.startswith(BIAS_PREFIX) or not (is_true or entry.cell.mismatch)
            for entry in own.values()
            for device in entry.sigmas
        )
        process = replace(self.conditions.process, mismatch={}) if outdated else None
        return replace(shipped, cells={**shipped.cells, **own}, process=process)

    def current_factor(self, trim: float | None, mismatch_seeds: ArrayLike | None = None) -> Any:
        """A chip's reference current over the calibrated one. With its tested code that is 1."""
        if trim is None or "bias" not in self.cells:
            return 1.0
        bias, entry = self.conditions.process.bias, self.cells["bias"]
        factor = bias.factor(bias.nearest_code(trim)) / bias.factor(self.trim_code or 0)
        if mismatch_seeds is None:
            return factor
        chips = entry.values({}, mismatch_seeds=mismatch_seeds)
        return factor * chips["i_source"] / entry.parameters["i_source"][0]

    def parameters(self, cell: str, **knobs: float) -> dict[str, float]:
        """The nominal parameters of a cell's model."""
        return dict(nominal_values(self.up_to_date, cell, tuple(knobs.items()), 1.0, ""))

    def timing_range(self, cell: str, current: float | None = None) -> tuple[float, float]:
        """The shortest and longest time that a cell with a timer can be sized to."""
        currents = _TIMER_CURRENTS if current is None else (current,)
        fastest, slowest = (
            _timing_curve(self, cell, currents[-1]),
            _timing_curve(self, cell, currents[0]),
        )
        return float(fastest[1][0]), float(slowest[1][-1])

    def timing_knobs(
        self, cell: str, duration: float, current: float | None = None
    ) -> dict[str, float]:
        """Knobs that make a timer, delay or synapse last `duration` seconds.

        By default `current` is the least, and so the most frugal, that keeps the ramp linear.
        """
        low, high = self.timing_range(cell, current)
        if not low <= duration <= high:
            raise InputError(
                f"a {cell} can last from {low:.3g} s to {high:.3g} s, not {duration:g}"
            )
        for choice in _TIMER_CURRENTS if current is None else (current,):
            capacitances, durations = _timing_curve(self, cell, choice)
            capacitance = float(np.interp(duration, durations, capacitances))
            if capacitance >= _LINEAR_CAPACITANCE:
                break
        return {"capacitance": float(f"{capacitance:.5g}"), "current": choice}

    def check_covers(self, network: Network, conditions: Conditions) -> None:
        """Raise, saying how to recalibrate, unless this calibration stands for the network."""
        if replace(conditions, trim=None) != self.conditions:
            raise CalibrationError(
                f"the calibration is for {self.conditions}, not {conditions}: run "
                f"`{recalibration(conditions)}` and pass that file with --calibration"
            )
        used = dict.fromkeys(node.cell for node in network.nodes if node.cell)
        if lacking := [name for name in used if name in shipped_cells() and name not in self.cells]:
            raise CalibrationError(
                f"the calibration lacks the shipped cell '{lacking[0]}': run "
                f"`{recalibration(conditions)}`, and then calibrate your own cells again"
            )
        check_wiring(network, self.declarations)
        check_one_process({name: self.processes_of(name) for name in used}, conditions)
        if self.trim_code is None and self._redrawn:
            raise CalibrationError(
                "the calibration is of an earlier release's cells, which had an ideal reference: "
                f"run `{recalibration(conditions)}` again"
            )
        for name in used:
            if (entry := self.cells[name]).misses and not entry.accepted:
                raise CalibrationError(
                    f"the model of cell '{name}' misses its targets: {'; '.join(entry.misses)}. "
                    "Run it on fastspice or ngspice, or use it all the same by calibrating again "
                    "with --accept-misses"
                )
            if name in self._changed:
                raise CalibrationError(
                    f"{self.cells[name].cell.netlist} or its models changed after cell '{name}' "
                    f"was calibrated: run `{recalibration(conditions)}` again, with --cell "
                    "if the cell is your own"
                )

    def processes_of(self, cell: str) -> Sequence[str]:
        """The processes that a cell's MOSFETs are of, as far as is known."""
        is_shipped = cell in shipped_cells() and cell != "input_driver"
        return (self.conditions.process.name,) if is_shipped else self.cells[cell].processes

    def check_mismatch(self, cell: str) -> None:
        """Raise unless the stored sigmas are those that the cell's transistors would be given."""
        if self.cells[cell].processes and not self.cells[cell].sigmas:
            raise CalibrationError(
                f"the model of cell '{cell}' does not follow mismatch: run it on fastspice, or "
                "calibrate it with no model and with a [mismatch] figure for each device"
            )
        now = self.conditions.process.mismatch
        then = self.process.mismatch if self.process else now
        if any(now.get(model) != sigma for model, sigma in then.items()) or (now and not then):
            raise CalibrationError(
                "the calibration holds an earlier release's figures for mismatch, which gave "
                f"wrong yields: run `{recalibration(self.conditions)}` again, with --cell for "
                "each cell of your own"
            )

    @cached_property
    def _changed(self) -> set[str]:
        # Without its netlist a user's cell still runs as equations, so that files can be shared.
        process = self.conditions.process
        return {
            name
            for name, entry in self.cells.items()
            if all(path.is_file() for path in (entry.cell.netlist, entry.cell.library) if path)
            and process.library.is_file()
            and not same_netlists(netlist_hash(entry.cell, process), entry.netlist_hash)
        }

    def save(self, path: PathLike) -> None:
        """Write the calibration as JSON. It finds users' netlists relative to itself."""
        data = {"format_version": FORMAT_VERSION, **to_plain(self)}
        del data["conditions"]["process"]
        for table, key in ((data["process"], "library"), (data["process"]["bias"], "cell")):
            table[key] = portable(Path(table[key]), Path(path))
        for entry in data["cells"].values():
            for key in ("netlist", "library"):
                if entry["cell"][key]:
                    entry["cell"][key] = portable(Path(entry["cell"][key]), Path(path))
        # Lists of numbers go on one line each, which keeps the file readable.
        text = re.sub(r"(?<=[\d\[,])\n\s+(?=[-\d\]])", "", json.dumps(data, indent=1))
        write_atomic(path, text + "\n")

    @classmethod
    def load(cls, path: PathLike) -> "Calibration":
        """Read a calibration written by `save`, in this release or an earlier one."""
        data = with_process(path)
        version = data["format_version"] if is_earlier(data) else FORMAT_VERSION
        stored = validate_versioned(data, cls, str(path), version, "cells")
        cells = {
            name: replace(entry, cell=located(entry.cell, Path(path).parent))
            for name, entry in stored.cells.items()
        }
        if version < FORMAT_VERSION:
            return replace(stored, cells=upgraded(cells, version, stored.conditions.process))
        return replace(stored, cells=cells)


def default_calibration(process: Process | str | None = None) -> Calibration:
    """The calibration that ships for a process: at tt, 27 °C and its nominal supply."""
    process = Process.load(process) if isinstance(process, str) else process or default_process()
    if not ships(process):
        raise CalibrationError(
            f"no calibration ships for the process {process.name}: run "
            f"`{recalibration(Conditions(process=process))}`"
        )
    return _shipped_calibration(process.name)


@cache
def _shipped_calibration(name: str) -> Calibration:
    is_default = name == default_process().name
    return Calibration.load(
        DEFAULT_CALIBRATION if is_default else NETLISTS / name / "calibration.json"
    )


def known_calibration(conditions: Conditions) -> Calibration:
    """The one that `calibrate` left for these conditions, or else the shipped one."""
    shipped = default_calibration(conditions.process if ships(conditions.process) else None)
    remembered = remembered_path(conditions)
    if replace(conditions, trim=None) != shipped.conditions and remembered.is_file():
        with suppress(InputError):  # A damaged or outdated one is as good as none.
            found = _load_remembered(remembered, remembered.stat().st_mtime_ns)
            return shipped if found.trim_code is None else found
    return shipped


@lru_cache(maxsize=20_000)
def nominal_values(
    calibration: Calibration,
    cell: str,
    knobs: tuple[tuple[str, float], ...],
    trim: float,
    instance: str,
) -> Mapping[str, float]:
    if cell not in calibration.cells:
        raise CalibrationError(
            f"no cell {cell!r:.60}; the cells are {', '.join(calibration.cells)}"
        )
    values = calibration.cells[cell].values(dict(knobs), instance, trim=trim)
    return {name: float(value) for name, value in values.items()}


@lru_cache(maxsize=256)
def _timing_curve(calibration: Calibration, cell: str, current: float) -> tuple[Floats, Floats]:
    if "duration" not in calibration.parameters(cell):
        raise InputError(f"cell '{cell}' has no timer")
    entry = calibration.up_to_date.cells[cell]
    capacitances = np.geomspace(entry.grid["capacitance"][0], entry.grid["capacitance"][-1], 200)
    return capacitances, entry.values({"capacitance": capacitances, "current": current})["duration"]


@lru_cache(maxsize=64)
def _load_remembered(path: Path, _modified: int) -> Calibration:
    return Calibration.load(path)
