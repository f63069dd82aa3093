"""The options that choose an engine and the conditions that it runs under."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from spikesmith.cli.options import (
    CalibrationFile,
    Celsius,
    Corner,
    LayoutFolder,
    MixProcesses,
    PositiveVoltage,
    ProcessName,
    Seed,
)
from spikesmith.cli.output import note
from spikesmith.engines import EngineName, make_engine

if TYPE_CHECKING:
    from behavioral.calibration import Calibration
    from behavioral.conditions import Conditions
    from behavioral.engine import Engine
    from behavioral.network import Network

_CONDITIONS = ("corner", "capacitors", "temperature", "supply", "trim")


@Parameter(name="*", group="Circuit options")
@dataclass(frozen=True, kw_only=True)
class ConditionOptions:
    calibration: CalibrationFile = None
    process: ProcessName = None
    corner: Annotated[
        Corner | None,
        Parameter(help="Process corner. Default: the calibration's, tt."),
    ] = None
    capacitors: Annotated[
        Literal["typical", "low", "high"] | None,
        Parameter(help="The capacitors' corner. Default: the calibration's, typical."),
    ] = None
    temperature: Annotated[Celsius | None, Parameter(help="Default: the calibration's, 27.")] = None
    supply: Annotated[
        PositiveVoltage | None,
        Parameter(help="Default: the calibration's, or the process's nominal one."),
    ] = None
    trim: Annotated[
        float | None,
        Parameter(help="A factor on the untrimmed reference current. Default: the tested code."),
    ] = None
    mix_processes: MixProcesses = False

    def conditions(self) -> "Conditions":
        from behavioral.cells.process import Process
        from behavioral.conditions import Conditions

        calibration = self.load_calibration()
        usual = calibration.conditions if calibration else Conditions()
        if self.process and (process := Process.load(self.process)) != usual.process:
            usual = Conditions(process=process)
        chosen = {name: getattr(self, name) for name in _CONDITIONS}
        return replace(
            usual,
            mix_processes=self.mix_processes or usual.mix_processes,
            **{name: value for name, value in chosen.items() if value is not None},
        )

    def load_calibration(self) -> "Calibration | None":
        """The calibration in the named file, or None for the shipped one."""
        return self._calibration

    @cached_property
    def _calibration(self) -> "Calibration | None":
        if self.calibration is None:
            return None
        from behavioral.calibration import Calibration

        return Calibration.load(self.calibration)


@Parameter(name="*", group="Circuit options")
@dataclass(frozen=True, kw_only=True)
class EngineOptions(ConditionOptions):
    engine: Annotated[
        EngineName | None,
        Parameter(
            help="numba and brian2 run equations, fastspice and ngspice transistors, cosim both. "
            "Default: numba, or fastspice with --layout."
        ),
    ] = None
    layout: LayoutFolder = None
    transistors: Annotated[
        tuple[str, ...],
        Parameter(help="For cosim: a node to run as transistors. Repeatable.", show_default=False),
    ] = ()
    cell: Annotated[
        tuple[Path, ...],
        Parameter(
            help="The declaration (TOML) of a cell of your own, which on transistors needs no "
            "calibration. Repeatable.",
            show_default=False,
        ),
    ] = ()
    mismatch_seed: Annotated[
        Seed | None, Parameter(help="Draw one mismatched chip, the same on every engine.")
    ] = None

    def note_if_no_cells(self, network: "Network") -> None:
        """Say so if the user set a condition that only cells feel, and the network has none."""
        varied = any(
            getattr(self, n) is not None for n in (*_CONDITIONS, "process", "mismatch_seed")
        )
        if varied and not any(node.cell for node in network.nodes):
            note("The network has no cells, so conditions, trim and mismatch have no effect.")

    def build(self) -> "Engine":
        """The engine. The caller passes `mismatch_seed` to its runs."""
        name = self.engine or ("fastspice" if self.layout else "numba")
        return make_engine(
            name,
            self.load_calibration(),
            self.conditions(),
            self.transistors,
            self.cell,
            self.layout,
        )
