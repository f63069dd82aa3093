"""The options that choose an engine and the conditions that it runs under."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from spikesmith.cli.options import Celsius, PositiveVoltage, Seed
from spikesmith.engines import EngineName, make_engine


@Parameter(name="*", group="Circuit options")
@dataclass(frozen=True, kw_only=True)
class ConditionOptions:
    calibration: Annotated[
        Path | None, Parameter(help="A file from `calibrate`. Default: the shipped one.")
    ] = None
    corner: Annotated[Literal["tt", "ss", "ff", "sf", "fs"], Parameter(help="Process corner.")] = (
        "tt"
    )
    temperature: Annotated[Celsius, Parameter(help="Temperature in °C.")] = 27.0
    supply: Annotated[
        PositiveVoltage | None, Parameter(help="Supply voltage. Default: the nominal one.")
    ] = None

    def conditions(self) -> Any:
        from behavioral.conditions import Conditions

        supply = {} if self.supply is None else {"supply": self.supply}
        return Conditions(corner=self.corner, temperature=self.temperature, **supply)

    def load_calibration(self) -> Any:
        """The calibration in the named file, or None for the shipped one."""
        if self.calibration is None:
            return None
        from behavioral.calibration import Calibration

        return Calibration.load(self.calibration)


@Parameter(name="*", group="Circuit options")
@dataclass(frozen=True, kw_only=True)
class EngineOptions(ConditionOptions):
    engine: Annotated[
        EngineName,
        Parameter(help="numba and brian2 run equations, ngspice transistors, cosim a mixture."),
    ] = "numba"
    transistors: Annotated[
        tuple[str, ...], Parameter(help="For cosim: a node to run as transistors. Repeatable.")
    ] = ()
    mismatch_seed: Annotated[
        Seed | None, Parameter(help="Draw one mismatched chip, the same on every engine.")
    ] = None

    def build(self) -> Any:
        """The engine. The caller passes `mismatch_seed` to its runs."""
        return make_engine(
            self.engine, self.load_calibration(), self.conditions(), self.transistors
        )
